#include "executor/remote/client/http_client.h"

#include "executor/remote/protocol/protocol.h"
#include "support/files.h"
#include "support/install_path.h"
#include "support/units.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Timeouts are counted in ticks, not wall time, so that suspending the run does not expire them. */
enum { TICK_US = 50000, TICKS_PER_SECOND = G_USEC_PER_SEC / TICK_US };
enum {
    CALLBACK_THREAD_COUNT = 8,
    MAX_EVENTS = 256,
    MAX_IDLE_CONNECTIONS = 1 << 16,
    FILE_BUFFER_SIZE = 256 << 10
};

typedef struct {
    HttpRequest request;
    void (*function)(void *user); /* instead of a request */
    char *url;
    CURL *handle; /* NULL while it is delayed */
    GList node;
    unsigned ticks; /* since it was queued, or a byte was last transferred */
    uint64_t sent;
    CURLcode code;
    long status;
    GString *reply;
    char error[CURL_ERROR_SIZE];
} Transfer;

struct HttpClient {
    GThread *io_thread;
    GThread *callback_threads[CALLBACK_THREAD_COUNT]; /* not a GThreadPool, whose threads would outlive the
                                                         libraries that they used */
    GAsyncQueue *callback_queue;
    int epoll_fd, wakeup_fd;

    GMutex lock;
    GQueue submitted;
    size_t pending_count;
    bool should_check_aborts, is_closing;

    /* Used only by the I/O thread. */
    CURLM *multi;
    GQueue transfers;
    GPtrArray *idle_handles;
    gint64 timer; /* when to call libcurl next; 0 for never */
};

static size_t write_reply(char *data, size_t size, size_t count, void *user)
{
    Transfer *transfer = user;
    transfer->ticks = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->status);
    if (transfer->request.write_body && (transfer->status == 200 || transfer->status == 206))
        transfer->request.write_body(transfer->request.body_writer, data, size * count);
    else
        g_string_append_len(transfer->reply, data, (gssize)(size * count));
    return transfer->reply->len > PROTOCOL_MAX_MESSAGE_BYTES ? 0 : size * count;
}

static size_t read_body(char *buffer, size_t size, size_t count, void *user)
{
    Transfer *transfer = user;
    const HttpRequest *request = &transfer->request;
    transfer->ticks = 0;
    size_t max_size = MIN(size * count, request->body_size - transfer->sent);
    ssize_t read_size = (ssize_t)max_size;
    if (request->has_body_file)
        read_size = pread(request->body_fd, buffer, max_size, (off_t)(request->body_offset + transfer->sent));
    else
        memcpy(buffer, request->body->str + transfer->sent, max_size);
    /* A file that has shrunk is padded, so that the server reports a digest mismatch. */
    if (read_size <= 0)
        memset(buffer, 0, (size_t)(read_size = (ssize_t)max_size));
    transfer->sent += (uint64_t)read_size;
    return (size_t)read_size;
}

static int rewind_body(void *user, curl_off_t offset, int origin G_GNUC_UNUSED)
{
    ((Transfer *)user)->sent = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

static void set_body(Transfer *transfer)
{
    CURL *handle = transfer->handle;
    HttpRequest *request = &transfer->request;
    request->body_size = request->has_body_file ? request->body_size : request->body->len;
    if (request->body_size <= PROTOCOL_BATCH_BYTES &&
        !request->has_body_file) { /* in one packet with the headers */
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body->str);
        return;
    }
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)FILE_BUFFER_SIZE);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, read_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
}

static void start_transfer(HttpClient *client, Transfer *transfer)
{
    const HttpPeer *peer = transfer->request.peer;
    GPtrArray *idle = client->idle_handles;
    CURL *handle = transfer->handle =
        idle->len ? g_ptr_array_steal_index(idle, idle->len - 1) : curl_easy_init();
    transfer->ticks = 0;
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_URL, transfer->url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, transfer->request.method);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, peer->headers);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); /* tokens must not be sent to the environment's proxy */
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, write_reply);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->request.write_body)
        curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)FILE_BUFFER_SIZE);
    if (transfer->request.body || transfer->request.has_body_file)
        set_body(transfer);
    if (peer->pin) {
        curl_easy_setopt(handle, CURLOPT_PINNEDPUBLICKEY, peer->pin);
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
        curl_easy_setopt(handle, CURLOPT_CAINFO, NULL); /* which would be parsed for each connection */
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    } else if (get_ca_bundle_path()) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, get_ca_bundle_path());
    }
    if (peer->configure_request)
        peer->configure_request(handle, peer->user);
    if (transfer->request.configure_handle)
        transfer->request.configure_handle(handle, transfer->request.user);
    curl_multi_add_handle(client->multi, handle);
}

