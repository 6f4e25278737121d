#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/csv_writer.h"
#include "tasks/metafeatures/feature_selection.h"

/* The users or the items, with the data from which their output rows are computed. */
typedef struct {
    const FeatureSelection *selection;
    const Ids *ids;
    uint32_t *sorted;
    Profiles profiles;
    double *content;
} EntitySet;

static void entity_set_clear(EntitySet *entities)
{
    g_free(entities->sorted);
    profiles_clear(&entities->profiles);
    g_free(entities->content);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EntitySet, entity_set_clear)

typedef struct {
    const Ratings *pairs;
    const EntitySet *users, *items;
} PairSet;

/* Only ratings near the limits of a double overflow. Adding zero turns -0 into 0. */
static void write_value(CsvWriter *out, double value)
{
    csv_write_double(out, isfinite(value) ? value + 0.0 : 0);
}

static void write_collaborative(CsvWriter *out, const FeatureSelection *selection, FeatureInput input)
{
    for (guint i = 0; i < selection->collaborative->len; i++)
        write_value(out, ((const CollaborativeFeature *)selection->collaborative->pdata[i])->compute(&input));
}

static void write_entity(CsvWriter *out, size_t row, const void *data)
{
    const EntitySet *entities = data;
    size_t entity = entities->sorted[row], count = entities->selection->content->len;
    csv_write_text(out, ids_get_name(entities->ids, entity));
    write_collaborative(out, entities->selection, feature_input_from_entity(&entities->profiles, entity));
    for (size_t i = 0; i < count; i++)
        write_value(out, entities->content[entity * count + i]);
}

static void write_pair(CsvWriter *out, size_t row, const void *data)
{
    const PairSet *pair_set = data;
    uint32_t user = pair_set->pairs->user[row], item = pair_set->pairs->item[row];
    csv_write_text(out, ids_get_name(pair_set->users->ids, user));
    csv_write_text(out, ids_get_name(pair_set->items->ids, item));
    write_collaborative(
        out, pair_set->users->selection,
        feature_input_from_pair(&pair_set->users->profiles, user, &pair_set->items->profiles, item));
}

static CsvWriter *open_output(const char *path, const char *id_header, const FeatureSelection *selection,
                              bool has_content, GError **err)
{
    g_autoptr(GString) header = g_string_new(id_header);
    for (guint i = 0; i < selection->collaborative->len; i++)
        g_string_append_printf(header, ",%s",
                               ((const CollaborativeFeature *)selection->collaborative->pdata[i])->name);
    for (guint i = 0; has_content && i < selection->content->len; i++)
        g_string_append_printf(header, ",%s", ((const ContentFeature *)selection->content->pdata[i])->name);
    return csv_writer_open(path, header->str, err);
}

static bool write_entities(const EntitySet *entities, const char *column, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = open_output(path, column, entities->selection, true, err);
    if (out)
        csv_write_rows(out, ids_get_count(entities->ids), write_entity, entities);
    return out && csv_writer_finish(out, err);
}

static bool write_pairs(const PairSet *pair_set, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = open_output(path, "user,item", pair_set->users->selection, false, err);
    if (out)
        csv_write_rows(out, pair_set->pairs->count, write_pair, pair_set);
    return out && csv_writer_finish(out, err);
}

static bool compute_content_features(const Task *task, const Ratings *train, EntitySet *users,
                                     EntitySet *items, GError **err)
{
    const Settings *settings = task_get_settings(task);
    /* Matches the text analysis of RecMetrics. */
    ItemOptions options = {
        .text = {settings_get_variant(settings, "language"), STOP_WORDS_COMMONEST, .skip_stemming = true},
        .weighting = WEIGHT_COUNTS,
        .add_items = true};
    g_autoptr(ItemFeatures) text =
        item_features_read(task_get_input_path(task, "items"), train->items, &options, err);
    RatingThreshold rating_threshold;
    if (!text ||
        !rating_threshold_parse(settings_get_string(settings, "rating_threshold"), &rating_threshold, err))
        return false;
    const ContentFeature *const *features = (const ContentFeature *const *)users->selection->content->pdata;
    size_t count = users->selection->content->len;
    double threshold = settings_get_double(settings, "similarity_threshold");
    items->content =
        content_compute_features(text->vectors, train->items, text->is_listed, features, count, threshold);

    g_autoptr(Sparse) documents = content_build_user_documents(train, text->vectors, rating_threshold);
    if (documents->start[documents->row_count] == 0)
        return fail(err, "no rating of an item with text meets rating_threshold=%s",
                    settings_get_string(settings, "rating_threshold"));
    g_autofree bool *is_trained = g_new0(bool, ids_get_count(train->users));
    for (uint32_t user = 0; user < train->user_count; user++)
        is_trained[user] = true;
    users->content =
        content_compute_features(documents, train->users, is_trained, features, count, threshold);
    return true;
}

