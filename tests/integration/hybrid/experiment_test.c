/* The hybrid's tasks together, and the workflows and examples that use them. */
#include "tests/integration/engine_support.h"

static TestProject *create_ratings_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task synthesize users=60 items=80 -o data");
    return project;
}

static const Csv *load_result(const TestProject *project, const char *path)
{
    return csv_load_file(get_project_path(project, path));
}

TEST(every_objective_is_what_evaluate_measures_on_the_predicted_lists)
{
    TestProject *project = create_ratings_project();
    run_shell_checked(
        project,
        "set -e; t='xpflow-task'; $t preprocess ratings=data/ratings.csv normalize=min-max -o .; $t folds "
        "ratings=ratings.csv -o .;"
        "for m in popular baseline random; do $t score train=fit.csv pairs=validation.csv model=$m -o $m; "
        "done;"
        "$t features train=fit.csv pairs=validation.csv "
        "scores=popular/scores.csv,baseline/scores.csv,random/scores.csv -o .;"
        "for n in 1 3; do OMP_NUM_THREADS=$n $t optimize table=table.csv train=fit.csv items=data/items.csv "
        "top_n=3 "
        "objectives=ndcg,epc,eild,gini,user-mad algorithm=nsga3 population=20 generations=4 -o $n; done; "
        "diff -r 1 3;"
        "$t decide front=1/front.csv -o .; $t predict table=table.csv solution=solution.csv top_n=3 -o .;"
        "$t evaluate lists=lists.csv train=fit.csv test=validation.csv items=data/items.csv threshold=0.75 "
        "metrics=ndcg@3,epc-recsysexp@3,eild@3,gini@3,user-mad@3 -o .");
    const char *const columns[] = {"ndcg", "epc", "eild", "minus_gini", "minus_user-mad"};
    for (size_t k = 0; k < G_N_ELEMENTS(columns); k++)
        CHECK_NEAR(csv_get_number(load_result(project, "solution.csv"), 0, columns[k]) * (k < 3 ? 1 : -1),
                   csv_get_number(load_result(project, "summary.csv"), k, "value"), 1e-6);
}

static const CommandResult *run_hybrid(const TestProject *project, const char *extra_arguments)
{
    return run_shell_checked(project,
                             "xpflow run %s --set fold=1 --set hybrid=stream --set algorithm=nsga2 --set "
                             "model=popular,baseline %s --json",
                             get_source_path("workflows/hybrid.yaml"), extra_arguments);
}

TEST(new_decision_weights_rerun_only_tasks_downstream_of_the_search)
{
    TestProject *project = create_ratings_project();
    run_hybrid(project, "");
    CHECK_CONTAINS(read_project_file(project, "results/hybrid/report/report.html"), "<svg");
    CHECK_STR(get_instances_by_state(run_hybrid(project, ""), "ran"), "");
    g_auto(GStrv) executed_instances =
        g_strsplit(get_instances_by_state(run_hybrid(project, "--set ndcg_weight=1"), "ran"), " ", -1);
    CHECK(g_str_has_prefix(executed_instances[0], "decide/"));
    const char *const downstream_tasks[] = {"decide",         "predict",     "evaluate", "ci",
                                            "plot_intervals", "plot_fronts", "report",   "compare",
                                            "results_table",  "tests_table", NULL};
    for (char **task = executed_instances; *task; task++)
        CHECK_THAT(g_strv_contains(downstream_tasks, g_strdelimit(*task, "/", 0)), "%s ran again", *task);
}

TEST(scrambled_test_ratings_change_neither_the_front_nor_the_lists)
{
    TestProject *project = create_ratings_project();
    run_hybrid(project, "predict");
    run_shell_checked(project,
                      "cp -r results/hybrid before && awk -F, -v OFS=, 'NR == FNR { held[$1 FS $2]; next } "
                      "FNR > 1 && ($1 FS $2) in held { $3 = 1 + FNR * 7 %% 5 } 1' before/folds/test.csv "
                      "data/ratings.csv > scrambled.csv");
    run_hybrid(project, "predict --set ratings=scrambled.csv --force optimize");
    CHECK(!g_str_equal(read_project_file(project, "before/folds/test.csv"),
                       read_project_file(project, "results/hybrid/folds/test.csv")));
    run_shell_checked(
        project, "for t in optimize decide predict; do diff -r before/$t results/hybrid/$t || exit; done");
}

TEST(the_recsysexp2_workflow_has_160_searches_and_writes_a_report)
{
    TestProject *project = create_ratings_project();
    const char *workflow_arguments =
        test_format_string("%s --set ratings=data/ratings.csv --set items=data/items.csv",
                           get_source_path("workflows/recsysexp2.yaml"));
    CHECK_STR(run_shell_checked(project,
                                "xpflow graph %s --format json | grep -o '\"task\": *\"optimize\"' | wc -l",
                                workflow_arguments)
                  ->out,
              "160\n");
    run_shell_checked(project,
                      "xpflow run %s --set fold=1,2 --set model=popular,baseline --set crossover=sbx --set "
                      "mutation=gaussian "
                      "--set population=100 --set evaluations=200 --set rule=compromise",
                      workflow_arguments);
    CHECK_CONTAINS(read_project_file(project, "results/recsysexp2/report/report.html"), "Figure 4.3");
    CHECK_INT(load_result(project, "results/recsysexp2/chosen_ci/intervals.csv")->row_count, 4 * 3);
}

static TestProject *run_small_example(const char *name, const char *settings)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "cp -r %s/. . && xpflow run workflow.yaml %s",
                      get_source_path(test_format_string("examples/%s", name)), settings);
    return project;
}

TEST(the_genetic_algorithm_example_has_lower_fitness_at_a_high_mutation_rate)
{
    TestProject *project = run_small_example("genetic-algorithm",
                                             "--set seed=1 --set population=80 --set mutation_rate=0.01,0.3");
    CHECK(csv_get_number(load_result(project, "results/workflow/evolve/mutation_rate=0.01/best.csv"), 0,
                         "fitness") >
          csv_get_number(load_result(project, "results/workflow/evolve/mutation_rate=0.3/best.csv"), 0,
                         "fitness"));
    CHECK(project_has_file(project, "results/workflow/plot_sweep/figure.svg"));
}

TEST(the_own_objectives_example_satisfies_its_constraint)
{
    TestProject *project = run_small_example("own-objectives", "--set algorithm=nsga2");
    CHECK_NEAR(csv_get_number(load_result(project, "results/workflow/choose/solution.csv"), 0, "volume"), 345,
               15);
}

TEST(the_full_catalogue_example_recommends_only_unrated_items)
{
    TestProject *project = run_small_example("full-catalogue", "--set users=60 --set generations=3");
    CHECK_INT(load_result(project, "results/workflow/predict/lists.csv")->row_count % 10, 0);
    CHECK_STR(
        run_shell_checked(
            project, "cd results/workflow; cut -d, -f1,2 predict/lists.csv folds/train.csv | sort | uniq -d")
            ->out,
        "user,item\n");
}
