#include "tests/support/test_project.h"

static TestProject *create_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\nu,x,5\nv,a,1\nv,b,2\nv,c,3\n");
    write_project_file(project, "test.csv", "user,item,rating\nu,b,4\n");
    return project;
}

/* Returns the summary's rows for these lists, or the error. */
static const char *evaluate_lists(const char *lists, const char *settings)
{
    TestProject *project = create_project();
    write_project_file(project, "lists", lists);
    const CommandResult *result = run_shell(
        project, "xpflow-task evaluate lists=lists test=test.csv %s -o out >&2 && tail -n +2 out/summary.csv",
        settings);
    CHECK(result->status == 0 || result->status == 2);
    return result->status == 0 ? result->out : result->err;
}

TEST(cutoff_longer_than_every_list_is_an_error_unless_no_item_is_left)
{
    CHECK_CONTAINS(evaluate_lists("u,a\nu,b\n", "metrics=mrr@3 train=train.csv"), "has 2; set top_n=3");
    CHECK_STR(evaluate_lists("u,a\nu,b\n", "metrics=mrr@3 short_lists=allow"), "mrr@3,0.5,1\n");
    CHECK_STR(evaluate_lists("u,a\nu,b\nu,c\n", "metrics=mrr@9 train=train.csv"), "mrr@9,0.5,1\n");
    CHECK_CONTAINS(evaluate_lists("u,a\nu,b\n", ""), "precision@2,0.5,1\n");
}

TEST(unknown_score_column_is_an_error_until_named)
{
    const char *lists = "user,item,logit\nu,a,0.1\nu,b,0.9\n";
    CHECK_CONTAINS(evaluate_lists(lists, "metrics=mrr@2"), "score_column=logit");
    CHECK_CONTAINS(evaluate_lists("user,item,rating\nu,a,1\nu,b,2\n", "metrics=mrr@2"),
                   "score_column=rating");
    CHECK_STR(evaluate_lists(lists, "metrics=mrr@2 score_column=logit"), "mrr@2,1,1\n");
    CHECK_STR(evaluate_lists(lists, "metrics=mrr@2 rank_column=logit"), "mrr@2,0.5,1\n");
    CHECK_STR(evaluate_lists(lists, "metrics=mrr@2 score_column=none"), "mrr@2,0.5,1\n");
    CHECK_STR(evaluate_lists(",user,item,title\n0,u,a,Up\n1,u,b,Heat\n", "metrics=mrr@2"), "mrr@2,0.5,1\n");
    TestProject *project = create_project();
    write_project_file(project, "scores.csv", "user,item,rating,y_hat\nu,b,4,3\n");
    CHECK_CONTAINS(run_shell(project, "xpflow-task evaluate scores=scores.csv test=test.csv -o out")->err,
                   "score_column=y_hat");
}

TEST(headerless_lists_are_read_unless_ambiguous)
{
    CHECK_STR(evaluate_lists("u\ta\t0.1\nu\tb\t0.9\n", "metrics=mrr@2"), "mrr@2,1,1\n");
    CHECK_STR(evaluate_lists("u a 1\nu b 2\n", "metrics=mrr@2"), "mrr@2,0.5,1\n");
    CHECK_STR(evaluate_lists("u b 9\nu a 4\n", "metrics=mrr@2"), "mrr@2,1,1\n");
    CHECK_CONTAINS(evaluate_lists("u b 2\nu a 1\nu c 3\n", "metrics=mrr@2"), "has no header");
    CHECK_STR(evaluate_lists("u c a x b\n", "metrics=mrr@4 layout=adjacency"), "mrr@4,0.25,1\n");
    CHECK_STR(
        evaluate_lists(
            "{\"user\":\"u\",\"item\":\"a\",\"score\":1}\n{\"user\":\"u\",\"item\":\"b\",\"score\":2}\n",
            "metrics=mrr@2"),
        "mrr@2,1,1\n");
}

TEST(test_pairs_in_train_are_an_error)
{
    const char *lists = "u,b\n";
    CHECK_CONTAINS(evaluate_lists(lists, "train=test.csv"), "1 of the 1 test pairs");
    CHECK_STR(evaluate_lists(lists, "train=test.csv overlap=allow metrics=mrr@1"), "mrr@1,1,1\n");
}

TEST(relevance_file_sets_the_threshold_and_gain)
{
    TestProject *project = create_project();
    write_project_file(project, "test.csv", "user,item,rating\nu,a,1\nu,b,900\nu,c,3\n");
    write_project_file(project, "lists.csv", "user,item\nu,a\nu,c\n");
    write_project_file(project, "relevance.csv", "threshold,gain\n2,binary\n");
    run_shell_checked(
        project,
        "xpflow-task evaluate lists=lists.csv test=test.csv relevance=relevance.csv metrics=ndcg@2 -o .");
    CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "summary.csv")), 0, "value"),
               1 / (log2(3) + 1), 1e-12);
}

static TestProject *create_split_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(project,
                      "xpflow-task synthesize users=60 items=80 ratings=1500 -o . && xpflow-task folds "
                      "ratings=ratings.csv -o .");
    return project;
}

