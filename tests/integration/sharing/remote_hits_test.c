#include "tests/integration/sharing/sharing_support.h"

#include "support/json_read.h"

#include <signal.h>

static const char pipeline[] =
    "params: {n: [1, 2]}\n"
    "tasks:\n"
    "- {id: prepare, command: 'cat {in.data} {in.data} > {out.o}', inputs: {data: data.txt}, outputs: {o: o},"
    " publish: false}\n"
    "- {id: fit, command: '. ./module.sh; echo $SCALE {n} | cat - {in.rows} > {out.o}', inputs: {rows: "
    "prepare.o},"
    " outputs: {o: o}}\n"
    "- {id: other, command: 'mkdir -p {out.o}/empty; echo x > {out.o}/x; chmod +x {out.o}/x', outputs: {o: "
    "d/}}\n";

static TestProject *create_pushed_pipeline(void)
{
    TestProject *project = create_workflow_project(pipeline);
    write_project_file(project, "data.txt", "row\n");
    write_project_file(project, "module.sh", "SCALE=10\n");
    CHECK_STR(run_workflow(project, "--push"), "prepare fit/1 fit/2 other");
    return project;
}

static void check_clone_runs_only_changed_tasks(void)
{
    TestProject *producer = create_pushed_pipeline(), *clone = clone_project(producer);
    CHECK_STR(get_instance_field(run_verb(clone, "status", ""), "fit", "reason_code"), "pullable");
    CHECK(!project_has_file(clone, "results"));
    CHECK_INT(get_json_count(run_verb(clone, "run", ""), "cached"), 4);
    run_shell_checked(clone, "diff -r results %s/results && test -x results/w/other/d/x", producer->root);
    write_project_file(clone, "module.sh", "SCALE=20\n");
    CHECK_STR(run_workflow(clone, ""), "fit/1 fit/2");
    CHECK_STR(read_result_file(clone, "fit/n=2/o"), "20 2\nrow\nrow\n");
}

TEST(a_clone_executes_nothing_with_a_directory)
{
    create_remote_directory();
    check_clone_runs_only_changed_tasks();
}

TEST(a_clone_executes_nothing_with_a_cache_server)
{
    TestServer *server = start_cache_server();
    check_clone_runs_only_changed_tasks();
    stop_test_server(server, SIGTERM);
}

TEST(a_clone_executes_nothing_with_s3_that_throttles)
{
    start_mock_s3("slow-down");
    check_clone_runs_only_changed_tasks();
}

TEST(only_push_writes_to_the_cache_that_the_workflow_names)
{
    TestProject *remote = test_project_new();
    TestProject *project = create_workflow_project(test_format_string(
        "remote_cache: %s\ntasks: [{id: a, command: 'echo a > {out.o}', outputs: {o: o}}]", remote->root));
    run_workflow(project, "");
    CHECK_STR(run_shell_checked(remote, "ls -A")->out, "");
    CHECK_INT(get_json_count(run_verb(project, "push", ""), "pushed"), 1);
    CHECK_INT(get_json_count(run_verb(project, "push", ""), "present"), 1);
    CHECK_STR(run_workflow(clone_project(project), ""), "");
    CHECK_STR(run_workflow(clone_project(project), "--remote-cache none"), "a");
}

TEST(status_names_the_file_that_differs_from_the_remote_entry)
{
    create_remote_directory();
    TestProject *clone = clone_project(create_pushed_pipeline());
    write_project_file(clone, "module.sh", "SCALE=20\n");
    const CommandResult *status = run_verb(clone, "status", "");
    CHECK_STR(get_instance_field(status, "fit", "reason"),
              "the remote cache has a result, but module.sh changed");
    CHECK_STR(get_instance_field(status, "fit", "reason_path"), "module.sh");
    const CommandResult *pull = run_verb(clone, "pull", "");
    CHECK_STR(get_instances_by_state(pull, "cached"), "prepare other");
    CHECK_CONTAINS(pull->err, "fit/n=1 is not pulled: the remote cache has a result, but module.sh changed");
    CHECK(!project_has_file(clone, "results/w/fit"));
}

