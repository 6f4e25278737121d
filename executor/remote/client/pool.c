#include "executor/remote/client/pool.h"

#include "executor/local/capacity.h"
#include "executor/remote/client/remote_attempt.h"
#include "executor/remote/client/worker_connection.h"
#include "executor/remote/client/worker_selection.h"
#include "executor/remote/http_server.h"
#include "support/units.h"

/* How long a run waits for its first worker, and for the others once one is up. */
enum { FIRST_WORKER_TIMEOUT_US = 3 * G_USEC_PER_SEC, OTHER_WORKERS_TIMEOUT_US = G_USEC_PER_SEC };
/* A job that fits only on a lost worker waits for this multiple of the pool's timeout. */
enum { RECOVERY_TIMEOUT_FACTOR = 2 };

static bool worker_can_fit(const RemoteWorker *worker, const Resources *needs, bool is_builtin, GError **err)
{
    bool may_recover =
        worker->state == WORKER_DOWN && get_seconds_since(worker->state_start_time) <
                                            RECOVERY_TIMEOUT_FACTOR * worker->pool->options.timeout_seconds;
    if (!worker->is_probed)
        return true;
    if (worker->state != WORKER_UP && !may_recover)
        return fail(err, "%s", worker->error);
    if (is_builtin && !worker->runs_builtins)
        return fail(
            err,
            "the worker's built-in tasks differ from the coordinator's; install the same xpflow on both");
    return resources_check_fit(&worker->capacity, needs, err);
}

static bool pool_can_fit(Executor *self, const Resources *needs, bool is_builtin, GError **err)
{
    Pool *pool = (Pool *)self;
    const AutoscalerHooks *autoscaler = &pool->options.autoscaler;
    if (autoscaler->can_fit)
        return autoscaler->can_fit(autoscaler->user, needs, is_builtin, err);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    for (guint i = 0; i < pool->workers->len; i++)
        if (worker_can_fit(pool->workers->pdata[i], needs, is_builtin, NULL))
            return true;
    error_set(err, ERROR_INPUT, "no worker can run the task");
    for (guint i = 0; i < pool->workers->len; i++) {
        const RemoteWorker *worker = pool->workers->pdata[i];
        g_autoptr(GError) reason = NULL;
        if (!worker_can_fit(worker, needs, is_builtin, &reason))
            error_add_context(err, "%s: %s", worker->name, reason->message);
    }
    return false;
}

