#include "engine/cli/remote_arguments.h"

#include "engine/cli/executors.h"
#include "engine/cli/output_format.h"
#include "engine/cli/signals.h"
#include "engine/cli/user_paths.h"
#include "engine/workflow/workflow_reader.h"
#include "support/periodic.h"
#include "support/units.h"

#include <stdio.h>
#include <unistd.h>

/* Without a terminal, a line is printed every few seconds instead. */
enum { TICK_MICROSECONDS = 100000, TICKS_PER_LOG_LINE = 20, DESCRIPTOR_COUNT = 4096 };

const Option remote_options[] = {
    {.name = "remote-cache",
     .value = "URL",
     .help = "a directory, https:// or s3:// URL, or none (default: the workflow's remote_cache)"},
    {0},
};

RemoteCache *open_remote_cache(const Arguments *arguments, const char *default_url,
                               RemoteCacheOptions options, GError **err)
{
    const char *given_url = arguments_get_string(arguments, "remote-cache");
    given_url = given_url ? given_url : g_getenv(REMOTE_CACHE_VARIABLE);
    bool is_given = given_url && *given_url;
    const char *url = is_given ? given_url : default_url;
    url = g_strcmp0(url, "none") == 0 ? NULL : url;
    if (!url && (options.should_push || options.is_pull || !options.should_read)) {
        error_set(err, ERROR_INPUT,
                  "there is no remote cache; give --remote-cache URL, or the workflow's key remote_cache");
        return NULL;
    }
    if (url && !object_store_check_url(url, err))
        return NULL;
    g_autofree char *directory = NULL;
    if (url && g_str_has_prefix(url, "~/"))
        directory = g_build_filename(g_get_home_dir(), url + 1, NULL);
    else if (url && g_str_has_prefix(url, "file://"))
        directory = g_filename_from_uri(url, NULL, NULL);
    else if (url && !is_url(url))
        directory = g_canonicalize_filename(is_given ? resolve_user_path(url) : url, NULL);
    options.url = directory ? directory : url;
    if (url)
        raise_descriptor_limit(DESCRIPTOR_COUNT);
    return remote_cache_new(&options);
}

void print_push_summary(RemoteCache *remote)
{
    const RemoteCounts *counts = remote_cache_get_counts(remote);
    g_autofree char *size = format_size(remote_cache_get_state(remote)->sent_bytes);
    unsigned pushed_count = counts->pushed, differing_count = counts->differing;
    if (differing_count)
        fprintf(stderr,
                "note: the remote cache keeps its own outputs for %u of the results; --force replaces them\n",
                differing_count);
    if (pushed_count + counts->present + counts->withheld + differing_count > 0)
        fprintf(stderr, "Pushed %u %s (%s sent); %u in the remote cache already, %u withheld.\n",
                pushed_count, pushed_count == 1 ? "result" : "results", size,
                counts->present + differing_count, (unsigned)counts->withheld);
}

struct TransferProgress {
    RemoteCache *remote;
    bool is_quiet, is_terminal;
    gint64 start_time;
    Periodic *ticker;
    GMutex lock; /* over the rest, and the terminal */
    unsigned tick_count;
    bool has_line;
};

static void erase_line(TransferProgress *progress)
{
    if (progress->has_line)
        fputs("\r\033[K", stderr);
    progress->has_line = false;
}

static void show_progress(void *user)
{
    TransferProgress *progress = user;
    TransferState *state = remote_cache_get_state(progress->remote);
    if (is_interrupt_pending(NULL))
        state->is_cancelled = true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    if (progress->is_quiet || (!progress->is_terminal && ++progress->tick_count % TICKS_PER_LOG_LINE != 0))
        return;
    const RemoteCounts *counts = remote_cache_get_counts(progress->remote);
    bool is_push = remote_cache_get_options(progress->remote)->should_push;
    uint64_t bytes = is_push ? state->sent_bytes : state->received_bytes;
    g_autofree char *size = format_size(bytes);
    g_autofree char *rate = format_size((uint64_t)((double)bytes / get_seconds_since(progress->start_time)));
    erase_line(progress);
    fprintf(stderr, "%s %s (%s/s); results done: %u%s", is_push ? "Sent" : "Received", size, rate,
            counts->pushed + counts->present + counts->pulled, progress->is_terminal ? "" : "\n");
    progress->has_line = progress->is_terminal;
}

TransferProgress *transfer_progress_start(RemoteCache *remote, bool is_quiet)
{
    TransferProgress *progress = g_new(TransferProgress, 1);
    *progress =
        (TransferProgress){.remote = remote,
                           .is_quiet = is_quiet,
                           .is_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
                           .start_time = g_get_monotonic_time()};
    install_interrupt_handlers();
    progress->ticker = periodic_start("progress", TICK_MICROSECONDS, show_progress, progress);
    return progress;
}

void transfer_progress_stop(TransferProgress *progress)
{
    periodic_stop(progress->ticker);
    erase_line(progress);
    g_free(progress);
}

void transfer_progress_print_notice(void *user, const char *message)
{
    TransferProgress *progress = user;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    erase_line(progress);
    g_autofree char *line = g_strconcat("note: ", message, NULL);
    print_notice(NULL, line);
}

char *read_remote_cache_key(const char *file)
{
    g_auto(Arena) arena = {0};
    size_t size = 0;
    g_autofree char *text = workflow_read_text(file, &size, NULL);
    const Node *root = text ? yaml_tree_parse(&arena, file, text, size, NULL) : NULL;
    const Node *value = root && root->kind == NODE_MAP ? node_get_value(root, "remote_cache") : NULL;
    return value && !node_is_empty(value) ? g_strdup(value->text) : NULL;
}

void transfer_progress_on_event(void *progress, const Run *run G_GNUC_UNUSED, const RunEvent *event)
{
    if (event->kind == EVENT_NOTICE)
        transfer_progress_print_notice(progress, event->text);
}
