#include "tasks/io/timestamp.h"

#include "support/number.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* As seconds, this is after the year 5000, so larger values are in milliseconds or a smaller unit. */
#define MAX_EPOCH_SECONDS 1e11

typedef struct {
    int value, digit_count; /* a month's name has no digits */
} DateField;

static DateField parse_number(const char **cursor, int max_digits)
{
    DateField part = {0};
    for (; part.digit_count < max_digits && g_ascii_isdigit(**cursor); (*cursor)++)
        part = (DateField){part.value * 10 + (**cursor - '0'), part.digit_count + 1};
    return part;
}

static bool consume_token(const char **cursor, const char *token)
{
    const char *start = *cursor + strspn(*cursor, " ");
    if (g_ascii_strncasecmp(start, token, strlen(token)) != 0)
        return false;
    *cursor = start + strlen(token);
    return true;
}

/* Returns the 1-based index of the three-letter name at `*cursor` in `names`, or 0 if none matches. */
static int parse_name_index(const char **cursor, const char *names)
{
    for (int i = 0; g_ascii_isalpha(**cursor) && names[3 * i]; i++) {
        if (g_ascii_strncasecmp(*cursor, names + 3 * i, 3) != 0)
            continue;
        while (g_ascii_isalpha(**cursor))
            (*cursor)++;
        return i + 1;
    }
    return 0;
}

static bool parse_date_fields(const char **cursor, DateField parts[3])
{
    parse_name_index(cursor, "montuewedthufrisatsun");
    for (int i = 0; i < 3; i++) {
        *cursor += strspn(*cursor, i ? " ,./-" : " ,");
        int month = parse_name_index(cursor, "janfebmaraprmayjunjulaugsepoctnovdec");
        bool is_compact = i > 0 && g_ascii_isdigit((*cursor)[-1]);
        parts[i] = month ? (DateField){month, 0} : parse_number(cursor, is_compact ? 2 : 4);
        if (!month && !parts[i].digit_count)
            return false;
        if (!consume_token(cursor, "st") && !consume_token(cursor, "nd") && !consume_token(cursor, "rd"))
            consume_token(cursor, "th");
    }
    return true;
}

static int parse_zone_offset(const char **cursor)
{
    if (!consume_token(cursor, "Z") && !consume_token(cursor, "UTC"))
        consume_token(cursor, "GMT");
    int sign = consume_token(cursor, "+") ? 1 : consume_token(cursor, "-") ? -1 : 0;
    if (!sign)
        return 0;
    int hours = parse_number(cursor, 2).value;
    consume_token(cursor, ":");
    return sign * (hours * 3600 + parse_number(cursor, 2).value * 60);
}

/* Parses the remainder `c` as seconds since midnight UTC. */
static bool parse_time_of_day(const char *c, int *seconds)
{
    c += strspn(c, "T ,_");
    int parts[3] = {0};
    for (int i = 0; i < 3 && g_ascii_isdigit(*c); i++) {
        parts[i] = parse_number(&c, 2).value;
        c += *c == ':';
    }
    if (*c == '.' || *c == ',')
        c += 1 + strspn(c + 1, "0123456789");
    if (consume_token(&c, "AM"))
        parts[0] %= 12;
    else if (consume_token(&c, "PM"))
        parts[0] = parts[0] % 12 + 12;
    *seconds = parts[0] * 3600 + parts[1] * 60 + parts[2] - parse_zone_offset(&c);
    return !*c && parts[0] <= 24 && parts[1] < 60 && parts[2] <= 60;
}

static bool compute_epoch_seconds(DateField year, DateField month, DateField day, int time_of_day,
                                  int64_t *seconds)
{
    enum { JULIAN_1970 = 719163 };
    int full_year = year.digit_count == 4 ? year.value : year.value + (year.value < 69 ? 2000 : 1900);
    if ((year.digit_count != 4 && year.digit_count != 2) || !day.digit_count || day.value > 31 ||
        month.value > 12 ||
        !g_date_valid_dmy((GDateDay)day.value, (GDateMonth)month.value, (GDateYear)full_year))
        return false;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day.value, (GDateMonth)month.value, (GDateYear)full_year);
    *seconds = ((int64_t)g_date_get_julian(&date) - JULIAN_1970) * SECONDS_PER_DAY + time_of_day;
    return true;
}

bool timestamp_parse_date(const char *text, Timestamp *time)
{
    const char *cursor = text;
    DateField parts[3];
    int time_of_day;
    if (!parse_date_fields(&cursor, parts) || !parse_time_of_day(cursor, &time_of_day))
        return false;
    *time = (Timestamp){0};
    bool is_year_first = parts[0].digit_count == 4, is_dotted = text[parts[0].digit_count] == '.';
    for (int order = DAY_FIRST; order <= MONTH_FIRST; order++) {
        bool is_month_first =
            !parts[0].digit_count || (order == MONTH_FIRST && parts[1].digit_count && !is_dotted);
        int year = is_year_first ? 0 : 2, month = is_year_first || !is_month_first, day = 3 - year - month;
        time->is_valid[order] =
            compute_epoch_seconds(parts[year], parts[month], parts[day], time_of_day, &time->seconds[order]);
    }
    return time->is_valid[DAY_FIRST] || time->is_valid[MONTH_FIRST];
}

Timestamp timestamp_from_epoch(double count)
{
    while (fabs(count) >= MAX_EPOCH_SECONDS)
        count /= 1000;
    return (Timestamp){{true, true}, {(int64_t)count, (int64_t)count}};
}

bool timestamp_parse(const char *text, size_t length, Timestamp *time)
{
    double count;
    if (!number_parse_double(text, length, &count))
        return timestamp_parse_date(text, time);
    *time = timestamp_from_epoch(count);
    return true;
}

bool timestamp_is_compact_date(const char *text)
{
    Timestamp time;
    return strspn(text, "0123456789") == 8 && !text[8] &&
           (g_str_has_prefix(text, "19") || g_str_has_prefix(text, "20")) &&
           timestamp_parse_date(text, &time);
}

bool timestamp_is_spreadsheet_days(const char *text)
{
    double days = g_ascii_strtod(text, NULL);
    return days >= 30000 && days < 55000;
}

Timestamp timestamp_from_spreadsheet_days(double days)
{
    enum { DAY_OF_1970 = 25569, MAX_DAYS = 1000000 };
    return timestamp_from_epoch(round((CLAMP(days, -MAX_DAYS, MAX_DAYS) - DAY_OF_1970) * SECONDS_PER_DAY));
}