static uint32_t pool_get_available_cpus(Executor *self, const Resources *needs, bool is_builtin)
{
    Pool *pool = (Pool *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    return get_max_available_cpus(pool, needs, is_builtin);
}

/* A detached attempt that `job` cannot use is released, as no other job has its key. */
static const DetachedAttempt *find_detached_attempt(Pool *pool, const Job *job)
{
    const DetachedAttempt *detached = g_hash_table_lookup(pool->detached_attempts, &job->key);
    if (!detached || (detached->worker->state == WORKER_UP && !job->must_restart))
        return detached;
    g_ptr_array_add(detached->worker->released_ids, g_strdup(detached->id));
    g_hash_table_remove(pool->detached_attempts, detached);
    return NULL;
}

static bool pool_has_detached_attempt(Executor *self, const Job *job)
{
    Pool *pool = (Pool *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    return find_detached_attempt(pool, job);
}

static void pool_start_job(Executor *self, const Job *job)
{
    Pool *pool = (Pool *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    const DetachedAttempt *detached = find_detached_attempt(pool, job);
    remote_attempt_start(pool, job, detached);
    if (detached)
        g_hash_table_remove(pool->detached_attempts, detached);
}

static void pool_cancel_job(Executor *self, const Job *job)
{
    Pool *pool = (Pool *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    RemoteAttempt *attempt = g_hash_table_lookup(pool->attempts, job);
    if (attempt)
        remote_attempt_cancel(attempt);
}

static const char *pool_get_assigned_worker(Executor *self, const Job *job)
{
    Pool *pool = (Pool *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    const RemoteAttempt *attempt = g_hash_table_lookup(pool->attempts, job);
    const RemoteWorker *worker = attempt ? remote_attempt_get_worker(attempt) : NULL;
    return worker ? g_intern_string(worker->name) : NULL;
}

static void pool_set_demand(Executor *self, const Demand *demands, size_t count)
{
    Pool *pool = (Pool *)self;
    const AutoscalerHooks *autoscaler = &pool->options.autoscaler;
    g_mutex_lock(&pool->lock);
    pool->queued_job_count = 0;
    for (size_t i = 0; i < count; i++)
        pool->queued_job_count += demands[i].count;
    g_mutex_unlock(&pool->lock);
    if (autoscaler->set_demand)
        autoscaler->set_demand(autoscaler->user, demands, count);
}

static void pool_record_project_change(Executor *self)
{
    g_atomic_int_inc(&((Pool *)self)->project_generation);
    g_atomic_int_inc(&((Pool *)self)->project_change_count);
}

static void pool_destroy(Executor *self)
{
    Pool *pool = (Pool *)self;
    const AutoscalerHooks *autoscaler = &pool->options.autoscaler;
    if (autoscaler->close)
        autoscaler->close(autoscaler->user);
    g_atomic_int_set(&pool->is_closing, TRUE);
    http_client_free(pool->client);
    artifact_provider_free(pool->artifacts);
    if (autoscaler->free)
        autoscaler->free(autoscaler->user);
    g_ptr_array_unref(pool->workers);
    g_hash_table_unref(pool->attempts);
    g_hash_table_unref(pool->large_blobs);
    g_hash_table_unref(pool->detached_attempts);
    g_hash_table_unref(pool->disclosed_paths);
    g_hash_table_unref(pool->mapped_sets);
    g_hash_table_unref(pool->warned_paths);
    g_string_chunk_free(pool->strings);
    g_free(pool);
}

static GHashTable *create_digest_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, free_value);
}

Pool *pool_new(const ExecutorContext *context, const PoolOptions *options)
{
    static const ExecutorOps ops = {.can_fit = pool_can_fit,
                                    .get_available_cpus = pool_get_available_cpus,
                                    .start_job = pool_start_job,
                                    .cancel_job = pool_cancel_job,
                                    .set_demand = pool_set_demand,
                                    .has_detached_attempt = pool_has_detached_attempt,
                                    .get_assigned_worker = pool_get_assigned_worker,
                                    .record_project_change = pool_record_project_change,
                                    .destroy = pool_destroy};
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){.executor = {.ops = &ops, .can_autoscale = options->autoscaler.set_demand != NULL},
                   .context = *context,
                   .options = *options,
                   .client = http_client_new(),
                   .workers = g_ptr_array_new_with_free_func((GDestroyNotify)remote_worker_free),
                   .attempts = g_hash_table_new(NULL, NULL),
                   .large_blobs = create_digest_table(NULL),
                   .detached_attempts = create_digest_table(NULL),
                   .disclosed_paths = create_digest_table(g_free),
                   .mapped_sets = create_digest_table((GDestroyNotify)mapped_dependencies_unref),
                   .warned_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .strings = g_string_chunk_new(256)};
    pool->artifacts = artifact_provider_new(&pool->context);
    g_autofree char *location = g_strconcat(g_get_host_name(), ":", context->root, NULL);
    g_autofree char *session_id = http_token_new();
    Digest project_id = compute_digest(location, strlen(location));
    g_strlcpy(pool->project_id, digest_format_hex(&project_id).text, sizeof pool->project_id);
    g_strlcpy(pool->session_id, session_id, sizeof pool->session_id);
    return pool;
}

Executor *pool_get_executor(Pool *pool)
{
    return &pool->executor;
}

RemoteWorker *pool_add_worker(Pool *pool, const WorkerAddress *address, GError **err)
{
    HttpPeer peer = {0};
    bool is_valid = protocol_is_valid_token(address->token) ||
                    fail(err, "a token is one line of printable ASCII, with no space at either end");
    if (!is_valid || !http_peer_init(&peer, address->url, NULL, err)) {
        http_peer_clear(&peer);
        return NULL;
    }
    http_peer_add_header(&peer, PROTOCOL_TOKEN_HEADER, address->token);
    for (const char *const *header = address->headers; header && *header; header++)
        peer.headers = curl_slist_append(peer.headers, *header);
    peer.configure_request = address->configure_request;
    peer.user = address->user;
    RemoteWorker *worker = remote_worker_new(pool, &peer, address->name ? address->name : peer.url);
    g_mutex_lock(&pool->lock);
    pool->is_starting = !pool->options.autoscaler.set_demand;
    g_ptr_array_add(pool->workers, worker);
    g_mutex_unlock(&pool->lock);
    remote_worker_send_heartbeat(worker, 0);
    return worker;
}

void pool_remove_worker(Pool *pool, RemoteWorker *worker, const char *reason)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    remote_worker_set_state(worker, WORKER_REMOVED, reason);
}

bool pool_remove_idle_worker(Pool *pool, RemoteWorker *worker)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    if (worker->job_count == 0)
        remote_worker_set_state(worker, WORKER_REMOVED, "the worker was released");
    return worker->job_count == 0;
}

