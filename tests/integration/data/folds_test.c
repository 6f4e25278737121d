#include "tests/support/test_project.h"

static const char *const strategies[] = {"k-fold",    "user-k-fold",  "stratified",    "user-groups",
                                         "holdout",   "user-holdout", "leave-one-out", "last-n",
                                         "user-time", "time"};

/* 600 rows of 30 users in all.csv, without a header, and two shell functions in `tools`. */
static TestProject *create_ratings_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "xpflow-task synthesize users=30 items=100 ratings=600 -o . && tail -n +2 ratings.csv > all.csv");
    write_project_file(project, "tools",
                       "set -e\nsplit() { xpflow-task folds ratings=all.csv \"$@\" >&2; }\n"
                       "rows() { tail -qn +2 \"$@\" | sort; }\n");
    return project;
}

static const char *run_script(const TestProject *project, const char *script)
{
    return run_shell_checked(project, ". ./tools; %s", script)->out;
}

TEST(each_strategy_splits_rows_independently_of_order_and_ratings)
{
    TestProject *project = create_ratings_project();
    run_script(
        project,
        "sort all.csv > sorted; sort -t, -k3 all.csv > reordered.csv; awk -F, -v OFS=, '{$3 = NR % 7} 1' "
        "reordered.csv > scrambled.csv");
    for (size_t i = 0; i < G_N_ELEMENTS(strategies); i++) {
        run_script(
            project,
            test_format_string(
                "split strategy=%s -o a; rows a/train.csv a/test.csv | cmp - sorted; rows a/train.csv > "
                "train; "
                "rows a/fit.csv a/validation.csv | cmp - train; test $(wc -l < a/validation.csv) -gt 20",
                strategies[i]));
        if (g_str_equal(strategies[i], "stratified"))
            run_script(project,
                       "xpflow-task folds ratings=reordered.csv strategy=stratified -o b; diff -r a b");
        else
            run_script(
                project,
                test_format_string(
                    "xpflow-task folds ratings=scrambled.csv strategy=%s -o b; cut -d, -f1,2 a/* > pairs; "
                    "cut -d, -f1,2 b/* | cmp - pairs",
                    strategies[i]));
    }
}

TEST(folds_of_one_seed_partition_the_data)
{
    TestProject *project = create_ratings_project();
    for (size_t i = 0; i < 3; i++)
        CHECK_STR(
            run_script(
                project,
                test_format_string(
                    "for f in 1 2 3; do split strategy=%s k=3 fold=$f -o $f; wc -l < $f/test.csv; done; "
                    "rows ?/test.csv | uniq | wc -l",
                    strategies[i])),
            "201\n201\n201\n600\n");
    CHECK_STR(
        run_script(project,
                   "for f in 1 2 3; do split strategy=user-groups k=3 fold=$f -o $f; rows $f/test.csv | "
                   "cut -d, -f1 | uniq; done "
                   "| sort | uniq -u | wc -l"),
        "30\n");
}

TEST(seed_and_repetition_change_the_split)
{
    run_script(
        create_ratings_project(),
        "split -o a; split seed=2 -o b; split strategy=holdout -o c; split strategy=holdout fold=2 -o d; "
        "! cmp a/test.csv b/test.csv && ! cmp c/test.csv d/test.csv");
}

/* Whether the test set has a fifth of the rows of each value of this column, to within one row. */
static bool is_stratified(const TestProject *project, const char *strategy, int column)
{
    return g_str_equal(
        run_script(
            project,
            test_format_string(
                "split strategy=%s -o a; awk -F, -v c=%d 'NR == FNR {all[$c]++; next} {held[$c]++} "
                "END {for (g in all) n += (held[g] - all[g] / 5) ^ 2 >= 1; print n}' all.csv a/test.csv",
                strategy, column)),
        "0\n");
}

