#include "engine/cli/output_format.h"
#include "engine/history/run_queries.h"
#include "support/units.h"

static const Option options[] = {
    {.name = "last",
     .letter = 'n',
     .value = "N",
     .help = "only the last N runs (default: 20; with --json, all)"},
    OPTION_ALL,
    OPTION_JSON,
    {0},
};

static void format_request(TextOutput *output, const json_t *run)
{
    const json_t *request = json_object_get(run, "request");
    output_printf(output, "%s", json_get_string_field(run, "file"));
    size_t index = 0;
    json_t *target = NULL, *recipe = NULL, *override = NULL, *pin = NULL;
    json_array_foreach(json_object_get(request, "targets"), index, target)
        output_printf(output, " %s", json_string_value(target));
    json_array_foreach(json_object_get(request, "recipes"), index, recipe)
        output_printf(output, " --recipe %s", json_string_value(recipe));
    json_array_foreach(json_object_get(request, "sets"), index, override)
        output_printf(output, " --set %s", json_string_value(override));
    json_array_foreach(json_object_get(run, "pins"), index, pin)
        output_printf(output, "  [pinned: %s]", json_string_value(pin));
    output_printf(output, "\n");
}

static void format_run_row(TextOutput *output, const json_t *run)
{
    bool has_ended = json_is_number(json_object_get(run, "ended"));
    g_autofree char *duration =
        has_ended
            ? format_duration(json_get_number_field(run, "ended") - json_get_number_field(run, "started"))
            : g_strdup("-");
    g_autofree char *commit = g_strdup_printf(
        "%.7s%s", json_get_string_field(run, "commit") ? json_get_string_field(run, "commit") : "-",
        json_get_boolean_field(run, "dirty") ? "+" : "");
    output_printf(output, "%4" G_GINT64_FORMAT "  ", json_get_integer_field(run, "run"));
    output_append_timestamp(output, json_get_number_field(run, "started"));
    output_printf(output, "  %-11s %11s", json_get_string_field(run, "status"), duration);
    for (const char *const *count = (const char *const[]){"ran", "cached", "failed", NULL}; *count; count++) {
        if (has_ended)
            output_printf(output, " %6" G_GINT64_FORMAT, json_get_integer_field(run, *count));
        else
            output_printf(output, " %6s", "-");
    }
    output_printf(output, "  %-8s  ", commit);
    format_request(output, run);
}

static void format_run_table(TextOutput *output, json_t *document)
{
    json_t *runs = json_object_get(document, "runs");
    if (json_array_size(runs) == 0)
        output_printf(output, "No runs yet.\n");
    else
        output_printf(output, "%4s  %-19s  %-11s %11s %6s %6s %6s  %-8s  %s\n", "run", "started", "status",
                      "took", "ran", "cached", "failed", "commit", "workflow");
    size_t index = 0;
    json_t *run = NULL;
    json_array_foreach(runs, index, run)
        format_run_row(output, run);
}

static void format_attempt(TextOutput *output, json_t *attempt)
{
    g_autofree char *duration = format_duration(json_get_number_field(attempt, "seconds"));
    const char *detail =
        json_get_string_field(attempt, json_get_string_field(attempt, "message") ? "message" : "reason");
    output_printf(output, "  %-9s %s (%s): %s\n", json_get_string_field(attempt, "state"),
                  json_get_string_field(attempt, "path"), duration, detail ? detail : "");
}

static void format_acceptance(TextOutput *output, json_t *accepted)
{
    output_printf(output, "  %s: %s\n", json_get_string_field(accepted, "path"),
                  json_get_string_field(accepted, "reason"));
}

static void format_run_details(TextOutput *output, json_t *run)
{
    output_printf(output, "Run %" G_GINT64_FORMAT ": ", json_get_integer_field(run, "run"));
    format_request(output, run);
    output_printf(output, "  %s; started ", json_get_string_field(run, "status"));
    output_append_timestamp(output, json_get_number_field(run, "started"));
    output_printf(output, " on %s, with xpflow %s\n  ", json_get_string_field(run, "host"),
                  json_get_string_field(run, "version"));
    output_append_git_state(output, run);
    output_printf(output, "%s%s\n", json_get_string_field(run, "remote") ? "; remote " : "",
                  json_get_string_field(run, "remote") ? json_get_string_field(run, "remote") : "");
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach(json_object_get(run, "params"), name, values) {
        output_printf(output, "  %s: ", name);
        output_append_values(output, values);
        output_printf(output, "\n");
    }
    output_append_list(output, "Attempts", json_object_get(run, "attempts"), format_attempt);
    output_append_list(output, "Accepted", json_object_get(run, "accepted"), format_acceptance);
}

static int list_runs(const Arguments *arguments, GError **err)
{
    int max_count = arguments_has_option(arguments, "all") || arguments_has_option(arguments, "json")
                        ? -1
                        : MAX_LISTED_ITEMS;
    g_autoptr(Project) project = arguments_get_int(arguments, "last", 1, G_MAXINT, &max_count, err)
                                     ? open_project(PROJECT_READ, err)
                                     : NULL;
    if (!project)
        return EXIT_BAD_INPUT;
    const char *operand = arguments_get_operands(arguments)[0];
    if (operand && !is_workflow_name(operand)) {
        int64_t run = history_find_run(project, operand, err);
        return !run ||
               !print_json_or_text(arguments, history_get_run_details(project, run, err), format_run_details);
    }
    const char *workflow = operand ? resolve_workflow_name(project, operand) : NULL;
    return !print_json_or_text(arguments, history_list_runs(project, workflow, max_count, err),
                               format_run_table);
}

const Command command_runs = {
    .name = "runs",
    .usage = "[FILE|RUN]",
    .summary = "list the runs so far, or show one",
    .details =
        "A RUN is a number, `last`, or the name of a pin. A + after a commit marks uncommitted changes.",
    .options = options,
    .max_operands = 1,
    .run = list_runs,
};
