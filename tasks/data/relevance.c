#include "tasks/data/relevance.h"

#include "tasks/io/csv_writer.h"
#include "tasks/io/table.h"

#include <math.h>

static const char *const feedback_names[] = {"ratings", "counts", "implicit"};

/* The lowest rating in the top quarter of the scale: 4 of 1 to 5, and 8 of 1 to 10. */
static double find_top_quarter_threshold(const Ratings *ratings)
{
    RatingRange range = ratings_get_range(ratings);
    double bound = range.min + (0.75 - 1e-9) * (range.max - range.min), threshold = range.max;
    for (size_t row = 0; row < ratings->count; row++)
        if (ratings->rating[row] >= bound)
            threshold = MIN(threshold, ratings->rating[row]);
    return threshold;
}

static double compute_relevant_fraction(const Relevance *relevance, const Ratings *ratings)
{
    size_t relevant_count = 0;
    for (size_t row = 0; row < ratings->count; row++)
        relevant_count += relevance_includes_rating(relevance, ratings->rating[row]);
    return (double)relevant_count / (double)ratings->count;
}

Feedback feedback_detect(const Ratings *ratings)
{
    RatingRange range = ratings_get_range(ratings);
    if (range.min == range.max)
        return FEEDBACK_IMPLICIT;
    size_t lower_half_count = 0, label_count = 0;
    for (size_t row = 0; row < ratings->count; row++) {
        lower_half_count += ratings->rating[row] < (range.min + range.max) / 2;
        label_count += ratings->rating[row] == 0 || ratings->rating[row] == 1;
    }
    /* Labels of 0 and 1 are a scale of two levels, however rare the 1 is. */
    if (range.min < 0 || label_count == ratings->count)
        return FEEDBACK_RATINGS;
    /* Counts are unbounded and skewed, so nearly all are in the lower half of their range. */
    bool is_skewed = (double)lower_half_count > 0.85 * (double)ratings->count;
    return ratings->is_declared_counts || is_skewed || range.max > 100 ? FEEDBACK_COUNTS : FEEDBACK_RATINGS;
}

Relevance relevance_choose(const Ratings *ratings, Feedback feedback)
{
    Relevance relevance = {.feedback = feedback, .binary_gain = feedback != FEEDBACK_RATINGS};
    if (feedback == FEEDBACK_RATINGS) {
        relevance.has_threshold = true;
        relevance.threshold = find_top_quarter_threshold(ratings);
        /* A rating of 0 or less would be relevant but have no gain. */
        relevance.binary_gain = relevance.threshold <= 0;
    } else if (feedback == FEEDBACK_COUNTS && ratings_get_range(ratings).min == 0) {
        /* A count of 0 is no interaction. */
        relevance.has_threshold = true;
        relevance.threshold = INFINITY;
        for (size_t row = 0; row < ratings->count; row++)
            if (ratings->rating[row] > 0)
                relevance.threshold = MIN(relevance.threshold, ratings->rating[row]);
    }
    return relevance;
}

char *relevance_describe(const Relevance *relevance, const Ratings *ratings)
{
    RatingRange range = ratings_get_range(ratings);
    GString *text = g_string_new(NULL);
    if (relevance->feedback == FEEDBACK_IMPLICIT)
        g_string_append(text, "Implicit feedback: ");
    else
        g_string_append_printf(
            text, "%s from %g to %g: ", relevance->feedback == FEEDBACK_COUNTS ? "Counts" : "Ratings",
            range.min, range.max);
    if (relevance->has_threshold)
        g_string_append_printf(text, "an item is relevant at the threshold %g or above (%.0f%% of rows)",
                               relevance->threshold, 100 * compute_relevant_fraction(relevance, ratings));
    else
        g_string_append(text, "every held-out item is relevant");
    g_string_append(text, relevance->binary_gain ? " and has gain 1." : " and has its rating as gain.");
    return g_string_free(text, FALSE);
}

bool relevance_write(const Relevance *relevance, const char *description, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "feedback,threshold,gain,description", err);
    if (!out)
        return false;
    csv_write_text(out, feedback_names[relevance->feedback]);
    csv_write_double(out, relevance->has_threshold ? relevance->threshold : NAN);
    csv_write_text(out, relevance->binary_gain ? "binary" : "rating");
    csv_write_text(out, description);
    csv_end_row(out);
    return csv_writer_finish(out, err);
}

static const char *get_optional_field(const Table *table, const char *name)
{
    int column = table_find_column(table, name);
    return column < 0 ? "" : table_get_field(table, (size_t)column, NULL);
}

bool relevance_read(const char *path, Relevance *relevance, char **description, GError **err)
{
    g_autoptr(Table) table = table_open(path, err);
    int threshold = table ? table_require_column(table, "threshold", err) : -1;
    int gain = threshold >= 0 ? table_require_column(table, "gain", err) : -1;
    if (gain < 0)
        return false;
    if (!table_next(table, err))
        return !*err && fail(err, "%s has no rows; expected the output `relevance` of `preprocess`", path);
    const char *gain_name = table_get_field(table, (size_t)gain, NULL);
    if (!g_strv_contains(CHOICES("binary", "rating"), gain_name))
        return table_set_error(table, err, "the gain '%.80s' is neither 'binary' nor 'rating'", gain_name);
    *relevance = (Relevance){.has_threshold = !table_is_missing(table, (size_t)threshold),
                             .binary_gain = g_str_equal(gain_name, "binary")};
    for (size_t i = 0; i < G_N_ELEMENTS(feedback_names); i++)
        if (g_str_equal(get_optional_field(table, "feedback"), feedback_names[i]))
            relevance->feedback = (Feedback)i;
    if (relevance->has_threshold && !table_parse_number(table, (size_t)threshold, &relevance->threshold, err))
        return false;
    if (description)
        *description = g_strdup(get_optional_field(table, "description"));
    return true;
}

bool relevance_from_task(const Task *task, Relevance *relevance, GError **err)
{
    *relevance = (Relevance){0};
    const char *path = task_get_input_path(task, "relevance");
    if (path && !relevance_read(path, relevance, NULL, err))
        return false;
    if (settings_has_value(task_get_settings(task), "threshold")) {
        relevance->has_threshold = true;
        relevance->threshold = settings_get_double(task_get_settings(task), "threshold");
    }
    return true;
}

bool relevance_check_threshold_reached(const Relevance *relevance, const Ratings *ratings, const char *path,
                                       GError **err)
{
    double max_rating = ratings_get_range(ratings).max;
    return relevance_includes_rating(relevance, max_rating) ||
           fail(err, "no rating in %s reaches the threshold %g; the highest is %g", path,
                relevance->threshold, max_rating);
}
