#include "engine/provenance/path_remap.h"

#include "executor/trace/paths.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void path_remap_init(PathRemap *remap, const char *directory, const char *root, unsigned depth)
{
    const char *root_suffix = root + strlen(root);
    for (; depth > 0 && root_suffix > root; depth -= *root_suffix == '/')
        root_suffix--;
    *remap = (PathRemap){directory, g_strconcat(directory, root_suffix, NULL),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void path_remap_clear(PathRemap *remap)
{
    g_clear_pointer(&remap->project_directory, g_free);
    g_clear_pointer(&remap->mappings, g_hash_table_unref);
}

static void remove_escaping_symlinks(const PathRemap *remap, const char *destination)
{
    for (const char *end = destination + strlen(remap->directory); *end && (end = strchr(end + 1, '/'));) {
        g_autofree char *parent = g_strndup(destination, (gsize)(end - destination));
        char real_path[PATH_MAX];
        if (g_file_test(parent, G_FILE_TEST_IS_SYMLINK) &&
            (!realpath(parent, real_path) || !is_path_within(real_path, remap->directory)))
            unlink(parent);
    }
}

char *path_remap_resolve_path(const PathRemap *remap, const char *source_path)
{
    size_t matched_length = 0;
    const char *replacement =
        source_path[0] == '/' ? lookup_enclosing_path(remap->mappings, source_path, &matched_length) : NULL;
    g_autofree char *path =
        replacement ? g_strconcat(replacement, source_path + matched_length, NULL) : g_strdup(source_path);
    g_autofree char *destination = g_canonicalize_filename(path, remap->project_directory);
    if (!is_path_within(destination, remap->directory))
        return NULL;
    remove_escaping_symlinks(remap, destination);
    return g_steal_pointer(&destination);
}

static bool is_filename_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.' || (byte & 0x80);
}

/* Returns the replacement of the longest mapped path that `text` starts with, and sets `*length` to the
 * length of that path. */
static const char *find_longest_mapping(const PathRemap *remap, const char *text, size_t remaining_size,
                                        size_t *length)
{
    const char *replacement = NULL, *from = NULL, *to = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, remap->mappings);
    for (*length = 0; g_hash_table_iter_next(&iterator, (gpointer *)&from, (gpointer *)&to);) {
        size_t size = strlen(from);
        if (size > *length && size <= remaining_size && memcmp(text, from, size) == 0 &&
            (size == remaining_size || !is_filename_byte(text[size]))) {
            replacement = to;
            *length = size;
        }
    }
    return replacement;
}

GBytes *path_remap_rewrite_text(const PathRemap *remap, GBytes *text)
{
    size_t size = 0, length = 0;
    const char *data = g_bytes_get_data(text, &size);
    if (size == 0 || memchr(data, '\0', size))
        return g_bytes_ref(text);
    GString *rewritten = g_string_sized_new(size);
    for (size_t i = 0; i < size;) {
        bool starts_path = data[i] == '/' && (i == 0 || !is_filename_byte(data[i - 1]));
        const char *replacement =
            starts_path ? find_longest_mapping(remap, data + i, size - i, &length) : NULL;
        g_string_append_len(rewritten, replacement ? replacement : data + i, replacement ? -1 : 1);
        i += replacement ? length : 1;
    }
    return g_string_free_to_bytes(rewritten);
}
