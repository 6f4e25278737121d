#include "engine/provenance/source_restore.h"

#include "engine/git/git_status.h"
#include "engine/git/shared_clone.h"
#include "engine/provenance/path_remap.h"
#include "engine/provenance/project_location.h"
#include "engine/provenance/source_recovery.h"
#include "executor/cas/file_state.h"
#include "executor/environment/image.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <unistd.h>

/* After this many bytes, unchanged files are symlinked instead of copied. */
enum { MAX_COPIED_BYTES = 256 << 20 };

typedef struct {
    const Snapshot *run;
    const Project *project;
    ProjectLocation location;
    PathRemap remap;
    GHashTable *written_paths;       /* the paths that the run's tasks wrote outside results/ */
    GHashTable *linked_environments; /* the paths of the symlinked environments */
    json_t *notes;
    PathClassifier *classifier;
    uint64_t copied_bytes;
} RestoreContext;

#define ADD_NOTE(rebuilding, ...) json_array_append_new((rebuilding)->notes, json_from_format(__VA_ARGS__))

static unsigned count_parent_components(const char *path)
{
    unsigned parent_count = 0;
    for (; is_path_within(path, ".."); path += path[2] ? 3 : 2)
        parent_count++;
    return parent_count;
}

static unsigned compute_required_depth(const RestoreContext *context, const char *file)
{
    unsigned depth = 0;
    for (const char *c = context->location.git_prefix; c && *c; c++)
        depth += *c == '/';
    depth = MAX(depth, count_parent_components(file));
    for (EACH_NODE(node, context->run->sources))
        depth = MAX(depth, count_parent_components(g_tree_node_key(node)));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, context->written_paths);
    for (const char *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);)
        depth = MAX(depth, count_parent_components(path));
    return depth;
}

static bool remove_remapped_path(const RestoreContext *context, const char *path, GError **err)
{
    g_autofree char *destination = path_remap_resolve_path(&context->remap, path);
    return !destination || files_remove(destination, err);
}

static bool extract_commit(RestoreContext *context, const char *work_tree_root, GError **err)
{
    const Snapshot *run = context->run;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    CheckoutOptions options = {json_get_string_field(run->run, "branch"),
                               json_get_string_field(run->run, "remote"), warnings};
    if (run->commit && !commit_check_out(run->commit, work_tree_root, &options, err))
        return false;
    if (!run->commit && json_get_string_field(run->run, "commit"))
        ADD_NOTE(context, "git does not have commit %s, so only the files that the tasks used are here",
                 json_get_string_field(run->run, "commit"));
    for (guint i = 0; i < warnings->len; i++)
        ADD_NOTE(context, "%s", (char *)warnings->pdata[i]);
    Entry deleted;
    for (EntryReader reader = entry_reader_open(run->deleted_files); entry_reader_next(&reader, &deleted);) {
        g_autofree char *path = g_build_filename(work_tree_root, deleted.path, NULL);
        if (!remove_remapped_path(context, path, err))
            return false;
    }
    return remove_remapped_path(context, RESULTS_DIRECTORY, err) &&
           remove_remapped_path(context, STATE_DIRECTORY, err);
}

static bool is_unchanged(const RestoreContext *context, const char *path, const FileDigest *content)
{
    FileState current;
    return file_state_read(context->project->digest_cache, path, &current, NULL) &&
           file_digest_equal(&current.content, content);
}

static bool create_symlink_to_original(const RestoreContext *context, const char *path,
                                       const char *destination, GError **err)
{
    g_autofree char *original = get_absolute_path(context->project->root, path);
    return files_remove(destination, err) && files_create_parent_directory(destination, err) &&
           (symlink(original, destination) == 0 || fail_errno(err, "cannot create symlink %s", destination));
}

