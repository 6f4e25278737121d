#include "executor/remote/worker/routes.h"

#include "executor/remote/protocol/blobs.h"
#include "support/files.h"
#include "support/json_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* A rejected body up to this size is read first, as a client that is still sending may miss the response. */
enum { MAX_DRAINED_BYTES = 1 << 20, CANCEL_TIMEOUT_SECONDS = 4 };

typedef struct Route Route;

typedef struct {
    Service *service;
    struct MHD_Connection *connection;
    const Route *route;
    char path_parameter[PROTOCOL_MAX_ID_LENGTH + 1]; /* the id or digest in the path */
    Digest digest;
    GByteArray *body;
    BlobWriter *blob_writer;
    json_t *message;
    GString *reply;  /* an open JSON object */
    unsigned status; /* HTTP status for `error`; 0 derives it from the error code */
    GError *error;
    struct MHD_Response *response; /* instead of `reply` */
} Request;

typedef enum { BODY_NONE, BODY_JSON, BODY_BLOB } BodyKind;

struct Route {
    const char *method;
    const char *prefix, *suffix; /* if `suffix` is set, a path parameter is between them */
    BodyKind body;
    bool (*handler)(Request *request, GError **err);
};

static bool serve_capacity(Request *request, GError **err G_GNUC_UNUSED)
{
    const char *project = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, "project");
    worker_capacity_write(request->reply, &request->service->capacity);
    protocol_write_boolean(request->reply, "stopping", attempt_table_is_stopping(request->service->attempts));
    if (protocol_is_valid_id(project))
        attempt_table_write_reattachable(request->service->attempts, project, request->reply);
    return true;
}

static bool serve_missing_blobs(Request *request, GError **err)
{
    g_autoptr(GArray) digests = digest_array_new(), missing = digest_array_new();
    if (!protocol_read_digests(request->message, "digests", digests, err))
        return false;
    for (guint i = 0; i < digests->len; i++)
        if (!blob_cache_find_blob(request->service->blob_cache, &g_array_index(digests, Digest, i)))
            g_array_append_val(missing, g_array_index(digests, Digest, i));
    protocol_write_digests(request->reply, "missing", missing);
    return true;
}

static bool store_blob(void *user, const Digest *digest, GBytes *bytes, GError **err)
{
    BlobCache *blob_cache = user;
    Digest stored;
    if (blob_cache_find_blob(blob_cache, digest))
        return true;
    if (!blob_cache_reserve_space(blob_cache, g_bytes_get_size(bytes), err) ||
        !store_put_bytes(blob_cache_get_store(blob_cache), g_bytes_get_data(bytes, NULL),
                         g_bytes_get_size(bytes), &stored, err))
        return false;
    blob_cache_find_blob(blob_cache, digest);
    return true;
}

static bool serve_batch_upload(Request *request, GError **err)
{
    return blobs_read_json(request->message, store_blob, request->service->blob_cache, err);
}

static bool report_missing_blob(const Digest *digest, GError **err)
{
    return fail_with_code(err, ERROR_TRANSIENT, "the worker has no blob %s", digest_format_hex(digest).text);
}

static bool serve_batch_download(Request *request, GError **err)
{
    g_autoptr(GArray) digests = digest_array_new(), large = digest_array_new();
    if (!protocol_read_digests(request->message, "digests", digests, err))
        return false;
    json_open_container(request->reply, "blobs", '{');
    for (guint i = 0; i < digests->len && request->reply->len < PROTOCOL_BATCH_BYTES; i++) {
        const Digest *digest = &g_array_index(digests, Digest, i);
        if (!blob_cache_find_blob(request->service->blob_cache, digest))
            return report_missing_blob(digest, err);
        g_autofree char *path =
            store_format_blob_path(blob_cache_get_store(request->service->blob_cache), digest);
        g_autoptr(GBytes) bytes = files_read_with_limit(path, PROTOCOL_SMALL_BLOB_BYTES, NULL);
        blob_write_json(request->reply, digest, bytes);
        if (!bytes)
            g_array_append_vals(large, digest, 1);
    }
    protocol_write_digests(g_string_append_c(request->reply, '}'), "large", large);
    return true;
}

static bool serve_upload(Request *request, GError **err)
{
    if (!blob_writer_commit(request->blob_writer, false, err)) {
        request->status = (*err)->code == ERROR_INPUT ? MHD_HTTP_UNPROCESSABLE_CONTENT : 0;
        return false;
    }
    blob_cache_find_blob(request->service->blob_cache, &request->digest);
    return true;
}

static bool parse_path_digest(Request *request, GError **err)
{
    return digest_parse_hex(request->path_parameter, &request->digest) ||
           fail(err, "a blob is named by its SHA-256 digest, in lower-case hex");
}

