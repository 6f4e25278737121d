#include "executor/trace/dependencies.h"

#include "executor/cas/file_state.h"
#include "executor/cas/tree.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool dependency_tag_is_listing(char tag)
{
    return tag == DEPENDENCY_LISTING || tag == DEPENDENCY_CLASS_LISTING || tag == DEPENDENCY_TYPED_LISTING;
}

bool dependency_tag_has_path(char tag)
{
    return g_ascii_tolower(tag) != DEPENDENCY_PROGRAM && g_ascii_tolower(tag) != DEPENDENCY_VARIABLE;
}

bool dependency_tag_is_valid(char tag)
{
    static const char other_tags[] = {
        DEPENDENCY_OUTPUT_PATH, DEPENDENCY_PARTIAL_LISTING,  DEPENDENCY_INSPECTED_RESULT,
        DEPENDENCY_PATH,        DEPENDENCY_RESOLVED_SYMLINK, DEPENDENCY_WRITTEN,
        DEPENDENCY_SYMLINK,     DEPENDENCY_METADATA,         DEPENDENCY_MODE,
        DEPENDENCY_CREATED,     DEPENDENCY_OVERWRITTEN,      DEPENDENCY_LITERAL_PREFIX,
        DEPENDENCY_WRITABLE,    DEPENDENCY_PORTABLE_SYMLINK, DEPENDENCY_EXTERNAL_WRITE};
    return dependency_tag_is_listing(tag) || !dependency_tag_has_path(tag) ||
           memchr(other_tags, tag, sizeof other_tags);
}

FileDigest digest_dependency_text(const char *text)
{
    return text ? (FileDigest){CONTENT_FILE, compute_digest(text, strlen(text))}
                : (FileDigest){.kind = CONTENT_MISSING};
}

FileDigest digest_metadata(uint64_t size, int64_t mtime_ns, uint32_t mode)
{
    char text[64];
    g_snprintf(text, sizeof text, "%" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %o", size, mtime_ns, mode);
    return digest_dependency_text(text);
}

FileDigest digest_mode(uint32_t mode)
{
    return digest_metadata(0, 0, mode);
}

FileDigest digest_writability(bool is_writable)
{
    return digest_dependency_text(is_writable ? "writable" : "read-only");
}

bool is_java_class_candidate(const char *name)
{
    return g_str_has_suffix(name, ".java") || g_str_has_suffix(name, ".class") ||
           g_str_has_suffix(name, ".jar");
}

GBytes *read_listing(const FileContext *file_context, char tag, const char *directory)
{
    g_autofree char *path = get_absolute_path(file_context->root, directory);
    GBytes *entries = tree_list_entries(path);
    /* That the directory exists is a dependency of its own, unless the task creates it. */
    return !entries && errno == ENOENT && tag == DEPENDENCY_TYPED_LISTING ? g_bytes_new(NULL, 0) : entries;
}

FileDigest digest_listing(char tag, const char *directory, GBytes *entries)
{
    /* Python lists these to find .pth files. A package that a task uses is traced through its own files. */
    bool has_packages =
        g_str_has_suffix(directory, "/site-packages") || g_str_has_suffix(directory, "/dist-packages");
    g_autoptr(GString) text = g_string_new(NULL);
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);) {
        if (tag == DEPENDENCY_CLASS_LISTING ? !is_java_class_candidate(entry.path)
                                            : has_packages && !g_str_has_suffix(entry.path, ".pth"))
            continue;
        if (tag == DEPENDENCY_TYPED_LISTING)
            g_string_append_c(text, entry.content.kind);
        g_string_append_c(g_string_append(text, entry.path), '/');
    }
    return digest_dependency_text(entries ? text->str : NULL);
}

static char *get_partial_listing_directory(const char *path)
{
    const char *separator = strstr(path, "//");
    return separator ? g_strndup(path, (gsize)(separator - path)) : g_strdup(path);
}

FileDigest digest_partial_listing(const char *path, GBytes *entries)
{
    const char *separator = strstr(path, "//");
    g_auto(GStrv) excluded_names = g_strsplit(separator ? separator : "", "/", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    Entry entry;
    for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);)
        if (!g_strv_contains((const char *const *)excluded_names, entry.path))
            g_string_append_c(g_string_append(text, entry.path), '/');
    return digest_dependency_text(text->str);
}

char *find_executable_on_path(const char *root, const char *program)
{
    return find_executable_in_directories(root, g_getenv("PATH"), program);
}

