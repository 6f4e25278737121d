/* test_project.h: a temporary directory in which a test runs the real programs.
 * The directory, and everything that these calls return, lasts until the test ends. */
#pragma once

#include "tests/support/test.h"

#include <jansson.h>

typedef struct {
    const char *root;
} TestProject;

typedef struct {
    int status; /* the exit status, or 128 plus the signal */
    const char *out, *err;
    json_t *json; /* standard output, if that is JSON */
} CommandResult;

TestProject *test_project_new(void);
const char *get_project_path(const TestProject *project, const char *relative);
void write_project_file(const TestProject *project, const char *relative, const char *text);
const char *read_project_file(const TestProject *project, const char *relative);
bool project_has_file(const TestProject *project, const char *relative);

/* Runs shell code in the directory, with the built programs first on PATH. A sanitizer report fails the test.
 */
const CommandResult *run_shell(const TestProject *project, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, and fails the test unless the status is 0. */
const CommandResult *run_shell_checked(const TestProject *project, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Starts shell code without waiting; begin it with `exec` to signal the program itself.
 * A process that is still running when the test ends is killed. */
typedef struct Process Process;
Process *start_shell(const TestProject *project, const char *format, ...) G_GNUC_PRINTF(2, 3);
void process_send_signal(Process *started, int signal);
const CommandResult *process_wait(Process *started);
/* What it has written to standard error so far. */
const char *process_read_stderr(const Process *started);

/* Waits for a condition that another process brings about, and fails the test after a minute. */
#define WAIT_UNTIL(condition) \
    for (gint64 deadline = g_get_monotonic_time() + 60 * G_TIME_SPAN_SECOND; !(condition); g_usleep(5000)) \
    CHECK_THAT(g_get_monotonic_time() < deadline, "gave up waiting for %s", #condition)

/* A CSV file with a header. Rows count from 0, after the header. */
typedef struct {
    size_t row_count;
    GPtrArray *lines;
} Csv;

const Csv *csv_load_file(const char *path);
const char *csv_get_cell(const Csv *csv, size_t row, const char *column);
double csv_get_number(const Csv *csv, size_t row, const char *column);
/* The first row that has `text` in `column`. */
size_t csv_find_row(const Csv *csv, const char *column, const char *text);
