#include "tests/support/test_project.h"

static TestProject *run_metafeatures(const char *settings)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "ann,a,1,0\nann,b,3,86400\nbob,a,5,86401\ncy,c,3,7\n");
    write_project_file(project, "asked.csv", "user,item,rating\nann,a,?\nnew,a,?\nnew,unseen,?\n");
    write_project_file(project, "text.csv", "item,text\na,red fox\nb,red hen hen\nc,owl\nd,red fox\n");
    run_shell_checked(project, "xpflow-task metafeatures train=train.csv %s -o .", settings);
    return project;
}

static double read_feature_value(const TestProject *project, const char *entity_file, const char *id,
                                 const char *feature)
{
    const Csv *csv = csv_load_file(get_project_path(project, test_format_string("%ss.csv", entity_file)));
    return csv_get_number(csv, csv_find_row(csv, entity_file, id), feature);
}

TEST(pair_joins_the_users_and_the_items_ratings)
{
    TestProject *project = run_metafeatures("pairs=asked.csv");
    /* The list is 1, 3 and 1, 5. */
    const char *names[] = {"Gini",         "SD", "Mean", "PR", "NPR", "PCR", "NPCR", "LogOfDateRatings",
                           "PRDateRatings"};
    const double expected[] = {14.0 / 16 / 2.5, sqrt(11.0 / 3), 2.5, 1 - 4.0 / 6, 0, 2.0 / 6, 1, 2, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "pairs.csv")), 0, names[i]),
                   expected[i], 1e-12);
}

TEST(cold_and_single_ratings_have_stated_values)
{
    TestProject *project = run_metafeatures("pairs=asked.csv items=text.csv");
    CHECK_CONTAINS(read_project_file(project, "users.csv"), "\nnew,0,0,1,0,3,0,1,1,0,0,0,0,0,0,0,0,0,0,0,");
    CHECK_CONTAINS(read_project_file(project, "users.csv"), "\ncy,0,0,1,0,3,0,");
    CHECK_CONTAINS(read_project_file(project, "pairs.csv"), "\nnew,unseen,0,0,1,0,3,0,1,1,0,0,0,0,0\n");
    CHECK_NEAR(csv_get_number(csv_load_file(get_project_path(project, "pairs.csv")), 1, "SD"),
               read_feature_value(project, "item", "a", "SD"), 0);
}

TEST(requested_pairs_change_no_other_row)
{
    TestProject *without_pairs = run_metafeatures("items=text.csv"),
                *with_pairs = run_metafeatures("items=text.csv pairs=asked.csv");
    CHECK_CONTAINS(read_project_file(with_pairs, "users.csv"), read_project_file(without_pairs, "users.csv"));
    CHECK_CONTAINS(read_project_file(with_pairs, "items.csv"), read_project_file(without_pairs, "items.csv"));
}

TEST(similarities_are_split_at_the_threshold)
{
    TestProject *project = run_metafeatures("items=text.csv features=content");
    /* Item a's Dice with b, c and d is 1/2, 0 and 1, and its Jaccard 1/3, 0 and 1. */
    CHECK_NEAR(read_feature_value(project, "item", "a", "Mean_Dice_Abv"), 0.75, 1e-12);
    CHECK_NEAR(read_feature_value(project, "item", "a", "SD_Dice_Abv"), 0.25, 1e-12);
    CHECK_NEAR(read_feature_value(project, "item", "a", "Mean_Jaccard_Blw"), 1.0 / 6, 1e-12);
    CHECK_NEAR(read_feature_value(project, "item", "a", "SD_Jaccard_Blw"), 1.0 / 6, 1e-12);
    CHECK_NEAR(read_feature_value(project, "item", "a", "Cosine"), (1 / sqrt(10) + 1) / 3, 1e-12);
    CHECK_NEAR(read_feature_value(project, "item", "c", "Mean_Cosine_Abv"), 0, 0);
}

TEST(rating_threshold_chooses_a_users_text)
{
    /* Ann's text is a's, b's or both; bob's is a's. */
    const char *thresholds[] = {"1", "2", "-5", "0%", "-0%"};
    const double jaccard[] = {2.0 / 3, 1.0 / 3, 2.0 / 3, 1.0 / 3, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(thresholds); i++) {
        TestProject *project = run_metafeatures(
            test_format_string("items=text.csv features=jaccard rating_threshold=%s", thresholds[i]));
        CHECK_NEAR(read_feature_value(project, "user", "ann", "Jaccard"), jaccard[i] / 2, 1e-12);
    }
}

TEST(unavailable_features_are_omitted_or_rejected)
{
    TestProject *project = run_metafeatures("features=pr,GINI,PR");
    CHECK(g_str_has_prefix(read_project_file(project, "pairs.csv"), "user,item,PR,Gini\nann,a,"));
    write_project_file(project, "train.csv", "1::1::4::0\n");
    run_shell_checked(project, "xpflow-task metafeatures train=train.csv -o .");
    CHECK_CONTAINS(read_project_file(project, "users.csv"), ",PCR,NPCR\n");
    const char *cases[][2] = {{"features=dates", "needs timestamps"},
                              {"features=Cosine", "needs the input 'items'"},
                              {"features=Ginni", "did you mean 'Gini'"},
                              {"pairs=asked.csv", "no user in common"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result =
            run_shell(project, "xpflow-task metafeatures train=train.csv %s -o .", cases[i][0]);
        CHECK_CONTAINS(result->err, cases[i][1]);
        CHECK_INT(result->status, 2);
    }
}

TEST(centred_ratings_produce_bounded_features)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "1,a,0.1\n1,b,0.2\n1,c,-0.3\n2,a,0\n");
    run_shell_checked(project, "xpflow-task metafeatures train=train.csv features=Gini,Pearson -o .");
    CHECK_STR(read_project_file(project, "users.csv"), "user,Gini,Pearson\n1,0,0\n2,0,0\n");
}

TEST(output_is_independent_of_threads_row_order_and_held_out_ratings)
{
    TestProject *project = test_project_new();
    run_shell_checked(project,
                      "set -e; xpflow-task synthesize users=600 items=520 ratings=34000 -o .; tail -n +2 "
                      "ratings.csv | tac > reversed.csv; "
                      "awk -F, -v OFS=, 'NR > 1 {$3 = NR %% 5} 1' ratings.csv > scrambled.csv; "
                      "OMP_NUM_THREADS=1 xpflow-task metafeatures train=ratings.csv pairs=ratings.csv "
                      "items=items.csv -o a; "
                      "OMP_NUM_THREADS=16 xpflow-task metafeatures train=reversed.csv pairs=scrambled.csv "
                      "items=items.csv -o b; diff -rq a b");
    run_shell_checked(project, "! grep -E ',$|,,|nan|inf' a/*");
}
