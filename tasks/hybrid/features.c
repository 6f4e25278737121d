/* The task `features`. */
#include "tasks/core/text_decoder.h"
#include "tasks/data/moments.h"
#include "tasks/data/relevance.h"
#include "tasks/hybrid/feature_table.h"
#include "tasks/hybrid/input_features.h"
#include "tasks/numeric/sorting.h"

#include <math.h>

typedef enum { HYBRID_HR, HYBRID_STREAM, HYBRID_FWLS } Hybrid;

static const InputSpec inputs[] = {
    {.name = "train",
     .help = "the ratings that the models were fitted to; gives novelty and the ratings' range"},
    {.name = "pairs", .help = "the rows of the table: held-out ratings, or candidates"},
    {.name = "scores", .is_gathered = true, .help = "each model's scores of those pairs"},
    {.name = "own_scores",
     .is_gathered = true,
     .is_optional = true,
     .help = "more scores, whose columns are named by position: own, own_2, ..."},
    {.name = "users", .is_optional = true, .help = "meta-features of users"},
    {.name = "items", .is_optional = true, .help = "meta-features of items"},
    {.name = "pair_features", .is_optional = true, .help = "meta-features of those pairs"},
    {.name = "held_out",
     .is_optional = true,
     .help = "the ratings of candidates; any other candidate counts as 0"},
    {.name = "relevance",
     .is_optional = true,
     .help = "from preprocess; the column rating then holds each row's gain, and is not scaled"},
    {.name = "scales",
     .is_optional = true,
     .help = "from the validation table, to scale the test table in the same way"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "table", .help = "user, item, rating, novelty, then a column for each feature"},
    {.name = "scales",
     .help = "column, low, high, fill: what was mapped to 0 and 1, and used for a missing value"},
    {0},
};

static const Variant hr = {"hr", "the models' scores", NULL};
static const Variant stream = {"stream", "the scores, and the meta-features beside them", NULL};
static const Variant fwls = {"fwls", "the scores, and each score times each meta-feature", NULL};

static const ParamSpec params[] = {
    {.name = "hybrid",
     .type = PARAM_CHOICE,
     .default_value = "hr",
     .variants = (const Variant *const[]){&hr, &stream, &fwls, NULL},
     .help = "what the features are"},
    {.name = "scaling",
     .type = PARAM_CHOICE,
     .choices = CHOICES("range", "user"),
     .default_value = "range",
     .help = "to [0, 1] over all pairs, or to mean 0 and standard deviation 1 within each user's pairs"},
    {.name = "activity",
     .type = PARAM_BOOL,
     .default_value = "false",
     .help = "add each score times the user's activity: ln(1 + ratings in `train`), standardised over users"},
    PARAM_ENCODING,
    {0},
};

static const char *const feature_inputs[] = {
    [INPUT_FEATURE_USER] = "users", [INPUT_FEATURE_ITEM] = "items", [INPUT_FEATURE_PAIR] = "pair_features"};

static bool check_features(const Task *task, GError **err)
{
    bool has_meta_features = false;
    for (InputFeatureKind kind = INPUT_FEATURE_USER; kind <= INPUT_FEATURE_PAIR; kind++)
        has_meta_features |= task_has_input(task, feature_inputs[kind]);
    if (!has_meta_features && settings_get_choice_index(task_get_settings(task), "hybrid") != HYBRID_HR)
        return fail(err, "the hybrid '%s' needs meta-features: the input 'users', 'items' or 'pair_features'",
                    settings_get_string(task_get_settings(task), "hybrid"));
    return true;
}

typedef struct {
    Hybrid hybrid;
    FeatureTable *table;
    Ratings *train, *pairs, *held_out;
    PairIndex pair_rows, held_out_rows;
    GPtrArray *input_features; /* the scores, then the meta-features */
    size_t model_count;
    double *activities; /* by user of `train`, then one for cold users; NULL without the setting `activity` */
    FeatureScale rating;
    bool has_relevance;
    Relevance relevance;
} FeatureTableBuilder;

static void builder_clear(FeatureTableBuilder *builder)
{
    g_ptr_array_unref(builder->input_features);
    pair_index_clear(&builder->pair_rows);
    pair_index_clear(&builder->held_out_rows);
    g_clear_pointer(&builder->train, ratings_free);
    g_clear_pointer(&builder->pairs, ratings_free);
    g_clear_pointer(&builder->held_out, ratings_free);
    g_free(builder->activities);
    feature_table_free(builder->table);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FeatureTableBuilder, builder_clear)

static bool read_rows(const char *path, const FeatureTableBuilder *builder, Ratings **rows, PairIndex *index,
                      GError **err)
{
    if (!(*rows = ratings_read(path, builder->table->users, builder->table->items, err)))
        return false;
    if ((*rows)->count == 0)
        return fail(err, "%s has no rows", path);
    if (index)
        *index = pair_index_from_ratings(*rows);
    return !index || ratings_check_overlap(builder->train, *rows, path, err);
}

