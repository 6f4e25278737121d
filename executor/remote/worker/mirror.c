/* mirror.c: decides how much of a path each access needs. The tracer has resolved any symlinks in it. */
#include "executor/cas/tree.h"
#include "executor/remote/worker/mirror_internal.h"
#include "executor/trace/path_resolver.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_EXTERNAL_PATHS = 256 };

Mirror *mirror_new(const char *root, Store *store, DigestCache *digests, uint64_t max_retained_bytes)
{
    Mirror *mirror = g_new(Mirror, 1);
    *mirror = (Mirror){.root = g_strdup(root),
                       .store = store,
                       .digests = digests,
                       .classifier = path_classifier_new(root),
                       .metadata_cache = metadata_cache_new(),
                       .max_retained_bytes = max_retained_bytes,
                       .pending_inputs = g_hash_table_new(g_str_hash, g_str_equal),
                       .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .external_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .strings = g_string_chunk_new(256)};
    return mirror;
}

void mirror_free(Mirror *mirror)
{
    files_remove(mirror->root, NULL);
    metadata_cache_free(mirror->metadata_cache);
    path_classifier_free(mirror->classifier);
    g_hash_table_unref(mirror->pending_inputs);
    g_hash_table_unref(mirror->entries);
    g_hash_table_unref(mirror->external_paths);
    g_string_chunk_free(mirror->strings);
    g_free(mirror->root);
    g_free(mirror);
}

const char *mirror_get_root(const Mirror *mirror)
{
    return mirror->root;
}

void mirror_begin_attempt(Mirror *mirror, const JobRequest *job_request, const CoordinatorClient *coordinator)
{
    mirror->coordinator = *coordinator;
    mirror->is_untraced = mirror->runs_tar = false;
    clock_gettime(CLOCK_REALTIME_COARSE, &mirror->start_time);
    metadata_cache_begin_attempt(mirror->metadata_cache, &job_request->coordinator_id, coordinator);
    metadata_cache_add_responses(mirror->metadata_cache, job_request->input_metadata);
    mirror_add_entry(mirror, ".", CONTENT_DIRECTORY);
    for (size_t i = 0; i < job_request->action.file_count; i++) {
        const ActionFile *input = &job_request->action.files[i];
        if (!input->source)
            continue;
        g_hash_table_insert(mirror->pending_inputs, (gpointer)input->source, (gpointer)input);
        if (i < PROTOCOL_MAX_DIGESTS)
            mirror_prefetch_input(mirror, input);
    }
}

static bool is_mirrored_path(const char *path)
{
    return is_project_relative_path(path) && !is_path_within(path, STATE_DIRECTORY) &&
           !strstr(path, "__pycache__") && strlen(path) < PATH_MAX;
}

static bool prepare_directory(Mirror *mirror, const char *path, MirrorEntry *entry, unsigned *flags,
                              GError **err)
{
    bool is_rename_source = (*flags & ACCESS_REMOVE) && (*flags & ACCESS_READ);
    if (mirror->is_untraced && g_str_equal(path, "."))
        return true;
    if (mirror->is_untraced || is_rename_source)
        return mirror_materialize_tree(mirror, path, entry, err);
    /* tar fails if the ctime of a directory changes after it has opened it. */
    if (mirror->runs_tar && (*flags & ACCESS_READ))
        return mirror_materialize_children(mirror, path, entry, err);
    if ((*flags & (ACCESS_LIST | ACCESS_LIST_CLASSES | ACCESS_REMOVE | ACCESS_RENAME_TARGET)) &&
        !mirror_materialize_listing(mirror, path, entry, err))
        return false;
    if (!(*flags & ACCESS_RENAME_TARGET))
        return true;
    /* Only an empty directory can be replaced, and `mv FILE DIRECTORY` begins by trying to. */
    g_autofree char *directory = get_absolute_path(mirror->root, path);
    g_autoptr(GPtrArray) children = files_list_directory(directory);
    if (children && children->len > 0)
        *flags = ACCESS_STAT;
    else
        entry->is_complete = true;
    return true;
}

