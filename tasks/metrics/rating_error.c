/* The error of predicted ratings. */
#include "tasks/metrics/metric.h"

static double square_error(double error)
{
    return error * error;
}

const Metric metric_rmse = {
    .name = "rmse", .direction = DIRECTION_MINIMIZE, .loss = square_error, .finish = sqrt};
const Metric metric_mae = {.name = "mae", .direction = DIRECTION_MINIMIZE, .loss = fabs};