TEST(each_version_of_an_undeclared_file_has_its_own_entry)
{
    create_remote_directory();
    TestProject *producer = create_pushed_pipeline(), *old_clone = clone_project(producer);
    write_project_file(producer, "module.sh", "SCALE=20\n");
    run_workflow(producer, "--push");
    CHECK_STR(run_workflow(old_clone, ""), "");
    CHECK_STR(read_result_file(old_clone, "fit/n=1/o"), "10 1\nrow\nrow\n");
}

TEST(an_unpublished_output_is_downloaded_only_when_a_task_needs_it)
{
    TestProject *remote = create_remote_directory();
    TestProject *clone = clone_project(create_pushed_pipeline());
    run_verb(clone, "pull", "");
    CHECK_STR(run_shell(clone, "grep -rlzx 'row.row.' .xpflow/store")->out, "");
    g_unsetenv("XPFLOW_REMOTE_CACHE");
    run_shell_checked(clone, "xpflow verify && xpflow gc --all && mv %s/cas %s/away", remote->root,
                      remote->root);
    CHECK_STR(run_workflow(clone, ""), "");
    run_shell_checked(remote, "mv away cas");
    write_project_file(clone, "module.sh", "SCALE=20\n");
    CHECK_STR(run_workflow(clone, ""), "fit/1 fit/2");
    CHECK_CONTAINS(run_shell(clone, "grep -rlzx 'row.row.' .xpflow/store")->out, ".xpflow/store/");
}

TEST(a_deferred_output_that_has_vanished_is_computed_again)
{
    TestProject *remote = create_remote_directory();
    TestProject *clone = clone_project(create_pushed_pipeline());
    run_verb(clone, "pull", "");
    run_shell_checked(remote, "rm cas/*");
    write_project_file(clone, "module.sh", "SCALE=20\n");
    const CommandResult *run = run_verb(clone, "run", "");
    CHECK_STR(get_instances_by_state(run, "ran"), "prepare fit/1 fit/2");
    CHECK_INT(count_occurrences(run->err, "note: remote cache"), 1);
    CHECK_STR(read_result_file(clone, "fit/n=2/o"), "20 2\nrow\nrow\n");
}

TEST(late_params_come_from_remote_hits)
{
    create_remote_directory();
    TestProject *producer = create_workflow_project(
        "params: {name: {from: list.o}}\n"
        "tasks:\n"
        "- {id: list, command: 'seq 2 > {out.o}', outputs: {o: o.txt}, publish: false}\n"
        "- {id: use, command: 'echo {name} > {out.o}', outputs: {o: o}}\n");
    run_workflow(producer, "--push");
    CHECK_STR(get_instances_by_state(run_verb(clone_project(producer), "status", ""), "cached"),
              "list use/1 use/2");
    CHECK_STR(get_instances_by_state(run_verb(clone_project(producer), "run", ""), "cached"),
              "list use/1 use/2");
}

TEST(a_side_output_travels_with_its_writer)
{
    create_remote_directory();
    TestProject *producer = create_workflow_project(
        "tasks:\n"
        "- {id: train, command: 'mkdir -p m; echo weights > m/model.pt; echo > {out.o}', outputs: {o: o}}\n"
        "- {id: test, command: 'cat m/model.pt suffix > {out.o}', outputs: {o: o}, deps: [train]}\n");
    write_project_file(producer, "suffix", "1\n");
    TestProject *clone = clone_project(producer), *edited_clone = clone_project(producer);
    run_workflow(producer, "--push");
    CHECK_STR(get_instances_by_state(run_verb(clone, "status", ""), "cached"), "train test");
    CHECK_STR(run_workflow(clone, ""), "");
    CHECK_STR(read_project_file(clone, "m/model.pt"), "weights\n");
    write_project_file(edited_clone, "suffix", "2\n");
    CHECK_STR(run_workflow(edited_clone, ""), "test");
    CHECK_STR(read_result_file(edited_clone, "test/o"), "weights\n2\n");
}

