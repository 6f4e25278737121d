/* web_fixture.h: `xpflow serve` on a project's w.yaml, and requests to it. */
#pragma once

#include "tests/integration/engine_support.h"

typedef struct {
    const TestProject *project;
    Process *process;
    const char *origin, *token;
} ServeProcess;

/* `arguments` are appended to `xpflow serve`. */
ServeProcess *serve_start_process(const TestProject *project, const char *arguments);
/* Fails the test unless the server exits with status 0. */
void serve_stop_process(const ServeProcess *server);

typedef struct {
    int status;
    const char *headers, *body;
    json_t *json;
} ServeResponse;

/* Sends no token. `options` are passed to curl. */
const ServeResponse *serve_send_request(const ServeProcess *server, const char *path, const char *options);
/* `name` follows /api/. `body` is JSON with ' for ", or NULL. */
const ServeResponse *serve_call_api(const ServeProcess *server, const char *method, const char *name,
                                    const char *body);
/* Both fail the test unless the status is 200. */
json_t *serve_get_json(const ServeProcess *server, const char *name);
json_t *serve_post_json(const ServeProcess *server, const char *name, const char *body);

/* Waits until `task` has `counts`, such as "ran=1 failed=2", and returns that state. */
json_t *serve_wait_for_counts(const ServeProcess *server, const char *task, const char *counts);
/* Waits until no run, queued command or dry run is pending, and returns that state. */
json_t *serve_wait_until_idle(const ServeProcess *server);

/* Returns the value at `path`, such as "tasks.0.id", as compact JSON; strings are unquoted. */
const char *format_json_path_value(const json_t *json, const char *path);
