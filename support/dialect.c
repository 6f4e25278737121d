#include "support/dialect.h"

#include "support/number.h"

#include <string.h>

enum { MAX_SAMPLE_ROWS = 64, MAX_SAMPLE_FIELDS = 4096, MIN_SAMPLE_ROWS = 8 };

typedef struct {
    char *start, *next;
    size_t line, next_line;
    size_t width, nonempty_count;
    bool is_comment;
} Line;

/* The first non-blank rows, split with one candidate separator. */
typedef struct {
    char separator;
    Line lines[MAX_SAMPLE_ROWS];
    size_t count;
    size_t width, matching_count; /* the modal width above one, and the count of rows with that width */
} DelimiterCandidate;

typedef struct {
    char *start, *end;
    bool is_last;
} TextRange;

bool dialect_is_number(const char *text)
{
    g_autofree char *normalized = g_strdelimit(g_strdup(text), ",", '.');
    double value;
    return number_parse_double(normalized, strlen(normalized), &value);
}

bool dialect_is_missing(const char *text)
{
    static const char *const markers[] = {"",     "NA",   "N/A", "#N/A", "<NA>", "NaN",
                                          "null", "None", "\\N", "?",    "-"};
    if (g_ascii_isdigit(*text))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (g_ascii_strcasecmp(text, markers[i]) == 0)
            return true;
    return false;
}

bool dialect_is_non_numeric_row(char *const *row)
{
    for (; *row; row++)
        if (dialect_is_number(*row))
            return false;
    return true;
}

static void find_modal_width(DelimiterCandidate *candidate)
{
    for (size_t i = 0; i < candidate->count; i++) {
        size_t width = candidate->lines[i].width, matching_count = 0;
        for (size_t j = 0; j < candidate->count; j++)
            matching_count += candidate->lines[j].width == width && !candidate->lines[j].is_comment;
        if (width > 1 && matching_count > 0 && matching_count >= candidate->matching_count)
            candidate->width = width, candidate->matching_count = matching_count;
    }
}

static DelimiterCandidate parse_sample(TextRange text, char separator)
{
    DelimiterCandidate candidate = {.separator = separator, .width = 1};
    g_auto(Row) row = {0};
    size_t line_number = 0, field_count = 0;
    for (char *c = text.start; c < text.end && candidate.count < MAX_SAMPLE_ROWS; c = row.next) {
        Line line = {.is_comment = g_str_has_prefix(c, "# "), .line = line_number};
        line.start = line.is_comment ? c + 2 : c;
        if (row_split(&row, line.start, text.end, text.is_last, separator) != ROW_COMPLETE)
            break;
        line.next = row.next;
        line.next_line = line_number += 1 + row.line_break_count;
        line.width = row.count;
        for (size_t i = 0; i < row.count; i++)
            line.nonempty_count += row.fields[i].length > 0;
        if (line.nonempty_count)
            candidate.lines[candidate.count++] = line;
        if ((field_count += line.nonempty_count) > MAX_SAMPLE_FIELDS && candidate.count >= MIN_SAMPLE_ROWS)
            break;
    }
    find_modal_width(&candidate);
    return candidate;
}

static bool has_only_numeric_commas(const DelimiterCandidate *candidate)
{
    const char *start = candidate->lines[0].start;
    for (const char *c = start; c < candidate->lines[candidate->count - 1].next; c++)
        if (*c == ',' && (c == start || !g_ascii_isdigit(c[-1]) || !g_ascii_isdigit(c[1])))
            return false;
    return true;
}

/* Compares `candidate` with `best`, whose separator is less likely to occur inside a field. */
static bool is_better_candidate(const DelimiterCandidate *candidate, const DelimiterCandidate *best)
{
    if (candidate->matching_count == 0 || best->matching_count == 0)
        return candidate->matching_count > best->matching_count;
    size_t match_score = candidate->matching_count * best->count,
           best_match_score = best->matching_count * candidate->count;
    bool is_wider = candidate->width > best->width;
    if (candidate->separator == ' ' && 2 * best->matching_count >= best->count)
        return match_score >= best_match_score && is_wider && best->separator == ',' &&
               has_only_numeric_commas(best);
    if (match_score != best_match_score)
        return match_score > best_match_score;
    return is_wider && !strchr(":\t", best->separator) && candidate->separator != ' ';
}