/* A call that would have overwritten the file may have failed, as an open() with O_EXCL does. */
static bool reveals_original(const Mirror *mirror, const char *path, const MirrorEntry *entry, unsigned flags)
{
    if ((flags & ACCESS_READ) || ((flags & ACCESS_MODIFY) && !(flags & ACCESS_APPEND)))
        return !(entry->access_flags & ACCESS_DESTRUCTIVE) || mirror_is_file_unmodified(mirror, path, entry);
    /* As in "create it unless it exists". Many programs also stat a file that they replace regardless. */
    return (flags & (ACCESS_STAT | ACCESS_EXCLUSIVE)) && !(entry->access_flags & ACCESS_WRITES) &&
           entry->metadata.size == 0;
}

static bool prepare_entry(Mirror *mirror, const char *path, unsigned flags, GError **err)
{
    MirrorEntry *entry = mirror_materialize_path(mirror, path, err);
    if (!entry || (!flags && !mirror->is_untraced)) /* only a component of a longer path */
        return entry;
    bool needs_contents =
        mirror->is_untraced || (flags & (ACCESS_READ | ACCESS_EXEC | ACCESS_MODIFY | ACCESS_SETATTR));
    if (entry->content.kind == CONTENT_DIRECTORY ? !prepare_directory(mirror, path, entry, &flags, err)
        : needs_contents                         ? !mirror_load_contents(mirror, path, entry, err)
                         : (flags & ACCESS_DESTRUCTIVE) && !mirror_load_digest(mirror, path, entry, err))
        return false;
    entry->depends_on_original = entry->depends_on_original || reveals_original(mirror, path, entry, flags);
    entry->is_written_in_place |= (flags & ACCESS_MODIFY) && !(flags & ACCESS_APPEND);
    entry->access_flags |= flags;
    return true;
}

static bool prepare_traced_access(Mirror *mirror, const char *path, unsigned flags, GError **err)
{
    mirror->runs_tar |= (flags & ACCESS_EXEC) && g_str_has_suffix(path, "/tar");
    const ActionFile *input = g_hash_table_lookup(mirror->pending_inputs, path);
    if (input && g_hash_table_remove(mirror->pending_inputs, path) &&
        !mirror_materialize_input(mirror, input, err))
        return false;
    if (is_mirrored_path(path))
        return prepare_entry(mirror, path, flags, err);
    if (flags && g_hash_table_size(mirror->external_paths) < MAX_EXTERNAL_PATHS &&
        classify_path(mirror->classifier, path) == PATH_EXTERNAL)
        g_hash_table_add(mirror->external_paths, g_strdup(path));
    return true;
}

typedef struct {
    Mirror *mirror;
    PathResolver *resolver;
    GHashTable *visited; /* absolute paths */
    GError *error;
} OutputWalk;

/* Returns the project path of the absolute path `file` if that is mirrored; otherwise NULL. */
static const char *get_mirrored_path(const Mirror *mirror, const char *file)
{
    if (!is_path_within(file, mirror->root))
        return NULL;
    const char *suffix = file + strlen(mirror->root), *path = *suffix ? suffix + 1 : ".";
    return is_mirrored_path(path) ? path : NULL;
}

static void on_output_lookup(void *user, const ResolvedPath *next)
{
    OutputWalk *walk = user;
    const char *path = get_mirrored_path(walk->mirror, next->path->str);
    if (path && !walk->error)
        mirror_materialize_path(walk->mirror, path, &walk->error);
}

/* An output may be, or contain, a symlink to project files that the task never opened. */
static void prepare_output(OutputWalk *walk, const char *base, const char *path)
{
    g_autoptr(GString) file = g_string_new(NULL);
    if (!resolve_path(walk->resolver, &(PathRequest){.base = base, .path = path, .follow_last = true},
                      &(ResolverCallbacks){.prepare_lookup = on_output_lookup, .user_data = walk},
                      &(ResolvedPath){.path = file}) ||
        walk->error || !g_hash_table_add(walk->visited, g_strdup(file->str)))
        return;
    const char *mirrored_path = get_mirrored_path(walk->mirror, file->str);
    MirrorEntry *entry = mirrored_path ? g_hash_table_lookup(walk->mirror->entries, mirrored_path) : NULL;
    if (entry && !mirror_materialize_tree(walk->mirror, mirrored_path, entry, &walk->error))
        return;
    g_autoptr(GPtrArray) children = tree_list_names(file->str);
    for (guint i = 0; children && i < children->len && !walk->error; i++) {
        g_autofree char *child = g_build_filename(file->str, children->pdata[i], NULL);
        struct stat status;
        if (lstat(child, &status) == 0 && !S_ISREG(status.st_mode))
            prepare_output(walk, file->str, children->pdata[i]);
    }
}

