#include "tests/integration/web/web_fixture.h"

static const char *const workflow = "params: {n: [1, 2, 10]}\n"
                                    "tasks:\n"
                                    "  - {id: make, command: 'echo {n} > {out.n}', outputs: {n: n.txt}}\n";

static const ServeResponse *save_workflow(const ServeProcess *server, const char *text, const char *revision)
{
    return serve_call_api(
        server, "PUT", "workflow",
        test_format_string("{'file': 'w.yaml', 'text': '%s', 'revision': '%s'}", text, revision));
}

TEST(a_save_requires_the_revision_on_disk_and_preserves_mode_and_symlink)
{
    TestProject *project = create_workflow_project(workflow);
    run_shell_checked(project, "mv w.yaml real.yaml && ln -s real.yaml w.yaml && chmod 640 real.yaml");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    const char *first = format_json_path_value(serve_get_json(server, "workflow"), "revision");
    const ServeResponse *saved = save_workflow(server, "second", first);
    CHECK_INT(saved->status, 200);
    CHECK_INT(save_workflow(server, "third", first)->status, 409);
    CHECK_INT(serve_call_api(server, "PUT", "workflow", "{'file': 'w.yaml', 'text': 'third'}")->status, 409);
    CHECK_STR(read_project_file(project, "real.yaml"), "second");
    CHECK_INT(save_workflow(server, "third", format_json_path_value(saved->json, "revision"))->status, 200);
    CHECK_STR(run_shell_checked(project, "ls; readlink w.yaml; stat -c %%a real.yaml; cat real.yaml")->out,
              "real.yaml\nw.yaml\nreal.yaml\n640\nthird");
    serve_stop_process(server);
}

static json_t *wait_for_draft(const ServeProcess *server, const char *body)
{
    json_t *state = NULL;
    WAIT_UNTIL(json_is_false(json_object_get(state = serve_post_json(server, "draft", body), "checking")));
    return state;
}

TEST(a_draft_reports_the_same_error_as_the_command_line)
{
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, "bad.yaml", "tasks:\n  - id: a\n    comand: x\n");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    json_t *run_state = wait_for_draft(server, "{'file': 'bad.yaml'}");
    CHECK_STR(test_format_string("bad.yaml:%s:%s: %s\n", format_json_path_value(run_state, "problem.line"),
                                 format_json_path_value(run_state, "problem.column"),
                                 format_json_path_value(run_state, "problem.message")),
              run_shell(project, "xpflow status bad.yaml")->err);
    CHECK_STR(format_json_path_value(run_state, "problem.line"), "3");
    CHECK_STR(format_json_path_value(run_state, "tasks"), "null");
    CHECK_CONTAINS(format_json_path_value(wait_for_draft(server, "{'text': ''}"), "problem"), "\"message\"");
    serve_stop_process(server);
}

TEST(an_unsaved_draft_has_a_dry_run_but_is_not_executed)
{
    ServeProcess *server = serve_start_process(create_workflow_project(workflow), "w.yaml");
    json_t *run_state = wait_for_draft(server, "{'text': 'tasks: [{id: other, command: touch ran}]'}");
    CHECK_STR(format_json_path_value(run_state, "tasks.0.counts"), "{\"run\":1}");
    const ServeResponse *reply =
        serve_call_api(server, "POST", "run",
                       test_format_string("{'draft': '%s'}", format_json_path_value(run_state, "draft")));
    CHECK_INT(reply->status, 409);
    CHECK_STR(format_json_path_value(serve_wait_until_idle(server), "launches"), "[]");
    serve_stop_process(server);
}

TEST(instances_are_filtered_by_terms_and_paginated)
{
    ServeProcess *server = serve_start_process(create_workflow_project(workflow), "w.yaml");
    serve_wait_until_idle(server);
    CHECK_STR(format_json_path_value(serve_get_json(server, "instances?filter=1"), "total"), "2");
    CHECK_STR(format_json_path_value(serve_get_json(server, "instances?filter=n%3D1"), "total"), "1");
    CHECK_STR(format_json_path_value(serve_get_json(server, "instances?state=cached,ran"), "total"), "0");
    json_t *page = serve_get_json(server, "instances?task=make&offset=1&limit=1");
    CHECK_STR(format_json_path_value(page, "total"), "3");
    CHECK_STR(format_json_path_value(page, "instances"),
              "[{\"instance\":\"make/n=2\",\"task\":\"make\",\"state\":\"run\","
              "\"display_state\":\"run\",\"reason\":\"no result yet\",\"reason_code\":\"no_result\","
              "\"reason_path\":null,\"reason_upstream\":null,\"error\":null,\"params\":{\"n\":\"2\"}}]");
    serve_stop_process(server);
}