TEST(rmse_of_a_model_that_only_ranks_is_an_error)
{
    TestProject *project = create_split_project();
    const char *command = "xpflow-task score train=train.csv pairs=test.csv model=$m -o . && "
                          "xpflow-task evaluate scores=scores.csv test=test.csv -o .";
    const char *ranking_models[] = {"ease", "popular", "bpr", "pure-svd"};
    for (size_t i = 0; i < G_N_ELEMENTS(ranking_models); i++)
        CHECK_CONTAINS(run_shell(project, "m=%s; %s", ranking_models[i], command)->err, "only rank items");
    run_shell_checked(project, "m=ease; %s score_scale=any", command);
    run_shell_checked(project, "m=baseline; %s", command);
}

TEST(tune_and_evaluate_agree_on_cold_users)
{
    TestProject *project = test_project_new();
    write_project_file(project, "fit.csv", "user,item\na,x\nb,x\nb,y\n");
    write_project_file(project, "validation.csv", "user,item\na,y\nnew,x\n");
    const char *command =
        "xpflow-task tune fit=fit.csv validation=validation.csv model=random metric=mrr@1 $c -o . >&2; "
        "xpflow-task recommend train=fit.csv users=validation.csv model=random $c -o . >&2; "
        "xpflow-task evaluate lists=lists.csv test=validation.csv metrics=mrr@1 -o . >&2; "
        "tail -qn1 trials.csv summary.csv";
    CHECK_STR(run_shell_checked(project, "c=; %s", command)->out, "1,0.5\nmrr@1,0.5,2\n");
    CHECK_STR(run_shell_checked(project, "c=cold=popular; %s", command)->out, "1,1\nmrr@1,1,2\n");
}

TEST(knn_lists_use_the_implicit_form_and_tune_starts_from_the_defaults)
{
    TestProject *project = create_split_project();
    run_shell_checked(project,
                      "xpflow-task recommend train=train.csv model=item-knn -o a; "
                      "xpflow-task recommend train=train.csv model=item-knn form=implicit -o b; diff -r a b");
    const char *tune =
        "xpflow-task tune fit=fit.csv validation=validation.csv model=item-knn metric=ndcg@5 -o .";
    run_shell_checked(project, "%s trials=2", tune);
    CHECK_CONTAINS(read_project_file(project, "trials.csv"),
                   "trial,neighbours,shrink,form,ndcg@5\n1,40,,implicit,");
    run_shell_checked(project, "%s trials=0", tune);
    CHECK_CONTAINS(read_project_file(project, "settings.csv"), "neighbours,40\nform,auto\n");
}

TEST(metric_without_per_user_values_reaches_the_table_with_folds_as_units)
{
    TestProject *project = create_split_project();
    run_shell_checked(
        project,
        "for m in popular ease; do xpflow-task recommend train=train.csv model=$m -o .; "
        "xpflow-task evaluate lists=lists.csv train=train.csv test=test.csv metrics=ndcg@5,coverage@5 -o .; "
        "mv per_user.csv $m.csv; done; xpflow-task ci per_user=popular.csv,ease.csv -o .; "
        "xpflow-task visualize intervals=intervals.csv plot=table format=md -o .");
    const Csv *intervals = csv_load_file(get_project_path(project, "intervals.csv"));
    CHECK_STR(csv_get_cell(intervals, 3, "metric"), "coverage@5");
    CHECK_STR(csv_get_cell(intervals, 3, "n"), "1");
    CHECK_STR(csv_get_cell(intervals, 3, "mean"),
              csv_get_cell(csv_load_file(get_project_path(project, "summary.csv")), 1, "value"));
    CHECK_CONTAINS(read_project_file(project, "table.md"), "coverage@5 has one value for each fold");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow-task compare per_user=popular.csv,ease.csv -o .")->out,
                   "coverage@5 is not tested");
}

TEST(bold_values_and_significance_marks_are_per_data_set)
{
    TestProject *project = test_project_new();
    run_shell_checked(project,
                      "{ echo corpus,model,user,ndcg@5; for u in 1 2 3 4; do echo A,x,$u,0.8$u; echo "
                      "A,y,$u,0.6$((u %% 2)); "
                      "echo B,x,$u,0.1$u; echo B,y,$u,0.3$((u %% 2)); done; } > in.csv; xpflow-task ci "
                      "per_user=in.csv -o .; "
                      "xpflow-task compare per_user=in.csv within=corpus baseline=model=x -o .");
    const char *table =
        "xpflow-task visualize intervals=intervals.csv plot=table cell=mean digits=3 format=md -o .";
    run_shell_checked(project, "%s series=corpus tests=tests.csv", table);
    CHECK_CONTAINS(read_project_file(project, "table.md"),
                   "| x | **0.825** † | 0.125 † |\n| y | 0.605 − | **0.305** + |");
    run_shell_checked(project, "%s series=model tests=tests.csv", table);
    CHECK_CONTAINS(read_project_file(project, "table.md"),
                   "| A | **0.825** † | 0.605 − |\n| B | 0.125 † | **0.305** + |");
    run_shell_checked(project, "%s series=corpus", table);
    CHECK_CONTAINS(read_project_file(project, "table.md"),
                   "| x | **0.825** | 0.125 |\n| y | 0.605 | **0.305** |");
}
