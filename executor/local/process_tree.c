#include "executor/local/process_tree.h"

#include "executor/supervisor/protocol.h"
#include "support/files.h"

/* Indexes among the fields of /proc/PID/stat that follow the name. */
enum { FIELD_STATE, FIELD_PARENT, FIELD_GROUP, FIELD_SESSION, FIELD_CAUGHT_SIGNALS = 31 };

static int parse_pid(const char *text)
{
    return (int)g_ascii_strtoll(text, NULL, 10);
}

/* A container's tool detaches the supervisor, which counts as a child of the process that it serves. */
static int read_guest_owner(const char *pid)
{
    g_autofree char *path = g_strconcat("/proc/", pid, "/cmdline", NULL);
    size_t size = 0;
    g_autofree char *arguments = files_read(path, &size, NULL);
    const char *separator = arguments && size > 0 ? memrchr(arguments, '\0', size - 1) : NULL;
    return separator ? parse_pid(separator + 1) : 0;
}

static bool read_process_info(const char *pid, ProcessInfo *process)
{
    g_autofree char *path = g_strconcat("/proc/", pid, "/stat", NULL);
    g_autofree char *text = files_read(path, NULL, NULL);
    char *name = text ? strchr(text, '(') : NULL, *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || !name_end[1])
        return false;
    *name_end = '\0';
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", FIELD_CAUGHT_SIGNALS + 2);
    if (g_strv_length(fields) <= FIELD_CAUGHT_SIGNALS)
        return false;
    *process = (ProcessInfo){.pid = parse_pid(pid),
                             .parent = parse_pid(fields[FIELD_PARENT]),
                             .group = parse_pid(fields[FIELD_GROUP]),
                             .session = parse_pid(fields[FIELD_SESSION]),
                             .state = fields[FIELD_STATE][0],
                             .caught_signals = g_ascii_strtoull(fields[FIELD_CAUGHT_SIGNALS], NULL, 10)};
    g_strlcpy(process->name, name + 1, sizeof process->name);
    if (g_str_equal(process->name, SUPERVISOR_GUEST_NAME) && process->group == process->pid)
        process->parent = read_guest_owner(pid);
    return true;
}

static void append_children(GArray *descendants, const GArray *processes, int parent, int depth)
{
    for (guint i = 0; i < processes->len; i++) {
        ProcessInfo process = g_array_index(processes, ProcessInfo, i);
        process.depth = depth;
        if (process.parent == parent)
            g_array_append_val(descendants, process);
    }
}

GArray *process_list_descendants(int ancestor)
{
    g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(ProcessInfo));
    g_autoptr(GPtrArray) names = files_list_directory("/proc");
    for (guint i = 0; names && i < names->len; i++) {
        ProcessInfo process;
        if (parse_pid(names->pdata[i]) > 0 && read_process_info(names->pdata[i], &process) &&
            process.pid != ancestor)
            g_array_append_val(processes, process);
    }
    GArray *descendants = g_array_new(FALSE, FALSE, sizeof(ProcessInfo));
    append_children(descendants, processes, ancestor, 1);
    for (guint i = 0; i < descendants->len; i++) {
        ProcessInfo process = g_array_index(descendants, ProcessInfo, i);
        append_children(descendants, processes, process.pid, process.depth + 1);
    }
    return descendants;
}
