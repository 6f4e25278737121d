#include "executor/remote/client/dependency_mapping.h"

#include "executor/remote/client/file_queries.h"
#include "executor/trace/path_classifier.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"

#include <unistd.h>

/* One directory, such as a conda environment, at its path on each machine. */
typedef struct {
    char *remote, *local;
    bool is_software;
} PrefixMapping;

typedef struct {
    const FileContext *local;
    GArray *prefixes; /* PrefixMapping; the first match applies */
    GHashTable
        *programs; /* the name of each program that the task looked up, to the digest of its directory */
    PathClassifier *classifier;
    MappedDependencies *result;
} MappingContext;

static void clear_prefix(gpointer data)
{
    g_free(((PrefixMapping *)data)->remote);
    g_free(((PrefixMapping *)data)->local);
}

static void add_prefix(MappingContext *context, const char *remote, const char *local, bool is_software)
{
    if (remote && local && remote[0] == '/')
        g_array_append_vals(context->prefixes,
                            &(PrefixMapping){g_strdup(remote), g_strdup(local), is_software}, 1);
}

/* Returns the parent of a directory named bin, unless that is a system directory; otherwise NULL. */
static char *get_installation_prefix(const MappingContext *context, const char *directory)
{
    return directory && g_str_has_suffix(directory, "/bin") &&
                   classify_path(context->classifier, directory) != PATH_SYSTEM
               ? g_path_get_dirname(directory)
               : NULL;
}

/* A program that resolves on PATH to PREFIX/bin on both machines identifies one installation. */
static void add_program_prefixes(MappingContext *context, GBytes *remote_set)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(remote_set); entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_PROGRAM)
            g_hash_table_insert(context->programs, (gpointer)entry.path,
                                g_memdup2(&entry.content, sizeof(FileDigest)));
    for (EntryReader reader = entry_reader_open(remote_set); entry_reader_next(&reader, &entry);) {
        const char *program = entry.path[0] == '/' ? strrchr(entry.path, '/') + 1 : NULL;
        const FileDigest *expected_directory =
            program ? g_hash_table_lookup(context->programs, program) : NULL;
        if (!expected_directory)
            continue;
        g_autofree char *remote_directory = g_path_get_dirname(entry.path);
        FileDigest directory = digest_dependency_text(remote_directory);
        if (!file_digest_equal(&directory, expected_directory))
            continue;
        g_autofree char *local_directory =
            get_dependency_text(context->local->root, DEPENDENCY_PROGRAM, program);
        g_autofree char *remote = get_installation_prefix(context, remote_directory);
        g_autofree char *local = get_installation_prefix(context, local_directory);
        /* A home directory contains data too, and ~/.local is classified by its entries. */
        if (g_strcmp0(remote, local) != 0 && g_strcmp0(local, g_getenv("HOME")) != 0 &&
            !(remote && g_str_has_suffix(remote, "/.local")))
            add_prefix(context, remote, local, true);
    }
}

static char *map_path(const MappingContext *context, const char *path, bool *is_software)
{
    for (guint i = 0; i < context->prefixes->len; i++) {
        const PrefixMapping *prefix = &g_array_index(context->prefixes, PrefixMapping, i);
        if (!is_path_within(path, prefix->remote))
            continue;
        g_autofree char *local_path = g_strconcat(prefix->local, path + strlen(prefix->remote), NULL);
        *is_software = prefix->is_software;
        return normalize_path(context->local->root, ".", local_path);
    }
    return normalize_path(context->local->root, ".", path);
}

static bool is_kernel_path(const char *path)
{
    return is_path_within(path, "/proc") || is_path_within(path, "/sys");
}

/* Symlinks, permissions and the existence of a directory describe only how a machine is laid out. */
static bool affects_result(const Entry *remote, const FileDigest *local)
{
    if (remote->tag == DEPENDENCY_PATH || remote->tag == DEPENDENCY_CREATED)
        return file_digest_is_file(&remote->content) || file_digest_is_file(local);
    return remote->tag == DEPENDENCY_WRITTEN || remote->tag == DEPENDENCY_METADATA ||
           dependency_tag_is_listing(remote->tag);
}

static void record_difference(const MappingContext *context, const Entry *remote, const char *local_path,
                              bool is_software)
{
    MappedDependencies *result = context->result;
    const char *slash = strrchr(remote->path, '/');
    bool is_program = slash && g_hash_table_contains(context->programs, slash + 1);
    is_software = remote->tag != DEPENDENCY_WRITTEN &&
                  (is_software || is_program ||
                   path_class_is_software(probe_path_class(context->classifier, local_path)));
    if (!is_software && !result->differing_data)
        result->differing_data = g_strdup(remote->path);
    if (is_software && remote->tag == DEPENDENCY_PATH && file_digest_is_file(&remote->content) &&
        !result->differing_software && !is_path_within(remote->path, "/etc"))
        result->differing_software = g_strdup(remote->path);
}

