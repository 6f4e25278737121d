/* Detects the user, item, rank and score columns of a recommendation file. */
#include "tasks/data/ratings_file.h"
#include "tasks/data/recommendation_file.h"

#include <math.h>
#include <string.h>

static int find_any_column(const Table *table, const char *const *keys)
{
    for (; *keys; keys++) {
        for (size_t i = 0; i < table_get_column_count(table); i++) {
            g_autofree char *key = column_normalize_name(table_get_column_name(table, i));
            if (g_str_equal(key, *keys))
                return (int)i;
        }
    }
    return -1;
}

/* Returns the first named column of numbers that has no role and is not `excluded`, or -1. */
static int find_unassigned_numeric_column(const Table *table, const RecommendationColumns *columns,
                                          int excluded)
{
    for (int i = 0; (size_t)i < table_get_column_count(table); i++) {
        const char *name = table_get_column_name(table, (size_t)i);
        bool is_index = !*name || g_str_has_prefix(name, "Unnamed: ");
        if (i != columns->user && i != columns->item && i != excluded && !is_index &&
            table_compute_sample_fraction(table, (size_t)i, dialect_is_number) > 0.5)
            return i;
    }
    return -1;
}

static bool fail_unknown_column(const Table *table, int column, RecommendationKind kind, GError **err)
{
    const char *name = table_get_column_name(table, (size_t)column);
    return fail(
        err,
        "%s: the column '%s' is not a known name for a score; rename it 'score' or set score_column=%s "
        "in `evaluate`%s",
        table_get_path(table), name, name,
        kind == RECOMMENDATION_LISTS
            ? " (rank_column if lower is better; score_column=none to rank by the order of rows)"
            : "");
}

static bool find_values_by_name(const Table *table, RecommendationKind kind, RecommendationColumns *columns,
                                GError **err)
{
    if (kind == RECOMMENDATION_LISTS)
        columns->rank = find_any_column(table, CHOICES("rank", "position", "pos", "place"));
    columns->score = find_any_column(table, CHOICES("score", "scores", "prediction", "predicted",
                                                    "predictedrating", "pred", "est", "estimate"));
    if (columns->rank >= 0 || columns->score >= 0)
        return true;
    /* "rating" may be the true rating, so it is a score only in a file of scores with no other candidate. */
    int rating = kind == RECOMMENDATION_SCORES ? table_find_column(table, "rating") : -1;
    int time = column_find_by_role(table_get_dialect(table)->header, ROLE_TIME);
    int unknown = find_unassigned_numeric_column(table, columns, rating);
    if (unknown >= 0 && (rating < 0 || unknown != time || table_get_column_count(table) > 4))
        return fail_unknown_column(table, unknown, kind, err);
    columns->score = rating;
    return true;
}

typedef enum { VALUES_AMBIGUOUS, VALUES_RANKS, VALUES_SCORES } ValueKind;

/* Ranks are consecutive from 0 or 1 for each user. Scores are fractional, or descend within a user's rows. */
static ValueKind classify_third_column(const Table *table)
{
    const GPtrArray *sample = table_get_dialect(table)->sample;
    bool is_consecutive = true, has_decrease = false, has_increase = false, has_fraction = false;
    double previous = 0;
    for (guint i = 0; i < sample->len; i++) {
        char **fields = sample->pdata[i];
        if (g_strv_length(fields) < 3 || !dialect_is_number(fields[2]))
            return VALUES_AMBIGUOUS;
        g_autofree char *text = g_strdelimit(g_strdup(fields[2]), ",", '.');
        double value = g_ascii_strtod(text, NULL);
        bool is_same_user = i > 0 && g_str_equal(fields[0], ((char **)sample->pdata[i - 1])[0]);
        is_consecutive &= is_same_user ? value == previous + 1 : value == 0 || value == 1;
        has_decrease |= is_same_user && value < previous;
        has_increase |= is_same_user && value > previous;
        has_fraction |= value != floor(value);
        previous = value;
    }
    return is_consecutive                                    ? VALUES_RANKS
           : has_fraction || (has_decrease && !has_increase) ? VALUES_SCORES
                                                             : VALUES_AMBIGUOUS;
}

static bool find_values_by_position(const Table *table, RecommendationKind kind,
                                    RecommendationColumns *columns, GError **err)
{
    size_t width = table_get_column_count(table);
    if (width == 2 && kind == RECOMMENDATION_LISTS)
        return true;
    ValueKind values = kind == RECOMMENDATION_SCORES ? VALUES_SCORES : classify_third_column(table);
    if (values == VALUES_RANKS && width <= 4)
        columns->rank = 2;
    else if (values == VALUES_SCORES && width == 3)
        columns->score = 2;
    else
        return fail(err,
                    "%s has no header, and its %zu columns are ambiguous; add a header such as %s, or set "
                    "score_column, rank_column or layout=adjacency in `evaluate`",
                    table_get_path(table), width,
                    kind == RECOMMENDATION_LISTS ? "user,item,rank" : "user,item,score");
    return true;
}

static bool find_given_column(const Table *table, const char *name, int *column, GError **err)
{
    return !name || g_str_equal(name, "none") || (*column = column_resolve_name(table, name, err)) >= 0;
}

static bool find_columns(const Table *table, RecommendationKind kind, const RecommendationFormat *format,
                         RecommendationColumns *columns, GError **err)
{
    char *const *header = table_get_dialect(table)->header;
    *columns = (RecommendationColumns){.user = header ? column_find_by_role(header, ROLE_USER) : 0,
                                       .item = header ? column_find_by_role(header, ROLE_ITEM)
                                               : table_get_column_count(table) > 1 ? 1
                                                                                   : -1,
                                       .rank = -1,
                                       .score = -1};
    if (columns->user < 0 || columns->item < 0)
        return table_require_column(table, columns->user < 0 ? "user" : "item", err) >= 0;
    const char *rank_name = kind == RECOMMENDATION_LISTS ? format->rank_column : NULL;
    bool is_found = format->score_column || rank_name
                        ? find_given_column(table, format->score_column, &columns->score, err) &&
                              find_given_column(table, rank_name, &columns->rank, err)
                        : (header ? find_values_by_name : find_values_by_position)(table, kind, columns, err);
    return is_found && (kind == RECOMMENDATION_LISTS || columns->score >= 0 ||
                        (columns->score = table_require_column(table, "score", err)) >= 0);
}

Table *recommendation_file_open_table(const char *path, RecommendationKind kind,
                                      const RecommendationFormat *format, RecommendationColumns *columns,
                                      GError **err)
{
    bool has_named_columns = format->score_column || format->rank_column;
    TableOptions options = {.is_header = ratings_row_is_header,
                            .header_data = &(RatingsFormat){.layout = LAYOUT_AUTO},
                            .adjacency = kind == RECOMMENDATION_SCORES || has_named_columns ? ADJACENCY_NEVER
                                         : format->is_adjacency                             ? ADJACENCY_ALWAYS
                                                                : ADJACENCY_IF_WIDE};
    g_autoptr(Table) table = table_open_with_options(path, &options, err);
    if (!table || !find_columns(table, kind, format, columns, err) ||
        !table_check_scalar(table, (size_t)columns->item, err))
        return NULL;
    table_mark_id_column(table, (size_t)columns->user);
    table_mark_id_column(table, (size_t)columns->item);
    return g_steal_pointer(&table);
}
