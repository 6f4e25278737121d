#include "executor/remote/objects/cache_server.h"

#include "executor/objects/cache_protocol.h"
#include "executor/objects/directory_store.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/remote/tls_server.h"
#include "support/files.h"

enum { MAX_CONNECTIONS = 4096, TICK_MICROSECONDS = 50000 };

typedef struct {
    ObjectStore *store;
    const char *read_token, *write_token;
} CacheService;

/* The state of a request between the calls of the handler. */
typedef struct {
    BlobWriter *writer;    /* for a PUT */
    uint64_t skipped_size; /* of the bytes still to come that the writer has already */
} PendingRequest;

static enum MHD_Result send_text(struct MHD_Connection *connection, const char *text)
{
    return http_send_response(connection, MHD_HTTP_OK,
                              http_create_response("text/plain", text, strlen(text)));
}

/* 507 is not retried, as a disk stays full or unreadable. */
static enum MHD_Result send_failure(struct MHD_Connection *connection, const GError *error)
{
    return http_send_error(connection,
                           error->code == ERROR_INPUT ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INSUFFICIENT_STORAGE,
                           "%s", error->message);
}

static uint64_t get_number_argument(struct MHD_Connection *connection, const char *name)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

/* Only the form "bytes=N-" is honoured. */
static uint64_t get_range_start(struct MHD_Connection *connection)
{
    const char *range = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_RANGE);
    char *end = NULL;
    uint64_t start =
        range && g_str_has_prefix(range, "bytes=") ? g_ascii_strtoull(range + strlen("bytes="), &end, 10) : 0;
    return end && g_str_equal(end, "-") ? start : 0;
}

static enum MHD_Result send_object(const CacheService *service, struct MHD_Connection *connection,
                                   const char *key)
{
    g_auto(Fd) fd = -1;
    g_autoptr(GError) error = NULL;
    uint64_t size = 0, start = get_range_start(connection);
    if (directory_store_open_object(service->store, key, &fd, &size, &error) != OBJECT_FOUND)
        return error ? send_failure(connection, error)
                     : http_send_error(connection, MHD_HTTP_NOT_FOUND, "there is no object %s", key);
    if (start > 0 && start >= size)
        return http_send_error(connection, MHD_HTTP_RANGE_NOT_SATISFIABLE, "%s ends before that range", key);
    struct MHD_Response *response =
        MHD_create_response_from_fd_at_offset64(size - start, g_steal_fd(&fd), start);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/octet-stream");
    g_autofree char *range = g_strdup_printf(
        "bytes %" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT, start, size - 1, size);
    if (start > 0)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    return http_send_response(connection, start > 0 ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK, response);
}

static void append_listing_line(const ObjectInfo *object, void *text)
{
    g_string_append_printf(text, "%s %" G_GUINT64_FORMAT " %.6f\n", object->key, object->size,
                           object->modification_time);
}

/* Any request but a PUT. */
static enum MHD_Result answer_request(const CacheService *service, struct MHD_Connection *connection,
                                      const char *path, bool is_delete)
{
    ObjectStore *store = service->store;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    const char *key = path + 1;
    Digest digest;
    if (object_key_is_valid(key) && !is_delete)
        return send_object(service, connection, key);
    if (object_key_is_valid(key))
        store->ops->delete_object(store, key, &error);
    else if (object_prefix_is_valid(key) && !is_delete)
        store->ops->list_objects(store, key, append_listing_line, text, &error);
    else if (is_delete && g_str_equal(path, CACHE_UPLOADS_PATH))
        store->ops->delete_partial_uploads(store, (double)get_number_argument(connection, "before"), &error);
    else if (!is_delete && g_str_has_prefix(path, CACHE_UPLOADS_PATH) &&
             digest_parse_hex(path + strlen(CACHE_UPLOADS_PATH), &digest))
        g_string_printf(text, "%" G_GUINT64_FORMAT "\n", directory_store_get_partial_size(store, &digest));
    else
        return http_send_error(connection, MHD_HTTP_BAD_REQUEST, "the path is not one of a cache server");
    return error ? send_failure(connection, error) : send_text(connection, text->str);
}

