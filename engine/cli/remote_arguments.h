/* remote_arguments.h: what the commands that use a remote cache share. */
#pragma once

#include "engine/cli/command.h"
#include "engine/remote/remote_cache.h"
#include "engine/scheduler/run.h"

#define REMOTE_CACHE_VARIABLE "XPFLOW_REMOTE_CACHE"

/* --remote-cache. */
extern const Option remote_options[];

/* Takes the URL from --remote-cache, the variable or `default_url`, in that order. It is an error to have
 * none, unless the command only reads from the cache. */
RemoteCache *open_remote_cache(const Arguments *arguments, const char *default_url,
                               RemoteCacheOptions options, GError **err);
/* The key alone, or NULL: the workflow may not load until its data is here, as when a param lists files. */
char *read_remote_cache_key(const char *file);
/* One line on standard error, if anything was to be pushed. */
void print_push_summary(RemoteCache *remote);

/* Shows the counts of a push or a pull on standard error, and cancels its transfers on an interrupt. */
typedef struct TransferProgress TransferProgress;
TransferProgress *transfer_progress_start(RemoteCache *remote, bool is_quiet);
void transfer_progress_stop(TransferProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TransferProgress, transfer_progress_stop)
void transfer_progress_print_notice(void *progress, const char *message);
/* A RunListener that prints the notices. */
void transfer_progress_on_event(void *progress, const Run *run, const RunEvent *event);
