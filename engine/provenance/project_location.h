/* project_location.h: makes paths relative to a project, and distinguishes source files from installed
 * software. */
#pragma once

#include "executor/cas/entries.h"
#include "executor/trace/path_classifier.h"

/* A project's root, and its prefix in the work tree (git_status.h), which is NULL outside git. */
typedef struct {
    const char *root, *git_prefix;
} ProjectLocation;

/* Returns the root of the work tree; outside git, the project root. */
char *location_get_work_tree_root(const ProjectLocation *location);
/* Returns a copy of `path`, made project-relative if it is an absolute path within the work tree. */
char *location_relativize_path(const ProjectLocation *location, const char *path);

/* For a `path` from location_relativize_path(): true for installed executables and libraries, and for git
 * metadata. */
bool is_software_path(PathClassifier *classifier, const char *path);
/* True if `dependency` records a symlink, and one that is not part of installed software. */
bool is_source_symlink(PathClassifier *classifier, const Entry *dependency);
bool path_has_any_extension(const char *path, const char *const *extensions);
