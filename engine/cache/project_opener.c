#include "engine/cache/project_opener.h"

#include "engine/cache/killed_runs.h"
#include "engine/cache/publish_recovery.h"
#include "engine/cache/schema.h"
#include "engine/cache/side_output_index.h"
#include "engine/cache/source_migration.h"
#include "engine/cache/state_directory.h"
#include "engine/cache/store_migration.h"
#include "engine/cache/workflow_names.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool open_index(Project *project, bool is_on_disk, LockWaitCallback *on_wait, GError **err)
{
    g_autofree char *path = project_get_path(project, PROJECT_INDEX);
    bool is_writer = project->access == PROJECT_WRITE;
    if (is_on_disk && project->access != PROJECT_READ)
        state_directory_create_file(path);
    if (!(project->db = db_open(is_on_disk ? path : ":memory:", is_writer, err)))
        return false;
    db_set_wait_callback(project->db, on_wait);
    g_autoptr(GError) error = NULL;
    if (schema_apply_migrations(project->db, &error))
        return true;
    if (is_writer || !db_is_unwritable(project->db)) {
        g_propagate_error(err, g_steal_pointer(&error));
        return false;
    }
    /* An older format is upgraded in a private copy. */
    return db_switch_to_copy(project->db, err) && schema_apply_migrations(project->db, err);
}

static Project *create_project(const char *root, ProjectAccess mode, GError **err)
{
    g_autoptr(Project) project = g_new(Project, 1);
    *project = (Project){.root = realpath(root, NULL), .root_fd = -1, .access = mode, .lock_fd = -1};
    if (!project->root || (project->root_fd = open(project->root, O_PATH | O_CLOEXEC)) < 0) {
        error_set_errno(err, ERROR_SYSTEM, "cannot open the project in %s", root);
        return NULL;
    }
    return g_steal_pointer(&project);
}

static bool open_state(Project *project, LockWaitCallback *on_wait, GError **err)
{
    /* An index that exists but is inaccessible must cause an error, not an empty history. */
    bool is_on_disk = project->access == PROJECT_WRITE ||
                      faccessat(project->root_fd, PROJECT_INDEX, F_OK, 0) == 0 || errno == EACCES ||
                      (project->access == PROJECT_CHECK && state_directory_create(project->root, NULL) &&
                       faccessat(project->root_fd, STATE_DIRECTORY, W_OK, 0) == 0);
    g_autofree char *store_directory = project_get_path(project, PROJECT_STORE);
    project->store = store_open(store_directory);
    if (!open_index(project, is_on_disk, on_wait, err) ||
        (is_on_disk && !(migrate_store_permissions(project, err) && migrate_source_archive(project, err))))
        return false;
    project_open_digest_cache(project);
    return true;
}

static bool prepare_for_writing(Project *project, GError **err)
{
    clean_up_killed_runs(project, 0);
    if (!lock_file_is_held(project->lock_fd, LOCK_WORK, 1) && !clean_up_temporary_files(project, err))
        return false;
    state_directory_share_results(project->root);
    project_restrict_store(project, RESULTS_DIRECTORY);
    return true;
}

Project *project_open(const char *root, ProjectAccess mode, LockWaitCallback *on_wait, GError **err)
{
    g_autoptr(Project) project = create_project(root, mode, err);
    bool is_writer = mode == PROJECT_WRITE;
    if (!project || (is_writer && (project->lock_fd = project_acquire_lock(project->root, on_wait, err)) < 0))
        return NULL;
    return open_state(project, on_wait, err) && (!is_writer || prepare_for_writing(project, err))
               ? g_steal_pointer(&project)
               : NULL;
}

/* No transaction may be open during a wait, since the lock's owner needs the index in order to finish. */
static bool acquire_byte(Project *project, int64_t offset, ByteLockMode mode, const char *workflow,
                         LockWaitCallback *on_wait, GError **err)
{
    return lock_file_try_acquire(project->lock_fd, offset, mode) ||
           (db_commit(project->db, err) &&
            project_lock_acquire_byte(project->lock_fd, offset, mode, workflow, on_wait, err));
}

/* Returns the workflow's name, or NULL. The run that is waited for may be the first of another file with the
 * same base name, and so take the name. */
static const char *lock_workflow(Project *project, const char *file, LockWaitCallback *on_wait, GError **err)
{
    for (const char *name = project_get_workflow_name(project, file);;) {
        int64_t offset = project_lock_get_workflow_offset(name);
        if (lock_file_try_acquire(project->lock_fd, offset, LOCK_EXCLUSIVE))
            return name;
        if (!acquire_byte(project, offset, LOCK_EXCLUSIVE, name, on_wait, err))
            return NULL;
        const char *current_name = project_get_workflow_name(project, file);
        if (current_name == name) /* both are interned */
            return name;
        lock_file_release(project->lock_fd, offset);
        name = current_name;
    }
}

static bool conflicts_with_active_workflow(const Project *project, const char *workflow)
{
    g_autoptr(GPtrArray) others = lock_file_is_held(project->lock_fd, LOCK_EXECUTION, 1)
                                      ? side_outputs_list_conflicting_workflows(project->db, workflow)
                                      : NULL;
    for (guint i = 0; others && i < others->len; i++)
        if (lock_file_is_held(project->lock_fd, project_lock_get_workflow_offset(others->pdata[i]), 1))
            return true;
    return false;
}

Project *project_open_for_workflow(const char *root, const char *file, const char **workflow,
                                   LockWaitCallback *on_wait, GError **err)
{
    g_autoptr(Project) project = create_project(root, PROJECT_WRITE, err);
    if (!project || (project->lock_fd = project_acquire_shared_lock(project->root, on_wait, err)) < 0 ||
        !open_state(project, on_wait, err))
        return NULL;
    project->is_shared = true;
    db_set_queue_lock(project->db, project->lock_fd);
    if (!(*workflow = lock_workflow(project, file, on_wait, err)))
        return NULL;
    ByteLockMode mode = conflicts_with_active_workflow(project, *workflow) ? LOCK_EXCLUSIVE : LOCK_SHARED;
    if (!acquire_byte(project, LOCK_EXECUTION, mode, NULL, on_wait, err) ||
        !acquire_byte(project, LOCK_STARTUP, LOCK_EXCLUSIVE, NULL, on_wait, err) ||
        (project->slot = project_lock_acquire_slot(project->lock_fd, *workflow, err)) < 0 ||
        !prepare_for_writing(project, err) ||
        !acquire_byte(project, LOCK_WORK, LOCK_SHARED, NULL, on_wait, err))
        return NULL;
    if (!publish_has_abandoned_logs(project))
        lock_file_release(project->lock_fd, LOCK_STARTUP);
    return g_steal_pointer(&project);
}
