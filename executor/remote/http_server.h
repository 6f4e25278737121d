/* http_server.h: server code shared by the worker and the web UI: listening, tokens and responses. */
#pragma once

#include "support/error.h"

#include <jansson.h>
#include <microhttpd.h>

typedef struct {
    int socket;       /* listening; MHD_OPTION_LISTEN_SOCKET takes ownership */
    uint16_t port;    /* the bound port, also if 0 was requested */
    bool is_loopback; /* only this machine can connect */
    bool is_wildcard; /* listens on every address */
    char host[256];   /* for a URL: IPv6 in brackets, and the host name for a wildcard address */
} HttpListener;

/* `address` is HOST:PORT, [IPV6]:PORT, HOST, :PORT, PORT or NULL. No host means loopback. */
bool http_open_listener(HttpListener *listener, const char *address, uint16_t default_port, GError **err);

/* 128 random bits, in hex. */
char *http_token_new(void);
/* Compares in constant time. False if `candidate` is NULL. */
bool http_is_token_valid(const char *token, const char *candidate);
/* What follows "Bearer " in the Authorization header, or NULL. */
const char *http_get_bearer_token(struct MHD_Connection *connection);

/* Returns a response with a copy of `data`, and headers that disable caching and MIME sniffing. */
struct MHD_Response *http_create_response(const char *type, const void *data, size_t size);
/* Queues and releases `response`. Like the next two, returns the request handler's result. */
enum MHD_Result http_send_response(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response);
/* Takes ownership of `json`. */
enum MHD_Result http_send_json(struct MHD_Connection *connection, unsigned status, json_t *json);
/* {"error": TEXT} */
enum MHD_Result http_send_error(struct MHD_Connection *connection, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
