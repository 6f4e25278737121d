#include "executor/cluster/autoscaler.h"

#include "executor/cluster/worker_sizing.h"
#include "executor/remote/http_server.h"
#include "support/units.h"
#include "support/vformat.h"

/* The poll interval is shortest just after a submission, and increases while nothing changes. */
static const double TICK_SECONDS = 0.1, MIN_POLL_SECONDS = 0.2, MAX_POLL_SECONDS = 30;
/* The delay before a pending reason is logged, and how long each kind of failure is tolerated. */
static const double PENDING_NOTICE_SECONDS = 3, CONNECT_TIMEOUT_SECONDS = 60, API_TIMEOUT_SECONDS = 300,
                    CANCEL_TIMEOUT_SECONDS = 60;
enum { MAX_FAILED_STARTS = 3, MAX_SUBMISSIONS_PER_TICK = 8 };

typedef struct {
    WorkerAllocation allocation; /* must be first: ClusterOps receives pointers to it */
    RemoteWorker *connection;
    bool was_up; /* has reached WORKER_UP */
} ManagedWorker;

/* Consecutive API failures. Both times are 0 after a success. */
typedef struct {
    gint64 first_failure_time, last_failure_time;
} BackoffState;

typedef struct {
    Cluster *cluster;
    AutoscalerLimits limits;
    ExecutorContext context;
    const ExecutorOptions *options;
    Pool *pool;
    WorkerGroupConfig group_config;
    char *name, *token;
    GArray *nodes;
    WorkerSizing sizing;
    GThread *thread;

    /* Used only by the control thread. */
    GPtrArray *workers;
    GHashTable *logged_messages;
    unsigned submission_count, failed_start_count;
    bool is_cluster_full; /* a required worker is pending for lack of cluster capacity */
    BackoffState poll_backoff, submit_backoff;
    gint64 last_poll_time, last_change_time, last_demand_time, last_failed_start_time;
    gint64 last_usable_time; /* of the last API failure with a running or pending worker */

    GMutex lock; /* guards the fields below */
    GCond wakeup;
    GArray *demands;
    char *fatal_error; /* why no more workers can be allocated */
    bool has_mismatched_builtins, is_closing;
} Autoscaler;

static void managed_worker_free(gpointer data)
{
    WorkerAllocation *allocation = data;
    g_free(allocation->name);
    g_free(allocation->cluster_id);
    g_free(allocation->display_name);
    g_free(allocation->pending_reason);
    g_free(allocation->url);
    g_free(allocation->exit_reason);
    g_free(data);
}

/* Logs each distinct message only once. */
G_GNUC_PRINTF(2, 3) static void log_notice_once(Autoscaler *autoscaler, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    char *line = g_strconcat(autoscaler->options->name, ": ", text, NULL);
    if (g_hash_table_add(autoscaler->logged_messages, line))
        autoscaler->context.on_notice(autoscaler->context.user, line);
}

static void fail_permanently(Autoscaler *autoscaler, const char *reason)
{
    g_mutex_lock(&autoscaler->lock);
    replace_formatted_string(&autoscaler->fatal_error, "executor '%s' cannot allocate workers: %s",
                             autoscaler->options->name, reason);
    g_mutex_unlock(&autoscaler->lock);
    autoscaler->context.on_capacity_change(autoscaler->context.user);
}

static bool can_fit_any_demand(const ManagedWorker *worker, const GArray *demands)
{
    for (guint i = 0; i < demands->len; i++)
        if (resources_can_fit_task(&worker->allocation.size, &g_array_index(demands, Demand, i).needs))
            return true;
    return false;
}

/* A started worker must be discovered well before its lease expires. */
static double get_max_poll_seconds(const Autoscaler *autoscaler)
{
    return MIN(MAX_POLL_SECONDS, autoscaler->limits.lease_seconds / 4);
}