TEST(a_sweep_with_a_shared_log_directory_hits_in_any_order)
{
    create_remote_directory();
    TestProject *producer = create_workflow_project(
        "params: {n: [1, 2, 3]}\n"
        "tasks: [{id: a, command: '. ./v.sh; test -d logs || mkdir logs; ls logs >/dev/null;"
        " test -e logs/{n} || :; echo > logs/{n}; echo {n} $V > {out.o}', outputs: {o: o}}]");
    write_project_file(producer, "v.sh", "V=1\n");
    TestProject *clone = clone_project(producer);
    run_workflow(producer, "-j 1");
    write_project_file(producer, "v.sh", "V=2\n");
    write_project_file(clone, "v.sh", "V=2\n");
    run_workflow(producer, "-j 1 --push");
    CHECK_STR(run_workflow(clone, "a/n=3"), "");
    CHECK_STR(run_workflow(clone, ""), "");
    CHECK_STR(run_workflow(clone, "--remote-cache none"), "");
}

TEST(a_file_that_the_task_updates_in_place_must_match_too)
{
    create_remote_directory();
    TestProject *producer = create_workflow_project(
        "tasks: [{id: a, command: 'cat state > {out.o}; echo more >> state', outputs: {o: o}}]");
    write_project_file(producer, "state", "first\n");
    run_workflow(producer, "--push");
    TestProject *clone = clone_project(producer);
    write_project_file(clone, "state", "second\n");
    CHECK_STR(run_workflow(clone, ""), "a");
    CHECK_STR(read_result_file(clone, "a/o"), "second\n");
}

static TestProject *create_environment(const char *version)
{
    TestProject *prefix = test_project_new();
    write_project_file(prefix, "pyvenv.cfg", "");
    write_project_file(prefix, "bin/tool",
                       "#!/bin/sh\ncat \"${0%/bin/*}/lib/site-packages/numbers/core.py\"\n");
    write_project_file(prefix, "lib/site-packages/numbers/core.py", version);
    write_project_file(prefix, test_format_string("lib/site-packages/numbers-%s.dist-info/METADATA", version),
                       test_format_string("Name: numbers\nVersion: %s\n", version));
    write_project_file(prefix, test_format_string("lib/site-packages/numbers-%s.dist-info/RECORD", version),
                       "numbers/core.py,,\n");
    run_shell_checked(prefix, "chmod +x bin/tool");
    return prefix;
}

static const CommandResult *run_in_environment(const TestProject *project, const TestProject *prefix,
                                               const char *arguments)
{
    return run_shell_checked(project, "PATH=%s/bin:$PATH xpflow %s --json", prefix->root, arguments);
}

TEST(software_must_match_relative_to_its_prefix_unless_it_is_ignored)
{
    create_remote_directory();
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'tool | cat - data > {out.o}', outputs: {o: o}}]");
    write_project_file(producer, "data", "");
    run_in_environment(producer, create_environment("1.0"), "run w.yaml --push");
    CHECK_INT(
        get_json_count(run_in_environment(clone_project(producer), create_environment("1.0"), "run w.yaml"),
                       "cached"),
        1);
    TestProject *clone = clone_project(producer), *prefix = create_environment("2.0");
    const char *reason =
        get_instance_field(run_in_environment(clone, prefix, "status w.yaml"), "a", "reason");
    CHECK_CONTAINS(reason, "the remote cache has a result, but numbers 1.0 -> 2.0");
    write_project_file(clone, "data", "edited");
    CHECK_INT(get_json_count(run_in_environment(clone, prefix, "pull w.yaml --ignore-software"), "cached"),
              0);
    write_project_file(clone, "data", "");
    run_in_environment(clone, prefix, "pull w.yaml --ignore-software");
    CHECK_INT(get_json_count(run_in_environment(clone, prefix, "run w.yaml"), "cached"), 1);
    CHECK_CONTAINS(run_shell_checked(clone, "xpflow why results/w/a/o")->out,
                   "with --ignore-software, although");
    CHECK_INT(get_json_count(run_in_environment(clone, prefix, "push w.yaml"), "withheld"), 1);
}

