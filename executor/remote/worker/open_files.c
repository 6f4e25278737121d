#include "executor/remote/worker/open_files.h"

#include "executor/local/process_tree.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <fcntl.h>

static void add_file(GHashTable *files, const char *directory, const char *path, OpenMode mode)
{
    const char *relative_path = path + strlen(directory) + 1;
    if (mode > (OpenMode)GPOINTER_TO_INT(g_hash_table_lookup(files, relative_path)))
        g_hash_table_insert(files, g_strdup(relative_path), GINT_TO_POINTER(mode));
}

static bool is_descendant_path(const char *path, const char *directory)
{
    return path && is_path_within(path, directory) && path[strlen(directory)];
}

static char *read_process_file(int pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static void add_descriptors(GHashTable *files, int pid, const char *directory)
{
    g_autofree char *descriptor_directory = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GPtrArray) descriptors = files_list_directory(descriptor_directory);
    for (guint i = 0; descriptors && i < descriptors->len; i++) {
        g_autofree char *link_path = g_build_filename(descriptor_directory, descriptors->pdata[i], NULL);
        g_autofree char *path = g_file_read_link(link_path, NULL);
        if (!is_descendant_path(path, directory))
            continue;
        g_autofree char *name = g_build_filename("fdinfo", descriptors->pdata[i], NULL);
        g_autofree char *info = read_process_file(pid, name);
        const char *field = info ? strstr(info, "flags:") : NULL;
        guint64 flags = field ? g_ascii_strtoull(field + strlen("flags:"), NULL, 8) : O_RDONLY;
        if ((flags & O_ACCMODE) != O_RDONLY)
            add_file(files, directory, path, flags & O_APPEND ? OPEN_FOR_APPENDING : OPEN_FOR_WRITING);
    }
}

static void add_mappings(GHashTable *files, int pid, const char *directory)
{
    g_autofree char *mappings = read_process_file(pid, "maps");
    char *remaining_text = mappings;
    for (const char *line; (line = strsep(&remaining_text, "\n"));)
        if (strstr(line, " rw-s ") && is_descendant_path(strchr(line, '/'), directory))
            add_file(files, directory, strchr(line, '/'), OPEN_FOR_WRITING);
}

GHashTable *list_writable_files(int ancestor_pid, const char *directory)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) processes = process_list_descendants(ancestor_pid);
    for (guint i = 0; i < processes->len; i++) {
        add_descriptors(files, g_array_index(processes, ProcessInfo, i).pid, directory);
        add_mappings(files, g_array_index(processes, ProcessInfo, i).pid, directory);
    }
    return files;
}
