#include "tests/integration/engine_support.h"

static const char pipeline[] =
    "params: {n: [a, b]}\n"
    "tasks:\n"
    "  - {id: first, command: 'echo partial > {out.x}; cat {n} > /dev/null', outputs: {x: x}}\n"
    "  - {id: second, command: 'cp {in.x} {out.x}', inputs: {x: first.x}, outputs: {x: x}}\n"
    "  - {id: third, command: 'cat {in.x} > {out.x}', inputs: {x: second.x}, outputs: {x: x}}\n";

static TestProject *create_failed_project(void)
{
    TestProject *project = create_workflow_project(pipeline);
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "--keep-going"), "failed"),
              "first/a first/b");
    return project;
}

static const CommandResult *get_status_json(const TestProject *project)
{
    return run_shell_checked(project, "xpflow status w.yaml --json");
}

TEST(status_lists_failed_and_accepted_instances)
{
    TestProject *project = create_failed_project();
    const CommandResult *status = get_status_json(project);
    CHECK_STR(get_instances_by_state(status, "run"), "first/a first/b second/a second/b third/a third/b");
    CHECK_CONTAINS(status->out, "{\"to_run\":6,\"maybe\":0,\"cached\":0,");
    CHECK_STR(get_instance_field(status, "first", "display_state"), "failed");
    CHECK_STR(get_instance_field(status, "first", "error"), "exit status 1");
    CHECK_STR(get_instance_field(status, "first", "reason_code"), "no_result");

    run_shell_checked(project, "xpflow accept w.yaml first/n=a");
    CHECK_CONTAINS(get_workflow_status(project), "accepted first/n=a  up to date\nfailed   first/n=b  ");
    CHECK_CONTAINS(get_workflow_status(project), "1 failed in the last attempt");
    status = get_status_json(project);
    CHECK_STR(get_instances_by_state(status, "cached"), "first/a");
    CHECK_STR(get_instance_field(status, "first", "display_state"), "accepted");
}

TEST(an_outdated_reason_has_the_changed_path)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: declared, command: 'cp {in.x} {out.x}', inputs: {x: ./a.txt}, outputs: {x: x}}\n"
        "  - {id: traced, command: 'sh copy.sh > {out.x}', outputs: {x: x}}\n"
        "  - {id: last, command: 'cp {in.x} {out.x}', inputs: {x: traced.x}, outputs: {x: x}}\n");
    run_shell_checked(project, "echo 1 > a.txt; echo 1 > b.txt; echo 'cat b.txt' > copy.sh");
    run_workflow(project, "");
    run_shell_checked(project, "echo 22 > a.txt; echo 22 > b.txt");
    const CommandResult *status = get_status_json(project);
    CHECK_STR(get_instance_field(status, "declared", "reason_code"), "outdated");
    CHECK_STR(get_instance_field(status, "declared", "reason_path"), "a.txt");
    CHECK_STR(get_instance_field(status, "traced", "reason_path"), "b.txt");
    CHECK_STR(get_instance_field(status, "last", "reason_code"), "upstream_dirty");
    CHECK_STR(get_instance_field(status, "last", "reason_upstream"), "traced");
}

TEST(retry_runs_dependants_up_to_the_targets_and_skips_other_failures)
{
    TestProject *project = create_failed_project();
    run_shell_checked(project, "touch a b");
    CHECK_STR(run_workflow(project, "second --retry first/n=a"), "first/a second/a");
    CHECK_STR(run_workflow(project, "--resume-from first/n=a"), "third/a");
    CHECK_STR(run_workflow(project, "--retry first/n=a"), "first/a");
    CHECK_CONTAINS(get_workflow_status(project), "failed first/n=b");
    CHECK_STR(run_workflow(project, "first/n=a --retry first/n=b"), "first/b");
}

TEST(retry_skips_a_dependant_that_needs_another_failed_instance)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: left, command: 'cp a {out.x}', outputs: {x: x}}\n"
                                "  - {id: right, command: 'cp b {out.x}', outputs: {x: x}}\n"
                                "  - {id: both, command: 'cat {in.l} {in.r} > {out.x}', inputs: {l: "
                                "left.x, r: right.x}, outputs: {x: x}}\n");
    run_workflow_unchecked(project, "--keep-going");
    run_shell_checked(project, "touch a b");
    CHECK_STR(run_workflow(project, "--retry left"), "left");
    CHECK_STR(run_workflow(project, "--retry right"), "right both");
}

TEST(retry_records_one_selector_for_many_dependants)
{
    TestProject *project = create_workflow_project(
        "params: {n: [a, b], k: [1, 2, 3]}\n"
        "tasks:\n"
        "  - {id: first, command: 'cp {n} {out.x}', outputs: {x: x}}\n"
        "  - {id: fit, command: 'echo {k} {in.x} > {out.x}', inputs: {x: first.x}, outputs: {x: x}}\n");
    run_workflow_unchecked(project, "--keep-going");
    run_shell_checked(project, "touch a b");
    CHECK_STR(run_workflow(project, "--retry first/n=a"), "first/a fit/a,1 fit/a,2 fit/a,3");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow runs --json")->out,
                   "\"targets\":[\"first/n=a\",\"fit/n=a\"]");
}

TEST(retry_rejects_an_unknown_instance)
{
    const CommandResult *result =
        run_workflow_unchecked(create_workflow_project(pipeline), "--retry first/n=c");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "--retry: no instance of 'first' has n=c");
}
