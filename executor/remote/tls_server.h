/* tls_server.h: an HTTP server with a thread for each connection, and TLS as its options require. */
#pragma once

#include "executor/remote/certificate.h"
#include "executor/remote/http_server.h"
#include "executor/remote/server_options.h"

/* Initialize it with `.listener.socket = -1`. */
typedef struct {
    HttpListener listener;
    Certificate certificate;
    struct MHD_Daemon *daemon;
    char *url;
    ServerAddress address; /* set by tls_server_listen() */
} TlsServer;

typedef struct {
    MHD_AccessHandlerCallback handle_request;
    MHD_RequestCompletedCallback finish_request;
    void *user; /* for `handle_request` */
    unsigned max_connections;
} RequestHandlers;

/* The key of a self-signed certificate is stored at `key_path`. */
bool tls_server_listen(TlsServer *server, const ServerOptions *options, uint16_t default_port,
                       const char *key_path, GError **err);
bool tls_server_start(TlsServer *server, const RequestHandlers *handlers, GError **err);
/* Waits for the requests in progress. */
void tls_server_clear(TlsServer *server);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TlsServer, tls_server_clear)
