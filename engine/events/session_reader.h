/* session_reader.h: the sessions (session_files.h) of other processes. */
#pragma once

#include "support/error.h"

typedef struct {
    char *directory, *workflow_file;
    int info_fd, messages_fd;
} SessionReader;

/* This user's sessions of the normalized `workflow_file`, or of any if that is NULL; oldest first. */
GPtrArray *session_reader_open_all(const char *workflow_file);

bool session_reader_is_active(const SessionReader *session);
/* Of an ended session; -1 if its process was killed. */
int session_reader_get_exit_status(const SessionReader *session);
bool session_reader_was_cancelled(const SessionReader *session);
bool session_reader_request_stop(const SessionReader *session, bool is_forced, GError **err);

/* Asks the run to keep its live text up to date. */
void session_reader_start_watching(const SessionReader *session);
/* NULL if there is none. */
char *session_reader_read_live_text(const SessionReader *session);
/* Appends some of the whole lines that have not been read yet. Returns false if there are none. */
bool session_reader_read_messages(const SessionReader *session, GString *out);
/* The standard output of a detached run, or -1. */
int session_reader_open_output(const SessionReader *session);