static bool is_backing_off(const Autoscaler *autoscaler, const BackoffState *backoff)
{
    return backoff->first_failure_time &&
           get_seconds_since(backoff->last_failure_time) <
               CLAMP(get_seconds_since(backoff->first_failure_time) / 2, 1, get_max_poll_seconds(autoscaler));
}

/* A pending worker counts only while polling the cluster succeeds. */
static bool has_usable_worker(const Autoscaler *autoscaler, const GArray *demands)
{
    for (guint i = 0; i < autoscaler->workers->len; i++) {
        const ManagedWorker *worker = autoscaler->workers->pdata[i];
        if ((worker->connection &&
             pool_get_worker_status(autoscaler->pool, worker->connection).job_count > 0) ||
            (!autoscaler->poll_backoff.first_failure_time && can_fit_any_demand(worker, demands)))
            return true;
    }
    return false;
}

/* Retries a transient `error` until API_TIMEOUT_SECONDS. Any other error is fatal, unless a usable worker
 * remains. `error` is NULL after a success. */
static void record_api_result(Autoscaler *autoscaler, BackoffState *backoff, const GError *error,
                              const GArray *demands)
{
    if (!error) {
        *backoff = (BackoffState){0};
        return;
    }
    bool is_first_failure = !backoff->first_failure_time;
    backoff->last_failure_time = g_get_monotonic_time();
    backoff->first_failure_time = is_first_failure ? backoff->last_failure_time : backoff->first_failure_time;
    if (has_usable_worker(autoscaler, demands))
        autoscaler->last_usable_time = backoff->last_failure_time;
    else if (!g_error_matches(error, XPFLOW_ERROR, ERROR_TRANSIENT) ||
             get_seconds_since(MAX(backoff->first_failure_time, autoscaler->last_usable_time)) >
                 API_TIMEOUT_SECONDS) {
        fail_permanently(autoscaler, error->message);
        return;
    }
    if (is_first_failure)
        log_notice_once(autoscaler, "%s; retrying", error->message);
}

static void release_worker(Autoscaler *autoscaler, guint index)
{
    autoscaler->cluster->ops->cancel_worker(autoscaler->cluster, autoscaler->workers->pdata[index],
                                            NULL); /* retried on exit */
    g_ptr_array_remove_index(autoscaler->workers, index);
    autoscaler->last_change_time = g_get_monotonic_time();
}

static void connect_worker(Autoscaler *autoscaler, ManagedWorker *worker)
{
    WorkerAddress address = autoscaler->cluster->address_template;
    g_autofree char *name =
        g_strconcat(autoscaler->options->name, " ", worker->allocation.display_name, NULL);
    address.url = worker->allocation.url;
    address.token = autoscaler->token;
    address.name = name;
    g_autoptr(GError) error = NULL;
    if (!(worker->connection = pool_add_worker(autoscaler->pool, &address, &error)))
        replace_formatted_string(&worker->allocation.exit_reason, "%s", error->message);
}

static char *format_resources(const Resources *resources)
{
    g_autofree char *memory = format_size(resources->memory);
    return g_strdup_printf("%u cpus, %u gpus and %s of memory", resources->cpus, resources->gpus, memory);
}

/* Planning continues with the worker's real size. A worker that is too small for every waiting task counts
 * as a failed start, so that the run fails instead of requesting such workers for ever. */
static void check_capacity(Autoscaler *autoscaler, ManagedWorker *worker, const Resources *capacity,
                           const GArray *demands)
{
    if (resources_can_fit_task(capacity, &worker->allocation.size))
        return;
    g_autofree char *actual = format_resources(capacity),
                    *requested = format_resources(&worker->allocation.size);
    g_autofree char *message = g_strdup_printf(
        "the worker offers %s, but %s were requested%s", actual, requested,
        capacity->gpus < worker->allocation.size.gpus
            ? "; a job's gpus must be listed in its CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES"
            : "");
    worker->allocation.size = *capacity;
    if (demands->len > 0 && !can_fit_any_demand(worker, demands) &&
        pool_remove_idle_worker(autoscaler->pool, worker->connection))
        replace_formatted_string(&worker->allocation.exit_reason, "%s", message);
    else
        log_notice_once(autoscaler, "%s", message);
}

