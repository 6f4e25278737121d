#include "tests/integration/sharing/sharing_support.h"

#include "tests/integration/remote/worker_support.h"

#include <signal.h>

#define GIT "git -c user.name=test -c user.email=test@example.com"

static TestProject *create_data_project(const char *workflow)
{
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, ".gitignore", "data/*.csv\ndata/*.pem\nresults\n");
    write_project_file(project, "data/README", "tracked\n");
    write_project_file(project, "data/a.csv", "1\n");
    write_project_file(project, "data/b.csv", "2\n");
    run_shell_checked(project, "git init -q && git add . && " GIT " commit -qm first");
    return project;
}

static TestProject *clone_with_git(const TestProject *project)
{
    TestProject *clone = test_project_new();
    run_shell_checked(clone, "git clone -q %s .", project->root);
    return clone;
}

TEST(pull_fetches_the_ignored_inputs_that_were_pushed_with_data)
{
    create_remote_directory();
    TestProject *producer = create_data_project(
        "tasks: [{id: a, command: 'cat {in.d}/*.csv > {out.o}', inputs: {d: data}, outputs: {o: o}}]");
    run_workflow(producer, "--push");
    TestProject *clone = clone_with_git(producer);
    run_verb(clone, "pull", "");
    CHECK(!project_has_file(clone, "data/a.csv"));
    CHECK_INT(get_json_count(run_verb(producer, "push", "--data"), "data_files"), 2);
    run_shell_checked(clone, "echo '# later' >> w.yaml && " GIT " commit -qam second");
    CHECK_INT(get_json_count(run_verb(clone, "pull", ""), "cached"), 1);
    CHECK_STR(read_project_file(clone, "data/b.csv"), "2\n");
    run_shell_checked(producer, "xpflow prune --max-size 0");
    clone = clone_with_git(producer);
    run_verb(clone, "pull", "");
    CHECK_STR(read_project_file(clone, "data/b.csv"), "2\n");
}

TEST(pulled_data_follows_the_commit_and_never_replaces_an_edit)
{
    create_remote_directory();
    TestProject *producer = create_data_project(
        "tasks: [{id: a, command: 'cat {in.d} > {out.o}', inputs: {d: 'data/*.csv'}, outputs: {o: o}}]");
    run_verb(producer, "push", "--data");
    TestProject *clone = clone_with_git(producer);
    run_shell_checked(producer,
                      "echo 10 > data/a.csv; echo 20 > data/b.csv; " GIT " commit -qm second --allow-empty");
    run_verb(producer, "push", "--data");
    run_verb(clone, "pull", "");
    CHECK_STR(read_project_file(clone, "data/a.csv"), "1\n");
    run_shell_checked(clone, "git pull -q && echo mine > data/b.csv");
    CHECK_CONTAINS(run_verb(clone, "pull", "")->err, "data/b.csv is not pulled");
    CHECK_STR(run_shell_checked(clone, "cat data/*.csv")->out, "10\nmine\n");
}

TEST(data_that_a_param_lists_is_pulled_before_the_workflow_is_expanded)
{
    create_remote_directory();
    TestProject *producer = create_data_project(
        "params: {file: {files: 'data/*.csv'}}\n"
        "tasks: [{id: a, command: 'cat {in.d} > {out.o}', inputs: {d: '{file}'}, outputs: {o: o}}]");
    run_workflow(producer, "");
    run_verb(producer, "push", "--data");
    CHECK_INT(get_json_count(run_verb(clone_with_git(producer), "pull", ""), "cached"), 2);
}

TEST(credentials_and_private_files_are_not_pushed_as_data)
{
    TestProject *remote = create_remote_directory();
    TestProject *producer = create_data_project(
        "tasks: [{id: a, command: 'echo > {out.o}', inputs: {d: data}, outputs: {o: o}}]");
    run_shell_checked(producer, "echo withheld | tee data/key.pem > data/b.csv; chmod 600 data/b.csv");
    const CommandResult *push = run_verb(producer, "push", "--data");
    CHECK_INT(get_json_count(push, "data_files"), 1);
    CHECK_CONTAINS(push->err, "data/key.pem is not pushed");
    CHECK_STR(run_shell(remote, "grep -rl withheld .")->out, "");
}

static TestProject *create_url_project(const char *url)
{
    return create_workflow_project(test_format_string(
        "params: {n: [1, 2]}\n"
        "tasks: [{id: a, command: 'basename {in.d} | cat - {in.d} > {out.o}; : {n}', inputs: {d: '%s'},"
        " outputs: {o: o}}]",
        url));
}

