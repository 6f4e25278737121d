/* worker.h: serves coordinators over HTTP until it is interrupted or its lease expires. */
#pragma once

#include "executor/local/capacity.h"
#include "executor/remote/server_options.h"

typedef struct {
    ServerOptions server;
    const char *directory;
    const char *token; /* NULL generates one */
    Capacity capacity;
    uint64_t store_size;       /* 0 is half of the disk's free space */
    double lease_seconds;      /* exit after this long without a request; 0 for never */
    double time_limit_seconds; /* after which a batch system ends the worker; 0 for never */
    /* `generated_token` is NULL if the options had a token. */
    bool (*on_listening)(void *user, const ServerAddress *address, const char *generated_token, GError **err);
    bool (*is_interrupted)(void *unused);
    void *user;
} WorkerOptions;

bool worker_serve(const WorkerOptions *options, GError **err);
