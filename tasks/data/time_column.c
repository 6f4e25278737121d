#include "tasks/data/time_column.h"

#include "tasks/core/task.h"
#include "tasks/io/timestamp.h"

/* A date that was stored day first while the file's order was still unknown. */
typedef struct {
    size_t row;
    int64_t month_first;
} AmbiguousDate;

struct TimeColumn {
    const Table *table;
    size_t column;
    bool has_compact_dates, has_spreadsheet_days;
    DateOrderSetting date_order;
    GArray *ambiguous_dates;
    GError *first_ambiguity_error;
};

TimeColumn *time_column_new(const Table *table, size_t column, DateOrderSetting date_order)
{
    TimeColumn *times = g_new(TimeColumn, 1);
    *times = (TimeColumn){
        .table = table,
        .column = column,
        .has_compact_dates = table_compute_sample_fraction(table, column, timestamp_is_compact_date) == 1,
        .has_spreadsheet_days =
            table_compute_sample_fraction(table, column, timestamp_is_spreadsheet_days) == 1,
        .date_order = date_order,
        .ambiguous_dates = g_array_new(FALSE, FALSE, sizeof(AmbiguousDate))};
    if (times->has_spreadsheet_days)
        task_log_message("%s: read the column '%s' as a spreadsheet's day numbers", table_get_path(table),
                         table_get_column_name(table, column));
    return times;
}

void time_column_free(TimeColumn *times)
{
    if (!times)
        return;
    g_array_unref(times->ambiguous_dates);
    g_clear_error(&times->first_ambiguity_error);
    g_free(times);
}

static bool parse_time(const TimeColumn *times, const char *text, size_t length, Timestamp *time)
{
    if (times->has_compact_dates)
        return timestamp_parse_date(text, time);
    if (!times->has_spreadsheet_days && timestamp_parse(text, length, time))
        return true;
    double number;
    if (!table_parse_number(times->table, times->column, &number, NULL))
        return false;
    *time =
        times->has_spreadsheet_days ? timestamp_from_spreadsheet_days(number) : timestamp_from_epoch(number);
    return true;
}

bool time_column_read(TimeColumn *times, int64_t *seconds, size_t row, GError **err)
{
    size_t length;
    const char *text = table_get_field(times->table, times->column, &length);
    Timestamp time;
    bool is_parsed = parse_time(times, text, length, &time);
    if (!is_parsed && dialect_is_missing(text))
        return table_set_error(times->table, err,
                               "the time is missing; to skip such rows, set missing to drop in `preprocess`");
    if (!is_parsed)
        return table_set_error(times->table, err,
                               "'%.80s' in column '%s' is not a date or a time; to ignore the column, "
                               "set time_column to none in `preprocess`",
                               text, table_get_column_name(times->table, times->column));
    if (times->date_order == DATES_AUTO && time.is_valid[DAY_FIRST] != time.is_valid[MONTH_FIRST])
        times->date_order = time.is_valid[DAY_FIRST] ? DATES_DAY_FIRST : DATES_MONTH_FIRST;
    if (times->date_order == DATES_AUTO && time.seconds[DAY_FIRST] != time.seconds[MONTH_FIRST]) {
        g_array_append_vals(times->ambiguous_dates, &(AmbiguousDate){row, time.seconds[MONTH_FIRST]}, 1);
        if (!times->first_ambiguity_error)
            table_set_error(times->table, &times->first_ambiguity_error,
                            "'%s' could have the day or the month first; set date_order "
                            "in `preprocess`, or write dates as 2024-12-31",
                            text);
    }
    DateOrder order = times->date_order == DATES_MONTH_FIRST ? MONTH_FIRST : DAY_FIRST;
    if (!time.is_valid[order])
        return table_set_error(times->table, err,
                               "'%s' is not a date with the %s first, unlike the other dates in the file",
                               text, order == DAY_FIRST ? "day" : "month");
    seconds[row] = time.seconds[order];
    return true;
}

bool time_column_finish(TimeColumn *times, int64_t *seconds, GError **err)
{
    if (times->date_order == DATES_AUTO && times->first_ambiguity_error)
        return fail(err, "%s", times->first_ambiguity_error->message);
    for (guint i = 0; times->date_order == DATES_MONTH_FIRST && i < times->ambiguous_dates->len; i++) {
        AmbiguousDate ambiguous_date = g_array_index(times->ambiguous_dates, AmbiguousDate, i);
        seconds[ambiguous_date.row] = ambiguous_date.month_first;
    }
    return true;
}
