/* What gc keeps after trials, and how it treats logs and a full disk. */
#include "tests/integration/engine_support.h"

#define SWEEP_WORKFLOW \
    "params: {k: [1, 2, 3]}\n" \
    "tasks: [{id: a, command: 'echo a {k} $(cat v) > {out.o}', outputs: {o: o}},\n" \
    "        {id: b, command: 'echo b {k} > {out.o}', outputs: {o: o}}]\n"

static json_int_t get_gc_count(const CommandResult *command_result, const char *group, const char *key)
{
    return json_integer_value(json_object_get(json_object_get(command_result->json, group), key));
}

TEST(trials_do_not_expose_the_files_own_sweep_to_gc)
{
    TestProject *project = create_workflow_project(SWEEP_WORKFLOW);
    run_shell_checked(
        project,
        "echo 1 > v; xpflow run w.yaml && xpflow run w.yaml --set k=8 && xpflow run w.yaml --set k=9");
    CHECK_INT(get_gc_count(run_shell_checked(project, "xpflow gc --all --json"), "removed", "results"), 2);
    CHECK_INT(get_gc_count(run_shell_checked(project, "xpflow gc --max-size 0 --json"), "removed", "results"),
              0);
    CHECK_STR(run_workflow(project, "a"), "");
    run_shell_checked(project, "xpflow gc --all");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(results_that_the_file_itself_replaced_are_collected_after_a_trial)
{
    TestProject *project = create_workflow_project(SWEEP_WORKFLOW);
    run_shell_checked(project, "echo 1 > v; xpflow run w.yaml && xpflow run w.yaml --set k=9 && echo 2 > v &&"
                               " xpflow run w.yaml a");
    /* Both results of the trial, and the three of `a` from before the edit. */
    CHECK_INT(get_gc_count(run_shell_checked(project, "xpflow gc --all --json"), "removed", "results"), 5);
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(logs_count_towards_the_size_limit)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'head -c 1000000 /dev/zero; cp v {out.o}', outputs: {o: o}}]");
    run_shell_checked(project, "for v in 1 2 3 4; do echo $v > v; xpflow run w.yaml; done");
    const CommandResult *command_result = run_shell_checked(project, "xpflow gc --max-size 2500K --json");
    CHECK_INT(get_gc_count(command_result, "kept", "results"), 2);
    CHECK_INT(get_gc_count(command_result, "kept", "bytes") / 1000000, 2);
    CHECK_STR(run_shell_checked(project, "ls .xpflow/logs")->out, "3\n4\n");
}

TEST(gc_makes_room_on_a_full_disk)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'head -c 1000000 /dev/urandom > {out.o}; cat v', outputs: {o: o}}]");
    if (run_shell(project, "mkdir disk && unshare -rm mount -t tmpfs none disk")->status != 0)
        test_skip("no mount namespaces");
    write_project_file(
        project, "inside.sh",
        "set -e; mount -t tmpfs -o size=8m none disk; cp w.yaml disk; cd disk\n"
        "for v in 1 2 3; do echo $v > v; xpflow run w.yaml; done\n"
        "cat /dev/zero > filler || true\n"
        "xpflow status w.yaml >&2; xpflow runs >&2; xpflow gc --all --json; xpflow verify >&2\n"
        "echo 4 > v.new; mv v.new v; rm -r results; xpflow run w.yaml\n");
    CHECK_INT(get_gc_count(run_shell_checked(project, "unshare -rm sh inside.sh"), "removed", "results"), 2);
}
