#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/events/attempt_json.h"
#include "executor/job.h"
#include "support/files.h"
#include "support/json_writer.h"
#include "support/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { FOLLOW_POLL_INTERVAL_US = 100000, CHUNK_SIZE = 65536, MAX_UTF8_LENGTH = 4 };

static const Option options[] = {
    {.name = "run", .letter = 'r', .value = "N", .help = "the attempts of this run"},
    {.name = "follow", .letter = 'f', .help = "keep showing the output of an attempt that is still running"},
    OPTION_JSON,
    {0},
};

static void print_heading(const AttemptRow *attempt)
{
    g_autofree char *time = format_duration(attempt->seconds);
    bool has_ended = !g_str_equal(attempt->state, "running") && !g_str_equal(attempt->state, "killed");
    g_autofree char *text = g_strdup_printf(
        "== %s, run %" G_GINT64_FORMAT ", attempt %" G_GINT64_FORMAT ": %s%s%s%s%s\n$ %s", attempt->path,
        attempt->run, attempt->number, attempt->state, has_ended ? " in " : "", has_ended ? time : "",
        attempt->message ? ": " : "", attempt->message ? attempt->message : "", attempt->command);
    g_autoptr(GString) heading = g_string_new(NULL);
    append_printable(heading, g_strchomp(text));
    puts(heading->str);
}

/* The length of a UTF-8 sequence at the end of `text` that further bytes could complete. */
static size_t measure_partial_character(const char *text, size_t size)
{
    for (size_t length = 1; length < MAX_UTF8_LENGTH && length <= size; length++)
        if ((unsigned char)text[size - length] >= 0xc0)
            return g_utf8_get_char_validated(text + size - length, (gssize)length) == (gunichar)-2 ? length
                                                                                                   : 0;
    return 0;
}

/* Prints the file as a JSON string, a chunk at a time. */
static void print_json_string(const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) json = g_string_new("\"");
    char chunk[CHUNK_SIZE + 1];
    for (off_t offset = 0; fd >= 0;) {
        ssize_t size = pread(fd, chunk, CHUNK_SIZE, offset);
        if (size <= 0)
            break;
        size -= size == CHUNK_SIZE ? (ssize_t)measure_partial_character(chunk, CHUNK_SIZE) : 0;
        chunk[size] = '\0';
        json_append_escaped_bytes(json, chunk, (size_t)size);
        print_and_clear(json);
        offset += size;
    }
    print_and_clear(g_string_append_c(json, '"'));
}

static void print_json(const GArray *attempts)
{
    fputs("{\"attempts\":[", stdout);
    for (guint i = 0; i < attempts->len; i++) {
        const AttemptRow *attempt = &g_array_index(attempts, AttemptRow, i);
        json_auto_t *object = attempt_to_json(attempt);
        fputs(i ? ",{" : "{", stdout);
        json_dumpf(object, stdout, JSON_COMPACT | JSON_EMBED);
        for (int is_stderr = 0; is_stderr < 2; is_stderr++) {
            g_autofree char *path = job_format_log_path(attempt->log_prefix, is_stderr);
            fputs(is_stderr ? ",\"stderr\":" : ",\"stdout\":", stdout);
            print_json_string(path);
        }
        putchar('}');
    }
    puts("]}");
}

static void copy_new_output(const AttemptRow *attempt, off_t offsets[2])
{
    for (int is_stderr = 0; is_stderr < 2; is_stderr++) {
        g_autofree char *path = job_format_log_path(attempt->log_prefix, is_stderr);
        g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
        char chunk[CHUNK_SIZE];
        for (ssize_t size; fd >= 0 && (size = pread(fd, chunk, sizeof chunk, offsets[is_stderr])) > 0;
             offsets[is_stderr] += size) {
            if (is_stderr && offsets[is_stderr] == 0)
                puts("-- error output");
            fwrite(chunk, 1, (size_t)size, stdout);
        }
    }
    fflush(stdout);
}

static void print_attempt_log(Db *db, const AttemptRow *attempt, bool follow)
{
    print_heading(attempt);
    off_t offsets[2] = {0, 0};
    for (bool is_running = follow && g_str_equal(attempt->state, "running"); is_running;
         g_usleep(FOLLOW_POLL_INTERVAL_US)) {
        copy_new_output(attempt, offsets);
        is_running = project_is_run_active(".", attempt->run) && db_commit(db, NULL) &&
                     history_is_attempt_running(db, attempt->id);
    }
    copy_new_output(attempt, offsets);
}

static GArray *find_attempts(const Project *project, const char *const *operands, int64_t run)
{
    bool has_workflow_operand = operands[0] && is_workflow_name(operands[0]);
    Db *db = project->db;
    const char *workflow = has_workflow_operand ? resolve_workflow_name(project, *operands++) : NULL;
    const char *selector = operands[0];
    if (!selector)
        return history_find_attempts(
            db, &(AttemptFilter){.workflow = workflow,
                                 .run = run ? run : history_get_last_attempted_run(db, workflow)});
    size_t length = strcspn(selector, "/");
    g_autofree char *task = g_strndup(selector, length);
    g_autofree char *extra_pairs = g_strjoinv(",", (char **)operands + 1);
    g_autofree char *joined_pairs =
        g_strconcat(selector + length + !!selector[length], ",", extra_pairs, NULL);
    g_auto(GStrv) pairs = g_strsplit(joined_pairs, ",", -1);
    return history_find_attempts(
        db, &(AttemptFilter){workflow, run, operands[1] ? NULL : selector, task, (const char *const *)pairs});
}

static int print_logs(const Arguments *arguments, GError **err)
{
    int run = 0;
    g_autoptr(Project) project =
        arguments_get_int(arguments, "run", 1, G_MAXINT, &run, err) ? open_project(PROJECT_READ, err) : NULL;
    if (!project)
        return EXIT_BAD_INPUT;
    bool json = arguments_has_option(arguments, "json");
    g_autoptr(GArray) attempts = find_attempts(project, arguments_get_operands(arguments), run);
    if (!db_commit(project->db, err))
        return EXIT_TASK_FAILED;
    g_autofree char *selector = g_strjoinv(" ", (char **)arguments_get_operands(arguments));
    if (attempts->len == 0)
        return fail(err, "there is no log%s%s: %s has run %s", *selector ? " for " : "", selector,
                    *selector ? "no such task" : "nothing", run ? "in that run" : "in this directory");
    if (json)
        print_json(attempts);
    for (guint i = 0; !json && i < attempts->len; i++)
        print_attempt_log(project->db, &g_array_index(attempts, AttemptRow, i),
                          arguments_has_option(arguments, "follow"));
    return 0;
}

const Command command_log = {
    .name = "log",
    .usage = "[FILE] [TASK[/k=v,k=v]]",
    .summary = "show what tasks printed, attempt by attempt",
    .details =
        "With a TASK, each of its instances as it last ran. Without, the last run in which anything ran.",
    .options = options,
    .max_operands = -1,
    .run = print_logs,
};
