/* project.h: the state of a project: its store, index, digests and lock. */
#pragma once

#include "engine/cache/db.h"
#include "engine/cache/project_lock.h"
#include "executor/cas/digest_cache.h"
#include "executor/cas/store.h"
#include "executor/cas/tree.h"

#define PROJECT_INDEX STATE_DIRECTORY "/index.sqlite"
#define PROJECT_STORE STATE_DIRECTORY "/store"
#define PROJECT_LOGS STATE_DIRECTORY "/logs"
#define PROJECT_DEBUG_FILES PROJECT_LOGS "/debug"
#define PROJECT_DOWNLOADS STATE_DIRECTORY "/downloads"
#define PROJECT_URL_INPUTS STATE_DIRECTORY "/inputs"
#define PROJECT_EDITED STATE_DIRECTORY "/edited"

/* Ids from here on are of what exists only in memory, and not in the index. */
#define FIRST_TRANSIENT_ID ((int64_t)1 << 40)

typedef enum {
    PROJECT_READ,  /* never blocks or creates files; a missing index is replaced by an in-memory one */
    PROJECT_CHECK, /* the same, but saves computed digests if that does not block */
    PROJECT_WRITE, /* holds the lock of the project, or of one workflow */
} ProjectAccess;

typedef struct {
    char *root; /* real and absolute */
    int root_fd;
    ProjectAccess access;
    int lock_fd;    /* or -1 */
    bool is_shared; /* other workflows may be running */
    int slot;       /* with PROJECT_WRITE; see project_lock_acquire_slot() */
    Store *store;
    Db *db;
    DigestCache *digest_cache;
    GHashTable *preloaded_pages; /* pages that `digest_cache` has not requested yet, or NULL */
    GMutex preloaded_lock;
} Project;

/* For project_open() (project_opener.h), once the index is open. */
void project_open_digest_cache(Project *project);
/* Saves the digest cache and commits. project_close() does neither. */
bool project_save_state(Project *project, GError **err);
void project_close(Project *project); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_close)

/* Loads all pages of the digest cache, if there are fewer than `file_count`. A lookup then never blocks on
 * the index. Call it before any other thread uses the project. */
void project_preload_digests(Project *project, size_t file_count);

/* The absolute form of `instance_path`, which is relative to the root or absolute. */
char *project_get_path(const Project *project, const char *path);
/* Makes new blobs unreadable for users who cannot enter `relative_path`, the directory that they are
 * published to. */
void project_restrict_store(Project *project, const char *relative_path);

/* The log prefix of an attempt (job.h). */
char *project_format_log_prefix(int64_t run, const char *instance_path, int attempt_number);
