#include "tasks/hybrid/input_features.h"

#include "tasks/data/moments.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/table.h"

#include <math.h>

/* On the [0, 1] scale, a smaller standard deviation is rounding error. */
#define MIN_DEVIATION 1e-12

static void input_feature_free(gpointer data)
{
    InputFeature *feature = data;
    g_free(feature->name);
    g_free(feature->values);
    g_free(feature->z_scores);
    g_free(feature);
}

GPtrArray *input_features_new(void)
{
    return g_ptr_array_new_with_free_func(input_feature_free);
}

static InputFeature *find_feature(const GPtrArray *features, const char *name)
{
    for (guint i = 0; i < features->len; i++)
        if (g_ascii_strcasecmp(((InputFeature *)features->pdata[i])->name, name) == 0)
            return features->pdata[i];
    return NULL;
}

typedef struct {
    const PairIndex *index;
    InputFeatureKind kind;
    Table *file;
    int user, item;          /* columns, or -1 */
    InputFeature **features; /* for each column, or NULL */
} InputFeatureFile;

static void feature_file_clear(InputFeatureFile *source)
{
    table_close(source->file);
    g_free(source->features);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InputFeatureFile, feature_file_clear)

static bool open_feature_file(InputFeatureFile *source, const char *path, GError **err)
{
    if (!(source->file = table_open(path, err)))
        return false;
    source->features = g_new0(InputFeature *, table_get_column_count(source->file));
    source->user = source->item = -1;
    return (source->kind == INPUT_FEATURE_ITEM ||
            (source->user = table_require_column(source->file, "user", err)) >= 0) &&
           (source->kind == INPUT_FEATURE_USER ||
            (source->item = table_require_column(source->file, "item", err)) >= 0);
}

static size_t count_value_slots(const InputFeatureFile *source)
{
    const Ratings *pairs = source->index->pairs;
    return source->item < 0 ? pairs->user_count : source->user < 0 ? pairs->item_count : pairs->count;
}

static bool add_feature(GPtrArray *features, InputFeatureFile *source, size_t column, const char *name,
                        GError **err)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (find_feature(features, name) || g_strv_contains(CHOICES("user", "item", "rating", "novelty"), lower))
        return fail(err, "%s would give the table a second column named '%s'", table_get_path(source->file),
                    name);
    const Ratings *pairs = source->index->pairs;
    size_t count = count_value_slots(source);
    InputFeature *feature = source->features[column] = g_new(InputFeature, 1);
    *feature = (InputFeature){g_strdup(name), source->kind, g_new(double, count),
                              .key = source->item < 0   ? pairs->user
                                     : source->user < 0 ? pairs->item
                                                        : NULL};
    for (size_t i = 0; i < count; i++)
        feature->values[i] = NAN;
    g_ptr_array_add(features, feature);
    return true;
}

static uint32_t find_id(const Table *file, int column, const Ids *ids, uint32_t count)
{
    size_t length = 0;
    const char *text = column < 0 ? NULL : table_get_field(file, column, &length);
    uint32_t number = text ? ids_find(ids, text, length) : ID_NONE;
    return number < count ? number : ID_NONE;
}

static bool read_feature_rows(const InputFeatureFile *source, GError **err)
{
    const Ratings *pairs = source->index->pairs;
    Table *file = source->file;
    size_t matched_count = 0, duplicate_count = 0, width = table_get_column_count(file);
    g_autofree bool *seen = g_new0(bool, count_value_slots(source));
    while (table_next(file, err)) {
        uint32_t user = find_id(file, source->user, pairs->users, pairs->user_count);
        uint32_t item = find_id(file, source->item, pairs->items, pairs->item_count);
        uint32_t slot = source->item < 0   ? user
                        : source->user < 0 ? item
                                           : pair_index_find_row(source->index, user, item);
        if (slot == ID_NONE)
            continue;
        matched_count++;
        duplicate_count += seen[slot];
        seen[slot] = true;
        for (size_t i = 0; i < width; i++)
            if (source->features[i] && !table_is_missing(file, i) &&
                !table_parse_number(file, i, &source->features[i]->values[slot], err))
                return false;
    }
    if (duplicate_count)
        task_log_message("%s repeats an id or a pair %zu times; the last value of each is kept",
                         table_get_path(file), duplicate_count);
    if (!*err && matched_count == 0)
        return fail(err, "%s has no row for any of the %s of 'pairs'; was it made for other pairs?",
                    table_get_path(file),
                    source->item < 0   ? "users"
                    : source->user < 0 ? "items"
                                       : "rows");
    return !*err;
}