static void finish_transfer(HttpClient *client, Transfer *transfer, CURLcode code)
{
    transfer->code = code;
    if (transfer->handle) {
        curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->status);
        curl_multi_remove_handle(client->multi, transfer->handle);
        curl_easy_reset(transfer->handle);
        g_ptr_array_add(client->idle_handles, transfer->handle);
    }
    g_queue_unlink(&client->transfers, &transfer->node);
    g_async_queue_push(client->callback_queue, transfer);
}

static char *describe_error(const Transfer *transfer)
{
    g_autofree char *timeout = format_duration(transfer->request.timeout_seconds);
    switch (transfer->code) {
    case CURLE_OK:
        break;
    case CURLE_OPERATION_TIMEDOUT:
        return g_strdup_printf("no response for %s", timeout);
    case CURLE_WRITE_ERROR:
        return g_strdup("the reply is larger than 64 MiB");
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
        return g_strdup("the TLS public key does not match the SHA-256 pin after the # in the address");
    case CURLE_PEER_FAILED_VERIFICATION:
        return g_strdup_printf(
            "%s; for an xpflow server, use the whole address that it printed, with the part after the #",
            transfer->error);
    case CURLE_GOT_NOTHING:
        return g_strconcat("the server closed the connection",
                           g_str_has_prefix(transfer->url, "http:")
                               ? "; if it uses TLS, give the address that it printed"
                               : NULL,
                           NULL);
    default:
        return g_strdup(*transfer->error ? transfer->error : curl_easy_strerror(transfer->code));
    }
    json_auto_t *json = protocol_parse_message(transfer->reply->str, transfer->reply->len, NULL);
    const char *message = json_string_value(json_object_get(json, "error"));
    message = message ? message : json_string_value(json_object_get(json, "message")); /* from Kubernetes */
    return message ? g_strdup_printf("%.1000s", message)
                   : g_strdup_printf("HTTP status %ld", transfer->status);
}

