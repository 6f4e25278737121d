#include "tests/integration/web/web_fixture.h"

static const char *const workflow =
    "tasks:\n"
    "  - {id: make, command: 'echo hello > {out.page}', outputs: {page: a.html}}\n";

static int request_project_status(const ServeProcess *server, const char *options)
{
    return serve_send_request(server, test_format_string("/api/project?token=%s", server->token), options)
        ->status;
}

TEST(project_data_is_not_served_without_the_token)
{
    TestProject *project = create_workflow_project(workflow);
    ServeProcess *server = serve_start_process(project, "w.yaml");
    CHECK_INT(serve_send_request(server, "/", "")->status, 401);
    CHECK_INT(serve_send_request(server, "/api/workflow", "")->status, 401);
    CHECK_INT(serve_send_request(server, "/api/workflow?token=", "")->status, 401);
    CHECK_INT(serve_send_request(server, "/api/run", "-d {} -H 'Authorization: Bearer wrong'")->status, 401);
    CHECK_INT(serve_send_request(server, "/assets/../api/workflow", "")->status, 404);
    CHECK_INT(serve_send_request(server, "/assets/", "-X POST")->status, 404);
    CHECK_STR(format_json_path_value(serve_wait_until_idle(server), "launches"), "[]");

    const ServeResponse *response =
        serve_send_request(server, test_format_string("/?token=%s", server->token), "");
    CHECK_CONTAINS(response->body, "<title>xpflow</title>");
    CHECK_CONTAINS(response->headers, "default-src 'none'; script-src 'self';");
    CHECK_CONTAINS(response->headers, "frame-ancestors 'none'");
    serve_stop_process(server);
}

TEST(a_foreign_host_or_origin_is_rejected_even_with_the_token)
{
    ServeProcess *server = serve_start_process(create_workflow_project(workflow), "w.yaml");
    CHECK_INT(request_project_status(server, test_format_string("-H 'Origin: %s'", server->origin)), 200);
    CHECK_INT(request_project_status(server, "-H 'Host: localhost:9000' -H 'Origin: http://localhost:9000'"),
              200);
    CHECK_INT(request_project_status(server, "-H 'Host: [::1]:9000'"), 200);
    CHECK_INT(request_project_status(server, "-H 'Host: example.invalid'"), 403);
    CHECK_INT(request_project_status(server, "-H 'Host: 127.0.0.1.example.invalid'"), 403);
    CHECK_INT(request_project_status(server, "-H 'Origin: http://example.invalid'"), 403);
    CHECK_INT(request_project_status(server, "-H 'Origin: http://127.0.0.1:1'"), 403);
    CHECK_INT(request_project_status(server, "-H 'Origin: null'"), 403);
    serve_stop_process(server);
}

/* The project is the directory "study"; its sibling private.yaml must not be accessible. */
static ServeProcess *serve_with_private_sibling_file(const char *arguments)
{
    TestProject *parent_project = test_project_new();
    write_project_file(parent_project, "private.yaml", workflow);
    write_project_file(parent_project, "study/w.yaml", workflow);
    write_project_file(parent_project, "study/notes.txt", "notes");
    run_shell_checked(
        parent_project,
        "cd study && xpflow run -q w.yaml && ln -s ../private.yaml link.yaml && ln -s .. up &&"
        " ln -s ../../../../private.yaml results/w/make/link.txt && mkfifo results/w/make/pipe");
    TestProject *study = register_cleanup(g_new(TestProject, 1), g_free);
    study->root = get_project_path(parent_project, "study");
    return serve_start_process(study, arguments);
}

TEST(only_workflows_in_the_project_are_opened_and_saved)
{
    ServeProcess *server = serve_with_private_sibling_file("w.yaml");
    const char *const rejected_paths[] = {
        "../private.yaml", get_project_path(server->project, "../private.yaml"),
        "link.yaml",       "up/private.yaml",
        "up/new.yaml",     "notes.txt",
        ".xpflow/new.yaml"};
    for (size_t i = 0; i < G_N_ELEMENTS(rejected_paths); i++) {
        const char *body = test_format_string("{'file': '%s', 'text': 'x'}", rejected_paths[i]);
        CHECK_INT(
            serve_call_api(server, "GET", test_format_string("workflow?file=%s", rejected_paths[i]), NULL)
                ->status,
            403);
        CHECK_INT(serve_call_api(server, "PUT", "workflow", body)->status, 403);
        CHECK_INT(serve_call_api(server, "POST", "draft", body)->status, 403);
    }
    CHECK_STR(read_project_file(server->project, "../private.yaml"), workflow);
    CHECK(!project_has_file(server->project, "../new.yaml"));
    serve_stop_process(server);
}

