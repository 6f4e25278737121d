/* session_files.h: what a `run` process publishes for `attach` and `cancel`, in SESSIONS_DIRECTORY/ID/. Only
 * its user can enter that directory. IDs sort by start time. */
#pragma once

#include "executor/cas/tree.h"

#define SESSIONS_DIRECTORY STATE_DIRECTORY "/sessions-1"

/* The workflow's file and a NUL, and at the end the exit status in decimal. */
#define SESSION_INFO_FILE "info"
/* What the run has printed on standard error and, if it is detached, on standard output. */
#define SESSION_MESSAGES_FILE "messages"
#define SESSION_OUTPUT_FILE "output"
/* The text of the live area, which is updated while SESSION_LOCK_WATCHER is held. */
#define SESSION_LIVE_FILE "live"
/* Its existence asks the run to stop; if it is not empty, without a grace period. Unlike a signal, this
 * cannot reach another process, and works across hosts. */
#define SESSION_STOP_FILE "stop"

/* Byte locks in SESSION_INFO_FILE. */
enum { SESSION_LOCK_OWNER, SESSION_LOCK_WATCHER };
