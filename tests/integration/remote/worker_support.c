#include "tests/integration/remote/worker_support.h"

#include "support/files.h"

#include <signal.h>

static void launch_worker(TestWorker *worker, const char *launcher, const char *options)
{
    g_setenv("XPFLOW_TOKEN", TEST_TOKEN, TRUE);
    write_project_file(worker->home, "card.json", "");
    worker->process = start_shell(
        worker->home, "exec %s xpflow worker --listen 127.0.0.1:%d --dir . -j 1 --json %s > card.json",
        launcher, worker->port, options);
    WAIT_UNTIL(strchr(read_project_file(worker->home, "card.json"), '\n'));
    json_auto_t *card = json_loads(read_project_file(worker->home, "card.json"), 0, NULL);
    worker->url = test_format_string("%s", json_string_value(json_object_get(card, "url")));
    worker->port = (int)json_integer_value(json_object_get(card, "port"));
}

TestWorker *worker_start_with_wrapper(const char *launcher, const char *options)
{
    TestWorker *worker = register_cleanup(g_new0(TestWorker, 1), g_free);
    worker->home = test_project_new();
    launch_worker(worker, launcher, options);
    return worker;
}

TestWorker *worker_start(const char *options)
{
    return worker_start_with_wrapper("", options);
}

void worker_restart(TestWorker *worker, const char *options)
{
    launch_worker(worker, "", options);
}

void worker_stop(TestWorker *worker, int signal)
{
    process_send_signal(worker->process, signal);
    const CommandResult *ended = process_wait(g_steal_pointer(&worker->process));
    CHECK_THAT(signal == SIGKILL || ended->status == 0, "the worker ended with %d:\n%s", ended->status,
               ended->err);
    CHECK(!strstr(ended->err, TEST_TOKEN));
}

TestWorker *worker_start_fault_proxy(const TestWorker *worker, const char *trick)
{
    TestWorker *proxy = register_cleanup(g_new0(TestWorker, 1), g_free);
    proxy->home = test_project_new();
    write_project_file(proxy->home, "port", "");
    proxy->process =
        start_shell(proxy->home, "exec python3 %s %d %s > port",
                    get_source_path("tests/integration/remote/fault_proxy.py"), worker->port, trick);
    WAIT_UNTIL(strchr(read_project_file(proxy->home, "port"), '\n'));
    proxy->port = (int)strtol(read_project_file(proxy->home, "port"), NULL, 10);
    proxy->url = test_format_string("http://127.0.0.1:%d", proxy->port);
    return proxy;
}

const char *format_worker_options(const TestWorker *first, const TestWorker *second)
{
    return test_format_string("-j 0 --worker %s%s%s", first->url, second ? " --worker " : "",
                              second ? second->url : "");
}

const char *worker_send_request(const TestWorker *worker, const char *path, const char *arguments)
{
    const CommandResult *command_result =
        run_shell(worker->home,
                  ": > reply; curl -s --noproxy '*' --path-as-is -o reply -w '%%{http_code} ' "
                  "-H 'Authorization: Bearer " TEST_TOKEN "' %s '%s%s'; cat reply",
                  arguments, worker->url, path);
    return command_result->out;
}

bool logs_contain_text(const TestProject *project, const char *text)
{
    return run_shell(project, "grep -rqs '%s' .xpflow/logs", text)->status == 0;
}
