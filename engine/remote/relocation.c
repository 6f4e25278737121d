#include "engine/remote/relocation.h"

#include "executor/trace/path_classifier.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"
#include "support/files.h"

enum { MAX_FILE_SIZE = 256 << 10 };

static bool has_relocatable_name(const char *path)
{
    return g_str_has_suffix(path, "/pyvenv.cfg") || g_str_has_suffix(path, ".pth") ||
           strstr(path, "/_sysconfigdata") || strstr(path, "/__editable__");
}

/* Only whole path components match, so that /env does not stand for /env2. */
static void replace_directory(GString *text, const char *directory, const char *marker)
{
    size_t length = directory ? strlen(directory) : 0;
    for (const char *match = text->str; length > 1 && (match = strstr(match, directory));) {
        gssize offset = match - text->str;
        bool is_complete = strchr("/\n\r\"' ", match[length]);
        if (is_complete)
            g_string_insert(g_string_erase(text, offset, (gssize)length), offset, marker);
        match = text->str + offset + 1;
    }
}

bool compute_relocated_digest(const Project *project, const char *path, const FileDigest *expected,
                              Digest *digest)
{
    if (!has_relocatable_name(path) || !file_digest_is_file(expected))
        return false;
    g_autoptr(PathClassifier) classifier = path_classifier_new(project->root);
    probe_path_class(classifier, path);
    const char *environment = path_classifier_get_environment(classifier, path);
    g_autofree char *file = get_absolute_path(project->root, path);
    g_autoptr(GBytes) bytes = environment ? files_read_with_limit(file, MAX_FILE_SIZE, NULL) : NULL;
    if (!digest_matches_bytes(bytes, &expected->digest))
        return false;
    g_autoptr(GString) text =
        g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
    g_autofree char *prefix = g_canonicalize_filename(environment, project->root),
                    *home = get_home_directory();
    replace_directory(text, prefix, "\1PREFIX");
    replace_directory(text, project->root, "\1PROJECT");
    replace_directory(text, home, "\1HOME");
    *digest = compute_digest(text->str, text->len);
    return true;
}

GBytes *list_relocatable_files(const Project *project, GBytes *portable_set)
{
    g_autoptr(GBytes) expanded = expand_dependencies(project->root, portable_set);
    g_autoptr(GByteArray) list = g_byte_array_new();
    Entry entry, local;
    for (EntryReader reader = entry_reader_open(portable_set), local_reader = entry_reader_open(expanded);
         entry_reader_next(&reader, &entry) && entry_reader_next(&local_reader, &local);)
        if (entry.tag == DEPENDENCY_PATH &&
            compute_relocated_digest(project, local.path, &local.content, &entry.content.digest))
            entries_append(list, &entry);
    return list->len ? g_byte_array_free_to_bytes(g_steal_pointer(&list)) : NULL;
}
