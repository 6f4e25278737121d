/* What travels to a worker, what stays there, and what a remote result is taken to depend on. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(inputs_and_source_are_uploaded_once_and_unused_files_never)
{
    TestWorker *worker = worker_start("-j 3"), *counted = worker_start_fault_proxy(worker, "none");
    TestProject *project = create_workflow_project(
        "params: {n: {range: [1, 6]}}\n"
        "tasks: [{id: t, command: 'echo {n} data/* > {out.o}; cat {in.i} data/read small | cksum',"
        " inputs: {i: declared}, outputs: {o: o}}]");
    run_shell_checked(project,
                      "mkdir data; seq 100000 > declared; seq 100001 > data/read; seq 100002 > data/unused; "
                      "seq 9 > small; echo KEY=never-sent > .env");
    run_workflow(project, format_worker_options(counted, NULL));
    CHECK_STR(read_result_file(project, "t/n=6/o"), "6 data/read data/unused\n");
    const char *first = process_read_stderr(counted->process);
    CHECK_INT(count_occurrences(first, "PUT /v1/blobs/"), 2);
    run_workflow(project, test_format_string("--force t %s", format_worker_options(counted, NULL)));
    CHECK_INT(count_occurrences(process_read_stderr(counted->process) + strlen(first), " /v1/blobs"), 0);
    CHECK_INT(run_shell(worker->home, "grep -rx -e KEY=never-sent -e 100002 .")->status, 1);
    worker_stop(worker, SIGTERM);
}

TEST(a_directory_output_of_many_files_is_downloaded_completely)
{
    TestWorker *worker = worker_start("");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'sleep 1; cd {out.d}; seq 300 | split -l 1; seq "
                                "99999 > z', outputs: {d: d/}}]");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(run_shell_checked(project, "cat results/w/t/d/* | wc -l")->out, "100299\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_short_task_with_a_small_input_takes_one_request)
{
    TestWorker *proxy = worker_start_fault_proxy(worker_start(""), "none");
    TestProject *project = create_workflow_project(
        "params: {n: {range: [1, 20]}}\n"
        "tasks: [{id: t, command: 'cp {in.i} {out.o}', inputs: {i: 'in/{n}'}, outputs: {o: o}}]");
    run_shell_checked(project, "mkdir in; for n in $(seq 20); do echo $n > in/$n; done");
    run_workflow(project, format_worker_options(proxy, NULL));
    CHECK_INT(count_occurrences(process_read_stderr(proxy->process), "PUT /v1/attempts/"), 20);
    int poll_count = count_occurrences(process_read_stderr(proxy->process), "/follow");
    CHECK_THAT(poll_count < 10, "%d further requests", poll_count);
}

TEST(a_task_is_assigned_to_the_worker_with_its_large_input)
{
    TestWorker *roomy = worker_start("-j 4"), *holder = worker_start("");
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: a, command: 'sort {in.i} > {out.o}', inputs: {i: large}, outputs: {o: o}}\n"
        "  - {id: b, command: 'tac {in.i} > {out.o}', inputs: {i: large}, outputs: {o: o}}\n"
        "  - {id: c, command: 'wc {in.i} > {out.o}', inputs: {i: b.o}, outputs: {o: o}}\n");
    run_shell_checked(project, "seq 100000 > large");
    CHECK_STR(run_workflow(project, test_format_string("a %s", format_worker_options(holder, NULL))), "a");
    const CommandResult *command_result =
        run_workflow_unchecked(project, format_worker_options(roomy, holder));
    CHECK_STR(get_instance_field(command_result, "b", "executor"), holder->url);
    CHECK_STR(get_instance_field(command_result, "c", "executor"), holder->url);
}

TEST(a_task_is_assigned_to_the_worker_with_a_gpu)
{
    TestWorker *plain = worker_start("-j 4 --gpus 0"), *equipped = worker_start("--gpus 7,");
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'echo $CUDA_VISIBLE_DEVICES > {out.o}', gpus: 1, outputs: {o: o}}]");
    run_workflow(project, format_worker_options(plain, equipped));
    CHECK_STR(read_result_file(project, "t/o"), "7\n");
}

TEST(the_store_stays_under_its_cap)
{
    TestWorker *worker = worker_start("--store-size 2M");
    TestProject *project = create_workflow_project(
        "params: {n: {range: [100001, 100008]}}\n"
        "tasks: [{id: t, command: 'seq {n} > {out.o}', outputs: {o: o}},\n"
        "        {id: u, command: 'wc -l < {in.i} > {out.o}', inputs: {i: t.o}, outputs: {o: o}}]");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "u/n=100001/o"), "100001\n");
    const char *bytes = run_shell_checked(worker->home, "find */store -type f | xargs cat | wc -c")->out;
    CHECK(strtol(bytes, NULL, 10) > 0 && strtol(bytes, NULL, 10) <= 2 << 20);

    write_project_file(project, "w.yaml", "tasks: [{id: t, command: 'wc {in.i}', inputs: {i: huge}}]");
    run_shell_checked(project, "seq 500000 > huge");
    CHECK_CONTAINS(get_instance_field(run_workflow_unchecked(project, format_worker_options(worker, NULL)),
                                      "t", "reason"),
                   "--store-size");
    worker_stop(worker, SIGTERM);
}

