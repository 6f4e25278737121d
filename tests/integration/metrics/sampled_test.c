/* AUC, and evaluation on sampled negatives. */
#include "tests/integration/models/model_tasks.h"

/* User a has the candidates 2 to 6, of which 3 and 5 are relevant. User b has no relevant item. */
static const TestProject *create_auc_project(void)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "train.csv",
                       "user,item,rating\na,1,5\nb,1,5\nb,2,5\nb,3,5\nb,4,5\nc,5,5\nc,6,5\n");
    write_project_file(project, "test.csv", "user,item,rating\na,3,5\na,5,5\na,6,1\nb,5,1\n");
    write_project_file(project, "all.csv",
                       "user,item,rank\na,3,1\na,2,2\na,5,3\na,4,4\na,6,5\nb,5,1\nb,6,2\n");
    write_project_file(project, "top.csv", "user,item,rank\na,2,1\na,3,2\nb,5,1\nb,6,2\n");
    return project;
}

TEST(auc_is_the_fraction_of_ordered_pairs_over_users_who_have_such_pairs)
{
    const TestProject *project = create_auc_project();
    /* Item 3 precedes 2, 4 and 6, and item 5 precedes 4 and 6. */
    CHECK_STR(models_run_task(project,
                              "evaluate train=train.csv test=test.csv threshold=4 lists=all.csv metrics=auc",
                              "summary.csv"),
              "metric,value,users\nauc,0.8333333333333334,1\n");
    /* Item 3 precedes 4 and 6, and item 5 ties with both. */
    CHECK_NEAR(models_evaluate_metric(
                   project, "train=train.csv test=test.csv threshold=4 lists=top.csv metrics=auc@2"),
               3.0 / 6, 1e-15);
    /* Items 3 and 5 follow 2, and tie with 4 and 6. */
    CHECK_NEAR(models_evaluate_metric(
                   project, "train=train.csv test=test.csv threshold=4 lists=top.csv metrics=auc@1"),
               2.0 / 6, 1e-15);
    models_check_rejected(project, "evaluate train=train.csv test=test.csv lists=top.csv metrics=auc",
                          "auc needs every candidate ranked");
}

TEST(sampled_negatives_are_unrated_and_depend_only_on_the_pairs_and_seed)
{
    const TestProject *project = models_create_project();
    run_shell_checked(
        project, "set -e; for f in train test; do (head -n 1 $f.csv; tail -n +2 $f.csv | sort -r) "
                 ">reversed_$f.csv; done\n"
                 "xpflow-task negatives train=train.csv test=test.csv negatives=7 -o a\n"
                 "xpflow-task negatives train=reversed_train.csv test=reversed_test.csv negatives=7 -o b\n"
                 "xpflow-task negatives train=train.csv test=test.csv negatives=7 seed=2 -o c\n"
                 "cmp a/pairs.csv b/pairs.csv; if cmp -s a/pairs.csv c/pairs.csv; then exit 1; fi");
    CHECK_STR(
        run_shell_checked(
            project,
            "awk -F, 'FNR == 1 { file++; next } file == 1 { train[$1, $2] } file == 2 { test[$1, $2]; n++ } "
            "file == 3 { if (($1, $2) in train || seen[$1, $2]++) print; else if (($1, $2) in test) n--; "
            "else count[$1]++ } "
            "END { for (user in count) if (count[user] != 7) print user; print n }' train.csv test.csv "
            "a/pairs.csv")
            ->out,
        "0\n");
}

TEST(sampled_metrics_are_labelled_and_need_the_whole_sample)
{
    const TestProject *project = models_create_project();
    run_shell_checked(project, "xpflow-task folds ratings=ratings.csv cold=drop -o . && "
                               "xpflow-task negatives train=train.csv test=test.csv negatives=50 -o . && "
                               "xpflow-task score train=train.csv pairs=pairs.csv model=ease -o . && "
                               "xpflow-task recommend train=train.csv model=ease top_n=1000 -o .");
    const char *evaluate = "evaluate train=train.csv test=test.csv metrics=ndcg@10,auc";
    const char *summary = models_run_task(
        project, test_format_string("%s scores=scores.csv negatives=50", evaluate), "summary.csv");
    CHECK_CONTAINS(summary, "\nndcg@10-sampled50,0.");
    CHECK_CONTAINS(summary, "\nauc-sampled50,0.");
    CHECK_STR(models_run_task(project, test_format_string("%s lists=lists.csv negatives=50", evaluate),
                              "summary.csv"),
              summary);
    CHECK_STR(models_run_task(project, test_format_string("%s scores=scores.csv", evaluate), "summary.csv"),
              summary);
    CHECK_CONTAINS(models_run_task(project, "ci per_user=out/per_user.csv", "intervals.csv"),
                   "auc-sampled50");
    CHECK_CONTAINS(
        models_run_task(project, test_format_string("%s lists=lists.csv", evaluate), "summary.csv"),
        "\nndcg@10,0.");
    models_check_rejected(project, test_format_string("%s scores=scores.csv negatives=50 seed=2", evaluate),
                          "scores.csv lacks the candidate");
}
