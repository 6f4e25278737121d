/* Training has two phases. The first has a constant rate, lacks the held-out ratings, and stops early. The
 * final one starts from the best epoch, is half as long as that took, uses all ratings, and lowers the rate
 * to 0. */
#include "tasks/models/neural/network.h"

#include "tasks/core/task.h"
#include "tasks/models/neural/checkpoint.h"
#include "tasks/models/neural/holdout.h"
#include "tasks/models/scoring.h"

#include <inttypes.h>
#include <math.h>

/* Checkpoints take at most one part in this many of the time. */
enum { CHECKPOINT_TIME_RATIO = 20 };

typedef struct {
    Network *network;
    const TrainingSet *training;
    const Settings *settings;
    Holdout holdout;
    TrainingState state;
    char *checkpoint_path;
    int64_t next_checkpoint_time;
} Trainer;

void network_free(Network *network)
{
    if (!network)
        return;
    network->ops->clear(network);
    optimizer_clear(&network->optimizer);
    g_free(network);
}

static void trainer_clear(Trainer *trainer)
{
    for (size_t n = 0; n < MAX_PARAMETER_COUNT; n++)
        embedding_clear(&trainer->state.best_values[n]);
    holdout_clear(&trainer->holdout);
    network_free(trainer->network);
    g_free(trainer->checkpoint_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trainer, trainer_clear)

/* Returns the mean loss. */
static double run_epoch(Trainer *trainer)
{
    Network *network = trainer->network;
    TrainingProgress *progress = &trainer->state.progress;
    bool is_final = progress->final_end > 0;
    Rng rng = rng_from_seed(network->optimizer.seed, (uint64_t)STREAM_SAMPLES << 32 | progress->epoch_count);
    size_t batch_count =
        network->ops->begin_epoch(network, is_final ? trainer->training : &trainer->holdout.remainder, &rng);
    double loss = 0;
    for (size_t batch = 0; batch < batch_count; batch++) {
        loss += network->ops->compute_gradient(network, batch, rng_next(&rng));
        double rate = settings_get_double(trainer->settings, "rate");
        if (is_final)
            rate *= ((double)(progress->final_end - progress->epoch_count) -
                     (double)batch / (double)batch_count) /
                    (double)(progress->final_end - progress->final_start);
        optimizer_apply_step(&network->optimizer, rate,
                             settings_get_double(trainer->settings, "weight_decay"));
    }
    progress->epoch_count++;
    return loss / (double)batch_count;
}

static bool validate_epoch(Trainer *trainer, double *ndcg, GError **err)
{
    TrainingState *state = &trainer->state;
    g_autoptr(FittedModel) fitted =
        trainer->network->ops->create_model(trainer->network, &trainer->holdout.remainder, err);
    if (!fitted || !holdout_compute_ndcg(&trainer->holdout, fitted, ndcg, err))
        return false;
    if (state->progress.best_epoch == 0 || *ndcg > state->progress.best_ndcg) {
        state->progress.best_epoch = state->progress.epoch_count;
        state->progress.best_ndcg = *ndcg;
        for (size_t n = 0; n < state->optimizer->parameter_count; n++)
            embedding_copy(&state->best_values[n], &state->optimizer->parameters[n].value);
    }
    return true;
}

static void start_final_phase_if_due(Trainer *trainer)
{
    TrainingState *state = &trainer->state;
    TrainingProgress *progress = &state->progress;
    uint64_t max_epoch_count = (uint64_t)settings_get_int(trainer->settings, "epochs");
    bool has_best_epoch = progress->best_epoch > 0,
         stops_early = has_best_epoch && progress->epoch_count - progress->best_epoch >=
                                             (uint64_t)settings_get_int(trainer->settings, "stop_after");
    if (progress->final_end > 0 || (!stops_early && progress->epoch_count < 2 * max_epoch_count / 3))
        return;
    progress->final_start = progress->epoch_count;
    progress->final_end =
        has_best_epoch ? progress->epoch_count + (progress->best_epoch + 1) / 2 : max_epoch_count;
    if (!has_best_epoch)
        return;
    for (size_t n = 0; n < state->optimizer->parameter_count; n++)
        embedding_copy(&state->optimizer->parameters[n].value, &state->best_values[n]);
    task_log_message("continuing from the best epoch, %" PRIu64 ", with all ratings, until epoch %" PRIu64,
                     progress->best_epoch, progress->final_end);
}

static bool is_finished(const TrainingProgress *progress)
{
    return progress->final_end > 0 && progress->epoch_count >= progress->final_end;
}

static bool write_checkpoint_if_due(Trainer *trainer, GError **err)
{
    int64_t start_time = g_get_monotonic_time();
    if (!trainer->checkpoint_path ||
        (start_time < trainer->next_checkpoint_time && !is_finished(&trainer->state.progress)))
        return true;
    if (!checkpoint_write(&trainer->state, trainer->checkpoint_path, err))
        return false;
    trainer->next_checkpoint_time =
        start_time + CHECKPOINT_TIME_RATIO * (g_get_monotonic_time() - start_time);
    return true;
}

static void resume_from_checkpoint(Trainer *trainer)
{
    if (!trainer->checkpoint_path || !g_file_test(trainer->checkpoint_path, G_FILE_TEST_EXISTS))
        return;
    g_autoptr(GError) error = NULL;
    if (checkpoint_read(&trainer->state, trainer->checkpoint_path, &error))
        task_log_message("resuming from the checkpoint after epoch %" PRIu64,
                         trainer->state.progress.epoch_count);
    else
        task_log_message("training from the start, because %s", error->message);
}

static bool train_network(Trainer *trainer, GError **err)
{
    const TrainingProgress *progress = &trainer->state.progress;
    resume_from_checkpoint(trainer);
    while (!is_finished(progress)) {
        start_final_phase_if_due(trainer);
        double loss = run_epoch(trainer), ndcg = 0;
        bool is_validated = progress->final_end == 0 && trainer->holdout.user_count > 0;
        if (!isfinite(loss))
            return scoring_fail_diverged(err);
        if ((is_validated && !validate_epoch(trainer, &ndcg, err)) || !write_checkpoint_if_due(trainer, err))
            return false;
        g_autofree char *validation =
            is_validated ? g_strdup_printf(", held-out NDCG@%d %.4f", HOLDOUT_CUTOFF, ndcg) : g_strdup("");
        task_log_message("epoch %" PRIu64 "/%" PRIu64 ": loss %.5g%s", progress->epoch_count,
                         progress->final_end > 0 ? progress->final_end
                                                 : (uint64_t)settings_get_int(trainer->settings, "epochs"),
                         loss, validation);
    }
    return true;
}

FittedModel *network_fit(Network *network, const TrainingSet *training, const Settings *settings,
                         GError **err)
{
    if (!network)
        return NULL;
    g_auto(Trainer) trainer = {
        .network = network,
        .training = training,
        .settings = settings,
        .holdout = holdout_new(training, settings_get_double(settings, "holdout"), network->optimizer.seed),
        .state = {.optimizer = &network->optimizer},
        .checkpoint_path = checkpoint_build_path(training, settings)};
    for (size_t n = 0; n < network->optimizer.parameter_count; n++) {
        const Embedding *value = &network->optimizer.parameters[n].value;
        trainer.state.best_values[n] = embedding_new(value->row_count, value->factor_count);
    }
    return train_network(&trainer, err) ? network->ops->create_model(network, training, err) : NULL;
}
