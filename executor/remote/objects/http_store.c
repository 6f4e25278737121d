/* http_store.c: the client of a cache server, and downloads from any web server. */
#include "executor/objects/cache_protocol.h"
#include "executor/remote/objects/http_session.h"
#include "executor/remote/protocol/protocol.h"

enum { MIN_RESUMED_UPLOAD_SIZE = 1 << 20, MAX_LINE_LENGTH = 1024 };

ObjectStoreOpener http_store_open;
UrlDownloader http_download_url;

typedef struct {
    ObjectStore base;
    HttpSession session;
    bool has_token;
} HttpStore;

/* A 404 is an error unless `may_be_missing`. */
static ObjectStatus send_call(ObjectStore *base, HttpCall *call, bool may_be_missing, GError **err)
{
    HttpStore *store = (HttpStore *)base;
    ObjectStatus status = http_session_send_call(&store->session, call);
    if (status == OBJECT_FOUND || (status == OBJECT_MISSING && may_be_missing))
        return status;
    error_set(err, ERROR_SYSTEM, "%s%s", call->error,
              call->status != 401 ? ""
              : store->has_token  ? "; check " CACHE_TOKEN_VARIABLE
                                  : "; " CACHE_TOKEN_VARIABLE " is not set");
    return OBJECT_FAILED;
}

static ObjectStatus get_object(ObjectStore *store, const char *key, const ObjectSink *sink, GError **err)
{
    g_autofree char *path = g_strconcat("/", key, NULL);
    g_auto(HttpCall) call = {.method = "GET", .path = path, .sink = sink};
    return send_call(store, &call, true, err);
}

static ObjectStatus get_size(ObjectStore *store, const char *key, uint64_t *size, GError **err)
{
    g_autofree char *path = g_strconcat("/", key, NULL);
    g_auto(HttpCall) call = {.method = "HEAD", .path = path};
    ObjectStatus status = send_call(store, &call, true, err);
    *size = call.content_length;
    return status;
}

/* Returns false if the whole body still has to be sent. */
static bool resume_upload(ObjectStore *store, const char *key, const ObjectBody *body)
{
    g_autofree char *query_path = g_strconcat(CACHE_UPLOADS_PATH, digest_format_hex(body->digest).text, NULL);
    g_auto(HttpCall) query = {.method = "GET", .path = query_path};
    guint64 offset = 0;
    if (send_call(store, &query, true, NULL) != OBJECT_FOUND ||
        !g_ascii_string_to_unsigned(g_strstrip(query.reply), 10, 1, body->size, &offset, NULL))
        return false;
    g_autofree char *path = g_strdup_printf("/%s?offset=%" G_GUINT64_FORMAT, key, offset);
    ObjectBody rest = {.fd = body->fd, .size = body->size - offset};
    g_auto(HttpCall) call = {.method = "PUT", .path = path, .body = &rest, .body_offset = offset};
    return send_call(store, &call, false, NULL) == OBJECT_FOUND;
}

static bool put_object(ObjectStore *store, const char *key, const ObjectBody *body, GError **err)
{
    if (body->digest && !body->bytes && body->size >= MIN_RESUMED_UPLOAD_SIZE &&
        resume_upload(store, key, body))
        return true;
    g_autofree char *path = g_strconcat("/", key, NULL);
    g_auto(HttpCall) call = {.method = "PUT", .path = path, .body = body};
    return send_call(store, &call, false, err) == OBJECT_FOUND;
}

typedef struct {
    const char *prefix;
    ObjectCallback *callback;
    void *user;
    GString *line;
} ListingReader;

/* Each line is KEY SIZE TIME. */
static bool read_listing_chunk(void *user, const void *data, size_t size)
{
    ListingReader *reader = user;
    for (const char *next = data; next < (const char *)data + size; next++) {
        if (*next != '\n') {
            if (g_string_append_c(reader->line, *next)->len > MAX_LINE_LENGTH)
                return false;
            continue;
        }
        g_auto(GStrv) fields = g_strsplit(reader->line->str, " ", -1);
        if (g_strv_length(fields) < 3 || !object_key_is_valid(fields[0]) ||
            !g_str_has_prefix(fields[0], reader->prefix)) {
            g_string_append_c(reader->line, '\n');
            return false;
        }
        reader->callback(
            &(ObjectInfo){fields[0], g_ascii_strtoull(fields[1], NULL, 10), g_ascii_strtod(fields[2], NULL)},
            reader->user);
        g_string_truncate(reader->line, 0);
    }
    return true;
}

