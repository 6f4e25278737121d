/* event_log.h: an append-only JSON Lines file of events. Each append is durable, and atomic across crashes.
 */
#pragma once

#include "support/error.h"

#include <jansson.h>
#include <stdint.h>

typedef struct EventLog EventLog;

/* Creates the file if it is missing, and blocks until it acquires an exclusive lock. */
EventLog *event_log_open(const char *path, GError **err);
void event_log_close(EventLog *event_log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLog, event_log_close)

/* Returns the log's unique alphanumeric id. */
const char *event_log_get_id(const EventLog *event_log);
/* Takes ownership of `event`. */
bool event_log_append(EventLog *event_log, json_t *event, GError **err);

typedef void EventCallback(json_t *event, void *data);
/* Calls `on_event` for each event in order. Only one event is in memory at a time. */
bool event_log_replay_events(const EventLog *event_log, EventCallback *on_event, void *data, GError **err);

/* Returns the field `name` of `object` if it is a string, otherwise "". */
const char *get_string_field(const json_t *object, const char *name);
