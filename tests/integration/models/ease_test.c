/* The two forms of EASE, and EDLAE, against each other and against values solved by hand. */
#include "tests/integration/engine_support.h"

#include <math.h>

/* tall.csv adds users who share no item with the others, which changes the form and none of the scores. */
static TestProject *create_wide_and_tall_project(void)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "awk 'BEGIN { print \"user,item,rating\"; for (u = 1; u <= 12; u++) for (i = 1; i <= 30; i++) "
        "if ((u * u + u * i + i * i * i) %% 7 < 3) print u \",\" i \",\" 1 + (u + i * i) %% 5 }' > wide.csv\n"
        "{ cat wide.csv; seq -f '%%g,isolated,3' 100 140; } > tall.csv\n"
        "for u in $(seq 12); do seq -f \"$u,%%g\" 30; done | sed '1i user,item' > pairs.csv");
    return project;
}

static const Csv *score_pairs(const TestProject *project, const char *arguments)
{
    run_shell_checked(project, "xpflow-task score pairs=pairs.csv %s -o out", arguments);
    return csv_load_file(get_project_path(project, "out/scores.csv"));
}

static void check_equal_scores(const Csv *actual, const Csv *expected)
{
    double absolute_sum = 0;
    for (size_t row = 0; row < expected->row_count; row++) {
        CHECK_NEAR(csv_get_number(actual, row, "score"), csv_get_number(expected, row, "score"), 1e-5);
        absolute_sum += ABS(csv_get_number(expected, row, "score"));
    }
    CHECK(absolute_sum > 10);
}

TEST(dual_and_primal_forms_of_ease_produce_equal_scores)
{
    TestProject *project = create_wide_and_tall_project();
    check_equal_scores(score_pairs(project, "train=wide.csv model=ease l2=7"),
                       score_pairs(project, "train=tall.csv model=ease l2=7"));
    check_equal_scores(score_pairs(project, "train=wide.csv model=ease l2=7 gram=items"),
                       score_pairs(project, "train=tall.csv model=ease l2=7 gram=users"));
    CHECK_CONTAINS(run_shell(project, "xpflow-task recommend train=wide.csv model=ease l2=0 -o out")->err,
                   "cannot invert");
}

TEST(ease_fits_a_catalogue_whose_item_matrix_would_not_fit_in_memory)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project, "awk 'BEGIN { print \"user,item\"; for (i = 0; i < 200000; i++) print i %% 9 \",\" i }' "
                 "> wide.csv; xpflow-task recommend train=wide.csv model=ease -o out");
    CHECK_INT(csv_load_file(get_project_path(project, "out/lists.csv"))->row_count, 9 * 10);
}

TEST(edlae_without_its_transformations_is_ease)
{
    TestProject *project = create_wide_and_tall_project();
    run_shell_checked(project, "cut -d, -f1,2 wide.csv > clicks.csv");
    check_equal_scores(
        score_pairs(project, "train=clicks.csv model=edlae l2=7 dropout=0 damping=0 centring=0"),
        score_pairs(project, "train=clicks.csv model=ease l2=7"));
}

/* With two items, the weight of a for b is G[a][b] / (G[a][a] + the penalty of a). The centred ratings are
 * (3, 1), (2, -) and (-, 1); user 1 has weight 1/2; the weighted squares sum to 10 over 4 entries. */
TEST(edlae_centres_weights_and_penalises_as_documented)
{
    TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\n1,a,5\n1,b,3\n2,a,4\n3,b,2\n");
    write_project_file(project, "pairs.csv", "user,item\n2,b\n");
    const Csv *scores =
        score_pairs(project, "train=train.csv model=edlae l2=1 dropout=0.5 damping=1 centring=0.5");
    double square_scale = 0.4, gram_ab = square_scale * 1.5, gram_aa = square_scale * 8.5;
    CHECK_NEAR(csv_get_number(scores, 0, "score"), 2 * sqrt(square_scale) * gram_ab / (gram_aa + 1 + gram_aa),
               1e-6);
}