static bool list_objects(ObjectStore *store, const char *prefix, ObjectCallback *callback, void *user,
                         GError **err)
{
    g_autofree char *path = g_strconcat("/", prefix, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    ListingReader reader = {prefix, callback, user, line};
    ObjectSink sink = {.write = read_listing_chunk, .user = &reader, .is_unverified = true};
    g_auto(HttpCall) call = {.method = "GET", .path = path, .sink = &sink};
    return send_call(store, &call, true, err) != OBJECT_FAILED &&
           (line->len == 0 || fail_with_code(err, ERROR_TRANSIENT, "the listing of %s is malformed", prefix));
}

static bool delete_object(ObjectStore *store, const char *key, GError **err)
{
    g_autofree char *path = g_strconcat("/", key, NULL);
    g_auto(HttpCall) call = {.method = "DELETE", .path = path};
    return send_call(store, &call, true, err) != OBJECT_FAILED;
}

static bool delete_partial_uploads(ObjectStore *store, double end_time, GError **err)
{
    g_autofree char *path = g_strdup_printf(CACHE_UPLOADS_PATH "?before=%.0f", MAX(end_time, 0));
    g_auto(HttpCall) call = {.method = "DELETE", .path = path};
    return send_call(store, &call, true, err) != OBJECT_FAILED;
}

static void destroy_store(ObjectStore *store)
{
    http_session_clear(&((HttpStore *)store)->session);
    g_free(store);
}

ObjectStore *http_store_open(const char *url, TransferState *state, GError **err)
{
    static const ObjectStoreOps ops = {
        get_object, get_size, put_object, list_objects, delete_object, delete_partial_uploads, destroy_store};
    const char *token = g_getenv(CACHE_TOKEN_VARIABLE);
    bool has_token = token && *token;
    if (has_token && !protocol_is_valid_token(token)) {
        error_set(err, ERROR_INPUT,
                  CACHE_TOKEN_VARIABLE " must be one line of printable ASCII, with no space at either end");
        return NULL;
    }
    HttpStore *store = g_new(HttpStore, 1);
    *store = (HttpStore){.base = {&ops, state}, .has_token = has_token};
    if (!http_session_init(&store->session, url, state, err)) {
        destroy_store(&store->base);
        return NULL;
    }
    g_autofree char *authorization = g_strconcat("Bearer ", token, NULL);
    if (has_token)
        http_peer_add_header(&store->session.peer, "Authorization", authorization);
    return &store->base;
}

/* No token is sent. A fragment of 64 hex digits is the pin of the server's key. */
ObjectStatus http_download_url(const char *url, TransferState *state, const ObjectSink *sink, GError **err)
{
    const char *host = strstr(url, "://") + strlen("://"), *rest = host + strcspn(host, "/?#");
    const char *fragment = rest + strcspn(rest, "#");
    bool has_pin = *fragment && digest_parse_hex(fragment + 1, &(Digest){{0}});
    g_autofree char *origin = g_strdup_printf("%.*s%s", (int)(rest - url), url, has_pin ? fragment : "");
    g_autofree char *raw_path = g_strndup(rest, (gsize)(fragment - rest));
    g_autofree char *path = g_uri_escape_string(raw_path, "%!$&'()*+,/:;=?@[]", FALSE);
    g_auto(HttpSession) session = {0};
    if (!http_session_init(&session, origin, state, err))
        return OBJECT_FAILED;
    g_auto(HttpCall) call = {.method = "GET", .path = path, .sink = sink, .follows_redirects = true};
    ObjectStatus status = http_session_send_call(&session, &call);
    if (status == OBJECT_FAILED)
        error_set(err, ERROR_SYSTEM, "%s", call.error);
    return status;
}
