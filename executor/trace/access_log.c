#include "executor/trace/access_log.h"

#include "executor/cas/tree.h"
#include "executor/ignore.h"
#include "executor/trace/access_analysis.h"
#include "executor/trace/path_lookup.h"
#include "executor/trace/path_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <unistd.h>

static const AccessFilter *const filters[] = {&javac_filter, &python_import_filter, &file_utility_filter};

static void free_record(gpointer data)
{
    g_bytes_unref(((AccessRecord *)data)->listing);
    g_free(data);
}

AccessLog *access_log_new(const FileContext *file_context, const Job *job)
{
    AccessLog *log = g_new(AccessLog, 1);
    *log =
        (AccessLog){.file_context = *file_context,
                    .job = job,
                    .is_project_only = !job->action->command,
                    .records = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_record),
                    .environment_records = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_record),
                    .declared_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    .written_parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    .failed_mkdirs = g_hash_table_new(NULL, NULL),
                    .modified_inputs = g_ptr_array_new(),
                    .interpreters = g_ptr_array_new_with_free_func(g_free),
                    .classifier = path_classifier_new(file_context->root),
                    .resolver = path_resolver_new(file_context->root),
                    .verifier = read_verifier_new(file_context),
                    .filter_states = g_ptr_array_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        g_ptr_array_add(log->filter_states, filters[i]->create(log));
    return log;
}

void access_log_free(AccessLog *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        filters[i]->destroy(log->filter_states->pdata[i]);
    g_ptr_array_unref(log->filter_states);
    read_verifier_free(log->verifier);
    path_resolver_free(log->resolver);
    path_classifier_free(log->classifier);
    g_ptr_array_unref(log->interpreters);
    g_ptr_array_unref(log->modified_inputs);
    g_hash_table_unref(log->declared_paths);
    g_hash_table_unref(log->written_parents);
    g_hash_table_unref(log->failed_mkdirs);
    g_hash_table_unref(log->records);
    g_hash_table_unref(log->environment_records);
    g_free(log);
}

const char *get_record_path(const AccessLog *log, const char *absolute_path)
{
    if (!is_path_within(absolute_path, log->file_context.root))
        return absolute_path;
    const char *suffix = absolute_path + strlen(log->file_context.root);
    return *suffix ? suffix + 1 : ".";
}

char *access_log_resolve_path(const AccessLog *log, const char *path)
{
    g_auto(PathLookup) lookup = {.resolved.path = g_string_new(NULL)};
    PathRequest request = {.base = log->file_context.root, .path = path, .follow_last = true};
    bool is_resolved = resolve_path(log->resolver, &request, &(ResolverCallbacks){0}, &lookup.resolved);
    return g_strdup(is_resolved ? get_record_path(log, lookup.resolved.path->str) : path);
}

void access_log_declare_input(AccessLog *log, const char *path)
{
    g_hash_table_add(log->declared_paths, g_strdup(path));
    g_hash_table_add(log->declared_paths, access_log_resolve_path(log, path));
}

void access_log_materialize_path(const AccessLog *log, const char *path, unsigned flags)
{
    const ExecRoot *exec_root = log->job->exec_root;
    if (exec_root && exec_root->prepare_access)
        exec_root->prepare_access(exec_root->user, path, flags);
}

static void materialize_resolved_path(const AccessLog *log, const ResolvedPath *resolved, unsigned flags)
{
    const char *path = get_record_path(log, resolved->path->str);
    g_autofree char *relative_path =
        path[0] == '/' && resolved->left_project ? build_relative_path(log->file_context.root, path) : NULL;
    access_log_materialize_path(log, relative_path ? relative_path : path, flags);
}

bool access_log_is_environment_path(const AccessLog *log, const char *path)
{
    g_autofree char *absolute_path =
        log->environment_scope ? get_absolute_path(log->file_context.root, path) : NULL;
    return environment_scope_contains(log->environment_scope, absolute_path);
}

AccessRecord *access_log_find_record(const AccessLog *log, const char *path)
{
    AccessRecord *record = g_hash_table_lookup(log->records, path);
    return record || !log->environment_scope ? record : g_hash_table_lookup(log->environment_records, path);
}

static bool is_ignored(const AccessLog *log, const char *path)
{
    return is_path_ignored(log->job->action->ignore, log->file_context.root, path);
}

