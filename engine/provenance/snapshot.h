/* snapshot.h: the results that were current when a run ended, including cached ones, and their sources. */
#pragma once

#include "engine/git/git_commit.h"
#include "engine/history/run_queries.h"
#include "engine/provenance/lineage.h"
#include "engine/workflow/workflow.h"
#include "support/arena.h"

typedef struct {
    const char *path; /* TASK/k=v,k=v */
    const LineageNode *node;
} InstanceResult;

typedef struct {
    const Project *project;
    LineageGraph *lineage_graph;
    int64_t id;
    json_t *run; /* history_get_run_summary() */
    const char *workflow, *file;
    const char *root, *git_prefix; /* as in Site */
    Commit *commit;                /* NULL outside git, or if the commit is missing */
    GBytes *definition;            /* NULL if missing from the store */
    GBytes *deleted_files;         /* as in GitStatus, or NULL */
    GArray *instances;             /* Standings, oldest result first */
    /* By path, a LineageInput for each file or directory that the instances read and none produced. Includes
     * the entries of directory inputs; a subdirectory has a zero digest. */
    GTree *sources;
    Arena arena;
} Snapshot;

Snapshot *snapshot_load(const Project *project, int64_t run, GError **err);
/* Also has the results that a partial run left alone, and the sources of the run's failed attempts. */
Snapshot *snapshot_load_for_comparison(const Project *project, int64_t run, GError **err);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* The workflow with the run's overrides; NULL if its text is lost or no longer parses. */
Workflow *snapshot_parse_workflow(const Snapshot *snapshot);
/* Appends a message to `notes` for each reason why the snapshot may be incomplete. */
void snapshot_add_incompleteness_notes(const Snapshot *snapshot, json_t *notes);
/* Returns the distinct ids of the dependency sets of the results. */
GArray *snapshot_list_dependency_sets(const Snapshot *snapshot);
/* Returns the digests of the files that `instance` produced, by path relative to its output directory or, if
 * it declares no outputs, to the project. */
GTree *snapshot_list_output_files(const Snapshot *snapshot, const InstanceResult *instance);

/* Returns a tree that owns its string keys. */
GTree *string_tree_new(GDestroyNotify free_value);

/* Usage: for (EACH_NODE(node, tree)) */
#define EACH_NODE(node, tree) \
    GTreeNode *node = g_tree_node_first(tree); \
    node; \
    (node) = g_tree_node_next(node)