static DelimiterCandidate select_candidate(TextRange text)
{
    DelimiterCandidate best = {0};
    for (const char *separator = ":\t;|, "; *separator; separator++) {
        DelimiterCandidate candidate = parse_sample(text, *separator);
        if (is_better_candidate(&candidate, &best))
            best = candidate;
    }
    bool is_single_column = best.matching_count == 0 || 4 * best.matching_count < best.count;
    return is_single_column ? parse_sample(text, ',') : best;
}

static char **copy_line_fields(TextRange text, const DelimiterCandidate *candidate, size_t line)
{
    g_auto(Row) row = {0};
    row_split(&row, candidate->lines[line].start, text.end, text.is_last, candidate->separator);
    return row_copy_fields(&row);
}

static bool is_header_row(const GPtrArray *rows, size_t i, HeaderPredicate *is_header, const void *data)
{
    char **next = i + 1 < rows->len ? rows->pdata[i + 1] : NULL;
    return is_header ? is_header(rows->pdata[i], next, data) : dialect_is_non_numeric_row(rows->pdata[i]);
}

/* Before a header, any short non-numeric row is a title. Before data, a row is a title only if it cannot be a
 * malformed data row. */
static size_t count_title_rows(const DelimiterCandidate *candidate, const GPtrArray *rows,
                               HeaderPredicate *is_header, const void *data)
{
    size_t title_count = 0;
    for (size_t i = 0; i < candidate->count && candidate->width > 1; i++) {
        const Line *line = &candidate->lines[i];
        char **fields = rows->pdata[i];
        bool is_full_width = line->width == candidate->width && line->nonempty_count > 1;
        /* The field count of a title may coincidentally equal the column count. */
        bool header_follows = is_header && i + 1 < rows->len &&
                              candidate->lines[i + 1].width == candidate->width &&
                              is_header(rows->pdata[i + 1], NULL, data) && !is_header(fields, NULL, data);
        if (is_full_width && !header_follows && is_header_row(rows, i, is_header, data))
            return i;
        if (!line->is_comment && ((is_full_width && !header_follows) || dialect_is_number(fields[0])))
            break;
        if (title_count == i && (line->is_comment || (line->nonempty_count == 1 && *fields[0])))
            title_count++;
    }
    return title_count < candidate->count ? title_count : 0;
}

bool dialect_detect(Dialect *dialect, char *text, size_t size, bool is_last, char separator,
                    HeaderPredicate *is_header, const void *data)
{
    TextRange range = {text, text + size, is_last};
    DelimiterCandidate candidate = separator ? parse_sample(range, separator) : select_candidate(range);
    if (candidate.count == 0 || (!is_last && candidate.count < MIN_SAMPLE_ROWS))
        return false;
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (size_t i = 0; i < candidate.count; i++)
        g_ptr_array_add(rows, copy_line_fields(range, &candidate, i));
    size_t title_count = count_title_rows(&candidate, rows, is_header, data);
    const Line *first = &candidate.lines[title_count];
    *dialect = (Dialect){
        .separator = candidate.separator, .width = first->width, .title_count = title_count, .sample = rows};
    bool has_header = !is_header || is_header_row(rows, title_count, is_header, data);
    dialect->header = has_header ? g_strdupv(rows->pdata[title_count]) : NULL;
    dialect->offset = (size_t)((has_header ? first->next : first->start) - text);
    dialect->line_count = has_header ? first->next_line : first->line;
    g_ptr_array_remove_range(rows, 0, (guint)(title_count + has_header));
    return true;
}

void dialect_clear(Dialect *dialect)
{
    g_strfreev(dialect->header);
    if (dialect->sample)
        g_ptr_array_unref(dialect->sample);
}
