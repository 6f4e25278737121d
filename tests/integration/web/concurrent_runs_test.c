/* The web UI while several workflows of its project run. */
#include "tests/integration/web/web_fixture.h"

TEST(the_state_and_cancel_are_those_of_the_served_workflow_while_another_runs)
{
    TestProject *project = create_workflow_project("tasks: [{id: mine, command: 'sleep 60'}]");
    write_project_file(project, "other.yaml", "tasks: [{id: theirs, command: 'sleep 61'}]");
    Process *other = start_shell(project, "exec xpflow run other.yaml");
    WAIT_UNTIL(project_has_file(project, ".xpflow/live"));
    ServeProcess *server = serve_start_process(project, "w.yaml");
    CHECK_STR(format_json_path_value(serve_get_json(server, "state"), "run.shown"), "false");
    serve_post_json(server, "run", "{}");
    json_t *run_state = serve_wait_for_counts(server, "mine", "running=1");
    CHECK_STR(format_json_path_value(run_state, "run.id"), "2");
    CHECK_STR(format_json_path_value(serve_post_json(server, "cancel", "{'run': 2}"), "stopping"), "true");
    WAIT_UNTIL(strstr(run_shell_checked(project, "xpflow runs 2")->out, "interrupted"));
    CHECK_CONTAINS(run_shell_checked(project, "xpflow runs 1")->out, "running");
    run_shell_checked(project, "xpflow cancel other.yaml");
    CHECK_INT(process_wait(other)->status, 130);
    serve_stop_process(server);
}
