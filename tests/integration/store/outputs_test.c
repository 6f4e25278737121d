/* What a task leaves in its work directory, and what users change in results/, is never lost. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

#define SIDECAR_WORKFLOW(publish) \
    "tasks:\n" \
    "  - {id: fit, publish: " publish ", outputs: {m: net/model.onnx, s: net/stats.txt},\n" \
    "     command: 'echo header > {out.m}; cp weights {out.m}.data; echo shard > $(dirname " \
    "{out.m})/part0;\n" \
    "               echo same > {out.s}; cp notes {out.s}.idx'}\n" \
    "  - {id: use, inputs: {m: fit.m}, outputs: {o: o},\n" \
    "     command: 'cat {in.m} {in.m}.data $(dirname {in.m})/part0 > {out.o}'}\n"

static void check_sidecars(const TestProject *project, const char *options)
{
    run_shell_checked(project, "echo 1 > weights; echo a > notes");
    CHECK_STR(run_workflow(project, options), "fit use");
    CHECK_STR(read_result_file(project, "use/o"), "header\n1\nshard\n");
    write_project_file(project, "weights", "2\n");
    CHECK_STR(run_workflow(project, options), "fit use");
    CHECK_STR(read_result_file(project, "use/o"), "header\n2\nshard\n");
    write_project_file(project, "notes", "b\n");
    CHECK_STR(run_workflow(project, options), "fit");
}

TEST(sidecars_are_published_staged_keyed_and_restored)
{
    TestProject *project = create_workflow_project(SIDECAR_WORKFLOW("true"));
    check_sidecars(project, "");
    run_shell_checked(project, "xpflow gc --all && rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "fit/net/model.onnx.data"), "2\n");
    CHECK_STR(read_result_file(project, "fit/net/stats.txt.idx"), "b\n");
}

TEST(sidecars_of_unpublished_outputs_are_staged)
{
    check_sidecars(create_workflow_project(SIDECAR_WORKFLOW("false")), "");
}

TEST(sidecars_travel_to_and_from_workers)
{
    TestProject *project = create_workflow_project(SIDECAR_WORKFLOW("true"));
    check_sidecars(project, format_worker_options(worker_start(""), NULL));
    CHECK_STR(read_result_file(project, "fit/net/model.onnx.data"), "2\n");
}

TEST(a_sidecar_that_is_no_longer_written_is_unpublished)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'touch {out.o} {out.o}.$(cat v)', outputs: {o: o}}]");
    run_shell_checked(project, "echo a > v; xpflow run w.yaml; echo b > v; xpflow run w.yaml");
    CHECK_STR(run_shell_checked(project, "ls results/w/t")->out, "o\no.b\n");
}

static TestProject *interrupt_task(int signal_number)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'echo epoch 9 > {out.o}; echo ready; sleep 600', outputs: {o: o}}]");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(logs_contain_text(project, "ready"));
    WAIT_UNTIL(strstr(run_shell(project, "xpflow log t")->out, "ready"));
    process_send_signal(run, signal_number);
    const CommandResult *command_result = process_wait(run);
    CHECK(command_result->status != 0);
    if (signal_number != SIGKILL)
        CHECK_CONTAINS(command_result->err, "its partial outputs are in .xpflow/logs/1/t.1.files/");
    CHECK(!project_has_file(project, "results/w/t/o"));
    return project;
}

TEST(an_interrupted_attempt_keeps_its_partial_outputs)
{
    CHECK_STR(read_project_file(interrupt_task(SIGINT), ".xpflow/logs/1/t.1.files/o"), "epoch 9\n");
    CHECK_STR(read_project_file(interrupt_task(SIGTERM), ".xpflow/logs/1/t.1.files/o"), "epoch 9\n");
}

TEST(the_next_writer_keeps_the_partial_outputs_of_a_killed_run)
{
    TestProject *project = interrupt_task(SIGKILL);
    run_shell_checked(project, "xpflow gc");
    CHECK_STR(read_project_file(project, ".xpflow/logs/1/t.1.files/o"), "epoch 9\n");
}

TEST(a_dangling_link_in_an_output_fails_with_its_target)
{
    static const char *const tasks[] = {
        "command: 'ln -s nowhere {out.o}', outputs: {o: o}",
        "command: 'ln -s nowhere {out.o}/latest', outputs: {o: o/}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++) {
        TestProject *project = create_workflow_project(test_format_string("tasks: [{id: t, %s}]", tasks[i]));
        CHECK_CONTAINS(get_instance_field(run_workflow_unchecked(project, ""), "t", "reason"),
                       "is a symbolic link to nowhere, which does not exist");
        CHECK_CONTAINS(run_shell_checked(project, "find .xpflow/logs -type l")->out, "t.1.files/o");
    }
}

TEST(names_that_are_not_utf8_survive)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, inputs: {i: 'in/*.txt'}, outputs: {d: d/},\n"
        "         command: 'mkdir -p {out.d}; cp {in.i} {out.d}; cp {in.i} {out.d}/..'}]");
    write_project_file(project, "in/caf\xe9.txt", "a\n");
    run_shell_checked(project, "xpflow run w.yaml && rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/d/caf\xe9.txt"), "a\n");
    CHECK_STR(read_result_file(project, "t/caf\xe9.txt"), "a\n");
    CHECK(!strstr(run_shell_checked(project, "xpflow why results/w/t/d")->out, "gone"));
}

TEST(an_empty_directory_output_written_in_the_project_names_the_placeholder)
{
    for (int observe = 0; observe < 2; observe++) {
        TestProject *project = create_workflow_project(
            test_format_string("tasks: [{id: t, observe: %s, outputs: {prepared: data/clean/},\n"
                               "         command: 'mkdir -p data/clean; echo 1 > data/clean/a'}]",
                               observe ? "true" : "false"));
        CHECK_CONTAINS(get_instance_field(run_workflow_unchecked(project, ""), "t", "reason"),
                       "must write to {out.prepared}");
    }
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'ls data > /dev/null', outputs: {o: data/}}]");
    write_project_file(project, "data/a", "1\n");
    CHECK_STR(run_workflow(project, ""), "t");
}

TEST(every_kind_of_edit_is_set_aside)
{
    static const char *const cases[][2] = {
        {"mv d/a d/renamed", "d/renamed"},  {"cp d/a d/b", "d/b"},     {"mkdir d/new", "d/new"},
        {"ln -s nowhere d/link", "d/link"}, {"ln -sf nowhere o", "o"}, {"echo mine > o.idx", "o.idx"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_workflow_project(
            "tasks: [{id: t, outputs: {d: d/, o: o},\n"
            "  command: 'echo a > {out.d}/a; cp v {out.d}/b; cp v {out.o}; cp v {out.o}.idx'}]");
        run_shell_checked(project, "echo 1 > v; xpflow run w.yaml && echo 2 > v && cd results/w/t && %s",
                          cases[i][0]);
        CHECK_CONTAINS(run_shell_checked(project, "xpflow run w.yaml")->err, "was edited");
        run_shell_checked(project, "ls -d .xpflow/edited/2/w/t/%s", cases[i][1]);
        CHECK_STR(run_shell_checked(project, "cd results/w/t; ls d; cat d/b o o.idx")->out,
                  "a\nb\n2\n2\n2\n");
    }
}
