#include "tasks/filtering/documents/local.h"

#include "support/files.h"
#include "tasks/filtering/documents/format_detection.h"
#include "tasks/io/text_source.h"

#include <errno.h>
#include <string.h>

enum { MAX_NAMED_FILES = 5 };

static void collect_file_paths(const char *directory, GPtrArray *paths, FetchResult *fetch_result)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    if (!names)
        fetch_result_add_error(fetch_result, "cannot read %s: %s", directory, g_strerror(errno));
    for (guint i = 0; names && i < names->len; i++) {
        if (*(char *)names->pdata[i] == '.')
            continue;
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
        else if (g_file_test(path, G_FILE_TEST_IS_DIR) && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            collect_file_paths(path, paths, fetch_result);
    }
}

GPtrArray *local_list_files(const char *directory, FetchResult *fetch_result)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    collect_file_paths(directory, paths, fetch_result);
    return paths;
}

/* In lower case; "" if there is none. */
static char *get_extension(const char *path)
{
    const char *dot = strrchr(path, '.');
    return g_ascii_strdown(dot && !strchr(dot, '/') ? dot + 1 : "", -1);
}

void local_read_text(const char *path, const char *text, FetchResult *fetch_result)
{
    g_autofree char *extension = get_extension(path);
    ContentKind kind = content_detect_kind(text, strstr(extension, "htm") != NULL);
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    g_autoptr(GError) error = NULL;
    if (!content_read_documents(text, kind, NULL, documents, &error))
        fetch_result_add_error(fetch_result, "%s: %s", path, error->message);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    for (guint i = 0; i < documents->len; i++) {
        Document *document = documents->pdata[i];
        if (kind != CONTENT_FEED)
            document->url = g_filename_to_uri(absolute, NULL, NULL);
        if (*document->title)
            g_ptr_array_add(fetch_result->documents, g_steal_pointer(&documents->pdata[i]));
    }
}

static void read_file(const char *path, FetchResult *fetch_result)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = text_source_read_all(path, MAX_LOCAL_FILE_BYTES, &error);
    if (text)
        local_read_text(path, text, fetch_result);
    else
        fetch_result_add_error(fetch_result, "%s", error->message);
}

void local_read_path(const char *path, FetchResult *fetch_result)
{
    static const char *const supported_extensions[] = {
        "", "txt", "text", "md", "markdown", "rst", "html", "htm", "xhtml", "xml", "rss", "atom", NULL};
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        read_file(path, fetch_result);
        return;
    }
    g_autoptr(GPtrArray) paths = local_list_files(path, fetch_result);
    g_autoptr(GString) skipped_names = g_string_new(NULL);
    guint skipped_count = 0;
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *extension = get_extension(paths->pdata[i]);
        if (g_strv_contains(supported_extensions, extension))
            read_file(paths->pdata[i], fetch_result);
        else if (skipped_count++ < MAX_NAMED_FILES)
            g_string_append_printf(skipped_names, "%s%s", skipped_names->len ? ", " : "",
                                   strrchr(paths->pdata[i], '/') + 1);
    }
    if (skipped_count > MAX_NAMED_FILES)
        g_string_append_printf(skipped_names, " and %u more", skipped_count - MAX_NAMED_FILES);
    if (skipped_count > 0)
        fetch_result_add_error(fetch_result, "%s: only text, Markdown, HTML and feeds are read; skipped %s",
                               path, skipped_names->str);
}
