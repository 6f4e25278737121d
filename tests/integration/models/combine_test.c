#include "tests/integration/models/model_tasks.h"

/* The user and item of each row that a task lists. */
static const char *read_listed_pairs(const TestProject *project, const char *arguments)
{
    models_run_task(project, arguments, "lists.csv");
    return run_shell_checked(project,
                             "tail -n +2 out/lists.csv | cut -d, -f1,2 | tr -d , | xargs printf '%%s '")
        ->out;
}

static const TestProject *create_two_list_project(void)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "a.csv",
                       "user,item,rank,score\nu,3,3,9\nu,1,1,0\nu,2,2,5\nu,4,4,1\nv,1,1,1\n");
    write_project_file(project, "b.csv", "user,item,score\nu,8,0.5\nu,1,0.9\nu,7,0.5\nv,5,1\nw,6,1\n");
    write_project_file(project, "train.csv", "user,item,rating\nu,20,1\nu,21,1\nv,20,1\n");
    return project;
}

TEST(mixed_lists_interleave_without_duplicates)
{
    const TestProject *project = create_two_list_project();
    CHECK_STR(read_listed_pairs(project, "mix lists=a.csv,b.csv"), "u1 u7 u2 u8 u3 u4 v1 v5 w6 ");
    CHECK_STR(read_listed_pairs(project, "mix lists=a.csv,b.csv shares=3,1 top_n=4"),
              "u1 u2 u7 u3 v1 v5 w6 ");
    models_check_rejected(project, "mix lists=a.csv,b.csv shares=1", "1 `shares` for 2 files");
    write_project_file(project, "c.csv", "user,item,rank\nx,1,1\n");
    models_check_rejected(project, "mix lists=a.csv,c.csv", "c.csv has no user in common");
}

TEST(users_with_few_ratings_switch_to_the_fallback_list)
{
    CHECK_STR(
        read_listed_pairs(create_two_list_project(),
                          "switch of=lists primary=a.csv fallback=b.csv train=train.csv min_user_ratings=2"),
        "u1 u2 u3 u4 v5 w6 ");
}

TEST(pairs_with_few_ratings_or_no_primary_score_switch_to_the_fallback)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\nu,1,1\nu,2,1\nu,3,1\nv,1,1\nw,3,1\n");
    write_project_file(project, "a.csv", "user,item,score\nv,1,5\nu,2,5\nu,1,5\n");
    write_project_file(project, "b.csv", "user,item,score\nu,1,2\nu,2,2\nv,1,2\nu,3,2\n");
    const char *arguments = "switch of=scores train=train.csv min_user_ratings=2 min_item_ratings=2";
    CHECK_STR(models_run_task(project, test_format_string("%s primary=a.csv fallback=b.csv", arguments),
                              "scores.csv"),
              "user,item,score\nu,1,5\nu,2,2\nv,1,2\nu,3,2\n");
    models_check_rejected(project, test_format_string("%s primary=b.csv fallback=a.csv", arguments),
                          "a.csv lacks 1 of the pairs");
}

TEST(mmr_trades_relevance_for_diversity)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "items.csv", "item,genres\n1,War\n2,War\n3,Comedy\n4,Drama\n");
    write_project_file(project, "a.csv", "user,item,rank,score\nu,1,1,50\nu,2,2,40\nu,3,3,30\nu,4,4,10\n");
    CHECK_STR(read_listed_pairs(project, "rerank lists=a.csv items=items.csv lambda=1"), "u1 u2 u3 u4 ");
    CHECK_STR(read_listed_pairs(project, "rerank lists=a.csv items=items.csv lambda=0.7 top_n=3"),
              "u1 u3 u2 ");
    CHECK_STR(models_run_task(project, "rerank lists=a.csv items=items.csv", "lists.csv"),
              "user,item,rank,score\nu,1,1,0.5\nu,3,2,0.25\nu,4,3,0\nu,2,4,-0.125\n");
}

/* The ratings are 0.25 + 0.75 a - 0.25 b. */
static const TestProject *create_linear_table_project(void)
{
    const TestProject *project = test_project_new();
    write_project_file(
        project, "learn.csv",
        "user,item,rating,novelty,a,b\nu,1,0.25,0,0,0\nu,2,1,0,1,0\nv,1,0,0,0,1\nv,2,0.75,0,1,1\n");
    write_project_file(project, "apply.csv", "user,item,rating,novelty,a,b\nu,3,1,0,0.5,0.5\nu,4,0,0,2,0\n");
    write_project_file(project, "scales.csv", "column,low,high,fill\nrating,1,5,0\n");
    return project;
}

TEST(ridge_recovers_linear_weights_and_predicts_on_the_ratings_scale)
{
    const TestProject *project = create_linear_table_project();
    run_shell_checked(project,
                      "xpflow-task ridge table=learn.csv apply=apply.csv scales=scales.csv l2=0 -o .");
    const Csv *scores = csv_load_file(get_project_path(project, "scores.csv"));
    CHECK_NEAR(csv_get_number(scores, csv_find_row(scores, "item", "3"), "score"), 3, 1e-6);
    CHECK_NEAR(csv_get_number(scores, csv_find_row(scores, "item", "4"), "score"), 5, 0);
    CHECK_STR(read_listed_pairs(project, "predict table=apply.csv solution=solution.csv"), "u4 u3 ");
    models_check_rejected(project, "ridge table=learn.csv apply=apply.csv",
                          "'apply' and 'scales' must be set together");
    write_project_file(project, "apply.csv", "user,item,rating,novelty,b,a\nu,3,1,0,0,1\nu,4,1,0,1,1\n");
    models_check_rejected(project, "ridge table=learn.csv apply=apply.csv scales=scales.csv",
                          "the same features");
    models_check_rejected(project, "ridge table=apply.csv", "no two different ratings");
}

TEST(ridge_shrinks_weights_and_supports_a_non_negativity_constraint)
{
    const TestProject *project = create_linear_table_project();
    run_shell_checked(project, "xpflow-task ridge table=learn.csv l2=1 non_negative=true -o .");
    const Csv *solution = csv_load_file(get_project_path(project, "solution.csv"));
    CHECK_NEAR(csv_get_number(solution, 0, "w_a"), 0.375, 1e-6);
    CHECK_NEAR(csv_get_number(solution, 0, "w_b"), 0, 0);
}