static AccessRecord *add_record(GHashTable *records, const char *path, PathClass path_class)
{
    size_t size = strlen(path) + 1;
    AccessRecord *record = g_malloc0(sizeof *record + size);
    record->path = memcpy(record + 1, path, size);
    record->path_class = path_class;
    g_hash_table_insert(records, (gpointer)record->path, record);
    return record;
}

/* The key covers these files. They are recorded for the filters, which need to know what Python imports. */
static void record_environment_access(AccessLog *log, const char *path, const PathState *current,
                                      unsigned flags)
{
    AccessRecord *record = g_hash_table_lookup(log->environment_records, path);
    if (!record) {
        record = add_record(log->environment_records, path, PATH_ENVIRONMENT);
        record->initial = *current;
    }
    access_record_add_access(record, flags);
    if ((flags & ACCESS_LISTS) && record->listing_count++ == 0) {
        g_autofree char *mapped_path =
            path[0] == '/' ? environment_scope_map_path(log->environment_scope, path) : NULL;
        record->listing =
            read_listing(&log->file_context, DEPENDENCY_LISTING, mapped_path ? mapped_path : path);
    }
}

/* NULL if an access to `path` with `flags` is not recorded. */
static AccessRecord *get_record(AccessLog *log, const char *path, unsigned flags)
{
    AccessRecord *record = access_log_find_record(log, path);
    if (record || is_path_within(path, STATE_DIRECTORY))
        return record;
    size_t input_length = 0;
    bool is_declared = lookup_enclosing_path(log->declared_paths, path, &input_length);
    /* The reads of a declared file are recorded only to verify them if the file is edited. */
    bool is_editable_input = is_declared && !path[input_length] && !is_path_within(path, RESULTS_DIRECTORY);
    if (is_declared ? !is_editable_input && !(flags & (ACCESS_WRITES | ACCESS_SETATTR))
                    : (log->is_project_only && !is_project_relative_path(path)) || is_volatile_path(path) ||
                          is_ignored(log, path))
        return NULL;
    record = add_record(log->records, path, probe_path_class(log->classifier, path));
    record->is_declared = is_declared;
    return record;
}

static bool needs_initial_digest(const AccessRecord *record, unsigned flags)
{
    if (!access_record_has_initial_contents(record) || record->initial.type == FILE_SYMLINK)
        return record->initial.type == FILE_SYMLINK && !access_record_is_written(record);
    if (flags & ACCESS_READ)
        return true;
    return !record->is_declared && record->initial.size < LARGE_FILE_SIZE &&
           (flags & (ACCESS_STAT | ACCESS_MODIFY | ACCESS_SETATTR | ACCESS_EXCLUSIVE));
}

/* Concurrent instances create the same directories, and wait for each other to fill a cache outside the
 * project. Any other file that appears keeps its record as missing, so the task runs again. */
static bool is_created_concurrently(const AccessRecord *record, const PathState *current, unsigned flags)
{
    return record->initial.type == FILE_MISSING &&
           (current->type == FILE_DIRECTORY || (flags & (ACCESS_WRITES | ACCESS_EXCLUSIVE)) ||
            (!is_project_relative_path(record->path) && (flags & ACCESS_READ)));
}

static void update_initial_state(AccessLog *log, AccessRecord *record, const PathState *current,
                                 unsigned flags)
{
    bool is_modified = record->flags & (ACCESS_WRITES | ACCESS_SETATTR);
    /* A worker fills a placeholder at the first read. */
    bool is_placeholder = log->job->exec_root && record->initial.type == FILE_REGULAR &&
                          !(record->flags & ACCESS_READ) && !(flags & ACCESS_STAT);
    if (!record->flags ||
        (!is_modified && (is_placeholder || is_created_concurrently(record, current, flags))))
        record->initial = *current;
    else if (!is_modified && (flags & ACCESS_READ) && !access_record_matches_initial_file(record, current))
        record->read_after_change = true;
    /* Once the task has appended to a large file, its initial contents can no longer be hashed. */
    if (needs_initial_digest(record, flags) && current->size == record->initial.size)
        hash_path_state(&log->file_context, record->path, &record->initial);
}

