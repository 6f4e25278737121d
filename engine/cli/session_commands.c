/* session_commands.c: `attach` and `cancel`. */
#include "engine/cli/live_area.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/events/session_reader.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <stdio.h>
#include <unistd.h>

enum { POLL_INTERVAL_US = 50000 };

/* The sessions of the FILE operand, or all. The file need not exist any more. */
static GPtrArray *open_sessions(const Arguments *arguments)
{
    const char *root = get_project_root(), *operand = arguments_get_operands(arguments)[0];
    g_autofree char *file = operand ? locate_workflow(operand, NULL) : NULL;
    g_autofree char *path =
        operand ? normalize_path(root, ".", file ? file : resolve_user_path(operand)) : NULL;
    return session_reader_open_all(path);
}

/* Returns the active ones among `sessions`. Unless `allows_several_workflows`, they must be of one workflow.
 */
static GPtrArray *select_active_sessions(const GPtrArray *sessions, bool allows_several_workflows,
                                         const char *usage, GError **err)
{
    g_autoptr(GPtrArray) active = g_ptr_array_new();
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (guint i = 0; i < sessions->len; i++) {
        SessionReader *session = sessions->pdata[i];
        if (!session_reader_is_active(session))
            continue;
        g_ptr_array_add(active, session);
        if (!g_ptr_array_find_with_equal_func(files, session->workflow_file, g_str_equal, NULL))
            g_ptr_array_add(files, session->workflow_file);
    }
    if (files->len <= 1 || allows_several_workflows)
        return g_steal_pointer(&active);
    g_ptr_array_add(files, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)files->pdata);
    error_set(err, ERROR_INPUT, "several workflows are running: %s\n  name one, as in `%s`", names, usage);
    return NULL;
}

static int report_missing_run(const Arguments *arguments, GError **err)
{
    const char *operand = arguments_get_operands(arguments)[0];
    error_set(err, ERROR_INPUT, "you have no active run %s %s", operand ? "of" : "in",
              operand ? operand : "this project");
    return EXIT_BAD_INPUT;
}

static void show_new_messages(const SessionReader *session, LiveArea *area, bool shows_live_text)
{
    for (bool has_more = true; has_more;) {
        g_autoptr(GString) raw = g_string_new(NULL), messages = g_string_new(NULL),
                           live_text = g_string_new(NULL);
        has_more = session_reader_read_messages(session, raw);
        append_printable(messages, raw->str);
        g_autofree char *raw_live_text = shows_live_text ? session_reader_read_live_text(session) : NULL;
        append_printable(live_text, raw_live_text ? raw_live_text : "");
        live_area_update(area, messages->str, live_text->len ? live_text->str : NULL);
    }
}

static void copy_output(const SessionReader *session)
{
    g_auto(Fd) fd = session_reader_open_output(session);
    char chunk[65536];
    for (ssize_t size; fd >= 0 && (size = read(fd, chunk, sizeof chunk)) > 0;)
        fwrite(chunk, 1, (size_t)size, stdout);
}

static int follow_session(const SessionReader *session)
{
    bool is_live = live_area_is_supported();
    if (is_live)
        session_reader_start_watching(session);
    install_interrupt_handlers();
    LiveArea area = {0};
    for (; session_reader_is_active(session) && !is_interrupt_pending(NULL); g_usleep(2 * POLL_INTERVAL_US))
        show_new_messages(session, &area, is_live);
    bool is_active = session_reader_is_active(session);
    show_new_messages(session, &area, false);
    if (is_active) {
        fprintf(stderr, "The run of %s continues; `xpflow cancel` stops it.\n", session->workflow_file);
        return EXIT_INTERRUPTED;
    }
    copy_output(session);
    int status = session_reader_get_exit_status(session);
    if (status >= 0)
        return status;
    bool was_cancelled = session_reader_was_cancelled(session);
    fprintf(stderr, "The run of %s was %s.\n", session->workflow_file,
            was_cancelled ? "cancelled" : "killed");
    return was_cancelled ? EXIT_INTERRUPTED : EXIT_TASK_FAILED;
}

static int attach_to_run(const Arguments *arguments, GError **err)
{
    g_autoptr(GPtrArray) sessions = open_sessions(arguments);
    g_autoptr(GPtrArray) active = select_active_sessions(sessions, false, "xpflow attach FILE", err);
    if (!active)
        return EXIT_BAD_INPUT;
    if (sessions->len == 0)
        return report_missing_run(arguments, err);
    return follow_session(active->len ? active->pdata[0] : sessions->pdata[sessions->len - 1]);
}

const Command command_attach = {
    .name = "attach",
    .usage = "[FILE]",
    .summary = "follow a run that is detached, or in another terminal",
    .details = "Ends with the run, and with its exit status. Ctrl-C leaves the run going.\n"
               "If nothing is running, shows how the last detached run ended.",
    .options = (const Option[]){{0}},
    .max_operands = 1,
    .run = attach_to_run,
};

static const Option cancel_options[] = {
    {.name = "all", .letter = 'a', .help = "stop the runs of every workflow"},
    {.name = "force", .letter = 'f', .help = "kill the tasks without a grace period"},
    OPTION_JSON,
    {0},
};

static int cancel_runs(const Arguments *arguments, GError **err)
{
    g_autoptr(GPtrArray) sessions = open_sessions(arguments);
    g_autoptr(GPtrArray) active =
        select_active_sessions(sessions, arguments_has_option(arguments, "all"), "xpflow cancel FILE", err);
    if (!active)
        return EXIT_BAD_INPUT;
    if (active->len == 0)
        return report_missing_run(arguments, err);
    /* Newest first, so that a run that waits for an older one does not start. */
    json_auto_t *files = json_array();
    for (guint i = active->len; i-- > 0;) {
        const SessionReader *session = active->pdata[i];
        if (!session_reader_request_stop(session, arguments_has_option(arguments, "force"), err))
            return EXIT_TASK_FAILED;
        fprintf(stderr, "Stopping the run of %s.\n", session->workflow_file);
        while (session_reader_is_active(session))
            g_usleep(POLL_INTERVAL_US);
        json_array_insert_new(files, 0, json_from_string(session->workflow_file));
    }
    if (arguments_has_option(arguments, "json"))
        print_json_line(json_pack("{sO}", "cancelled", files));
    return 0;
}

const Command command_cancel = {
    .name = "cancel",
    .usage = "[FILE]",
    .summary = "stop a run that is detached, or in another terminal",
    .details = "Like Ctrl-C in the run's own terminal: finished results and checkpoints are kept.\n"
               "Returns when the run has ended.",
    .options = cancel_options,
    .max_operands = 1,
    .run = cancel_runs,
};
