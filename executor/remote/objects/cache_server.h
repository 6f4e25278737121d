/* cache_server.h: serves a directory of objects over HTTP, until it is interrupted. */
#pragma once

#include "executor/remote/server_options.h"

typedef struct {
    ServerOptions server;
    const char *directory;
    const char *read_token, *write_token; /* NULL generates one */
    /* Each token is NULL unless it was generated. */
    bool (*on_listening)(void *user, const ServerAddress *address, const char *read_token,
                         const char *write_token, GError **err);
    bool (*is_interrupted)(void *unused);
    void *user;
} CacheServerOptions;

bool cache_server_serve(const CacheServerOptions *options, GError **err);
