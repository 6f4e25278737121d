/* path_remap.h: maps the paths in and around a project into another directory. No mapped path escapes that
 * directory through a symlink. */
#pragma once

#include "support/error.h"

typedef struct {
    const char *directory;   /* absolute and real */
    char *project_directory; /* the remapped project root, at or under `directory` */
    GHashTable *mappings;    /* original absolute path to remapped path */
} PathRemap;

/* The project is `depth` levels under `directory`, named by the last components of `root`, so that ../ paths
 * stay inside. */
void path_remap_init(PathRemap *remap, const char *directory, const char *root, unsigned depth);
void path_remap_clear(PathRemap *remap);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PathRemap, path_remap_clear)

/* Returns the remapped `get_source_path`, or NULL if that is outside the directory. Deletes any parent
 * symlink that resolves outside it. */
char *path_remap_resolve_path(const PathRemap *remap, const char *source_path);
/* Returns `text` with each mapped path replaced. */
GBytes *path_remap_rewrite_text(const PathRemap *remap, GBytes *text);
