/* http_session.h: blocking requests to one server, with retries and resumed downloads. Thread-safe. */
#pragma once

#include "executor/objects/object_store.h"
#include "executor/remote/client/http_client.h"

typedef struct HttpCall HttpCall;

typedef struct {
    HttpClient *client;
    HttpPeer peer;
    TransferState *state;
    bool may_use_proxy;
    /* Optional: true if a reply whose status is not retried by default should be. */
    bool (*is_retryable)(const HttpCall *call);
} HttpSession;

struct HttpCall {
    const char *method, *path;
    const char *header;     /* one more request header, or NULL */
    const ObjectBody *body; /* or NULL */
    uint64_t body_offset;   /* at which the body's `size` bytes start in its `fd` */
    const ObjectSink *sink; /* receives a successful reply; without one, `reply` does */
    bool follows_redirects;

    /* The results, which http_call_clear() frees. */
    long status; /* 0 if there was no reply */
    uint64_t content_length;
    char *reply, *etag;
    char *error; /* unless the status is 200 */
};

void http_call_clear(HttpCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpCall, http_call_clear)

/* `url` is as for http_peer_init(). Clear `session` also if this fails. */
bool http_session_init(HttpSession *session, const char *url, TransferState *state, GError **err);
void http_session_clear(HttpSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpSession, http_session_clear)

/* Returns OBJECT_FOUND for a successful reply, and OBJECT_MISSING for the status 404. */
ObjectStatus http_session_send_call(HttpSession *session, HttpCall *call);
