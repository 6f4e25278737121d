#include "tests/support/test_project.h"

/* Raters: a 4, b 3, c 2, d 1, e 1, of 4 users. */
static TestProject *create_small_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv",
                       "user,item,rating\n1,a,5\n2,a,4\n3,a,3\n4,a,4\n2,b,2\n3,b,5\n4,b,1\n"
                       "3,c,4\n4,c,4\n4,d,2\n3,e,3\n");
    write_project_file(project, "test.csv", "user,item,rating\n1,b,2\n1,d,5\n1,e,4\n2,c,4\n");
    write_project_file(project, "lists.csv", "user,item,rank\n1,b,1\n1,c,2\n1,d,3\n2,d,1\n2,e,2\n2,c,3\n");
    return project;
}

static const CommandResult *run_evaluate(const TestProject *project, const char *arguments)
{
    return run_shell(project, "xpflow-task evaluate train=train.csv test=test.csv %s -o out", arguments);
}

static double read_summary_value(const TestProject *project, const char *metric)
{
    const Csv *summary = csv_load_file(get_project_path(project, "out/summary.csv"));
    return csv_get_number(summary, csv_find_row(summary, "metric", metric), "value");
}

static double read_first_user_value(const TestProject *project, const char *metric)
{
    return csv_get_number(csv_load_file(get_project_path(project, "out/per_user.csv")), 0, metric);
}

static void check_against_reference(const char *threshold, const char *suffix)
{
    const Csv *expected = csv_load_file(get_shared_path("reference/ranking/u1_popularity_per_user.csv"));
    static const char *const names[][2] = {{"ndcg", NULL},       {"epc", NULL},
                                           {"epc_rank", NULL},   {"precision", "precision"},
                                           {"recall", "recall"}, {"map-all", "ap"},
                                           {"map", "apmin"},     {"mrr", "rr"},
                                           {"hit-rate", "hit"},  {"epc-rank-rel", "epc_rank_rel"}};
    const char *metrics = "";
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        metrics = test_format_string("%s%s%s@5,%s@10", metrics, i ? "," : "", names[i][0], names[i][0]);
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task evaluate lists=%s train=%s test=%s metrics=%s %s -o out",
                      get_shared_path("reference/ranking/u1_popularity_top10.csv"),
                      get_shared_path("data/ml-100k/u1.base"), get_shared_path("data/ml-100k/u1.test"),
                      metrics, threshold);
    const Csv *actual = csv_load_file(get_project_path(project, "out/per_user.csv"));
    CHECK_INT(actual->row_count, expected->row_count);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        for (int k = 5; k <= 10; k += 5) {
            const char *actual_column = test_format_string("%s@%d", names[i][0], k);
            const char *expected_column =
                names[i][1] ? test_format_string("%s_%s@%d", names[i][1], suffix, k) : actual_column;
            double sum = 0;
            for (size_t row = 0; row < expected->row_count; row++) {
                CHECK_NEAR(csv_get_number(actual, row, actual_column),
                           csv_get_number(expected, row, expected_column), 1e-12);
                sum += csv_get_number(expected, row, expected_column);
            }
            CHECK_NEAR(read_summary_value(project, actual_column), sum / (double)expected->row_count, 1e-12);
        }
    }
}

TEST(ranking_metrics_match_the_reference_for_every_user)
{
    check_against_reference("", "all");
    check_against_reference("threshold=4 threshold_gain=false", "ge4");
}

TEST(accuracy_and_novelty_follow_their_formulas)
{
    TestProject *project = create_small_project();
    CHECK_INT(
        run_evaluate(
            project,
            "lists=lists.csv threshold=4 min_hits=2 metrics=dcg@3,ndcg@3,ndcg-within-list@3,f1@3,"
            "k-call@3,epc-recsysexp@3,epc-rel@3,efd@3,average-popularity@3,long-tail-share@3,serendipity@3")
            ->status,
        0);
    double dcg = 5.0 / 2; /* the first item has 2 stars, which is below the threshold */
    CHECK_NEAR(read_first_user_value(project, "dcg@3"), dcg, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "ndcg@3"), dcg / (5 + 4 / log2(3)), 1e-12);
    CHECK_NEAR(read_first_user_value(project, "ndcg-within-list@3"), dcg / 5, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "f1@3"), 0.4, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "k-call@3"), 0, 0);
    CHECK_NEAR(read_first_user_value(project, "epc-recsysexp@3"), (0.75 / 3) / (11.0 / 6), 1e-12);
    CHECK_NEAR(read_first_user_value(project, "epc-rel@3"), 0.25, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "efd@3"), log2(11.0 / 3 * 11 / 2 * 11) / 3, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "average-popularity@3"), 2, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "long-tail-share@3"), 1, 0);
    CHECK_NEAR(read_first_user_value(project, "serendipity@3"), 0, 0);
    write_project_file(project, "lists.csv", "user,item\n1,e\n1,b\n");
    CHECK_INT(run_evaluate(project, "lists=lists.csv gain=binary metrics=serendipity@2,ndcg@2")->status, 0);
    CHECK_NEAR(read_first_user_value(project, "serendipity@2"), 0.5, 0);
    CHECK_NEAR(read_first_user_value(project, "ndcg@2"), 1, 0);
}