static enum MHD_Result start_upload(const CacheService *service, struct MHD_Connection *connection,
                                    const char *key, PendingRequest *request)
{
    if (!object_key_is_valid(key))
        return http_send_error(connection, MHD_HTTP_BAD_REQUEST, "the path is not the key of an object");
    Digest digest;
    bool is_blob = g_str_has_prefix(key, "cas/") && digest_parse_hex(key + strlen("cas/"), &digest);
    g_autoptr(GError) error = NULL;
    if (!(request->writer =
              directory_store_open_writer(service->store, key, is_blob ? &digest : NULL, &error)))
        return send_failure(connection, error);
    uint64_t offset = get_number_argument(connection, "offset"), size = blob_writer_get_size(request->writer);
    if (offset > size)
        return http_send_error(connection, MHD_HTTP_CONFLICT, "the upload of %s cannot resume at that offset",
                               key);
    request->skipped_size = size - offset;
    return MHD_YES;
}

static enum MHD_Result start_request(const CacheService *service, struct MHD_Connection *connection,
                                     const char *path, const char *method, PendingRequest *request)
{
    const char *token = http_get_bearer_token(connection);
    bool may_write = http_is_token_valid(service->write_token, token), is_put = g_str_equal(method, "PUT");
    bool is_read = g_str_equal(method, "GET") || g_str_equal(method, "HEAD");
    if (!may_write && !http_is_token_valid(service->read_token, token))
        return http_send_error(connection, MHD_HTTP_UNAUTHORIZED, "the token is missing or wrong");
    if (path[0] != '/' || !(is_read || is_put || g_str_equal(method, "DELETE")))
        return http_send_error(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET, HEAD, PUT or DELETE");
    if (!is_read && !may_write)
        return http_send_error(connection, MHD_HTTP_FORBIDDEN, "the read token does not allow writing");
    return is_put ? start_upload(service, connection, path + 1, request) : MHD_YES;
}

/* A reply from the first call closes the connection, so only refusals are sent there. */
static enum MHD_Result handle_request(void *user, struct MHD_Connection *connection, const char *path,
                                      const char *method, const char *version G_GNUC_UNUSED, const char *data,
                                      size_t *size, void **state)
{
    PendingRequest *request = *state;
    if (!request)
        return start_request(user, connection, path, method, *state = g_new0(PendingRequest, 1));
    if (*size > 0) {
        size_t skipped_size = MIN(*size, request->skipped_size);
        request->skipped_size -= skipped_size;
        if (request->writer)
            blob_writer_write(request->writer, data + skipped_size, *size - skipped_size);
        *size = 0;
        return MHD_YES;
    }
    if (!g_str_equal(method, "PUT"))
        return answer_request(user, connection, path, g_str_equal(method, "DELETE"));
    g_autoptr(BlobWriter) writer = g_steal_pointer(&request->writer);
    g_autoptr(GError) error = NULL;
    if (!writer)
        return MHD_NO;
    return directory_store_commit_writer(writer, &error) ? send_text(connection, "")
                                                         : send_failure(connection, error);
}

static void finish_request(void *user G_GNUC_UNUSED, struct MHD_Connection *connection G_GNUC_UNUSED,
                           void **state, enum MHD_RequestTerminationCode code G_GNUC_UNUSED)
{
    g_autofree PendingRequest *request = g_steal_pointer(state);
    if (request)
        blob_writer_free(request->writer);
}

bool cache_server_serve(const CacheServerOptions *options, GError **err)
{
    g_autofree char *read_token = options->read_token ? NULL : http_token_new();
    g_autofree char *write_token = options->write_token ? NULL : http_token_new();
    TransferState state = {0};
    g_autofree char *root = g_canonicalize_filename(options->directory, NULL);
    g_autoptr(ObjectStore) store = directory_store_open(root, &state, err);
    CacheService service = {store, read_token ? read_token : options->read_token,
                            write_token ? write_token : options->write_token};
    if (!protocol_is_valid_token(service.read_token) || !protocol_is_valid_token(service.write_token))
        return fail(err, "a token is one line of printable ASCII, with no space at either end");
    if (g_strcmp0(service.read_token, service.write_token) == 0)
        return fail(err, "the read token and the write token must differ");
    /* Only the tokens give access to a directory that the server creates. */
    if (g_mkdir_with_parents(root, 0700) != 0)
        return fail_input_errno(err, "cannot create the directory %s", root);
    g_autofree char *key_path = g_build_filename(root, "server-key.pem", NULL);
    g_auto(TlsServer) server = {.listener.socket = -1};
    if (!tls_server_listen(&server, &options->server, CACHE_DEFAULT_PORT, key_path, err) ||
        !tls_server_start(
            &server, &(RequestHandlers){handle_request, finish_request, &service, MAX_CONNECTIONS}, err) ||
        !options->on_listening(options->user, &server.address, read_token, write_token, err))
        return false;
    while (!options->is_interrupted(NULL))
        g_usleep(TICK_MICROSECONDS);
    return true;
}
