/* history.h: the state accumulated from a reader's event log. docs/filtering.md lists the events. */
#pragma once

#include "tasks/filtering/profile/event_log.h"

typedef struct {
    uint32_t digest_count;
    GHashTable *seen;     /* the URLs and checksums of all shown items and examples */
    GHashTable *examples; /* the same, for the examples alone */
    json_t *items;        /* the id of each item shown, by its id and by its URL */
    json_t *feedback;     /* by item: the current rating and reading time */
    json_t *rows;         /* by file and item: the row last read from that file */
    json_t *watched;      /* by URL: the page's last checksum, and those of its paragraphs */
} History;

History *history_read(const EventLog *event_log, GError **err);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* Takes ownership of `event`, appends it to `event_log`, and then applies it to `history`. */
bool history_record_event(History *history, EventLog *event_log, json_t *event, GError **err);

/* True if `row` equals the last row for its file and item, or has a timestamp and no new information. */
bool history_has_row(const History *history, const json_t *row);
/* Sets `*value` to the feedback on `item`, from -1 to 1. Returns false if there is none. */
bool history_get_feedback_value(const History *history, const char *item, double *value);
