/* write_back.h: applies to the project what a task did to its mirror on a worker. `changes` is a list of
 * entries (CHANGE_* in protocol.h) whose files are in the store. */
#pragma once

#include "executor/executor.h"

/* Hold the returned lock from the conflict check until the changed files have been recorded. */
GMutexLocker *write_back_acquire_lock(void);

/* Returns a path that was modified after the task found it, if applying `changes` would lose that
 * modification; otherwise NULL. It points into `changes`. */
const char *write_back_find_conflict(const ExecutorContext *context, GBytes *changes);

/* Nothing outside the project is written, even through a symlink, and a file is removed only if it is as the
 * task found it. */
bool write_back_apply_changes(const ExecutorContext *context, GBytes *changes, GError **err);