TEST(aggregate_diversity_and_fairness_follow_their_formulas)
{
    TestProject *project = create_small_project();
    write_project_file(project, "users.dat", "1::F::25\n2::M::35\n3::M::1\n4::F::18\n");
    write_project_file(project, "groups.csv", "item,group\na,old\nb,old\nc,old\nd,new\ne,new\n");
    CHECK_INT(
        run_evaluate(
            project,
            "lists=lists.csv user_groups=users.dat user_attribute=2 item_groups=groups.csv metrics=ndcg@2,"
            "coverage@3,gini@3,entropy@3,gini-simpson@3,user-mad@2,item-rsp@3,item-reo@2")
            ->status,
        0);
    /* The items a, b, e, c and d are recommended 0, 1, 1, 2 and 2 times. */
    CHECK_NEAR(read_summary_value(project, "coverage@3"), 0.8, 1e-12);
    CHECK_NEAR(read_summary_value(project, "gini@3"), (-2 + 2 * 2 + 4 * 2) / 6.0 / 4, 1e-12);
    CHECK_NEAR(read_summary_value(project, "entropy@3"), log2(6) / 3 + 2 * log2(3) / 3, 1e-12);
    CHECK_NEAR(read_summary_value(project, "gini-simpson@3"), 26.0 / 36, 1e-12);
    CHECK_NEAR(read_summary_value(project, "user-mad@2"), read_first_user_value(project, "ndcg@2"), 1e-12);
    /* Old items are listed 3 times of 3 that they could be, new ones 3 of 4. */
    CHECK_NEAR(read_summary_value(project, "item-rsp@3"), 0.125 / 0.875, 1e-12);
    CHECK_NEAR(read_summary_value(project, "item-reo@2"), 1, 1e-12);
}

TEST(groups_are_logged_and_a_missing_value_forms_no_group)
{
    TestProject *project = create_small_project();
    write_project_file(project, "groups.csv", "item_id,decade\na,1990.0\nb,1990\nc,NaN\nd,none\ne,1990.0\n");
    write_project_file(project, "users.csv", "user_id,job\n1.0,cook\n2.0,poet\n");
    const CommandResult *result = run_evaluate(
        project, "lists=lists.csv item_groups=groups.csv user_groups=users.csv metrics=item-rsp@3");
    CHECK_CONTAINS(result->out, "2 groups of users, from the smallest: 'cook' 1, 'poet' 1\n");
    CHECK_CONTAINS(result->out, "2 groups of items, from the smallest: 'none' 1, '1990' 3\n"
                                "items in no group, excluded from fairness metrics: 1\n");
}

TEST(data_frame_float_ids_match_under_any_header)
{
    TestProject *project = create_small_project();
    write_project_file(project, "floats.csv", "userId,movieId,rank\n1.0,b,1\n2.0,c,1\n");
    CHECK_INT(run_evaluate(project, "lists=floats.csv metrics=precision@1")->status, 0);
    CHECK_NEAR(read_summary_value(project, "precision@1"), 1, 0);
}

TEST(distances_skip_items_that_have_no_features)
{
    TestProject *project = create_small_project();
    write_project_file(project, "items.csv",
                       "item,feature,value\na,x,1\nb,x,1\nb,y,1\nd,y,1\nd,z,1\ne,z,1\n");
    CHECK_INT(run_evaluate(project, "lists=lists.csv items=items.csv distance=jaccard metrics=epd@3,eild@3")
                  ->status,
              0);
    CHECK_NEAR(read_first_user_value(project, "epd@3"), (0.5 + 0 + 1) / 3, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "eild@3"), (2.0 / 3 + 0 + 2.0 / 3) / 3, 1e-12);
    CHECK_INT(run_evaluate(project, "lists=lists.csv items=items.csv discount=reciprocal metrics=eild-rank@3")
                  ->status,
              0);
    CHECK_NEAR(read_first_user_value(project, "eild-rank@3"), (0.5 + 0.5 / 3) / (11.0 / 6), 1e-12);
}

TEST(error_metrics_cover_all_test_rows_and_require_every_score)
{
    TestProject *project = create_small_project();
    write_project_file(project, "scores.csv", "Prediction;Item;User\n9;b;1\n3;b;1\n4;d;1\n5,0;e;1\n1;c;2\n");
    CHECK_CONTAINS(run_evaluate(project, "scores=scores.csv")->out,
                   "repeated scores, of which the last counts: 1");
    CHECK_NEAR(read_summary_value(project, "rmse"), sqrt(3), 1e-12);
    CHECK_NEAR(read_summary_value(project, "mae"), 1.5, 1e-12);
    CHECK_NEAR(read_first_user_value(project, "rmse"), 1, 1e-12);
    write_project_file(project, "scores.csv", "user,item,score\n1,b,3\n1,d,4\n2,c,1\n");
    CHECK_CONTAINS(run_evaluate(project, "scores=scores.csv")->err,
                   "no score for 1 of the 4 test rows; the first is user '1', item 'e'");
}

