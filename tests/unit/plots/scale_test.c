#include "support/rng.h"
#include "tasks/plots/draw/scale.h"
#include "tests/support/test.h"

TEST(any_range_has_distinct_ticks_within_its_axis)
{
    Rng rng = rng_from_seed(2, 0);
    for (int trial = 0; trial < 5000; trial++) {
        Axis axis = {.is_log = trial % 3 == 0, .starts_at_zero = trial % 5 == 0};
        double min_value = (axis.is_log ? 0.1 + rng_next_uniform(&rng) : rng_next_normal(&rng)) *
                           pow(10, 24 * rng_next_uniform(&rng) - 12);
        double max_value =
            min_value + (trial % 7 ? fabs(min_value) * pow(10, 12 * rng_next_uniform(&rng) - 8) : 0);
        Scale scale = scale_new(&axis, (Extent){min_value, max_value, true}, false);
        Ticks ticks = scale_compute_ticks(&scale, 6);
        CHECK_THAT(ticks.count >= 2, "%g to %g has %zu ticks", min_value, max_value, ticks.count);
        CHECK(scale_normalize_value(&scale, min_value) >= 0 && scale_normalize_value(&scale, max_value) <= 1);
        for (size_t i = 0; i < ticks.count; i++) {
            CHECK_NEAR(scale_normalize_value(&scale, ticks.value[i]), 0.5, 0.5001);
            CHECK_THAT(i == 0 || !g_str_equal(ticks.label[i], ticks.label[i - 1]), "%s comes twice",
                       ticks.label[i]);
        }
    }
}
