/* path_classifier.h: classifies a path as a project file, installed software or external data. Paths are
 * normalized (paths.h): relative to the project, or absolute. A classifier is not thread-safe. */
#pragma once

#include "support/error.h"

typedef enum {
    PATH_PROJECT,
    PATH_RESULTS,     /* the project's results/ */
    PATH_STATE,       /* the project's .xpflow/ */
    PATH_ENVIRONMENT, /* a virtual or conda environment, a package directory or an installation prefix */
    PATH_SYSTEM,      /* the operating system's directories, and shared libraries outside the project */
    PATH_EXTERNAL,    /* any other path outside the project: data, also in ~/.cache or /opt */
} PathClass;

typedef enum {
    PREFIX_NONE,
    PREFIX_INSTALLATION, /* an absolute directory with both bin/ and lib/, such as /opt/jdk or ~/.local */
    PREFIX_ENVIRONMENT,  /* a directory with pyvenv.cfg or conda-meta/ */
} PrefixKind;

typedef struct PathClassifier PathClassifier;

/* `root` is the absolute path of the project. */
PathClassifier *path_classifier_new(const char *root);
void path_classifier_free(PathClassifier *classifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathClassifier, path_classifier_free)

void path_classifier_add_prefix(PathClassifier *classifier, const char *prefix, PrefixKind kind);
/* Uses only the prefixes that are already known, and makes no system call. */
PathClass classify_path(const PathClassifier *classifier, const char *path);
/* The same, after probing for prefixes above `path` on disk. Each directory is probed once. */
PathClass probe_path_class(PathClassifier *classifier, const char *path);
/* The known PREFIX_ENVIRONMENT directory that `path` is installed in, or NULL. */
const char *path_classifier_get_environment(const PathClassifier *classifier, const char *path);

static inline bool path_class_is_software(PathClass path_class)
{
    return path_class == PATH_ENVIRONMENT || path_class == PATH_SYSTEM;
}

/* True for what no result depends on: kernel file systems, and caches and tables that programs regenerate. */
bool is_volatile_path(const char *path);
