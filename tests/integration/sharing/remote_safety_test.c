#include "tests/integration/sharing/sharing_support.h"

#include <signal.h>
#include <unistd.h>

static const char one_task[] = "tasks: [{id: a, command: 'echo result > {out.o}', outputs: {o: o}}]";

/* `damage` is shell code that runs in the remote cache. */
static void check_damage_is_a_miss(const char *workflow, const char *damage, const char *cause)
{
    TestProject *remote = create_remote_directory(), *producer = create_workflow_project(workflow);
    run_workflow(producer, "--push");
    run_shell_checked(remote, "%s", damage);
    TestProject *clone = clone_project(producer);
    const CommandResult *pull = run_shell(clone, "xpflow pull w.yaml");
    CHECK_INT(pull->status, 1);
    CHECK_CONTAINS(pull->err, cause);
    const CommandResult *run = run_verb(clone, "run", "--push");
    CHECK_STR(get_instances_by_state(run, "ran"), "a");
    CHECK_INT(count_occurrences(run->err, "note: "), 1);
    run_shell_checked(clone, "diff -r results %s/results", producer->root);
    CHECK_STR(run_workflow(clone_project(producer), ""), "");
}

TEST(a_missing_blob_is_a_miss_that_the_next_push_repairs)
{
    check_damage_is_a_miss(one_task, "rm cas/*", "is missing");
}

TEST(a_damaged_blob_is_a_miss_that_the_next_push_repairs)
{
    check_damage_is_a_miss(one_task, "sed -i s/^result/RESULT/ cas/*", "do not match the digest");
}

TEST(a_malformed_entry_is_a_miss_that_the_next_push_repairs)
{
    check_damage_is_a_miss(one_task, "sed -i s/false/true/ ac/*/*", "the checksum does not match");
}

TEST(a_damaged_pack_is_a_miss_that_the_next_push_repairs)
{
    check_damage_is_a_miss("tasks: [{id: a, command: 'for i in $(seq 20); do echo line$i > {out.o}/$i; "
                           "done', outputs: {o: d/}}]",
                           "sed -i s/line1/LINE1/ packs/*", "is damaged");
}

TEST(a_corrupt_local_blob_is_not_pushed)
{
    TestProject *remote = create_remote_directory(), *producer = create_workflow_project(one_task);
    run_workflow(producer, "");
    run_shell_checked(producer, "sed -i s/result/RESULT/ $(grep -rlx result .xpflow/store)");
    CHECK_CONTAINS(run_shell(producer, "xpflow push w.yaml")->err, "was corrupt");
    CHECK(!project_has_file(remote, "ac"));
}

TEST(an_unreachable_cache_is_one_note_for_run_and_an_error_for_push_and_pull)
{
    stop_test_server(start_cache_server(), SIGTERM);
    TestProject *project = create_workflow_project(
        "params: {n: [1, 2, 3]}\ntasks: [{id: a, command: 'echo {n} > {out.o}', outputs: {o: o}}]");
    const CommandResult *run = run_verb(project, "run", "--push");
    CHECK_INT(get_json_count(run, "ran"), 3);
    CHECK_INT(count_occurrences(run->err, "note: remote cache https://127.0.0.1:"), 1);
    CHECK_INT(count_occurrences(run_verb(project, "run", "")->err, "note:"), 0);
    for (const char *const *verb = (const char *const[]){"push", "pull", NULL}; *verb; verb++) {
        const CommandResult *transfer = run_shell(project, "xpflow %s w.yaml", *verb);
        CHECK_INT(transfer->status, 1);
        CHECK_CONTAINS(transfer->err, "connect");
    }
}

TEST(a_push_creates_the_directory_of_a_file_url)
{
    TestProject *remote = test_project_new();
    run_workflow(create_workflow_project(one_task),
                 test_format_string("--push --remote-cache file://%s/new", remote->root));
    CHECK(project_has_file(remote, "new/ac"));
}

TEST(a_newer_layout_and_bad_urls_are_refused)
{
    TestProject *project = create_workflow_project(one_task);
    CHECK_CONTAINS(run_shell(project, "xpflow push w.yaml")->err, "there is no remote cache");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --remote-cache gs://b")->err,
                   "gs:// is not supported");
    const char *error =
        run_shell(project, "xpflow push w.yaml --remote-cache https://u:hunter2@127.0.0.1")->err;
    CHECK_CONTAINS(error, "must not contain a user");
    CHECK(!strstr(error, "hunter2"));
    write_project_file(create_remote_directory(), "format", "xpflow remote cache 2\n");
    CHECK_CONTAINS(run_shell(project, "xpflow push w.yaml")->err, "upgrade xpflow");
}