static void run_callback(HttpClient *client, Transfer *finished)
{
    g_autofree Transfer *transfer = finished;
    if (transfer->function) {
        transfer->function(transfer->request.user);
    } else {
        g_autofree char *url = transfer->url;
        g_autofree char *error = transfer->code || transfer->status != 200 ? describe_error(transfer) : NULL;
        g_autoptr(GString) reply = transfer->reply;
        g_autoptr(GString) body = transfer->request.body;
        if (transfer->request.has_body_file)
            fd_clear(&transfer->request.body_fd);
        transfer->request.on_reply(
            transfer->request.user,
            &(HttpReply){transfer->code, transfer->code ? 0 : transfer->status, reply, error});
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    if (--client->pending_count == 0 && client->is_closing)
        eventfd_write(client->wakeup_fd, 1);
}

/* `client` itself is the sentinel that stops the thread. */
static gpointer run_callbacks(gpointer data)
{
    HttpClient *client = data;
    for (void *next; (next = g_async_queue_pop(client->callback_queue)) != client;)
        run_callback(client, next);
    return NULL;
}

static bool should_abort(const Transfer *transfer)
{
    return transfer->request.should_abort && transfer->request.should_abort(transfer->request.user);
}

static void check_transfers(HttpClient *client, unsigned ticks)
{
    for (GList *node = client->transfers.head, *next = NULL; node; node = next) {
        Transfer *transfer = node->data;
        next = node->next;
        double idle_seconds = (double)(transfer->ticks += ticks) / TICKS_PER_SECOND;
        if (should_abort(transfer))
            finish_transfer(client, transfer, CURLE_ABORTED_BY_CALLBACK);
        else if (!transfer->handle && idle_seconds >= transfer->request.delay_seconds)
            start_transfer(client, transfer);
        else if (transfer->handle && transfer->request.timeout_seconds > 0 &&
                 idle_seconds > transfer->request.timeout_seconds)
            finish_transfer(client, transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

/* Returns false once the client is closing and no request is pending. */
static bool start_submitted_transfers(HttpClient *client)
{
    eventfd_t count = 0;
    eventfd_read(client->wakeup_fd, &count);
    g_mutex_lock(&client->lock);
    GQueue submitted = client->submitted;
    bool should_check_aborts = client->should_check_aborts,
         finished = client->is_closing && client->pending_count == 0;
    g_queue_init(&client->submitted);
    client->should_check_aborts = false;
    g_mutex_unlock(&client->lock);
    for (GList *node; (node = g_queue_pop_head_link(&submitted));) {
        Transfer *transfer = node->data;
        g_queue_push_tail_link(&client->transfers, node);
        if (should_abort(transfer))
            finish_transfer(client, transfer, CURLE_ABORTED_BY_CALLBACK);
        else if (transfer->request.delay_seconds == 0)
            start_transfer(client, transfer);
    }
    if (should_check_aborts)
        check_transfers(client, 0);
    return !finished;
}

static int watch_socket(CURL *handle G_GNUC_UNUSED, curl_socket_t fd, int poll_action, void *user,
                        void *unused G_GNUC_UNUSED)
{
    const HttpClient *client = user;
    struct epoll_event event = {(poll_action & CURL_POLL_IN ? EPOLLIN : 0) |
                                    (poll_action & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = fd}};
    if (poll_action == CURL_POLL_REMOVE)
        epoll_ctl(client->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
        epoll_ctl(client->epoll_fd, EPOLL_CTL_MOD, fd, &event);
    return 0;
}

static int set_timer(CURLM *multi G_GNUC_UNUSED, long milliseconds, void *user)
{
    ((HttpClient *)user)->timer = milliseconds < 0 ? 0 : g_get_monotonic_time() + milliseconds * 1000;
    return 0;
}

static void handle_socket_event(HttpClient *client, curl_socket_t fd, uint32_t events)
{
    int count = 0;
    curl_multi_socket_action(
        client->multi, fd,
        (events & EPOLLIN ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0), &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish_transfer(client, (Transfer *)(void *)transfer, message->data.result);
    }
}

/* curl_multi_poll() and curl_multi_perform() visit every transfer on each event. With a long poll open for
 * each of 200 running tasks, that doubles the coordinator's CPU time. */
static gpointer run_event_loop(gpointer data)
{
    HttpClient *client = data;
    gint64 next_tick = 0;
    for (bool is_running = true; is_running;) {
        gint64 wait = (client->timer ? MIN(client->timer, next_tick) : next_tick) - g_get_monotonic_time();
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(client->epoll_fd, events, MAX_EVENTS, (int)MAX((wait + 999) / 1000, 0));
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == client->wakeup_fd)
                is_running = start_submitted_transfers(client);
            else
                handle_socket_event(client, events[i].data.fd, events[i].events);
        }
        gint64 now = g_get_monotonic_time();
        if (client->timer && now >= client->timer) {
            client->timer = 0;
            handle_socket_event(client, CURL_SOCKET_TIMEOUT, 0);
        }
        if (now >= next_tick) {
            next_tick = now + TICK_US;
            check_transfers(client, 1);
        }
    }
    return NULL;
}

HttpClient *http_client_new(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    HttpClient *client = g_new(HttpClient, 1);
    *client = (HttpClient){.callback_queue = g_async_queue_new(),
                           .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                           .wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                           .multi = curl_multi_init(),
                           .idle_handles = g_ptr_array_new_with_free_func(curl_easy_cleanup)};
    watch_socket(NULL, client->wakeup_fd, CURL_POLL_IN, client, NULL);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)MAX_IDLE_CONNECTIONS);
    for (int i = 0; i < CALLBACK_THREAD_COUNT; i++)
        client->callback_threads[i] = g_thread_new("http-helper", run_callbacks, client);
    client->io_thread = g_thread_new("http", run_event_loop, client);
    return client;
}

void http_client_free(HttpClient *client)
{
    g_mutex_lock(&client->lock);
    client->is_closing = true;
    g_mutex_unlock(&client->lock);
    http_client_check_aborts(client);
    g_thread_join(client->io_thread);
    for (int i = 0; i < CALLBACK_THREAD_COUNT; i++)
        g_async_queue_push(client->callback_queue, client);
    for (int i = 0; i < CALLBACK_THREAD_COUNT; i++)
        g_thread_join(client->callback_threads[i]);
    g_async_queue_unref(client->callback_queue);
    g_ptr_array_unref(client->idle_handles);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    fd_clear(&client->epoll_fd);
    fd_clear(&client->wakeup_fd);
    g_free(client);
}

void http_client_send_request(HttpClient *client, const HttpRequest *request)
{
    Transfer *transfer = g_new(Transfer, 1);
    *transfer = (Transfer){.request = *request,
                           .url = g_strconcat(request->peer->url, request->path, NULL),
                           .node.data = transfer,
                           .reply = g_string_new(NULL)};
    g_mutex_lock(&client->lock);
    client->pending_count++;
    g_queue_push_tail_link(&client->submitted, &transfer->node);
    bool first = client->submitted.length == 1;
    g_mutex_unlock(&client->lock);
    if (first)
        eventfd_write(client->wakeup_fd, 1);
}

void http_client_defer_call(HttpClient *client, void (*function)(void *user), void *user)
{
    Transfer *transfer = g_new(Transfer, 1);
    *transfer = (Transfer){.function = function, .request.user = user};
    g_mutex_lock(&client->lock);
    client->pending_count++;
    g_mutex_unlock(&client->lock);
    g_async_queue_push(client->callback_queue, transfer);
}

void http_client_check_aborts(HttpClient *client)
{
    g_mutex_lock(&client->lock);
    client->should_check_aborts = true;
    g_mutex_unlock(&client->lock);
    eventfd_write(client->wakeup_fd, 1);
}