static void check_health(Autoscaler *autoscaler, ManagedWorker *worker, const GArray *demands)
{
    WorkerStatus status = pool_get_worker_status(autoscaler->pool, worker->connection);
    if (status.state == WORKER_UP || status.state == WORKER_DOWN) {
        check_capacity(autoscaler, worker, &status.capacity, demands);
        worker->was_up |= !worker->allocation.exit_reason;
    }
    worker->allocation.is_unresponsive = status.state != WORKER_UP && *status.error;
    if (status.state == WORKER_UP && autoscaler->options->builtins_version && !status.runs_builtins) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&autoscaler->lock);
        autoscaler->has_mismatched_builtins = true;
    }
    if (status.state == WORKER_REFUSED ||
        (status.state == WORKER_CONNECTING && status.seconds_in_state > CONNECT_TIMEOUT_SECONDS))
        replace_formatted_string(&worker->allocation.exit_reason, "the worker started but is unusable: %s",
                                 status.error);
    else if (status.state == WORKER_DOWN &&
             status.seconds_in_state > autoscaler->options->worker_timeout_seconds)
        replace_formatted_string(&worker->allocation.exit_reason, "the worker stopped responding");
}

static void handle_worker_exit(Autoscaler *autoscaler, const ManagedWorker *worker)
{
    g_autofree char *reason =
        g_strdup_printf("%s ended: %s", worker->allocation.display_name, worker->allocation.exit_reason);
    if (worker->connection)
        pool_remove_worker(autoscaler->pool, worker->connection, reason);
    autoscaler->failed_start_count = worker->was_up ? 0 : autoscaler->failed_start_count + 1;
    autoscaler->last_failed_start_time = g_get_monotonic_time();
    bool has_started_worker = false;
    for (guint i = 0; i < autoscaler->workers->len; i++)
        has_started_worker |= ((const ManagedWorker *)autoscaler->workers->pdata[i])->was_up;
    if (autoscaler->failed_start_count >= MAX_FAILED_STARTS && !has_started_worker)
        fail_permanently(autoscaler, reason);
    else if (autoscaler->failed_start_count <= 1)
        log_notice_once(autoscaler, "%s; requesting another worker", reason);
}

/* Returns true if `worker` can be released: it has exceeded the idle timeout, or blocks the allocation of a
 * worker of another size. */
static bool try_scale_down(const Autoscaler *autoscaler, const ManagedWorker *worker, const GArray *demands)
{
    if (can_fit_any_demand(worker, demands))
        return false;
    bool is_blocking_demand =
        demands->len > 0 &&
        (autoscaler->workers->len >= autoscaler->limits.max_workers || autoscaler->is_cluster_full);
    if (!worker->connection)
        return (demands->len > 0 && autoscaler->workers->len >= autoscaler->limits.max_workers) ||
               get_seconds_since(autoscaler->last_demand_time) > autoscaler->limits.idle_timeout_seconds;
    double idle_seconds = pool_get_worker_status(autoscaler->pool, worker->connection).idle_seconds;
    return idle_seconds > (is_blocking_demand ? TICK_SECONDS : autoscaler->limits.idle_timeout_seconds) &&
           pool_remove_idle_worker(autoscaler->pool, worker->connection);
}

/* A cluster reports a cancelled job or a deleted pod as ended while the worker still delivers checkpoints. */
static bool is_delivering_checkpoints(const Autoscaler *autoscaler, const ManagedWorker *worker)
{
    if (!worker->allocation.exit_reason || !worker->connection)
        return false;
    WorkerStatus status = pool_get_worker_status(autoscaler->pool, worker->connection);
    return status.state == WORKER_UP && status.checkpoint_job_count > 0;
}

