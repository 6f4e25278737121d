#include "tasks/models/neural/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const BinaryFormat checkpoint_format = {.name = "network", .version = 1};

enum { MAX_MATRIX_COUNT = 4 * MAX_PARAMETER_COUNT };

char *checkpoint_build_path(const TrainingSet *training, const Settings *settings)
{
    const char *directory = g_getenv("XPFLOW_CHECKPOINT_DIR");
    if (!directory || !*directory)
        return NULL;
    const Sparse *ratings = training->by_user;
    size_t rating_count = ratings->start[ratings->row_count];
    g_autoptr(GString) identity = g_string_new(NULL);
    g_string_printf(identity, "%" PRIx64 " %" PRIx64 " %" PRIx64,
                    binary_compute_checksum(ratings->start, ratings->row_count * sizeof *ratings->start),
                    binary_compute_checksum(ratings->column, rating_count * sizeof *ratings->column),
                    binary_compute_checksum(ratings->value, rating_count * sizeof *ratings->value));
    for (const char *const *name = settings_get_names(settings); *name; name++)
        g_string_append_printf(identity, " %s=%s", *name, settings_get_string(settings, *name));
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity->str, -1);
    return g_strdup_printf("%s/%s-%.32s.bin", directory, settings_get_string(settings, "model"), digest);
}

/* Lists the matrices that the rest of the training needs, and returns their count. */
static size_t list_matrices(const TrainingState *state, TrainingProgress progress, const Embedding **matrices)
{
    size_t count = 0;
    for (size_t n = 0; n < state->optimizer->parameter_count; n++) {
        const Parameter *parameter = &state->optimizer->parameters[n];
        matrices[count++] = &parameter->value;
        if (progress.epoch_count != progress.final_end) {
            matrices[count++] = &parameter->mean;
            matrices[count++] = &parameter->mean_square;
        }
        if (progress.final_end == 0)
            matrices[count++] = &state->best_values[n];
    }
    return count;
}

bool checkpoint_write(const TrainingState *state, const char *path, GError **err)
{
    g_autofree char *partial_path = g_strconcat(path, ".partial", NULL);
    g_autoptr(BinaryWriter) writer = binary_writer_open(partial_path, &checkpoint_format, err);
    if (!writer)
        return false;
    binary_write_array(writer, &state->progress, sizeof state->progress);
    binary_write_integer(writer, state->optimizer->step_count);
    const Embedding *matrices[MAX_MATRIX_COUNT];
    for (size_t n = 0, count = list_matrices(state, state->progress, matrices); n < count; n++)
        binary_write_array(writer, matrices[n]->data, embedding_get_size(matrices[n]));
    return binary_writer_finish(writer, err) &&
           (rename(partial_path, path) == 0 || fail_errno(err, "cannot write %s", path));
}

bool checkpoint_read(TrainingState *state, const char *path, GError **err)
{
    g_autoptr(BinaryReader) reader = binary_reader_open(path, &checkpoint_format, err);
    if (!reader)
        return false;
    TrainingProgress progress = {0};
    binary_read_into(reader, &progress, sizeof progress);
    uint64_t step_count = binary_read_integer(reader, UINT64_MAX);
    const Embedding *matrices[MAX_MATRIX_COUNT];
    const void *contents[MAX_MATRIX_COUNT];
    size_t count = list_matrices(state, progress, matrices);
    for (size_t n = 0; n < count; n++)
        contents[n] = binary_read_array(reader, embedding_get_size(matrices[n]), 1);
    if (!binary_reader_check(reader, err))
        return false;
    for (size_t n = 0; n < count; n++)
        memcpy(matrices[n]->data, contents[n], embedding_get_size(matrices[n]));
    state->progress = progress;
    state->optimizer->step_count = step_count;
    return true;
}
