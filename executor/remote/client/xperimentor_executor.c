/* xperimentor_executor.c: runs commands on Xperimentor's Task Executor (Dias, 2019). Its protocol transfers
 * no files and reports no dependencies, so its results are never cached. */
#include "executor/local/log_file.h"
#include "executor/remote/client/http_client.h"
#include "executor/remote/executor_factory.h"
#include "executor/remote/protocol/protocol.h"
#include "support/files.h"
#include "support/json_writer.h"
#include "support/shell_quote.h"
#include "support/units.h"

static const double CHECK_TIMEOUT_SECONDS = 10;

typedef struct {
    Executor executor;
    ExecutorContext context;
    HttpPeer peer;
    HttpClient *client;
    uint32_t slot_count;
    GMutex lock;
    GHashTable *calls; /* by job */
} XperimentorExecutor;

typedef struct {
    XperimentorExecutor *executor;
    const Job *job;
    double start_time;
    gint is_cancelled;
} RunCall;

static bool can_fit_job(Executor *self G_GNUC_UNUSED, const Resources *needs G_GNUC_UNUSED, bool is_builtin,
                        GError **err)
{
    return !is_builtin || fail(err, "a Task Executor runs only commands; use --worker for built-in tasks");
}

static uint32_t get_available_cpus(Executor *self, const Resources *needs G_GNUC_UNUSED, bool is_builtin)
{
    XperimentorExecutor *executor = (XperimentorExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&executor->lock);
    return is_builtin ? 0 : executor->slot_count - g_hash_table_size(executor->calls);
}

static void finish_call(RunCall *call, JobResult *job_result)
{
    XperimentorExecutor *executor = call->executor;
    const Job *job = call->job;
    job_result->executor = g_strdup("task-executor");
    job_result->host = g_strdup(executor->peer.url);
    job_result->uncacheable_reason =
        g_strdup("the task ran on a Task Executor, which does not report the files that a command reads");
    job_result->outputs = g_bytes_new(NULL, 0);
    job_result->start_time = call->start_time;
    job_result->seconds = get_unix_seconds() - call->start_time;
    g_mutex_lock(&executor->lock);
    g_hash_table_remove(executor->calls, job);
    g_mutex_unlock(&executor->lock);
    executor->context.on_job_done(executor->context.user, job, job_result);
}

static bool write_log(const Job *job, bool is_stderr, const json_t *text)
{
    LogFile log = log_file_open(job, is_stderr);
    log_file_write(&log, json_string_value(text), json_string_length(text));
    return log_file_close(&log);
}

static void read_reply(const RunCall *call, const HttpReply *reply, JobResult *job_result)
{
    json_auto_t *json = json_loadb(reply->body->str, reply->body->len, JSON_ALLOW_NUL, NULL);
    const json_t *code = json_object_get(json, "return_code");
    if (!json_is_integer(code)) {
        job_result_set_failure(job_result, JOB_FAILED, "the Task Executor's reply has no return_code");
        return;
    }
    /* Python reports a fatal signal as its negated number. */
    json_int_t status = CLAMP(json_integer_value(code), -127, UINT8_MAX);
    job_result->exit_code = (int)(status < 0 ? 128 - status : status);
    job_result->wrote_stdout = write_log(call->job, false, json_object_get(json, "stdout"));
    job_result->wrote_stderr = write_log(call->job, true, json_object_get(json, "stderr"));
    if (status != 0)
        job_result_set_failure(job_result, JOB_FAILED, "exit status %d", job_result->exit_code);
}

static void on_run_reply(void *user, const HttpReply *reply)
{
    RunCall *call = user;
    JobResult *job_result = job_result_new();
    g_autofree char *limit = format_duration(call->job->timeout_seconds);
    /* Never JOB_LOST: the command may still be running remotely, and must not run twice. */
    if (reply->code == CURLE_ABORTED_BY_CALLBACK)
        job_result_set_failure(job_result, JOB_CANCELLED, "the task was cancelled");
    else if (reply->code == CURLE_OPERATION_TIMEDOUT && call->job->timeout_seconds > 0)
        job_result_set_failure(job_result, JOB_FAILED, "timed out after %s", limit);
    else if (reply->error)
        job_result_set_failure(job_result, JOB_FAILED, "the Task Executor failed: %s", reply->error);
    else
        read_reply(call, reply, job_result);
    finish_call(call, job_result);
}

static void reject_job(void *call)
{
    JobResult *job_result = job_result_new();
    job_result_set_failure(
        job_result, JOB_FAILED,
        "a Task Executor cannot be given inputs, outputs or secrets; use --worker for such tasks");
    finish_call(call, job_result);
}

static bool is_call_cancelled(void *call)
{
    return g_atomic_int_get(&((RunCall *)call)->is_cancelled);
}

static void append_exports(GString *code, KeyValueList variables)
{
    for (size_t i = 0; i < variables.count; i++) {
        g_autofree char *setting = g_strconcat(variables.items[i].name, "=", variables.items[i].value, NULL);
        shell_append_quoted(g_string_append(code, "export "), setting);
        g_string_append(code, "; ");
    }
}

