#include "tests/support/test_project.h"

/* Returns the feedback, threshold and gain that `preprocess` chooses for a column with these values. */
static const char *choose_relevance(const char *column, const char *values, const char *settings)
{
    return run_shell_checked(
               test_project_new(),
               "{ echo user,item,%s; n=0; for v in %s; do n=$((n + 1)); echo u,$n,$v; done; } > in.csv; "
               "xpflow-task preprocess ratings=in.csv %s -o . >&2; tail -1 relevance.csv | cut -d, -f1-3",
               column, values, settings)
        ->out;
}

TEST(relevance_follows_the_kind_of_feedback)
{
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", ""), "ratings,4,rating\n");
    CHECK_STR(choose_relevance("rating", "0.5 3.5 4 5", ""), "ratings,4,rating\n");
    CHECK_STR(choose_relevance("rating", "$(seq 10)", ""), "ratings,8,rating\n");
    CHECK_STR(choose_relevance("label", "0 0 0 0 0 0 0 0 0 1", ""), "ratings,1,rating\n");
    CHECK_STR(choose_relevance("rating", "1 1 1", ""), "implicit,,binary\n");
    CHECK_STR(choose_relevance("plays", "1 2 3 4 5", ""), "counts,,binary\n");
    CHECK_STR(choose_relevance("plays", "0 2 3", ""), "counts,2,binary\n");
    CHECK_STR(choose_relevance("rating", "1 1 1 1 2 2 3 4 5 40", ""), "counts,,binary\n");
}

TEST(threshold_is_written_on_the_scale_of_the_output)
{
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", "normalize=min-max"), "ratings,0.75,rating\n");
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", "normalize=min-max threshold=3"),
              "ratings,0.5,rating\n");
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", "threshold=none"), "ratings,,rating\n");
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", "binarize=true"), "implicit,,binary\n");
    CHECK_STR(choose_relevance("rating", "1 2 3 4 5", "relevant_only=true binarize=true"),
              "ratings,1,binary\n");
}

static const char *list_rows(const TestProject *project, const char *path)
{
    return run_shell_checked(project, "tail -n +2 %s | xargs", path)->out;
}

TEST(given_test_file_is_filtered_and_rescaled_with_the_ratings)
{
    TestProject *project = test_project_new();
    write_project_file(project, "all.csv", "1,a,1\n1,b,5\n1,c,4\n2,a,5\n2,b,4\n2,c,3\n");
    write_project_file(project, "pairs.csv", "1,a\n1,c\n2,d\n");
    run_shell_checked(project,
                      "xpflow-task preprocess ratings=all.csv test=pairs.csv normalize=min-max -o scaled; "
                      "xpflow-task preprocess ratings=all.csv test=pairs.csv relevant_only=true -o liked");
    CHECK_STR(list_rows(project, "scaled/test.csv"), "1,a,0 1,c,0.75 2,d,1\n");
    CHECK_STR(list_rows(project, "liked/test.csv"), "1,c,4 2,d,5\n");
    run_shell_checked(project,
                      "for f in 1 2; do xpflow-task folds ratings=liked/ratings.csv test=liked/test.csv "
                      "fold=$f -o $f; done; diff -r 1 2");
    CHECK_STR(list_rows(project, "1/train.csv"), "1,b,5 2,a,5 2,b,4\n");
    write_project_file(project, "disliked.csv", "1,a,1\n");
    CHECK_CONTAINS(
        run_shell(project,
                  "xpflow-task preprocess ratings=all.csv test=disliked.csv relevant_only=true -o out")
            ->err,
        "no rating in disliked.csv reaches the threshold 4");
}

TEST(empty_test_file_does_not_change_the_folds)
{
    run_shell_checked(test_project_new(), "xpflow-task synthesize users=20 items=40 ratings=200 -o s; "
                                          "xpflow-task preprocess ratings=s/ratings.csv test= -o p; "
                                          "xpflow-task folds ratings=p/ratings.csv test=p/test.csv -o a; "
                                          "xpflow-task folds ratings=p/ratings.csv -o b; diff -r a b");
}

TEST(cold_rows_are_retained_or_dropped)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "1,a\n2,b\n");
    write_project_file(project, "test.csv", "1,b\n1,new\n3,a\n");
    run_shell_checked(project, "for c in keep drop; do xpflow-task folds ratings=train.csv test=test.csv "
                               "strategy=given cold=$c -o $c; done");
    CHECK_STR(list_rows(project, "keep/test.csv"), "1,b,1 1,new,1 3,a,1\n");
    CHECK_STR(list_rows(project, "drop/test.csv"), "1,b,1\n");
}

TEST(time_split_comes_before_duplicate_removal_in_any_row_order)
{
    TestProject *project = test_project_new();
    write_project_file(project, "log.csv",
                       "1,a,2,10\n1,a,3,20\n1,b,4,30\n1,a,5,200\n1,c,1,210\n1,c,2,220\n2,c,1,15\n");
    run_shell_checked(
        project, "tac log.csv > reversed.csv; split='xpflow-task folds strategy=time cutoff=100'; "
                 "for rule in auto last sum; do $split ratings=log.csv duplicates=$rule -o $rule; "
                 "$split ratings=reversed.csv duplicates=$rule -o other; diff -r $rule other; done; "
                 "xpflow-task preprocess ratings=reversed.csv -o p; $split ratings=p/ratings.csv -o after");
    CHECK_STR(list_rows(project, "auto/train.csv"), "1,a,3,20 1,b,4,30 2,c,1,15\n");
    CHECK_STR(list_rows(project, "auto/test.csv"), "1,c,2,220\n");
    CHECK_STR(list_rows(project, "sum/train.csv"), "1,a,5,20 1,b,4,30 2,c,1,15\n");
    CHECK_STR(list_rows(project, "after/train.csv"), "1,a,2,10 1,b,4,30 2,c,1,15\n");
}