TEST(users_and_ratings_are_stratified_on_request)
{
    TestProject *project = create_ratings_project();
    CHECK(is_stratified(project, "user-k-fold", 1) && is_stratified(project, "user-holdout", 1) &&
          is_stratified(project, "stratified", 3));
    CHECK(!is_stratified(project, "k-fold", 1));
    CHECK_STR(
        run_script(project,
                   "split strategy=holdout test_share=0.1 validation_share=0.5 -o a; rows a/test.csv | wc "
                   "-l; rows a/fit.csv | wc -l"),
        "60\n270\n");
    CHECK_STR(
        run_script(project,
                   "split strategy=leave-one-out -o a; rows a/test.csv | cut -d, -f1 | uniq -u | wc -l"),
        "30\n");
}

/* The pairs of fit, validation and test, a line each. */
static const char *list_split_pairs(const TestProject *project, const char *settings)
{
    return run_script(
        project,
        test_format_string(
            "split %s -o a; for f in fit validation test; do rows a/$f.csv | cut -d, -f1,2 | xargs; done",
            settings));
}

TEST(time_splits_never_train_on_the_future)
{
    TestProject *project = create_ratings_project();
    write_project_file(project, "all.csv",
                       "1,a,1,400\n1,b,1,100\n1,c,1,300\n1,d,1,200\n2,a,1,400\n2,b,1,50\n3,a,1,60\n");
    CHECK_STR(list_split_pairs(project, "strategy=last-n"), "1,b 1,d 2,b 3,a\n1,c\n1,a 2,a\n");
    CHECK_STR(list_split_pairs(project, "strategy=last-n n=2"), "1,b 1,d 2,a 2,b 3,a\n\n1,a 1,c\n");
    CHECK_STR(list_split_pairs(project, "strategy=user-time test_share=0.5"),
              "1,b 2,b 3,a\n1,d\n1,a 1,c 2,a\n");
    CHECK_STR(list_split_pairs(project, "strategy=time test_share=0.15"), "1,b 1,d 2,b 3,a\n1,c\n1,a 2,a\n");
    CHECK_STR(list_split_pairs(project, "strategy=time cutoff=1970-01-01T00:05"),
              "1,b 2,b 3,a\n1,d\n1,a 1,c 2,a\n");
}

TEST(train_and_test_pairs_are_disjoint)
{
    TestProject *project = create_ratings_project();
    CHECK_CONTAINS(
        run_script(project,
                   "awk 'NR % 6 == 0' all.csv > test.csv; split test=test.csv strategy=given -o a 2>&1"),
        "dropped from train: 100");
    CHECK_CONTAINS(
        run_script(project, "cat all.csv all.csv > twice.csv; xpflow-task folds ratings=twice.csv -o b 2>&1"),
        "600 rows repeat");
    CHECK_STR(
        run_script(project,
                   "for d in a b; do rows $d/train.csv $d/test.csv | cut -d, -f1,2 | uniq -u | wc -l; done"),
        "600\n600\n");
}

TEST(impossible_splits_are_rejected)
{
    TestProject *project = create_ratings_project();
    run_script(project, "sed 's/^/u/' all.csv > other.csv; sed 's/[0-9]*$/0/' all.csv > untimed.csv");
    const char *cases[][2] = {
        {"ratings=all.csv k=3 fold=4", "from 1 to k"},
        {"ratings=all.csv strategy=given", "needs the input 'test'"},
        {"ratings=all.csv test=all.csv", "leaves none for train"},
        {"ratings=all.csv validation_share=0", "above 0"},
        {"ratings=all.csv strategy=time cutoff=2100-01-01", "leaves none for test"},
        {"ratings=all.csv strategy=time cutoff=01/02/2020", "is not a time"},
        {"ratings=untimed.csv strategy=last-n", "has no timestamps"},
        {"ratings=all.csv test=other.csv strategy=given",
         "no user in common with the training data: its ids look like 'u1'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result = run_shell(project, "xpflow-task folds %s -o a", cases[i][0]);
        CHECK_CONTAINS(result->err, cases[i][1]);
        CHECK_INT(result->status, 2);
    }
}
