#include "tests/unit/models/model_fixture.h"

#include "support/rng.h"
#include "tasks/models/model_config.h"

static void write_ratings(const Sample *sample, const char *file, const uint32_t *cells)
{
    g_autoptr(GString) text = g_string_new("user,item,rating\n");
    for (size_t n = 0; n < (size_t)SAMPLE_USER_COUNT * SAMPLE_ITEM_COUNT; n++) {
        uint32_t user = cells[n] / SAMPLE_ITEM_COUNT, item = cells[n] % SAMPLE_ITEM_COUNT;
        if (sample->rating[user][item] > 0)
            g_string_append_printf(text, "%u,%u,%g\n", user, item, sample->rating[user][item]);
    }
    write_project_file(sample->project, file, text->str);
}

const Sample *sample_new(uint64_t seed)
{
    Sample *sample = register_cleanup(g_new0(Sample, 1), g_free);
    sample->project = test_project_new();
    Rng rng = rng_from_seed(seed, 0);
    uint32_t cells[SAMPLE_USER_COUNT * SAMPLE_ITEM_COUNT];
    for (uint32_t cell = 0; cell < G_N_ELEMENTS(cells); cell++) {
        uint32_t user = cell / SAMPLE_ITEM_COUNT, item = cell % SAMPLE_ITEM_COUNT;
        bool is_same_group = user % 3 == item % 3;
        if (user % SAMPLE_ITEM_COUNT == item || rng_next_uniform(&rng) < (is_same_group ? 0.6 : 0.15))
            sample->rating[user][item] = (is_same_group ? 3.5 : 1) + 0.5 * (double)rng_next_bounded(&rng, 4);
        cells[cell] = cell;
    }
    write_ratings(sample, "train.csv", cells);
    rng_shuffle(&rng, cells, G_N_ELEMENTS(cells));
    write_ratings(sample, "shuffled.csv", cells);
    g_autoptr(GString) items = g_string_new("item,feature,value\n");
    for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++)
        g_string_append_printf(items, "%u,group%u,1\n%u,other%u,1\n", item, item % 3, item, item % 7);
    write_project_file(sample->project, "items.csv", items->str);
    sample->training = sample_read_training_set(sample->project, "train.csv");
    return sample;
}

const TrainingSet *sample_read_training_set(const TestProject *project, const char *file)
{
    GError *error = NULL;
    TrainingSet *training = training_set_read(get_project_path(project, file),
                                              get_project_path(project, "items.csv"), NULL, &error);
    CHECK_THAT(training, "%s", error->message);
    return register_cleanup(training, (GDestroyNotify)training_set_free);
}

Settings *sample_parse_settings(const ParamSpec *params, const char *assignments)
{
    g_auto(GStrv) parts = g_strsplit(assignments, " ", -1);
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **part = parts; *part; part++) {
        char *equals = strchr(*part, '=');
        *equals = '\0';
        g_hash_table_insert(given, *part, equals + 1);
    }
    GError *error = NULL;
    Settings *settings = settings_new(params, given, NULL, NULL, &error);
    CHECK_THAT(settings, "%s: %s", assignments, error->message);
    return register_cleanup(settings, (GDestroyNotify)settings_free);
}

const FittedModel *sample_fit_model(const TrainingSet *training, const char *assignments)
{
    GError *error = NULL;
    FittedModel *fitted =
        model_config_fit_model(training, sample_parse_settings(model_config_params, assignments), &error);
    CHECK_THAT(fitted, "%s: %s", assignments, error->message);
    return register_cleanup(fitted, (GDestroyNotify)fitted_model_free);
}

double sample_score_pair(const FittedModel *fitted, uint32_t user, uint32_t item)
{
    double score = NAN;
    void *workspace = fitted_model_workspace_new(fitted);
    fitted->ops->score(fitted, workspace,
                       &(Query){fitted->by_item ? item : user, 1, fitted->by_item ? &user : &item, &score});
    fitted_model_workspace_free(fitted, workspace);
    return score;
}
