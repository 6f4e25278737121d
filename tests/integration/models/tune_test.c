#include "tests/integration/models/model_tasks.h"

#define TUNE "tune fit=fit.csv validation=validation.csv "

static const Csv *run_tune(const TestProject *project, const char *arguments)
{
    models_run_task(project, test_format_string(TUNE "%s", arguments), "trials.csv");
    return csv_load_file(get_project_path(project, "out/trials.csv"));
}

static double find_extreme_value(const Csv *trials, const char *metric, double (*reduce)(double, double))
{
    double best = NAN;
    for (size_t row = 0; row < trials->row_count; row++)
        best = reduce(best, csv_get_number(trials, row, metric));
    return best;
}

TEST(tuning_requires_a_validation_set)
{
    const TestProject *project = models_create_project();
    write_project_file(project, "empty.csv", "user,item,rating\n");
    models_check_rejected(project, "tune fit=train.csv model=ease", "needs the input 'validation'");
    models_check_rejected(project, "tune fit=train.csv test=test.csv model=ease", "'test'");
    models_check_rejected(project, "tune fit=train.csv validation=empty.csv model=ease", "empty.csv");
    models_check_rejected(project, "tune fit=train.csv validation=validation.csv model=ease",
                          "are also in train.csv");
}

TEST(selected_settings_reproduce_the_error_of_the_best_trial)
{
    const TestProject *project = models_create_project();
    const Csv *trials = run_tune(project, "model=svd factors=4 trials=12 seed=3");
    CHECK_INT(trials->row_count, 12);
    CHECK_CONTAINS(read_project_file(project, "out/settings.csv"), "model,svd\nfactors,4\n");
    run_shell_checked(
        project,
        "xpflow-task score train=fit.csv pairs=validation.csv settings=out/settings.csv seed=3 -o .");
    CHECK_NEAR(models_evaluate_metric(project, "scores=scores.csv test=validation.csv metrics=rmse"),
               find_extreme_value(trials, "rmse", fmin), 1e-12);
}

TEST(tune_and_evaluate_compute_the_same_ranking_metric)
{
    const TestProject *project = models_create_project();
    CHECK(csv_get_number(run_tune(project, "model=popular"), 0, "ndcg@10") > 0);
    const Csv *trials = run_tune(project, "model=ease search=random trials=5 metric=epc-rel@5 threshold=4");
    run_shell_checked(
        project, "xpflow-task recommend train=fit.csv users=validation.csv settings=out/settings.csv -o .");
    CHECK_NEAR(
        models_evaluate_metric(
            project, "lists=lists.csv train=fit.csv test=validation.csv metrics=epc-rel@5 threshold=4"),
        find_extreme_value(trials, "epc-rel@5", fmax), 1e-12);
}

TEST(a_grid_tries_every_combination)
{
    const TestProject *project = models_create_project();
    run_tune(project, "model=item-knn search=grid steps=3 'space=form=plain|centred,neighbours=2..200:log'");
    CHECK_STR(run_shell_checked(project, "cut -d, -f2,3 out/trials.csv | xargs")->out,
              "form,neighbours plain,2 plain,20 plain,200 centred,2 centred,20 centred,200\n");
}

TEST(settings_of_the_item_file_are_tuned_too)
{
    const Csv *trials =
        run_tune(models_create_project(), "model=content items=items.csv search=grid 'space=min_items=1|15'");
    CHECK(csv_get_number(trials, 0, "ndcg@10") != csv_get_number(trials, 1, "ndcg@10"));
}

TEST(a_diverged_trial_fails_and_the_search_continues)
{
    const TestProject *project = models_create_project();
    CHECK_STR(csv_get_cell(run_tune(project, "model=svd search=grid 'space=rate=5|0.01'"), 0, "rmse"), "");
    CHECK_CONTAINS(read_project_file(project, "out/settings.csv"), "rate,0.01\n");
    models_check_rejected(project, TUNE "model=svd search=grid space=rate=5",
                          "every trial failed: the model diverged");
    models_check_rejected(project, TUNE "model=ease trials=1 metric=rmse", "does not predict ratings");
}

TEST(an_invalid_space_is_rejected_before_any_file_is_read)
{
    static const char *const cases[][2] = {
        {"space=factor=1..9", "did you mean 'factors'"},
        {"space=factors", "write NAME=A|B|C"},
        {"space=factors=0..9", "too small"},
        {"space=l2=0..1:log", "must start above 0"},
        {"space=l2=2..1", "from low to high"},
        {"space=l2=1,l2=2", "listed twice"},
        {"space=l2=1..2 l2=3", "a fixed value"},
        {"search=grid steps=100", "1000000 points"},
    };
    const TestProject *project = test_project_new();
    for (size_t n = 0; n < G_N_ELEMENTS(cases); n++)
        models_check_rejected(project, test_format_string(TUNE "model=svd %s", cases[n][0]), cases[n][1]);
}

TEST(an_invalid_settings_file_is_rejected_by_name)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "s.csv", "setting,value\nmodel,ease\nl2,-1\n");
    write_project_file(project, "t.csv", "setting,value\nl2,1\n");
    models_check_rejected(project, "recommend train=x settings=s.csv", "s.csv: setting 'l2'");
    models_check_rejected(project, "recommend train=x settings=t.csv",
                          "t.csv: no row defines the setting 'model'");
    models_check_rejected(project, "recommend train=x settings=s.csv model=svd", "omit 'model'");
    models_check_rejected(project, "recommend train=x", "'model' is required");
}
