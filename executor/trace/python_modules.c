#include "executor/trace/python_modules.h"

#include "executor/trace/paths.h"
#include "support/files.h"

enum { MAX_SCANNED_SOURCE_SIZE = 4 << 20 };

bool is_python_module(const char *path)
{
    return g_str_has_suffix(path, ".py") || g_str_has_suffix(path, ".so");
}

bool is_in_python_library(const char *path)
{
    return strstr(path, "lib/python3") || strstr(path, "lib64/python3") || strstr(path, "lib/python2");
}

bool is_installed_python_path(const AccessLog *log, const char *path)
{
    return (is_in_python_library(path) || strstr(path, "-packages")) &&
           (access_log_is_environment_path(log, path) ||
            path_class_is_software(probe_path_class(log->classifier, path)));
}

static GHashTable *create_name_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static GHashTable *get_listed_names(const AccessRecord *directory)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    Entry entry;
    for (EntryReader reader = entry_reader_open(directory->listing); entry_reader_next(&reader, &entry);)
        g_hash_table_add(names, (gpointer)entry.path);
    return names;
}

static size_t get_identifier_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || (text[length] & 0x80))
        length++;
    return length;
}

/* Adds every identifier on an import line of `path`, because a failed import causes no file access. */
static void add_import_identifiers(const char *path, GHashTable *identifiers)
{
    g_autofree char *source = files_read(path, NULL, NULL);
    char *remaining_text = source;
    for (char *line; (line = strsep(&remaining_text, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        if (!strstr(line, "import") && !strstr(line, "find_spec"))
            continue;
        for (size_t length = 0; *line; line += MAX(length, 1))
            if ((length = get_identifier_length(line)) > 0)
                g_hash_table_add(identifiers, g_strndup(line, length));
    }
}

static void add_top_level_names(const char *module, const GPtrArray *search_path, GHashTable *names)
{
    for (guint i = 0; i < search_path->len; i++) {
        const char *directory = search_path->pdata[i];
        const char *relative_path = g_str_equal(directory, ".")         ? module
                                    : is_path_within(module, directory) ? module + strlen(directory) + 1
                                                                        : "";
        size_t length = get_identifier_length(relative_path);
        if (length > 0 && relative_path[length] != '-')
            g_hash_table_add(names, g_strndup(relative_path, length));
    }
}

/* The top-level modules that the task loaded, and the identifiers on import lines in its own sources. */
static GHashTable *collect_module_names(const AccessLog *log, const GPtrArray *search_path)
{
    GHashTable *names = create_name_set();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, log->environment_records);
    for (const AccessRecord *file = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&file);)
        if (file->initial.type != FILE_MISSING && is_python_module(file->path))
            add_top_level_names(file->path, search_path, names);
    g_hash_table_iter_init(&iterator, log->records);
    for (const AccessRecord *file = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&file);) {
        if (file->initial.type != FILE_REGULAR && file->initial.type != FILE_SYMLINK)
            continue;
        if (is_python_module(file->path))
            add_top_level_names(file->path, search_path, names);
        bool is_source = g_str_has_suffix(file->path, ".py") || g_str_has_suffix(file->path, ".ipynb");
        if (is_source && file->initial.size < MAX_SCANNED_SOURCE_SIZE &&
            !is_installed_python_path(log, file->path)) {
            g_autofree char *path = get_absolute_path(log->file_context.root, file->path);
            add_import_identifiers(path, names);
        }
    }
    return names;
}

static void record_missing_candidates(AccessLog *log, const AccessRecord *directory, GHashTable *modules)
{
    g_autoptr(GHashTable) listed_names = get_listed_names(directory);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, modules);
    for (const char *module = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&module, NULL);) {
        g_autofree char *file = g_strconcat(module, ".py", NULL);
        g_autofree char *package = g_strconcat(module, "/__init__.py", NULL);
        if (!g_hash_table_contains(listed_names, file))
            access_log_add_missing(log, directory, file);
        if (!g_hash_table_contains(listed_names, module))
            access_log_add_missing(log, directory, package);
    }
}

void record_missing_modules(AccessLog *log, const GPtrArray *directories)
{
    g_autoptr(GPtrArray) search_path = g_ptr_array_new();
    for (guint i = 0; i < directories->len; i++) {
        const AccessRecord *directory = directories->pdata[i];
        g_autoptr(GHashTable) listed_names = get_listed_names(directory);
        if (!g_hash_table_contains(listed_names, "__init__.py") ||
            !is_installed_python_path(log, directory->path))
            g_ptr_array_add(search_path, (gpointer)directory->path);
    }
    g_autoptr(GHashTable) modules = collect_module_names(log, search_path);
    for (guint i = 0; i < directories->len; i++) {
        const AccessRecord *directory = directories->pdata[i];
        /* The standard library and installed packages do not gain modules without their files changing. */
        if (!is_installed_python_path(log, directory->path) || g_str_has_suffix(directory->path, "-packages"))
            record_missing_candidates(log, directory, modules);
    }
}
