#include "executor/trace/read_verifier.h"

#include "executor/trace/path_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MIN_SCAN_INTERVAL_US = 20000,
    MAX_SCAN_INTERVAL_US = 5000000,
    SCAN_COST_RATIO = 50, /* scanning takes at most one part in this many of the attempt's time */
    MAX_PENDING_COUNT = 1024,
    MAX_PINNED_COUNT = 16,
    MAX_EXTERNAL_PINNED_COUNT = 2, /* launchers read many files before the user's script */
};

typedef struct {
    int thread;
    int pinned_fd;     /* keeps the opened inode reachable after a rename over it; or -1 */
    gint64 user_ticks; /* of `thread` at the last scan, or -1 */
} PendingRead;

struct ReadVerifier {
    FileContext file_context;
    GHashTable *pending_reads; /* AccessRecord to PendingRead */
    unsigned pinned_count;
    gint64 next_scan_time, scan_interval;
};

static void free_pending_read(gpointer data)
{
    fd_clear(&((PendingRead *)data)->pinned_fd);
    g_free(data);
}

ReadVerifier *read_verifier_new(const FileContext *file_context)
{
    ReadVerifier *verifier = g_new0(ReadVerifier, 1);
    verifier->file_context = *file_context;
    verifier->pending_reads = g_hash_table_new_full(NULL, NULL, NULL, free_pending_read);
    verifier->scan_interval = MIN_SCAN_INTERVAL_US;
    return verifier;
}

void read_verifier_free(ReadVerifier *verifier)
{
    g_hash_table_unref(verifier->pending_reads);
    g_free(verifier);
}

void read_verifier_add_read(ReadVerifier *verifier, AccessRecord *record, int thread)
{
    record->reads_verified = false;
    PendingRead *pending_read = g_hash_table_lookup(verifier->pending_reads, record);
    if (!pending_read && g_hash_table_size(verifier->pending_reads) >= MAX_PENDING_COUNT)
        return;
    if (g_hash_table_size(verifier->pending_reads) == 0) {
        verifier->scan_interval = MIN_SCAN_INTERVAL_US;
        verifier->next_scan_time =
            MAX(verifier->next_scan_time, g_get_monotonic_time() + MIN_SCAN_INTERVAL_US);
    }
    if (!pending_read) {
        pending_read = g_new(PendingRead, 1);
        pending_read->pinned_fd = -1;
        if (verifier->pinned_count <
            (record->path_class == PATH_PROJECT ? MAX_PINNED_COUNT : MAX_EXTERNAL_PINNED_COUNT)) {
            g_autofree char *path = get_absolute_path(verifier->file_context.root, record->path);
            pending_read->pinned_fd = open(path, O_PATH | O_CLOEXEC);
            verifier->pinned_count += pending_read->pinned_fd >= 0;
        }
        g_hash_table_insert(verifier->pending_reads, record, pending_read);
    }
    pending_read->thread = thread;
    pending_read->user_ticks = -1;
}

void read_verifier_remove_read(ReadVerifier *verifier, AccessRecord *record)
{
    const PendingRead *pending_read = g_hash_table_lookup(verifier->pending_reads, record);
    if (!pending_read)
        return;
    verifier->pinned_count -= pending_read->pinned_fd >= 0;
    g_hash_table_remove(verifier->pending_reads, record);
}

int read_verifier_limit_timeout(const ReadVerifier *verifier, int timeout_ms)
{
    if (g_hash_table_size(verifier->pending_reads) == 0)
        return timeout_ms;
    int remaining_ms = (int)MAX((verifier->next_scan_time - g_get_monotonic_time() + 999) / 1000, 0);
    return timeout_ms < 0 ? remaining_ms : MIN(timeout_ms, remaining_ms);
}

bool read_verifier_is_due(const ReadVerifier *verifier)
{
    return read_verifier_limit_timeout(verifier, -1) == 0;
}