void record_access(AccessLog *log, const char *path, const PathState *current, unsigned flags,
                   const PathLookup *lookup)
{
    if (access_log_is_environment_path(log, path)) {
        record_environment_access(log, path, current, flags);
        return;
    }
    bool is_write = flags & (ACCESS_WRITES | ACCESS_SETATTR);
    if (!is_write && !(flags & ACCESS_LISTS) && environment_scope_is_ancestor(log->environment_scope, path))
        return;
    log->wrote_project |= is_write && is_project_relative_path(path) &&
                          !is_path_within(path, STATE_DIRECTORY) && !is_volatile_path(path);
    AccessRecord *record = lookup->is_ignored ? NULL : get_record(log, path, flags);
    unsigned previous_flags = record ? record->flags : 0;
    if (record) {
        update_initial_state(log, record, current, flags);
        access_record_add_access(record, flags);
    }
    if (log->observer)
        log->observer->on_access(log->observer->user, path, record, flags);
    if (!record)
        return;
    const WriteObserver *observer = &log->job->write_observer;
    if (observer->on_access && record->flags != previous_flags && access_record_is_written(record) &&
        (record->path_class == PATH_PROJECT || record->path_class == PATH_EXTERNAL))
        observer->on_access(observer->user, record->path, record->flags);
    bool left_project = lookup->resolved.left_project;
    *(left_project ? &record->reached_by_relative_path : &record->reached_by_absolute_path) = true;
    if ((flags & ACCESS_LISTS) && record->listing_count++ == 0)
        record->listing = read_listing(&log->file_context, choose_listing_tag(record), path);
    if (flags & ACCESS_TEST_WRITABLE) {
        g_autofree char *absolute_path = get_absolute_path(log->file_context.root, path);
        record->is_unwritable = access(absolute_path, W_OK) != 0;
    }
    if (flags & ACCESS_WRITES)
        read_verifier_remove_read(log->verifier, record);
    else if ((flags & ACCESS_READ) && current->type == FILE_REGULAR && lookup->argument->thread &&
             !access_record_is_written(record) &&
             (record->path_class == PATH_PROJECT || record->path_class == PATH_EXTERNAL))
        read_verifier_add_read(log->verifier, record, lookup->argument->thread);
}

static void prepare_lookup(void *user_data, const ResolvedPath *next)
{
    materialize_resolved_path(((PathLookup *)user_data)->log, next, 0);
}

static void visit_component(void *user_data, const ResolvedPath *component, bool is_last)
{
    PathLookup *lookup = user_data;
    AccessLog *log = lookup->log;
    const char *path = get_record_path(log, component->path->str);
    PathState state = build_path_state(component->error, &component->status);
    bool is_symlink = state.type == FILE_SYMLINK;
    environment_scope_check_access(log->environment_scope, component->path->str, ACCESS_READ);
    if (is_symlink && log->job->action->ignore) {
        const char *base = lookup->argument->base ? lookup->argument->base : log->file_context.root;
        g_autofree char *unresolved_path = g_canonicalize_filename(lookup->argument->path, base);
        lookup->is_ignored |= is_ignored(log, unresolved_path);
    }
    unsigned flags = !is_symlink || (is_last && (lookup->flags & ACCESS_STAT)) ? ACCESS_STAT : ACCESS_READ;
    /* ".." resolves differently once the directory is a symlink. */
    flags |= is_symlink ? 0 : ACCESS_NOFOLLOW;
    record_access(log, path, &state, flags | (is_last ? lookup->flags & ACCESS_EXEC : 0), lookup);
}

bool resolve_lookup(PathLookup *lookup)
{
    AccessLog *log = lookup->log;
    const PathArgument *argument = lookup->argument;
    const AccessRecord *base = argument->base ? access_log_find_record(log, argument->base) : NULL;
    PathRequest request = {.thread = argument->thread,
                           .base = argument->base ? argument->base : log->file_context.root,
                           .base_left_project = base && base->reached_by_relative_path,
                           .path = argument->path,
                           .follow_last = !(lookup->flags & ACCESS_NOFOLLOW),
                           .scope = log->environment_scope};
    lookup->resolved.path = g_string_sized_new(128);
    ResolverCallbacks callbacks = {log->job->exec_root ? prepare_lookup : NULL, visit_component, lookup};
    return resolve_path(log->resolver, &request, &callbacks, &lookup->resolved);
}

static void refresh_status(PathLookup *lookup)
{
    ResolvedPath *resolved = &lookup->resolved;
    resolved->error =
        environment_scope_stat_path(lookup->log->environment_scope, resolved->path->str, &resolved->status);
}