TEST(the_read_token_cannot_write_and_a_wrong_one_cannot_read)
{
    TestServer *server = start_cache_server();
    TestProject *producer = create_workflow_project(one_task);
    run_workflow(producer, "--push");
    TestProject *clone = clone_project(producer);
    CHECK_CONTAINS(run_shell(clone, "XPFLOW_CACHE_TOKEN=wrong xpflow pull w.yaml")->err, "missing or wrong");
    set_test_variable("XPFLOW_CACHE_TOKEN", READ_TOKEN);
    CHECK_STR(run_workflow(clone, ""), "");
    CHECK_CONTAINS(run_shell(clone, "xpflow push w.yaml --force")->err, "does not allow writing");
    CHECK_CONTAINS(run_shell(clone, "xpflow prune --max-size 0")->err, "does not allow writing");
    const char *curl = "curl --noproxy '*' -sk --path-as-is -o /dev/null -w '%{http_code}' -H "
                       "'Authorization: Bearer " WRITE_TOKEN "'";
    const char *url = test_format_string("%.*s", (int)strcspn(server->url, "#"), server->url);
    CHECK_STR(run_shell(clone, "%s %s/server-key.pem", curl, url)->out, "400");
    CHECK_STR(run_shell(clone, "%s %s/cas/../../address.json", curl, url)->out, "400");
    CHECK_STR(run_shell(clone, "%s -T w.yaml %s/%s", curl, url, get_blob_key(clone, "results/w/a/o"))->out,
              "400");
    CHECK_STR(run_workflow(clone_project(producer), ""), "");
    stop_test_server(server, SIGTERM);
}

TEST(accepted_secret_and_private_results_are_never_pushed)
{
    TestProject *remote = create_remote_directory();
    set_test_variable("API_PASSWORD", "correct-horse-battery");
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "- {id: secret, command: 'echo $API_PASSWORD > {out.o}/x', outputs: {o: d/}, secrets: "
        "[API_PASSWORD]}\n"
        "- {id: private, command: 'echo withheld-1 > {out.o}; chmod 600 {out.o}', outputs: {o: o}}\n"
        "- {id: credential, command: 'echo withheld-2 > {out.o}', outputs: {o: server.pem}}\n"
        "- {id: untraced, command: 'echo withheld-3 > {out.o}', outputs: {o: o}, observe: false, deps: "
        "[side]}\n"
        "- {id: accepted, command: 'echo withheld-4 > {out.o}; false', outputs: {o: o}}\n"
        "- {id: side, command: '. ./source.sh; echo withheld-5 > .env; echo withheld-6 > p; chmod 600 p;"
        " echo $API_PASSWORD > log; echo > {out.o}', outputs: {o: o}, secrets: [API_PASSWORD]}\n");
    write_project_file(project, "source.sh", "# withheld-7\n");
    run_shell(project, "umask 022; xpflow run w.yaml -k -j 1");
    run_shell_checked(project, "xpflow accept w.yaml accepted");
    const CommandResult *push = run_shell_checked(project, "env -u API_PASSWORD xpflow push w.yaml --json");
    CHECK_INT(get_json_count(push, "withheld"), 5);
    CHECK_INT(get_json_count(push, "pushed"), 1);
    CHECK_CONTAINS(push->err, "secret is not pushed: d/x contains a secret");
    CHECK_STR(run_shell(remote, "grep -rl -e withheld- -e correct-horse .")->out, "");
}

TEST(concurrent_pushes_keep_each_version)
{
    create_remote_directory();
    TestProject *projects[3];
    Process *pushes[G_N_ELEMENTS(projects)];
    for (size_t i = 0; i < G_N_ELEMENTS(projects); i++) {
        projects[i] = create_workflow_project("params: {n: {range: [1, 8]}}\ntasks: [{id: a, command: 'cat v "
                                              "> {out.o}; : {n}', outputs: {o: o}}]");
        write_project_file(projects[i], "v", i ? "shared" : "own");
        run_workflow(projects[i], "");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(projects); i++)
        pushes[i] = start_shell(projects[i], "exec xpflow push w.yaml");
    for (size_t i = 0; i < G_N_ELEMENTS(projects); i++)
        CHECK_INT(process_wait(pushes[i])->status, 0);
    for (size_t i = 0; i < 2; i++) {
        TestProject *clone = clone_project(projects[i]);
        CHECK_STR(run_workflow(clone, ""), "");
        CHECK_STR(read_result_file(clone, "a/n=8/o"), i ? "shared" : "own");
    }
}

TEST(a_directory_gives_its_access_rights_to_what_any_umask_creates)
{
    TestProject *remote = create_remote_directory(), *producer = create_workflow_project(one_task);
    run_shell_checked(producer, "chmod 2770 %s; umask 077; xpflow run w.yaml --push", remote->root);
    CHECK_STR(run_shell_checked(remote, "find . -printf '%%y%%m\\n' | sort -u")->out, "d2770\nf640\n");
}

