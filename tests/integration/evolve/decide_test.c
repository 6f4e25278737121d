/* `decide` and `indicators`. */
#include "tests/support/test_project.h"

static TestProject *create_project_with_front(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "front.csv",
                       "ndcg,epc,w_a\n0.70,0.97,1\n0.80,0.95,2\n0.85,0.90,3\n0.60,0.60,4\n");
    return project;
}

static const char *run_decide_task(const TestProject *project, const char *settings)
{
    run_shell_checked(project, "xpflow-task decide front=front.csv %s -o out", settings);
    const Csv *solution = csv_load_file(get_project_path(project, "out/solution.csv"));
    CHECK_INT(solution->row_count, 1);
    return csv_get_cell(solution, 0, "w_a");
}

TEST(a_larger_weight_favours_its_objective)
{
    TestProject *project = create_project_with_front();
    const char *const methods[] = {"compromise", "weighted-sum", "pseudo-weights"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        CHECK_STR(run_decide_task(project, test_format_string("method=%s", methods[i])), "2");
        CHECK_STR(run_decide_task(project, test_format_string("method=%s weights=9,1", methods[i])), "3");
        CHECK_STR(run_decide_task(project, test_format_string("method=%s weights=0.1,0.9", methods[i])), "1");
    }
    CHECK_STR(run_decide_task(project, "method=knee"), "2");
}

TEST(compromise_selects_a_concave_point_that_weighted_sum_cannot)
{
    TestProject *project = test_project_new();
    write_project_file(project, "front.csv", "a,b,w_a\n1000,0,1\n400,0.4,2\n0,1,3\n");
    CHECK_STR(run_decide_task(project, "weights=0.55,0.45"), "2");
    CHECK_STR(run_decide_task(project, "weights=0.55,0.45 method=weighted-sum"), "1");
}

TEST(weight_columns_without_the_prefix_are_not_parsed_as_objectives)
{
    TestProject *project = test_project_new();
    write_project_file(project, "a.csv", "ndcg,epc,w1\n1,0,9\n0.7,0.7,0\n0,1,9\n");
    write_project_file(project, "b.csv", "ndcg,epc,svd\n1,0,9\n0.7,0.7,0\n0,1,9\n");
    run_shell_checked(
        project, "xpflow-task decide front=a.csv -o a && xpflow-task decide front=b.csv weights=1,1 -o b");
    CHECK_STR(read_project_file(project, "a/solution.csv"), "ndcg,epc,w1\n0.7,0.7,0\n");
    CHECK_STR(read_project_file(project, "b/solution.csv"), "ndcg,epc,svd\n0.7,0.7,0\n");
}

TEST(constraints_exclude_infeasible_solutions)
{
    TestProject *project = create_project_with_front();
    CHECK_STR(run_decide_task(project, "method=best objective=epc limits='ndcg within 2%'"), "3");
    CHECK_STR(run_decide_task(project, "method=best objective=epc limits='ndcg within 0.05'"), "2");
    CHECK_STR(run_decide_task(project, "method=best objective=ndcg limits='epc>=0.9,ndcg <= 0.75'"), "1");
    const CommandResult *result =
        run_shell(project, "xpflow-task decide front=front.csv limits='ndcg>=0.9' -o out");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "ndcg ranges from 0.6 to 0.85");
    CHECK_CONTAINS(run_shell(project, "xpflow-task decide front=front.csv limits='ndcg 2' -o out")->err,
                   "is not a limit");
    CHECK_CONTAINS(run_shell(project, "xpflow-task decide front=front.csv weights=1,1,1 -o out")->err,
                   "2 objectives: ndcg, epc");
}

TEST(user_command_selects_the_solution)
{
    TestProject *project = create_project_with_front();
    CHECK_STR(run_decide_task(project, "command='echo 3'"), "3");
    CHECK_STR(run_decide_task(project, "command='tail -n 1'"), "4");
    CHECK_STR(run_decide_task(project, "command='head -n 2'"), "1");
    CHECK_CONTAINS(run_shell(project, "xpflow-task decide front=front.csv command='echo 5' -o out")->err,
                   "from 1 to 4");
}

TEST(indicators_share_a_reference_and_a_target_within_each_fold)
{
    TestProject *project = test_project_new();
    write_project_file(project, "a.csv", "x,y,w_a\n2,1,0\n1,2,0\n");
    write_project_file(project, "b.csv", "x,y,w_b,w_c\n1,1,0,0\n");
    write_project_file(project, "index.csv", "fold,search,path\n1,a,a.csv\n1,b,b.csv\n2,b,b.csv\n");
    run_shell_checked(project, "xpflow-task indicators fronts.index=index.csv -o out");
    CHECK_STR(read_project_file(project, "out/indicators.csv"),
              "fold,search,hypervolume,igd_plus,front_size\n1,a,3,0,2\n1,b,1,1,1\n2,b,1,0,1\n");
}

TEST(the_variables_of_a_search_front_stay_text)
{
    TestProject *project = test_project_new();
    write_project_file(project, "front.csv",
                       "accuracy,minus_size,w_trial,w_a,w_id\n0.9,-10,4,\"x,y\",007\n0.5,-1,9,tree,1e-05\n");
    run_decide_task(project, "method=best objective=accuracy");
    CHECK_CONTAINS(read_project_file(project, "out/solution.csv"), "\n0.9,-10,4,\"x,y\",007\n");
    CHECK_STR(run_decide_task(project, "'limits=minus_size >= -5'"), "tree");
}
