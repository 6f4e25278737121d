#include "executor/remote/worker/worker.h"

#include "executor/remote/tls_server.h"
#include "executor/remote/worker/routes.h"
#include "support/files.h"
#include "support/install_path.h"
#include "support/subprocess.h"
#include "support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Named for the version of its layout. */
#define WORKER_DIRECTORY "xpflow-worker-1"

enum {
    TICK_US = 50000,
    TICKS_PER_SECOND = G_USEC_PER_SEC / TICK_US,
    LOCK_TIMEOUT_TICKS = 3 * TICKS_PER_SECOND,
    EXTRA_CONNECTION_COUNT = 512,
    SNAPSHOT_TRANSFER_SECONDS = 30, /* before a time limit, in addition to the grace period */
    /* While stopping: a coordinator sends a request at least every three seconds, but does not poll an
     * attempt during a download. */
    COORDINATOR_TIMEOUT_TICKS = 5 * TICKS_PER_SECOND,
    MAX_DOWNLOAD_SECONDS = 600,
    MIRROR_SIZE_DIVISOR = 4, /* all mirrors together retain the store's size divided by this */
};

typedef struct {
    char *directory, *token, *initial_directory;
    json_t *builtins; /* the reply of `xpflow-task --resolve` */
    int lock_fd;
    TlsServer server;
    Service service;
} Worker;