FileType get_file_type(const PathLookup *lookup)
{
    return build_path_state(lookup->resolved.error, &lookup->resolved.status).type;
}

bool is_nonempty_directory(const PathLookup *lookup)
{
    if (get_file_type(lookup) != FILE_DIRECTORY)
        return false;
    if (lookup->log->job->exec_root)
        materialize_resolved_path(lookup->log, &lookup->resolved, ACCESS_LIST);
    g_autoptr(GPtrArray) names = files_list_directory(lookup->resolved.path->str);
    return names && names->len > 0;
}

/* If the write is bound to fail because of a directory or of permissions, makes `lookup` the
 * inspection of whatever prevents it. */
static void redirect_failing_write(PathLookup *lookup)
{
    ResolvedPath *resolved = &lookup->resolved;
    if (resolved->blocked_length) {
        g_string_truncate(resolved->path, resolved->blocked_length);
        lookup->flags = ACCESS_STAT;
        refresh_status(lookup);
        return;
    }
    if ((lookup->flags & ACCESS_RMDIR) && is_nonempty_directory(lookup)) {
        /* os.removedirs() continues to ancestors such as /tmp, which are never empty. */
        bool is_shared = (resolved->status.st_mode & S_ISVTX) ||
                         is_path_within(lookup->log->file_context.root, resolved->path->str);
        lookup->flags = ACCESS_STAT | ACCESS_NOFOLLOW | (is_shared ? 0 : ACCESS_LIST);
        return;
    }
    bool changes_directory = resolved->error || (lookup->flags & (ACCESS_REMOVE | ACCESS_RENAME_TARGET));
    g_autofree char *tested_path =
        changes_directory ? g_path_get_dirname(resolved->path->str) : g_strdup(resolved->path->str);
    if (is_path_within(get_record_path(lookup->log, tested_path), STATE_DIRECTORY) ||
        access(tested_path, W_OK) == 0)
        return;
    g_string_assign(resolved->path, tested_path);
    lookup->flags = ACCESS_TEST_WRITABLE;
    refresh_status(lookup);
}

int record_lookup(PathLookup *lookup)
{
    AccessLog *log = lookup->log;
    ResolvedPath *resolved = &lookup->resolved;
    gpointer thread = GINT_TO_POINTER(lookup->argument->thread);
    const AccessRecord *existing = g_hash_table_lookup(log->failed_mkdirs, thread);
    if (existing && g_hash_table_remove(log->failed_mkdirs, thread) && (lookup->flags & ACCESS_STAT) &&
        g_str_equal(existing->path, get_record_path(log, resolved->path->str)))
        lookup->flags |= ACCESS_CONFIRMS_MKDIR;
    lookup->flags = get_effective_flags(lookup->flags, get_file_type(lookup));
    int error = environment_scope_check_access(log->environment_scope, resolved->path->str, lookup->flags);
    if (error)
        return error;
    if ((lookup->flags & ACCESS_WRITES) &&
        !environment_scope_contains(log->environment_scope, resolved->path->str))
        redirect_failing_write(lookup);
    if (log->job->exec_root)
        materialize_resolved_path(log, resolved, lookup->flags);
    if (log->job->exec_root && !(lookup->flags & ACCESS_STAT))
        refresh_status(lookup);
    PathState state = build_path_state(resolved->error, &resolved->status);
    FileAccess file_access = {lookup->argument->thread,
                              get_record_path(log, resolved->path->str),
                              state.type,
                              state.stat_hash,
                              lookup->flags,
                              lookup->argument->path[0] == '/'};
    for (size_t i = 0; file_access.thread && file_access.flags && !error && i < G_N_ELEMENTS(filters); i++)
        error = filters[i]->filter_access(log->filter_states->pdata[i], &file_access);
    if (state.type == FILE_DIRECTORY && (file_access.flags & ACCESS_OPEN_DIRECTORY) &&
        !environment_scope_contains(log->environment_scope, resolved->path->str) &&
        access(resolved->path->str, R_OK) != 0)
        file_access.flags |= ACCESS_LIST;
    if (state.type == FILE_DIRECTORY && (file_access.flags & ACCESS_DESTRUCTIVE))
        path_resolver_invalidate(log->resolver, resolved->path->str);
    bool is_failed_mkdir = state.type == FILE_DIRECTORY && (file_access.flags & ACCESS_EXCLUSIVE);
    /* A write before the `mkdir -p` has already relied on the directory's existence. */
    if (is_failed_mkdir && g_hash_table_contains(log->written_parents, file_access.path))
        record_access(log, file_access.path, &state, ACCESS_STAT, lookup);
    if (file_access.flags & ACCESS_WRITES)
        g_hash_table_add(log->written_parents, g_path_get_dirname(file_access.path));
    if (file_access.flags)
        record_access(log, file_access.path, &state, file_access.flags, lookup);
    if (is_failed_mkdir)
        g_hash_table_insert(log->failed_mkdirs, thread, access_log_find_record(log, file_access.path));
    return error;
}

