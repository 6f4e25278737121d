#include "tests/integration/web/web_fixture.h"

#include <signal.h>

ServeProcess *serve_start_process(const TestProject *project, const char *arguments)
{
    ServeProcess *server = register_cleanup(g_new0(ServeProcess, 1), g_free);
    server->project = project;
    server->process = start_shell(project, "exec xpflow serve %s --listen 127.0.0.1:0", arguments);
    WAIT_UNTIL(strstr(process_read_stderr(server->process), "Ctrl-C"));
    const char *url = strstr(process_read_stderr(server->process), "http://"),
               *token = strstr(url, "/?token=");
    server->origin = test_format_string("%.*s", (int)(token - url), url);
    token += strlen("/?token=");
    server->token = test_format_string("%.*s", (int)strcspn(token, "\n"), token);
    return server;
}

void serve_stop_process(const ServeProcess *server)
{
    process_send_signal(server->process, SIGTERM);
    CHECK_INT(process_wait(server->process)->status, 0);
}

static void release_json(gpointer json)
{
    json_decref(json);
}

const ServeResponse *serve_send_request(const ServeProcess *server, const char *path, const char *options)
{
    const CommandResult *command_result =
        run_shell_checked(server->project, "curl -sSig --noproxy '*' --path-as-is -H Expect: %s '%s%s'",
                          options, server->origin, path);
    const char *body = strstr(command_result->out, "\r\n\r\n");
    CHECK(body);
    ServeResponse *response = register_cleanup(g_new(ServeResponse, 1), g_free);
    *response =
        (ServeResponse){(int)strtol(strchr(command_result->out, ' '), NULL, 10),
                        test_format_string("%.*s", (int)(body - command_result->out), command_result->out),
                        body + 4, register_cleanup(json_loads(body, 0, NULL), release_json)};
    return response;
}

const ServeResponse *serve_call_api(const ServeProcess *server, const char *method, const char *name,
                                    const char *body)
{
    const char *json = g_strdelimit(register_cleanup(g_strdup(body ? body : ""), g_free), "'", '"');
    return serve_send_request(server, test_format_string("/api/%s", name),
                              test_format_string("-X %s -H 'Authorization: Bearer %s' %s", method,
                                                 server->token,
                                                 body ? test_format_string("--data-binary '%s'", json) : ""));
}

static json_t *require_success(const ServeResponse *response)
{
    CHECK_THAT(response->status == 200 && response->json, "%d %s", response->status, response->body);
    return response->json;
}

json_t *serve_get_json(const ServeProcess *server, const char *name)
{
    return require_success(serve_call_api(server, "GET", name, NULL));
}

json_t *serve_post_json(const ServeProcess *server, const char *name, const char *body)
{
    return require_success(serve_call_api(server, "POST", name, body));
}

const char *format_json_path_value(const json_t *json, const char *path)
{
    char **segments = register_cleanup(g_strsplit(path, ".", -1), (GDestroyNotify)g_strfreev);
    for (; *segments; segments++)
        json = json_is_array(json) ? json_array_get(json, strtoul(*segments, NULL, 10))
                                   : json_object_get(json, *segments);
    if (!json)
        return "(absent)";
    return json_is_string(json) ? json_string_value(json)
                                : register_cleanup(json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY), free);
}

static const char *format_task_counts(const json_t *state, const char *task)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const json_t *tasks = json_object_get(state, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const char *name = NULL;
        json_t *count = NULL;
        if (g_str_equal(format_json_path_value(json_array_get(tasks, i), "id"), task))
            json_object_foreach(json_object_get(json_array_get(tasks, i), "counts"), name, count)
                g_string_append_printf(text, "%s%s=%d", text->len ? " " : "", name,
                                       (int)json_integer_value(count));
    }
    return test_format_string("%s", text->str);
}

json_t *serve_wait_for_counts(const ServeProcess *server, const char *task, const char *counts)
{
    json_t *state = NULL;
    WAIT_UNTIL(g_str_equal(format_task_counts(state = serve_get_json(server, "state"), task), counts));
    return state;
}

static bool is_server_idle(const json_t *state)
{
    const char *launches = format_json_path_value(state, "launches");
    return json_is_false(json_object_get(state, "checking")) &&
           json_is_false(json_object_get(state, "running")) && !strstr(launches, "\"state\":\"waiting\"") &&
           !strstr(launches, "\"state\":\"running\"");
}

json_t *serve_wait_until_idle(const ServeProcess *server)
{
    json_t *state = NULL;
    WAIT_UNTIL(is_server_idle(state = serve_get_json(server, "state")));
    return state;
}
