/* build.h: the steps that a kind takes to build an environment. */
#pragma once

#include "executor/environment/kind.h"
#include "executor/environment/tool.h"

#include <jansson.h>

/* In an activated variable, stands for the PATH that the task would have had. */
#define INHERITED_PATH "/xpflow-inherited-path:/usr/bin:/bin"

/* The names of what a worker can request. */
#define ARTIFACT_FILE "file/"       /* and an index into Environment.files */
#define ARTIFACT_PACKAGE "package/" /* and the digest of a package's URL */
#define ARTIFACT_IMAGE "image"
#define ARTIFACT_TOOL "tool/" /* and the name of a program */

/* How a worker gets what it lacks from the coordinator. */
typedef struct EnvironmentSupplier EnvironmentSupplier;
struct EnvironmentSupplier {
    bool (*can_download)(void *user, const char *url);
    /* Writes each artifact of `names` to the path at the same index of `destinations`. */
    bool (*fetch_artifacts)(void *user, const GPtrArray *names, const GPtrArray *destinations, GError **err);
    void (*report_notice)(void *user, const char *message);
    void *user;
};

struct Build {
    const EnvironmentKind *kind;
    const Environment *environment;
    const char *root;                    /* of the project */
    const EnvironmentSupplier *supplier; /* NULL on the coordinator */
    ToolContext tool_context;
    char *tool;
    const char *directory;
    const char *source_directory;  /* has the specification and its other files, but for packages */
    const char *scratch_directory; /* removed after the build */
    const char *prefix;
    json_t *variables; /* set by build_capture_activation() */
    char *image;       /* set by a container's kind: what its tool is to run */
};

/* Stages the environment's files, finds the tool, and has the kind build it in the empty `directory`. */
bool build_environment_directory(Build *build, GError **err);

/* The path of the staged file with `role`, and its text. */
char *build_get_source_path(const Build *build, const char *role);
char *build_read_source(const Build *build, const char *role, GError **err);
/* Returns a table from locations to absolute paths, for those of `packages` that are in the project or that
 * this machine cannot download. */
GHashTable *build_localize_packages(const Build *build, const GArray *packages, GError **err);
/* Fetches one artifact from the coordinator. */
bool build_fetch_artifact(const Build *build, const char *name, const char *destination, GError **err);
/* Runs a program in the source directory. */
bool build_run_command(const Build *build, const ToolCommand *command, GError **err);
/* Runs the bash code `script` once, and keeps the variables that it exports for all tasks. */
bool build_capture_activation(Build *build, const char *script, GError **err);

char *format_package_artifact_name(const char *url);
