/* Adjacency lists as CSV: each line is a user and that user's items, as in LightGCN's train.txt. */
#include "support/csv.h"
#include "support/number.h"
#include "tasks/io/column_roles.h"
#include "tasks/io/line_converter.h"

#include <string.h>

enum { SAMPLE_LINE_COUNT = 64 };

typedef struct {
    LineConverter base;
    const char *separators;
    bool is_past_header;
} AdjacencyConverter;

/* A space separates ids only in a file that has no other separator between items. */
static const char *detect_separators(const char *sample)
{
    if (strpbrk(sample, ",;"))
        return strchr(sample, ';') ? ";\t" : ",\t";
    for (const char *tab = strchr(sample, '\t'); tab; tab = strchr(tab + 1, '\t'))
        if (tab[1 + strcspn(tab + 1, "\t\r\n")] == '\t')
            return "\t";
    return " \t";
}

/* Returns the next id that is not empty, or NULL. Modifies the line. */
static char *read_next_id(char **cursor, const char *separators)
{
    while (**cursor) {
        char *id = *cursor + strspn(*cursor, " ");
        char *quote = *id == '"' ? strchr(id + 1, '"') : NULL;
        char *end = quote ? quote : id;
        end += strcspn(end, separators);
        *cursor = end + (*end != '\0');
        *(quote ? quote : end) = '\0';
        if (*g_strchomp(id += quote != NULL))
            return id;
    }
    return NULL;
}

static bool is_simple_id(const char *id)
{
    for (const char *c = id; *c; c++)
        if (!g_ascii_isalnum(*c) && *c != '_' && (*c != '-' || c == id))
            return false;
    return strpbrk(id, "0123456789");
}

/* Returns the number of ids in `line`, or 0 unless all are simple ids, the items are distinct and the user is
 * not in `users`. */
static size_t count_distinct_ids(char *line, const char *separators, GHashTable *users)
{
    g_autoptr(GHashTable) items = g_hash_table_new(g_str_hash, g_str_equal);
    size_t count = 0;
    for (char *id; (id = read_next_id(&line, separators)); count++)
        if (!is_simple_id(id) || !g_hash_table_add(count ? items : users, id))
            return 0;
    return count;
}

bool adjacency_detect_format(const char *sample, bool is_complete, AdjacencyRule rule)
{
    if (rule == ADJACENCY_NEVER || rule == ADJACENCY_ALWAYS)
        return rule == ADJACENCY_ALWAYS;
    const char *separators = detect_separators(sample);
    g_auto(GStrv) lines = g_strsplit_set(sample, "\r\n", 2 * SAMPLE_LINE_COUNT);
    g_autoptr(GHashTable) users = g_hash_table_new(g_str_hash, g_str_equal);
    guint line_count = g_strv_length(lines);
    if (line_count > 0 && (!is_complete || line_count == 2 * SAMPLE_LINE_COUNT))
        line_count--; /* skips the incomplete remainder of the sample */
    size_t widths[2 * SAMPLE_LINE_COUNT], row_count = 0, min_width = SIZE_MAX, max_width = 0, modal_count = 0;
    for (guint i = 0; i < line_count; i++) {
        if (!*g_strstrip(lines[i]) || g_str_has_prefix(lines[i], "# "))
            continue;
        size_t width = widths[row_count++] = count_distinct_ids(lines[i], separators, users), equal_count = 0;
        if (width == 0)
            return false;
        for (size_t row = 0; row < row_count; row++)
            equal_count += widths[row] == width;
        modal_count = MAX(modal_count, equal_count);
        min_width = MIN(min_width, width);
        max_width = MAX(max_width, width);
    }
    /* A table with a few malformed rows, or with an optional rating or time, is not ragged. */
    bool is_ragged =
        4 * modal_count <= 3 * row_count && (max_width > 4 || (max_width == 4 && min_width == 1));
    return is_ragged || (rule == ADJACENCY_IF_WIDE && max_width >= 4);
}

static bool convert_line(LineConverter *self, char *line, GString *csv, GError **err G_GNUC_UNUSED)
{
    AdjacencyConverter *converter = (AdjacencyConverter *)self;
    char *user = g_str_has_prefix(line, "# ") ? NULL : read_next_id(&line, converter->separators);
    if (!user)
        return true;
    bool is_header = !converter->is_past_header && strlen(user) > 2 &&
                     column_find_by_role((char *[]){user, NULL}, ROLE_USER) == 0;
    converter->is_past_header = true;
    if (g_str_has_suffix(user, ":"))
        user[strlen(user) - 1] = '\0';
    int64_t rank = 1;
    for (const char *item; !is_header && (item = read_next_id(&line, converter->separators)); rank++) {
        char number[NUMBER_BUFFER_BYTES];
        csv_append_field(csv, user);
        csv_append_field(g_string_append_c(csv, ','), item);
        g_string_append_len(g_string_append_c(csv, ','), number, number_format_int(number, rank) - number);
        g_string_append_c(csv, '\n');
    }
    return true;
}

LineConverter *adjacency_converter_new(const char *sample)
{
    AdjacencyConverter *converter = g_new(AdjacencyConverter, 1);
    *converter = (AdjacencyConverter){
        {convert_line, NULL, g_strdup("user,item,rank")}, detect_separators(sample), false};
    return &converter->base;
}
