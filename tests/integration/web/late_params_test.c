#include "tests/integration/web/web_fixture.h"

TEST(the_api_follows_a_graph_as_it_grows)
{
    /* The values fill several records of the event log. */
    TestProject *project = create_workflow_project(
        "params: {row: {from: list.t}}\n"
        "tasks:\n"
        "  - id: list\n"
        "    command: 'until [ -e go ]; do sleep 0.01; done; printf \"name,pad\\na,%070000d\\nb,1\\n\" 1 > "
        "{out.t}'\n"
        "    outputs: {t: t.csv}\n"
        "    ignore: [go]\n"
        "  - id: fit\n"
        "    command: 'until [ {row} = a -o -e end ]; do sleep 0.01; done; echo 1 > {out.o}'\n"
        "    outputs: {o: o.txt}\n"
        "    ignore: [end]\n"
        "  - {id: all, gather: [row], inputs: {x: fit.o}, command: 'cat {in.x}'}\n");
    ServeProcess *server = serve_start_process(project, "w.yaml -j 2");
    CHECK_STR(format_json_path_value(serve_wait_for_counts(server, "fit", "maybe=1"), "tasks.1.pending"),
              "true");
    CHECK_STR(format_json_path_value(serve_get_json(server, "instances?task=fit"), "instances.0.reason_code"),
              "values_pending");

    serve_post_json(server, "run", "{}");
    CHECK_STR(format_json_path_value(serve_wait_for_counts(server, "list", "running=1"), "tasks.1.pending"),
              "true");
    write_project_file(project, "go", "");
    json_t *running = serve_wait_for_counts(server, "fit", "running=1 ran=1");
    CHECK_STR(format_json_path_value(running, "tasks.1.pending"), "false");
    CHECK_STR(format_json_path_value(running, "run.running.0.instance"), "fit/row=b");
    json_t *instance = serve_get_json(server, "instance?instance=fit/row=a");
    CHECK_STR(format_json_path_value(instance, "needs.instances.0.instance"), "list");
    CHECK_STR(format_json_path_value(instance, "needed_by.instances.0.instance"), "all");
    CHECK_STR(format_json_path_value(serve_get_json(server, "results?task=fit"), "files.0.path"),
              "results/w/fit/row=a/o.txt");

    write_project_file(project, "end", "");
    serve_wait_for_counts(server, "all", "ran=1");
    serve_wait_until_idle(server);
    CHECK_STR(format_json_path_value(serve_get_json(server, "instances?task=fit"), "instances.1.instance"),
              "fit/row=b");
    serve_stop_process(server);
}
