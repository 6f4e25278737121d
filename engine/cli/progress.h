/* progress.h: shows a run on standard error: a line for each attempt, and on a terminal a live area below. */
#pragma once

#include "engine/events/session_writer.h"
#include "engine/scheduler/run.h"

typedef struct Progress Progress;

typedef struct {
    bool is_quiet;             /* only failures and notices are shown */
    const Workflow *workflow;  /* whose secrets are masked */
    SessionWriter *session;    /* receives the same text; or NULL */
    const char *debug_command; /* `xpflow debug FILE`, quoted for a shell */
    const char *debug_options; /* what follows the instance in that command */
} ProgressOptions;

Progress *progress_new(const ProgressOptions *options);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

/* A RunListener. */
void progress_on_event(void *progress, const Run *run, const RunEvent *event);
/* Prints the summary of a finished run. */
void progress_print_summary(Progress *progress, const Run *run);