static bool serve_download(Request *request, GError **err)
{
    if (!parse_path_digest(request, err))
        return false;
    g_autofree char *path =
        store_format_blob_path(blob_cache_get_store(request->service->blob_cache), &request->digest);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return report_missing_blob(&request->digest, err);
    request->response = MHD_create_response_from_fd64((uint64_t)status.st_size, g_steal_fd(&fd));
    return true;
}

static bool serve_delete_attempts(Request *request, GError **err)
{
    const json_t *ids = json_object_get(request->message, "forget");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        if (!protocol_is_valid_id(id))
            return fail(err, "'forget' must be a list of ids");
        attempt_table_delete_attempt(request->service->attempts, id, 0);
    }
    return true;
}

static bool poll_attempt(Request *request, JobRequest *job_request, GError **err)
{
    g_autoptr(JobRequest) owned_request = job_request;
    g_auto(PollRequest) poll_request = {0};
    AttemptTable *attempts = request->service->attempts;
    const char *session = NULL;
    return poll_request_read(request->message, &poll_request, err) &&
           protocol_read_string(request->message, "session", &session, err) &&
           serve_delete_attempts(request, err) &&
           (!job_request || attempt_table_submit_job(attempts, request->path_parameter,
                                                     g_steal_pointer(&owned_request), err)) &&
           serve_batch_upload(request, err) &&
           attempt_table_poll_status(attempts, request->path_parameter, session, &poll_request,
                                     request->reply, err);
}

static bool serve_submission(Request *request, GError **err)
{
    JobRequest *job_request = job_request_read(request->message, err);
    return job_request && poll_attempt(request, job_request, err);
}

static bool serve_poll(Request *request, GError **err)
{
    return poll_attempt(request, NULL, err);
}

static bool serve_cancellation(Request *request, GError **err G_GNUC_UNUSED)
{
    attempt_table_delete_attempt(request->service->attempts, request->path_parameter, CANCEL_TIMEOUT_SECONDS);
    return true;
}

static bool serve_health_check(Request *request, GError **err G_GNUC_UNUSED)
{
    static const char text[] = "xpflow worker " XPFLOW_VERSION "\n";
    request->response = http_create_response("text/plain", text, strlen(text));
    return true;
}

static bool is_disconnected(struct MHD_Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0;
}

static bool serve_run(Request *request, GError **err)
{
    AttemptTable *attempts = request->service->attempts;
    g_autofree char *id = http_token_new(), *echo = json_dumps(request->message, JSON_COMPACT);
    JobRequest *job_request = job_request_read_xperimentor(request->message, err);
    if (!job_request || !attempt_table_submit_job(attempts, id, job_request, err))
        return false;
    json_append_key(request->reply, "requestedJSON");
    g_string_append(request->reply, echo);
    while (!attempt_table_poll_xperimentor(attempts, id, request->reply) &&
           !is_disconnected(request->connection))
        g_atomic_int_inc(&request->service->activity_count);
    attempt_table_delete_attempt(attempts, id, 0);
    return true;
}

static const Route routes[] = {
    {"PUT", PROTOCOL_PREFIX "/attempts/", "", BODY_JSON, serve_submission},
    {"POST", PROTOCOL_PREFIX "/attempts/", "/follow", BODY_JSON, serve_poll},
    {"DELETE", PROTOCOL_PREFIX "/attempts/", "", BODY_NONE, serve_cancellation},
    {"POST", PROTOCOL_PREFIX "/forget", NULL, BODY_JSON, serve_delete_attempts},
    {"GET", PROTOCOL_PREFIX "/capacity", NULL, BODY_NONE, serve_capacity},
    {"POST", PROTOCOL_PREFIX "/missing", NULL, BODY_JSON, serve_missing_blobs},
    {"POST", PROTOCOL_PREFIX "/blobs", NULL, BODY_JSON, serve_batch_upload},
    {"POST", PROTOCOL_PREFIX "/fetch", NULL, BODY_JSON, serve_batch_download},
    {"PUT", PROTOCOL_PREFIX "/blobs/", "", BODY_BLOB, serve_upload},
    {"GET", PROTOCOL_PREFIX "/blobs/", "", BODY_NONE, serve_download},
    {"GET", "/check", NULL, BODY_NONE, serve_health_check},
    {"POST", "/run", NULL, BODY_JSON, serve_run},
};

static bool match_route(const Route *route, const char *url, Request *request)
{
    if (!route->suffix)
        return g_str_equal(url, route->prefix);
    if (!g_str_has_prefix(url, route->prefix))
        return false;
    const char *parameter = url + strlen(route->prefix);
    size_t length = strcspn(parameter, "/");
    if (length > PROTOCOL_MAX_ID_LENGTH || !g_str_equal(parameter + length, route->suffix))
        return false;
    g_strlcpy(request->path_parameter, parameter, length + 1);
    return protocol_is_valid_id(request->path_parameter);
}

