#include "engine/search/search_tables.h"
#include "tests/support/test.h"

static const Dimension dimensions[] = {{.name = "x", .low = 0, .high = 1},
                                       {.name = "y", .low = 0, .high = 1}};
static const char *rungs[] = {"1", "3", "9"};

static SearchSettings create_settings(const Sampler *sampler, size_t objective_count, uint32_t rung_count,
                                      uint32_t trial_count)
{
    return (SearchSettings){.study = {.sampler = sampler,
                                      .dimensions = dimensions,
                                      .dimension_count = 2,
                                      .objective_count = objective_count,
                                      .seed = 1},
                            .objectives = {{.name = "loss", .is_minimized = true}, {.name = "gain"}},
                            .trial_count = trial_count,
                            .parallel_count = 4,
                            .resource = rung_count > 1 ? "epochs" : NULL,
                            .rungs = rungs,
                            .rung_count = rung_count};
}

/* The lowest rung depends on x alone, and the higher ones on y too. Trials with a large x fail. */
static void evaluate_trial(Search *search, uint32_t index)
{
    const Evaluation *evaluation = search_get_evaluation(search, index);
    const double *point = study_get_point(search->study, evaluation->trial);
    double values[] = {fabs(point[0] - 0.3) + evaluation->rung * fabs(point[1] - 0.8), point[0] - point[1]};
    search_set_result(search, index, point[0] > 0.9 ? NULL : values);
}

/* Evaluates the pending trials in an order that `seed` decides. */
static Search *run_search(const SearchSettings *settings, uint64_t seed)
{
    Search *search = register_cleanup(search_new(settings), (GDestroyNotify)search_free);
    Rng rng = rng_from_seed(seed, 0);
    for (search_advance(search); !search->is_finished; search_advance(search)) {
        uint32_t index = 0;
        do
            index = search->first_pending +
                    (uint32_t)rng_next_bounded(&rng, search->evaluations->len - search->first_pending);
        while (search_get_evaluation(search, index)->state != EVALUATION_PENDING);
        evaluate_trial(search, index);
    }
    return search;
}

TEST(the_order_of_results_changes_no_trial)
{
    const Sampler *const samplers[] = {&sampler_tpe, &sampler_nsga2, &sampler_random};
    for (size_t i = 0; i < 4 * G_N_ELEMENTS(samplers); i++) {
        SearchSettings settings = create_settings(samplers[i / 4], 1 + i % 2, i % 4 < 2 ? 1 : 3, 120);
        g_autofree char *first = search_format_trials(run_search(&settings, 1)),
                        *second = search_format_trials(run_search(&settings, 2));
        CHECK_STR(first, second);
    }
}

TEST(with_halving_the_sampler_learns_from_higher_rungs)
{
    SearchSettings settings = create_settings(&sampler_tpe, 1, 3, 189);
    const Search *search = run_search(&settings, 1);
    size_t counts[3] = {0}, near_count = 0;
    for (uint32_t i = 0; i < search->evaluations->len; i++)
        counts[search_get_evaluation(search, i)->rung]++;
    CHECK(counts[0] == 189 && counts[1] == 63 && counts[2] == 21);
    for (size_t trial = 162; trial < 189; trial++)
        near_count += fabs(study_get_point(search->study, trial)[1] - 0.8) < 0.05;
    CHECK_THAT(near_count >= 14, "%zu of the last 27 trials are near the best y", near_count);
}

TEST(the_earliest_of_equal_trials_is_promoted_and_wins)
{
    SearchSettings settings = create_settings(&sampler_random, 1, 2, 6);
    g_autoptr(Search) search = search_new(&settings);
    for (search_advance(search); !search->is_finished; search_advance(search))
        search_set_result(search, search->first_pending, (const double[]){1});
    g_autoptr(GArray) best = search_find_best(search);
    CHECK_INT(best->len, 1);
    CHECK_INT(g_array_index(best, uint32_t, 0), 6);
    CHECK_INT(search_get_evaluation(search, 6)->trial, 0);
    CHECK_INT(search_get_evaluation(search, 7)->trial, 1);
}