TEST(a_url_is_downloaded_once_and_only_update_looks_again)
{
    TestServer *server = start_mock_s3("none");
    g_unsetenv("XPFLOW_REMOTE_CACHE");
    write_project_file(server->home, "bucket/rows.csv", "old\n");
    const char *url = test_format_string("%s/bucket/rows.csv?version=1", server->url);
    TestProject *project = create_url_project(url);
    CHECK_STR(get_instances_by_state(run_verb(project, "status", ""), "run"), "a/1 a/2");
    CHECK_CONTAINS(run_workflow_unchecked(project, "--frozen")->err, "is not in xpflow.lock");
    CHECK_STR(run_workflow(project, ""), "a/1 a/2");
    CHECK_STR(read_result_file(project, "a/n=1/o"), "rows.csv\nold\n");
    CHECK_CONTAINS(read_project_file(project, "xpflow.lock"),
                   get_blob_key(server->home, "bucket/rows.csv") + 4);
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/a/n=1/o")->out, url);
    CHECK_INT(get_json_count(run_shell_checked(project, "xpflow reproduce last --json"), "same"), 2);
    write_project_file(server->home, "bucket/rows.csv", "new\n");
    run_shell_checked(project, "xpflow gc --all");
    CHECK_STR(run_workflow(project, "--set n=1,2,3"), "a/3");
    CHECK_INT(count_occurrences(process_read_stderr(server->process), "GET "), 2); /* one is of reproduce */
    TestProject *clone = clone_project(project);
    CHECK_CONTAINS(run_workflow_unchecked(clone, "")->err,
                   "no longer has the contents that xpflow.lock pins");
    CHECK_CONTAINS(run_shell_checked(clone, "xpflow update")->out, "changed ");
    stop_test_server(server, SIGKILL);
    CHECK_STR(run_workflow(clone, ""), "a/1 a/2");
    CHECK_STR(read_result_file(clone, "a/n=2/o"), "rows.csv\nnew\n");
    CHECK_STR(get_instances_by_state(run_verb(clone_project(clone), "status", ""), "run"), "a/1 a/2");
}

TEST(a_worker_gets_url_inputs_and_deferred_outputs)
{
    TestServer *server = start_mock_s3("none");
    write_project_file(server->home, "bucket/rows.csv", "rows\n");
    TestProject *producer =
        create_workflow_project("tasks:\n"
                                "- {id: a, command: 'echo a > {out.o}', outputs: {o: o}, publish: false}\n"
                                "- {id: b, command: 'cat {in.a} {in.d} > {out.o}', inputs: {a: a.o, d: "
                                "'s3://bucket/rows.csv'}, outputs: {o: o}}\n");
    run_workflow(producer, "a --push");
    TestProject *clone = clone_project(producer);
    CHECK_STR(run_workflow(clone, format_worker_options(worker_start(""), NULL)), "b");
    CHECK_STR(read_result_file(clone, "b/o"), "a\nrows\n");
}

TEST(an_s3_input_comes_from_the_remote_cache_once_its_source_is_gone)
{
    TestServer *server = start_mock_s3("none");
    write_project_file(server->home, "bucket/raw data/rows+1.csv", "rows\n");
    TestProject *project = create_url_project("s3://bucket/raw data/rows+1.csv");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow update w.yaml")->out, "new ");
    run_verb(project, "push", "--data");
    run_shell_checked(server->home, "rm -r bucket/raw*");
    TestProject *clone = clone_project(project);
    CHECK_STR(run_workflow(clone, ""), "a/1 a/2");
    CHECK_STR(read_result_file(clone, "a/n=1/o"), "rows+1.csv\nrows\n");
}

TEST(a_redirect_is_followed_and_bad_urls_and_lock_files_are_explained)
{
    TestServer *server = start_mock_s3("none");
    write_project_file(server->home, "bucket/rows.csv", "rows\n");
    TestProject *project =
        create_url_project(test_format_string("%s/moved?to=/bucket/rows.csv", server->url));
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "a/n=1/o"), "moved\nrows\n");
    run_shell_checked(project, "sed -i '2i <<<<<<< HEAD' xpflow.lock");
    CHECK_CONTAINS(run_workflow_unchecked(project, "")->err, "xpflow.lock:2: ");
    project = create_url_project(test_format_string("%s/bucket/absent", server->url));
    CHECK_CONTAINS(run_workflow_unchecked(project, "")->err, "the server has no such file");
    CHECK(!project_has_file(project, "xpflow.lock"));
    CHECK_CONTAINS(run_workflow_unchecked(create_url_project("https://u:p@127.0.0.1/x"), "")->err,
                   "must not contain a user or password");
}
