#include "executor/remote/client/worker_connection.h"

#include "executor/remote/protocol/job_status.h"
#include "support/json_writer.h"

static const double HEARTBEAT_SECONDS = 2, MIN_RETRY_SECONDS = 0.1;
static const double CONNECT_TIMEOUT_SECONDS = 5, RELEASE_TIMEOUT_SECONDS = 2;

typedef struct {
    RemoteWorker *worker;
    gint generation;
    double delay_seconds;
} Heartbeat;

typedef struct {
    RemoteWorker *worker;
    GPtrArray *ids;
} ReleaseRequest;

RemoteWorker *remote_worker_new(Pool *pool, const HttpPeer *peer, const char *name)
{
    RemoteWorker *worker = g_new(RemoteWorker, 1);
    *worker = (RemoteWorker){.pool = pool,
                             .peer = *peer,
                             .name = g_strdup(name),
                             .uploads = upload_registry_new(),
                             .state_start_time = g_get_monotonic_time(),
                             .large_blobs = g_hash_table_new(NULL, NULL),
                             .released_ids = g_ptr_array_new_with_free_func(g_free)};
    return worker;
}

void remote_worker_free(RemoteWorker *worker)
{
    http_peer_clear(&worker->peer);
    g_free(worker->name);
    g_free(worker->error);
    upload_registry_free(worker->uploads);
    g_hash_table_unref(worker->large_blobs);
    g_ptr_array_unref(worker->released_ids);
    g_free(worker);
}

void remote_worker_set_state(RemoteWorker *worker, WorkerState state, const char *error)
{
    if (state != worker->state) {
        worker->state_start_time = worker->idle_start_time = g_get_monotonic_time();
        if (state != WORKER_UP)
            g_atomic_int_inc(&worker->generation);
    }
    worker->state = state;
    worker->is_probed = true;
    g_free(worker->error);
    worker->error = g_strdup(error);
    g_cond_broadcast(&worker->pool->worker_state_changed);
}

void remote_worker_record_failure(RemoteWorker *worker, gint generation, WorkerState state, const char *error)
{
    Pool *pool = worker->pool;
    g_mutex_lock(&pool->lock);
    WorkerState previous = worker->state;
    bool is_current =
        generation == worker->generation && previous != WORKER_REMOVED && !worker->is_quarantined;
    if (is_current)
        remote_worker_set_state(
            worker, state == WORKER_DOWN && previous == WORKER_CONNECTING ? previous : state, error);
    bool should_report = is_current && worker->state != previous && !pool->is_starting;
    g_mutex_unlock(&pool->lock);
    http_client_check_aborts(pool->client);
    if (should_report)
        pool_report_notice(pool, "the worker %s is %s: %s", worker->name,
                           state == WORKER_DOWN ? "lost" : "not used", error);
}

void remote_worker_quarantine(RemoteWorker *worker, const char *error)
{
    remote_worker_record_failure(worker, g_atomic_int_get(&worker->generation), WORKER_REFUSED, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->pool->lock);
    worker->is_quarantined = true;
}

GPtrArray *remote_worker_write_released_ids(RemoteWorker *worker, GString *json)
{
    g_mutex_lock(&worker->pool->lock);
    GPtrArray *ids = worker->released_ids;
    worker->released_ids = g_ptr_array_new_with_free_func(g_free);
    g_mutex_unlock(&worker->pool->lock);
    json_open_container(json, "forget", '[');
    for (guint i = 0; i < ids->len; i++)
        json_append_string_item(json, ids->pdata[i]);
    g_string_append_c(json, ']');
    return ids;
}

void remote_worker_restore_released_ids(RemoteWorker *worker, GPtrArray *ids)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->pool->lock);
    if (ids)
        g_ptr_array_extend_and_steal(worker->released_ids, ids);
}

static void add_detached_attempts(RemoteWorker *worker, json_t *attempts)
{
    const char *id = NULL;
    json_t *hex_key = NULL;
    json_object_foreach(attempts, id, hex_key) {
        Digest key;
        /* The pool already knows which of this run's own attempts can be reattached. */
        if (protocol_is_valid_id(id) && !g_str_has_prefix(id, worker->pool->session_id) &&
            digest_parse_hex(json_string_value(hex_key), &key) &&
            !g_ptr_array_find_with_equal_func(worker->released_ids, id, g_str_equal, NULL))
            pool_add_detached_attempt(worker->pool, worker, id, &key);
    }
}

static void register_worker(const Heartbeat *heartbeat, const WorkerCapacity *capacity, const json_t *message)
{
    RemoteWorker *worker = heartbeat->worker;
    Pool *pool = worker->pool;
    g_mutex_lock(&pool->lock);
    WorkerState previous = worker->state;
    bool is_joining = previous != WORKER_UP && previous != WORKER_REMOVED && !worker->is_quarantined &&
                      heartbeat->generation == worker->generation;
    bool is_late = worker->is_probed && !pool->is_starting && !pool->options.autoscaler.set_demand;
    /* A worker can be restarted between two heartbeats. */
    bool has_restarted = worker->is_stopping && !capacity->is_stopping;
    worker->is_stopping = capacity->is_stopping;
    if (is_joining) {
        worker->capacity = capacity->total;
        worker->host = g_string_chunk_insert_const(pool->strings, capacity->host);
        worker->runs_builtins = g_strcmp0(capacity->builtins_version, pool->options.builtins_version) == 0;
        add_detached_attempts(worker, json_object_get(message, "attempts"));
        remote_worker_set_state(worker, WORKER_UP, NULL);
    }
    bool has_other_builtins = pool->options.builtins_version && !worker->runs_builtins;
    g_mutex_unlock(&pool->lock);
    if (has_restarted && !is_joining)
        pool->context.on_capacity_change(pool->context.user);
    if (!is_joining)
        return;
    if (is_late || previous == WORKER_DOWN)
        pool_report_notice(pool, "the worker %s %s", worker->name,
                           previous == WORKER_DOWN ? "has reconnected" : "has joined");
    if (has_other_builtins)
        pool_report_notice(
            pool, "the worker %s gets no built-in tasks, because its xpflow (%.40s) has different ones",
            worker->name, capacity->version);
    pool->context.on_capacity_change(pool->context.user);
}

