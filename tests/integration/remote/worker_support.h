/* worker_support.h: real workers on loopback, each in a directory of its own, which end with the test. */
#pragma once

#include "tests/integration/engine_support.h"

#define TEST_TOKEN "token-for-tests"

typedef struct {
    TestProject *home; /* its current directory, and its --dir */
    Process *process;  /* NULL once it has been stopped */
    const char *url;
    int port;
} TestWorker;

/* With one cpu, unless `options` say otherwise. It also sets the token for all that the test runs. */
TestWorker *worker_start(const char *options);
/* `launcher` goes before `xpflow worker`, as in "env PATH=...". */
TestWorker *worker_start_with_wrapper(const char *launcher, const char *options);
/* In the same directory and on the same port. */
void worker_restart(TestWorker *worker, const char *options);
/* Unless the signal is SIGKILL, it must end cleanly, which under the sanitizers means without a leak. */
void worker_stop(TestWorker *worker, int signal);

/* The same worker as seen through fault_proxy.py, whose standard error lists the requests. */
TestWorker *worker_start_fault_proxy(const TestWorker *worker, const char *trick);

/* "-j 0 --worker URL", and the same for `second` unless that is NULL. */
const char *format_worker_options(const TestWorker *first, const TestWorker *second);
/* What `curl ARGUMENTS URL/PATH` gets with the token: the status, a space, and the body. */
const char *worker_send_request(const TestWorker *worker, const char *path, const char *arguments);

/* True once the log of some task in the project holds this text. */
bool logs_contain_text(const TestProject *project, const char *text);
