/* units.h: sizes and durations in human-readable form. */
#pragma once

#include "support/error.h"

#include <stdint.h>

/* "512M", "1.5 GB", "2GiB" (all powers of 1024). A bare number counts `default_unit` bytes each. */
bool parse_size(const char *text, uint64_t default_unit, uint64_t *bytes, GError **err);
/* "90", "500ms", "10m", "1h30m", "2 days", "01:30:00". A bare number is seconds. */
bool parse_duration(const char *text, double *seconds, GError **err);

char *format_size(uint64_t bytes);
char *format_duration(double seconds);
/* Local date and time, from seconds since 1970. */
char *format_timestamp(double seconds);

static inline double get_unix_seconds(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

/* `start_time` is from g_get_monotonic_time(). */
static inline double get_seconds_since(gint64 start_time)
{
    return (double)(g_get_monotonic_time() - start_time) / G_USEC_PER_SEC;
}
