/* Invariants of every model in the registry. */
#include "tasks/data/tie_break.h"
#include "tasks/models/model_config.h"
#include "tasks/models/model_file.h"
#include "tasks/models/ranking.h"
#include "tasks/models/scoring.h"
#include "tests/unit/models/model_fixture.h"

#include <omp.h>

static bool is_network(const Variant *variant)
{
    for (const ParamSpec *param = variant->params; param && param->name; param++)
        if (g_str_equal(param->name, "stop_after"))
            return true;
    return false;
}

/* Every model with its defaults, and settings that exercise other code paths. */
static const GPtrArray *list_all_models(void)
{
    GPtrArray *models = register_cleanup(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    for (const Variant *const *variant = model_variants; *variant; variant++)
        g_ptr_array_add(models, (gpointer)test_format_string("model=%s%s", (*variant)->name,
                                                             is_network(*variant) ? " epochs=3" : ""));
    g_ptr_array_add(models, "model=user-knn neighbours=5 form=centred similarity=pearson");
    g_ptr_array_add(models, "model=user-knn neighbours=5 form=implicit");
    g_ptr_array_add(models, "model=item-knn neighbours=3");
    g_ptr_array_add(models, "model=item-knn neighbours=5 form=baseline similarity=pearson-baseline");
    g_ptr_array_add(models, "model=item-knn neighbours=5 form=implicit");
    g_ptr_array_add(models, "model=bpr blocks=true");
    g_ptr_array_add(models, "model=ease gram=users");
    return models;
}

enum { TIE_SEED = 1 };

static const UserLists *rank_items(const FittedModel *fitted, uint32_t top_n)
{
    GError *error = NULL;
    UserLists *lists = ranking_build_top_n(fitted, NULL, top_n, TIE_SEED, &error);
    CHECK_THAT(lists, "%s", error->message);
    return register_cleanup(lists, (GDestroyNotify)user_lists_free);
}

static bool are_lists_equal(const UserLists *a, const UserLists *b)
{
    bool is_equal = true;
    for (uint32_t user = 0; user < a->user_count; user++) {
        is_equal &= a->by_user[user].count == b->by_user[user].count;
        for (uint32_t position = 0; is_equal && position < a->by_user[user].count; position++) {
            ScoredId x = a->by_user[user].entries[position], y = b->by_user[user].entries[position];
            is_equal &= x.id == y.id && x.score == y.score;
        }
    }
    return is_equal;
}

static const UserLists *rank_with_threads(const TrainingSet *training, const char *model, int thread_count)
{
    int previous_thread_count = omp_get_max_threads();
    omp_set_num_threads(thread_count);
    const UserLists *lists = rank_items(sample_fit_model(training, model), SAMPLE_ITEM_COUNT);
    CHECK_INT(omp_get_max_threads(), thread_count);
    omp_set_num_threads(previous_thread_count);
    return lists;
}

TEST(models_are_independent_of_thread_count_and_row_order)
{
    const Sample *sample = sample_new(1);
    const TrainingSet *shuffled = sample_read_training_set(sample->project, "shuffled.csv");
    const GPtrArray *models = list_all_models();
    for (guint m = 0; m < models->len; m++) {
        const char *model = models->pdata[m];
        CHECK_THAT(are_lists_equal(rank_with_threads(sample->training, model, 1),
                                   rank_with_threads(shuffled, model, 16)),
                   "%s", model);
    }
}

static void check_list(const Sample *sample, const FittedModel *fitted, const char *model, uint32_t user,
                       TopK list)
{
    uint32_t unseen_count = 0;
    for (uint32_t item = 0; item < SAMPLE_ITEM_COUNT; item++)
        unseen_count += sample->rating[user][item] == 0;
    CHECK_INT(list.count, unseen_count);
    g_auto(TieBreakKeys) tie_break_keys =
        tie_break_keys_new(fitted->training->users, fitted->training->items, TIE_SEED);
    for (uint32_t position = 0; position < list.count; position++) {
        ScoredId entry = list.entries[position], previous = list.entries[position - (position > 0)];
        CHECK_THAT(sample->rating[user][entry.id] == 0, "%s lists a rated item", model);
        CHECK_THAT(entry.score == (float)sample_score_pair(fitted, user, entry.id), "%s lists another score",
                   model);
        bool wins_tie = fitted->is_non_personalized
                            ? previous.id < entry.id
                            : tie_break_compute_key(&tie_break_keys, user, previous.id) <
                                  tie_break_compute_key(&tie_break_keys, user, entry.id);
        CHECK_THAT(position == 0 || previous.score > entry.score ||
                       (previous.score == entry.score && wins_tie),
                   "%s is out of order", model);
    }
}

TEST(lists_sort_unseen_items_by_score_and_shorter_lists_are_prefixes)
{
    const Sample *sample = sample_new(2);
    const GPtrArray *models = list_all_models();
    for (guint m = 0; m < models->len; m++) {
        const FittedModel *fitted = sample_fit_model(sample->training, models->pdata[m]);
        const UserLists *full_lists = rank_items(fitted, 1000), *top = rank_items(fitted, 4);
        for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user += 7) {
            check_list(sample, fitted, models->pdata[m], user, full_lists->by_user[user]);
            CHECK_INT(top->by_user[user].count, 4);
            for (uint32_t position = 0; position < 4; position++)
                CHECK_INT(top->by_user[user].entries[position].id,
                          full_lists->by_user[user].entries[position].id);
        }
    }
}

