/* static_pool.c: the pool of the workers that --worker names. */
#include "executor/remote/client/pool.h"
#include "executor/remote/executor_factory.h"
#include "executor/remote/protocol/protocol.h"

static bool add_workers(Pool *pool, const char *const *urls, const char *token, GError **err)
{
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *urls; urls++)
        if (g_hash_table_add(added, (gpointer)*urls) &&
            !pool_add_worker(pool, &(WorkerAddress){.url = *urls, .token = token}, err))
            return fail_with_context(err, "for --worker");
    return pool_wait_for_workers(pool, err);
}

Executor *static_pool_open(const ExecutorContext *context, const ExecutorOptions *options, GError **err)
{
    const char *token = g_getenv(PROTOCOL_TOKEN_VARIABLE);
    if (!token || !*token) {
        error_set(err, ERROR_INPUT,
                  "--worker needs the workers' token in the variable " PROTOCOL_TOKEN_VARIABLE);
        return NULL;
    }
    Pool *pool = pool_new(context, &(PoolOptions){.builtins_version = options->builtins_version,
                                                  .timeout_seconds = options->worker_timeout_seconds});
    Executor *executor = pool_get_executor(pool);
    if (add_workers(pool, options->worker_urls, token, err))
        return executor;
    executor->ops->destroy(executor);
    return NULL;
}
