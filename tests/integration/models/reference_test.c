/* Compares with Surprise 1.1.4 on MovieLens 100K, and with published results on MovieLens 1M. */
#include "tests/integration/models/model_tasks.h"

static double compute_u1_rmse(const TestProject *project, const char *directory, const char *model)
{
    run_shell_checked(project, "xpflow-task score train=%s/u1.base pairs=%s/u1.test model=%s -o out",
                      directory, directory, model);
    return models_evaluate_metric(
        project, test_format_string("scores=out/scores.csv test=%s/u1.test metrics=rmse", directory));
}

static double read_surprise_rmse(const Csv *folds, const char *algorithm)
{
    size_t row = csv_find_row(folds, "algorithm", algorithm);
    CHECK_STR(csv_get_cell(folds, row, "fold"), "u1");
    return csv_get_number(folds, row, "rmse");
}

TEST(deterministic_models_match_surprise_predictions)
{
    static const char *const models[][2] = {
        {"BaselineOnly", "baseline"},
        {"SlopeOne", "slope-one"},
        {"KNNBasic_item", "item-knn"},
        {"KNNBasic_user", "user-knn"},
        {"KNNWithMeans_item", "item-knn form=centred"},
        {"KNNWithMeans_user", "user-knn form=centred"},
        {"KNNBaseline_item", "item-knn form=baseline similarity=pearson-baseline"},
    };
    const char *directory = get_shared_path("data/ml-100k");
    const Csv *expected = csv_load_file(get_shared_path("reference/surprise/u1_first200_predictions.csv"));
    const Csv *folds = csv_load_file(get_shared_path("reference/surprise/ml100k_folds.csv"));
    const TestProject *project = test_project_new();
    for (size_t m = 0; m < G_N_ELEMENTS(models); m++) {
        CHECK_NEAR(compute_u1_rmse(project, directory, models[m][1]), read_surprise_rmse(folds, models[m][0]),
                   1e-9);
        run_shell_checked(project, "head -n 201 out/scores.csv > first.csv");
        const Csv *scores = csv_load_file(get_project_path(project, "first.csv"));
        CHECK_INT(scores->row_count, expected->row_count);
        for (size_t row = 0; row < expected->row_count; row++)
            CHECK_NEAR(csv_get_number(scores, row, "score"), csv_get_number(expected, row, models[m][0]),
                       1e-12);
    }
}

TEST(stochastic_models_match_surprise_accuracy)
{
    static const char *const models[][2] = {{"SVD", "svd"}, {"SVDpp", "svd++"}, {"NMF", "nmf"}};
    const char *directory = get_shared_path("data/ml-100k");
    const Csv *folds = csv_load_file(get_shared_path("reference/surprise/ml100k_folds.csv"));
    const TestProject *project = test_project_new();
    for (size_t m = 0; m < G_N_ELEMENTS(models); m++) {
        double rmse = compute_u1_rmse(project, directory, models[m][1]);
        CHECK_THAT(rmse < read_surprise_rmse(folds, models[m][0]) + 0.005, "%s has RMSE %g", models[m][1],
                   rmse);
    }
}

TEST(popular_lists_are_the_reference_lists)
{
    const char *directory = get_shared_path("data/ml-100k");
    const Csv *expected = csv_load_file(get_shared_path("reference/ranking/u1_popularity_top10.csv"));
    const TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task recommend train=%s/u1.base users=%s/u1.test model=popular -o .",
                      directory, directory);
    const Csv *lists = csv_load_file(get_project_path(project, "lists.csv"));
    CHECK_INT(lists->row_count, expected->row_count);
    for (size_t row = 0; row < lists->row_count; row++)
        CHECK_STR(csv_get_cell(lists, row, "item"), csv_get_cell(expected, row, "item"));
}

/* `./dev bench models baselines` checks the rows that have only loose targets, which take longer. */
TEST(the_baselines_workflow_reproduces_the_published_results)
{
    static const char *const metrics[] = {"ndcg@10", "precision@10", "recall@10"};
    static const double popular[] = {0.16220720, 0.13928391, 0.08581432},
                        ease[] = {0.34326606, 0.27997983, 0.19654108};
    const char *ratings = get_shared_path("data/ml-1m/ratings.dat.gz");
    const char *test = get_shared_path("reference/published/ml1m-split0-test.tsv.gz");
    const TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow run %s --set ratings=%s --set test=%s --set model=popular,ease",
                      get_source_path("workflows/baselines.yaml"), ratings, test);
    const Csv *table = csv_load_file(get_project_path(project, "results/baselines/table/table.csv"));
    for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
        CHECK_NEAR(csv_get_number(table, csv_find_row(table, "model", "popular"), metrics[m]), popular[m],
                   1e-5);
        CHECK_NEAR(csv_get_number(table, csv_find_row(table, "model", "ease"), metrics[m]), ease[m], 1e-5);
    }
}
