/* The model `timeline` against values computed by hand. */
#include "support/rng.h"
#include "tests/unit/models/model_fixture.h"

#include <math.h>

static const FittedModel *fit_timeline(const char *csv, const char *settings)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "items.csv", "item,feature,value\n0,f,1\n");
    write_project_file(project, "train.csv", csv);
    return sample_fit_model(sample_read_training_set(project, "train.csv"),
                            test_format_string("model=timeline %s", settings));
}

/* User 0 rates 3, 0, 2, 1 in that order, user 1 rates 0, 3, and user 2 rates only item 3. */
static const char ratings_csv[] = "user,item,rating,timestamp\n"
                                  "0,0,1,20\n0,1,1,9000\n0,2,1,30\n0,3,1,10\n1,3,1,6\n1,0,1,5\n2,3,4,7\n";

TEST(timeline_weights_decrease_with_distance_and_end_at_the_window)
{
    const FittedModel *fitted = fit_timeline(ratings_csv, "window=2 alpha=0 beta=0");
    CHECK_NEAR(sample_score_pair(fitted, 2, 0), 4 * (1 + 1), 1e-12);
    CHECK_NEAR(sample_score_pair(fitted, 2, 2), 4 * 0.5, 1e-12);
    CHECK_NEAR(sample_score_pair(fitted, 2, 1), 0, 1e-12);
    CHECK_NEAR(sample_score_pair(fitted, 1, 2), 1 + 0.5, 1e-12);
}

TEST(timeline_divides_by_the_rater_counts_and_keeps_the_greatest_weights)
{
    const FittedModel *fitted = fit_timeline(ratings_csv, "window=2 alpha=1 beta=0.5 neighbours=1");
    CHECK_NEAR(sample_score_pair(fitted, 2, 0), 4 * 2 / (3 * sqrt(2)), 1e-12);
    CHECK_NEAR(sample_score_pair(fitted, 2, 2), 0, 1e-12);
}

enum { ITEM_COUNT = 10, RATER_COUNT = 300 };

/* Every user rates every item at one time, except the last user, who rates only item 0. */
static const FittedModel *fit_tied_ratings(bool has_timestamps, uint64_t shuffle_seed)
{
    uint32_t cells[RATER_COUNT * ITEM_COUNT + 1];
    for (uint32_t cell = 0; cell < G_N_ELEMENTS(cells); cell++)
        cells[cell] = cell;
    Rng rng = rng_from_seed(shuffle_seed, 0);
    rng_shuffle(&rng, cells, G_N_ELEMENTS(cells));
    g_autoptr(GString) csv = g_string_new(has_timestamps ? "user,item,timestamp\n" : "user,item\n");
    for (size_t n = 0; n < G_N_ELEMENTS(cells); n++)
        g_string_append_printf(csv, "%u,%u%s\n", cells[n] / ITEM_COUNT, cells[n] % ITEM_COUNT,
                               has_timestamps ? ",1000" : "");
    return fit_timeline(csv->str, "window=1 alpha=0 beta=0");
}

TEST(timeline_orders_tied_or_missing_timestamps_by_neither_row_nor_id)
{
    const FittedModel *tied = fit_tied_ratings(true, 1), *missing = fit_tied_ratings(false, 2);
    for (uint32_t item = 1; item < ITEM_COUNT; item++) {
        double score = sample_score_pair(tied, RATER_COUNT, item);
        CHECK_NEAR(sample_score_pair(missing, RATER_COUNT, item), score, 1e-12);
        /* Two items are adjacent with probability 2 / ITEM_COUNT; the tolerance is 4 standard deviations. */
        CHECK_NEAR(score, RATER_COUNT * 2.0 / ITEM_COUNT, 28);
    }
}
