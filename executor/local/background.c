#include "executor/local/background.h"

#include "support/files.h"

#include <sys/stat.h>

/* A process that may write an output later is indistinguishable from a server, so that wait has a limit. */
enum { MAX_INACTIVE_US = 5 * G_USEC_PER_SEC, MIN_IDLE_CHECKS = 2 };

static char *read_process_file(int pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return files_read(path, size, NULL);
}

static bool has_writable_descriptor(int pid, const char *prefix)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GPtrArray) descriptors = files_list_directory(directory);
    for (guint i = 0; descriptors && i < descriptors->len; i++) {
        g_autofree char *link = g_build_filename(directory, descriptors->pdata[i], NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        struct stat status; /* the mode of the link is the access mode of the descriptor */
        if (target && g_str_has_prefix(target, prefix) && lstat(link, &status) == 0 &&
            (status.st_mode & S_IWUSR))
            return true;
    }
    return false;
}

static bool has_writable_mapping(int pid, const char *prefix)
{
    g_autofree char *maps = read_process_file(pid, "maps", NULL);
    for (const char *line = maps; line && (line = strstr(line, " rw-s ")); line++) {
        const char *path = line + strcspn(line, "/\n");
        if (g_str_has_prefix(path, prefix))
            return true;
    }
    return false;
}

/* A subshell has the arguments of its shell, and so the text of the whole command. */
static bool has_argument_containing(int pid, const char *text)
{
    size_t size = 0;
    g_autofree char *arguments = read_process_file(pid, "cmdline", &size);
    return arguments && memmem(arguments, size, text, strlen(text));
}

/* Returns a value that changes with the size or modification time of any output. */
static uint64_t stat_outputs(const Workspace *workspace, bool *is_any_missing)
{
    uint64_t stat_hash = 0;
    KeyValueList outputs = workspace->job->action->outputs;
    for (size_t i = 0; i < outputs.count; i++) {
        g_autofree char *path = g_build_filename(workspace->path, outputs.items[i].value, NULL);
        struct stat status;
        if (stat(path, &status) == 0)
            stat_hash += (uint64_t)(status.st_size + status.st_mtim.tv_sec + status.st_mtim.tv_nsec);
        else
            *is_any_missing = true;
    }
    return stat_hash;
}

bool background_should_wait(BackgroundWait *wait, gint64 elapsed_us, bool made_syscalls)
{
    bool is_output_missing = false, is_running = made_syscalls, may_write = false;
    uint64_t stat_hash = stat_outputs(wait->workspace, &is_output_missing);
    wait->inactive_us = stat_hash == wait->output_stat_hash ? wait->inactive_us + elapsed_us : 0;
    wait->output_stat_hash = stat_hash;
    wait->writer = (ProcessInfo){0};

    g_autofree char *real_path = realpath(wait->workspace->path, NULL);
    g_autofree char *prefix = g_strconcat(real_path ? real_path : wait->workspace->path, "/", NULL);
    g_autofree char *output_prefix = g_strconcat(wait->workspace->relative_path, "/", NULL);
    g_autoptr(GArray) processes = process_list_descendants(wait->supervisor_pid);
    for (guint i = 0; i < processes->len; i++) {
        const ProcessInfo *process = &g_array_index(processes, ProcessInfo, i);
        bool references_output = has_argument_containing(process->pid, output_prefix);
        if ((references_output && is_output_missing) || has_writable_descriptor(process->pid, prefix) ||
            has_writable_mapping(process->pid, prefix)) {
            wait->writer = *process;
            wait->inactive_us = 0;
        }
        may_write |= references_output;
        is_running |= process->state != 'S' && process->state != 'Z';
    }
    wait->idle_check_count = is_running || wait->writer.pid ? 0 : wait->idle_check_count + 1;
    return wait->inactive_us < MAX_INACTIVE_US &&
           (may_write || is_output_missing || wait->idle_check_count < MIN_IDLE_CHECKS);
}