static char *read_process_file(int id, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", id, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

static bool is_open_call(long number)
{
#ifdef SYS_open
    if (number == SYS_open)
        return true;
#endif
    return number == SYS_openat || number == SYS_openat2 || number == SYS_execve || number == SYS_execveat;
}

/* The tracer sees a call before it runs. It has returned once the thread has ended, is blocked in another
 * kind of call, or has run its own code. */
static bool has_open_returned(PendingRead *pending_read)
{
    enum { USER_TICKS_FIELD = 12 }; /* counted from the end of the program's name */
    g_autofree char *status = read_process_file(pending_read->thread, "stat");
    g_auto(GStrv) fields = status && strrchr(status, ')') ? g_strsplit(strrchr(status, ')'), " ", -1) : NULL;
    if (!fields || g_strv_length(fields) <= USER_TICKS_FIELD || g_str_equal(fields[1], "Z"))
        return true;
    gint64 previous_ticks = pending_read->user_ticks;
    pending_read->user_ticks = g_ascii_strtoll(fields[USER_TICKS_FIELD], NULL, 10);
    g_autofree char *call = read_process_file(pending_read->thread, "syscall");
    return (call && g_ascii_isdigit(call[0]) && !is_open_call(strtol(call, NULL, 10))) ||
           (previous_ticks >= 0 && pending_read->user_ticks > previous_ticks);
}

/* Appends a line for each descriptor and mapping of a process, ending in its path. */
static bool list_open_files(int pid, GString *lines)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GPtrArray) descriptors = files_list_directory(directory);
    if (!descriptors)
        return errno == ENOENT || errno == ESRCH;
    for (guint i = 0; i < descriptors->len; i++) {
        g_autofree char *link_path = g_build_filename(directory, descriptors->pdata[i], NULL);
        g_autofree char *target = g_file_read_link(link_path, NULL);
        g_string_append_printf(lines, "%s\n", target ? target : "");
    }
    g_autofree char *mappings = read_process_file(pid, "maps");
    g_string_append(lines, mappings ? mappings : "");
    return true;
}

/* False if some descendant cannot be inspected. */
static bool list_descendant_files(int pid, bool is_ancestor, GString *lines)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GPtrArray) threads = files_list_directory(directory);
    bool is_complete = threads || !is_ancestor;
    for (guint i = 0; is_complete && threads && i < threads->len; i++) {
        g_autofree char *name = g_strdup_printf("task/%s/children", (const char *)threads->pdata[i]);
        g_autofree char *children = read_process_file(pid, name);
        is_complete = children || !is_ancestor;
        char *next = children;
        for (long child = 0; is_complete && next && (child = strtol(next, &next, 10)) > 0;)
            is_complete =
                list_open_files((int)child, lines) && list_descendant_files((int)child, false, lines);
    }
    return is_complete;
}

static bool is_closed_and_unchanged(const ReadVerifier *verifier, const AccessRecord *record,
                                    const GString *lines)
{
    g_autofree char *path = get_absolute_path(verifier->file_context.root, record->path);
    g_autofree char *line_end = g_strconcat(path, "\n", NULL);
    return !strstr(lines->str, line_end) &&
           read_path_state(&verifier->file_context, record->path).stat_hash == record->initial.stat_hash;
}

void read_verifier_scan_processes(ReadVerifier *verifier, int ancestor_pid)
{
    gint64 start_time = g_get_monotonic_time();
    g_autoptr(GPtrArray) opened = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, verifier->pending_reads);
    for (gpointer record = NULL, pending_read = NULL;
         g_hash_table_iter_next(&iterator, &record, &pending_read);)
        if (has_open_returned(pending_read))
            g_ptr_array_add(opened, record);
    g_autoptr(GString) lines = g_string_new(NULL);
    bool is_complete = opened->len > 0 && list_descendant_files(ancestor_pid, true, lines);
    for (guint i = 0; is_complete && i < opened->len; i++) {
        AccessRecord *record = opened->pdata[i];
        record->reads_verified = is_closed_and_unchanged(verifier, record, lines);
        if (record->reads_verified)
            read_verifier_remove_read(verifier, record);
    }
    gint64 end_time = g_get_monotonic_time();
    gint64 interval = MAX(verifier->scan_interval, (end_time - start_time) * SCAN_COST_RATIO);
    verifier->next_scan_time = end_time + MIN(interval, MAX_SCAN_INTERVAL_US);
    verifier->scan_interval = MIN(verifier->scan_interval * 3 / 2, MAX_SCAN_INTERVAL_US);
}

void read_verifier_finish_attempt(ReadVerifier *verifier)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, verifier->pending_reads);
    AccessRecord *record = NULL;
    for (const PendingRead *pending_read = NULL;
         g_hash_table_iter_next(&iterator, (gpointer *)&record, (gpointer *)&pending_read);) {
        struct stat status;
        if (pending_read->pinned_fd < 0 || fstat(pending_read->pinned_fd, &status) != 0 ||
            status.st_nlink > 0)
            continue;
        PathState state = build_path_state(0, &status);
        record->reads_verified = state.inode == record->initial.inode && state.size == record->initial.size &&
                                 state.mtime_ns == record->initial.mtime_ns;
    }
}
