#include "executor/remote/objects/http_session.h"

#include <fcntl.h>

enum { MAX_ATTEMPTS = 6, MAX_CONNECT_ATTEMPTS = 4, MAX_TIMEOUT_ATTEMPTS = 2 };
/* A server may write a large body to disk before it replies. */
enum { TIMEOUT_SECONDS = 15, UPLOAD_TIMEOUT_SECONDS = 120, MAX_REDIRECTS = 10, BUFFER_SIZE = 64 << 10 };
static const double FIRST_DELAY_SECONDS = 0.1;

/* One call, with all its attempts. */
typedef struct {
    HttpSession *session;
    HttpCall *call;
    CURL *handle;
    struct curl_slist *headers;
    uint64_t delivered_offset; /* of the next byte that the sink needs */
    uint64_t reply_offset;     /* of the next byte of this attempt's reply */
    uint64_t reported_upload_size;
    bool has_reply_body, is_sink_closed;
    CURLcode code;

    GMutex lock;
    GCond finished;
    bool is_finished;
} Exchange;

void http_call_clear(HttpCall *call)
{
    g_clear_pointer(&call->reply, g_free);
    g_clear_pointer(&call->etag, g_free);
    g_clear_pointer(&call->error, g_free);
}

/* A proxy only tunnels a TLS connection, so it learns no token. */
static bool may_use_proxy(const char *url)
{
    g_autoptr(GUri) uri = g_str_has_prefix(url, "https:") ? g_uri_parse(url, G_URI_FLAGS_NONE, NULL) : NULL;
    return uri && g_uri_get_host(uri) && !http_host_is_loopback(g_uri_get_host(uri));
}

bool http_session_init(HttpSession *session, const char *url, TransferState *state, GError **err)
{
    session->state = state;
    if (strcspn(url, "@?") < strlen(url))
        return fail(err, "the URL of a server must not contain a user, password or query");
    if (!http_peer_init(&session->peer, url, "https", err))
        return false;
    g_clear_pointer(&session->peer.headers, curl_slist_free_all);
    session->may_use_proxy = may_use_proxy(session->peer.url);
    session->client = http_client_new();
    return true;
}

void http_session_clear(HttpSession *session)
{
    g_clear_pointer(&session->client, http_client_free);
    http_peer_clear(&session->peer);
}

static size_t read_header(char *data, size_t size, size_t count, void *user)
{
    HttpCall *call = user;
    g_autofree char *line = g_strndup(data, size * count);
    if (g_ascii_strncasecmp(line, "ETag:", strlen("ETag:")) == 0) {
        g_free(call->etag);
        call->etag = g_strdup(g_strstrip(line + strlen("ETag:")));
    } else if (g_ascii_strncasecmp(line, "Content-Length:", strlen("Content-Length:")) == 0) {
        call->content_length = g_ascii_strtoull(line + strlen("Content-Length:"), NULL, 10);
    }
    return size * count;
}

static int count_sent_bytes(void *user, curl_off_t download_total G_GNUC_UNUSED,
                            curl_off_t downloaded G_GNUC_UNUSED, curl_off_t upload_total G_GNUC_UNUSED,
                            curl_off_t uploaded)
{
    Exchange *exchange = user;
    if ((uint64_t)uploaded > exchange->reported_upload_size) {
        exchange->session->state->sent_bytes += (uint64_t)uploaded - exchange->reported_upload_size;
        exchange->reported_upload_size = (uint64_t)uploaded;
    }
    return 0;
}

static void configure_handle(CURL *handle, void *user)
{
    Exchange *exchange = user;
    const HttpCall *call = exchange->call;
    const char *url = exchange->session->peer.url;
    exchange->handle = handle;
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "xpflow/" XPFLOW_VERSION);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    if (g_str_equal(call->method, "HEAD"))
        curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    if (exchange->session->may_use_proxy)
        curl_easy_setopt(handle, CURLOPT_PROXY, NULL);
    if (call->body) {
        curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
        curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, count_sent_bytes);
        curl_easy_setopt(handle, CURLOPT_XFERINFODATA, exchange);
    }
    if (!call->follows_redirects)
        return;
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    bool is_encrypted = g_str_has_prefix(url, "https:");
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, is_encrypted ? "https" : "https,http");
#else
    curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS,
                     (long)(CURLPROTO_HTTPS | (is_encrypted ? 0 : CURLPROTO_HTTP)));
#endif
}

/* A server may ignore a Range header, and send the whole object. */
static void write_to_sink(void *user, const void *data, size_t size)
{
    Exchange *exchange = user;
    if (!exchange->has_reply_body) {
        long status = 0;
        curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &status);
        exchange->reply_offset = status == 206 ? exchange->delivered_offset : 0;
        exchange->has_reply_body = true;
    }
    size_t skipped_size = MIN(size, exchange->delivered_offset - exchange->reply_offset);
    exchange->reply_offset += size;
    exchange->delivered_offset += size - skipped_size;
    exchange->session->state->received_bytes += size;
    const ObjectSink *sink = exchange->call->sink;
    if (!exchange->is_sink_closed && size > skipped_size)
        exchange->is_sink_closed =
            !sink->write(sink->user, (const char *)data + skipped_size, size - skipped_size);
}