TEST(a_served_file_outside_the_project_can_be_read_and_run_but_not_saved)
{
    ServeProcess *server = serve_with_private_sibling_file("../private.yaml");
    json_t *file = serve_get_json(server, "workflow");
    CHECK_STR(format_json_path_value(file, "writable"), "false");
    const char *body = test_format_string("{'file': '../private.yaml', 'text': 'x', 'revision': '%s'}",
                                          format_json_path_value(file, "revision"));
    CHECK_INT(serve_call_api(server, "PUT", "workflow", body)->status, 403);
    serve_post_json(server, "run", "{}");
    serve_wait_until_idle(server);
    CHECK_STR(read_project_file(server->project, "results/private/make/a.html"), "hello\n");
    serve_stop_process(server);
}

TEST(the_files_key_grants_access_only_to_results)
{
    ServeProcess *server = serve_with_private_sibling_file("w.yaml");
    const char *files = format_json_path_value(serve_get_json(server, "project"), "files");
    const ServeResponse *response =
        serve_send_request(server, test_format_string("%sresults/w/make/a.html", files), "");
    CHECK_STR(response->body, "hello\n");
    CHECK_CONTAINS(response->headers, "Content-Security-Policy: sandbox allow-scripts allow-downloads "
                                      "allow-popups allow-popups-to-escape-sandbox;");
    CHECK_INT(serve_send_request(server, "/files/wrong/results/w/make/a.html", "")->status, 401);
    CHECK_INT(serve_send_request(
                  server, test_format_string("/api/project?token=%.32s", files + strlen("/files/")), "")
                  ->status,
              401);
    const char *const rejected_paths[] = {"w.yaml", "results/../w.yaml", "results/%2e%2e/../private.yaml",
                                          "results/w/make/link.txt", ".xpflow/index.sqlite"};
    for (size_t i = 0; i < G_N_ELEMENTS(rejected_paths); i++) {
        CHECK_INT(
            serve_send_request(server, test_format_string("%s%s", files, rejected_paths[i]), "")->status,
            403);
        CHECK_INT(serve_call_api(server, "GET", test_format_string("text?path=%s", rejected_paths[i]), NULL)
                      ->status,
                  403);
    }
    CHECK_INT(serve_send_request(server, test_format_string("%sresults/w/make/pipe", files), "")->status,
              404);
    serve_stop_process(server);
}

TEST(a_malformed_request_returns_a_specific_error)
{
    ServeProcess *server = serve_start_process(create_workflow_project(workflow), "w.yaml");
    serve_wait_until_idle(server);
    const struct {
        const char *method, *name, *body;
        int status;
        const char *error;
    } cases[] = {
        {"POST", "run", "{", 400, "not JSON"},
        {"POST", "run", "[]", 400, "not a JSON object"},
        {"POST", "run", "{'targets': 'make'}", 400, "'targets' must be an array"},
        {"POST", "retry", "{}", 400, "requires the string argument 'instance'"},
        {"POST", "accept", "{'instance': 'other'}", 404, "no instance other"},
        {"GET", "run", NULL, 405, "no GET /api/run"},
        {"GET", "instances?task=mkae", NULL, 400, "did you mean 'make'"},
        {"GET", "instances?limit=-1", NULL, 400, "'limit' must be an integer"},
        {"GET", "instances?state=lost", NULL, 400, "not a list of states"},
        {"GET", "state?draft=0", NULL, 410, "submit it again"},
        {"GET", "log?attempt=9&stream=stdout", NULL, 404, "no attempt 9"},
        {"GET", "timeline?run=9", NULL, 404, "no run 9"},
        {"GET", "diff?before=1&after=2", NULL, 400, "no run '1'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const ServeResponse *reply = serve_call_api(server, cases[i].method, cases[i].name, cases[i].body);
        CHECK_CONTAINS(format_json_path_value(reply->json, "error"), cases[i].error);
        CHECK_INT(reply->status, cases[i].status);
    }
    CHECK_INT(request_project_status(server, "-d x -H 'Content-Length: 999999999'"), 413);
    serve_stop_process(server);
}

TEST(serve_rejects_a_missing_file_and_an_invalid_address)
{
    TestProject *project = create_workflow_project(workflow);
    const CommandResult *missing_file_result = run_shell(project, "xpflow serve other.yaml");
    CHECK_INT(missing_file_result->status, 2);
    CHECK_CONTAINS(missing_file_result->err, "there is no workflow other.yaml");
    const CommandResult *bad_address_result =
        run_shell(project, "xpflow serve w.yaml --listen 127.0.0.1:port");
    CHECK_INT(bad_address_result->status, 2);
    CHECK_CONTAINS(bad_address_result->err, "write HOST:PORT");
}
