/* publish.h: copies of results in results/. Each file is replaced atomically, and edited files are backed
 * up. */
#pragma once

#include "engine/cache/results.h"

typedef struct {
    Project *project;
    int64_t run_id;
    const char *directory;         /* of the instance, relative to the project root */
    const Result *previous_result; /* the result that was last published there, or NULL */
    void (*on_notice)(void *user_data, const char *message);
    void *user_data;
} PublishTarget;

/* An open ancestor of many instance directories, so that the kernel resolves their common prefix once. */
typedef struct {
    int fd;               /* AT_FDCWD for none */
    size_t prefix_length; /* of its path, with the slash after it */
} BaseDirectory;

/* True if `directory` contains the unmodified outputs of `result`. */
bool publish_is_intact(const Project *project, BaseDirectory base_directory, const char *directory,
                       const Result *result);

/* Publishes `result` from `work_directory`, which is then removed, or from the store if that is NULL. Fails
 * with ERROR_TRANSIENT if a blob is missing from the store. */
bool publish_result(const PublishTarget *target, const Result *result, const char *work_directory,
                    GError **err);
/* Moves `relative_path`, any path in the project, to PROJECT_EDITED and calls `on_notice`. The target's
 * `directory` and `previous_result` are unused. */
bool publish_back_up_edited_path(const PublishTarget *target, const char *relative_path, GError **err);
/* Removes the outputs of `previous_result` and any parent directory that becomes empty; the workflow's
 * directory only with `remove_workflow_directory`. */
bool unpublish_result(const PublishTarget *target, bool remove_workflow_directory, GError **err);