static void update_workers(Autoscaler *autoscaler, const GArray *demands)
{
    bool is_cluster_full = autoscaler->submit_backoff.first_failure_time;
    for (guint i = autoscaler->workers->len; i-- > 0;) {
        ManagedWorker *worker = autoscaler->workers->pdata[i];
        if (is_delivering_checkpoints(autoscaler, worker))
            continue;
        if (!worker->allocation.exit_reason && worker->allocation.url && !worker->connection)
            connect_worker(autoscaler, worker);
        if (!worker->allocation.exit_reason && worker->connection)
            check_health(autoscaler, worker, demands);
        if (worker->allocation.exit_reason)
            handle_worker_exit(autoscaler, worker);
        if (worker->allocation.exit_reason || try_scale_down(autoscaler, worker, demands)) {
            release_worker(autoscaler, i);
            autoscaler->submit_backoff = (BackoffState){0}; /* the freed capacity may allow a submission */
        } else if (!worker->connection && worker->allocation.pending_reason &&
                   get_seconds_since(worker->allocation.request_time) > PENDING_NOTICE_SECONDS) {
            log_notice_once(autoscaler, "a worker is waiting: %s", worker->allocation.pending_reason);
            is_cluster_full |= can_fit_any_demand(worker, demands);
        }
    }
    autoscaler->is_cluster_full = is_cluster_full;
}

static bool scale_up(Autoscaler *autoscaler, const GArray *demands, GError **err)
{
    g_autoptr(GArray) available_sizes = g_array_new(FALSE, FALSE, sizeof(Resources));
    for (guint i = 0; i < autoscaler->workers->len; i++) {
        const ManagedWorker *worker = autoscaler->workers->pdata[i];
        if (!worker->was_up || pool_get_worker_status(autoscaler->pool, worker->connection).job_count == 0)
            g_array_append_val(available_sizes, worker->allocation.size);
    }
    g_autoptr(GArray) sizes = worker_sizing_plan_workers(
        &autoscaler->sizing, demands, available_sizes,
        MIN(autoscaler->limits.max_workers - autoscaler->workers->len, MAX_SUBMISSIONS_PER_TICK));
    for (guint i = 0; i < sizes->len; i++) {
        ManagedWorker *worker = g_new(ManagedWorker, 1);
        *worker = (ManagedWorker){
            .allocation = {.name = g_strdup_printf("%s-%u", autoscaler->name, ++autoscaler->submission_count),
                           .size = g_array_index(sizes, Resources, i),
                           .request_time = autoscaler->last_change_time = g_get_monotonic_time()}};
        g_ptr_array_add(autoscaler->workers, worker);
        if (!autoscaler->cluster->ops->submit_worker(autoscaler->cluster, &autoscaler->group_config,
                                                     &worker->allocation, err)) {
            release_worker(autoscaler, autoscaler->workers->len - 1);
            return false;
        }
    }
    return true;
}

static bool should_poll(const Autoscaler *autoscaler)
{
    if (autoscaler->poll_backoff.first_failure_time)
        return !is_backing_off(autoscaler, &autoscaler->poll_backoff);
    bool has_pending_worker = false;
    for (guint i = 0; i < autoscaler->workers->len; i++) {
        const ManagedWorker *worker = autoscaler->workers->pdata[i];
        has_pending_worker |= !worker->connection ||
                              pool_get_worker_status(autoscaler->pool, worker->connection).state != WORKER_UP;
    }
    double interval_seconds = has_pending_worker ? CLAMP(get_seconds_since(autoscaler->last_change_time) / 10,
                                                         MIN_POLL_SECONDS, get_max_poll_seconds(autoscaler))
                                                 : MAX_POLL_SECONDS;
    return autoscaler->workers->len > 0 && (autoscaler->cluster->has_watch ||
                                            get_seconds_since(autoscaler->last_poll_time) > interval_seconds);
}