static bool read_inputs(const Task *task, FeatureTableBuilder *builder, GError **err)
{
    const char *held_out = task_get_input_path(task, "held_out");
    if (!read_rows(task_get_input_path(task, "train"), builder, &builder->train, NULL, err) ||
        !read_rows(task_get_input_path(task, "pairs"), builder, &builder->pairs, &builder->pair_rows, err) ||
        (held_out && !read_rows(held_out, builder, &builder->held_out, &builder->held_out_rows, err)) ||
        !input_features_read_scores(builder->input_features, task_get_gathered_input(task, "scores"), NULL,
                                    &builder->pair_rows, err) ||
        !input_features_read_scores(builder->input_features, task_get_gathered_input(task, "own_scores"),
                                    "own", &builder->pair_rows, err))
        return false;
    builder->model_count = builder->input_features->len;
    for (InputFeatureKind kind = INPUT_FEATURE_USER;
         kind <= INPUT_FEATURE_PAIR && builder->hybrid != HYBRID_HR; kind++) {
        const char *path = task_get_input_path(task, feature_inputs[kind]);
        if (path &&
            !input_features_read_meta_features(builder->input_features, path, kind, &builder->pair_rows, err))
            return false;
    }
    return true;
}

/* Weights learned on pairs from the models' training data would favour the model that overfits most. */
static void log_training_overlap(const FeatureTableBuilder *builder)
{
    size_t overlap_count = 0;
    for (size_t row = 0; row < builder->train->count; row++)
        overlap_count += pair_index_find_row(&builder->pair_rows, builder->train->user[row],
                                             builder->train->item[row]) != ID_NONE;
    if (overlap_count)
        task_log_message(
            "%zu of the %zu pairs are also in 'train', so are not held out; 'fit' goes with 'validation'",
            overlap_count, builder->pairs->count);
}

/* Ratings that are already in [0, 1] are not rescaled. */
static FeatureScale compute_rating_scale(const Ratings *train)
{
    FeatureScale scale = {train->rating[0], train->rating[0], 0};
    for (size_t row = 1; row < train->count; row++) {
        scale.low = MIN(scale.low, train->rating[row]);
        scale.high = MAX(scale.high, train->rating[row]);
    }
    if (scale.low >= 0 && scale.high <= 1)
        return (FeatureScale){0, 1, 0};
    return scale.low < scale.high ? scale : (FeatureScale){scale.high - 1, scale.high, 0};
}

/* Which model is best depends on how much is known of the user. Standardising gives the validation and the
 * test table the same scale, although the models of the first have fewer ratings. */
static double *compute_activities(const Ratings *train)
{
    double *activities = g_new0(double, (size_t)train->user_count + 1);
    for (size_t row = 0; row < train->count; row++)
        activities[train->user[row]]++;
    g_autofree double *sorted = g_memdup2(activities, train->user_count * sizeof *activities);
    sort_doubles(sorted, train->user_count); /* so that the sums do not depend on the order of rows */
    Moments moments = {0};
    for (uint32_t user = 0; user < train->user_count; user++)
        moments_add_value(&moments, log1p(sorted[user]));
    double deviation = moments_compute_population_sd(moments);
    for (uint32_t user = 0; user <= train->user_count; user++) /* a cold user is like the least active */
        activities[user] =
            deviation > 0 ? (log1p(MAX(activities[user], sorted[0])) - moments.mean) / deviation : 0;
    return activities;
}

static bool set_feature_names(const FeatureTableBuilder *builder, GError **err)
{
    InputFeature **input_features = (InputFeature **)builder->input_features->pdata;
    size_t count = builder->input_features->len, model_count = builder->model_count;
    size_t width = builder->hybrid == HYBRID_FWLS ? model_count * (1 + count - model_count) : count;
    width += builder->activities ? model_count : 0;
    if (width == 0 || width > MAX_FEATURES)
        return fail(err, "the table would have %zu features; it may have from 1 to %d", width, MAX_FEATURES);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        if (i < model_count || builder->hybrid != HYBRID_FWLS)
            g_ptr_array_add(names, g_strdup(input_features[i]->name));
        else
            for (size_t model = 0; model < model_count; model++)
                g_ptr_array_add(
                    names, g_strdup_printf("%s*%s", input_features[model]->name, input_features[i]->name));
    }
    for (size_t model = 0; builder->activities && model < model_count; model++)
        g_ptr_array_add(names, g_strdup_printf("%s*activity", input_features[model]->name));
    feature_table_set_names(builder->table, names);
    return true;
}

/* A user's meta-feature has no variance within that user, and under fwls every meta-feature only multiplies
 * a score, so those keep the [0, 1] scale. */
static void standardize_features(const FeatureTableBuilder *builder)
{
    g_autoptr(RatingGroups) pairs_by_user = ratings_group_by_user(builder->pairs);
#pragma omp parallel for schedule(dynamic)
    for (guint i = 0; i < builder->input_features->len; i++) {
        InputFeature *input_feature = builder->input_features->pdata[i];
        if (input_feature->kind == INPUT_FEATURE_SCORE ||
            (input_feature->kind != INPUT_FEATURE_USER && builder->hybrid != HYBRID_FWLS))
            input_feature_standardize(input_feature, pairs_by_user);
    }
}