TEST(a_perfect_list_has_ndcg_one_at_any_cutoff)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int user = 0; user < 60; user++)
        for (int item = 0; item <= user % 13; item++)
            g_string_append_printf(rows, "%d,%d,%.2f\n", user, item,
                                   item ? g_rand_double_range(random, -2, 5) : 1);
    TestProject *project = test_project_new();
    write_project_file(project, "test.csv", test_format_string("user,item,rating\n%s", rows->str));
    /* Each row occurs twice, and its gain must be counted once. */
    write_project_file(project, "lists.csv",
                       test_format_string("user,item,score\n%s%s", rows->str, rows->str));
    CHECK_CONTAINS(run_shell_checked(project, "xpflow-task evaluate lists=lists.csv test=test.csv "
                                              "metrics=ndcg@1,ndcg@2,ndcg@7,ndcg@1000 -o out")
                       ->out,
                   "repeats in a list");
    for (const char *const *k = (const char *const[]){"1", "2", "7", "1000", NULL}; *k; k++)
        CHECK_NEAR(read_summary_value(project, test_format_string("ndcg@%s", *k)), 1, 0);
}

TEST(a_constant_scorer_performs_at_chance_for_any_row_order_and_thread_count)
{
    g_autoptr(GString) test = g_string_new("user,item\n");
    g_autoptr(GString) scores = g_string_new("user,item,score\n");
    for (int user = 0; user < 600; user++) {
        g_string_append_printf(test, "%d,0\n%d,1\n", user, user);
        for (int item = 0; item < 20; item++)
            g_string_append_printf(scores, "%d,%d,1\n", user, item);
    }
    TestProject *project = test_project_new();
    write_project_file(project, "test.csv", test->str);
    write_project_file(project, "scores.csv", scores->str);
    const char *run = "xpflow-task evaluate test=test.csv metrics=precision@2,ndcg@5";
    run_shell_checked(
        project,
        "OMP_NUM_THREADS=1 %s scores=scores.csv -o out && (head -1 scores.csv; tail -n +2 scores.csv "
        "| tac) >back.csv"
        " && OMP_NUM_THREADS=16 %s lists=back.csv -o back && diff -r out back",
        run, run);
    CHECK_NEAR(read_summary_value(project, "precision@2"), 0.1, 0.03);
}

TEST(users_with_no_list_score_zero_and_are_counted)
{
    TestProject *project = create_small_project();
    write_project_file(project, "test.csv", "user,item,rating\n1,b,2\n2,c,4\ncold,new,3\n");
    write_project_file(project, "lists.csv", "user,item\n1,b\n4,e\n");
    const CommandResult *result = run_evaluate(project, "lists=lists.csv metrics=ndcg@5");
    CHECK_CONTAINS(result->out, "test users with no list, who score 0: 2");
    CHECK_CONTAINS(result->out, "whose user is not in training: 1");
    CHECK_STR(read_project_file(project, "out/per_user.csv"), "user,ndcg@5\n1,1\n2,0\ncold,0\n");
    CHECK_NEAR(read_summary_value(project, "ndcg@5"), 1.0 / 3, 1e-15);
}

TEST(ranking_only_held_out_items_is_a_setting)
{
    TestProject *project = create_small_project();
    write_project_file(project, "scores.csv", "user,item,score\n2,a,9\n2,d,8\n2,c,7\n");
    run_evaluate(project, "scores=scores.csv metrics=mrr@3");
    CHECK_NEAR(read_summary_value(project, "mrr@3"), 0.25, 0);
    run_evaluate(project, "scores=scores.csv metrics=mrr@5 candidates=test");
    CHECK_NEAR(read_summary_value(project, "mrr@5"), 0.5, 0);
}

TEST(invalid_inputs_are_rejected_with_their_cause)
{
    TestProject *project = create_small_project();
    write_project_file(project, "users.csv", "user,item\nu1,b\n");
    write_project_file(project, "items.csv", "user,item\n1,item-b\n");
    write_project_file(project, "ranks.csv", "user,item,rank\n1,b,1\n1,c,second\n");
    static const char *const cases[][2] = {
        {"lists=users.csv", "no user in common"},
        {"lists=items.csv", "no item in common"},
        {"lists=ranks.csv", "ranks.csv:3"},
        {"lists=lists.csv threshold=6", "the highest is 5"},
        {"lists=lists.csv metrics=ndgc@5", "did you mean 'ndcg'"},
        {"lists=lists.csv metrics=ndcg", "needs a cut-off"},
        {"lists=lists.csv metrics=rmse", "needs the input 'scores'"},
        {"lists=lists.csv metrics=eild@5", "needs the input 'items'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result = run_evaluate(project, cases[i][0]);
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
    }
}
