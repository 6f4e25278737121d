/* tree_access.c: records the accesses that cover a whole directory: renames, and reads of a tree. */
#include "executor/cas/tree.h"
#include "executor/trace/path_lookup.h"
#include "executor/trace/path_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"

/* Everything in a renamed directory is read and removed at its old path, and written at its new one. */
static void record_moved_entries(const PathLookup *source, const PathLookup *target, const char *suffix,
                                 bool at_target)
{
    AccessLog *log = source->log;
    g_autofree char *directory = g_strconcat(source->resolved.path->str, suffix, NULL);
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *inner_suffix = g_strconcat(suffix, "/", names->pdata[i], NULL);
        g_autofree char *old_path = g_strconcat(source->resolved.path->str, inner_suffix, NULL);
        g_autofree char *new_path = g_strconcat(target->resolved.path->str, inner_suffix, NULL);
        PathState state = read_path_state(&log->file_context, old_path);
        bool is_directory = state.type == FILE_DIRECTORY;
        if (is_directory) {
            path_resolver_invalidate(log->resolver, old_path);
            record_moved_entries(source, target, inner_suffix, at_target);
        }
        if (at_target) {
            state = read_path_state(&log->file_context, new_path);
            record_access(log, get_record_path(log, new_path), &state, ACCESS_REPLACE | ACCESS_RENAME_TARGET,
                          target);
        } else {
            record_access(log, get_record_path(log, old_path), &state,
                          ACCESS_READ | ACCESS_REMOVE | (is_directory ? ACCESS_LIST : 0), source);
        }
    }
}

static bool is_directory(const PathLookup *lookup)
{
    return get_file_type(lookup) == FILE_DIRECTORY;
}

static bool can_rename(const PathLookup *source, const PathLookup *target, RenameMode mode)
{
    if (source->resolved.error || target->resolved.blocked_length ||
        is_path_within(target->resolved.path->str, source->resolved.path->str))
        return false;
    if (target->resolved.error)
        return mode != RENAME_MODE_EXCHANGE;
    if (mode != RENAME_MODE_REPLACE)
        return mode == RENAME_MODE_EXCHANGE;
    return is_directory(source) == is_directory(target) && !is_nonempty_directory(target);
}

static void record_move_source(PathLookup *source, const PathLookup *target)
{
    source->flags = ACCESS_READ | ACCESS_REMOVE | (is_directory(source) ? ACCESS_LIST : 0);
    record_lookup(source);
    if (is_directory(source) && (source->flags & ACCESS_REMOVE))
        record_moved_entries(source, target, "", false);
}

static void record_move_target(const PathLookup *source, PathLookup *target, unsigned flags)
{
    target->flags = ACCESS_REPLACE | ACCESS_RENAME_TARGET | flags;
    record_lookup(target);
    if (is_directory(source) && (target->flags & ACCESS_REPLACE))
        record_moved_entries(source, target, "", true);
}

void access_log_record_rename(AccessLog *log, const PathArgument *source, const PathArgument *target,
                              RenameMode mode)
{
    g_auto(PathLookup) from = {.log = log, .argument = source, .flags = ACCESS_STAT | ACCESS_NOFOLLOW};
    g_auto(PathLookup) to = {.log = log, .argument = target, .flags = ACCESS_STAT | ACCESS_NOFOLLOW};
    if (!resolve_lookup(&from) || !resolve_lookup(&to))
        return;
    if (!can_rename(&from, &to, mode)) {
        /* As a write, the target depends on the directory that it lacks. */
        to.flags = to.resolved.blocked_length ? ACCESS_REPLACE : to.flags;
        to.flags |= mode == RENAME_MODE_REPLACE && is_directory(&from) && is_directory(&to) ? ACCESS_LIST : 0;
        record_lookup(&from);
        record_lookup(&to);
        return;
    }
    record_move_source(&from, &to);
    if (!(from.flags & ACCESS_REMOVE))
        return;
    if (mode == RENAME_MODE_EXCHANGE) {
        record_move_source(&to, &from);
        record_move_target(&to, &from, 0);
    }
    record_move_target(&from, &to, mode == RENAME_MODE_NOREPLACE ? ACCESS_EXCLUSIVE : 0);
}

static void record_tree(AccessLog *log, const PathArgument *argument, const char *skipped_path,
                        GHashTable *visited)
{
    g_auto(PathLookup) lookup = {.log = log, .argument = argument, .flags = ACCESS_READ};
    if (!resolve_lookup(&lookup))
        return;
    const char *absolute_path = lookup.resolved.path->str, *path = get_record_path(log, absolute_path);
    bool enters = is_directory(&lookup);
    if (g_strcmp0(path, skipped_path) == 0 || (enters && !g_hash_table_add(visited, g_strdup(path))))
        return;
    lookup.flags |= enters ? ACCESS_LIST : 0;
    record_lookup(&lookup);
    bool has_dependencies = access_log_find_record(log, path) || is_path_within(path, STATE_DIRECTORY);
    g_autoptr(GPtrArray) names = enters && has_dependencies ? tree_list_names(absolute_path) : NULL;
    for (guint i = 0; names && i < names->len; i++)
        record_tree(log, &(PathArgument){.base = absolute_path, .path = names->pdata[i]}, skipped_path,
                    visited);
}

void access_log_record_tree(AccessLog *log, const char *path, const char *skipped_path)
{
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    record_tree(log, &(PathArgument){.path = path}, skipped_path, visited);
}
