#include "tasks/io/parallel_reader.h"

typedef struct {
    bool is_done;
    void *parsed;
    GError *error;
} ChunkResult;

typedef struct {
    Table *table;
    const ChunkParser *parser;
    void *data;
    GMutex read_mutex, merge_mutex;
    GAsyncQueue *results; /* of the chunks that are read but not yet merged, in file order */
    gint is_finished;
    GError *error;
} ParallelReader;

/* Returns the result slot for `*chunk`, which is NULL after a read error. Returns NULL at end of file. */
static ChunkResult *read_next_chunk(ParallelReader *state, Table **chunk)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&state->read_mutex);
    GError *error = NULL;
    if (g_atomic_int_get(&state->is_finished) || !(*chunk = table_read_chunk(state->table, &error)))
        g_atomic_int_set(&state->is_finished, true);
    if (!*chunk && !error)
        return NULL;
    ChunkResult *result = g_new0(ChunkResult, 1);
    result->error = error;
    g_async_queue_push(state->results, result);
    return result;
}

/* No thread blocks for ordering: the thread that finishes the earliest chunk also merges the completed chunks
 * after it. */
static void finish_chunk(ParallelReader *state, ChunkResult *finished)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&state->merge_mutex);
    finished->is_done = true;
    ChunkResult *next = NULL;
    while ((next = g_async_queue_try_pop(state->results)) && next->is_done) {
        if (!state->error)
            state->error = g_steal_pointer(&next->error);
        if (state->error)
            g_atomic_int_set(&state->is_finished, true);
        else
            state->parser->merge_result(next->parsed, state->data);
        g_clear_pointer(&next->parsed, state->parser->free_result);
        g_clear_error(&next->error);
        g_free(next);
    }
    if (next)
        g_async_queue_push_front(state->results, next);
}

bool parallel_reader_read_table(Table *table, const ChunkParser *parser, void *data, GError **err)
{
    g_autoptr(GAsyncQueue) results = g_async_queue_new();
    ParallelReader state = {table, parser, data, .results = results};
    g_mutex_init(&state.read_mutex);
    g_mutex_init(&state.merge_mutex);
#pragma omp parallel
    for (;;) {
        g_autoptr(Table) chunk = NULL;
        ChunkResult *result = read_next_chunk(&state, &chunk);
        if (!result)
            break;
        if (chunk)
            result->parsed = parser->parse_chunk(chunk, data, &result->error);
        finish_chunk(&state, result);
    }
    g_mutex_clear(&state.read_mutex);
    g_mutex_clear(&state.merge_mutex);
    if (state.error)
        g_propagate_error(err, state.error);
    return !state.error;
}
