/* `features`, `candidates`, and `optimize` and `predict` on tables as users make them. */
#include "tests/support/test_project.h"

#define FEATURES "xpflow-task features train=train.csv scores=a.csv,b.csv users=users.csv items=items.csv "

static TestProject *create_scores_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\nann,x,1\nbob,y,5\ncy,y,3\ndee,z,3\n");
    write_project_file(project, "pairs.csv", "user,item,rating\nann,y,4\nbob,x,2\ncy,new,5\n");
    write_project_file(project, "a.csv", "user,item,score\nbob,x,10\nann,y,30\ncy,new,20\ndee,x,99\n");
    write_project_file(project, "b.csv", "user,item,score\nann,y,-1\nbob,x,1\n");
    write_project_file(project, "users.csv", "user,size\nann,2\nbob,4\ncy,10\n");
    write_project_file(project, "items.csv", "item,age\nx,0\ny,8\n");
    return project;
}

TEST(features_are_joined_scaled_and_filled)
{
    TestProject *project = create_scores_project();
    CHECK_CONTAINS(run_shell_checked(project, FEATURES "pairs=pairs.csv hybrid=stream -o out")->out,
                   "1 of 3 pairs have no score from b");
    CHECK_STR(read_project_file(project, "out/table.csv"), "user,item,rating,novelty,a,b,user_size,item_age\n"
                                                           "ann,y,0.75,0.5,1,0,0,1\n"
                                                           "bob,x,0.25,0.75,0,1,0.25,0\n"
                                                           "cy,new,1,1,0.5,0,1,0.5\n");
    run_shell_checked(project, FEATURES "pairs=pairs.csv hybrid=fwls -o out");
    CHECK_CONTAINS(read_project_file(project, "out/table.csv"),
                   "a,b,a*user_size,b*user_size,a*item_age,b*item_age\n");
    CHECK_CONTAINS(read_project_file(project, "out/table.csv"), "cy,new,1,1,0.5,0,0.5,0,0.25,0\n");
}

TEST(a_test_table_uses_the_scales_of_the_validation_table)
{
    TestProject *project = create_scores_project();
    write_project_file(project, "test.csv", "user,item,rating\ndee,x,5\nann,y,1\n");
    run_shell_checked(project, FEATURES "pairs=pairs.csv -o first && " FEATURES
                                        "pairs=test.csv scales=first/scales.csv -o out");
    CHECK_CONTAINS(read_project_file(project, "out/table.csv"), "dee,x,1,0.75,4.45,0\n");
    CHECK_CONTAINS(
        run_shell(project, FEATURES "pairs=test.csv scales=first/scales.csv hybrid=stream -o out")->err,
        "no scale for 'user_size'");
}

TEST(scores_of_other_pairs_are_an_error)
{
    TestProject *project = create_scores_project();
    write_project_file(project, "b.csv", "user,item,score\nann,z,1\n");
    const CommandResult *result = run_shell(project, FEATURES "pairs=pairs.csv -o out");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "b.csv has no row for any");
}

TEST(a_held_out_item_that_is_no_candidate_counts_only_in_the_ideal_list)
{
    TestProject *project = create_scores_project();
    write_project_file(project, "a.csv", "user,item,rank,score\nann,y,1,3\nann,z,2,1\n");
    write_project_file(project, "b.csv", "user,item,rank,score\nann,y,1,3\nbob,x,1,1\n");
    write_project_file(project, "held.csv", "user,item,rating\nann,y,5\nann,missed,5\n");
    run_shell_checked(project,
                      "xpflow-task candidates lists=a.csv,b.csv -o c && " FEATURES
                      "pairs=c/pairs.csv held_out=held.csv -o t && "
                      "xpflow-task optimize table=t/table.csv generations=2 -o o && xpflow-task predict "
                      "table=t/table.csv feature=a -o p");
    CHECK_STR(read_project_file(project, "c/pairs.csv"), "user,item\nann,y\nann,z\nbob,x\n");
    CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "o/front.csv")), 0, "ndcg"),
               1 / (1 + 1 / log2(3)), 1e-12);
    CHECK_STR(read_project_file(project, "p/lists.csv"), "user,item,rank,score\nann,y,1,1\nann,z,2,0\n");
}

/* Each user's five best items come first, in the file and by id. */
TEST(a_constant_scorer_performs_at_chance_in_any_row_order)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project, "awk 'BEGIN { for (u = 0; u < 400; u++) for (i = 0; i < 20; i++) print u \",\" i \",\" (i "
                 "< 5) \",1,7\" }' > rows;"
                 "(echo user,item,rating,novelty,f; cat rows) > a.csv; (echo user,item,rating,novelty,f; "
                 "tac rows) > b.csv;"
                 "for t in a b; do xpflow-task optimize table=$t.csv generations=1 -o $t && "
                 "xpflow-task predict table=$t.csv solution=$t/front.csv -o $t || exit; done; diff -r a b &&"
                 "xpflow-task evaluate lists=a/lists.csv test=a.csv metrics=ndcg@5 -o e");
    double ndcg = csv_get_number(csv_load_file(get_project_path(project, "a/front.csv")), 0, "ndcg");
    CHECK_NEAR(ndcg, 0.25, 0.03);
    CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "e/summary.csv")), 0, "value"), ndcg,
               1e-12);
}

