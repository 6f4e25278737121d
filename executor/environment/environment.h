/* environment.h: turns the `environment` of a task into a locked Environment (action.h). */
#pragma once

#include "executor/action.h"
#include "executor/cas/digest_cache.h"
#include "support/arena.h"

#define ENVIRONMENTS_VARIABLE "XPFLOW_ENVIRONMENTS_DIR"
/* Beside the built environments: packages and images for workers, and markers of locks that are current. */
#define DOWNLOADS_DIRECTORY "downloads"
#define CHECKED_DIRECTORY "checked"

/* The names of Environment.files. */
#define ROLE_SPECIFICATION "specification"
#define ROLE_LOCK "lock"
#define ROLE_SUPPORT "support" /* such as an activation script */
#define ROLE_PACKAGE "package" /* a package in the project; its path is its location in the lock */
#define ROLE_IMAGE "image"

/* Options that resolution adds. Their paths are relative to the project. */
#define OPTION_PYTHON_PATH "python_path" /* editable packages, colon-separated */
#define OPTION_DIRECTORY "directory"     /* of the specification, if activation can refer to it */
#define OPTION_IMAGE "image"             /* an image reference with its digest */

/* Both callbacks are optional. */
typedef struct {
    void (*on_notice)(void *user, const char *message);
    bool (*is_cancelled)(void *user);
    void *user;
} EnvironmentListener;

void listener_report_notice(const EnvironmentListener *listener, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Fails if the operation was cancelled. */
bool listener_check_cancellation(const EnvironmentListener *listener, GError **err);

typedef enum {
    LOCK_CHECK,  /* writes nothing; an outdated lock gives an id that no result has */
    LOCK_UPDATE, /* creates or updates the lock file */
    LOCK_FROZEN, /* uses the lock file as it is */
} LockMode;

typedef struct {
    const char *root;
    DigestCache *digest_cache;
    LockMode mode;
    EnvironmentListener listener;
} ResolverOptions;

/* `declared` has `kind`, `specification` and `options`. The result lives in `arena`. */
const Environment *environment_resolve(Arena *arena, const Environment *declared,
                                       const ResolverOptions *options, GError **err);

/* The keys of `environment` that name a kind, such as "conda". */
GStrv environment_list_kinds(void);
/* The other keys that `kind` accepts, ending in NULL; or NULL if there is no such kind. */
const char *const *environment_get_option_names(const char *kind);
bool environment_is_container(const Environment *environment);
/* The first file with `role`, or NULL. */
const ActionFile *environment_find_file(const Environment *environment, const char *role);
/* Sets `digest` from an id. False if the id is malformed. */
bool environment_parse_id(const char *id, Digest *digest);
/* The directory that contains this user's built environments. It need not exist. */
char *environment_get_base_directory(void);