char *find_executable_in_directories(const char *root, const char *search_path, const char *program)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *directory = search_path; directory; directory = *directory ? directory + 1 : NULL) {
        size_t length = strcspn(directory, ":");
        g_string_assign(path, directory[0] == '/' ? "" : root);
        g_string_append(path, directory[0] == '/' ? "" : "/");
        g_string_append_c(g_string_append_len(path, directory, (gssize)length), '/');
        g_string_append(path, program);
        struct stat status;
        if (stat(path->str, &status) == 0 && S_ISREG(status.st_mode) && access(path->str, X_OK) == 0)
            return g_string_free(g_steal_pointer(&path), FALSE);
        directory += length;
    }
    return NULL;
}

/* The directory and not the file: two virtual environments link to one interpreter. */
static char *find_program_directory(const char *root, const char *program)
{
    g_autofree char *path = find_executable_on_path(root, program);
    g_autofree char *directory = path ? g_path_get_dirname(path) : NULL;
    return directory ? resolve_symlinks(root, directory) : NULL;
}

static char *get_variable_value(const char *root, const char *name)
{
    const char *value = g_getenv(name);
    g_auto(GStrv) segments = value && *value ? g_strsplit(value, root, -1) : NULL;
    return segments ? g_strjoinv(".", segments) : NULL;
}

/* An absolute target in the project is written from the project, so that a copy of the project whose symlink
 * still resolves to the original does not match. */
static char *read_symlink_target(const char *root, const char *name)
{
    g_autofree char *path = get_absolute_path(root, name);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length <= 0)
        return NULL;
    target[length] = '\0';
    return is_path_within(target, root) ? g_strconcat("//PROJECT", target + strlen(root), NULL)
                                        : g_strdup(target);
}

char *get_dependency_text(const char *root, char tag, const char *name)
{
    switch (tag) {
    case DEPENDENCY_PROGRAM:
        return find_program_directory(root, name);
    case DEPENDENCY_VARIABLE:
        return get_variable_value(root, name);
    case DEPENDENCY_RESOLVED_SYMLINK:
        return resolve_symlinks(root, name);
    case DEPENDENCY_SYMLINK:
        return read_symlink_target(root, name);
    default:
        return NULL;
    }
}

static FileDigest evaluate_text(const char *root, char tag, const char *name)
{
    g_autofree char *text = get_dependency_text(root, g_ascii_tolower(tag), name);
    g_autofree char *portable = text && g_ascii_isupper(tag) ? convert_text_to_portable(tag, text) : NULL;
    return digest_dependency_text(portable ? portable : text);
}

static FileDigest evaluate_attributes(char tag, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (FileDigest){.kind = CONTENT_MISSING};
    if (tag == DEPENDENCY_WRITABLE)
        return digest_writability(access(path, W_OK) == 0);
    uint32_t mode = status.st_mode & ALLPERMS;
    return tag == DEPENDENCY_MODE ? digest_mode(mode)
                                  : digest_metadata((uint64_t)status.st_size, get_mtime_ns(&status), mode);
}

FileDigest evaluate_dependency(const FileContext *file_context, char tag, const char *name)
{
    if (tag == DEPENDENCY_LITERAL_PREFIX)
        return digest_dependency_text(NULL);
    if (!dependency_tag_has_path(tag) || tag == DEPENDENCY_RESOLVED_SYMLINK ||
        g_ascii_tolower(tag) == DEPENDENCY_SYMLINK)
        return evaluate_text(file_context->root, tag, name);
    if (tag == DEPENDENCY_PARTIAL_LISTING) {
        g_autofree char *directory = get_partial_listing_directory(name);
        g_autoptr(GBytes) entries = read_listing(file_context, tag, directory);
        return digest_partial_listing(name, entries);
    }
    if (dependency_tag_is_listing(tag)) {
        g_autoptr(GBytes) entries = read_listing(file_context, tag, name);
        return digest_listing(tag, name, entries);
    }
    g_autofree char *path = get_absolute_path(file_context->root, name);
    struct stat status;
    if (tag == DEPENDENCY_OUTPUT_PATH)
        return (FileDigest){.kind = lstat(path, &status) != 0 ? CONTENT_MISSING
                                    : S_ISREG(status.st_mode) ? CONTENT_FILE
                                                              : get_content_kind(&status)};
    if (tag == DEPENDENCY_METADATA || tag == DEPENDENCY_EXTERNAL_WRITE || tag == DEPENDENCY_MODE ||
        tag == DEPENDENCY_WRITABLE)
        return evaluate_attributes(tag, path);
    FileDigest content = file_state_read_shallow(file_context->digest_cache, path).content;
    bool is_dangling =
        tag == DEPENDENCY_CREATED && content.kind == CONTENT_MISSING && lstat(path, &status) == 0;
    return is_dangling ? (FileDigest){.kind = CONTENT_OTHER} : content;
}

