/* Who may use a worker, and what it refuses. */
#include "tests/integration/remote/worker_support.h"

#include "support/files.h"

#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#define HELLO_DIGEST "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"

static const char workflow[] = "tasks: [{id: t, command: 'echo made > {out.o}', outputs: {o: o}}]";

static void check_worker_responds(TestWorker *worker)
{
    CHECK_STR(run_workflow(create_workflow_project(workflow), format_worker_options(worker, NULL)), "t");
    worker_stop(worker, SIGTERM);
}

static const char *submit_job(const TestWorker *worker, const char *id, const char *action, const char *rest)
{
    write_project_file(
        worker->home, "order.json",
        test_format_string("{\"protocol\": 2, \"project\": \"p\", \"session\": \"s\", \"wait\": 10, "
                           "\"action\": {\"format\": 1, %s}%s}",
                           action, rest));
    return worker_send_request(worker, test_format_string("/v1/attempts/%s", id), "-T order.json");
}

TEST(nothing_is_served_without_the_token)
{
    TestWorker *worker = worker_start("");
    for (const char *const *path = (const char *const[]){"/v1/capacity", "/check", "/run", "/", NULL}; *path;
         path++) {
        const CommandResult *command_result = run_shell_checked(
            worker->home, "curl -s --noproxy '*' -w '%%{http_code}' %s%s", worker->url, *path);
        CHECK_CONTAINS(command_result->out, "the token is missing or wrong\"}\n401");
    }
    CHECK_CONTAINS(
        worker_send_request(worker, "/run", "-H 'X-Xpflow-Token: token' -d '{\"command\": \"touch ran\"}'"),
        "401 ");
    CHECK(!project_has_file(worker->home, "ran"));
    TestProject *project = create_workflow_project(workflow);
    const CommandResult *command_result =
        run_shell(project, "XPFLOW_TOKEN=other xpflow run w.yaml --worker %s", worker->url);
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "does not accept the token");
    CHECK_CONTAINS(run_shell(project, "XPFLOW_TOKEN= xpflow run w.yaml --worker %s", worker->url)->err,
                   "XPFLOW_TOKEN");
    check_worker_responds(worker);
}

TEST(a_worker_without_a_token_generates_one_and_prints_working_commands)
{
    TestWorker *worker = worker_start_with_wrapper("env -u XPFLOW_TOKEN", "--tls");
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, "said", process_read_stderr(worker->process));
    run_shell_checked(project, "grep '^    ' said | sed 's/FILE/w.yaml -j 0/' | sh");
    CHECK_STR(read_result_file(project, "t/o"), "made\n");
    CHECK_INT(
        run_workflow_unchecked(project, test_format_string("-f t %s", format_worker_options(worker, NULL)))
            ->status,
        2);
}

TEST(neither_token_nor_secret_is_kept_or_shown_to_a_task)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'env; echo > {out.o}', secrets: [KEY], outputs: {o: o}}]");
    TestWorker *worker = worker_start_with_wrapper("sh -c 'echo $$ > pid; exec \"$@\"' sh", "");
    run_shell_checked(project, "KEY=open-sesame xpflow run w.yaml %s", format_worker_options(worker, NULL));
    CHECK(logs_contain_text(project, "^KEY=\\*\\*\\*$"));
    CHECK_INT(run_shell(project, "grep -r -e open-sesame -e " TEST_TOKEN " . %s /proc/$(cat %s/pid)/environ",
                        worker->home->root, worker->home->root)
                  ->status,
              1);
}

TEST(the_token_can_come_from_a_file)
{
    TestProject *project = test_project_new();
    write_project_file(project, "token", TEST_TOKEN "\r\n");
    check_worker_responds(worker_start_with_wrapper(
        "env XPFLOW_TOKEN=other", test_format_string("--token-file %s/token", project->root)));
}

TEST(a_certificate_is_checked_by_its_pin_or_by_an_authority)
{
    TestWorker *worker = worker_start("--tls"), *other = worker_start("--tls");
    TestProject *project = create_workflow_project(workflow);
    const char *bare = test_format_string("https://127.0.0.1:%d", worker->port);
    CHECK_CONTAINS(run_workflow_unchecked(project, test_format_string("--worker %s", bare))->err,
                   "the part after the #");
    CHECK_CONTAINS(
        run_workflow_unchecked(project, test_format_string("--worker %s%s", bare, strchr(other->url, '#')))
            ->err,
        "does not match the SHA-256 pin");
    CHECK(!project_has_file(project, "results/w/t/o"));
    CHECK_STR(run_shell_checked(worker->home, "stat -c %%a */key.pem")->out, "600\n");
    check_worker_responds(worker);

    run_shell_checked(
        project,
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out chain "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1");
    TestWorker *certified =
        worker_start(test_format_string("--certificate %s/chain --key %s/key", project->root, project->root));
    run_shell_checked(project, "SSL_CERT_FILE=chain xpflow run w.yaml -j 0 --worker https://127.0.0.1:%d",
                      certified->port);
}

