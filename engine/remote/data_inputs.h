/* data_inputs.h: pushes and pulls the declared inputs that git ignores. */
#pragma once

#include "engine/cache/project.h"
#include "engine/remote/remote_cache.h"
#include "engine/workflow/graph.h"

typedef struct {
    RemoteCache *remote;
    const Project *project;
    const char *workflow_file;
    /* For a pull, NULL if the workflow cannot be expanded without its data. */
    const Graph *graph;
    void (*on_notice)(void *user, const char *message);
    void *user;
    unsigned file_count; /* a result: of the files that were pushed, or written into the project */
} DataTransfer;

/* The inputs of the selected instances, and the downloaded contents of their URL inputs. */
bool push_data_inputs(DataTransfer *transfer, GError **err);
/* A file that exists is replaced only if git ignores it, and the store has its contents. */
bool pull_data_inputs(DataTransfer *transfer, GError **err);

/* The paths, patterns and URLs that the selected instances of `task` name as inputs, in byte order. */
GPtrArray *list_declared_inputs(const Graph *graph, uint32_t task);
