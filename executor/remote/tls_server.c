#include "executor/remote/tls_server.h"

#include "support/files.h"

enum { CONNECTION_TIMEOUT_SECONDS = 60, CONNECTION_MEMORY_BYTES = 256 << 10 };

static bool prepare_tls(TlsServer *server, const ServerOptions *options, const char *key_path, GError **err)
{
    if (options->certificate)
        return certificate_load_files(&server->certificate, options->certificate, options->key, err);
    return options->tls == TLS_NEVER ||
           (options->tls == TLS_UNLESS_LOOPBACK && server->listener.is_loopback) ||
           certificate_create_self_signed(&server->certificate, key_path, err);
}

bool tls_server_listen(TlsServer *server, const ServerOptions *options, uint16_t default_port,
                       const char *key_path, GError **err)
{
    const HttpListener *listener = &server->listener;
    if (!http_open_listener(&server->listener, options->listen, default_port, err) ||
        !prepare_tls(server, options, key_path, err))
        return false;
    const char *pin = server->certificate.key ? server->certificate.pin.text : NULL;
    server->url = g_strdup_printf("%s://%s:%u%s%s", pin ? "https" : "http", listener->host, listener->port,
                                  pin ? "#" : "", pin ? pin : "");
    server->address =
        (ServerAddress){server->url, listener->host, listener->port, pin, listener->is_loopback};
    return true;
}

bool tls_server_start(TlsServer *server, const RequestHandlers *handlers, GError **err)
{
    const Certificate *certificate = &server->certificate;
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, g_steal_fd(&server->listener.socket), NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)handlers->finish_request, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, handlers->max_connections, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, CONNECTION_TIMEOUT_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        {certificate->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, certificate->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, certificate->chain},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (certificate->key ? MHD_USE_TLS : 0);
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, handlers->handle_request, handlers->user,
                                      MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    return server->daemon || fail_with_code(err, ERROR_SYSTEM, "cannot start the HTTP server");
}

void tls_server_clear(TlsServer *server)
{
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    certificate_clear(&server->certificate);
    fd_clear(&server->listener.socket);
    g_clear_pointer(&server->url, g_free);
}