static bool write_bytes(const char *destination, GBytes *bytes, mode_t mode, GError **err)
{
    return files_remove(destination, err) && files_write(destination, "", 0, err) &&
           (chmod(destination, mode) == 0 || fail_errno(err, "cannot write %s", destination)) &&
           files_write(destination, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
}

static bool write_source(RestoreContext *context, const LineageInput *source, GBytes *bytes,
                         const char *destination, GError **err)
{
    /* Code that contains the original work tree's path would read or modify the original. */
    g_autoptr(GBytes) remapped =
        lineage_input_is_code(source) ? path_remap_rewrite_text(&context->remap, bytes) : g_bytes_ref(bytes);
    if (!g_bytes_equal(remapped, bytes))
        ADD_NOTE(context, "absolute paths in %s were remapped to the reproduction directory", source->path);
    struct stat original;
    mode_t allowed_mode = stat(source->path, &original) == 0 ? original.st_mode | S_IRWXU : 0755;
    context->copied_bytes += g_bytes_get_size(bytes);
    return write_bytes(destination, remapped,
                       allowed_mode & (source->content.kind == CONTENT_EXECUTABLE ? 0755 : 0644), err);
}

static bool restore_file(RestoreContext *context, const LineageInput *source, const char *destination,
                         GError **err)
{
    const Project *project = context->project;
    bool is_file_unchanged = is_unchanged(context, source->path, &source->content);
    g_autoptr(GBytes) bytes =
        is_file_unchanged && context->copied_bytes > MAX_COPIED_BYTES && !lineage_input_is_code(source)
            ? NULL
            : recover_source(project, context->run->commit, source->path, &source->content);
    if (bytes)
        return write_source(context, source, bytes, destination, err);
    if (store_has_blob(project->store, &source->content.digest))
        return files_remove(destination, err) && files_create_parent_directory(destination, err) &&
               store_extract_content(project->store, &source->content, destination, err);
    if (is_file_unchanged)
        return create_symlink_to_original(context, source->path, destination, err);
    g_autofree char *image = find_installed_image(&source->content.digest);
    if (image)
        return create_symlink_to_original(context, image, destination, err);
    bool exists = access(source->path, F_OK) == 0;
    ADD_NOTE(context, "%s %s, and no copy is stored%s", source->path, exists ? "has changed" : "was deleted",
             exists ? "; the current file is used" : "");
    if (!exists)
        return true;
    bytes = files_read_with_limit(source->path, MAX_COPY_SIZE, NULL);
    return bytes ? write_source(context, source, bytes, destination, err)
                 : create_symlink_to_original(context, source->path, destination, err);
}

/* The environment in or beside the project that contains `path`, unless it is the project or a parent of it.
 */
static const char *find_environment(const RestoreContext *context, const char *path)
{
    if (path[0] == '/' || probe_path_class(context->classifier, path) != PATH_ENVIRONMENT)
        return NULL;
    const char *environment = path_classifier_get_environment(context->classifier, path);
    return environment && environment[strspn(environment, "./")] ? environment : NULL;
}

static bool restore_source(RestoreContext *context, const LineageInput *source, GError **err)
{
    /* An environment is installed software, and contains absolute paths to itself. */
    if ((context->run->commit && is_git_metadata_path(source->path)) ||
        lookup_enclosing_path(context->linked_environments, source->path, NULL))
        return true;
    const char *environment = find_environment(context, source->path);
    if (environment)
        g_hash_table_add(context->linked_environments, g_strdup(environment));
    g_autofree char *destination =
        path_remap_resolve_path(&context->remap, environment ? environment : source->path);
    if (!destination)
        return true;
    if (environment)
        return create_symlink_to_original(context, environment, destination, err);
    return source->content.kind == CONTENT_DIRECTORY ? files_create_directory(destination, err)
                                                     : restore_file(context, source, destination, err);
}

static bool is_path_in_workflow_text(const Snapshot *run, const char *path)
{
    g_autofree char *overrides = json_dumps(json_object_get(json_object_get(run->run, "request"), "sets"), 0);
    return (overrides && strstr(overrides, path)) ||
           memmem(g_bytes_get_data(run->definition, NULL), g_bytes_get_size(run->definition), path,
                  strlen(path));
}

/* A file at an absolute path is not copied. If it has changed, the path is remapped to the stored version. */
static void check_external_source(RestoreContext *context, const LineageInput *source)
{
    const Snapshot *run = context->run;
    if (lookup_enclosing_path(context->remap.mappings, source->path, NULL) ||
        digest_equal(&source->content.digest, &(Digest){0}) ||
        is_unchanged(context, source->path, &source->content))
        return;
    if (source->input_name && is_path_in_workflow_text(run, source->path) &&
        has_source_copy(context->project, &source->content.digest))
        g_hash_table_insert(context->remap.mappings, g_strdup(source->path),
                            g_build_filename(context->remap.project_directory, STATE_DIRECTORY, "outside",
                                             source->path, NULL));
    else
        ADD_NOTE(context, "%s has changed since the run, and is used as it is now", source->path);
}

static bool restore_sources(RestoreContext *context, GError **err)
{
    for (EACH_NODE(node, context->run->sources)) {
        const LineageInput *source = g_tree_node_value(node);
        if (source->path[0] == '/')
            check_external_source(context, source);
        /* A directory input is restored to its recorded entries, without the commit's other files. */
        else if (source->content.kind == CONTENT_DIRECTORY &&
                 !remove_remapped_path(context, source->path, err))
            return false;
    }
    for (EACH_NODE(node, context->run->sources))
        if (!restore_source(context, g_tree_node_value(node), err))
            return false;
    return true;
}

/* Only the listing is a dependency, or the files would be sources, so empty files are sufficient. */
static bool restore_listing(const RestoreContext *context, const Entry *listing, GError **err)
{
    g_autoptr(GPtrArray) names = tree_list_names(listing->path);
    FileDigest current =
        evaluate_dependency(&(FileContext){context->project->root, NULL}, listing->tag, listing->path);
    for (guint i = 0; names && file_digest_equal(&current, &listing->content) && i < names->len; i++) {
        g_autofree char *path = normalize_path(context->project->root, listing->path, names->pdata[i]);
        g_autofree char *destination = path_remap_resolve_path(&context->remap, path);
        struct stat status;
        if (!destination || lstat(destination, &status) == 0 ||
            g_hash_table_contains(context->written_paths, path))
            continue;
        if (g_file_test(path, G_FILE_TEST_IS_DIR) ? !files_create_directory(destination, err)
                                                  : !files_write(destination, "", 0, err))
            return false;
    }
    return true;
}

/* Deletes a file that a task wrote, and creates its parent directory unless a task creates that too. */
static bool remove_written_file(const RestoreContext *context, const Entry *written, GError **err)
{
    g_autofree char *destination = path_remap_resolve_path(&context->remap, written->path);
    g_autofree char *parent = g_path_get_dirname(written->path);
    return !destination || ((written->content.kind == CONTENT_DIRECTORY || files_remove(destination, err)) &&
                            (lookup_enclosing_path(context->written_paths, parent, NULL) ||
                             files_create_parent_directory(destination, err)));
}

/* Only the digest of the target is recorded, so the original must be unchanged. */
static bool restore_symlink(RestoreContext *context, const Entry *link, GError **err)
{
    const char *root = context->project->root;
    g_autofree char *destination = path_remap_resolve_path(&context->remap, link->path);
    FileDigest current = evaluate_dependency(&(FileContext){root, NULL}, link->tag, link->path);
    g_autofree char *target = g_file_read_link(link->path, NULL);
    struct stat status;
    if (!destination || lstat(destination, &status) == 0)
        return true;
    if (!target || !dependency_is_satisfied(link, &current)) {
        ADD_NOTE(context, "the symlink %s has changed since the run", link->path);
        return true;
    }
    g_autoptr(GBytes) original = g_bytes_new(target, strlen(target));
    g_autoptr(GBytes) remapped = path_remap_rewrite_text(&context->remap, original);
    g_autofree char *new_target = g_strndup(g_bytes_get_data(remapped, NULL), g_bytes_get_size(remapped));
    return files_create_parent_directory(destination, err) &&
           (symlink(new_target, destination) == 0 || fail_errno(err, "cannot create %s", destination));
}

static bool restore_dependency(RestoreContext *context, const Entry *dependency, GError **err)
{
    const char *path = dependency->path;
    /* The new checkout has its own git metadata. That of a linked work tree would refer to the original. */
    if (is_git_metadata_path(path))
        return true;
    bool is_in_environment = lookup_enclosing_path(context->linked_environments, path, NULL);
    if (dependency->tag == DEPENDENCY_WRITTEN)
        return is_in_environment || remove_written_file(context, dependency, err);
    bool is_file = dependency->tag == DEPENDENCY_PATH && file_digest_is_file(&dependency->content);
    if (is_file && is_software_path(context->classifier, path) &&
        !is_unchanged(context, path, &dependency->content))
        ADD_NOTE(context, "%s has changed since the run", path);
    if (path[0] == '/' || is_in_environment || is_path_within(path, RESULTS_DIRECTORY) ||
        lookup_enclosing_path(context->written_paths, path, NULL))
        return true;
    if (g_ascii_tolower(dependency->tag) == DEPENDENCY_SYMLINK && file_digest_is_file(&dependency->content))
        return restore_symlink(context, dependency, err);
    if (dependency->tag == DEPENDENCY_METADATA) {
        g_autofree char *destination = path_remap_resolve_path(&context->remap, path);
        return !destination || access(destination, F_OK) == 0 ||
               create_symlink_to_original(context, path, destination, err);
    }
    if (dependency_tag_is_listing(dependency->tag) && dependency->tag != DEPENDENCY_CLASS_LISTING)
        return restore_listing(context, dependency, err);
    bool should_restore =
        is_file ? is_software_path(context->classifier, path)
                : dependency->tag == DEPENDENCY_PATH && dependency->content.kind == CONTENT_DIRECTORY;
    return !should_restore ||
           restore_source(context, &(LineageInput){.path = path, .content = dependency->content}, err);
}

typedef bool DependencyCallback(RestoreContext *context, const Entry *dependency, GError **err);

static bool visit_dependencies(RestoreContext *context, DependencyCallback *callback, GError **err)
{
    g_autoptr(GArray) sets = snapshot_list_dependency_sets(context->run);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Entry dependency;
    for (guint i = 0; i < sets->len; i++) {
        EntryReader set =
            lineage_read_dependency_set(context->run->lineage_graph, g_array_index(sets, int64_t, i));
        while (entry_reader_next(&set, &dependency)) {
            g_autofree char *path = location_relativize_path(&context->location, dependency.path);
            dependency.path = path;
            if (g_hash_table_add(seen, g_strdup_printf("%c%s", dependency.tag, path)) &&
                !callback(context, &dependency, err))
                return false;
        }
    }
    return true;
}

static bool record_written_path(RestoreContext *context, const Entry *dependency, GError **err G_GNUC_UNUSED)
{
    if (dependency->tag == DEPENDENCY_WRITTEN)
        g_hash_table_add(context->written_paths, g_strdup(dependency->path));
    return true;
}

static bool write_workflow_and_overrides(const RestoreContext *context, RestoredSource *restored,
                                         GError **err)
{
    size_t index = 0;
    json_t *override = NULL;
    json_array_foreach(json_object_get(json_object_get(context->run->run, "request"), "sets"), index,
                       override) {
        g_autoptr(GBytes) original = g_bytes_new(json_string_value(override), json_string_length(override));
        g_autoptr(GBytes) remapped = path_remap_rewrite_text(&context->remap, original);
        g_ptr_array_add(restored->overrides,
                        g_strndup(g_bytes_get_data(remapped, NULL), g_bytes_get_size(remapped)));
    }
    g_autoptr(GBytes) definition = path_remap_rewrite_text(&context->remap, context->run->definition);
    g_autofree char *destination = path_remap_resolve_path(&context->remap, restored->workflow_file);
    return destination ? write_bytes(destination, definition, 0644, err)
                       : fail(err, "cannot restore %s: its path is outside the reproduction directory",
                              restored->workflow_file);
}

bool source_restore_run(const Snapshot *run, const char *directory, RestoredSource *restored, json_t *notes,
                        GError **err)
{
    if (!run->definition)
        return fail_with_code(err, ERROR_SYSTEM, "the store has no readable copy of %s as it was in that run",
                              run->file);
    g_autoptr(GHashTable) written_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) linked_environments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(PathClassifier) classifier = path_classifier_new(run->project->root);
    RestoreContext context = {run,   run->project,  {run->root, run->git_prefix},
                              {0},   written_paths, linked_environments,
                              notes, classifier,    0};
    visit_dependencies(&context, record_written_path, NULL);

    g_autofree char *normalized_file = normalize_path(run->root, ".", run->file),
                    *file = location_relativize_path(&context.location, normalized_file);
    path_remap_init(&context.remap, directory, run->root, compute_required_depth(&context, file));
    *restored = (RestoredSource){g_strdup(context.remap.project_directory),
                                 file[0] == '/' ? g_path_get_basename(file) : g_strdup(file),
                                 g_ptr_array_new_with_free_func(g_free)};
    char *work_tree_root =
        location_get_work_tree_root(&(ProjectLocation){restored->project_directory, run->git_prefix});
    g_hash_table_insert(context.remap.mappings, location_get_work_tree_root(&context.location),
                        work_tree_root);
    /* Without a state directory, the new run would search the parent directories for a project. */
    g_autofree char *state_directory = g_build_filename(restored->project_directory, STATE_DIRECTORY, NULL);
    bool succeeded = extract_commit(&context, work_tree_root, err) && restore_sources(&context, err) &&
                     visit_dependencies(&context, restore_dependency, err) &&
                     write_workflow_and_overrides(&context, restored, err) &&
                     files_create_directory(state_directory, err);
    if (succeeded && run->commit)
        refresh_git_index(work_tree_root);
    path_remap_clear(&context.remap);
    return succeeded;
}

void restored_source_clear(RestoredSource *restored)
{
    g_clear_pointer(&restored->project_directory, g_free);
    g_clear_pointer(&restored->workflow_file, g_free);
    g_clear_pointer(&restored->overrides, g_ptr_array_unref);
}
