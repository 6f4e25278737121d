/* download.h: fetches a file over HTTP or HTTPS. */
#pragma once

#include "support/error.h"

#include <stdint.h>

/* Fails unless `url` is one that download_file() accepts. */
bool download_check_url(const char *url, GError **err);
/* Returns `url` without userinfo, query and fragment, which may contain secrets, for messages. */
char *download_redact_url(const char *url);

/* Saves at most `max_bytes` to `path`, and returns the SHA-256 in hexadecimal. A retryable failure is
 * ERROR_TRANSIENT. */
char *download_file(const char *url, const char *path, int64_t max_bytes, GError **err);