int access_log_record_path(AccessLog *log, const PathArgument *argument, unsigned flags, char **resolved_path)
{
    g_auto(PathLookup) lookup = {.log = log, .argument = argument, .flags = flags};
    bool is_resolved = resolve_lookup(&lookup);
    if (resolved_path)
        *resolved_path = is_resolved && get_file_type(&lookup) == FILE_REGULAR
                             ? g_strdup(lookup.resolved.path->str)
                             : NULL;
    return is_resolved ? record_lookup(&lookup) : 0;
}

void access_log_add_missing(AccessLog *log, const AccessRecord *directory, const char *name)
{
    g_autofree char *path = join_path(directory->path, name);
    PathState missing = build_path_state(ENOENT, NULL);
    PathLookup lookup = {.resolved.left_project = directory->reached_by_relative_path};
    if (!access_log_find_record(log, path))
        record_access(log, path, &missing, ACCESS_STAT, &lookup);
}

unsigned access_log_get_flags_within(const AccessLog *log, const char *path)
{
    g_autofree char *real_path = access_log_resolve_path(log, path);
    unsigned flags = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, log->records);
    for (const AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);)
        if (is_path_within(record->path, path) || is_path_within(record->path, real_path))
            flags |= record->flags;
    return flags;
}

static bool traverses_new_symlink(const AccessLog *log, const AccessRecord *record)
{
    g_autofree char *path = g_strdup(record->path);
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        const AccessRecord *component = access_log_find_record(log, path);
        if (component && access_record_is_written(component) &&
            read_path_state(&log->file_context, path).type == FILE_SYMLINK)
            return true;
    }
    return false;
}

/* `test -e link || ln -s data link`: in the next run, the same test reaches the link's target. */
static void repeat_probes_through_symlinks(AccessLog *log)
{
    g_autoptr(GList) records = g_hash_table_get_values(log->records);
    for (const GList *node = records; node; node = node->next) {
        const AccessRecord *record = node->data;
        unsigned flags = record->probe_flags & (ACCESS_STAT | ACCESS_READ | ACCESS_OPEN_DIRECTORY);
        if (!flags || record->initial.type == FILE_SYMLINK || !traverses_new_symlink(log, record))
            continue;
        /* On a worker, a stat describes the placeholder that a read replaces. */
        if (flags & ACCESS_READ)
            flags &= ~(unsigned)ACCESS_STAT;
        bool is_relative = record->path[0] == '/' && !record->reached_by_absolute_path;
        g_autofree char *path =
            is_relative ? build_relative_path(log->file_context.root, record->path) : g_strdup(record->path);
        access_log_record_path(log, &(PathArgument){.path = path},
                               flags | (flags & ACCESS_OPEN_DIRECTORY ? ACCESS_LIST : 0), NULL);
    }
}

void access_log_finish_filters(AccessLog *log)
{
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        if (filters[i]->finish)
            filters[i]->finish(log->filter_states->pdata[i]);
}

void access_log_finish_attempt(AccessLog *log)
{
    if (log->created_symlink)
        repeat_probes_through_symlinks(log);
    /* An output that is a symlink is stored as its target, which the task need not have opened. */
    g_autofree char *work_directory =
        log->created_symlink ? action_format_work_directory(&log->job->key) : NULL;
    for (size_t i = 0; work_directory && i < log->job->action->outputs.count; i++) {
        g_autofree char *output =
            g_build_filename(work_directory, log->job->action->outputs.items[i].value, NULL);
        access_log_record_tree(log, output, NULL);
    }
    access_log_finish_filters(log);
}