static GString *build_run_request(const Job *job)
{
    g_autoptr(GString) code = g_string_new(NULL);
    append_exports(code, job->passed_env);
    append_exports(code, job->action->env);
    GString *json = g_string_new("{");
    json_append_string_member(json, "id", job->action->identity);
    json_append_string_member(json, "command", g_string_append(code, job->action->command)->str);
    return g_string_append_c(json, '}');
}

static void start_job(Executor *self, const Job *job)
{
    XperimentorExecutor *executor = (XperimentorExecutor *)self;
    RunCall *call = g_new(RunCall, 1);
    *call = (RunCall){.executor = executor, .job = job, .start_time = get_unix_seconds()};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&executor->lock);
    g_hash_table_insert(executor->calls, (gpointer)job, call);
    if (job->action->file_count + job->action->outputs.count + job->secrets.count > 0)
        http_client_defer_call(executor->client, reject_job, call);
    else
        http_client_send_request(executor->client, &(HttpRequest){.peer = &executor->peer,
                                                                  .method = "POST",
                                                                  .path = "/run",
                                                                  .body = build_run_request(job),
                                                                  .timeout_seconds = job->timeout_seconds,
                                                                  .should_abort = is_call_cancelled,
                                                                  .on_reply = on_run_reply,
                                                                  .user = call});
}

static void cancel_job(Executor *self, const Job *job)
{
    XperimentorExecutor *executor = (XperimentorExecutor *)self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&executor->lock);
    RunCall *call = g_hash_table_lookup(executor->calls, job);
    if (call)
        g_atomic_int_set(&call->is_cancelled, TRUE);
}

static void destroy_executor(Executor *self)
{
    XperimentorExecutor *executor = (XperimentorExecutor *)self;
    g_clear_pointer(&executor->client, http_client_free);
    http_peer_clear(&executor->peer);
    g_hash_table_unref(executor->calls);
    g_free(executor);
}

typedef struct {
    long status;
    char *error_message;
} CheckResult;

static void on_check_reply(void *check, const HttpReply *reply)
{
    *(CheckResult *)check = (CheckResult){reply->status, g_strdup(reply->error)};
}

static CheckResult send_check_request(const HttpPeer *peer)
{
    CheckResult check = {0};
    HttpClient *client = http_client_new();
    http_client_send_request(client, &(HttpRequest){.peer = peer,
                                                    .method = "GET",
                                                    .path = "/check",
                                                    .timeout_seconds = CHECK_TIMEOUT_SECONDS,
                                                    .on_reply = on_check_reply,
                                                    .user = &check});
    http_client_free(client);
    return check;
}

/* The address comes from the workflow file, so the token is sent only after a 401 response. */
static bool check_connection(HttpPeer *peer, GError **err)
{
    const char *token = g_getenv(PROTOCOL_TOKEN_VARIABLE);
    CheckResult check = send_check_request(peer);
    if (check.status == 401 && token && protocol_is_valid_token(token)) {
        g_free(check.error_message);
        http_peer_add_header(peer, PROTOCOL_TOKEN_HEADER, token);
        check = send_check_request(peer);
    }
    g_autofree char *error_message = check.error_message;
    return !error_message || fail(err, "cannot use the Task Executor at %s: %s%s", peer->url, error_message,
                                  check.status == 401 ? "; set the token in " PROTOCOL_TOKEN_VARIABLE : "");
}

/* Xperimentor's clusterEndpoint is the URL of the /run route; the server's base URL is accepted too. */
static bool parse_endpoint(HttpPeer *peer, const char *endpoint, GError **err)
{
    if (!http_peer_init(peer, endpoint, "http", err))
        return false;
    char *last_slash = strrchr(peer->url, '/');
    if (last_slash[-1] != '/' && g_str_equal(last_slash, "/run"))
        *last_slash = '\0';
    return true;
}

/* libcurl resends a request only on a reused connection, so this prevents a command from running twice. */
static void disable_connection_reuse(CURL *handle, void *unused G_GNUC_UNUSED)
{
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
}

Executor *xperimentor_executor_open(const ExecutorContext *context, const ExecutorOptions *options,
                                    GError **err)
{
    static const ExecutorOps ops = {.can_fit = can_fit_job,
                                    .get_available_cpus = get_available_cpus,
                                    .start_job = start_job,
                                    .cancel_job = cancel_job,
                                    .destroy = destroy_executor};
    if (!options->endpoint || options->slot_count == 0) {
        error_set(err, ERROR_INPUT, "--executor task-executor needs %s",
                  options->endpoint ? "-j to be at least 1: the number of commands at once"
                                    : "a clusterEndpoint in the workflow file");
        return NULL;
    }
    XperimentorExecutor *executor = g_new(XperimentorExecutor, 1);
    *executor = (XperimentorExecutor){.executor.ops = &ops,
                                      .context = *context,
                                      .slot_count = options->slot_count,
                                      .calls = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!parse_endpoint(&executor->peer, options->endpoint, err) || !check_connection(&executor->peer, err)) {
        destroy_executor(&executor->executor);
        return NULL;
    }
    executor->peer.configure_request = disable_connection_reuse;
    executor->client = http_client_new();
    return &executor->executor;
}
