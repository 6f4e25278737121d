#include "tests/support/test_project.h"

/* Returns the output ratings as "user,item,rating ...". */
static const char *preprocess_ratings(const char *ratings, const char *settings)
{
    TestProject *project = test_project_new();
    write_project_file(project, "in.csv", ratings);
    run_shell_checked(project, "xpflow-task preprocess ratings=in.csv %s -o .", settings);
    return run_shell_checked(project, "tail -n +2 ratings.csv | tr '\\n' ' '")->out;
}

static double read_statistic(const TestProject *project, const char *name)
{
    const Csv *summary = csv_load_file(get_project_path(project, "summary.csv"));
    return csv_get_number(summary, csv_find_row(summary, "statistic", name), "value");
}

TEST(thresholds_are_inclusive_and_preserve_row_order)
{
    CHECK_STR(preprocess_ratings("2,b,4\n1,a,5\n1,b,2\n1,c,3\n", "min_rating=3 max_rating=4"),
              "2,b,4 1,c,3 ");
    CHECK_STR(preprocess_ratings("2,b,4\n1,a,5\n1,b,2\n", "min_rating=4 binarize=true"), "2,b,1 1,a,1 ");
}

TEST(k_core_applies_cascading_removals)
{
    const char *chain = "1,a,1\n1,b,1\n2,a,1\n2,b,1\n3,b,1\n3,c,1\n4,c,1\n4,d,1\n";
    CHECK_STR(preprocess_ratings(chain, "core=2"), "1,a,1 1,b,1 2,a,1 2,b,1 ");
    CHECK_STR(preprocess_ratings(chain, "item_core=3"), "1,b,1 2,b,1 3,b,1 ");
}

TEST(each_normalization_rescales_ratings)
{
    const char *ratings = "1,a,1\n1,b,3\n2,a,5\n";
    CHECK_STR(preprocess_ratings(ratings, "normalize=min-max"), "1,a,0 1,b,0.5 2,a,1 ");
    CHECK_STR(preprocess_ratings(ratings, "normalize=max"), "1,a,0.2 1,b,0.6 2,a,1 ");
    CHECK_STR(preprocess_ratings(ratings, "normalize=user-mean"), "1,a,-1 1,b,1 2,a,0 ");
    CHECK_STR(preprocess_ratings(ratings, "normalize=user-min-max"), "1,a,0 1,b,1 2,a,1 ");
    CHECK_STR(preprocess_ratings(ratings, "normalize=item-mean"), "1,a,-2 1,b,0 2,a,2 ");
    CHECK_STR(preprocess_ratings("1,a,1\n1,b,5\n2,a,5\n", "normalize=user-z-score"), "1,a,-1 1,b,1 2,a,0 ");
    CHECK_STR(preprocess_ratings("1,a,1\n2,b,5\n", "normalize=z-score"), "1,a,-1 2,b,1 ");
    CHECK_STR(preprocess_ratings("1,a,0\n1,b,1\n", "normalize=log"), "1,a,0 1,b,0.6931471805599453 ");
}

TEST(play_counts_are_summed_and_discretised)
{
    const char *plays = "user,track,plays\n1,a,1\n1,b,2\n1,c,3\n1,d,50\n1,d,50\n";
    CHECK_STR(preprocess_ratings(plays, "duplicates=sum"), "1,a,1 1,b,2 1,c,3 1,d,100 ");
    CHECK_STR(preprocess_ratings(plays, "duplicates=sum discretize=2"), "1,a,1 1,b,1 1,c,1 1,d,2 ");
    CHECK_STR(preprocess_ratings(plays, "duplicates=sum discretize=2 bins=equal-frequency"),
              "1,a,1 1,b,1 1,c,2 1,d,2 ");
}

TEST(sample_is_exact_and_ignores_the_order_of_rows)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "xpflow-task synthesize users=40 items=80 -o all && tail -n +2 all/ratings.csv | tac > reversed.csv");
    const char *units[] = {"rows", "users"}, *counted[] = {"ratings", "users"};
    for (size_t i = 0; i < 2; i++) {
        run_shell_checked(
            project,
            "take() { xpflow-task preprocess sample=0.25 sample_by=%s \"$@\" -o . >&2; sort ratings.csv; }; "
            "take ratings=reversed.csv > a; take ratings=reversed.csv seed=2 > b; take "
            "ratings=all/ratings.csv > c; "
            "cmp a c && ! cmp a b",
            units[i]);
        CHECK_INT(read_statistic(project, counted[i]), i ? 10 : 100);
    }
}

