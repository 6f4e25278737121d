#include "tasks/models/baselines/biases.h"

const ParamSpec biases_params[] = {
    PARAM_AMOUNT("user_l2", "15", "penalty on the baseline's user biases"),
    PARAM_AMOUNT("item_l2", "10", "penalty on the baseline's item biases"),
    PARAM_COUNT("epochs", "10", 1e6, "rounds of fitting the baseline"),
    {0},
};

Biases biases_new(const TrainingSet *training, double mean)
{
    return (Biases){training, mean, g_new0(double, training->user_count),
                    g_new0(double, training->item_count)};
}

static void solve_biases(const Sparse *ratings, double mean, const double *fixed, double l2, double *solved)
{
    for (uint32_t row = 0; row < ratings->row_count; row++) {
        double sum = 0;
        for (size_t offset = ratings->start[row]; offset < ratings->start[row + 1]; offset++)
            sum += ratings->value[offset] - mean - fixed[ratings->column[offset]];
        solved[row] = sum / (l2 + sparse_get_row_length(ratings, row));
    }
}

Biases biases_fit(const TrainingSet *training, const Settings *settings)
{
    Biases biases = biases_new(training, training->mean);
    for (int64_t remaining_epochs = settings_get_int(settings, "epochs"); remaining_epochs > 0;
         remaining_epochs--) {
        solve_biases(training->by_item, biases.mean, biases.user, settings_get_double(settings, "item_l2"),
                     biases.item);
        solve_biases(training->by_user, biases.mean, biases.item, settings_get_double(settings, "user_l2"),
                     biases.user);
    }
    return biases;
}

void biases_clear(Biases *biases)
{
    g_free(biases->user);
    g_free(biases->item);
}