static void fill_features(const FeatureTableBuilder *builder, size_t pair, float *features)
{
    float *next = features;
    for (guint i = 0; i < builder->input_features->len; i++) {
        const InputFeature *input_feature = builder->input_features->pdata[i];
        double value = input_feature->z_scores ? input_feature->z_scores[pair]
                                               : input_feature_get_scaled_value(input_feature, pair);
        if (i < builder->model_count || builder->hybrid != HYBRID_FWLS)
            *next++ = (float)value;
        else
            for (size_t model = 0; model < builder->model_count; model++)
                *next++ = (float)(features[model] * value);
    }
    uint32_t user = MIN(builder->pairs->user[pair], builder->train->user_count);
    for (size_t model = 0; builder->activities && model < builder->model_count; model++)
        *next++ = (float)(features[model] * builder->activities[user]);
}

static double get_scaled_rating(const FeatureTableBuilder *builder, const Ratings *ratings, uint32_t row)
{
    if (row == ID_NONE)
        return 0;
    if (ratings->is_implicit)
        return ratings == builder->held_out || builder->train->is_implicit;
    if (builder->has_relevance)
        return builder->relevance.binary_gain
                   ? relevance_includes_rating(&builder->relevance, ratings->rating[row])
                   : MAX(ratings->rating[row], 0);
    double rating = feature_scale_apply(builder->rating, ratings->rating[row]);
    return CLAMP(rating, 0, 1);
}

static void append_pairs(const FeatureTableBuilder *builder)
{
    const Ratings *pairs = builder->pairs, *held_out = builder->held_out;
    for (uint32_t pair = 0; pair < pairs->count; pair++) {
        uint32_t user = pairs->user[pair], item = pairs->item[pair];
        if (held_out && !pair_index_has_user(&builder->held_out_rows, user))
            continue;
        double rating = held_out ? get_scaled_rating(builder, held_out,
                                                     pair_index_find_row(&builder->held_out_rows, user, item))
                                 : get_scaled_rating(builder, pairs, pair);
        fill_features(builder, pair, feature_table_append_row(builder->table, user, item, rating, NAN));
    }
}

/* A held-out item that no model proposed cannot be recommended, but still belongs to the ideal list. */
static void append_unranked_rows(const FeatureTableBuilder *builder)
{
    const Ratings *held_out = builder->held_out;
    size_t unranked_count = 0;
    for (uint32_t row = 0; row < held_out->count; row++) {
        if (pair_index_find_row(&builder->pair_rows, held_out->user[row], held_out->item[row]) != ID_NONE)
            continue;
        float *features = feature_table_append_row(builder->table, held_out->user[row], held_out->item[row],
                                                   get_scaled_rating(builder, held_out, row), NAN);
        for (size_t i = 0; i < builder->table->feature_count; i++)
            features[i] = NAN;
        unranked_count++;
    }
    task_log_message("the candidates hold %zu of the %zu held-out items", held_out->count - unranked_count,
                     held_out->count);
}

static bool run_features(const Task *task, GError **err)
{
    g_auto(FeatureTableBuilder) builder = {
        (Hybrid)settings_get_choice_index(task_get_settings(task), "hybrid"), feature_table_new(),
        .input_features = input_features_new()};
    if (!read_inputs(task, &builder, err))
        return false;
    if (settings_get_bool(task_get_settings(task), "activity"))
        builder.activities = compute_activities(builder.train);
    if (!set_feature_names(&builder, err))
        return false;
    log_training_overlap(&builder);
    builder.has_relevance = task_has_input(task, "relevance");
    if (builder.has_relevance &&
        !relevance_read(task_get_input_path(task, "relevance"), &builder.relevance, NULL, err))
        return false;
    builder.rating = builder.has_relevance ? (FeatureScale){0, 1, 0} : compute_rating_scale(builder.train);
    if (!task_has_input(task, "scales"))
        input_features_fit_scales(builder.input_features, builder.pairs->count);
    else if (!input_features_read_scales(builder.input_features, &builder.rating,
                                         task_get_input_path(task, "scales"), err))
        return false;
    if (g_str_equal(settings_get_string(task_get_settings(task), "scaling"), "user"))
        standardize_features(&builder);
    append_pairs(&builder);
    if (builder.held_out)
        append_unranked_rows(&builder);
    feature_table_sort_rows(builder.table);
    feature_table_compute_novelty(builder.table, builder.train);
    return feature_table_write(builder.table, task_get_output_path(task, "table"), err) &&
           input_features_write_scales(builder.input_features, builder.rating,
                                       task_get_output_path(task, "scales"), err);
}

const TaskType task_features = {
    .name = "features",
    .help = "Join models' scores and meta-features into the table that a hybrid weighs\n"
            "Each is scaled as `scaling` and `scales` say; no held-out rating affects a feature.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_features,
    .run = run_features,
};