TEST(summary_counts_input_and_output_rows)
{
    TestProject *project = test_project_new();
    write_project_file(project, "in.csv", "1,a,1,10\n1,b,2,20\n1,c,9,30\n1,c,3,40\n2,a,6,50\n3,a,,60\n");
    const CommandResult *result = run_shell_checked(
        project, "xpflow-task preprocess ratings=in.csv missing=drop duplicates=last -o . 2>&1");
    CHECK_CONTAINS(result->out, "1 row repeats a (user, item) pair");
    CHECK_CONTAINS(result->out, "dropped 1 row");
    const char *names[] = {
        "rows_read", "rows_repeated",       "rows_incomplete",   "ratings",     "users",     "items",
        "density",   "user_ratings_median", "user_ratings_gini", "rating_mean", "rating_sd", "timestamp_max"};
    const double values[] = {6, 1, 1, 4, 2, 3, 4.0 / 6, 2, 0.25, 3, sqrt(14.0 / 3), 50};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        CHECK_NEAR(read_statistic(project, names[i]), values[i], 1e-12);
}

TEST(item_text_becomes_a_table_of_features)
{
    TestProject *project = test_project_new();
    write_project_file(project, "in.csv", "1,7,4\n");
    write_project_file(project, "films.csv", "id;titulo;generos\n7;As meninas;Drama|Comédia\n");
    run_shell_checked(
        project,
        "xpflow-task preprocess ratings=in.csv items=films.csv language=portuguese weighting=binary -o .");
    CHECK_STR(read_project_file(project, "items.csv"),
              "item,feature,value\n7,generos=Comédia,1\n7,generos=Drama,1\n7,titulo:menin,1\n");
}

TEST(empty_result_is_an_error_that_names_the_step)
{
    TestProject *project = test_project_new();
    write_project_file(project, "in.csv", "1,a,-3\n");
    const char *cases[][2] = {{"min_rating=4", "after min_rating"},
                              {"core=2", "the k-core filter"},
                              {"normalize=log", "no value for the rating -3"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result =
            run_shell(project, "xpflow-task preprocess ratings=in.csv %s -o .", cases[i][0]);
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
        CHECK(!project_has_file(project, "ratings.csv"));
    }
}

TEST(unbounded_input_is_rejected)
{
    TestProject *project = test_project_new();
    const CommandResult *result =
        run_shell(project, "yes | tr -d '\\n' | xpflow-task preprocess ratings=/dev/stdin -o .");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "longer than the limit");
    result = run_shell(project,
                       "(seq -f 1,%%g,3 100; yes \"$(printf '%%100000s')\" | head -800) | gzip > bomb.gz; "
                       "xpflow-task preprocess ratings=bomb.gz -o .");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "unpacks to over 250 times its size");
}

TEST(movielens_protocol_reproduces_the_published_counts)
{
    const char *ratings = get_shared_path("data/ml-1m/ratings.dat.gz");
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task preprocess ratings='%s' min_rating=4 core=10 binarize=true -o .",
                      ratings);
    CHECK_INT(read_statistic(project, "ratings"), 571531);
    CHECK_INT(read_statistic(project, "users"), 5949);
    CHECK_INT(read_statistic(project, "items"), 2810);
}

TEST(generated_ratings_are_distinct_long_tailed_and_seeded)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project, "draw() { xpflow-task synthesize users=300 items=500 ratings=12345 \"$@\"; }; draw -o a; "
                 "draw -o b; draw seed=2 -o c; "
                 "diff -r a b && ! cmp a/ratings.csv c/ratings.csv");
    run_shell_checked(project,
                      "xpflow-task preprocess ratings=a/ratings.csv items=a/items.csv duplicates=error -o .");
    CHECK_INT(read_statistic(project, "ratings"), 12345);
    CHECK_INT(read_statistic(project, "users"), 300);
    CHECK(read_statistic(project, "item_ratings_gini") > 0.45);
    CHECK(read_statistic(project, "rating_min") == 1 && read_statistic(project, "rating_max") == 5);
    run_shell_checked(project,
                      "xpflow-task synthesize users=7 items=9 ratings=63 -o full && xpflow-task preprocess "
                      "ratings=full/ratings.csv -o .");
    CHECK(read_statistic(project, "density") == 1);
}
