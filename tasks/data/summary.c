#include "tasks/data/summary.h"

#include "support/counting_sort.h"
#include "tasks/data/moments.h"
#include "tasks/io/csv_writer.h"

static void write_statistic(CsvWriter *out, const char *name, const char *suffix, double value)
{
    g_autofree char *statistic = g_strconcat(name, suffix, NULL);
    csv_write_text(out, statistic);
    csv_write_double(out, value);
    csv_end_row(out);
}

/* Returns how many users, or items, have ratings. */
static double write_activity_statistics(CsvWriter *out, const char *entity_name, const uint32_t *row_entities,
                                        size_t row_count, uint32_t entity_count)
{
    g_autofree int64_t *counts = g_new0(int64_t, entity_count);
    for (size_t row = 0; row < row_count; row++)
        counts[row_entities[row]]++;
    g_autofree uint32_t *active = g_new0(uint32_t, entity_count);
    size_t n = 0;
    for (uint32_t i = 0; i < entity_count; i++)
        if (counts[i] > 0)
            active[n++] = i;
    counting_sort_order_rows(active, n, counts);
    double gini_numerator = 0;
    for (size_t i = 0; i < n; i++)
        gini_numerator += (2.0 * i + 1 - n) * counts[active[i]];
    int64_t median_pair_sum = counts[active[(n - 1) / 2]] + counts[active[n / 2]];
    write_statistic(out, entity_name, "s", n);
    write_statistic(out, entity_name, "_ratings_min", counts[active[0]]);
    write_statistic(out, entity_name, "_ratings_median", (double)median_pair_sum / 2);
    write_statistic(out, entity_name, "_ratings_mean", (double)row_count / n);
    write_statistic(out, entity_name, "_ratings_max", counts[active[n - 1]]);
    write_statistic(out, entity_name, "_ratings_gini", gini_numerator / n / row_count);
    return n;
}

static void write_rating_statistics(CsvWriter *out, const Ratings *ratings)
{
    double min_rating = INFINITY, max_rating = -INFINITY, sum = 0;
    for (size_t row = 0; row < ratings->count; row++) {
        min_rating = MIN(min_rating, ratings->rating[row]);
        max_rating = MAX(max_rating, ratings->rating[row]);
        sum += ratings->rating[row];
    }
    Moments moments = {ratings->count, sum / ratings->count, 0};
    for (size_t row = 0; row < ratings->count; row++)
        moments.squared_deviation_sum +=
            (ratings->rating[row] - moments.mean) * (ratings->rating[row] - moments.mean);
    write_statistic(out, "rating", "_min", min_rating);
    write_statistic(out, "rating", "_mean", moments.mean);
    write_statistic(out, "rating", "_max", max_rating);
    write_statistic(out, "rating", "_sd", moments_compute_sample_sd(moments));
}

static void write_time_statistics(CsvWriter *out, const Ratings *ratings)
{
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (size_t row = 0; row < ratings->count; row++) {
        first = MIN(first, ratings->time[row]);
        last = MAX(last, ratings->time[row]);
    }
    write_statistic(out, "timestamp", "_min", first);
    write_statistic(out, "timestamp", "_max", last);
}

bool summary_write(const Ratings *ratings, const RatingsCounts *counts, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "statistic,value", err);
    if (!out)
        return false;
    write_statistic(out, "rows_read", "", counts->row_count);
    write_statistic(out, "rows_repeated", "", counts->duplicate_count);
    write_statistic(out, "rows_incomplete", "", counts->missing_count);
    write_statistic(out, "ratings", "", ratings->count);
    double users = write_activity_statistics(out, "user", ratings->user, ratings->count, ratings->user_count);
    double items = write_activity_statistics(out, "item", ratings->item, ratings->count, ratings->item_count);
    write_statistic(out, "density", "", ratings->count / (users * items));
    write_rating_statistics(out, ratings);
    if (ratings->time)
        write_time_statistics(out, ratings);
    return csv_writer_finish(out, err);
}
