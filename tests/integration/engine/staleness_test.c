/* A change reruns what it affects, and nothing else. */
#include "tests/integration/engine_support.h"

#include <sys/inotify.h>
#include <unistd.h>

static TestProject *create_counting_project(void)
{
    TestProject *project = create_workflow_project("tasks:\n"
                                                   "  - id: count\n"
                                                   "    command: wc -l < {in.text} > {out.lines}\n"
                                                   "    inputs: {text: in.txt}\n"
                                                   "    outputs: {lines: lines.txt}\n"
                                                   "  - id: twice\n"
                                                   "    command: cat {in.lines} {in.lines} > {out.both}\n"
                                                   "    inputs: {lines: count.lines}\n"
                                                   "    outputs: {both: both.txt}\n");
    write_project_file(project, "in.txt", "a\nb\n");
    CHECK_STR(run_workflow(project, ""), "count twice");
    return project;
}

TEST(a_second_run_executes_nothing)
{
    TestProject *project = create_counting_project();
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_STR(get_instances_by_state(command_result, "cached"), "count twice");
    CHECK_INT(json_integer_value(json_object_get(command_result->json, "run")), 2);
    CHECK_STR(read_result_file(project, "twice/both.txt"), "2\n2\n");
}

TEST(an_edit_that_keeps_size_and_mtime_reruns_the_task)
{
    TestProject *project = create_counting_project();
    run_shell_checked(
        project,
        "sleep 0.1; xpflow status w.yaml; cp -p in.txt old; printf 'abc\\n' > in.txt; touch -r old in.txt");
    CHECK_CONTAINS(get_workflow_status(project), "in.txt changed");
    CHECK_STR(run_workflow(project, ""), "count twice");
    CHECK_STR(read_result_file(project, "twice/both.txt"), "1\n1\n");
}

TEST(unchanged_output_keeps_its_dependants_cached)
{
    TestProject *project = create_counting_project();
    write_project_file(project, "in.txt", "c\nd\n");
    CHECK_CONTAINS(get_workflow_status(project), "maybe  twice");
    CHECK_STR(run_workflow(project, ""), "count");
}

TEST(changes_that_cannot_matter_run_nothing)
{
    TestProject *project = create_counting_project();
    run_shell_checked(project, "touch in.txt; echo notes > README.md");
    write_project_file(project, "w.yaml",
                       "# reordered, reformatted, and with other limits\n"
                       "tasks:\n"
                       "- {id: twice, outputs: {both: both.txt}, inputs: {lines: count.lines},\n"
                       "   command: 'cat {in.lines} {in.lines} > {out.both}', retries: 2, timeout: 1h}\n"
                       "- id: count\n"
                       "  cpus: 2\n"
                       "  memory: 10M\n"
                       "  outputs:\n"
                       "    lines: \"lines.txt\"\n"
                       "  inputs: {text: in.txt}\n"
                       "  command: \"wc -l < {in.text} > {out.lines}\"\n");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(a_moved_or_copied_project_runs_nothing)
{
    TestProject *project = test_project_new();
    write_project_file(project, "a/one/w.yaml",
                       "tasks: [{id: t, command: 'sh $PWD/s.sh > {out.x}; ls >/dev/null', outputs: {x: x}}]");
    write_project_file(project, "a/one/s.sh", "cat \"$PWD/data\"\n");
    write_project_file(project, "a/one/data", "1");
    run_shell_checked(
        project,
        "cd a/one && xpflow run w.yaml && cd ../.. && cp -r a/one copy && mv a/one moved && rmdir a");
    CHECK_STR(
        get_instances_by_state(run_shell_checked(project, "cd moved && xpflow run w.yaml --json"), "ran"),
        "");
    CHECK_STR(
        get_instances_by_state(run_shell_checked(project, "cd copy && xpflow run w.yaml --json"), "ran"), "");
    CHECK_STR(get_instances_by_state(
                  run_shell_checked(project, "cd copy && echo 2 > data && xpflow run w.yaml --json"), "ran"),
              "t");
}

TEST(reverting_restores_without_running)
{
    TestProject *project = create_workflow_project(
        "params: {k: A}\n"
        "tasks: [{id: t, command: 'echo {k} $(cat side.txt) > {out.x}', outputs: {x: x}}]");
    write_project_file(project, "side.txt", "main");
    run_shell_checked(
        project, "git init -q . && git add . && git -c user.name=t -c user.email=t@example.org commit -qm 1");
    CHECK_STR(run_workflow(project, ""), "t/A");
    CHECK_STR(run_workflow(project, "--set k=B"), "t/B");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/x"), "A main\n");

    run_shell_checked(project, "git checkout -qb other && echo other > side.txt && git -c user.name=t -c "
                               "user.email=t@example.org commit -qam 2");
    CHECK_STR(run_workflow(project, ""), "t/A");
    run_shell_checked(project, "git checkout -q -");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/x"), "A main\n");

    run_shell_checked(project, "rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/x"), "A main\n");
}

