/* session_writer.h: the session (session_files.h) of this process. */
#pragma once

#include "support/error.h"

typedef struct SessionWriter SessionWriter;
/* Called on another thread: once, and once more if `is_forced` is requested later. */
typedef void SessionStopCallback(bool is_forced);

/* `workflow_file` is normalized. No file is created until session_writer_publish(). */
SessionWriter *session_writer_new(const char *workflow_file, SessionStopCallback *on_stop);
/* The files of a detached session stay until its workflow is detached again. */
void session_writer_free(SessionWriter *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SessionWriter, session_writer_free)

/* Does nothing after the first call. An error only leaves the run without a session. */
void session_writer_publish(SessionWriter *session);
/* Forks; call it before any thread is started. Returns the child's id in the parent, or -1. Returns 0 in the
 * child, which has left the terminal, and whose standard output and error are the session's files. */
int session_writer_detach(SessionWriter *session, GError **err);
char *session_writer_format_messages_path(const SessionWriter *session);

/* Repeats what the caller has written to standard error. */
void session_writer_append_messages(SessionWriter *session, const char *text);
bool session_writer_is_watched(const SessionWriter *session);
void session_writer_set_live_text(SessionWriter *session, const char *text);
/* `error`, which may be NULL, is about to be printed. */
void session_writer_record_exit(SessionWriter *session, int status, const GError *error);
