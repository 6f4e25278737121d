/* time_column.h: parses a time column, whose date order may be determined only after many rows. */
#pragma once

#include "tasks/io/table.h"

typedef enum { DATES_AUTO, DATES_DAY_FIRST, DATES_MONTH_FIRST } DateOrderSetting;

typedef struct TimeColumn TimeColumn;

TimeColumn *time_column_new(const Table *table, size_t column, DateOrderSetting date_order);
void time_column_free(TimeColumn *times);

/* Sets `seconds[row]` from the table's current row. */
bool time_column_read(TimeColumn *times, int64_t *seconds, size_t row, GError **err);
/* Corrects the dates that were parsed before the date order was known. Fails if it is still ambiguous. */
bool time_column_finish(TimeColumn *times, int64_t *seconds, GError **err);
