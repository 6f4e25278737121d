#include "executor/remote/client/pool_internal.h"

#include "support/vformat.h"

void pool_report_notice(Pool *pool, const char *format, ...)
{
    FORMAT_VARARGS(message, format);
    pool->context.on_notice(pool->context.user, message);
}

void pool_add_detached_attempt(Pool *pool, RemoteWorker *worker, const char *id, const Digest *key)
{
    DetachedAttempt *attempt = g_new(DetachedAttempt, 1);
    *attempt = (DetachedAttempt){.key = *key, .worker = worker};
    g_strlcpy(attempt->id, id, sizeof attempt->id);
    g_hash_table_add(pool->detached_attempts, attempt);
}

void pool_add_disclosed_paths(Pool *pool, GBytes *query_responses)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    Entry entry;
    for (EntryReader reader = entry_reader_open(query_responses); entry_reader_next(&reader, &entry);)
        if (entry.tag != RESPONSE_CHILD && file_digest_is_file(&entry.content) &&
            !digest_equal(&entry.content.digest, &(Digest){0}))
            g_hash_table_insert(pool->disclosed_paths, g_memdup2(&entry.content.digest, sizeof(Digest)),
                                g_strdup(entry.path));
}

char *pool_find_disclosed_path(void *pool, const Digest *digest)
{
    char *artifact_path = artifact_provider_find_path(((Pool *)pool)->artifacts, digest);
    if (artifact_path)
        return artifact_path;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&((Pool *)pool)->lock);
    return g_strdup(g_hash_table_lookup(((Pool *)pool)->disclosed_paths, digest));
}
