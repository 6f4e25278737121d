/* Standardised features, signed weights, and the choice of a solution. */
#include "tests/integration/engine_support.h"

#include <math.h>

static const Csv *load_result(const TestProject *project, const char *path)
{
    return csv_load_file(get_project_path(project, path));
}

TEST(scaling_by_user_gives_z_scores_within_each_user)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\n1,x,5\n2,x,1\n3,a,2\n");
    write_project_file(project, "scores.csv", "user,item,score\n1,a,10\n1,b,20\n1,c,30\n2,d,0.3\n2,e,0.3\n");
    run_shell_checked(
        project, "cut -d, -f1,2 scores.csv > pairs.csv\n"
                 "xpflow-task features train=train.csv pairs=pairs.csv scores=scores.csv scaling=user -o .");
    const Csv *table = load_result(project, "table.csv");
    const double expected[] = {-sqrt(1.5), 0, sqrt(1.5), 0, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        CHECK_NEAR(csv_get_number(
                       table, csv_find_row(table, "item", test_format_string("%c", (int)('a' + i))), "score"),
                   expected[i], 1e-6);
}

/* An item is relevant exactly where `up` - `down` is large, so a perfect list needs a negative weight. */
TEST(signed_and_regression_weights_use_a_feature_in_reverse)
{
    TestProject *project = test_project_new();
    run_shell_checked(project,
                      "awk 'BEGIN { print \"user,item,rating,novelty,up,down,constant\"; "
                      "for (u = 1; u <= 30; u++) for (i = 1; i <= 12; i++) { r = (u + i) %% 4 == 0; "
                      "d = (u * 7 + i * i * 5) %% 13; print u \",\" i \",\" r \",\" i / 12 \",\" d + 3 * r "
                      "\",\" d \",\" u } }' "
                      "> table.csv");
    for (const char *const *weights = (const char *[]){"nonnegative", "signed", "regression", NULL}; *weights;
         weights++) {
        run_shell_checked(
            project,
            "for n in 1 3; do OMP_NUM_THREADS=$n xpflow-task optimize table=table.csv top_n=3 weights=%s "
            "generations=10 -o $n; done; diff -r 1 3\n"
            "xpflow-task decide front=1/front.csv weights=1,auto -o .\n"
            "xpflow-task predict table=table.csv solution=solution.csv top_n=3 -o .\n"
            "cut -d, -f1-3 table.csv > test.csv\n"
            "xpflow-task evaluate lists=lists.csv test=test.csv metrics=ndcg@3 -o .",
            *weights);
        const Csv *solution = load_result(project, "solution.csv");
        double ndcg = csv_get_number(solution, 0, "ndcg");
        CHECK_NEAR(csv_get_number(load_result(project, "summary.csv"), 0, "value"), ndcg, 1e-6);
        if (g_str_equal(*weights, "nonnegative"))
            CHECK(ndcg < 0.9);
        else
            CHECK(ndcg > 1 - 1e-9 && csv_get_number(solution, 0, "w_down") < 0);
    }
}

TEST(an_auto_weight_is_one_minus_the_others)
{
    TestProject *project = test_project_new();
    write_project_file(project, "front.csv", "ndcg,epc,w_a\n1,0,1\n0.9,0.6,2\n0.7,0.7,3\n0,1,4\n");
    const char *const weights[] = {"1,auto", "0.8,auto", "0.5,auto", "auto,1"};
    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++) {
        run_shell_checked(project, "xpflow-task decide front=front.csv weights=%s -o .", weights[i]);
        CHECK_NEAR(csv_get_number(load_result(project, "solution.csv"), 0, "w_a"), (double)i + 1, 0);
    }
    CHECK_CONTAINS(run_shell(project, "xpflow-task decide front=front.csv weights=2,auto -o .")->err,
                   "sum to more than 1");
}
