/* Compares with the output of RecMetrics, corrected for its known bugs. */
#include "tests/support/test_project.h"

typedef struct {
    const Csv *actual, *expected;
    size_t *actual_rows; /* index in `actual` of each row of `expected` */
} MatchedFiles;

static char *build_row_key(const Csv *csv, size_t row, const char *id, const char *second_id)
{
    return g_strjoin(",", csv_get_cell(csv, row, id), second_id ? csv_get_cell(csv, row, second_id) : "",
                     NULL);
}

static MatchedFiles match_rows(const char *actual_path, const char *expected_path, const char *id,
                               const char *second_id)
{
    MatchedFiles result = {csv_load_file(actual_path), csv_load_file(expected_path), NULL};
    result.actual_rows = register_cleanup(g_new(size_t, result.expected->row_count), g_free);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t row = 0; row < result.actual->row_count; row++)
        g_hash_table_insert(rows, build_row_key(result.actual, row, id, second_id),
                            GSIZE_TO_POINTER(row + 1));
    CHECK(result.expected->row_count > 500);
    for (size_t row = 0; row < result.expected->row_count; row++) {
        g_autofree char *key = build_row_key(result.expected, row, id, second_id);
        CHECK_THAT(g_hash_table_contains(rows, key), "%s lacks %s", actual_path, key);
        result.actual_rows[row] = GPOINTER_TO_SIZE(g_hash_table_lookup(rows, key)) - 1;
    }
    return result;
}

/* Expects 0 where the reference value is undefined. */
static void check_scaled_column(MatchedFiles files, const char *actual_column, const char *expected_column,
                                double factor, double offset)
{
    for (size_t row = 0; row < files.expected->row_count; row++) {
        double original = g_ascii_strtod(csv_get_cell(files.expected, row, expected_column), NULL);
        double expected = isfinite(original) ? MAX(original * factor + offset, MIN(original, 0)) : 0;
        double actual = csv_get_number(files.actual, files.actual_rows[row], actual_column);
        CHECK_THAT(fabs(actual - expected) < 1e-10, "%s is %.13g, not %.13g, in row %zu", actual_column,
                   actual, expected, row);
    }
}

static void check_columns(MatchedFiles files, const char *names, const char *expected_suffix)
{
    g_auto(GStrv) columns = g_strsplit(names, " ", 0);
    for (char **name = columns; *name; name++)
        check_scaled_column(files, *name, test_format_string("%s%s", *name, expected_suffix), 1, 0);
}

static double find_column_max(const Csv *csv, const char *column)
{
    double max_value = 0;
    for (size_t row = 0; row < csv->row_count; row++)
        max_value = MAX(max_value, csv_get_number(csv, row, column));
    return max_value;
}

TEST(collaborative_features_match_recmetrics)
{
    const char *directory = get_shared_path("reference/recmetrics/ml-100k-u1");
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task metafeatures train='%s' pairs='%s/cf_ItemUser.csv' -o .",
                      get_shared_path("data/ml-100k/u1.base"), directory);
    MatchedFiles entity_files[] = {match_rows(get_project_path(project, "users.csv"),
                                              test_format_string("%s/cf_User.csv", directory), "user", NULL),
                                   match_rows(get_project_path(project, "items.csv"),
                                              test_format_string("%s/cf_Item.csv", directory), "item", NULL)};
    for (size_t i = 0; i < 2; i++) {
        check_columns(entity_files[i],
                      "Gini Pearson PqMean SD Mean LogOfAmountRatings PR NPR PCR LogSdevDate", "");
        check_columns(entity_files[i], "LogOfDateRatings PRDateRatings", "_corrected");
        check_scaled_column(entity_files[i], "NPCR", "PCR",
                            1 / find_column_max(entity_files[i].expected, "PCR"), 0);
    }
    MatchedFiles pairs = match_rows(get_project_path(project, "pairs.csv"),
                                    test_format_string("%s/cf_ItemUser.csv", directory), "user", "item");
    check_columns(pairs, "Pearson PqMean SD Mean LogOfAmountRatings PR NPR LogSdevDate", "");
    check_columns(pairs, "Gini", "_corrected");
    check_scaled_column(pairs, "PCR", "PCR", (943.0 + 2 * 1650) / (943 + 1650), 0);
}

TEST(content_features_match_recmetrics)
{
    const char *directory = get_shared_path("reference/recmetrics/ml-100k-u1");
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "xpflow-task metafeatures train='%s' items='%s/content.txt' features=content rating_threshold=4 "
        "similarity_threshold=0.5137 -o .",
        get_shared_path("data/ml-100k/u1.base"), directory);
    const char *names =
        "Entropy Cosine Dice Jaccard Mean_Cosine_Abv Mean_Cosine_Blw SD_Cosine_Abv SD_Cosine_Blw";
    MatchedFiles items = match_rows(get_project_path(project, "items.csv"),
                                    test_format_string("%s/cb_Item.csv", directory), "item", NULL);
    check_columns(items, names, "");
    check_columns(items, "CountSize", "");
    MatchedFiles users = match_rows(get_project_path(project, "users.csv"),
                                    test_format_string("%s/cb_User.csv", directory), "user", NULL);
    check_columns(users, names, "");
    /* The original counts the id as a term. The largest document has 693 others. */
    check_scaled_column(users, "CountSize", "CountSize", 694.0 / 693, -1.0 / 693);
}

TEST(half_star_ratings_match_the_published_output)
{
    const char *directory = get_shared_path("reference/recmetrics/ml-latest-small");
    TestProject *project = test_project_new();
    run_shell_checked(project, "for f in '%s'/*.txt; do tr ';' , < \"$f\" > \"${f##*/}\"; done", directory);
    run_shell_checked(project, "(cat cf_PR_ItemUser.txt; tail -n +2 cf_Pearson_ItemUser.txt) > both.csv");
    /* The published Gini of these users came from a race between threads. */
    run_shell_checked(project,
                      "sed -Ei '/^(19|32|47|100|104|182|232|249|274|307|380|387|414|448|483|599|606|610),/d' "
                      "cf_Gini_User.txt");
    run_shell_checked(project,
                      "xpflow-task metafeatures train='%s' pairs=both.csv features=gini,PEARSON,pr -o .",
                      get_shared_path("data/ml-latest-small/ratings.csv"));
    const char *names[] = {"Pearson", "PR", "Gini"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *stem = get_project_path(project, test_format_string("cf_%s", names[i]));
        check_scaled_column(match_rows(get_project_path(project, "users.csv"),
                                       test_format_string("%s_User.txt", stem), "user", NULL),
                            names[i], "valor", 1, 0);
        check_scaled_column(match_rows(get_project_path(project, "items.csv"),
                                       test_format_string("%s_Item.txt", stem), "item", NULL),
                            names[i], "valor", 1, 0);
        if (!g_str_equal(names[i], "Gini"))
            check_scaled_column(match_rows(get_project_path(project, "pairs.csv"),
                                           test_format_string("%s_ItemUser.txt", stem), "user", "item"),
                                names[i], "valor", 1, 0);
    }
}
