/* serve.c: the HTTP server: authenticates requests and dispatches them to handlers. */
#include "engine/web/origin_check.h"
#include "engine/web/request_view.h"
#include "engine/web/static_files.h"

#include <unistd.h>

enum {
    DEFAULT_PORT = 8750,
    MAX_CONNECTIONS = 128,
    IDLE_TIMEOUT_SECONDS = 60,
    MAX_BODY_BYTES = YAML_MAX_BYTES,
    POLL_INTERVAL_US = 100000,
};

typedef struct {
    const char *method, *path;
    bool (*handler)(ApiRequest *request, GError **err);
    bool needs_lock;
} Route;

static const Route routes[] = {
#define ROUTE(method, path, handler, locks) {method, path, handler, locks},
#include "engine/web/routes.def"
};

static enum MHD_Result send_error_response(const ApiRequest *request, const GError *error)
{
    unsigned default_status = error_get_exit_status(error) == EXIT_BAD_INPUT ? MHD_HTTP_BAD_REQUEST
                                                                             : MHD_HTTP_INTERNAL_SERVER_ERROR;
    const char *accepted_types =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT);
    if (request->error_status == MHD_HTTP_UNAUTHORIZED && accepted_types &&
        strstr(accepted_types, "text/html"))
        return http_send_response(request->connection, MHD_HTTP_UNAUTHORIZED,
                                  static_files_serve_asset("expired.html"));
    return http_send_error(request->connection,
                           request->error_status ? request->error_status : default_status, "%s",
                           error->message);
}

static bool parse_body(ApiRequest *request, const GString *body, GError **err)
{
    json_error_t parse_error;
    if (body->len > 0 && !(request->body = json_loadb(body->str, body->len, 0, &parse_error)))
        return fail(err, "the body is not JSON: %s", parse_error.text);
    return !request->body || json_is_object(request->body) || fail(err, "the body is not a JSON object");
}

static bool dispatch_route(ApiRequest *request, const char *method, const char *path, GError **err)
{
    bool is_known_path = false;
    for (const Route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        is_known_path |= g_str_equal(route->path, path);
        if (!g_str_equal(route->path, path) || !g_str_equal(route->method, method))
            continue;
        g_autoptr(GMutexLocker) locker =
            route->needs_lock ? g_mutex_locker_new(&request->server->lock) : NULL;
        return route->handler(request, err);
    }
    return fail_request(request, is_known_path ? MHD_HTTP_METHOD_NOT_ALLOWED : MHD_HTTP_NOT_FOUND, err,
                        "there is no %s %s", method, path);
}

