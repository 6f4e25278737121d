#include "executor/remote/client/file_queries.h"

#include "executor/cas/file_state.h"
#include "executor/cas/tree.h"
#include "executor/remote/client/remote_symlinks.h"
#include "executor/remote/protocol/file_metadata.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/path_resolver.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <stdlib.h>

static bool is_symlink_to_ancestor(const char *file)
{
    struct stat status;
    char target[PATH_MAX], ancestor[PATH_MAX];
    if (lstat(file, &status) != 0 || !S_ISLNK(status.st_mode) || !realpath(file, target))
        return false;
    g_autofree char *directory = g_strdup(file);
    for (char *slash; (slash = strrchr(directory, '/')) && slash > directory;) {
        *slash = '\0';
        if (realpath(directory, ancestor) && (is_path_within(ancestor, target) || !target[1]))
            return true;
    }
    return false;
}

/* A worker sees a symlink that leaves the project as its target, and would recurse for ever through one that
 * resolves to an ancestor. So such a symlink is followed only once in a path. */
static bool is_symlink_cycle(const char *root, const char *file)
{
    if (!is_symlink_to_ancestor(file))
        return false;
    g_autofree char *directory = g_strdup(file);
    for (char *slash; (slash = strrchr(directory, '/')) > directory + strlen(root);) {
        *slash = '\0';
        if (is_symlink_to_ancestor(directory))
            return true;
    }
    return false;
}

static FileDigest hash_path(const ExecutorContext *context, const char *path)
{
    g_autofree char *file = get_absolute_path(context->root, path);
    FileDigest content = file_state_read_shallow(context->digests, file).content;
    return content.kind == CONTENT_DIRECTORY && is_symlink_cycle(context->root, file)
               ? (FileDigest){.kind = CONTENT_OTHER}
               : content;
}

typedef struct {
    const char *root;
    bool has_left_project;
} ContainmentCheck;

/* `component` is a symlink that is followed, or a directory that ".." leaves. */
static void check_component_containment(void *user, const ResolvedPath *component, bool is_last G_GNUC_UNUSED)
{
    ContainmentCheck *check = user;
    g_autofree char *path = normalize_path(check->root, ".", component->path->str);
    g_autofree char *target = g_file_read_link(component->path->str, NULL);
    check->has_left_project |= !is_project_relative_path(path) || g_str_equal(path, ".") ||
                               is_path_within(path, STATE_DIRECTORY) ||
                               (target && target[0] == '/' && !is_path_within(target, check->root));
}

/* True if each ".." in `target`, the target of a symlink in the project path `directory`, currently resolves
 * within the project, and so resolves identically in a mirror. False if `target` has no ".." component. */
static bool resolves_parents_in_project(const char *root, const char *directory, const char *target)
{
    const char *suffix = NULL; /* the components after the last ".." */
    for (const char *start = target; *start; start++)
        if ((start == target || start[-1] == '/') && is_path_within(start, ".."))
            suffix = start + strlen("..");
    if (!suffix)
        return false;
    g_autofree char *prefix = g_strndup(target, (gsize)(suffix - target));
    g_autofree char *base = g_canonicalize_filename(directory, root);
    g_autoptr(GString) resolved = g_string_new(NULL);
    ContainmentCheck check = {.root = root};
    PathResolver *resolver = path_resolver_new(root);
    bool is_resolved = resolve_path(
        resolver, &(PathRequest){.base = base, .path = prefix, .follow_last = true},
        &(ResolverCallbacks){.visit_component = check_component_containment, .user_data = &check},
        &(ResolvedPath){.path = resolved});
    path_resolver_free(resolver);
    g_autofree char *encoded_target = symlink_target_encode(root, g_string_append(resolved, suffix)->str);
    return is_resolved && !check.has_left_project && symlink_target_is_in_project(".", encoded_target);
}

/* Returns the encoded target if `path` is a symlink that a mirror reproduces; otherwise NULL. Any other
 * symlink resolves to data outside the project, which the mirror materializes instead. */
