/* s3_client.h: signed requests to one S3 bucket, and their XML replies. */
#pragma once

#include "executor/objects/s3_config.h"
#include "executor/remote/objects/http_session.h"
#include "support/json_read.h"

typedef struct {
    ObjectStore base;
    HttpSession session;
    S3Config config;
    char *prefix; /* of every key: empty, or ending in a slash */
} S3Client;

/* Clear `client` also if this fails. */
bool s3_client_init(S3Client *client, const char *url, TransferState *state, GError **err);
void s3_client_clear(S3Client *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(S3Client, s3_client_clear)

typedef struct {
    const char *key; /* under the client's prefix; NULL for the bucket itself */
    /* Names and values, ending in a NULL name; a NULL value omits its parameter. libcurl signs the query as
     * it is written, so the names must be in byte order. */
    const char *const *query;
} S3Resource;

#define S3_QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

/* OBJECT_MISSING is for a key or an upload; a missing bucket is a failure. */
ObjectStatus s3_send_call(S3Client *client, S3Resource resource, HttpCall *call, GError **err);

/* Sends `call` and parses its reply. Each child of the root element becomes a string field, except those
 * called `record_name`, which become objects in the array "records". A 404 is an error. */
json_t *s3_request_document(S3Client *client, S3Resource resource, HttpCall *call, const char *record_name,
                            GError **err);
/* Whether another page follows. */
bool s3_is_truncated(const json_t *page);
/* An ISO 8601 field, in seconds since 1970. A malformed one gives the current time. */
double s3_get_time_field(const json_t *record, const char *name);
