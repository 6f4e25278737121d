/* protocol.h: the limits and field codecs of the worker protocol (docs/protocol.md). The code in this
 * directory needs no HTTP library, and treats all input as untrusted. */
#pragma once

#include "executor/cas/store.h"

#include <jansson.h>

#define PROTOCOL_PREFIX "/v1"
#define PROTOCOL_TOKEN_HEADER "X-Xpflow-Token"
#define PROTOCOL_TOKEN_VARIABLE "XPFLOW_TOKEN"
#define PROTOCOL_STOPPED_MESSAGE "the worker was stopped"

enum {
    PROTOCOL_VERSION = 2,
    PROTOCOL_DEFAULT_PORT = 5050,
    PROTOCOL_MAX_MESSAGE_BYTES = 64 << 20,
    PROTOCOL_SMALL_BLOB_BYTES = 128 << 10, /* smaller blobs are sent in batches */
    PROTOCOL_BATCH_BYTES = 1 << 20,
    PROTOCOL_MAX_DIGESTS = 4096,
    PROTOCOL_MAX_CPUS = 1 << 20,
    PROTOCOL_LOG_CHUNK_BYTES = 256 << 10,
    PROTOCOL_MAX_ID_LENGTH = 64,
    PROTOCOL_MAX_WAIT_SECONDS = 10,
};

/* The tags of queries about the project's files, which the responses repeat. */
enum {
    QUERY_STAT = 'f',   /* type and metadata, and the digest of a file under LARGE_FILE_SIZE */
    QUERY_DIGEST = 'c', /* the same with symlinks followed, and with the digest of a file of any size */
    QUERY_LISTING = 'l',
    RESPONSE_CHILD = 'n',
    /* These are sent while an environment is built, and never together with the others. */
    QUERY_ARTIFACT = 'a', /* the response is its digest, CONTENT_OTHER for "ask again", or an escaped error */
    QUERY_NOTICE = 'p',   /* progress for the user, percent-encoded */
};
static inline bool protocol_is_query_tag(char tag)
{
    return tag == QUERY_STAT || tag == QUERY_DIGEST || tag == QUERY_LISTING || tag == QUERY_ARTIFACT ||
           tag == QUERY_NOTICE;
}

/* The tags of what a task did to the project. Metadata (file_metadata.h) follows a write or an append. */
enum {
    CHANGE_EXPECT = 'e', /* what the task found at a path whose change may be derived from that */
    CHANGE_WRITE = 'w',
    CHANGE_APPEND = 'a',
    CHANGE_REMOVE = 'r', /* its content is what was there */
};

/* Returns NULL unless `data` is a JSON object. */
json_t *protocol_parse_message(const void *data, size_t size, GError **err);
/* Fails unless the message's "protocol" is PROTOCOL_VERSION. `sender` is "worker" or "coordinator". */
bool protocol_check_version(const json_t *message, const char *sender, GError **err);
bool protocol_is_valid_id(const char *text);
bool protocol_is_valid_token(const char *text);
/* True for "." and for paths under it, except those in STATE_DIRECTORY. */
bool protocol_is_project_path(const char *path);

/* Each of these leaves `*value` unchanged if `key` is absent or null. */
bool protocol_read_string(const json_t *object, const char *key, const char **value, GError **err);
bool protocol_read_number(const json_t *object, const char *key, double min_value, double max_value,
                          double *value, GError **err);
bool protocol_read_bytes(const json_t *object, const char *key, GBytes **value, GError **err);
/* Appends to an array of Digests. */
bool protocol_read_digests(const json_t *object, const char *key, GArray *digests, GError **err);

/* These append a field to an open JSON object. A false or NULL `value` is omitted. */
void protocol_write_number(GString *json, const char *key, double value);
void protocol_write_boolean(GString *json, const char *key, bool value);
void protocol_write_string(GString *json, const char *key, const char *value);
void protocol_write_bytes(GString *json, const char *key, GBytes *value);
void protocol_write_digests(GString *json, const char *key, const GArray *digests);
