/* What must hold wherever tasks run. Each scenario runs here and then on two workers, unless
 * XPFLOW_TEST_EXECUTOR gives the options of `xpflow run` for one executor, such as "--executor slurm".
 * Tasks use only sh and coreutils, and share no directory with the test. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static void run_on_each_executor(void (*scenario)(const char *on))
{
    if (g_getenv("XPFLOW_TEST_EXECUTOR")) {
        scenario(test_format_string("%s", g_getenv("XPFLOW_TEST_EXECUTOR")));
        return;
    }
    scenario("-j 2");
    TestWorker *first = worker_start(""), *second = worker_start("");
    scenario(format_worker_options(first, second));
    process_send_signal(second->process, SIGINT);
    worker_stop(first, SIGTERM);
    CHECK_INT(process_wait(second->process)->status, 0);
}

#define SCENARIO(name) \
    static void name##_on(const char *on); \
    TEST(name) \
    { \
        run_on_each_executor(name##_on); \
    } \
    static void name##_on(const char *on)

SCENARIO(a_sweep_gives_the_results_and_cache_of_a_local_run)
{
    TestProject *project =
        create_workflow_project("params: {n: [1, 2, 3]}\n"
                                "tasks:\n"
                                "  - {id: part, command: 'head -n {n} {in.text} > {out.o}',\n"
                                "     inputs: {text: data/in.txt}, outputs: {o: o.txt}}\n"
                                "  - {id: all, command: 'cat {in.parts} {in.parts.index} > {out.o}',\n"
                                "     inputs: {parts: part.o}, gather: [n], outputs: {o: o.txt}}\n"
                                "  - {id: made, builtin: synthesize, with: {users: 50, items: 200}}\n"
                                "  - {id: clean, builtin: preprocess, inputs: {ratings: made.ratings}}\n");
    write_project_file(project, "data/in.txt", "a\nb\nc\n");
    CHECK_STR(run_workflow(project, on), "part/1 part/2 part/3 all made clean");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project,
                      "mv results first && rm -r .xpflow && xpflow run w.yaml && diff -r first results");
}

SCENARIO(directories_executables_and_large_files_are_preserved)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: copy, command: 'cp -r {in.tree}/. {out.d}', inputs: {tree: tree/}, outputs: {d: d/}}\n"
        "  - {id: use, command: '{in.d}/tool > {out.o}', inputs: {d: copy.d}, outputs: {o: sub/o.txt}}\n");
    write_project_file(project, "tree/tool", "#!/bin/sh\necho worked\n");
    run_shell_checked(
        project, "chmod +x tree/tool && mkdir tree/empty && : > 'tree/no bytes' && seq 200000 > tree/large");
    CHECK_STR(run_workflow(project, on), "copy use");
    run_shell_checked(project, "diff -r tree results/w/copy/d && test -x results/w/copy/d/tool");
    CHECK_STR(read_result_file(project, "use/sub/o.txt"), "worked\n");
}

SCENARIO(undeclared_files_are_available_and_traced)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: script, command: './run.sh > {out.o}', outputs: {o: o}}\n"
                                "  - {id: list, command: 'cat data/* > {out.o}', outputs: {o: o}}\n"
                                "  - {id: probe, command: 'cat extra > {out.o} || true', outputs: {o: o}}\n");
    write_project_file(project, "run.sh", "#!/bin/sh\n. lib/../lib/words.sh\necho $word\n");
    write_project_file(project, "lib/words.sh", "word=one\n");
    write_project_file(project, "data/a", "a\n");
    write_project_file(project, ".gitignore", "data/\n");
    run_shell_checked(project, "chmod +x run.sh && git init -q .");
    CHECK_STR(run_workflow(project, on), "script list probe");
    write_project_file(project, "notes.txt", "unrelated\n");
    CHECK_STR(run_workflow(project, on), "");
    run_shell_checked(project,
                      "echo word=two > lib/words.sh; mv data/a data/b; echo c > data/c; echo here > extra");
    CHECK_STR(run_workflow(project, on), "script list probe");
    CHECK_STR(read_result_file(project, "script/o"), "two\n");
    CHECK_STR(read_result_file(project, "list/o"), "a\nc\n");
    CHECK_STR(read_result_file(project, "probe/o"), "here\n");
}

SCENARIO(files_written_without_outputs_reach_dependants)
{
    TestProject *project = create_workflow_project(
        "params: {n: [1, 2, 3]}\n"
        "tasks:\n"
        "  - {id: before, command: 'echo out/* > before.txt'}\n"
        "  - {id: make, command: 'mkdir -p out; echo {n} > out/{n}', deps: [before]}\n"
        "  - {id: join, command: 'cat out/* > all.txt', deps: [make], gather: [n]}\n");
    CHECK_STR(run_workflow(project, on), "before make/1 make/2 make/3 join");
    CHECK_STR(read_project_file(project, "all.txt"), "1\n2\n3\n");
    CHECK_STR(run_workflow(project, on), "before");
    run_shell_checked(project, "rm out/2");
    CHECK_CONTAINS(run_workflow(project, on), "make/2");
    CHECK_STR(read_project_file(project, "out/2"), "2\n");
}

SCENARIO(appends_moves_and_removals_reach_the_project)
{
    TestProject *project = create_workflow_project(
        "params: {n: {range: [1, 6]}}\n"
        "tasks:\n"
        "  - {id: note, command: 'echo {n} >> log; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: tidy, command: 'mv old new; mv loose kept/; rm -r junk'}\n");
    run_shell_checked(project, "echo 0 > log; mkdir -p old/in kept junk; echo a > old/in/a; echo b > kept/b; "
                               "echo c > loose; echo d > junk/d");
    run_workflow(project, on);
    CHECK_STR(run_shell_checked(project, "sort log | tr -d '\\n'")->out, "0123456");
    CHECK_STR(run_shell_checked(project, "cat new/in/a kept/b kept/loose")->out, "a\nb\nc\n");
    CHECK(!project_has_file(project, "old") && !project_has_file(project, "junk") &&
          !project_has_file(project, "loose"));
}

SCENARIO(a_failure_is_the_tasks_own_and_can_be_inspected)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: bad, command: 'echo half > {out.o}; echo why >&2; exit 3', outputs: {o: o}}\n"
        "  - {id: after, command: 'cp {in.i} {out.o}', inputs: {i: bad.o}, outputs: {o: o}}\n"
        "  - {id: forgets, command: 'true', outputs: {o: o}}\n"
        "  - {id: slow, command: 'sleep 600', timeout: 200ms}\n"
        "  - {id: second-try, command: 'test -e tried || ! touch tried', retries: 1}\n");
    const CommandResult *command_result =
        run_workflow_unchecked(project, test_format_string("--keep-going %s", on));
    CHECK_INT(command_result->status, 1);
    CHECK_STR(get_instances_by_state(command_result, "failed"), "bad forgets slow");
    CHECK_STR(get_instances_by_state(command_result, "skipped"), "after");
    CHECK_STR(get_instance_field(command_result, "bad", "reason"), "exit status 3");
    CHECK_CONTAINS(get_instance_field(command_result, "forgets", "reason"), "did not write its output");
    CHECK_CONTAINS(get_instance_field(command_result, "slow", "reason"), "timed out");
    CHECK_STR(run_shell_checked(project, "grep -rh -e why -e half .xpflow/logs | sort")->out, "half\nwhy\n");
}

SCENARIO(logs_are_live_and_an_interrupt_ends_the_run)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: long, command: 'echo begun; echo > {out.o}; sleep 600', outputs: {o: o}}]");
    Process *run = start_shell(project, "exec xpflow run w.yaml %s", on);
    WAIT_UNTIL(logs_contain_text(project, "begun"));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK(!project_has_file(project, "results/w/long/o"));
}

SCENARIO(long_logs_arrive_complete)
{
    TestProject *project = create_workflow_project("tasks: [{id: loud, command: 'seq 150000; seq 5 >&2'}]");
    run_workflow(project, on);
    run_shell_checked(project, "seq 150000 | cmp - $(find .xpflow/logs -name '*.out') && "
                               "seq 5 | cmp - $(find .xpflow/logs -name '*.err')");
}

SCENARIO(only_the_task_that_names_a_secret_sees_it)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: trusted, command: 'echo $KEY; printf $KEY | wc -c > {out.o}', secrets: [KEY], outputs: {o: "
        "o}}\n"
        "  - {id: other, command: 'env > {out.o}', env: {GREETING: it''s me}, outputs: {o: o}}\n");
    run_shell_checked(project, "KEY=open-sesame xpflow run w.yaml %s", on);
    CHECK_STR(read_result_file(project, "trusted/o"), "11\n");
    CHECK_CONTAINS(read_result_file(project, "other/o"), "GREETING=it");
    CHECK_INT(run_shell(project, "grep -r -e open-sesame -e XPFLOW_TOKEN .xpflow/logs .xpflow/store results")
                  ->status,
              1);
}

SCENARIO(an_untraced_task_still_has_the_project)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: blind, command: 'cat data/* > {out.o}', observe: false, outputs: {o: o}}\n"
        "  - {id: writer, command: 'cat results/w/blind/o > copy', observe: false, deps: [blind]}\n");
    write_project_file(project, "data/a", "a\n");
    run_workflow(project, on);
    write_project_file(project, "data/a", "b\n");
    CHECK_STR(run_workflow(project, on), "blind writer");
    CHECK_STR(read_project_file(project, "copy"), "b\n");
}

SCENARIO(symlinks_resolve_as_they_do_locally)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: read, command: 'cat shortcut/a data/up/data/a > {out.o}', outputs: {o: o}}\n"
        "  - {id: link, command: 'ln -s $PWD/data/b {out.o}', outputs: {o: o}}\n");
    run_shell_checked(project,
                      "mkdir data; echo a > data/a; echo b > data/b; ln -s data shortcut; ln -s .. data/up");
    run_workflow(project, on);
    CHECK_STR(read_result_file(project, "read/o"), "a\na\n");
    CHECK_STR(read_result_file(project, "link/o"), "b\n");
}

SCENARIO(a_task_that_fits_no_executor_is_reported_immediately)
{
    TestProject *project = create_workflow_project("tasks: [{id: greedy, command: 'true', gpus: 200}]");
    const CommandResult *command_result = run_workflow_unchecked(project, on);
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "task 'greedy' cannot run");
}
