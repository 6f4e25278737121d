/* The plot `dataset`: the rating values, the long tails of items and users, and growth over time. */
#include "tasks/data/ratings.h"
#include "tasks/numeric/sorting.h"
#include "tasks/plots/plot_context.h"

#include <math.h>

enum { MAX_BARS = 24, TIME_STEPS = 300 };

static void add_bar(Panel *panel, double from, double to, double count, const char *description)
{
    g_autofree char *tooltip = g_strdup_printf("%s\nratings: %.0f", description, count);
    panel_add_rectangle(panel, MARK_BAR, 0, (Point){from, 0}, (Point){to, count}, tooltip);
}

/* Draws one bar per distinct value, or equal-width bins if there are more than MAX_BARS. */
static void draw_rating_histogram(Figure *figure, const Ratings *ratings)
{
    size_t count = ratings->count, distinct_count = 1;
    g_autofree double *values = g_memdup2(ratings->rating, count * sizeof(double));
    sort_doubles(values, count);
    double min_value = values[0], span = values[count - 1] - min_value, spacing = span > 0 ? span : 1;
    for (size_t i = 1; i < count; i++) {
        distinct_count += values[i] != values[i - 1];
        spacing = values[i] != values[i - 1] ? MIN(spacing, values[i] - values[i - 1]) : spacing;
    }
    bool is_binned = distinct_count > MAX_BARS || spacing < span / (4 * MAX_BARS);
    Panel *panel = figure_add_panel(figure, "Rating values", "rating", "ratings");
    panel->y.starts_at_zero = true;
    double step = span / MAX_BARS;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double bin = is_binned ? fmin(floor((values[first] - min_value) / step), MAX_BARS - 1) : 0;
        double from = min_value + bin * step, to = from + step;
        for (end++; end < count &&
                    (is_binned ? values[end] < to || bin == MAX_BARS - 1 : values[end] == values[first]);)
            end++;
        g_autofree char *description = is_binned ? g_strdup_printf("%.4g to %.4g", from, to)
                                                 : g_strdup_printf("rating: %g", values[first]);
        add_bar(panel, is_binned ? from : values[first] - 0.4 * spacing,
                is_binned ? to : values[first] + 0.4 * spacing, (double)(end - first), description);
    }
}

static void add_curve(Panel *panel, const Point *points, size_t count)
{
    panel_add_mark(panel, count > 1 ? MARK_LINE : MARK_POINTS, 0, points, count, NULL);
}

static void draw_long_tail(Figure *figure, const uint32_t *entity_ids, size_t row_count, uint32_t count,
                           const char *title, const char *entity_name)
{
    g_autofree double *rating_counts = g_new0(double, count);
    for (size_t row = 0; row < row_count; row++)
        rating_counts[entity_ids[row]]++;
    sort_doubles(rating_counts, count);
    g_autofree Point *points = g_new(Point, count);
    for (uint32_t i = 0; i < count; i++)
        points[i] = (Point){i + 1, rating_counts[count - 1 - i]};
    g_autofree char *x_label = g_strdup_printf("%s, by rank", entity_name);
    g_autofree char *y_label = g_strdup_printf("ratings per %s", entity_name);
    Panel *panel = figure_add_panel(figure, title, x_label, y_label);
    panel->y.is_log = true;
    add_curve(panel, points, count);
}

static void draw_growth_curve(Figure *figure, const Ratings *ratings)
{
    g_autofree double *times = g_new(double, ratings->count);
    for (size_t row = 0; row < ratings->count; row++)
        times[row] = (double)ratings->time[row] / 86400;
    sort_doubles(times, ratings->count);
    bool in_years = times[ratings->count - 1] - times[0] > 3 * 365;
    Point points[TIME_STEPS + 1];
    size_t steps = MIN(TIME_STEPS, ratings->count - 1);
    for (size_t i = 0; i <= steps; i++) {
        size_t row = steps ? (ratings->count - 1) * i / steps : 0;
        points[i] = (Point){in_years ? 1970 + times[row] / 365.2425 : times[row] - times[0], (double)row + 1};
    }
    Panel *panel = figure_add_panel(figure, "Growth", in_years ? "year" : "days from the first rating",
                                    "ratings so far");
    panel->y.starts_at_zero = true;
    add_curve(panel, points, steps + 1);
}

static bool build_dataset_plot(PlotContext *context, GError **err)
{
    g_autoptr(Ids) users = ids_new();
    g_autoptr(Ids) items = ids_new();
    g_autoptr(Ratings) ratings =
        ratings_read(task_get_input_path(context->task, "ratings"), users, items, err);
    if (!ratings)
        return false;
    Figure *figure = context->figure;
    figure_intern_series(figure, "", MARK_LINE);
    if (!ratings->is_implicit)
        draw_rating_histogram(figure, ratings);
    if (ratings->time)
        draw_growth_curve(figure, ratings);
    draw_long_tail(figure, ratings->item, ratings->count, ratings->item_count, "Popularity", "item");
    draw_long_tail(figure, ratings->user, ratings->count, ratings->user_count, "Activity", "user");
    figure->footnote = g_strdup_printf(
        "%zu ratings by %u users of %u items; density %.3g%%.", ratings->count, ratings->user_count,
        ratings->item_count, 100.0 * (double)ratings->count / ratings->user_count / ratings->item_count);
    return true;
}

const Plot plot_dataset = {
    .variant = {.name = "dataset", .help = "rating values, growth, and the long tails of items and users"},
    .heading = "The data set",
    .inputs = CHOICES("ratings"),
    .build = build_dataset_plot,
};
