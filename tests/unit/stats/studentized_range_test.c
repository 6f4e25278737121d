#include "tasks/stats/distributions.h"
#include "tasks/stats/studentized_range.h"
#include "tests/support/test.h"

TEST(the_studentized_range_matches_scipy)
{
    CHECK_NEAR(studentized_range_compute_upper_tail(30, 15, 2), 0.013911692400526, 1e-11);
    CHECK_NEAR(studentized_range_compute_upper_tail(3.5, 4, 20), 0.094958450546302, 1e-11);
    CHECK_NEAR(studentized_range_compute_upper_tail(5, 100, 1e4), 0.478779818479840, 1e-9);
}

TEST(the_range_of_two_groups_is_a_t_statistic_far_into_the_tail)
{
    for (int df = 1; df < 1000000; df *= 30) {
        for (int statistic = 1; statistic < 40; statistic *= 3) {
            double expected = 2 * pt(statistic / M_SQRT2, df, UPPER_TAIL, false);
            CHECK_NEAR(studentized_range_compute_upper_tail(statistic, 2, df) / expected, 1, 1e-10);
        }
    }
}
