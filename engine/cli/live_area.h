/* live_area.h: the lines at the bottom of a terminal that are redrawn below the messages on standard error.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int line_count; /* on the screen now */
} LiveArea;

/* True if standard error can show one. */
bool live_area_is_supported(void);
/* Prints `messages` in place of the area, and then as much of `live_text` as fits. Both are whole lines, and
 * `live_text` has no control characters other than newline, or is NULL. */
void live_area_update(LiveArea *area, const char *messages, const char *live_text);
