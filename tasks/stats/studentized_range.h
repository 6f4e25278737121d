/* studentized_range.h: the distribution behind Tukey's test. Rmath's is wrong in the third digit for few
 * degrees of freedom, and conda-forge's build lacks it. */
#pragma once

/* The probability that the range of `group_count` standard normal values, divided by an independent standard
 * deviation with `df` degrees of freedom, exceeds `statistic`. */
double studentized_range_compute_upper_tail(double statistic, double group_count, double df);
