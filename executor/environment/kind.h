/* kind.h: the interface between a kind of environment and the code that all kinds share. */
#pragma once

#include "executor/environment/tool.h"

typedef struct EnvironmentKind EnvironmentKind;
typedef struct Resolution Resolution; /* resolution.h */
typedef struct Build Build;           /* build.h */

typedef struct {
    char *location; /* a URL, or a path that is absolute or relative to the specification */
    char *sha256;   /* or NULL */
} LockedPackage;

typedef struct {
    const char *gpu_vendor; /* "nvidia" or "amd"; NULL for no GPUs */
    int descriptor_count;   /* that the command inherits, after the standard three */
    bool is_interactive;    /* attaches the terminal */
} ContainerOptions;

struct EnvironmentKind {
    const char *name;
    const char *key;            /* in a workflow; several kinds can share one */
    const char *const *tools;   /* the programs that can do the work, in order of preference */
    const char *install_hint;   /* how to get one */
    const char *const *options; /* the other keys of `environment` */
    const char *prefix;         /* relative to the installation's directory; NULL for a container */
    const char *required_file;  /* optional: relative to the prefix, and may be a symlink that leaves it */
    bool is_host_specific;      /* the tool keeps state that machines with one home directory do not share */

    /* Locks the specification if necessary, and adds the environment's files and identity. */
    bool (*resolve)(Resolution *resolution, GError **err);
    bool (*build)(Build *build, GError **err);
    /* Appends the packages that the text of the lock file names, with locked_packages_add(). */
    void (*list_packages)(const char *lock, const Environment *environment, GArray *packages);

    /* For containers. Returns `reference` with the digest that it has now. Without `may_pull`, returns the id
     * of the local image, or NULL. */
    char *(*pin_image)(Resolution *resolution, const char *reference, bool may_pull, GError **err);
    /* Writes Build.image to the file `path`. NULL if that image is a file already. */
    bool (*export_image)(const ToolContext *context, const char *tool, const char *image, const char *path,
                         GError **err);
    /* Appends the tool's arguments, which `--mount` options, the image and a command then follow. */
    void (*append_run_arguments)(const ContainerOptions *options, GStrvBuilder *arguments);
    /* Optional: part of the tool's message when Build.image is no longer in its storage. */
    const char *missing_image_message;
    /* Optional: removes what the tool itself stores for `image`. */
    void (*remove_image)(const char *tool, const char *image);
};

/* Of the kinds with the environment's key, the first whose tool is installed. */
const EnvironmentKind *kind_select(const Environment *environment, GError **err);
const EnvironmentKind *kind_find_by_name(const char *name);
/* The absolute path of the kind's tool. The error says how to get it. */
char *kind_find_tool(const EnvironmentKind *kind, GError **err);

/* An array of LockedPackage. */
GArray *locked_packages_new(void);
void locked_packages_add(GArray *packages, const char *location, const char *sha256);
static inline bool location_is_url(const char *location)
{
    return strstr(location, "://");
}

/* Returns the text without a byte order mark and with LF as its line break. `name` is the file's name in
 * errors. */
char *read_normalized_text(const char *path, const char *name, GError **err);
/* The conda name of this machine's platform, such as "linux-64". */
const char *get_conda_platform(void);
