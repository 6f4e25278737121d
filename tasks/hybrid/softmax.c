#include "tasks/hybrid/softmax.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { NEWTON_STEPS = 5, MAX_HALVINGS = 20 };
/* Relative to the Hessian's diagonal at weights of 0, so that a feature's unit does not matter. */
#define RELATIVE_PENALTY 0.005

typedef struct {
    const FeatureTable *table;
    const float *targets;
    uint32_t user_stride;
    double *probabilities; /* of each row */
    double *penalties;     /* of each weight */
} Softmax;

/* Sets the probabilities of the group's rows. Returns the group's loss. */
static double update_probabilities(const Softmax *model, uint32_t group, const double *weights)
{
    size_t first = model->table->start[group], end = first + model->table->ranked_count[group];
    double *values = model->probabilities, max_score = -INFINITY, partition = 0, loss = 0, target_sum = 0;
    for (size_t row = first; row < end; row++) {
        values[row] = feature_table_score_row(model->table, row, weights);
        max_score = MAX(max_score, values[row]);
    }
    for (size_t row = first; row < end; row++) {
        loss -= model->targets[row] * (values[row] - max_score);
        target_sum += model->targets[row];
        partition += values[row] = exp(values[row] - max_score);
    }
    for (size_t row = first; row < end; row++)
        values[row] /= partition;
    return first < end ? loss + target_sum * log(partition) : 0;
}

static double compute_loss(const Softmax *model, const double *weights)
{
    double loss = 0;
    for (uint32_t group = 0; group < model->table->group_count; group += model->user_stride)
        loss += update_probabilities(model, group, weights);
    for (size_t i = 0; i < model->table->feature_count; i++)
        loss += model->penalties[i] * weights[i] * weights[i] / 2;
    return loss;
}

/* Adds the group's negative gradient to `descent`, and its Hessian to the packed lower triangle `hessian`. */
static void add_derivatives(const Softmax *model, uint32_t group, double *descent, double *hessian)
{
    const FeatureTable *table = model->table;
    size_t first = table->start[group], end = first + table->ranked_count[group],
           width = table->feature_count;
    double target_sum = 0;
    for (size_t row = first; row < end; row++)
        target_sum += model->targets[row];
    if (target_sum == 0)
        return;
    /* Features are taken relative to the first row, so that a constant one contributes exactly 0. */
    const float *origin = feature_table_get_row(table, first);
    g_autofree double *mean = g_new0(double, 2 * width);
    double *deviation = mean + width;
    for (size_t row = first; row < end; row++)
        for (size_t i = 0; i < width; i++)
            mean[i] += model->probabilities[row] * ((double)feature_table_get_row(table, row)[i] - origin[i]);
    for (size_t row = first; row < end; row++) {
        double *cell = hessian;
        for (size_t i = 0; i < width; cell += ++i) {
            deviation[i] = (double)feature_table_get_row(table, row)[i] - origin[i] - mean[i];
            descent[i] += model->targets[row] * deviation[i];
            double scaled = target_sum * model->probabilities[row] * deviation[i];
            for (size_t j = 0; j <= i; j++)
                cell[j] += scaled * deviation[j];
        }
    }
}

/* Needs the probabilities for `weights`. The first call also sets the penalties. */
static bool compute_newton_step(const Softmax *model, const double *weights, double *step)
{
    size_t width = model->table->feature_count;
    g_autofree double *hessian = g_new0(double, width *(width + 1) / 2);
    memset(step, 0, width * sizeof *step);
    for (uint32_t group = 0; group < model->table->group_count; group += model->user_stride)
        add_derivatives(model, group, step, hessian);
    for (size_t i = 0; i < width; i++) {
        double *diagonal = &hessian[i * (i + 3) / 2];
        if (model->penalties[i] == 0)
            model->penalties[i] = *diagonal > 0 ? RELATIVE_PENALTY * *diagonal : 1;
        *diagonal += model->penalties[i];
        step[i] -= model->penalties[i] * weights[i];
    }
    return LAPACKE_dppsv(LAPACK_COL_MAJOR, 'U', (lapack_int)width, 1, hessian, step, (lapack_int)width) == 0;
}

void softmax_fit(const FeatureTable *table, const float *targets, size_t max_rows, double *weights)
{
    size_t width = table->feature_count;
    g_autofree double *probabilities = g_new(double, table->row_count);
    g_autofree double *penalties = g_new0(double, width);
    g_autofree double *step = g_new(double, width);
    g_autofree double *trial = g_new(double, width);
    Softmax model = {table, targets, (uint32_t)MAX(1, table->row_count / max_rows), probabilities, penalties};
    memset(weights, 0, width * sizeof *weights);
    double loss = compute_loss(&model, weights);
    for (int iteration = 0; iteration < NEWTON_STEPS && compute_newton_step(&model, weights, step);
         iteration++) {
        double trial_loss = INFINITY;
        for (int halvings = 0; !(trial_loss < loss); halvings++) {
            if (halvings == MAX_HALVINGS)
                return;
            for (size_t i = 0; i < width; i++)
                trial[i] = weights[i] + ldexp(step[i], -halvings);
            trial_loss = compute_loss(&model, trial);
        }
        loss = trial_loss;
        memcpy(weights, trial, width * sizeof *weights);
    }
}
