/* project_lock.h: who may change a project: either one command such as gc, or one run of each workflow. */
#pragma once

#include "executor/lock_file.h"

/* Called with a description of the lock's owner, before blocking on the lock. */
typedef void LockWaitCallback(const char *lock_owner);

/* Both create the state directory, wait for the lock, and return its descriptor, or -1. They fail immediately
 * inside a task of the same project, where waiting would deadlock. The first is exclusive, and includes
 * slot 0. The second excludes only the first. */
int project_acquire_lock(const char *root, LockWaitCallback *on_wait, GError **err);
int project_acquire_shared_lock(const char *root, LockWaitCallback *on_wait, GError **err);

/* The rest take the descriptor of a shared lock. */
int64_t project_lock_get_workflow_offset(const char *workflow);
/* Waits for the byte at `offset`. `workflow` is that of the run to name as the owner, or NULL for any. */
bool project_lock_acquire_byte(int fd, int64_t offset, ByteLockMode mode, const char *workflow,
                               LockWaitCallback *on_wait, GError **err);
/* Takes the lowest free slot, which numbers the files of an active run. Returns it, or -1. */
int project_lock_acquire_slot(int fd, const char *workflow, GError **err);
/* Returns `base_path` for slot 0, and "BASE_PATH.SLOT" for the others. */
char *project_format_slot_path(const char *base_path, int slot);
/* The slots that have a file "NAME" or "NAME.SLOT" in the state directory, as int. */
GArray *project_list_slot_files(const char *root, const char *name);

/* Describes a process that is changing the project, or NULL if none is. */
char *project_describe_lock_owner(const char *root);
/* Unlike lock_file_is_held(), this also sees the locks of the calling process. */
bool project_is_byte_locked(const char *root, int64_t offset);
/* False once the process of the run, and its tasks, have exited. */
bool project_is_run_active(const char *root, int64_t run_id);
