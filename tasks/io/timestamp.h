/* timestamp.h: parses dates and epoch times to seconds since 1970. The default time zone is UTC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SECONDS_PER_DAY = 86400 };

/* The interpretations of an ambiguous date such as 01/02/2024. For most dates, both are equal. */
typedef enum { DAY_FIRST, MONTH_FIRST } DateOrder;
typedef struct {
    bool is_valid[2];
    int64_t seconds[2];
} Timestamp;

/* Returns false if `text` is invalid in both orders. A number is an epoch time in seconds or, if that would
 * be after the year 5000, in milliseconds, microseconds or nanoseconds. */
bool timestamp_parse(const char *text, size_t length, Timestamp *time);
Timestamp timestamp_from_epoch(double count);

/* These two formats are also valid epoch seconds in 1970, so detection requires the complete column. */
bool timestamp_is_compact_date(const char *text); /* 20241231 */
bool timestamp_parse_date(const char *text, Timestamp *time);
bool timestamp_is_spreadsheet_days(const char *text); /* 45657.5, from 1982 to 2050 */
Timestamp timestamp_from_spreadsheet_days(double days);