static struct MHD_Response *build_api_response(ApiRequest *request, const char *method, const char *path,
                                               const GString *body, GError **err)
{
    json_auto_t *reply = request->reply = json_object();
    g_autoptr(GString) text = request->streamed_reply = g_string_new(NULL);
    bool succeeded = parse_body(request, body, err) && dispatch_route(request, method, path, err);
    json_decref(request->body);
    if (!succeeded)
        return NULL;
    g_autofree char *serialized = text->len ? NULL : json_dumps(reply, JSON_COMPACT);
    g_string_append_c(g_string_append(text, serialized ? serialized : ""), '\n');
    return http_create_response("application/json", text->str, text->len);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static struct MHD_Response *build_response(ApiRequest *request, const char *method, const char *path,
                                           const GString *body, GError **err)
{
    bool is_read_method = g_str_equal(method, "GET") || g_str_equal(method, "HEAD");
    const char *keyed_path = skip_prefix(path, "/files/"),
               *result = keyed_path ? strchr(keyed_path, '/') : NULL;
    const char *asset = g_str_equal(path, "/") ? "index.html" : skip_prefix(path, "/assets/");
    if (is_read_method && result)
        return static_files_serve_result(request, result + 1, err);
    struct MHD_Response *response = is_read_method && asset ? static_files_serve_asset(asset) : NULL;
    return response ? response : build_api_response(request, method, path, body, err);
}

/* Assets contain no project data, and a browser requests them without the token. */
static bool has_token(const ApiRequest *request, const char *path)
{
    const WebServer *server = request->server;
    if (skip_prefix(path, "/assets/"))
        return true;
    const char *keyed_path = skip_prefix(path, "/files/");
    g_autofree char *key = keyed_path ? g_strndup(keyed_path, strcspn(keyed_path, "/")) : NULL;
    return keyed_path ? http_is_token_valid(server->files_key, key)
                      : http_is_token_valid(server->token, http_get_bearer_token(request->connection)) ||
                            http_is_token_valid(server->token, request_get_string(request, "token"));
}

/* Called before the request body is read. */
static bool authorize_request(ApiRequest *request, const char *path, GError **err)
{
    const char *length =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    request->error_status = MHD_HTTP_FORBIDDEN;
    if (!origin_check_validate_request(&request->server->listener, request->connection, err))
        return false;
    if (!has_token(request, path))
        return fail_request(request, MHD_HTTP_UNAUTHORIZED, err,
                            "the token is missing or wrong; use the link that `xpflow serve` printed");
    bool is_within_limit =
        !length || g_ascii_strtoull(length, NULL, 10) <= (skip_prefix(path, "/api/") ? MAX_BODY_BYTES : 0);
    return is_within_limit ||
           fail_request(request, MHD_HTTP_CONTENT_TOO_LARGE, err, "the request is too large");
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED, const char *data,
                                  size_t *size, void **state)
{
    ApiRequest request = {.server = server, .connection = connection};
    g_autoptr(GError) error = NULL;
    GString *body = *state;
    if (!body) {
        *state = g_string_new(NULL);
        return authorize_request(&request, path, &error) ? MHD_YES : send_error_response(&request, error);
    }
    if (*size > 0) {
        g_string_append_len(body, data, (gssize)*size);
        *size = 0;
        return skip_prefix(path, "/api/") && body->len <= MAX_BODY_BYTES ? MHD_YES : MHD_NO;
    }
    struct MHD_Response *response = build_response(&request, method, path, body, &error);
    return response ? http_send_response(connection, MHD_HTTP_OK, response)
                    : send_error_response(&request, error);
}

static void on_request_completed(void *unused G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                                 void **state, enum MHD_RequestTerminationCode termination_code G_GNUC_UNUSED)
{
    if (*state)
        g_string_free(*state, TRUE);
}

/* Without `address`, falls back to an ephemeral port if DEFAULT_PORT is in use. */
static bool start_listening(HttpListener *listener, const char *address, GError **err)
{
    return address ? http_open_listener(listener, address, DEFAULT_PORT, err)
                   : http_open_listener(listener, NULL, DEFAULT_PORT, NULL) ||
                         http_open_listener(listener, NULL, 0, err);
}

static bool run_server_loop(WebServer *server, GError **err)
{
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
        server, MHD_OPTION_LISTEN_SOCKET, server->listener.socket, MHD_OPTION_NOTIFY_COMPLETED,
        on_request_completed, NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_SECONDS, MHD_OPTION_END);
    if (!daemon)
        return fail_with_code(err, ERROR_SYSTEM, "cannot start the web server");
    const ServeOptions *options = server->options;
    g_autofree char *url = g_strdup_printf("http://%s:%u/?token=%s", server->listener.host,
                                           server->listener.port, server->token);
    options->on_listening(options->user_data, url, server->listener.is_loopback);
    while (!options->is_interrupted(options->user_data)) {
        g_usleep(POLL_INTERVAL_US);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
        command_queue_reap_children(&server->command_queue);
    }
    MHD_stop_daemon(daemon);
    return true;
}

bool web_serve(const ServeOptions *options, GError **err)
{
    g_autofree char *root = getcwd(NULL, 0);
    g_autofree char *token = http_token_new();
    g_autofree char *files_key = http_token_new();
    WebServer server = {.options = options, .root = root, .token = token, .files_key = files_key};
    if (!root)
        return fail_errno(err, "cannot determine the current directory");
    if (!start_listening(&server.listener, options->address, err))
        return false;
    server.draft_cache = draft_cache_new(options->recipes);
    command_queue_init(&server.command_queue);
    request_view_load_status(&(ApiRequest){.server = &server}, &(RequestView){0},
                             NULL); /* starts the dry run before the first request */
    bool succeeded = run_server_loop(&server, err);
    command_queue_clear(&server.command_queue);
    run_monitor_close(server.monitor);
    draft_cache_free(server.draft_cache);
    metric_table_unref(server.metrics);
    g_free(server.metrics_key);
    return succeeded;
}
