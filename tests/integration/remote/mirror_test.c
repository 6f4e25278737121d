/* A worker's mirror of the project: metadata, symlinks, permissions and concurrent updates. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>

static TestProject *create_task_project(const char *command, const char *top_level_keys)
{
    return create_workflow_project(test_format_string(
        "%s\ntasks:\n  - id: t\n    outputs: {o: o}\n    command: |\n      %s\n", top_level_keys, command));
}

TEST(a_stat_sends_metadata_but_no_contents)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_task_project(
        "stat -c '%n %s %a %Y' private large > {out.o}; echo new > replaced; rm removed", "");
    run_shell_checked(
        project, "for name in private replaced removed; do echo MARKER > $name; done; chmod 640 private; "
                 "echo MARKER > large; truncate -s 20M large; touch -d @1000 private large");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "t/o"), "private 7 640 1000\nlarge 20971520 644 1000\n");
    CHECK_STR(run_shell(worker->home, "grep -rl MARKER .")->out, "");
    CHECK_STR(read_project_file(project, "replaced"), "new\n");
    CHECK(!project_has_file(project, "removed"));
    worker_stop(worker, SIGTERM);
}

TEST(a_file_that_was_only_examined_is_transferred_when_it_is_read)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: a, command: 'ls -lR small large d > {out.o}', outputs: {o: o}}\n"
        "  - {id: b, deps: [a], outputs: {o: o}, command: 'ls -lR > /dev/null; cp small {out.o}; "
        "head -n 1 large >> {out.o}; cp -r d copy; cat copy/f >> {out.o}'}\n");
    run_shell_checked(project,
                      "mkdir d; echo 1 > small; echo 2 > large; truncate -s 17M large; echo 3 > d/f");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "b/o"), "1\n2\n3\n");
    write_project_file(project, "small", "4\n");
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "a b");
    CHECK_STR(read_result_file(project, "b/o"), "4\n2\n3\n");
    worker_stop(worker, SIGTERM);
}

TEST(tar_archives_a_project_directory_on_a_worker)
{
    TestWorker *worker = worker_start("");
    /* The delay moves each change of a directory to a later clock tick than tar's first stat. */
    TestProject *project =
        create_task_project("tar --sort=name -b 1 --checkpoint=1 --checkpoint-action='exec=sleep 0.01' -cf - "
                            "data | tar -xOf - > {out.o}",
                            "");
    run_shell_checked(project, "mkdir -p data/sub; echo 1 > data/a; echo 2 > data/sub/b");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "t/o"), "1\n2\n");
    CHECK_STR(run_workflow(project, format_worker_options(worker, NULL)), "");
    worker_stop(worker, SIGTERM);
}

