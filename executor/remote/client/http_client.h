/* http_client.h: many concurrent HTTP requests. One I/O thread drives them all. Callbacks run on a few other
 * threads, so they may block on the disk. Thread-safe. */
#pragma once

#include "executor/remote/client/http_peer.h"

#include <stdint.h>

typedef struct {
    CURLcode code; /* CURLE_ABORTED_BY_CALLBACK if should_abort() returned true */
    long status;
    const GString *body;
    const char *error; /* a message, unless the status is 200 */
} HttpReply;

typedef struct {
    const HttpPeer *peer;
    const char *method, *path;
    GString *body;      /* the client takes ownership; or NULL */
    bool has_body_file; /* then the body is `body_size` bytes of `body_fd`, which the client closes */
    int body_fd;
    uint64_t body_size, body_offset; /* the offset is into `body_fd` */
    /* Optional: receives the body of a reply with status 200 or 206, on the I/O thread. */
    void (*write_body)(void *body_writer, const void *data, size_t size);
    void *body_writer;
    double delay_seconds;             /* before the request is sent */
    double timeout_seconds;           /* in which no byte is transferred; 0 for no limit */
    bool (*should_abort)(void *user); /* optional; called on the I/O thread, several times a second */
    void (*configure_handle)(CURL *handle, void *user); /* optional; called after the peer's */
    void (*on_reply)(void *user, const HttpReply *reply);
    void *user;
} HttpRequest;

typedef struct HttpClient HttpClient;

HttpClient *http_client_new(void);
/* Waits until every request has finished, including those that callbacks send. */
void http_client_free(HttpClient *client);
void http_client_send_request(HttpClient *client, const HttpRequest *request);
/* Calls `function` on a callback thread. */
void http_client_defer_call(HttpClient *client, void (*function)(void *user), void *user);
/* Calls each request's should_abort() now. */
void http_client_check_aborts(HttpClient *client);