static char *read_project_symlink(const char *root, const char *path)
{
    g_autofree char *file = get_absolute_path(root, path), *target = g_file_read_link(file, NULL);
    if (!target)
        return NULL;
    g_autofree char *directory = g_path_get_dirname(path),
                    *real_directory = resolve_symlinks(root, directory);
    g_autofree char *real_target = resolve_symlinks(root, path),
                    *encoded_target = symlink_target_encode(root, target);
    bool is_reproduced = symlink_target_is_in_project(path, encoded_target) || !real_target ||
                         remote_symlink_is_recorded(root, path, target) ||
                         resolves_parents_in_project(root, directory, target);
    return is_reproduced && g_strcmp0(directory, real_directory) == 0 ? g_steal_pointer(&encoded_target)
                                                                      : NULL;
}

static void append_path_response(const ExecutorContext *context, const Entry *query, GByteArray *responses)
{
    g_autofree char *file = get_absolute_path(context->root, query->path);
    g_autofree char *target =
        query->tag == QUERY_STAT ? read_project_symlink(context->root, query->path) : NULL;
    struct stat status = {0};
    Entry response = {query->tag, {.kind = target ? CONTENT_OTHER : CONTENT_MISSING}, query->path};
    if (!target && !remote_symlink_is_traversed(context->root, query->path) && stat(file, &status) == 0) {
        if (query->tag == QUERY_STAT && S_ISREG(status.st_mode) && status.st_size >= LARGE_FILE_SIZE)
            response.content.kind = get_content_kind(&status);
        else
            response.content = hash_path(context, query->path);
    }
    entries_append(responses, &response);
    FileMetadata metadata = file_metadata_from_stat(&status);
    metadata.symlink_target = target;
    if (response.content.kind != CONTENT_MISSING)
        file_metadata_append(responses, &metadata);
}

char file_queries_get_listed_kind(const char *root, const char *path)
{
    g_autofree char *file = get_absolute_path(root, path), *target = read_project_symlink(root, path);
    struct stat status;
    if (target)
        return CONTENT_OTHER;
    return stat(file, &status) == 0 && S_ISDIR(status.st_mode) && !is_symlink_to_ancestor(file)
               ? CONTENT_DIRECTORY
               : CONTENT_FILE;
}

static void append_listing_response(const char *root, const char *path, GByteArray *responses)
{
    g_autofree char *directory = get_absolute_path(root, path);
    g_autoptr(GPtrArray) children =
        remote_symlink_is_traversed(root, path) ? NULL : files_list_directory(directory);
    entries_append(responses,
                   &(Entry){QUERY_LISTING, {.kind = children ? CONTENT_DIRECTORY : CONTENT_MISSING}, path});
    for (guint i = 0; children && i < children->len; i++) {
        const char *child = children->pdata[i];
        g_autofree char *child_path = normalize_path(root, path, child);
        if (!g_str_equal(child, "__pycache__"))
            entries_append(
                responses,
                &(Entry){RESPONSE_CHILD, {.kind = file_queries_get_listed_kind(root, child_path)}, child});
    }
}

GBytes *file_queries_respond(const ExecutorContext *context, GBytes *queries)
{
    GByteArray *responses = g_byte_array_new();
    Entry query;
    for (EntryReader reader = entry_reader_open(queries); entry_reader_next(&reader, &query);) {
        if (query.tag == QUERY_LISTING)
            append_listing_response(context->root, query.path, responses);
        else
            append_path_response(context, &query, responses);
    }
    return g_byte_array_free_to_bytes(responses);
}

void file_queries_write_input_metadata(const ExecutorContext *context, const Action *action, GString *json)
{
    GByteArray *responses = g_byte_array_new();
    for (size_t i = 0; i < MIN(action->file_count, PROTOCOL_MAX_DIGESTS); i++) {
        const char *path = action->files[i].source;
        if (path && protocol_is_project_path(path) && !is_path_within(path, RESULTS_DIRECTORY))
            append_path_response(context, &(Entry){.tag = QUERY_DIGEST, .path = path}, responses);
    }
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(responses);
    protocol_write_bytes(json, "input_metadata", bytes);
}
