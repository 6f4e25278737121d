#include "engine/scheduler/blocking_pool.h"

#include <stdatomic.h>

struct BlockingPool {
    void (*handle_item)(void *item, void *user);
    void *user;
    GAsyncQueue *items; /* the pool itself is the sentinel that stops a thread */
    atomic_uint pending_count;
    GMutex lock; /* over the rest */
    GPtrArray *threads;
    unsigned max_thread_count;
};

BlockingPool *blocking_pool_new(unsigned max_thread_count, void (*handle_item)(void *item, void *user),
                                void *user)
{
    BlockingPool *pool = g_new(BlockingPool, 1);
    *pool = (BlockingPool){.handle_item = handle_item,
                           .user = user,
                           .items = g_async_queue_new(),
                           .threads = g_ptr_array_new(),
                           .max_thread_count = max_thread_count};
    return pool;
}

void blocking_pool_free(BlockingPool *pool)
{
    if (!pool)
        return;
    for (guint i = 0; i < pool->threads->len; i++)
        g_async_queue_push(pool->items, pool);
    for (guint i = 0; i < pool->threads->len; i++)
        g_thread_join(pool->threads->pdata[i]);
    g_ptr_array_unref(pool->threads);
    g_async_queue_unref(pool->items);
    g_free(pool);
}

static gpointer handle_items(gpointer data)
{
    BlockingPool *pool = data;
    for (void *item; (item = g_async_queue_pop(pool->items)) != pool; pool->pending_count--)
        pool->handle_item(item, pool->user);
    return NULL;
}

void blocking_pool_add_item(BlockingPool *pool, void *item)
{
    unsigned pending_count = ++pool->pending_count;
    g_async_queue_push(pool->items, item);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (pool->threads->len >= MIN(pending_count, pool->max_thread_count))
        return;
    /* A login node may limit the threads of a user. */
    GThread *thread = pool->threads->len ? g_thread_try_new("transfer", handle_items, pool, NULL)
                                         : g_thread_new("transfer", handle_items, pool);
    if (thread)
        g_ptr_array_add(pool->threads, thread);
    else
        pool->max_thread_count = pool->threads->len;
}

bool blocking_pool_is_idle(BlockingPool *pool)
{
    return pool->pending_count == 0;
}