static guint count_workers(const Pool *pool, WorkerState state)
{
    guint count = 0;
    for (guint i = 0; i < pool->workers->len; i++)
        count += ((const RemoteWorker *)pool->workers->pdata[i])->state == state;
    return count;
}

bool pool_wait_for_workers(Pool *pool, GError **err)
{
    g_mutex_lock(&pool->lock);
    gint64 start_time = g_get_monotonic_time();
    while (count_workers(pool, WORKER_CONNECTING) > 0 && count_workers(pool, WORKER_REFUSED) == 0 &&
           g_cond_wait_until(&pool->worker_state_changed, &pool->lock,
                             start_time + (count_workers(pool, WORKER_UP) ? OTHER_WORKERS_TIMEOUT_US
                                                                          : FIRST_WORKER_TIMEOUT_US)))
        continue;
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    bool is_accepted = true;
    for (guint i = 0; is_accepted && i < pool->workers->len; i++) {
        const RemoteWorker *worker = pool->workers->pdata[i];
        if (worker->state == WORKER_REFUSED)
            is_accepted = fail(err, "cannot use the worker %s: %s", worker->name, worker->error);
        else if (worker->state != WORKER_UP)
            g_ptr_array_add(notices, g_strdup_printf("the worker %s is not reachable yet: %s", worker->name,
                                                     worker->error ? worker->error : "no response"));
    }
    pool->is_starting = !is_accepted;
    g_mutex_unlock(&pool->lock);
    for (guint i = 0; is_accepted && i < notices->len; i++)
        pool_report_notice(pool, "%s", (const char *)notices->pdata[i]);
    return is_accepted;
}

WorkerStatus pool_get_worker_status(Pool *pool, const RemoteWorker *worker)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    bool is_idle = worker->is_probed && worker->job_count == 0;
    WorkerStatus status = {
        .state = worker->state,
        .seconds_in_state = get_seconds_since(worker->state_start_time),
        .capacity = worker->capacity,
        .job_count = worker->job_count,
        .checkpoint_job_count = worker->checkpoint_job_count,
        .idle_seconds =
            is_idle ? get_seconds_since(MAX(worker->idle_start_time, worker->state_start_time)) : 0,
        .runs_builtins = worker->runs_builtins};
    g_strlcpy(status.error, worker->error ? worker->error : "", sizeof status.error);
    return status;
}