TEST(symlinks_that_a_task_creates_resolve_as_they_do_locally)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_task_project(
        "t=$(mktemp -d); ln -s $PWD/data/a $t/file; ln -s $PWD/data $t/dir; ln -sfn data/sub latest; "
        "cat $t/file $t/dir/b latest/../c old/d > {out.o}; rm -r $t",
        "");
    run_shell_checked(project, "mkdir -p data/sub; for name in a b c d; do echo $name > data/$name; done; "
                               "ln -s data old; ln -s data latest");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "t/o"), "a\nb\nc\nd\n");
    CHECK_STR(run_shell_checked(project, "readlink latest; ls data")->out, "data/sub\na\nb\nc\nd\nsub\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_symlink_whose_parent_components_stay_in_the_project_is_a_symlink_on_a_worker)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_task_project(
        "echo new > data/f; cat plain chained absolute data/sub/nested > {out.o}; echo 1 > directory/g; "
        "rm data/f; for name in plain chained absolute data/sub/nested; do "
        "test -L $name; test ! -e $name; done",
        "");
    run_shell_checked(project,
                      "mkdir -p data/sub; echo old > data/f; ln -s data/sub latest; "
                      "ln -s data/../data/f plain; ln -s latest/../f chained; "
                      "ln -s \"$(pwd -P)/data/sub/../f\" absolute; ln -s ../sub/../f data/sub/nested; "
                      "ln -s data/sub/.. directory");
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "t/o"), "new\nnew\nnew\nnew\n");
    CHECK_STR(run_shell_checked(project, "ls data; cat data/g")->out, "g\nsub\n1\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_symlink_whose_parent_components_leave_the_project_is_its_target_on_a_worker)
{
    TestWorker *worker = worker_start("");
    TestProject *parent = test_project_new();
    write_project_file(
        parent, "project/w.yaml",
        "tasks: [{id: t, command: 'cat above sibling indirect > {out.o}', outputs: {o: o}}]\n");
    run_shell_checked(
        parent,
        "mkdir -p data/sub project/d; echo 1 > f; echo 2 > data/f; echo 3 > data/sub/f; cd project; "
        "echo wrong > f; ln -s ../data/sub external; ln -s d/../../f above; "
        "ln -s external/../f sibling; ln -s d/../external/f indirect; xpflow run w.yaml %s",
        format_worker_options(worker, NULL));
    CHECK_STR(read_project_file(parent, "project/results/w/t/o"), "1\n2\n3\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_symlink_from_a_worker_does_not_make_the_coordinator_send_its_target)
{
    TestWorker *worker = worker_start("");
    TestProject *top = test_project_new();
    write_project_file(top, "beside", "MARKER\n");
    write_project_file(
        top, "in/w.yaml",
        "tasks:\n"
        "  - {id: a, command: 'ln -s .. parent; ln -s . dot; ln -s dot/.. chained'}\n"
        "  - {id: b, deps: [a], command: 'cat parent/beside chained/beside > {out.o} || true', "
        "outputs: {o: o}}\n");
    run_shell_checked(top, "cd in; xpflow run w.yaml %s", format_worker_options(worker, NULL));
    CHECK_STR(run_shell_checked(top, "cd in; readlink parent chained; cat results/w/b/o")->out,
              "..\ndot/..\n");
    CHECK_STR(run_shell(worker->home, "grep -rl MARKER .")->out, "");
}

TEST(files_from_a_worker_are_no_more_readable_than_their_sources)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, inputs: {i: input, d: tree}, outputs: {o: o, p: p, q: q, public: public}, command: '"
        "cp {in.i} {out.o}; cp {in.d}/key {out.p}; cp key {out.q}; echo visible > {out.public}; cp key copy; "
        "echo MARKER5 > existing; (umask 077; mkdir new; echo MARKER6 >> appended); echo > shared'}]");
    run_shell_checked(
        project,
        "umask 022; mkdir tree; echo MARKER1 > input; echo MARKER2 > tree/key; echo MARKER3 > key; "
        "touch existing; chmod 600 input tree/key key existing; xpflow run w.yaml %s",
        format_worker_options(worker, NULL));
    CHECK_STR(
        run_shell_checked(project, "stat -c %%a copy existing appended new shared results/w/t/public")->out,
        "600\n600\n600\n700\n644\n644\n");
    CHECK_STR(
        run_shell(project, "grep -rlx 'MARKER[1-6]' .xpflow/store results | xargs -I@ find @ -perm /077")
            ->out,
        "");
    CHECK_STR(run_shell_checked(worker->home, "stat -c %%a xpflow-worker-1")->out, "700\n");
    worker_stop(worker, SIGTERM);
}

TEST(concurrent_updates_of_one_project_file_are_all_kept)
{
    static const char *const updates[] = {
        "n=$(cat rows); BARRIER; printf '%s\\n' $n {k} > rows",
        "(cat rows; echo {k}) > tmp{k}; BARRIER; mv tmp{k} rows",
        "test -e new || : > new; BARRIER; echo {k} >> new",
        "echo {k} >> rows; BARRIER",
    };
    TestWorker *first = worker_start("-j 2"), *second = worker_start("");
    for (size_t i = 0; i < G_N_ELEMENTS(updates); i++) {
        /* All three instances have seen the file before any of them finishes. */
        const char *barrier = test_project_new()->root;
        g_autoptr(GString) command = g_string_new(updates[i]);
        g_string_replace(
            command, "BARRIER",
            test_format_string("touch %s/{k}; until [ $(ls %s | wc -l) = 3 ]; do sleep 0.02; done", barrier,
                               barrier),
            1);
        TestProject *project = create_task_project(
            test_format_string("%s; touch {out.o}", command->str),
            test_format_string("params: {k: [1, 2, 3]}\nignore: ['%s'%s]", barrier, i == 1 ? ", rows" : ""));
        write_project_file(project, "rows", "");
        run_workflow(project, format_worker_options(first, second));
        CHECK_STR(run_shell_checked(project, "touch new; sort rows new")->out, "1\n2\n3\n");
    }
    worker_stop(first, SIGTERM);
}

TEST(passed_variables_reach_a_worker_and_are_not_stored_there)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_task_project("echo $SETTING | wc -c > {out.o}", "");
    run_shell_checked(project, "SETTING=passed-value xpflow run w.yaml %s",
                      format_worker_options(worker, NULL));
    CHECK_STR(read_result_file(project, "t/o"), "13\n");
    CHECK_STR(run_shell(worker->home, "grep -rl passed-value .")->out, "");
}

TEST(an_interrupted_remote_task_keeps_its_partial_outputs)
{
    TestWorker *worker = worker_start("");
    TestProject *project =
        create_task_project("echo partial > {out.o}; echo saved > state; echo began; sleep 600", "");
    Process *run = start_shell(project, "exec xpflow run w.yaml %s", format_worker_options(worker, NULL));
    WAIT_UNTIL(logs_contain_text(project, "began"));
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_STR(run_shell_checked(project, "cat $(find .xpflow/logs -name o) state")->out, "partial\nsaved\n");
    worker_stop(worker, SIGTERM);
}

TEST(a_task_whose_output_a_worker_cannot_store_runs_on_another_worker)
{
    TestWorker *broken = worker_start("-j 2"), *healthy = worker_start("");
    run_shell_checked(broken->home, "rm -rf xpflow-worker-1/store; touch xpflow-worker-1/store");
    TestProject *project = create_task_project("echo {k} > {out.o}", "params: {k: [1, 2]}");
    CHECK_STR(run_workflow(project, format_worker_options(broken, healthy)), "t/1 t/2");
}

TEST(a_peer_with_the_previous_protocol_is_refused)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_task_project("touch {out.o}", "");
    const CommandResult *command_result = run_workflow_unchecked(
        project, format_worker_options(worker_start_fault_proxy(worker, "protocol-1"), NULL));
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "but version 1, that of xpflow 0.2.0");
    write_project_file(worker->home, "order.json",
                       "{\"project\": \"p\", \"session\": \"s\", "
                       "\"action\": {\"format\": 1, \"command\": \"true\", \"files\": []}}");
    CHECK_CONTAINS(worker_send_request(worker, "/v1/attempts/a", "-T order.json"),
                   "does not support version 2");
}