TEST(recsysexp_files_and_a_spreadsheet_give_the_same_front_as_plain_csv)
{
    TestProject *project = test_project_new();
    write_project_file(
        project, "t.csv",
        "user,item,rating,1,2\n7,1,1,0.5,0.1\n7,2,0.25,0.25,0.9\n8,1,0.5,0.5,0.3\n8,3,0.75,0.1,0.4\n");
    write_project_file(project, "t.keys", "7,1\n7,2\n8,1\n8,3\n");
    write_project_file(project, "t.skl",
                       "1 1:0.5 2:0.1\n0.25 1:0.25 2:0.9\n0.5 1:0.5 2:0.3\n0.75 1:0.1 2:0.4\n");
    write_project_file(
        project, "t.txt",
        "Item;User;1;2;Rating\r\n1;7;0,9;0,9;0\r\n3;8;0,1;0,4;0,75\r\n1;7;0,5;0,1;1\r\n2;7;0,25;0,"
        "9;0,25\r\n1;8;0,5;0,3;0,5\r\n");
    run_shell_checked(project, "for t in csv skl txt; do xpflow-task optimize table=t.$t generations=3 "
                               "threshold_gain=false -o $t && diff -r "
                               "csv $t || exit; done");
    /* No weights put the better item first for both users. */
    CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "skl/front.csv")), 0, "ndcg"), 0.9567,
               1e-4);
    write_project_file(project, "t.keys", "7,1\n7,2\n");
    CHECK_CONTAINS(run_shell(project, "xpflow-task optimize table=t.skl -o out")->err,
                   "t.keys ends after 2 rows");
}

/* Users' rows are scattered over a file of many blocks, and its last rows replace its first. */
static TestProject *create_large_table_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(project,
                      "awk -v OFS=, 'BEGIN { print \"user,item,rating,f,g,h\"; for (n = 0; n < 20100; n++) "
                      "print n %% 500, int(n %% 20000 / 500), int(5 * rand()) / 4, rand(), rand(), rand() }' "
                      "> t.csv");
    return project;
}

TEST(a_large_table_has_the_same_front_for_any_thread_count)
{
    TestProject *project = create_large_table_project();
    run_shell_checked(project,
                      "(head -1 t.csv; tail -n 20000 t.csv | sort) > u.csv;"
                      "OMP_NUM_THREADS=4 xpflow-task optimize table=t.csv generations=3 -o t &&"
                      "OMP_NUM_THREADS=1 xpflow-task optimize table=u.csv generations=3 -o u && diff -r t u");
}

TEST(a_table_uses_differential_crossover_unless_an_sbx_setting_is_set)
{
    TestProject *project = create_large_table_project();
    run_shell_checked(
        project, "set -e; run() { xpflow-task optimize table=t.csv generations=4 population=20 \"$@\"; };"
                 "run -o default; run crossover=differential -o differential; diff -r default differential;"
                 "run crossover_eta=15 -o eta; run crossover=sbx -o sbx; diff -r eta sbx");
    CHECK(!g_str_equal(read_project_file(project, "default/front.csv"),
                       read_project_file(project, "sbx/front.csv")));
}

TEST(an_invalid_table_is_rejected_with_its_cause)
{
    const char *const cases[][2] = {
        {"user,item,rating,f\n1,1,1,0.5\n1,2,0,high\n", "t.csv:3: 'high' in column 'f' is not a number"},
        {"user,item,rating,f,g\n1,1,1,0.5,\n", "t.csv:2: column 'g' is empty"},
        {"user,item,rating,f\n1,1,1,1e300\n", "exceeds the limit"},
        {"user,item,rating,f,f\n1,1,1,0,0\n", "two columns named 'f'"},
        {"user,item,rating\n1,1,1\n", "has no features"},
        {"user,item,f\n1,1,1\n", "no column 'rating'"},
        {"user,item,rating,f\n", "has no rows"},
        {"user,item,rating,f\n1,1,1,0\n1,2,5,1\n", "set 'threshold' on their scale"},
        {"user,item,rating,f\n1,1,0.5,0\n", "reaches the threshold"},
    };
    TestProject *project = test_project_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_project_file(project, "t.csv", cases[i][0]);
        const CommandResult *result = run_shell(project, "xpflow-task optimize table=t.csv -o out");
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
    }
}

TEST(predict_matches_weights_to_features_by_name)
{
    TestProject *project = test_project_new();
    write_project_file(project, "t.csv", "user,item,a,b,remark\nu,x,1,0,seen\nu,y,0,1,\nv,x,1,1,new\n");
    write_project_file(project, "s.csv", "ndcg,w_b,w_a\n0.9,1,0.5\n");
    run_shell_checked(project, "xpflow-task predict table=t.csv solution=s.csv user=u -o out");
    CHECK_STR(read_project_file(project, "out/lists.csv"), "user,item,rank,score\nu,y,1,0.5\nu,x,2,0.25\n");
    CHECK_CONTAINS(run_shell(project, "xpflow-task predict table=t.csv solution=s.csv user=w -o out")->err,
                   "no user 'w'");
    write_project_file(project, "s.csv", "w_a,w_b,w_c\n1,1,1\n");
    CHECK_CONTAINS(run_shell(project, "xpflow-task predict table=t.csv solution=s.csv -o out")->err,
                   "weight 'w_c'");
}