TEST(a_blob_that_is_corrupted_on_either_side_is_sent_again)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'seq 100000 > {out.o}', outputs: {o: o}},\n"
        "        {id: u, command: 'wc -l < {in.i} > {out.o}', inputs: {i: t.o}, outputs: {o: o}}]");
    run_workflow(project, format_worker_options(worker, NULL));
    static const char rot[] = "for f in $(find %s -size +100k); do chmod +w $f; seq 99999 > $f; done";
    run_shell_checked(worker->home, rot, "*/store");
    run_shell_checked(project, rot, ".xpflow/store");
    CHECK_STR(run_workflow(project, test_format_string("--force u %s", format_worker_options(worker, NULL))),
              "u");
    CHECK_STR(read_result_file(project, "u/o"), "100000\n");
}

TEST(one_projects_files_are_never_shown_to_the_next)
{
    TestWorker *worker = worker_start("");
    static const char workflow[] =
        "tasks: [{id: t, command: 'python3 main.py > {out.o}; ls >> {out.o}', outputs: {o: o}}]";
    for (const char *word = "12"; *word; word++) {
        TestProject *project = create_workflow_project(workflow);
        write_project_file(project, "main.py", "import helper\nprint(helper.WORD)\n");
        run_shell_checked(project, "echo WORD = %c > helper.py; touch only-%c", *word, *word);
        run_workflow(project, format_worker_options(worker, NULL));
        CHECK_STR(run_shell_checked(project, "grep -x -e . -e 'only-.' results/w/t/o")->out,
                  test_format_string("%c\nonly-%c\n", *word, *word));
        write_project_file(project, "main.py", "import helper\nprint(helper.WORD)\n");
        CHECK_STR(run_workflow(project, ""), "");
        write_project_file(project, "helper.py", "WORD = 3\n");
        CHECK_CONTAINS(get_workflow_status(project), "helper.py changed");
    }
}

TEST(a_local_upgrade_reruns_what_a_workers_own_software_made)
{
    TestProject *there = test_project_new(), *here = test_project_new();
    static const char install[] =
        "mkdir bin; echo '#!/bin/sh\n. ${0%%/*}/../words' > bin/tool; chmod +x bin/tool; "
        "echo echo %s > words";
    run_shell_checked(there, install, "there");
    run_shell_checked(here, install, "here");
    TestWorker *worker =
        worker_start_with_wrapper(test_format_string("env PATH=%s/bin:$PATH", there->root), "");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'tool > {out.o}', outputs: {o: o}}]");
    const char *run = test_format_string("PATH=%s/bin:$PATH xpflow run w.yaml --json", here->root);
    CHECK_CONTAINS(run_shell_checked(project, "%s %s", run, format_worker_options(worker, NULL))->err,
                   "has other software");
    CHECK_STR(read_result_file(project, "t/o"), "there\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
    write_project_file(here, "words", "echo upgraded\n");
    run_shell_checked(project, "%s", run);
    CHECK_STR(read_result_file(project, "t/o"), "upgraded\n");
}

