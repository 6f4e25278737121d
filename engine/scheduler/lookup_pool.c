#include "engine/scheduler/lookup_pool.h"

#include "engine/scheduler/remote_session.h"

/* At least two threads, so that hashing one large file does not delay every other lookup. */
enum { MIN_THREADS = 2, MAX_THREADS = 8, MAX_BATCH_SIZE = 256, BATCHES_PER_THREAD = 4 };

/* A remote lookup is a few round trips, so many must be in flight. */
enum { MAX_NETWORK_THREADS = 256, MAX_DIRECTORY_THREADS = 16 };

struct LookupPool {
    const RunContext *context;
    KeyPrefetch *prefetch;
    void (*on_done)(void *user, LookupBatch *batch);
    void *user;
    GArray *unsubmitted; /* of LookupRequest; only the caller's thread uses this and `threads` */
    GPtrArray *threads;
    guint max_thread_count;
    BlockingPool *remote_lookups;

    GMutex lock; /* over the rest */
    GCond has_work;
    GArray *requests; /* from `first_request` on */
    guint first_request;
    bool is_cancelled, is_closing;
};

static void execute_remote_lookup(void *batch, void *user)
{
    LookupPool *pool = user;
    if (!remote_cache_get_state(pool->context->remote->remote)->is_cancelled)
        lookup_batch_execute(batch, pool->context, pool->prefetch);
    pool->on_done(pool->user, batch);
}

/* Moves each lookup that needs the network out of `batch`. */
static void hand_over_remote_lookups(const LookupPool *pool, LookupBatch *batch)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        if (batch->lookups[i].status != LOOKUP_WOULD_BLOCK) {
            batch->lookups[count++] = batch->lookups[i];
            continue;
        }
        LookupBatch *single = lookup_batch_new(1);
        single->lookups[0].request = batch->lookups[i].request;
        single->lookups[0].request.may_block = true;
        blocking_pool_add_item(pool->remote_lookups, single);
    }
    batch->count = count;
}

LookupPool *lookup_pool_new(const RunContext *context, KeyPrefetch *prefetch,
                            void (*on_done)(void *user, LookupBatch *batch), void *user)
{
    LookupPool *pool = g_new(LookupPool, 1);
    /* A large graph's lookups may be waiting for a disk or a file server, and so gain from more threads than
     * cores. */
    *pool = (LookupPool){.context = context,
                         .prefetch = prefetch,
                         .on_done = on_done,
                         .user = user,
                         .unsubmitted = g_array_new(FALSE, FALSE, sizeof(LookupRequest)),
                         .threads = g_ptr_array_new(),
                         .max_thread_count =
                             prefetch ? MAX_THREADS : CLAMP(g_get_num_processors(), MIN_THREADS, MAX_THREADS),
                         .requests = g_array_new(FALSE, FALSE, sizeof(LookupRequest))};
    const char *url = context->remote->options->url;
    pool->remote_lookups = blocking_pool_new(url && is_url(url) ? MAX_NETWORK_THREADS : MAX_DIRECTORY_THREADS,
                                             execute_remote_lookup, pool);
    return pool;
}

void lookup_pool_free(LookupPool *pool)
{
    g_mutex_lock(&pool->lock);
    pool->is_closing = true;
    g_cond_broadcast(&pool->has_work);
    g_mutex_unlock(&pool->lock);
    for (guint i = 0; i < pool->threads->len; i++)
        g_thread_join(pool->threads->pdata[i]);
    blocking_pool_free(pool->remote_lookups);
    g_ptr_array_unref(pool->threads);
    g_array_unref(pool->unsubmitted);
    g_array_unref(pool->requests);
    g_free(pool);
}

/* Needs the lock, which it releases during the lookups. */
static void execute_next_batch(LookupPool *pool)
{
    const LookupRequest *requests = &g_array_index(pool->requests, LookupRequest, pool->first_request);
    guint pending_count = pool->requests->len - pool->first_request;
    /* A prediction is long work, so it forms a batch of its own. */
    guint size =
        requests->is_prediction
            ? 1
            : CLAMP(pending_count / (BATCHES_PER_THREAD * pool->max_thread_count), 1, MAX_BATCH_SIZE);
    LookupBatch *batch = lookup_batch_new(size);
    for (guint i = 0; i < size; i++)
        batch->lookups[i].request = requests[i];
    pool->first_request += size;
    if (size < pending_count)
        g_cond_signal(&pool->has_work);
    else
        g_array_set_size(pool->requests, pool->first_request = 0);
    bool is_cancelled = pool->is_cancelled;
    g_mutex_unlock(&pool->lock);
    if (!is_cancelled)
        lookup_batch_execute(batch, pool->context, pool->prefetch);
    hand_over_remote_lookups(pool, batch);
    pool->on_done(pool->user, batch);
    g_mutex_lock(&pool->lock);
}

static gpointer serve_lookups(gpointer data)
{
    LookupPool *pool = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    while (pool->requests->len > 0 || !pool->is_closing) {
        if (pool->requests->len > 0)
            execute_next_batch(pool);
        else
            g_cond_wait(&pool->has_work, &pool->lock);
    }
    return NULL;
}

void lookup_pool_add(LookupPool *pool, const LookupRequest *request)
{
    g_array_append_vals(pool->unsubmitted, request, 1);
}

void lookup_pool_flush(LookupPool *pool, bool is_idle)
{
    guint count = pool->unsubmitted->len;
    if (count == 0)
        return;
    /* Along a chain, two thread switches for each instance would cost more than its lookup. A root instance
     * may have large inputs to hash, during which the caller could not report progress. */
    uint32_t first_instance = g_array_index(pool->unsubmitted, LookupRequest, 0).instance;
    bool is_inline = is_idle && count == 1 &&
                     adjacency_get_neighbours(&pool->context->graph->deps, first_instance).count > 0;
    g_mutex_lock(&pool->lock);
    g_array_append_vals(pool->requests, pool->unsubmitted->data, count);
    if (is_inline)
        execute_next_batch(pool);
    else
        g_cond_signal(&pool->has_work);
    g_mutex_unlock(&pool->lock);
    g_array_set_size(pool->unsubmitted, 0);
    for (guint i = 0; !is_inline && i < count && pool->threads->len < pool->max_thread_count; i++)
        g_ptr_array_add(pool->threads, g_thread_new("lookup", serve_lookups, pool));
}

void lookup_pool_cancel(LookupPool *pool)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    pool->is_cancelled = true;
    remote_cache_get_state(pool->context->remote->remote)->is_cancelled = true;
}
