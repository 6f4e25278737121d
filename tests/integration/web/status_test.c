#include "tests/integration/web/web_fixture.h"

TEST(the_api_reports_reason_codes_during_and_after_a_run)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: bad, command: 'exit 3', outputs: {x: x}}\n"
                                "  - {id: after, command: 'cat {in.x}', inputs: {x: bad.x}}\n"
                                "  - {id: wait, command: 'sleep 50'}\n");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    Process *run = start_shell(project, "exec xpflow run w.yaml -j 2 --keep-going");
    serve_wait_for_counts(server, "after", "skipped=1");
    json_t *skipped = serve_get_json(server, "instance?instance=after");
    CHECK_STR(format_json_path_value(skipped, "reason"), "upstream instance bad failed");
    CHECK_STR(format_json_path_value(skipped, "reason_code"), "upstream_failed");
    CHECK_STR(format_json_path_value(skipped, "reason_upstream"), "bad");
    json_t *during = serve_get_json(server, "instance?instance=bad");
    CHECK_STR(format_json_path_value(during, "reason_code"), "error");

    serve_post_json(server, "cancel", "{'run': 1}");
    process_wait(run);
    serve_wait_until_idle(server);
    json_t *after = serve_get_json(server, "instance?instance=bad");
    const CommandResult *status = run_shell_checked(project, "xpflow status w.yaml --json");
    const char *const fields[] = {"display_state", "error"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        CHECK_STR(format_json_path_value(after, fields[i]), format_json_path_value(during, fields[i]));
        CHECK_STR(get_instance_field(status, "bad", fields[i]), format_json_path_value(during, fields[i]));
    }
    serve_stop_process(server);
}