/* A fifth of a user's unseen items are of the user's own group. */
TEST(personalized_models_find_each_users_group)
{
    static const char *const models[] = {
        "model=user-knn neighbours=5",
        "model=item-knn neighbours=5",
        "model=user-knn form=implicit neighbours=10",
        "model=item-knn form=implicit neighbours=10",
        "model=svd epochs=100",
        "model=svd++ epochs=100",
        "model=nmf",
        "model=als",
        "model=implicit-als factors=3",
        "model=bpr factors=3",
        "model=bpr factors=3 decay=true",
        "model=bpr factors=3 decay=true blocks=true",
        "model=pure-svd factors=3",
        "model=ease",
        "model=edlae",
        "model=slim",
        "model=rp3beta",
        "model=timeline",
        "model=content",
        "model=mult-vae hidden=16 factors=4 batch_size=16 rate=0.01 holdout=0 epochs=30",
        "model=masked-ae hidden=8 batch_size=16 rate=0.01 holdout=0 epochs=30",
        "model=lightgcn factors=4 holdout=0 epochs=20",
        "model=neumf factors=4 hidden=8 rate=0.03 holdout=0 epochs=30",
    };
    const Sample *sample = sample_new(3);
    for (size_t m = 0; m < G_N_ELEMENTS(models); m++) {
        const UserLists *lists = rank_items(sample_fit_model(sample->training, models[m]), 1);
        int match_count = 0;
        for (uint32_t user = 0; user < SAMPLE_USER_COUNT; user++)
            match_count += lists->by_user[user].entries[0].id % 3 == user % 3;
        CHECK_THAT(match_count >= 0.8 * SAMPLE_USER_COUNT, "%s found the group of %d users", models[m],
                   match_count);
    }
}

TEST(stochastic_models_depend_on_the_seed)
{
    const TrainingSet *training = sample_new(4)->training;
    for (const char *const *name =
             CHOICES("random", "svd", "svd++", "nmf", "als", "implicit-als", "bpr", "mult-vae epochs=1",
                     "masked-ae epochs=1", "lightgcn epochs=1", "neumf epochs=1");
         *name; name++)
        CHECK_THAT(
            !are_lists_equal(
                rank_items(sample_fit_model(training, test_format_string("model=%s seed=1", *name)), 5),
                rank_items(sample_fit_model(training, test_format_string("model=%s seed=2", *name)), 5)),
            "%s ignores its seed", *name);
}

TEST(degenerate_data_and_cold_pairs_get_finite_scores)
{
    static const char *const files[] = {"a,x,3\n", "a,x,0\nb,y,0\n", "a,x,1\na,y,5\nb,x,1\nb,y,5\n",
                                        "a,x,2\nb,y,4\nc,z,0\n"};
    const TestProject *project = test_project_new();
    write_project_file(project, "items.csv", "item,feature,value\nx,f,1\n");
    write_project_file(project, "pairs.csv", "user,item\na,x\na,y\nb,x\nnew,x\na,new\nnew,new\n");
    const GPtrArray *models = list_all_models();
    for (size_t f = 0; f < G_N_ELEMENTS(files); f++) {
        write_project_file(project, "train.csv", test_format_string("user,item,rating\n%s", files[f]));
        const TrainingSet *training = sample_read_training_set(project, "train.csv");
        g_autoptr(Ratings) pairs =
            training_set_read_related_ratings(training, get_project_path(project, "pairs.csv"), NULL);
        for (guint m = 0; m < models->len; m++) {
            const FittedModel *fitted = sample_fit_model(training, models->pdata[m]);
            g_autofree double *scores = scoring_score_pairs(fitted, pairs, NULL);
            CHECK_THAT(scores, "%s on %s", (char *)models->pdata[m], files[f]);
            for (size_t row = 0; fitted->predicts_ratings && row < pairs->count; row++)
                CHECK(scores[row] >= training->min_rating && scores[row] <= training->max_rating);
            CHECK(rank_items(fitted, 10)->by_user[0].count < training->item_count);
        }
    }
}

TEST(a_saved_model_gives_the_lists_and_cold_scores_of_the_fitted_model)
{
    const Sample *sample = sample_new(5);
    const char *path = get_project_path(sample->project, "model.bin");
    write_project_file(sample->project, "pairs.csv", "user,item\n0,1\nnew,1\n0,new\nnew,new\n");
    const char *pairs_path = get_project_path(sample->project, "pairs.csv");
    g_autoptr(Ratings) pairs = training_set_read_related_pairs(sample->training, pairs_path, NULL);
    const GPtrArray *models = list_all_models();
    for (guint m = 0; m < models->len; m++) {
        const char *model = models->pdata[m];
        ModelBundle original = {.settings = sample_parse_settings(model_config_params, model),
                                .training = (TrainingSet *)sample->training,
                                .fitted = (FittedModel *)sample_fit_model(sample->training, model)};
        g_auto(ModelBundle) loaded = {0};
        CHECK_THAT(model_file_write(&original, path, NULL) &&
                       model_file_read(path, MODEL_FOR_SCORES, &loaded, NULL),
                   "%s", model);
        CHECK_THAT(are_lists_equal(rank_items(original.fitted, 1000), rank_items(loaded.fitted, 1000)), "%s",
                   model);
        CHECK(g_strcmp0(loaded.fitted->cold_start_description, original.fitted->cold_start_description) == 0);
        g_autoptr(Ratings) loaded_pairs = training_set_read_related_pairs(loaded.training, pairs_path, NULL);
        g_autofree double *expected = scoring_score_pairs(original.fitted, pairs, NULL);
        g_autofree double *actual = scoring_score_pairs(loaded.fitted, loaded_pairs, NULL);
        for (size_t row = 0; row < pairs->count; row++)
            CHECK_THAT(actual[row] == expected[row], "%s, pair %zu", model, row);
    }
}