static const char *get_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static bool reject_request(Request *request, unsigned status, const char *reason)
{
    request->status = status;
    return fail(&request->error, "%s", reason);
}

static bool prepare_upload(Request *request, uint64_t length)
{
    if (!parse_path_digest(request, &request->error))
        return false;
    if (!blob_cache_reserve_space(request->service->blob_cache, length, &request->error)) {
        request->status = MHD_HTTP_CONTENT_TOO_LARGE;
        return false;
    }
    request->blob_writer =
        blob_writer_new(blob_cache_get_store(request->service->blob_cache), &request->digest, MASK_PUBLIC);
    return true;
}

/* Performs the checks that need only the headers. */
static bool validate_headers(Request *request, const char *url, const char *method, uint64_t length)
{
    const char *header_token = get_header(request, PROTOCOL_TOKEN_HEADER);
    if (!http_is_token_valid(request->service->token,
                             header_token ? header_token : http_get_bearer_token(request->connection)))
        return reject_request(request, MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong");
    bool is_known_path = false;
    for (size_t i = 0; !request->route && i < G_N_ELEMENTS(routes); i++) {
        bool matched = match_route(&routes[i], url, request);
        is_known_path |= matched;
        request->route = matched && g_str_equal(routes[i].method, method) ? &routes[i] : NULL;
    }
    if (!request->route)
        return is_known_path ? reject_request(request, MHD_HTTP_METHOD_NOT_ALLOWED,
                                              "the method is not allowed for this path")
                             : reject_request(request, MHD_HTTP_NOT_FOUND,
                                              "there is no such path in the worker protocol");
    if (get_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return reject_request(request, MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    if (request->route->body == BODY_BLOB)
        return prepare_upload(request, length);
    if (length > PROTOCOL_MAX_MESSAGE_BYTES)
        return reject_request(request, MHD_HTTP_CONTENT_TOO_LARGE, "a message may be at most 64 MiB");
    request->body = g_byte_array_new();
    return true;
}

static enum MHD_Result send_error(const Request *request)
{
    static const unsigned statuses[] = {[ERROR_INPUT] = MHD_HTTP_BAD_REQUEST,
                                        [ERROR_TASK] = MHD_HTTP_BAD_REQUEST,
                                        [ERROR_TRANSIENT] = MHD_HTTP_NOT_FOUND,
                                        [ERROR_SYSTEM] = MHD_HTTP_INSUFFICIENT_STORAGE};
    return http_send_error(request->connection,
                           request->status ? request->status : statuses[request->error->code], "%s",
                           request->error->message);
}

static enum MHD_Result dispatch_request(Request *request)
{
    if (!request->route || request->error)
        return send_error(request);
    if (request->route->body == BODY_JSON)
        request->message = protocol_parse_message(request->body->data, request->body->len, &request->error);
    if (request->error || !request->route->handler(request, &request->error))
        return send_error(request);
    GString *reply = g_string_append(request->reply, "}\n");
    return http_send_response(request->connection, MHD_HTTP_OK,
                              request->response
                                  ? request->response
                                  : http_create_response("application/json", reply->str, reply->len));
}

static enum MHD_Result begin_request(Request *request, const char *url, const char *method)
{
    const char *length_header = get_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t length = length_header ? g_ascii_strtoull(length_header, NULL, 10) : 0;
    bool can_drain = length <= MAX_DRAINED_BYTES && !get_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    return validate_headers(request, url, method, length) || can_drain ? MHD_YES : send_error(request);
}

enum MHD_Result routes_handle_request(void *service, struct MHD_Connection *connection, const char *url,
                                      const char *method, const char *version G_GNUC_UNUSED, const char *data,
                                      size_t *size, void **state)
{
    Request *request = *state;
    if (!request) {
        request = *state = g_new(Request, 1);
        *request = (Request){.service = service, .connection = connection, .reply = g_string_new("{")};
        return begin_request(request, url, method);
    }
    if (request->route)
        g_atomic_int_inc(&request->service->activity_count);
    if (*size == 0)
        return dispatch_request(request);
    if (request->blob_writer)
        blob_writer_write(request->blob_writer, data, *size);
    else if (request->body)
        g_byte_array_append(request->body, (const guint8 *)data, (guint)*size);
    *size = 0;
    return MHD_YES;
}

void routes_finish_request(void *service G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                           void **state, enum MHD_RequestTerminationCode reason G_GNUC_UNUSED)
{
    g_autofree Request *request = g_steal_pointer(state);
    if (!request)
        return;
    g_clear_pointer(&request->body, g_byte_array_unref);
    blob_writer_free(request->blob_writer);
    json_decref(request->message);
    g_string_free(request->reply, TRUE);
    g_clear_error(&request->error);
}
