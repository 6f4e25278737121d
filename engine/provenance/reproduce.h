/* reproduce.h: reruns a past run from its restored source, with no cache, and compares the outputs. */
#pragma once

#include "engine/history/run_queries.h"

typedef struct {
    /* New or empty. NULL selects a temporary directory, which is removed if all outputs match. */
    const char *directory;
    const char *const *run_options; /* extra arguments of `xpflow run`; NULL-terminated */
    void (*on_notice)(void *user, const char *text);
    void *user;
} ReproduceOptions;

/* {"run", "reproduced", "same", "different", "missing", "folder", "outputs": [{"instance", "file",
 * "state"}...], "notes"}. */
json_t *reproduce_run(const Project *project, int64_t run, const ReproduceOptions *options, GError **err);