TEST(a_new_sweep_value_runs_only_its_instances_and_their_gathers)
{
    TestProject *project = create_workflow_project(
        "params: {a: 1, b: [x, y]}\n"
        "tasks:\n"
        "  - {id: make, command: 'echo {a}{b} > {out.x}', outputs: {x: x}}\n"
        "  - {id: use, command: 'wc -c {in.x} > {out.x}', inputs: {x: make.x}, outputs: {x: x}}\n"
        "  - {id: join, command: 'cat {in.x} > {out.x}', inputs: {x: make.x}, outputs: {x: x}, gather: b}\n");
    run_workflow(project, "");
    CHECK(project_has_file(project, "results/w/make/b=x/x"));
    CHECK_STR(run_workflow(project, "--set a=1,2"), "make/2,x make/2,y use/2,x use/2,y join/2");
    CHECK(project_has_file(project, "results/w/make/a=1,b=x/x") &&
          !project_has_file(project, "results/w/make/b=x"));
    CHECK_STR(run_workflow(project, "--set b=x,y,z"), "make/1,z use/1,z join/1");
    CHECK_STR(run_shell_checked(project, "ls results/w/make results/w/join")->out,
              "results/w/join:\nx\n\nresults/w/make:\nb=x\nb=y\nb=z\n");
    CHECK_STR(read_result_file(project, "join/x"), "1x\n1y\n1z\n");
}

TEST(uncached_and_failed_tasks_always_run)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: fresh, command: 'echo 1 > {out.x}', outputs: {x: x}, cache: false}\n"
        "  - {id: after, command: 'cp {in.x} {out.x}', inputs: {x: fresh.x}, outputs: {x: x}}\n"
        "  - {id: bad, command: 'echo >> tries; echo 1 > {out.x}; exit 3', outputs: {x: x}}\n");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "-k"), "ran"), "fresh after");
    const CommandResult *command_result = run_workflow_unchecked(project, "-k");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "fresh");
    CHECK_STR(get_instances_by_state(command_result, "failed"), "bad");
    CHECK_STR(read_project_file(project, "tries"), "\n\n");
}

TEST(force_replaces_a_result_permanently)
{
    TestProject *project = create_workflow_project(
        "params: {k: A}\n"
        "tasks:\n"
        "  - {id: dice, command: 'echo {k} $(date +%N) > {out.x}', outputs: {x: x}}\n"
        "  - {id: after, command: 'cp {in.x} {out.x}', inputs: {x: dice.x}, outputs: {x: x}}\n");
    run_workflow(project, "");
    run_shell_checked(project, "cp w.yaml twin.yaml && xpflow run twin.yaml");
    const char *bad = read_result_file(project, "after/x");
    CHECK_STR(run_workflow(project, "--force dice"), "dice/A after/A");
    const char *good = read_result_file(project, "after/x");
    CHECK(!g_str_equal(bad, good));
    run_workflow(project, "--set k=B");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "after/x"), good);
    CHECK_STR(run_shell_checked(project, "xpflow run twin.yaml && cat results/twin/after/x")->out, good);
}