/* After MAX_FAILED_STARTS, the delay between submissions increases with each failed start. */
static bool should_submit(const Autoscaler *autoscaler)
{
    return !autoscaler->poll_backoff.first_failure_time &&
           !is_backing_off(autoscaler, &autoscaler->submit_backoff) &&
           (autoscaler->failed_start_count < MAX_FAILED_STARTS ||
            get_seconds_since(autoscaler->last_failed_start_time) >
                MIN(2.0 * autoscaler->failed_start_count, MAX_POLL_SECONDS));
}

static void reconcile_workers(Autoscaler *autoscaler, const GArray *demands)
{
    autoscaler->last_demand_time = demands->len ? g_get_monotonic_time() : autoscaler->last_demand_time;
    g_autoptr(GError) poll_error = NULL, submit_error = NULL;
    if (should_poll(autoscaler)) {
        autoscaler->cluster->ops->poll_workers(autoscaler->cluster, &autoscaler->group_config,
                                               autoscaler->workers, &poll_error);
        autoscaler->last_poll_time = g_get_monotonic_time();
        record_api_result(autoscaler, &autoscaler->poll_backoff, poll_error, demands);
    }
    update_workers(autoscaler, demands);
    if (!autoscaler->fatal_error && should_submit(autoscaler)) { /* only this thread writes it */
        scale_up(autoscaler, demands, &submit_error);
        record_api_result(autoscaler, &autoscaler->submit_backoff, submit_error, demands);
    }
}

static gpointer run_control_loop(gpointer data)
{
    Autoscaler *autoscaler = data;
    g_mutex_lock(&autoscaler->lock);
    while (!autoscaler->is_closing) {
        g_autoptr(GArray) demands = g_array_copy(autoscaler->demands);
        g_mutex_unlock(&autoscaler->lock);
        reconcile_workers(autoscaler, demands);
        g_mutex_lock(&autoscaler->lock);
        if (!autoscaler->is_closing)
            g_cond_wait_until(&autoscaler->wakeup, &autoscaler->lock,
                              g_get_monotonic_time() + (gint64)(TICK_SECONDS * G_USEC_PER_SEC));
    }
    g_mutex_unlock(&autoscaler->lock);
    return NULL;
}

static bool autoscaler_can_fit(void *user, const Resources *needs, bool is_builtin, GError **err)
{
    Autoscaler *autoscaler = user;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&autoscaler->lock);
    if (autoscaler->fatal_error)
        return fail(err, "%s", autoscaler->fatal_error);
    if (is_builtin && autoscaler->has_mismatched_builtins)
        return fail(
            err,
            "the built-in tasks of %s's workers differ from the coordinator's; install the same xpflow there",
            autoscaler->options->name);
    return worker_sizing_can_fit(&autoscaler->sizing, needs, err) ||
           fail_with_context(err, "on %s", autoscaler->options->name);
}

static void autoscaler_set_demand(void *user, const Demand *demands, size_t count)
{
    Autoscaler *autoscaler = user;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&autoscaler->lock);
    g_array_append_vals(g_array_set_size(autoscaler->demands, 0), demands, (guint)count);
}

static void cancel_all_workers(Autoscaler *autoscaler)
{
    g_autoptr(GError) error = NULL;
    bool are_all_deleted = autoscaler->submission_count == 0;
    for (gint64 start_time = g_get_monotonic_time();
         !are_all_deleted && get_seconds_since(start_time) < CANCEL_TIMEOUT_SECONDS;) {
        g_clear_error(&error);
        if (!autoscaler->cluster->ops->cancel_all_workers(autoscaler->cluster, &autoscaler->group_config,
                                                          &are_all_deleted, &error) &&
            !g_error_matches(error, XPFLOW_ERROR, ERROR_TRANSIENT))
            break;
        g_usleep(are_all_deleted
                     ? 0
                     : (gulong)(CLAMP(get_seconds_since(start_time) / 10, TICK_SECONDS, MAX_POLL_SECONDS) *
                                G_USEC_PER_SEC));
    }
    if (!are_all_deleted && !autoscaler->fatal_error)
        log_notice_once(autoscaler,
                        "some workers of %s have not exited (%s); their lease expires within %.0f s",
                        autoscaler->name, error ? error->message : "they are still stopping",
                        autoscaler->limits.lease_seconds);
}

