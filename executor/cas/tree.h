/* tree.h: the paths under a directory, in a fixed order. The stored form is a list of entries (entries.h). */
#pragma once

#include "executor/cas/entries.h"

#include <sys/stat.h>

/* The directories that xpflow creates in a project. */
#define STATE_DIRECTORY ".xpflow"
#define RESULTS_DIRECTORY "results"

/* Returns the names in `directory`, except the bytecode cache and, in a project root, xpflow's and git's
 * directories. Returns NULL with errno set on failure. */
GPtrArray *tree_list_names(const char *directory);
/* The same as entries whose kind is CONTENT_FILE, CONTENT_DIRECTORY, CONTENT_OTHER or LISTED_SYMLINK. */
enum { LISTED_SYMLINK = 's' };
GBytes *tree_list_entries(const char *directory);

typedef struct {
    bool has_special_files; /* symlinks, sockets, pipes or devices */
    char *broken_symlink;   /* the first that is dangling or resolves to an ancestor, or NULL */
} TreeAnomalies;

void tree_anomalies_clear(TreeAnomalies *anomalies);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TreeAnomalies, tree_anomalies_clear)

/* Returns the relative paths of the files and directories under `directory`, in pre-order. Symlinks are
 * followed; dangling ones, sockets and pipes are skipped. `anomalies` may be NULL. */
GPtrArray *tree_walk_paths(const char *directory, TreeAnomalies *anomalies, GError **err);

char get_content_kind(const struct stat *status);
