/* sorting.h: sorting and quantiles of numeric arrays. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Both sort in ascending order. */
void sort_keys(uint64_t *keys, size_t count);
void sort_doubles(double *values, size_t count);

/* Interpolates linearly in the sorted array `values`, as NumPy and R do by default. */
double interpolate_quantile(const double *values, size_t count, double probability);