bool dependency_is_satisfied(const Entry *dependency, const FileDigest *current)
{
    if (dependency->tag == DEPENDENCY_EXTERNAL_WRITE || file_digest_equal(&dependency->content, current))
        return true;
    if (dependency->tag == DEPENDENCY_OUTPUT_PATH)
        return current->kind == CONTENT_MISSING ||
               (dependency->content.kind == CONTENT_OTHER && current->kind != CONTENT_DIRECTORY);
    if (dependency->tag == DEPENDENCY_CREATED && current->kind == CONTENT_MISSING)
        return true;
    return (dependency->tag == DEPENDENCY_CREATED || dependency->tag == DEPENDENCY_OVERWRITTEN) &&
           file_digest_is_file(current) &&
           file_digest_equal(&dependency->content, &(FileDigest){.kind = CONTENT_FILE});
}

char *describe_dependency_change(const Entry *dependency, const FileDigest *current)
{
    const char *name = dependency->path;
    bool is_missing = current->kind == CONTENT_MISSING,
         was_missing = dependency->content.kind == CONTENT_MISSING;
    if (dependency->tag == DEPENDENCY_PARTIAL_LISTING) {
        g_autofree char *directory = get_partial_listing_directory(name);
        return g_strdup_printf("the list of files in %s/ changed", directory);
    }
    if (dependency_tag_is_listing(dependency->tag))
        return g_str_equal(name, ".") ? g_strdup("the list of files in the project directory changed")
                                      : g_strdup_printf("the list of files in %s/ changed", name);
    switch (g_ascii_tolower(dependency->tag)) {
    case DEPENDENCY_PROGRAM:
        return g_strdup_printf(
            "%s %s", name, is_missing ? "is no longer on PATH" : "resolves to a different directory on PATH");
    case DEPENDENCY_RESOLVED_SYMLINK:
    case DEPENDENCY_SYMLINK:
        return g_strdup_printf("%s %s", name,
                               was_missing  ? "is now a symlink"
                               : is_missing ? "is no longer a symlink"
                                            : "has a different symlink target");
    case DEPENDENCY_VARIABLE:
        return g_strdup_printf("the environment variable %s changed", name);
    case DEPENDENCY_WRITTEN:
        return g_strdup_printf("%s, which the task wrote, %s", name, is_missing ? "was deleted" : "changed");
    default:
        break;
    }
    if (was_missing || is_missing)
        return g_strdup_printf("%s %s", name, was_missing ? "was created" : "was deleted");
    if (dependency->tag == DEPENDENCY_MODE || dependency->tag == DEPENDENCY_WRITABLE ||
        dependency->content.kind == CONTENT_OTHER || current->kind == CONTENT_OTHER)
        return g_strdup_printf("the type or permissions of %s changed", name);
    return g_strdup_printf("%s changed", name);
}

struct DependencyList {
    GArray *entries;
    GStringChunk *names;
};

DependencyList *dependency_list_new(void)
{
    DependencyList *list = g_new(DependencyList, 1);
    *list = (DependencyList){g_array_sized_new(FALSE, FALSE, sizeof(Entry), 32), g_string_chunk_new(1024)};
    return list;
}

void dependency_list_add(DependencyList *list, char tag, const char *name, FileDigest content)
{
    Entry entry = {tag, content, g_string_chunk_insert(list->names, name)};
    g_array_append_val(list->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return a->tag != b->tag ? a->tag - b->tag : strcmp(a->path, b->path);
}

GBytes *dependency_list_finish(DependencyList *list)
{
    g_array_sort(list->entries, compare_entries);
    GByteArray *set = g_byte_array_sized_new(64 * list->entries->len);
    const Entry *entries = (const Entry *)list->entries->data;
    for (guint i = 0; i < list->entries->len; i++)
        if (i == 0 || compare_entries(&entries[i - 1], &entries[i]) != 0)
            entries_append(set, &entries[i]);
    g_array_unref(list->entries);
    g_string_chunk_free(list->names);
    g_free(list);
    return g_byte_array_free_to_bytes(set);
}
