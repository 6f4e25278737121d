#include "support/files.h"
#include "tests/support/test_project.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

/* Serves a project's files on loopback. A file named *.http is a whole response. */
typedef struct {
    const TestProject *project;
    int socket, port;
    GThread *thread;
} Server;

static void send_response(const Server *server, int client)
{
    char request[4096] = "";
    if (read(client, request, sizeof request - 1) <= 0)
        return;
    g_autofree char *name = g_strndup(request + 5, strcspn(request + 5, " ?"));
    g_autofree char *path = g_build_filename(server->project->root, name, NULL);
    size_t size = 0;
    g_autofree char *body = files_read(path, &size, NULL);
    g_autofree char *headers = g_strdup_printf("HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n",
                                               body ? "200 OK" : "404 Not Found", size);
    if (!g_str_has_suffix(name, ".http"))
        send(client, headers, strlen(headers), MSG_NOSIGNAL);
    if (body)
        send(client, body, size, MSG_NOSIGNAL);
}

static void *serve_requests(void *data)
{
    const Server *server = data;
    for (int client; (client = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(client))
        send_response(server, client);
    return NULL;
}

static void server_stop(void *data)
{
    Server *server = data;
    shutdown(server->socket, SHUT_RDWR);
    g_thread_join(server->thread);
    close(server->socket);
    g_free(server);
}

static Server *server_new(void)
{
    Server *server = g_new(Server, 1);
    *server =
        (Server){.project = test_project_new(), .socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    CHECK(bind(server->socket, (struct sockaddr *)&address, size) == 0 && listen(server->socket, 4) == 0);
    CHECK(getsockname(server->socket, (struct sockaddr *)&address, &size) == 0);
    server->port = ntohs(address.sin_port);
    server->thread = g_thread_new("server", serve_requests, server);
    return register_cleanup(server, server_stop);
}

static const CommandResult *run_fetch(const Server *server, const char *name, const char *settings)
{
    return run_shell(server->project,
                     "no_proxy=127.0.0.1 xpflow-task fetch 'url=http://127.0.0.1:%d/%s' %s -o out",
                     server->port, name, settings);
}

static void check_rejected(const Server *server, const CommandResult *result, int status, const char *cause)
{
    CHECK_CONTAINS(result->err, cause);
    CHECK_INT(result->status, status);
    CHECK_STR(run_shell(server->project, "ls -A out")->out, "");
}

static Server *create_archive_server(void)
{
    Server *server = server_new();
    write_project_file(server->project, "ml-100k/u.data", "1\t2\t3\t4\n");
    write_project_file(server->project, "ml-100k/u.item", "2|A title\n");
    run_shell_checked(server->project,
                      "cmake -E tar cf set.zip --format=zip ml-100k && tar czf set.tgz ml-100k");
    return server;
}

TEST(download_with_a_matching_checksum_is_stored_under_its_name)
{
    Server *server = server_new();
    write_project_file(server->project, "r.csv", "1,2,3\n");
    CHECK_INT(run_fetch(server, "r.csv?v=2", "sha256=$(sha256sum r.csv | cut -c-64)")->status, 0);
    CHECK_STR(read_project_file(server->project, "out/r.csv"), "1,2,3\n");
}

TEST(checksum_mismatch_writes_no_file_and_logs_no_secret)
{
    Server *server = server_new();
    write_project_file(server->project, "r.csv", "1,2,3\n");
    const CommandResult *result =
        run_fetch(server, "r.csv?token=hunter2", "sha256=$(echo | sha256sum | cut -c-64)");
    check_rejected(server, result, 2, "has the SHA-256");
    CHECK(!strstr(result->err, "hunter2"));
}

TEST(member_is_extracted_from_an_archive)
{
    Server *server = create_archive_server();
    check_rejected(server, run_fetch(server, "set.zip", "member=data"), 2,
                   "has no file 'data'; the archive contains ml-100k/u.");
    CHECK_INT(run_fetch(server, "set.zip", "member=u.data")->status, 0);
    CHECK_INT(run_fetch(server, "set.tgz", "member=ml-100k/u.item")->status, 0);
    CHECK_STR(run_shell_checked(server->project, "cat out/*")->out, "1\t2\t3\t4\n2|A title\n");
}

TEST(preset_verifies_its_archive_and_outputs_ratings_and_items)
{
    Server *server = create_archive_server();
    check_rejected(server, run_fetch(server, "set.zip", "preset=ml-100k"), 2, "not 50d2a982c669");
    CHECK_INT(run_fetch(server, "set.zip", "preset=ml-100k sha256=$(sha256sum set.zip | cut -c-64)")->status,
              0);
    CHECK_STR(read_project_file(server->project, "out/ratings.txt"), "1\t2\t3\t4\n");
    CHECK_STR(read_project_file(server->project, "out/items.txt"), "2|A title\n");
}

TEST(failed_downloads_report_the_cause)
{
    Server *server = server_new();
    const TestProject *project = server->project;
    check_rejected(server, run_fetch(server, "absent.csv", ""), 2, "404");
    write_project_file(project, "busy.http", "HTTP/1.0 503 Busy\r\n\r\n");
    check_rejected(server, run_fetch(server, "busy.http", ""), 1, "503");
    write_project_file(project, "cut.http", "HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\n1,2,3\n");
    check_rejected(server, run_fetch(server, "cut.http", ""), 1, "cannot fetch");
    write_project_file(project, "lost.http", "HTTP/1.0 302 Found\r\n\r\n");
    check_rejected(server, run_fetch(server, "lost.http", ""), 2, "returned HTTP status 302");
}

TEST(redirects_are_limited_in_count_and_to_http)
{
    Server *server = server_new();
    const TestProject *project = server->project;
    write_project_file(project, "r.csv", "1,2,3\n");
    write_project_file(project, "loop.http", "HTTP/1.0 302 Found\r\nLocation: /loop.http\r\n\r\n");
    check_rejected(server, run_fetch(server, "loop.http", ""), 2, "redirects");
    write_project_file(
        project, "local.http",
        test_format_string("HTTP/1.0 302 Found\r\nLocation: file://%s/r.csv\r\n\r\n", project->root));
    check_rejected(server, run_fetch(server, "local.http", ""), 2, "cannot fetch");
    check_rejected(server, run_shell(project, "xpflow-task fetch url=file://$PWD/r.csv -o out"), 2,
                   "http:// or https://");
    write_project_file(project, "moved.http", "HTTP/1.0 302 Found\r\nLocation: /r.csv\r\n\r\n");
    CHECK_INT(run_fetch(server, "moved.http", "")->status, 0);
    CHECK_STR(read_project_file(project, "out/moved.http"), "1,2,3\n");
}

TEST(oversized_downloads_and_members_are_rejected)
{
    Server *server = server_new();
    run_shell_checked(server->project, "yes | head -c 2000000 > big && tar czf big.tgz big && "
                                       "printf 'HTTP/1.0 200 OK\\r\\n\\r\\n' | cat - big > unannounced.http");
    check_rejected(server, run_fetch(server, "big", "max_mib=1"), 2, "limit of 1 MiB");
    check_rejected(server, run_fetch(server, "unannounced.http", "max_mib=1"), 2, "limit of 1 MiB");
    check_rejected(server, run_fetch(server, "big.tgz", "member=big max_mib=1"), 2, "limit of 1 MiB");
}

static bool is_volatile(const char *settings)
{
    const CommandResult *result =
        run_shell_checked(test_project_new(),
                          "echo '[{\"task\": \"fetch\", \"inputs\": [], \"settings\": {%s}}]' | "
                          "xpflow-task --resolve",
                          settings);
    const json_t *use = json_array_get(json_object_get(result->json, "uses"), 0);
    CHECK_THAT(json_object_get(use, "outputs"), "%s", result->out);
    return json_is_true(json_object_get(use, "volatile"));
}

TEST(only_a_download_with_a_checksum_may_be_cached)
{
    CHECK(is_volatile("\"url\": \"http://127.0.0.1/r.csv\""));
    CHECK(!is_volatile(test_format_string("\"url\": \"http://127.0.0.1/r.csv\", \"sha256\": \"%064d\"", 0)));
    CHECK(!is_volatile("\"preset\": \"ml-1m\""));
}
