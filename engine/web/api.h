/* api.h: types and helpers shared by the JSON API handlers, which routes.def lists. */
#pragma once

#include "engine/history/sql_json.h"
#include "engine/status/run_monitor.h"
#include "engine/web/command_queue.h"
#include "engine/web/draft_cache.h"
#include "engine/web/serve.h"
#include "executor/remote/http_server.h"
#include "support/metrics/metric_table.h"

typedef struct {
    const ServeOptions *options;
    char *root; /* canonical absolute path of the project */
    char *token;
    char *files_key; /* grants access only to results, because a task's HTML can read its own URL */
    HttpListener listener;

    GMutex metrics_lock;  /* protects the next two fields */
    MetricTable *metrics; /* the last table that was built, or NULL */
    char *metrics_key;

    GMutex lock; /* protects the fields below */
    DraftCache *draft_cache;
    RunMonitor *monitor; /* or NULL */
    CommandQueue command_queue;
} WebServer;

typedef struct {
    WebServer *server;
    struct MHD_Connection *connection; /* NULL for an internal request without arguments */
    json_t *body;                      /* or NULL */
    json_t *reply;                     /* an object, which the handler fills */
    GString *streamed_reply;           /* replaces `reply` if it is not empty */
    unsigned error_status;             /* HTTP status of a failure; 0 derives it from the error code */
} ApiRequest;

/* Returns argument `name` from the body or else the query string, or NULL if it is absent. */
const char *request_get_string(const ApiRequest *request, const char *name);
bool request_require_string(const ApiRequest *request, const char *name, const char **text, GError **err);
/* Leaves `*value` unchanged if argument `name` is absent. */
bool request_parse_integer(const ApiRequest *request, const char *name, int64_t min_value, int64_t max_value,
                           int64_t *value, GError **err);

/* Returns the strings of array `name` in the body, NULL-terminated. The caller frees only the array. */
const char **request_get_string_list(const ApiRequest *request, const char *name, GError **err);
/* Sets a field of the reply, and takes ownership of `value`. */
void request_set_reply_field(ApiRequest *request, const char *name, json_t *value);
/* Merges `document` into the reply, and takes ownership of it. Returns false if `document` is NULL. */
bool request_merge_reply(ApiRequest *request, json_t *document);

/* Sets "reason" and the fields of reason_visit_fields() in `object`; all are null if `instance` is NONE. */
void api_set_reason_fields(json_t *object, const StatusTable *table, uint32_t instance);

#define fail_request(call, code, err, ...) ((call)->error_status = (code), fail(err, __VA_ARGS__))

#define ROUTE(method, path, handler, locks) bool handler(ApiRequest *call, GError **err);
#include "engine/web/routes.def"
#undef ROUTE
