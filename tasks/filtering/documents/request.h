/* request.h: one HTTP GET into memory, restricted to the permitted address scopes. */
#pragma once

#include "support/error.h"
#include "tasks/filtering/documents/address_scope.h"

typedef struct {
    AddressScope max_scope;
    gint64 deadline;        /* on the monotonic clock */
    size_t max_bytes;       /* after decompression */
    bool allows_truncation; /* a longer body is truncated instead of rejected */
} RequestLimits;

typedef struct {
    char *url;
    long status;
    char *content_type; /* or NULL */
    char *location;     /* the redirect target, or NULL */
    GString *body;
    AddressScope scope; /* of the server's address */
} Response;

/* `url` must come from url_resolve(). Returns a Response for any status, and does not follow redirects.
 * Errors omit the URL, which may contain a secret. */
Response *request_send_get(const char *url, const RequestLimits *limits, GError **err);
void response_free(Response *response);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Response, response_free)