TEST(a_second_status_reads_no_data)
{
    TestProject *project = create_counting_project();
    run_shell_checked(project, "echo more >> in.txt; sleep 0.1; xpflow status w.yaml");
    int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    CHECK(inotify_add_watch(watcher, get_project_path(project, "in.txt"), IN_OPEN) >= 0);
    CHECK(inotify_add_watch(watcher, get_project_path(project, "results/w/twice/both.txt"), IN_OPEN) >= 0);
    CHECK_CONTAINS(get_workflow_status(project), "in.txt changed");
    char events[256];
    CHECK_INT(read(watcher, events, sizeof events), -1);
    read_project_file(project, "in.txt");
    CHECK(read(watcher, events, sizeof events) > 0);
    close(watcher);
}

static void check_edit_while_running(const char *inputs)
{
    TestProject *project = create_workflow_project(
        test_format_string("tasks: [{id: t, command: 'cp in.txt {out.x}; while "
                           "[ ! -e go ]; do touch started; sleep 0.01; done', outputs: {x: x}%s}]",
                           inputs));
    write_project_file(project, "in.txt", "old");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, "started"));
    write_project_file(project, "in.txt", "new");
    write_project_file(project, "go", "");
    const CommandResult *command_result = process_wait(run);
    CHECK_INT(command_result->status, 0);
    CHECK_CONTAINS(command_result->err, "in.txt changed while the task ran");
    CHECK_STR(read_result_file(project, "t/x"), "new");
    write_project_file(project, "in.txt", "old");
    CHECK_STR(run_workflow(project, ""), "t");
    CHECK_STR(read_result_file(project, "t/x"), "old");
}

TEST(a_file_edited_while_the_task_runs_is_not_cached_under_the_wrong_content)
{
    check_edit_while_running(", inputs: {x: in.txt}");
    check_edit_while_running("");
}

TEST(an_input_edited_and_reverted_while_the_task_runs_is_detected)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - id: t\n"
        "    command: await() { until [ -e $1 ]; do sleep 0.01; done; };\n"
        "      touch started; await edited; cp {in.x} {out.x}; touch copied; await restored\n"
        "    inputs: {x: in.txt}\n"
        "    outputs: {x: x}\n");
    write_project_file(project, "in.txt", "old");
    Process *run = start_shell(project, "exec xpflow run w.yaml");
    WAIT_UNTIL(project_has_file(project, "started"));
    run_shell_checked(project, "cp -p in.txt saved; printf new > in.txt; touch edited");
    WAIT_UNTIL(project_has_file(project, "copied"));
    run_shell_checked(project, "cp -p saved in.txt; touch restored");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(read_result_file(project, "t/x"), "old");
}

TEST(directory_and_glob_inputs_are_keyed_on_their_contents)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: tree, command: 'cp -r {in.d}/. {out.d}', inputs: {d: data}, outputs: {d: copy/}}\n"
        "  - {id: list, command: 'cd {in.d} && find . -type f | sort > $OLDPWD/{out.x}', inputs: {d: "
        "tree.d}, outputs: {x: x}}\n"
        "  - {id: some, command: 'cat {in.f} > {out.x}', inputs: {f: 'data/**/*.txt'}, outputs: {x: x}}\n");
    write_project_file(project, "data/a.txt", "a");
    write_project_file(project, "data/deep/er/b.txt", "b");
    CHECK_STR(run_workflow(project, ""), "tree list some");
    write_project_file(project, "data/deep/c.csv", "c");
    CHECK_STR(run_workflow(project, ""), "tree list");
    CHECK_STR(read_result_file(project, "list/x"), "./a.txt\n./deep/c.csv\n./deep/er/b.txt\n");
    write_project_file(project, "data/deep/er/b.txt", "B");
    CHECK_STR(run_workflow(project, ""), "tree list some");
    CHECK_STR(read_result_file(project, "some/x"), "aB");
    run_shell_checked(project, "rm results/w/tree/copy/a.txt");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "tree/copy/a.txt"), "a");
}