TEST(two_virtual_environments_match_although_each_names_its_own_prefix)
{
    create_remote_directory();
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'python3 -c pass > {out.o}', outputs: {o: o}}]");
    TestProject *prefixes[] = {test_project_new(), test_project_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        run_shell_checked(prefixes[i], "python3 -m venv --without-pip .");
    run_in_environment(producer, prefixes[0], "run w.yaml --push");
    CHECK_INT(
        get_json_count(run_in_environment(clone_project(producer), prefixes[1], "run w.yaml"), "cached"), 1);
    run_shell_checked(prefixes[1], "echo 'include-system-site-packages = true' >> pyvenv.cfg");
    CHECK_INT(get_json_count(run_in_environment(clone_project(producer), prefixes[1], "run w.yaml"), "ran"),
              1);
}

TEST(why_names_the_commit_user_and_host_of_a_pulled_result)
{
    create_remote_directory();
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'echo > {out.o}', outputs: {o: o}}]");
    const char *git = "git -c user.name=test -c user.email=test@example.com";
    const char *commit =
        run_shell_checked(producer, "git init -q && git add . && %s commit -qm 1 && git rev-parse HEAD", git)
            ->out;
    run_workflow(producer, "--push");
    TestProject *clone = clone_project(producer);
    run_shell_checked(clone, "%s commit -qm 2 --allow-empty", git);
    run_verb(clone, "pull", "");
    const json_t *why = run_shell_checked(clone, "xpflow why results/w/a/o --json")->json;
    CHECK_STR(json_get_string_field(why, "commit"), test_format_string("%.40s", commit));
    CHECK_STR(json_get_string_field(why, "user"), g_get_user_name());
    CHECK_STR(json_get_string_field(why, "host"), g_get_host_name());
    CHECK_CONTAINS(
        run_shell_checked(clone, "xpflow why results/w/a/o")->out,
        test_format_string("Made by %s on %s, commit %.10s", g_get_user_name(), g_get_host_name(), commit));
}

TEST(reproduce_takes_nothing_from_the_remote_cache)
{
    create_remote_directory();
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'date +%N > {out.o}', outputs: {o: o}}]");
    run_workflow(producer, "--push");
    TestProject *clone = clone_project(producer);
    run_verb(clone, "pull", "");
    CHECK_INT(get_json_count(run_shell(clone, "xpflow reproduce last --json -o %s", test_project_new()->root),
                             "different"),
              1);
}

TEST(a_forced_push_replaces_the_entry_for_everyone)
{
    create_remote_directory();
    TestProject *producer = create_workflow_project(
        "ignore: [hidden]\ntasks: [{id: a, command: 'cat hidden > {out.o}', outputs: {o: o}}]");
    write_project_file(producer, "hidden", "bad");
    run_workflow(producer, "--push");
    TestProject *early_clone = clone_project(producer), *late_clone = clone_project(producer);
    run_verb(early_clone, "pull", "");
    write_project_file(producer, "hidden", "good");
    CHECK_STR(run_workflow(producer, "--force a --push"), "a");
    CHECK_INT(get_json_count(run_verb(early_clone, "push", ""), "differing"), 1);
    CHECK_STR(run_workflow(late_clone, ""), "");
    CHECK_STR(read_result_file(late_clone, "a/o"), "good");
    run_verb(early_clone, "pull", "");
    CHECK_STR(run_workflow(early_clone, ""), "");
    CHECK_STR(read_result_file(early_clone, "a/o"), "good");
}