static bool should_abort(void *user)
{
    const Exchange *exchange = user;
    return exchange->is_sink_closed || exchange->session->state->is_cancelled;
}

static void on_reply(void *user, const HttpReply *reply)
{
    Exchange *exchange = user;
    exchange->code = reply->code;
    exchange->call->status = reply->status;
    exchange->call->reply = g_strdup(reply->body->str);
    exchange->call->error = g_strdup(reply->error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&exchange->lock);
    exchange->is_finished = true;
    g_cond_signal(&exchange->finished);
}

static struct curl_slist *build_headers(const Exchange *exchange)
{
    const HttpCall *call = exchange->call;
    struct curl_slist *headers = NULL;
    for (const struct curl_slist *item = exchange->session->peer.headers; item; item = item->next)
        headers = curl_slist_append(headers, item->data);
    if (call->header)
        headers = curl_slist_append(headers, call->header);
    if (call->body)
        headers = curl_slist_append(headers, "Content-Type: application/octet-stream");
    if (exchange->delivered_offset == 0)
        return headers;
    g_autofree char *range =
        g_strdup_printf("Range: bytes=%" G_GUINT64_FORMAT "-", exchange->delivered_offset);
    return curl_slist_append(headers, range);
}

static void send_attempt(Exchange *exchange, double delay_seconds)
{
    HttpCall *call = exchange->call;
    const ObjectBody *body = call->body;
    http_call_clear(call);
    exchange->headers = build_headers(exchange);
    exchange->has_reply_body = exchange->is_finished = false;
    HttpRequest request = {.peer = &exchange->session->peer,
                           .method = call->method,
                           .path = call->path,
                           .write_body = call->sink ? write_to_sink : NULL,
                           .body_writer = exchange,
                           .delay_seconds = delay_seconds,
                           .timeout_seconds = body && !body->bytes ? UPLOAD_TIMEOUT_SECONDS : TIMEOUT_SECONDS,
                           .should_abort = should_abort,
                           .configure_handle = configure_handle,
                           .on_reply = on_reply,
                           .user = exchange};
    if (body && body->bytes) {
        request.body = g_string_new_len(g_bytes_get_data(body->bytes, NULL), (gssize)body->size);
    } else if (body) {
        request.has_body_file = true;
        request.body_fd = fcntl(body->fd, F_DUPFD_CLOEXEC, 0);
        request.body_offset = call->body_offset;
        request.body_size = body->size;
    }
    if (request.has_body_file && request.body_fd < 0)
        on_reply(exchange, &(HttpReply){CURLE_READ_ERROR, 0, &(GString){0}, "too many open files"});
    else
        http_client_send_request(exchange->session->client, &request);
    g_mutex_lock(&exchange->lock);
    while (!exchange->is_finished)
        g_cond_wait(&exchange->finished, &exchange->lock);
    g_mutex_unlock(&exchange->lock);
    curl_slist_free_all(exchange->headers);
}

/* How often a request with this outcome is sent in all. */
static int get_attempt_limit(const Exchange *exchange)
{
    const HttpCall *call = exchange->call;
    if (exchange->is_sink_closed || (exchange->has_reply_body && call->sink->is_unverified))
        return 1;
    switch (exchange->code) {
    case CURLE_OK:
        break;
    case CURLE_OPERATION_TIMEDOUT:
        return MAX_TIMEOUT_ATTEMPTS;
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_SSL_CONNECT_ERROR:
        return MAX_CONNECT_ATTEMPTS;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_READ_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return MAX_ATTEMPTS;
    default:
        return 1;
    }
    bool is_retryable = call->status == 408 || call->status == 429 || call->status == 500 ||
                        (call->status >= 502 && call->status <= 504) ||
                        (exchange->session->is_retryable && exchange->session->is_retryable(call));
    return is_retryable ? MAX_ATTEMPTS : 1;
}

ObjectStatus http_session_send_call(HttpSession *session, HttpCall *call)
{
    Exchange exchange = {
        .session = session, .call = call, .delivered_offset = call->sink ? call->sink->offset : 0};
    g_mutex_init(&exchange.lock);
    g_cond_init(&exchange.finished);
    for (int failure_count = 0;;) {
        uint64_t previous_offset = exchange.delivered_offset;
        double delay_seconds = FIRST_DELAY_SECONDS * ((1 << failure_count) >> 1);
        send_attempt(&exchange, delay_seconds * g_random_double_range(0.5, 1.5));
        failure_count = exchange.delivered_offset > previous_offset ? 1 : failure_count + 1;
        if (failure_count >= get_attempt_limit(&exchange))
            break;
    }
    g_mutex_clear(&exchange.lock);
    g_cond_clear(&exchange.finished);
    /* 416: the sink has every byte already. */
    if (exchange.is_sink_closed || call->status / 100 == 2 ||
        (call->status == 416 && exchange.delivered_offset > 0))
        return OBJECT_FOUND;
    return call->status == 404 ? OBJECT_MISSING : OBJECT_FAILED;
}
