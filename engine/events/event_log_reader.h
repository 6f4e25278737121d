/* event_log_reader.h: reads the event log of a run in another process. */
#pragma once

#include "engine/events/event_log_writer.h"

typedef struct EventLogReader EventLogReader;

/* Returns NULL unless a run of `workflow`, or of any if that is NULL, is active and has created its event
 * log. */
EventLogReader *event_log_reader_open(const char *workflow);
void event_log_reader_close(EventLogReader *reader); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLogReader, event_log_reader_close)

const EventLogHeader *event_log_reader_get_header(const EventLogReader *reader);
/* Returns false once the run's process has exited or was killed. */
bool event_log_reader_is_run_active(const EventLogReader *reader);

/* `data` is the NUL-terminated payload of `record`. */
typedef void EventLogCallback(const EventLogRecord *record, const char *data, void *user_data);
/* Calls `callback` for each record written since the previous call. */
void event_log_reader_read_records(EventLogReader *reader, EventLogCallback *callback, void *user_data);
/* Decodes a EVENT_LOG_REASON record. The strings point into `data`. */
Reason event_log_decode_reason(const EventLogRecord *record, const char *data);

/* Creates a stop file. Unlike a signal, this cannot affect another process, and works across hosts. */
bool event_log_reader_request_stop(const EventLogReader *reader, GError **err);