static void add_external_dependency(const MappingContext *context, const Entry *remote, DependencyList *list)
{
    bool has_path = dependency_tag_has_path(remote->tag), is_software = false;
    bool is_mapped = has_path && remote->tag != DEPENDENCY_LITERAL_PREFIX;
    g_autofree char *path =
        is_mapped ? map_path(context, remote->path, &is_software) : g_strdup(remote->path);
    FileDigest local = evaluate_dependency(context->local, remote->tag, path);
    bool is_satisfied = dependency_is_satisfied(remote, &local);
    dependency_list_add(list, remote->tag, path, is_satisfied ? remote->content : local);
    /* A symlink may be a directory on the other machine, to no effect, but it may not be absent. */
    g_autofree char *file = has_path ? get_absolute_path(context->local->root, path) : NULL;
    bool is_absent_symlink =
        file && remote->tag == DEPENDENCY_SYMLINK && !is_satisfied && lstat(file, &(struct stat){0}) != 0;
    if (has_path && !is_satisfied && (is_absent_symlink || affects_result(remote, &local)))
        record_difference(context, remote, path, is_software);
}

/* Returns the value of a typed listing as a mirror presents the directory. */
static FileDigest evaluate_mirrored_listing(const FileContext *local, const char *directory)
{
    g_autoptr(GBytes) entries = read_listing(local, DEPENDENCY_TYPED_LISTING, directory);
    GByteArray *mirrored = g_byte_array_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);) {
        if (entry.content.kind != CONTENT_FILE && entry.content.kind != CONTENT_DIRECTORY) {
            g_autofree char *path = normalize_path(local->root, directory, entry.path);
            char kind = file_queries_get_listed_kind(local->root, path);
            entry.content.kind = kind == CONTENT_OTHER ? entry.content.kind : kind;
        }
        entries_append(mirrored, &entry);
    }
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(mirrored);
    return digest_listing(DEPENDENCY_TYPED_LISTING, directory, bytes);
}

/* A mirror belongs to another user, and presents some symlinks as their targets. */
static FileDigest restate_project_dependency(const FileContext *local, const Entry *remote)
{
    bool use_local_value = remote->tag == DEPENDENCY_WRITABLE ||
                           (remote->tag == DEPENDENCY_SYMLINK && remote->content.kind == CONTENT_MISSING &&
                            file_queries_get_listed_kind(local->root, remote->path) != CONTENT_OTHER);
    if (remote->tag == DEPENDENCY_TYPED_LISTING) {
        FileDigest mirrored = evaluate_mirrored_listing(local, remote->path);
        use_local_value = file_digest_equal(&mirrored, &remote->content);
    }
    return use_local_value ? evaluate_dependency(local, remote->tag, remote->path) : remote->content;
}

MappedDependencies *mapped_dependencies_new(const FileContext *local, GBytes *remote_set,
                                            const char *remote_home)
{
    g_autoptr(GArray) prefixes = g_array_new(FALSE, FALSE, sizeof(PrefixMapping));
    g_array_set_clear_func(prefixes, clear_prefix);
    g_autoptr(GHashTable) programs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(PathClassifier) classifier = path_classifier_new(local->root);
    MappingContext context = {local, prefixes, programs, classifier,
                              g_atomic_rc_box_new0(MappedDependencies)};
    add_program_prefixes(&context, remote_set);
    g_autofree char *home = get_home_directory(), *real_home = home ? realpath(home, NULL) : NULL;
    add_prefix(&context, remote_home, real_home, false);
    DependencyList *list = dependency_list_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(remote_set); entry_reader_next(&reader, &entry);) {
        if (dependency_tag_has_path(entry.tag) && is_project_relative_path(entry.path))
            dependency_list_add(list, entry.tag, entry.path, restate_project_dependency(local, &entry));
        else if (!is_kernel_path(entry.path))
            add_external_dependency(&context, &entry, list);
    }
    context.result->dependencies = dependency_list_finish(list);
    return context.result;
}

MappedDependencies *mapped_dependencies_ref(MappedDependencies *mapped)
{
    return g_atomic_rc_box_acquire(mapped);
}

static void clear_mapped_dependencies(gpointer data)
{
    MappedDependencies *mapped = data;
    g_bytes_unref(mapped->dependencies);
    g_free(mapped->differing_software);
    g_free(mapped->differing_data);
}

void mapped_dependencies_unref(MappedDependencies *mapped)
{
    g_atomic_rc_box_release_full(mapped, clear_mapped_dependencies);
}

char *find_existing_external_path(const FileContext *local, GBytes *entries)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);) {
        g_autofree char *file = get_absolute_path(local->root, entry.path);
        if (!is_project_relative_path(entry.path) && !is_kernel_path(entry.path) && access(file, F_OK) == 0)
            return g_strdup(entry.path);
    }
    return NULL;
}
