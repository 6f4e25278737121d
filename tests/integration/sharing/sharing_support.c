#include "tests/integration/sharing/sharing_support.h"

#include "support/json_read.h"

#include <signal.h>

static void unset_variable(gpointer name)
{
    g_unsetenv(name);
}

void set_test_variable(const char *name, const char *value)
{
    g_setenv(name, value, TRUE);
    register_cleanup((gpointer)name, unset_variable);
}

TestProject *create_remote_directory(void)
{
    TestProject *remote = test_project_new();
    set_test_variable("XPFLOW_REMOTE_CACHE", remote->root);
    return remote;
}

/* `command` prints its URL as a line of JSON. */
static TestServer *start_server(const char *command)
{
    TestServer *server = register_cleanup(g_new0(TestServer, 1), g_free);
    server->home = test_project_new();
    write_project_file(server->home, "address.json", "");
    server->process = start_shell(server->home, "%s >>address.json", command);
    WAIT_UNTIL(strchr(read_project_file(server->home, "address.json"), '\n'));
    server->url = json_get_string_field(run_shell_checked(server->home, "cat address.json")->json, "url");
    return server;
}

TestServer *start_cache_server(void)
{
    TestServer *server =
        start_server("XPFLOW_CACHE_READ_TOKEN=" READ_TOKEN " XPFLOW_CACHE_WRITE_TOKEN=" WRITE_TOKEN
                     " exec xpflow cache-server objects --listen 127.0.0.1:0 --tls --json");
    set_test_variable("XPFLOW_REMOTE_CACHE", server->url);
    set_test_variable("XPFLOW_CACHE_TOKEN", WRITE_TOKEN);
    return server;
}

TestServer *start_mock_s3(const char *fault)
{
    TestServer *server = start_server(test_format_string(
        "exec python3 %s %s", get_source_path("tests/integration/sharing/mock_s3.py"), fault));
    set_test_variable("AWS_ENDPOINT_URL_S3", server->url);
    set_test_variable("AWS_ACCESS_KEY_ID", "test-key");
    set_test_variable("AWS_SECRET_ACCESS_KEY", "test-secret");
    set_test_variable("XPFLOW_REMOTE_CACHE", "s3://bucket/team cache");
    return server;
}

void stop_test_server(TestServer *server, int signal)
{
    process_send_signal(server->process, signal);
    CHECK_INT(process_wait(server->process)->status, signal == SIGKILL ? 128 + SIGKILL : 0);
}

TestProject *clone_project(const TestProject *project)
{
    TestProject *clone = test_project_new();
    run_shell_checked(project, "tar c --exclude ./.xpflow --exclude ./results . | tar x -C %s", clone->root);
    return clone;
}

const CommandResult *run_verb(const TestProject *project, const char *verb, const char *options)
{
    return run_shell_checked(project, "xpflow %s w.yaml --json %s", verb, options);
}

int64_t get_json_count(const CommandResult *command_result, const char *key)
{
    CHECK_THAT(json_is_integer(json_object_get(command_result->json, key)), "no '%s' in %s", key,
               command_result->out);
    return json_get_integer_field(command_result->json, key);
}

unsigned count_occurrences(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *get_blob_key(const TestProject *project, const char *path)
{
    return test_format_string("cas/%.64s", run_shell_checked(project, "sha256sum %s", path)->out);
}