static void build_profiles(const Ratings *train, EntitySet *users, EntitySet *items)
{
    const GPtrArray *features = users->selection->collaborative;
    bool needs_neighbours = false;
    for (guint i = 0; i < features->len; i++)
        needs_neighbours |= ((const CollaborativeFeature *)features->pdata[i])->needs_neighbours;
    users->profiles = profiles_build_users(train, needs_neighbours);
    items->profiles = profiles_build_items(train, needs_neighbours);
    users->sorted = ids_sort_indexes(train->users);
    items->sorted = ids_sort_indexes(train->items);
}

static bool select_features(FeatureSelection *selection, const Task *task, bool has_time, GError **err)
{
    for (const char *const *name = settings_get_list(task_get_settings(task), "features", NULL); *name;
         name++)
        if (!feature_selection_add(selection, *name, has_time, task_has_input(task, "items"), err))
            return false;
    return true;
}

static Ratings *read_pairs(const char *path, const Ratings *train, GError **err)
{
    g_autoptr(Ratings) pairs = ratings_read_pairs(path, train->users, train->items, err);
    if (!pairs || !ratings_check_overlap(train, pairs, path, err))
        return NULL;
    if (pairs->user_count > train->user_count || pairs->item_count > train->item_count)
        task_log_message(
            "%u users and %u items of the pairs have no training ratings, and are described as empty",
            pairs->user_count - train->user_count, pairs->item_count - train->item_count);
    return g_steal_pointer(&pairs);
}

static bool run_metafeatures(const Task *task, GError **err)
{
    g_autoptr(Ids) user_ids = ids_new(), item_ids = ids_new();
    g_autoptr(Ratings) train = ratings_read(task_get_input_path(task, "train"), user_ids, item_ids, err);
    g_auto(FeatureSelection) selection = feature_selection_new();
    if (!train || !select_features(&selection, task, train->time, err))
        return false;
    const char *pairs_path = task_get_input_path(task, "pairs");
    g_autoptr(Ratings) pairs = pairs_path ? read_pairs(pairs_path, train, err) : NULL;
    if (pairs_path && !pairs)
        return false;
    g_auto(EntitySet) users = {&selection, .ids = user_ids}, items = {&selection, .ids = item_ids};
    if (selection.content->len > 0 && !compute_content_features(task, train, &users, &items, err))
        return false;
    build_profiles(train, &users, &items);
    return write_entities(&users, "user", task_get_output_path(task, "users"), err) &&
           write_entities(&items, "item", task_get_output_path(task, "items"), err) &&
           write_pairs(&(PairSet){pairs ? pairs : train, &users, &items}, task_get_output_path(task, "pairs"),
                       err);
}

static bool check_metafeatures(const Task *task, GError **err)
{
    g_auto(FeatureSelection) selection = feature_selection_new();
    return select_features(&selection, task, true, err);
}

static bool check_feature(const char *name, GError **err)
{
    g_auto(FeatureSelection) selection = feature_selection_new();
    return feature_selection_add(&selection, name, true, true, err);
}

static bool check_threshold(const char *text, GError **err)
{
    RatingThreshold threshold;
    return rating_threshold_parse(text, &threshold, err);
}

static const InputSpec inputs[] = {
    {.name = "train", .help = "the ratings that the features are computed from"},
    {.name = "items",
     .is_optional = true,
     .help = "items' text or categories, for the content-based features"},
    {.name = "pairs",
     .is_optional = true,
     .help = "the pairs to describe instead of train's; its ratings are never read"},
    {0},
};

static const OutputSpec outputs[] = {
    {.name = "users", .help = "user, and a column for each feature"},
    {.name = "items", .help = "item, and a column for each feature"},
    {.name = "pairs", .help = "user, item, and a column for each collaborative feature"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "features",
     .is_list = true,
     .default_value = "all",
     .check = check_feature,
     .help = "names such as Gini and PR, or the groups ratings, dates, collaborative (both), content, and "
             "all that the inputs allow"},
    {.name = "rating_threshold",
     .default_value = "0.5",
     .check = check_threshold,
     .help = "a user's text is that of the items rated at least this; -2 is at most 2, and 50% is half a "
             "standard deviation above the user's mean"},
    {.name = "similarity_threshold",
     .type = PARAM_REAL,
     .default_value = "0.5",
     .max = 1,
     .help = "divides similarities into _Abv and _Blw"},
    {.name = "language",
     .type = PARAM_CHOICE,
     .variants = languages,
     .default_value = "english",
     .help = "language of the stop words that are removed from item text"},
    PARAM_ENCODING,
    {0},
};

const TaskType task_metafeatures = {
    .name = "metafeatures",
    .help = "Describe users, items and pairs by RecMetrics' meta-features\n"
            "Of ratings: Gini, Pearson, PqMean, SD, Mean, LogOfAmountRatings, PR, NPR, PCR, NPCR.\n"
            "Of dates: LogOfDateRatings, PRDateRatings, LogSdevDate.\n"
            "Of content: Entropy, CountSize, Cosine, Dice, Jaccard and, for each of the last three,\n"
            "Mean_Cosine_Abv, Mean_Cosine_Blw, SD_Cosine_Abv, SD_Cosine_Blw and so on.",
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .check = check_metafeatures,
    .run = run_metafeatures,
};
