/* lineage.h: the inputs and outputs of each result, as a lazily loaded graph. */
#pragma once

#include "engine/cache/project.h"

/* A file or directory that a result depends on. */
typedef struct {
    const char *path;       /* as from location_relativize_path(); if `is_task_output`, only the base name */
    const char *input_name; /* the input that declares it, or {PARAM} for the source of a late value; NULL for
                               a traced file */
    const char *url;        /* that it was downloaded from, and then it counts as a task output; or NULL */
    FileDigest content;
    int64_t producer;    /* the id of the result that produced it, or 0 */
    bool is_task_output; /* declared as TASK.OUTPUT */
} LineageInput;

/* Classifies by extension. For an unknown extension, a traced or executable file is code, and any other is
 * data. */
bool lineage_input_is_code(const LineageInput *source);

typedef struct {
    int64_t id, attempt, run;
    int64_t project_deps, system_deps;           /* dependency set ids */
    const char *workflow, *task, *path, *params; /* of the producing instance; `params` is JSON */
    const char *commit, *git_prefix;             /* of its run, as in GitStatus */
    const char *version;                         /* of the built-in tasks; NULL for a command */
    bool is_accepted;
    const LineageInput *inputs;
    /* Its outputs by file name; or, tagged DEPENDENCY_WRITTEN, the files that a task without outputs wrote.
     */
    const Entry *outputs;
    const char **missing; /* the paths of the gathered instances that it went on without */
    size_t input_count, output_count, missing_count;
} LineageNode;

typedef struct LineageGraph LineageGraph;

LineageGraph *lineage_graph_new(const Project *project);
void lineage_graph_free(LineageGraph *lineage_graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineageGraph, lineage_graph_free)

/* The return values are valid until the graph is freed. */
const LineageNode *lineage_get_node(LineageGraph *lineage_graph,
                                    int64_t result); /* NULL if there is no such result */
EntryReader lineage_read_dependency_set(LineageGraph *lineage_graph, int64_t set);
/* Returns the newest result older than `consumer` that wrote or published `path` with `digest`; or 0. */
int64_t lineage_find_producer(LineageGraph *lineage_graph, const char *path, const Digest *digest,
                              int64_t consumer);

/* Returns the nodes of `result` and its ancestors, breadth first. Skips the nodes in `seen`, and adds the
 * others to it. */
GPtrArray *lineage_collect_ancestors(LineageGraph *lineage_graph, int64_t result, GHashTable *seen);

/* Calls `callback` for `path` and, if that is a directory whose tree is available, for each entry under
 * it. */
typedef void ContentCallback(const char *path, const FileDigest *content, void *user);
void walk_content_tree(const Project *project, const char *path, const FileDigest *content,
                       ContentCallback *callback, void *user);

/* Returns the project-relative path of an output of the instance `path`. */
char *format_output_path(const char *workflow, const char *path, const Entry *output);
