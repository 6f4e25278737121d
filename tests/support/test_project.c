#include "tests/support/test_project.h"

#include "support/csv.h"
#include "support/files.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct Process {
    GPid pid; /* 0 once it has been waited for */
    int out, err;
};

static void remove_project(gpointer root)
{
    files_remove(root, NULL);
    free(root);
}

TestProject *test_project_new(void)
{
    TestProject *project = register_cleanup(g_new0(TestProject, 1), g_free);
    g_autofree char *directory = g_dir_make_tmp("xpflow-test-XXXXXX", NULL);
    CHECK(directory);
    project->root = register_cleanup(realpath(directory, NULL), remove_project);
    return project;
}

const char *get_project_path(const TestProject *project, const char *relative)
{
    return test_format_string("%s/%s", project->root, relative);
}

void write_project_file(const TestProject *project, const char *relative, const char *text)
{
    CHECK(files_write(get_project_path(project, relative), text, strlen(text), NULL));
}

const char *read_project_file(const TestProject *project, const char *relative)
{
    char *text = register_cleanup(files_read(get_project_path(project, relative), NULL, NULL), g_free);
    CHECK_THAT(text, "cannot read %s", relative);
    return text;
}

bool project_has_file(const TestProject *project, const char *relative)
{
    return access(get_project_path(project, relative), F_OK) == 0;
}

static void release_process(gpointer data)
{
    Process *started = data;
    if (started->pid) {
        kill(started->pid, SIGKILL);
        waitpid(started->pid, NULL, 0);
    }
    close(started->out);
    close(started->err);
    g_free(started);
}

G_GNUC_PRINTF(2, 0)
static Process *start_process(const TestProject *project, const char *format, va_list args)
{
    const char *code = register_cleanup(g_strdup_vprintf(format, args), g_free);
    const char *argv[] = {"/bin/sh", "-c", code, NULL};
    const char *path = test_format_string("%s:%s", get_build_path("bin"), g_getenv("PATH"));
    char **env =
        register_cleanup(g_environ_setenv(g_get_environ(), "PATH", path, TRUE), (GDestroyNotify)g_strfreev);
    Process *started = register_cleanup(g_new0(Process, 1), release_process);
    started->out = memfd_create("out", MFD_CLOEXEC);
    started->err = memfd_create("err", MFD_CLOEXEC);
    CHECK(g_spawn_async_with_fds(project->root, (char **)argv, env, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                 &started->pid, -1, started->out, started->err, NULL));
    return started;
}

#define START(started, project, format) \
    va_list args; \
    va_start(args, format); \
    Process *started = start_process(project, format, args); \
    va_end(args)

Process *start_shell(const TestProject *project, const char *format, ...)
{
    START(started, project, format);
    return started;
}

void process_send_signal(Process *started, int signal)
{
    CHECK(started->pid && kill(started->pid, signal) == 0);
}

static const char *read_captured_output(int fd)
{
    return register_cleanup(files_read(test_format_string("/proc/self/fd/%d", fd), NULL, NULL), g_free);
}

const char *process_read_stderr(const Process *started)
{
    return read_captured_output(started->err);
}

static void release_json(gpointer json)
{
    json_decref(json);
}

const CommandResult *process_wait(Process *started)
{
    int status = 0;
    CHECK(waitpid(started->pid, &status, 0) == started->pid);
    started->pid = 0;
    CommandResult *ran = register_cleanup(g_new0(CommandResult, 1), g_free);
    ran->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    ran->out = read_captured_output(started->out);
    ran->err = read_captured_output(started->err);
    ran->json = register_cleanup(json_loads(ran->out, 0, NULL), release_json);
    bool reported = strstr(ran->err, "Sanitizer") || strstr(ran->err, "runtime error:");
    CHECK_THAT(!reported && !strstr(ran->err, "-CRITICAL"), "%s", ran->err);
    return ran;
}

const CommandResult *run_shell(const TestProject *project, const char *format, ...)
{
    START(started, project, format);
    return process_wait(started);
}

const CommandResult *run_shell_checked(const TestProject *project, const char *format, ...)
{
    START(started, project, format);
    const CommandResult *ran = process_wait(started);
    CHECK_THAT(ran->status == 0, "`%s` exited with %d:\n%s", format, ran->status, ran->err);
    return ran;
}

const Csv *csv_load_file(const char *path)
{
    g_autoptr(GError) error = NULL;
    Csv *csv = register_cleanup(g_new0(Csv, 1), g_free);
    csv->lines = register_cleanup(csv_read_file(path, &error), (GDestroyNotify)g_ptr_array_unref);
    CHECK_THAT(csv->lines && csv->lines->len, "%s", error ? error->message : "the file is empty");
    csv->row_count = csv->lines->len - 1;
    return csv;
}

const char *csv_get_cell(const Csv *csv, size_t row, const char *column)
{
    CHECK_THAT(row < csv->row_count, "there is no row %zu", row);
    char **header = csv->lines->pdata[0], **fields = csv->lines->pdata[row + 1];
    for (size_t i = 0; header[i]; i++)
        if (g_str_equal(header[i], column))
            return fields[i];
    test_report_failure(__FILE__, __LINE__, "there is no column '%s'", column);
}

double csv_get_number(const Csv *csv, size_t row, const char *column)
{
    const char *text = csv_get_cell(csv, row, column);
    char *end = NULL;
    double value = g_ascii_strtod(text, &end);
    CHECK_THAT(*text && !*end, "'%s' in column '%s' is not a number", text, column);
    return value;
}

size_t csv_find_row(const Csv *csv, const char *column, const char *text)
{
    for (size_t row = 0; row < csv->row_count; row++)
        if (g_str_equal(csv_get_cell(csv, row, column), text))
            return row;
    test_report_failure(__FILE__, __LINE__, "no row has '%s' in column '%s'", text, column);
}