TEST(pruning_removes_old_entries_and_only_their_blobs)
{
    TestProject *remote = create_remote_directory();
    TestProject *producer = create_workflow_project(
        "params: {n: [1]}\ntasks: [{id: a, command: 'for i in $(seq 20); do echo {n} $i > {out.o}/$i; done;"
        " seq 60000 > {out.o}/shared', outputs: {o: d/}}]");
    run_workflow(producer, "--push");
    run_shell_checked(remote, "touch -d '10 days ago' ac/*/*; touch cas/README");
    run_workflow(producer, "--set n=2 --push");
    const char *listing = run_shell_checked(remote, "find . | sort")->out;
    run_shell_checked(producer, "xpflow prune --older-than 7d --dry-run && xpflow prune --older-than 11d");
    CHECK_STR(run_shell_checked(remote, "find . | sort")->out, listing);
    CHECK_CONTAINS(run_shell_checked(producer, "xpflow prune --older-than 7d")->out,
                   "Deleted:      1 entries");
    CHECK_STR(run_workflow(clone_project(producer), "--set n=2"), "");
    const CommandResult *run = run_verb(clone_project(producer), "run", "");
    CHECK_STR(get_instances_by_state(run, "ran"), "a/1");
    CHECK(!strstr(run->err, "note:"));
    run_shell_checked(producer, "xpflow prune --max-size 100K");
    CHECK_STR(run_shell_checked(remote, "find . -type f | sort")->out, "./cas/README\n./format\n");
}

TEST(pruning_reads_every_page_of_an_s3_listing)
{
    TestServer *server = start_mock_s3("none");
    TestProject *producer = create_workflow_project(
        "params: {n: [1, 2, 3]}\ntasks: [{id: a, command: 'echo {n} > {out.o}', outputs: {o: o}}]");
    run_workflow(producer, "--push");
    CHECK_CONTAINS(run_shell_checked(producer, "xpflow prune --older-than 0")->out,
                   "Deleted:      3 entries");
    CHECK_STR(run_shell_checked(server->home, "find bucket -type f")->out, "bucket/team cache/format\n");
    CHECK_CONTAINS(run_shell(producer, "xpflow push w.yaml --remote-cache s3://other")->err, "NoSuchBucket");
}

static const char large_output[] = "tasks: [{id: a, command: 'seq 2500000 > {out.o}', outputs: {o: o}}]";

TEST(a_multipart_upload_resumes_and_survives_an_error_with_the_status_200)
{
    TestServer *server = start_mock_s3("late-error");
    TestProject *producer = create_workflow_project(large_output);
    run_workflow(producer, "");
    write_project_file(server->home, "reject-part", "");
    CHECK_CONTAINS(run_shell(producer, "xpflow push w.yaml")->err, "AccessDenied");
    run_shell_checked(server->home, "rm reject-part");
    int64_t sent_size = get_json_count(run_verb(producer, "push", ""), "bytes");
    CHECK(sent_size > 1 << 20 && sent_size < 3 << 20);
    run_shell_checked(server->home, "cmp bucket/*/%s %s/results/w/a/o",
                      get_blob_key(producer, "results/w/a/o"), producer->root);
}

TEST(a_download_that_is_cut_continues_with_a_range)
{
    TestServer *server = start_mock_s3("cut-download");
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'seq 9000 > {out.o}', outputs: {o: o}}]");
    run_workflow(producer, "--push");
    CHECK_STR(run_workflow(clone_project(producer), ""), "");
    CHECK_CONTAINS(process_read_stderr(server->process), " bytes=5000-");
}

TEST(push_and_pull_continue_from_partial_files)
{
    TestServer *server = start_cache_server();
    TestProject *producer =
        create_workflow_project("tasks: [{id: a, command: 'seq 500000 > {out.o}', outputs: {o: o}}]");
    run_workflow(producer, "");
    const char *digest = get_blob_key(producer, "results/w/a/o") + strlen("cas/");
    const char *head = test_format_string("head -c 3000000 %s/results/w/a/o", producer->root);
    run_shell_checked(server->home, "mkdir objects/tmp; %s > objects/tmp/%s.%u", head, digest,
                      (unsigned)geteuid());
    CHECK(get_json_count(run_verb(producer, "push", ""), "bytes") < 500000);
    for (int is_damaged = 0; is_damaged <= 1; is_damaged++) {
        TestProject *clone = clone_project(producer);
        run_shell_checked(clone, "mkdir -p .xpflow/downloads; %s | tr 1 %d > .xpflow/downloads/%s", head,
                          1 + is_damaged, digest);
        CHECK_CONTAINS(run_verb(clone, "pull", "")->err, is_damaged ? "MiB received" : "KiB received");
        run_shell_checked(clone, "diff -r results %s/results", producer->root);
    }
    stop_test_server(server, SIGTERM);
}
