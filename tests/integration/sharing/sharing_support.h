/* sharing_support.h: projects that share a remote cache, and servers on loopback that end with the test. */
#pragma once

#include "tests/integration/engine_support.h"

#define READ_TOKEN "read-token-for-tests"
#define WRITE_TOKEN "write-token-for-tests"

/* Sets a variable until the test ends. */
void set_test_variable(const char *name, const char *value);

/* An empty directory, which becomes the remote cache of every command of the test. */
TestProject *create_remote_directory(void);

typedef struct {
    TestProject *home; /* the objects are in its directory "objects" */
    Process *process;
    const char *url;
} TestServer;

/* `xpflow cache-server` with TLS. It becomes the remote cache, with the write token. */
TestServer *start_cache_server(void);
/* mock_s3.py with `fault`. Its bucket "bucket" becomes the remote cache, and its standard error lists the
 * requests. */
TestServer *start_mock_s3(const char *fault);
/* Unless the signal is SIGKILL, the server must end cleanly. */
void stop_test_server(TestServer *server, int signal);

/* A copy at another path, without .xpflow/ and results/. */
TestProject *clone_project(const TestProject *project);
/* `xpflow VERB w.yaml --json OPTIONS`, which must succeed. */
const CommandResult *run_verb(const TestProject *project, const char *verb, const char *options);
int64_t get_json_count(const CommandResult *command_result, const char *key);
unsigned count_occurrences(const char *text, const char *part);
/* cas/DIGEST for a file of the project. */
const char *get_blob_key(const TestProject *project, const char *path);