static void worker_clear(Worker *worker)
{
    if (worker->service.attempts)
        attempt_table_stop(worker->service.attempts);
    tls_server_clear(&worker->server);
    g_clear_pointer(&worker->service.attempts, attempt_table_free);
    blob_cache_close(worker->service.blob_cache);
    fd_clear(&worker->lock_fd);
    free(worker->directory);
    g_free(worker->token);
    json_decref(worker->builtins);
    g_free(worker->initial_directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Worker, worker_clear)

/* The tasks of a killed worker hold its lock briefly, until they exit. */
static bool lock_directory(Worker *worker, const char *base_directory, GError **err)
{
    g_autofree char *path = g_build_filename(worker->directory, "lock", NULL);
    if ((worker->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fail_input_errno(err, "cannot write %s", path);
    for (int retry_count = 0; fcntl(worker->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0;
         retry_count++) {
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(err, "cannot lock %s", path);
        if (retry_count == LOCK_TIMEOUT_TICKS)
            return fail(err, "another worker is using %s; give each its own --dir", base_directory);
        g_usleep(TICK_US);
    }
    return true;
}

static bool open_directory(Worker *worker, const char *base_directory, GError **err)
{
    g_autofree char *worker_directory = g_build_filename(base_directory, WORKER_DIRECTORY, NULL);
    if (g_mkdir_with_parents(worker_directory, 0700) != 0 ||
        !(worker->directory = realpath(worker_directory, NULL)))
        return fail_input_errno(err, "cannot create the directory %s", worker_directory);
    /* Only this mode protects the store, the mirrors and the logs from other users. */
    if (chmod(worker->directory, 0700) != 0)
        return fail_input_errno(err, "cannot make the directory %s private", worker_directory);
    g_autofree char *slots = g_build_filename(worker->directory, "slots", NULL);
    g_autofree char *logs = g_build_filename(worker->directory, "logs", NULL);
    g_autofree char *ignore = g_build_filename(worker->directory, ".gitignore", NULL);
    return lock_directory(worker, base_directory, err) && files_remove(slots, err) &&
           files_remove(logs, err) && files_write(ignore, "*\n", 2, err);
}

static json_t *query_builtins(void)
{
    g_autofree char *program = resolve_install_path("bin/xpflow-task");
    g_autofree char *reply =
        subprocess_capture_output((const char *const[]){program, "--resolve", NULL}, "[]", NULL);
    return reply ? json_loads(reply, 0, NULL) : NULL;
}

static uint64_t get_default_store_size(const char *directory)
{
    struct statvfs disk;
    return statvfs(directory, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize / 2 : 0;
}

static void open_service(Worker *worker, const WorkerOptions *options)
{
    const Capacity *capacity = &options->capacity;
    g_autofree char *store = g_build_filename(worker->directory, "store", NULL);
    uint64_t max_store_size =
        options->store_size ? options->store_size : get_default_store_size(worker->directory);
    worker->token = options->token ? g_strdup(options->token) : http_token_new();
    worker->builtins = query_builtins();
    const char *builtins_version = json_string_value(json_object_get(worker->builtins, "version"));
    worker->initial_directory = getcwd(NULL, 0);
    worker->service =
        (Service){.token = worker->token,
                  .capacity = {{capacity->cpus, g_strv_length(capacity->gpus), capacity->memory},
                               max_store_size,
                               g_get_host_name(),
                               XPFLOW_VERSION,
                               builtins_version ? builtins_version : "",
                               false},
                  .blob_cache = blob_cache_open(store, max_store_size)};
    worker->service.attempts = attempt_table_new(&(AttemptTableOptions){
        .directory = worker->directory,
        .xperimentor_root = worker->initial_directory ? worker->initial_directory : worker->directory,
        .builtin_versions = json_object_get(worker->builtins, "versions"),
        .capacity = capacity,
        .blob_cache = worker->service.blob_cache,
        .max_mirror_bytes = max_store_size / MIRROR_SIZE_DIVISOR / capacity->cpus,
        .lock_fd = worker->lock_fd,
        .is_interrupted = options->is_interrupted});
}

/* A task keeps at least half of a short time limit. */
static bool is_time_limit_near(Worker *worker, const WorkerOptions *options, gint64 start_time)
{
    double limit = options->time_limit_seconds, elapsed = get_seconds_since(start_time);
    double grace_seconds = limit > 0 && elapsed >= limit / 2
                               ? attempt_table_get_max_checkpoint_grace(worker->service.attempts)
                               : -1;
    return grace_seconds >= 0 && elapsed >= limit - grace_seconds - SNAPSHOT_TRANSFER_SECONDS;
}

static void run_maintenance_loop(Worker *worker, const WorkerOptions *options)
{
    gint last_activity = 0;
    gint64 start_time = g_get_monotonic_time();
    bool is_stopping = false;
    for (uint64_t ticks = 1, idle_ticks = 0;; ticks++) {
        is_stopping =
            is_stopping || options->is_interrupted(NULL) || is_time_limit_near(worker, options, start_time);
        if (is_stopping &&
            attempt_table_drain_checkpoints(
                worker->service.attempts, idle_ticks < COORDINATOR_TIMEOUT_TICKS ? MAX_DOWNLOAD_SECONDS : 0))
            return;
        g_usleep(TICK_US);
        gint activity = g_atomic_int_get(&worker->service.activity_count);
        idle_ticks = activity == last_activity ? idle_ticks + 1 : 0;
        last_activity = activity;
        if (options->lease_seconds > 0 && (double)idle_ticks > options->lease_seconds * TICKS_PER_SECOND)
            return;
        if (ticks % TICKS_PER_SECOND == 0)
            attempt_table_evict_abandoned(worker->service.attempts);
    }
}

bool worker_serve(const WorkerOptions *options, GError **err)
{
    g_auto(Worker) worker = {.lock_fd = -1, .server.listener.socket = -1};
    if (options->token && !protocol_is_valid_token(options->token))
        return fail(err, "a token is one line of printable ASCII, with no space at either end");
    if (!open_directory(&worker, options->directory, err))
        return false;
    g_autofree char *key_path = g_build_filename(worker.directory, "key.pem", NULL);
    if (!tls_server_listen(&worker.server, &options->server, PROTOCOL_DEFAULT_PORT, key_path, err))
        return false;
    open_service(&worker, options);
    RequestHandlers handlers = {routes_handle_request, routes_finish_request, &worker.service,
                                EXTRA_CONNECTION_COUNT + 2 * options->capacity.cpus};
    if (!tls_server_start(&worker.server, &handlers, err) ||
        !options->on_listening(options->user, &worker.server.address, options->token ? NULL : worker.token,
                               err))
        return false;
    run_maintenance_loop(&worker, options);
    return true;
}
