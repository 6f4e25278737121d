/* backend.h: the operations that repository.c needs from the git program and from libgit2. */
#pragma once

#include "engine/git/git_process.h"
#include "engine/git/repository.h"

struct Repository {
    char *root;
    GHashTable *index; /* tracked paths; the value is true for skip-worktree. NULL until needed */
    bool is_index_unreadable, are_ignore_rules_unreadable;
    GitCoprocess check_ignore, cat_file;
    struct git_repository *library_handle; /* NULL until needed */
};

/* Each returns false, NULL or IGNORE_UNKNOWN on failure. The caller passes empty tables. */
typedef struct {
    bool (*read_status)(Repository *repository, const char *path, WorkTreeStatus *status, GError **err);
    bool (*list_index)(Repository *repository, GHashTable *index);
    IgnoreStatus (*match_ignore_rules)(Repository *repository, const char *path);
    bool (*list_commit)(Repository *repository, const char *commit, GHashTable *entries);
    GBytes *(*read_blob)(Repository *repository, const char *object_id);
    void (*close)(Repository *repository);
} GitBackend;

extern const GitBackend git_cli_backend, libgit2_backend;
