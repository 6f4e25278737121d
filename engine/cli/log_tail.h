/* log_tail.h: reads the last lines of a log, without control characters. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns the last `max_lines` lines of the file PREFIX SUFFIX, or NULL if it is empty. Sets `*is_truncated`
 * if there were more. */
char **log_read_tail(const char *prefix, const char *suffix, unsigned max_lines, bool *is_truncated);
/* The last text that an attempt has printed on either stream, as a terminal would show it; or NULL. */
char *log_read_last_line(const char *prefix);
