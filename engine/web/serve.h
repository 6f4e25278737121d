/* serve.h: the web UI and its API (docs/api.md). Part of the network module. */
#pragma once

#include "support/error.h"

/* The arrays are NULL-terminated. */
typedef struct {
    const char *file;
    const char *address; /* or NULL */
    const char *const *overrides, *const *recipes;
    const char *const *run_options; /* arguments passed to every `xpflow run` */
    bool keep_going;
    void (*on_listening)(void *user_data, const char *url, bool is_loopback);
    bool (*is_interrupted)(void *user_data);
    void *user_data;
} ServeOptions;

/* Blocks until `is_interrupted` returns true. */
bool web_serve(const ServeOptions *options, GError **err);