static bool should_abort_heartbeat(void *user)
{
    const Heartbeat *heartbeat = user;
    return g_atomic_int_get(&heartbeat->worker->pool->is_closing) ||
           heartbeat->generation != g_atomic_int_get(&heartbeat->worker->generation);
}

static void update_worker_state(const Heartbeat *heartbeat, const HttpReply *reply)
{
    RemoteWorker *worker = heartbeat->worker;
    g_mutex_lock(&worker->pool->lock);
    bool is_busy = worker->job_count > 0; /* then the requests of its attempts decide */
    g_mutex_unlock(&worker->pool->lock);
    if (reply->code == CURLE_ABORTED_BY_CALLBACK || (reply->error && is_busy))
        return;
    g_autoptr(GError) error = NULL;
    json_auto_t *message =
        reply->code ? NULL : protocol_parse_message(reply->body->str, reply->body->len, NULL);
    WorkerCapacity capacity;
    /* A 401 that is not the worker's own comes from a proxy, whose credential may yet be renewed. */
    if (reply->status == 401 && json_object_get(message, "error"))
        remote_worker_record_failure(worker, heartbeat->generation, WORKER_REFUSED,
                                     "the worker does not accept the token; " PROTOCOL_TOKEN_VARIABLE
                                     " must be the same on both sides");
    else if (reply->status == 403 || reply->code == CURLE_SSL_PINNEDPUBKEYNOTMATCH ||
             reply->code == CURLE_PEER_FAILED_VERIFICATION)
        remote_worker_record_failure(worker, heartbeat->generation, WORKER_REFUSED, reply->error);
    else if (reply->error)
        remote_worker_record_failure(worker, heartbeat->generation, WORKER_DOWN, reply->error);
    else if (!worker_capacity_read(message, &capacity, &error))
        remote_worker_record_failure(worker, heartbeat->generation, WORKER_REFUSED, error->message);
    else
        register_worker(heartbeat, &capacity, message);
}

static void on_release_reply(void *user, const HttpReply *reply)
{
    g_autofree ReleaseRequest *request = user;
    g_autoptr(GPtrArray) ids = request->ids;
    if (reply->error)
        remote_worker_restore_released_ids(request->worker, g_steal_pointer(&ids));
}

static void send_released_ids(RemoteWorker *worker)
{
    GString *json = g_string_new("{");
    ReleaseRequest *request = g_new(ReleaseRequest, 1);
    *request = (ReleaseRequest){worker, remote_worker_write_released_ids(worker, json)};
    http_client_send_request(worker->pool->client, &(HttpRequest){.peer = &worker->peer,
                                                                  .method = "POST",
                                                                  .path = PROTOCOL_PREFIX "/forget",
                                                                  .body = g_string_append_c(json, '}'),
                                                                  .timeout_seconds = RELEASE_TIMEOUT_SECONDS,
                                                                  .on_reply = on_release_reply,
                                                                  .user = request});
}

static void on_heartbeat_reply(void *user, const HttpReply *reply)
{
    g_autofree Heartbeat *heartbeat = user;
    RemoteWorker *worker = heartbeat->worker;
    Pool *pool = worker->pool;
    bool is_closing = g_atomic_int_get(&pool->is_closing);
    if (!is_closing)
        update_worker_state(heartbeat, reply);
    g_mutex_lock(&pool->lock);
    bool is_up = worker->state == WORKER_UP, has_released_ids = is_up && worker->released_ids->len > 0;
    bool is_last = is_closing || worker->state == WORKER_REMOVED || worker->is_quarantined;
    g_mutex_unlock(&pool->lock);
    if (has_released_ids)
        send_released_ids(worker);
    double backoff = reply->code == CURLE_ABORTED_BY_CALLBACK ? 0 : 1.5 * heartbeat->delay_seconds;
    if (!is_last)
        remote_worker_send_heartbeat(worker, is_up ? HEARTBEAT_SECONDS
                                                   : CLAMP(backoff, MIN_RETRY_SECONDS, HEARTBEAT_SECONDS));
}

void remote_worker_send_heartbeat(RemoteWorker *worker, double delay_seconds)
{
    Pool *pool = worker->pool;
    g_mutex_lock(&pool->lock);
    bool is_up = worker->state == WORKER_UP;
    Heartbeat *heartbeat = g_new(Heartbeat, 1);
    *heartbeat = (Heartbeat){worker, worker->generation, delay_seconds};
    g_mutex_unlock(&pool->lock);
    g_autofree char *path =
        g_strconcat(PROTOCOL_PREFIX "/capacity", is_up ? NULL : "?project=", pool->project_id, NULL);
    double timeout = pool->options.timeout_seconds;
    http_client_send_request(
        pool->client,
        &(HttpRequest){.peer = &worker->peer,
                       .method = "GET",
                       .path = path,
                       .delay_seconds = delay_seconds,
                       .timeout_seconds = is_up ? timeout : MIN(CONNECT_TIMEOUT_SECONDS, timeout),
                       .should_abort = should_abort_heartbeat,
                       .on_reply = on_heartbeat_reply,
                       .user = heartbeat});
}