static bool has_equal_param_value(const GatheredInput *files, size_t param, size_t a, size_t b)
{
    return g_str_equal(files->values[a][param], files->values[b][param]);
}

/* Joins the minimal param values that distinguish `file` from the others, such as "svd" or "ease_500". */
static char *derive_score_name(const GatheredInput *files, size_t file)
{
    GString *name = g_string_new(NULL);
    g_autofree bool *is_distinguished = g_new0(bool, files->count);
    for (size_t param = 0; param < files->param_count; param++) {
        bool is_distinguishing = files->count == 1 && name->len == 0;
        for (size_t other = 0; other < files->count; other++) {
            is_distinguishing |=
                !is_distinguished[other] && !has_equal_param_value(files, param, file, other);
            is_distinguished[other] |= !has_equal_param_value(files, param, file, other);
        }
        if (is_distinguishing && *files->values[file][param])
            g_string_append_printf(name, "%s%s", name->len ? "_" : "", files->values[file][param]);
    }
    if (name->len == 0)
        g_string_assign(name, "score");
    return g_string_free(name, FALSE);
}

static size_t count_missing_values(const InputFeature *feature, size_t pair_count)
{
    size_t missing_count = 0;
    for (size_t pair = 0; pair < pair_count; pair++)
        missing_count += isnan(feature->values[feature->key ? feature->key[pair] : pair]) != 0;
    return missing_count;
}

bool input_features_read_scores(GPtrArray *features, const GatheredInput *files, const char *base_name,
                                const PairIndex *pairs, GError **err)
{
    for (size_t i = 0; i < files->count; i++) {
        g_auto(InputFeatureFile) source = {pairs, .kind = INPUT_FEATURE_SCORE};
        g_autofree char *name = !base_name ? derive_score_name(files, i)
                                : i == 0   ? g_strdup(base_name)
                                           : g_strdup_printf("%s_%zu", base_name, i + 1);
        int column = open_feature_file(&source, files->paths[i], err)
                         ? table_require_column(source.file, "score", err)
                         : -1;
        if (column < 0 || !add_feature(features, &source, column, name, err) ||
            !read_feature_rows(&source, err))
            return false;
        size_t missing_count = count_missing_values(source.features[column], pairs->pairs->count);
        if (missing_count)
            task_log_message("%zu of %zu pairs have no score from %s, and are filled with its minimum",
                             missing_count, pairs->pairs->count, name);
    }
    return true;
}

bool input_features_read_meta_features(GPtrArray *features, const char *path, InputFeatureKind kind,
                                       const PairIndex *pairs, GError **err)
{
    g_auto(InputFeatureFile) source = {pairs, .kind = kind};
    if (!open_feature_file(&source, path, err))
        return false;
    if (table_find_column(source.file, "rating") >= 0)
        return fail(err, "%s has a column 'rating', which as a feature would leak the target", path);
    const char *prefix = kind == INPUT_FEATURE_USER ? "user" : kind == INPUT_FEATURE_ITEM ? "item" : "pair";
    guint first = features->len;
    for (int i = 0; i < (int)table_get_column_count(source.file); i++) {
        const char *column = table_get_column_name(source.file, i);
        g_autofree char *name = g_strdup_printf("%s_%s", prefix, column);
        if (i != source.user && i != source.item && *column && !add_feature(features, &source, i, name, err))
            return false;
    }
    if (!read_feature_rows(&source, err))
        return false;
    size_t missing_count = 0;
    for (guint i = first; i < features->len; i++)
        missing_count += count_missing_values(features->pdata[i], pairs->pairs->count);
    if (missing_count)
        task_log_message(
            "%zu of %zu values of %s meta-features are missing, and are filled with their feature's mean",
            missing_count, (features->len - first) * pairs->pairs->count, prefix);
    return true;
}