static bool prepare_outputs(Mirror *mirror, const char *directory, GError **err)
{
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    OutputWalk walk = {mirror, path_resolver_new(mirror->root), visited, NULL};
    prepare_output(&walk, mirror->root, directory);
    path_resolver_free(walk.resolver);
    if (walk.error)
        g_propagate_error(err, walk.error);
    return !walk.error;
}

static bool prepare_untraced_task(Mirror *mirror, GError **err)
{
    mirror->is_untraced = true;
    MirrorEntry *root_entry = g_hash_table_lookup(mirror->entries, ".");
    if (!mirror_materialize_tree(mirror, ".", root_entry, err))
        return false;
    /* No listing covers these directories, so what earlier tasks left in them may be out of date. */
    for (const char *const *path = (const char *const[]){RESULTS_DIRECTORY, ".git", NULL}; *path; path++) {
        g_autofree char *directory = get_absolute_path(mirror->root, *path);
        if (!g_hash_table_contains(mirror->entries, *path) && !files_remove(directory, err))
            return false;
    }
    root_entry->is_listed = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, mirror->entries);
    for (gpointer path = NULL, entry = NULL; g_hash_table_iter_next(&iterator, &path, &entry);)
        if (!mirror_load_contents(mirror, path, entry, err))
            return false;
    return true;
}

bool mirror_prepare_access(Mirror *mirror, const char *path, unsigned flags, GError **err)
{
    if (!(flags & ACCESS_UNTRACED))
        return prepare_traced_access(mirror, path, flags, err);
    if (g_str_equal(path, "."))
        return mirror->is_untraced || prepare_untraced_task(mirror, err);
    return prepare_outputs(mirror, path, err);
}

static GBytes *list_missing_paths(const Mirror *mirror)
{
    DependencyList *missing = dependency_list_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, mirror->external_paths);
    for (const char *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);) {
        g_autofree char *file = get_absolute_path(mirror->root, path);
        if (access(file, F_OK) != 0 && errno == ENOENT)
            dependency_list_add(missing, DEPENDENCY_PATH, path, (FileDigest){.kind = CONTENT_MISSING});
    }
    return dependency_list_finish(missing);
}

/* The next attempt would mistake a placeholder for the file, whose digest it has in the digest cache, and a
 * recent symlink for one of its own. Returns false if one is left. */
static bool remove_placeholders(const Mirror *mirror)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, mirror->entries);
    bool is_clean = true;
    for (gpointer path = NULL, value = NULL; g_hash_table_iter_next(&iterator, &path, &value);) {
        const MirrorEntry *entry = value;
        g_autofree char *file = get_absolute_path(mirror->root, path);
        bool may_be_symlink = entry->metadata.symlink_target || (entry->access_flags & ACCESS_WRITES);
        if (entry->contents_state == CONTENTS_PLACEHOLDER
                ? mirror_is_file_unmodified(mirror, path, entry)
                : may_be_symlink && mirror_stat_path(mirror, path, &(struct stat){0}) == CONTENT_OTHER)
            is_clean &= unlink(file) == 0;
    }
    return is_clean;
}

bool mirror_end_attempt(Mirror *mirror, RemoteResult *result, GError **err)
{
    JobResultStatus status = result->job_result->status;
    result->changes = status == JOB_LOST ? NULL : mirror_find_changes(mirror, err);
    result->missing_paths = status == JOB_FAILED ? list_missing_paths(mirror) : NULL;
    bool is_reusable = result->changes && remove_placeholders(mirror);
    g_hash_table_remove_all(mirror->pending_inputs);
    g_hash_table_remove_all(mirror->entries);
    g_hash_table_remove_all(mirror->external_paths);
    g_string_chunk_clear(mirror->strings);
    if (!is_reusable || mirror->retained_bytes > mirror->max_retained_bytes) {
        /* The directory itself stays, as it may be the supervisor's current directory. */
        mirror->start_time.tv_sec = G_MAXINT64;
        mirror_prune_directory(mirror, ".", NULL, NULL);
        mirror->retained_bytes = 0;
    }
    return status == JOB_LOST || result->changes;
}