TEST(data_outside_the_project_is_named_when_a_worker_lacks_it)
{
    TestWorker *worker = worker_start("");
    TestProject *project = test_project_new();
    write_project_file(project, "beside.csv", "data\n");
    write_project_file(
        project, "in/w.yaml",
        "tasks: [{id: needs, command: 'cp ../beside.csv {out.o}', outputs: {o: o}},\n"
        "        {id: copes, command: 'cat ../beside.csv > {out.o} || true', outputs: {o: o}},\n"
        "        {id: declares, command: 'cp {in.i} {out.o}', inputs: {i: ../beside.csv}, outputs: {o: o}}]");
    const CommandResult *command_result =
        run_shell(project, "cd in && xpflow run w.yaml -k --json %s", format_worker_options(worker, NULL));
    CHECK_CONTAINS(get_instance_field(command_result, "needs", "reason"),
                   "../beside.csv, which is outside the project");
    CHECK_CONTAINS(command_result->err, "not cached; declare it under `inputs`");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "cd in && xpflow run w.yaml --json"), "ran"),
              "needs copes");
    CHECK_STR(run_shell_checked(project, "cat in/results/w/*/o")->out, "data\ndata\ndata\n");
}

TEST(a_worker_with_other_built_ins_gets_only_commands)
{
    TestProject *other = test_project_new();
    run_shell_checked(other, "mkdir bin; cp %s bin; ln -s %s lib", get_build_path("bin/xpflow"),
                      get_build_path("lib"));
    write_project_file(other, "bin/xpflow-task",
                       "#!/bin/sh\ncat > /dev/null; echo '{\"version\": \"other\"}'\n");
    run_shell_checked(other, "chmod +x bin/xpflow-task");
    TestWorker *odd =
        worker_start_with_wrapper(test_format_string("env PATH=%s/bin:$PATH", other->root), "-j 4");
    TestProject *project =
        create_workflow_project("tasks: [{id: plain, command: 'echo > {out.o}', outputs: {o: o}},\n"
                                "        {id: made, builtin: synthesize, with: {users: 50, items: 200}}]");
    const CommandResult *command_result = run_workflow_unchecked(project, format_worker_options(odd, NULL));
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "the worker's built-in tasks differ");
    TestWorker *same = worker_start("");
    command_result = run_workflow_unchecked(project, format_worker_options(odd, same));
    CHECK_STR(get_instance_field(command_result, "plain", "executor"), odd->url);
    CHECK_STR(get_instance_field(command_result, "made", "executor"), same->url);
}

/* The same random commands on two copies of a project, one here and one on a worker that keeps its directory.
 */
TEST(random_file_operations_match_a_local_run)
{
    static const char *const names[] = {"a", "b", "d", "d/a", "d/e", "d/e/a", "n", "n/a", "link/a"};
    static const char *const verbs[] = {"cat @1",
                                        "ls @1",
                                        "echo x > @1",
                                        "echo y >> @1",
                                        "rm -r @1",
                                        "mkdir -p @1",
                                        "mv @1 @2",
                                        "cp -r @1 @2",
                                        "chmod +x @1",
                                        "test -e @1",
                                        "rmdir @1",
                                        "cat @1/../b",
                                        "stat $(printf %0300d 0)"};
    TestWorker *worker = worker_start("");
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 6; round++) {
        g_autoptr(GString) yaml = g_string_new("tasks:\n");
        for (int task = 0; task < 4; task++) {
            g_string_append_printf(yaml,
                                   "  - id: t%d\n    deps: [%s]\n    outputs: {o: o}\n    command: set +e; "
                                   "exec > {out.o} 2> /dev/null",
                                   task, task ? test_format_string("t%d", task - 1) : "");
            for (int step = 0; step < 5; step++) {
                g_string_append_printf(yaml, "; %s; echo $?",
                                       verbs[g_rand_int_range(random, 0, G_N_ELEMENTS(verbs))]);
                g_string_replace(yaml, "@1", names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))], 0);
                g_string_replace(yaml, "@2", names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))], 0);
            }
            g_string_append_c(yaml, '\n');
        }
        TestProject *copies[] = {create_workflow_project(yaml->str), create_workflow_project(yaml->str)};
        for (int i = 0; i < 2; i++)
            run_shell_checked(
                copies[i],
                "mkdir -p d/e real; ln -s real link; for f in a b d/a d/e/a real/a; do echo $f > $f; done; "
                "xpflow run w.yaml %s",
                i ? format_worker_options(worker, NULL) : "");
        const CommandResult *compared = run_shell(copies[0], "diff -r -x .xpflow . %s", copies[1]->root);
        CHECK_THAT(compared->status == 0, "%s\n%s", yaml->str, compared->out);
    }
    worker_stop(worker, SIGTERM);
}