void input_features_fit_scales(GPtrArray *features, size_t pair_count)
{
    for (guint i = 0; i < features->len; i++) {
        InputFeature *feature = features->pdata[i];
        double low = INFINITY, high = -INFINITY, sum = 0, count = 0;
        for (size_t pair = 0; pair < pair_count; pair++) {
            double value = feature->values[feature->key ? feature->key[pair] : pair];
            if (isnan(value))
                continue;
            low = MIN(low, value);
            high = MAX(high, value);
            sum += value;
            count++;
        }
        if (count > 0)
            feature->scale =
                (FeatureScale){low, high, feature->kind == INPUT_FEATURE_SCORE ? low : sum / count};
    }
}

bool input_features_read_scales(GPtrArray *features, FeatureScale *rating, const char *path, GError **err)
{
    g_autoptr(Table) file = table_open(path, err);
    int name = -1, low = -1, high = -1, fill = -1;
    if (!file || (name = table_require_column(file, "column", err)) < 0 ||
        (low = table_require_column(file, "low", err)) < 0 ||
        (high = table_require_column(file, "high", err)) < 0 ||
        (fill = table_require_column(file, "fill", err)) < 0)
        return false;
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    while (table_next(file, err)) {
        const char *column = table_get_field(file, name, NULL);
        InputFeature *feature = find_feature(features, column);
        FeatureScale unused, *scale = feature                         ? &feature->scale
                                      : g_str_equal(column, "rating") ? rating
                                                                      : &unused;
        if (!table_parse_number(file, low, &scale->low, err) ||
            !table_parse_number(file, high, &scale->high, err) ||
            !table_parse_number(file, fill, &scale->fill, err))
            return false;
        g_hash_table_add(found, feature);
    }
    for (guint i = 0; !*err && i < features->len; i++)
        if (!g_hash_table_contains(found, features->pdata[i]))
            return fail(err,
                        "%s has no scale for '%s'; make both tables from the same models and meta-features",
                        path, ((InputFeature *)features->pdata[i])->name);
    return !*err;
}

static void write_scale(CsvWriter *out, const char *name, FeatureScale scale)
{
    csv_write_text(out, name);
    csv_write_double(out, scale.low);
    csv_write_double(out, scale.high);
    csv_write_double(out, scale.fill);
    csv_end_row(out);
}

bool input_features_write_scales(const GPtrArray *features, FeatureScale rating, const char *path,
                                 GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "column,low,high,fill", err);
    if (!out)
        return false;
    write_scale(out, "rating", rating);
    for (guint i = 0; i < features->len; i++) {
        const InputFeature *feature = features->pdata[i];
        write_scale(out, feature->name, feature->scale);
    }
    return csv_writer_finish(out, err);
}

double input_feature_get_scaled_value(const InputFeature *feature, size_t pair)
{
    double value = feature->values[feature->key ? feature->key[pair] : pair];
    return feature_scale_apply(feature->scale, isnan(value) ? feature->scale.fill : value);
}

void input_feature_standardize(InputFeature *feature, const RatingGroups *pairs_by_user)
{
    const size_t *start = pairs_by_user->start;
    double *z_scores = feature->z_scores = g_new(double, start[pairs_by_user->group_count]);
    for (uint32_t user = 0; user < pairs_by_user->group_count; user++) {
        const uint32_t *first = pairs_by_user->row + start[user], *end = pairs_by_user->row + start[user + 1];
        Moments moments = {0};
        for (const uint32_t *pair = first; pair < end; pair++)
            moments_add_value(&moments, z_scores[*pair] = input_feature_get_scaled_value(feature, *pair));
        double deviation = first < end ? moments_compute_population_sd(moments) : 0;
        for (const uint32_t *pair = first; pair < end; pair++)
            z_scores[*pair] = deviation > MIN_DEVIATION ? (z_scores[*pair] - moments.mean) / deviation : 0;
    }
}