static void autoscaler_close(void *user)
{
    Autoscaler *autoscaler = user;
    g_mutex_lock(&autoscaler->lock);
    autoscaler->is_closing = true;
    g_cond_signal(&autoscaler->wakeup);
    g_mutex_unlock(&autoscaler->lock);
    g_thread_join(autoscaler->thread);
    for (guint i = 0; i < autoscaler->workers->len; i++)
        if (((ManagedWorker *)autoscaler->workers->pdata[i])->connection)
            pool_remove_worker(autoscaler->pool, ((ManagedWorker *)autoscaler->workers->pdata[i])->connection,
                               "the run has finished");
    cancel_all_workers(autoscaler);
}

static void autoscaler_free(void *user)
{
    Autoscaler *autoscaler = user;
    autoscaler->cluster->ops->destroy(autoscaler->cluster);
    g_ptr_array_unref(autoscaler->workers);
    g_hash_table_unref(autoscaler->logged_messages);
    g_array_unref(autoscaler->nodes);
    g_array_unref(autoscaler->demands);
    g_free(autoscaler->fatal_error);
    g_free(autoscaler->name);
    g_free(autoscaler->token);
    g_free(autoscaler);
}

Executor *autoscaler_open(Cluster *cluster, const AutoscalerLimits *limits, const ExecutorContext *context,
                          const ExecutorOptions *options, GError **err)
{
    g_autofree char *random_hex = http_token_new();
    Autoscaler *autoscaler = g_new(Autoscaler, 1);
    *autoscaler =
        (Autoscaler){.cluster = cluster,
                     .limits = *limits,
                     .context = *context,
                     .options = options,
                     .name = g_strdup_printf("xpflow-%.10s", random_hex),
                     .token = http_token_new(),
                     .nodes = g_array_new(FALSE, FALSE, sizeof(Resources)),
                     .workers = g_ptr_array_new_with_free_func(managed_worker_free),
                     .logged_messages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .demands = g_array_new(FALSE, FALSE, sizeof(Demand))};
    autoscaler->group_config = (WorkerGroupConfig){autoscaler->name, autoscaler->token, limits->lease_seconds,
                                                   limits->time_limit_seconds};
    autoscaler->sizing = (WorkerSizing){limits->default_size, autoscaler->nodes};
    autoscaler->sizing.default_size.cpus =
        limits->default_size.cpus ? limits->default_size.cpus : cluster->default_cpus;
    if (!cluster->ops->list_nodes(cluster, limits->max_size.cpus ? NULL : autoscaler->nodes, err)) {
        error_add_context(err, "for --executor %s", options->name);
        autoscaler_free(autoscaler);
        return NULL;
    }
    if (limits->max_size.cpus)
        g_array_append_val(autoscaler->nodes, limits->max_size);
    autoscaler->pool = pool_new(context, &(PoolOptions){.builtins_version = options->builtins_version,
                                                        .timeout_seconds = options->worker_timeout_seconds,
                                                        .autoscaler = {.can_fit = autoscaler_can_fit,
                                                                       .set_demand = autoscaler_set_demand,
                                                                       .close = autoscaler_close,
                                                                       .free = autoscaler_free,
                                                                       .user = autoscaler}});
    autoscaler->thread = g_thread_new("fleet", run_control_loop, autoscaler);
    return pool_get_executor(autoscaler->pool);
}