TEST(malformed_and_oversized_requests_are_refused)
{
    TestWorker *worker = worker_start("--store-size 1M");
    run_shell_checked(worker->home, "truncate -s 65M huge; head -c 100000 /dev/zero | tr '\\0' '[' > deep");
    static const char *const cases[][3] = {
        {"/v1/attempts/a", "-X PUT -d '{\"action\": '", "400 {\"error\":\"the message is not JSON"},
        {"/v1/attempts/a", "-X PUT -d '[]'", "400 {\"error\":\"the message must be a JSON object"},
        {"/v1/attempts/a", "-X PUT -d '{}'", "400 {\"error\":\"'action' must be"},
        {"/v1/attempts/a", "-T deep", "400 {\"error\":\"the message is not JSON"},
        {"/v1/attempts/a", "-T huge", "413 {\"error\":\"a message may be at most 64 MiB"},
        {"/v1/attempts/a", "-T - < deep", "411 "},
        {"/v1/attempts/a/follow", "-d '{}'", "404 {\"error\":\"the worker has no attempt"},
        {"/v1/attempts/a/follow", "-d '{\"wait\": -1}'", "400 {\"error\":\"'wait' must be a number"},
        {"/v1/missing", "-d '{\"digests\": [\"../lock\"]}'", "400 {\"error\":\"item 1 of 'digests'"},
        {"/v1/blobs/../../key.pem", "", "404 "},
        {"/v1/blobs/" HELLO_DIGEST, "-T huge", "413 {\"error\":\"a file of 65"},
        {"/v1/blobs/" HELLO_DIGEST, "-X DELETE", "405 "},
        {"/v2/capacity", "", "404 {\"error\":\"there is no such path in the worker protocol"},
        {"/run", "-d '{\"command\": 7}'", "400 {\"error\":\"'command' must be a string"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_CONTAINS(worker_send_request(worker, cases[i][0], cases[i][1]), cases[i][2]);
    check_worker_responds(worker);
}

TEST(no_path_in_a_job_request_escapes_its_directory)
{
    TestWorker *worker = worker_start("");
    static const char file[] = "\"command\": \"true\", \"files\": [{\"name\": \"i\", \"path\": \"%s\", "
                               "\"kind\": \"f\", \"digest\": \"" HELLO_DIGEST "\"}]";
    const char *const actions[] = {
        test_format_string(file, "../up"),
        test_format_string(file, test_format_string("%s/planted", worker->home->root)),
        test_format_string(file, "\\u0001.in/../../up"),
        "\"command\": \"true\", \"files\": [], \"outputs\": {\"o\": \"../o\"}",
        "\"command\": \"true\", \"files\": [], \"texts\": {\"up\": \"text\"}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
        CHECK_CONTAINS(submit_job(worker, "a", actions[i], ""), "is outside its directory");
    CHECK_CONTAINS(submit_job(worker, "a", test_format_string(file, "in"), ", \"sources\": [\"../up\"]"),
                   "is outside its directory");
    check_worker_responds(worker);
}

TEST(a_repeated_submit_runs_once)
{
    TestWorker *worker = worker_start("");
    const char *action =
        test_format_string("\"command\": \"echo ran >> %s/runs\", \"files\": []", worker->home->root);
    CHECK_CONTAINS(submit_job(worker, "once", action, ""), "\"status\":\"done\"");
    CHECK_CONTAINS(submit_job(worker, "once", action, ""), "\"status\":\"done\"");
    CHECK_CONTAINS(worker_send_request(worker, "/v1/attempts/once", "-X DELETE"), "200 ");
    CHECK_CONTAINS(submit_job(worker, "once", action, ""), "404 ");
    CHECK_STR(read_project_file(worker->home, "runs"), "ran\n");
}

static int open_connection(const TestWorker *worker)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)worker->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static const char *list_stored_files(const TestWorker *worker)
{
    return run_shell(worker->home, "find */store -type f")->out;
}

TEST(truncated_and_corrupt_blobs_are_not_stored)
{
    TestWorker *worker = worker_start("");
    static const char start[] = "PUT /v1/blobs/" HELLO_DIGEST " HTTP/1.1\r\nHost: worker\r\n"
                                "X-Xpflow-Token: " TEST_TOKEN "\r\nContent-Length: 5\r\n\r\nhel";
    int fd = open_connection(worker);
    CHECK(fd_write_all(fd, start, strlen(start)));
    WAIT_UNTIL(*list_stored_files(worker));
    close(fd);
    WAIT_UNTIL(!*list_stored_files(worker));
    CHECK_CONTAINS(worker_send_request(worker, "/v1/blobs/" HELLO_DIGEST, "-X PUT -d jello"),
                   "422 {\"error\":\"the bytes sent");
    CHECK_CONTAINS(
        worker_send_request(worker, "/v1/blobs", "-d '{\"blobs\": {\"" HELLO_DIGEST "\": \"amVsbG8=\"}}'"),
        "do not have that digest");
    CHECK_STR(list_stored_files(worker), "");
    CHECK_CONTAINS(worker_send_request(worker, "/v1/blobs/" HELLO_DIGEST, "-X PUT -d hello"), "200 ");
    CHECK_STR(worker_send_request(worker, "/v1/blobs/" HELLO_DIGEST, ""), "200 hello");
    check_worker_responds(worker);
}

TEST(connections_have_a_limit)
{
    TestWorker *worker = worker_start("");
    int idle[514];
    for (size_t i = 0; i < G_N_ELEMENTS(idle); i++)
        idle[i] = open_connection(worker);
    CHECK_STR(worker_send_request(worker, "/check", "--max-time 1"), "000 ");
    for (size_t i = 0; i < G_N_ELEMENTS(idle); i++)
        close(idle[i]);
    check_worker_responds(worker);
}

TEST(configuration_errors_are_explained)
{
    TestProject *project = create_workflow_project(workflow);
    g_setenv("XPFLOW_TOKEN", TEST_TOKEN, TRUE);
    static const char *const cases[][2] = {
        {"worker --dir d --listen 127.0.0.1:http", "write HOST:PORT"},
        {"worker --dir d -j 0", "at least one cpu"},
        {"worker --dir d --key k", "--certificate and --key must be used together"},
        {"worker --dir d --token-file /dev/null", "contains no token"},
        {"run w.yaml -j 0", "nowhere to run"},
        {"run w.yaml --executor task-exectuor", "did you mean 'task-executor'"},
        {"run w.yaml --worker ftp://127.0.0.1:1", "must start with https://"},
        {"run w.yaml --worker https://127.0.0.1:1#abc", "64 hex digits"},
        {"run w.yaml --worker https://me:word@127.0.0.1:1", "must not contain a user"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *command_result = run_shell(project, "xpflow %s", cases[i][0]);
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_INT(command_result->status, 2);
    }
}

/* Appends an entry and its metadata, as in a checkpoint's manifest. */
static void append_manifest_entry(GString *manifest, char kind, const char *path, const char *symlink_target)
{
    static const char zero_digest[32];
    g_string_append_printf(manifest, ".%c", kind);
    g_string_append_len(manifest, zero_digest, sizeof zero_digest);
    g_string_append_len(manifest, path, (gssize)strlen(path) + 1);
    g_string_append_len(g_string_append(manifest, "m?"), zero_digest, sizeof zero_digest);
    g_string_append_len(manifest, symlink_target, (gssize)strlen(symlink_target) + 1);
}

TEST(a_checkpoint_cannot_have_a_path_outside_its_directory)
{
    static const char *const cases[][2] = {
        {"../outside", "400 "}, {"link/outside", "400 "}, {"link", "400 "}, {"inside", "200 "}};
    TestWorker *worker = worker_start("");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) manifest = g_string_new(NULL);
        append_manifest_entry(manifest, '?', "link", "..");
        append_manifest_entry(manifest, 'd', cases[i][0], "");
        g_autofree char *encoded = g_base64_encode((const guchar *)manifest->str, manifest->len);
        CHECK_CONTAINS(submit_job(worker, test_format_string("id%zu", i),
                                  "\"command\": \"true\", \"checkpoint\": true, \"files\": []",
                                  test_format_string(", \"checkpoint_files\": \"%s\"", encoded)),
                       cases[i][1]);
    }
    worker_stop(worker, SIGKILL);
}