TEST(an_external_input_is_keyed_on_content_not_path)
{
    TestProject *elsewhere = test_project_new();
    write_project_file(elsewhere, "one/data.csv", "1\n");
    write_project_file(elsewhere, "two/data.csv", "1\n");
    TestProject *project =
        create_workflow_project("params: {data: }\n"
                                "tasks: [{id: t, command: 'cat {in.d} $(realpath {in.d}) > {out.x}', inputs: "
                                "{d: '{data}'}, outputs: {x: x}}]");
    CHECK(*run_workflow(project, test_format_string("--set data=%s/one/data.csv", elsewhere->root)));
    run_shell_checked(elsewhere, "rm -r one");
    CHECK_STR(run_workflow(project, test_format_string("--set data=%s/two/data.csv", elsewhere->root)), "");
}

TEST(status_explains_each_kind_of_change)
{
    const char *workflow = "tasks: [{id: t, command: '%s > {out.x}', env: {MODE: %s}, outputs: {x: x}}]";
    TestProject *project = create_workflow_project(test_format_string(workflow, "echo 1", "fast"));
    CHECK_CONTAINS(get_workflow_status(project), "no result yet");
    run_workflow(project, "");
    CHECK_STR(get_workflow_status(project), "Nothing to run: 1 cached.\n");
    write_project_file(project, "w.yaml", test_format_string(workflow, "echo 2", "fast"));
    CHECK_CONTAINS(get_workflow_status(project), "the command changed");
    write_project_file(project, "w.yaml", test_format_string(workflow, "echo 1", "slow"));
    CHECK_STR(get_instance_field(run_shell_checked(project, "xpflow status w.yaml --json"), "t", "reason"),
              "the environment variable 'MODE' changed from fast to slow");
}

TEST(equal_actions_run_once_but_effects_are_not_shared)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: a, command: 'echo >> made; sleep 0.1; echo 1 > {out.x}', outputs: {x: x}}\n"
        "  - {id: b, command: 'echo >> made; sleep 0.1; echo 1 > {out.x}', outputs: {x: x}}\n"
        "  - {id: c, command: 'echo >> effects'}\n"
        "  - {id: d, command: 'echo >> effects'}\n");
    /* Lookups run in parallel, so either of the equal instances may be the one that starts. */
    const CommandResult *command_result = run_workflow_unchecked(project, "-j 4");
    bool b_is_cached = g_str_equal(get_instances_by_state(command_result, "cached"), "b");
    CHECK_STR(get_instances_by_state(command_result, "ran"), b_is_cached ? "a c d" : "b c d");
    CHECK_STR(get_instances_by_state(command_result, "cached"), b_is_cached ? "b" : "a");
    CHECK_STR(read_result_file(project, "a/x"), "1\n");
    CHECK_STR(read_project_file(project, "made"), "\n");
    CHECK_STR(read_project_file(project, "effects"), "\n\n");
    CHECK_STR(read_result_file(project, "b/x"), "1\n");
}

TEST(unpublished_outputs_are_stored_once_and_still_reach_dependants)
{
    TestProject *project = create_workflow_project(
        "params: {n: 1}\n"
        "tasks:\n"
        "  - {id: big, command: 'seq 30000 > {out.x}', outputs: {x: x}, publish: false}\n"
        "  - {id: use, command: 'tail -n {n} {in.x} > {out.x}; echo spoilt > {in.x}', inputs: "
        "{x: big.x}, outputs: {x: x}}\n");
    CHECK_STR(run_workflow(project, ""), "big use/1");
    CHECK_STR(run_shell_checked(project,
                                "find results .xpflow -name '*sqlite*' -o -size +150k -print | cut -d/ -f2")
                  ->out,
              "store\n");
    CHECK_STR(run_workflow(project, "--set n=2"), "use/2");
    CHECK_STR(read_result_file(project, "use/x"), "29999\n30000\n");
}
