#include "executor/remote/client/blob_locality.h"

#include "executor/cas/file_state.h"
#include "executor/trace/paths.h"

static const double QUERY_TIMEOUT_SECONDS = 1;

/* Reference-counted. The last reply calls `on_done`. */
typedef struct {
    GArray *digests;
    void (*on_done)(void *user);
    void *user;
} LocalityQuery;

typedef struct {
    LocalityQuery *query;
    RemoteWorker *worker;
} LocalityRequest;

static uint64_t get_file_size(const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static uint64_t get_stored_size(const Store *store, const FileDigest *content)
{
    g_autofree char *blob = store_format_blob_path(store, &content->digest);
    if (content->kind != CONTENT_DIRECTORY)
        return get_file_size(blob);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    uint64_t size = 0;
    blobs_list_tree_files(store, &content->digest, files, NULL);
    for (guint i = 0; i < files->len; i++)
        size += get_stored_size(store, &g_array_index(files, FileDigest, i));
    return size;
}

static uint64_t get_input_size(const ExecutorContext *context, const ActionFile *input)
{
    if (input->is_stored || !input->source)
        return get_stored_size(context->store, &input->content);
    g_autofree char *file = get_absolute_path(context->root, input->source);
    if (input->content.kind != CONTENT_DIRECTORY)
        return get_file_size(file);
    FileState tree = {0};
    file_state_read(context->digests, file, &tree, NULL);
    return tree.size;
}

/* Call it with the lock. */
static LargeBlob *add_large_blob(Pool *pool, const Digest *digest, uint64_t size)
{
    LargeBlob *blob = g_hash_table_lookup(pool->large_blobs, digest);
    if (!blob)
        g_hash_table_add(pool->large_blobs, blob = g_memdup2(&(LargeBlob){*digest, size}, sizeof *blob));
    return blob;
}

void blob_locality_add_output(RemoteWorker *worker, const FileDigest *content)
{
    uint64_t size = get_stored_size(worker->pool->context.store, content);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->pool->lock);
    if (size > PROTOCOL_SMALL_BLOB_BYTES)
        g_hash_table_add(worker->large_blobs, add_large_blob(worker->pool, &content->digest, size));
}

void blob_locality_add_inputs(RemoteWorker *worker, const Action *action)
{
    for (size_t i = 0; i < action->file_count; i++) {
        LargeBlob *blob = g_hash_table_lookup(worker->pool->large_blobs, &action->files[i].content.digest);
        if (blob)
            g_hash_table_add(worker->large_blobs, blob);
    }
}

static void finish_query(gpointer data)
{
    LocalityQuery *query = data;
    g_array_unref(query->digests);
    query->on_done(query->user);
}

static void release_query(void *query)
{
    g_atomic_rc_box_release_full(query, finish_query);
}

static void on_locality_reply(void *user, const HttpReply *reply)
{
    g_autofree LocalityRequest *request = user;
    Pool *pool = request->worker->pool;
    const GArray *digests = request->query->digests;
    g_autoptr(GArray) missing = digest_array_new();
    json_auto_t *message =
        reply->error ? NULL : protocol_parse_message(reply->body->str, reply->body->len, NULL);
    if (message && protocol_read_digests(message, "missing", missing, NULL)) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
        /* Both lists are in the same order. */
        for (guint i = 0, next = 0; i < digests->len; i++) {
            const Digest *digest = &g_array_index(digests, Digest, i);
            if (next < missing->len && digest_equal(digest, &g_array_index(missing, Digest, next)))
                next++;
            else
                g_hash_table_add(request->worker->large_blobs,
                                 g_hash_table_lookup(pool->large_blobs, digest));
        }
    }
    release_query(request->query);
}

static void send_query(LocalityQuery *query, RemoteWorker *worker)
{
    GString *json = g_string_new("{");
    protocol_write_digests(json, "digests", query->digests);
    LocalityRequest request = {g_atomic_rc_box_acquire(query), worker};
    http_client_send_request(worker->pool->client,
                             &(HttpRequest){.peer = &worker->peer,
                                            .method = "POST",
                                            .path = PROTOCOL_PREFIX "/missing",
                                            .body = g_string_append_c(json, '}'),
                                            .timeout_seconds = QUERY_TIMEOUT_SECONDS,
                                            .on_reply = on_locality_reply,
                                            .user = g_memdup2(&request, sizeof request)});
}

static GArray *add_new_large_inputs(Pool *pool, const Action *action)
{
    GArray *digests = digest_array_new();
    for (size_t i = 0; i < action->file_count && digests->len < PROTOCOL_MAX_DIGESTS; i++) {
        const ActionFile *input = &action->files[i];
        g_mutex_lock(&pool->lock);
        bool is_known = g_hash_table_contains(pool->large_blobs, &input->content.digest);
        g_mutex_unlock(&pool->lock);
        uint64_t size = is_known ? 0 : get_input_size(&pool->context, input);
        if (size <= PROTOCOL_SMALL_BLOB_BYTES)
            continue;
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
        g_array_append_val(digests, add_large_blob(pool, &input->content.digest, size)->digest);
    }
    return digests;
}

bool blob_locality_query(Pool *pool, const Action *action, void (*on_done)(void *user), void *user)
{
    g_autoptr(GArray) digests = add_new_large_inputs(pool, action);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (digests->len == 0 || pool->workers->len <= 1)
        return false;
    LocalityQuery *query = g_atomic_rc_box_new(LocalityQuery);
    *query = (LocalityQuery){g_steal_pointer(&digests), on_done, user};
    for (guint i = 0; i < pool->workers->len; i++)
        if (((const RemoteWorker *)pool->workers->pdata[i])->state == WORKER_UP)
            send_query(query, pool->workers->pdata[i]);
    http_client_defer_call(pool->client, release_query, query);
    return true;
}
