/* shared_graph.h: a parsed and expanded workflow that is reference-counted, for sharing between threads. */
#pragma once

#include "engine/provenance/run_recorder.h"

typedef struct {
    Workflow *workflow;
    Graph *graph;
    char **overrides;
    uint64_t graph_hash;           /* event_log_hash_graph() */
    GHashTable *instances_by_path; /* built on first use */
    Arena arena;
} SharedGraph;

/* `project` is optional, and supplies the name of the workflow. Takes ownership of `source_files`, which is
 * NULL to read them from disk. */
SharedGraph *shared_graph_new(const Project *project, const char *file, GBytes *text,
                              const RunRequest *request, SourceFiles *source_files, GError **err);
SharedGraph *shared_graph_ref(SharedGraph *shared);
void shared_graph_unref(SharedGraph *shared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedGraph, shared_graph_unref)

/* The instance with exactly this path, or NONE. */
uint32_t shared_graph_find_instance(SharedGraph *shared, const char *path);
