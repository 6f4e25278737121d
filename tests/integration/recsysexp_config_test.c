#include "tests/support/test_project.h"

/* In these, single quotes stand for JSON's double quotes. */
#define MODULE(name, parameters) \
    "{'module': 'src.x." name "', 'class_name': 'C', 'parameters': {" parameters "}}"
#define SECTION(name, modules) ", '" name "': {'class': 'C', 'parameters': {'instances': [" modules "]}}"
#define EXPERIMENT(id, sections) \
    "{'experiment_id': '" id "', 'dataset': {'class': 'MovieLens', 'parameters': " \
    "{'proportion': 'ml-latest-small', 'filters': {'qtd_ratings': 1500}}}" sections "}"

static const char *const full_experiment = EXPERIMENT(
    "a",
    SECTION("preprocessing",
            MODULE("split", "'train_size': 70, 'random_state': 42, 'stratify': ''") "," MODULE(
                "folds", "'folds': 2, 'strategy': 'shufflesplit'") "," MODULE("text", "'apply_on': 'title'"))
        SECTION("metafeatures", MODULE("gini", "'numThreads': 3") "," MODULE("jaccard", "")) SECTION(
            "recommenders",
            MODULE("item_knn", "'maxNumberNeighbors': 20, 'min_sim': 0.3") "," MODULE(
                "item_knn",
                "'feedback': 'implicit'") "," MODULE("biasedSVD",
                                                     "'features': 4") "," MODULE("content_based_recommender",
                                                                                 "") "," MODULE("my_model",
                                                                                                ""))
            SECTION("hybrid", MODULE("flws", "") "," MODULE("stream", "")) SECTION(
                "metrics",
                MODULE("rmse", "'sample_weight': 'None'") "," MODULE("ndcg", "'k': 5") "," MODULE("epd", ""))
                SECTION("results", MODULE("anova", "") "," MODULE("confidence_interval", "'alpha': 0.9"))
                    SECTION("visualization",
                            MODULE("static_bar",
                                   "'plot_types': {'ratings_by_user': true}") "," MODULE("latex_table", "")));

static TestProject *create_config_project(const char *config)
{
    TestProject *project = test_project_new();
    g_autofree char *json = g_strdelimit(g_strdup(config), "'", '"');
    write_project_file(project, "config.json", json);
    run_shell_checked(
        project, "xpflow task synthesize users=60 items=80 ratings=1800 -o data_storage/ml-latest-small && "
                 "cd data_storage/ml-latest-small && mv items.csv movies.csv");
    return project;
}

TEST(a_config_runs_and_its_conversion_is_the_same_workflow)
{
    TestProject *project = create_config_project(test_format_string(
        "{'cluster_info': {'clusterIp': 'cluster.invalid'}, 'experiments': [%s]}", full_experiment));
    const char *notes = run_shell_checked(project, "xpflow convert config.json -o w.yaml")->err;
    CHECK_CONTAINS(notes, "a.recommenders.my_model: the module (C) has no counterpart");
    CHECK_CONTAINS(notes, "a.recommenders.item_knn: no counterpart for min_sim=0.3\n");
    CHECK_CONTAINS(notes, "a.metafeatures.gini: no counterpart for numThreads=3\n");
    CHECK_CONTAINS(notes, "a.metrics.rmse: not computed for the models that only rank: item-knn-2, content");
    CHECK(!strstr(notes, "sample_weight") &&
          !strstr(read_project_file(project, "w.yaml"), "cluster.invalid"));
    CHECK_CONTAINS(read_project_file(project, "w.yaml"), "strategy: holdout, seed: 42, test_share: 0.3");
    CHECK_CONTAINS(read_project_file(project, "w.yaml"), "name: item-knn, neighbours: 20");

    CHECK_CONTAINS(run_shell_checked(project, "xpflow run config.json")->err, "min_sim=0.3");
    CHECK_INT(csv_load_file(get_project_path(project, "results/config/preprocess/ratings.csv"))->row_count,
              1500);
    const Csv *intervals = csv_load_file(get_project_path(project, "results/config/ci/intervals.csv"));
    CHECK_INT(intervals->row_count, (4 + 2) * 2);
    CHECK_NEAR(csv_get_number(intervals, csv_find_row(intervals, "metric", "ndcg@5"), "level"), 0.9, 1e-12);
    CHECK_INT(csv_load_file(get_project_path(project, "results/config/rating_ci/intervals.csv"))->row_count,
              2);
    CHECK(project_has_file(project, "results/config/report/report.html"));
    CHECK(project_has_file(project, "results/config/latex/table.tex"));
    run_shell_checked(project,
                      "xpflow run w.yaml && cmp results/w/ci/intervals.csv results/config/ci/intervals.csv");
    CHECK_CONTAINS(run_shell(project, "xpflow convert config.json -o w.yaml")->err, "w.yaml already exists");
}

TEST(experiments_keep_their_order_and_their_text_stays_text)
{
    TestProject *project = create_config_project(
        "{'experiment_dependencies': [{'id': 'b: {x}\\n', 'deps': ['a', 'absent']}], 'experiments': "
        "[" EXPERIMENT("a", "") "," EXPERIMENT(
            "b: {x}\\n", ", 'other\\ntasks: 1': 2" SECTION(
                             "recommenders", MODULE("pop_score", "") "," MODULE("bias", "") "," MODULE(
                                                 "moo", "'n_gen': 2"))) "]}");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow run config.json")->err,
                   "no experiment has the id 'absent'");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow convert config.json")->out, "deps: [a_report]");
    CHECK_INT(
        csv_load_file(get_project_path(project, "results/config/e2_b___x___ci/intervals.csv"))->row_count, 3);
}

TEST(a_malformed_config_is_named_with_its_cause)
{
    const char *cases[][2] = {
        {"{'experiments': [\n{'a': 1,}]}", "config.json:2:9: "},
        {"{'experiments': [{'experiment_id': 'a'}]}", "config.json: a has no \"dataset\""},
        {"{'experiments': 3}", "must be a list"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result = run_shell(create_config_project(cases[i][0]), "xpflow run config.json");
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
    }
}
