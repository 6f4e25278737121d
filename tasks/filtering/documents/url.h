/* url.h: URL resolution and normalization. Functions that return a string return NULL unless the input is an
 * HTTP or HTTPS URL. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The absolute URL to request for a link. `base` may be NULL. */
char *url_resolve(const char *base, const char *reference);
/* Returns the normal form of `url` (RFC 3986, section 6), without userinfo, fragment or tracking parameters.
 */
char *url_normalize(const char *url);
/* Scheme, host and port. */
char *url_get_origin(const char *url);
/* Path and query. */
char *url_get_target(const char *url);

/* Checks only the scheme. */
bool url_is_http(const char *text);
