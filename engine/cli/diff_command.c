#include "engine/cli/output_format.h"
#include "engine/provenance/diff.h"

enum { MAX_CODE_PATCH_LINES = 200, MAX_INPUT_PATCH_LINES = 10 };

static const Option options[] = {OPTION_ALL, OPTION_JSON, {0}};

static void format_run_header(TextOutput *output, const char *mark, const json_t *run)
{
    output_printf(output, "%s run %" G_GINT64_FORMAT " of %s, ", mark, json_get_integer_field(run, "run"),
                  json_get_string_field(run, "file"));
    output_append_timestamp(output, json_get_number_field(run, "started"));
    output_printf(output, ", ");
    output_append_git_state(output, run);
    output_printf(output, "\n");
}

static void format_param_change(TextOutput *output, json_t *param)
{
    output_printf(output, "  %s: ", json_get_string_field(param, "name"));
    output_append_values(output, json_object_get(param, "before"));
    output_printf(output, " -> ");
    output_append_values(output, json_object_get(param, "after"));
    output_printf(output, "\n");
}

static void format_file_change(TextOutput *output, const json_t *file, size_t max_lines)
{
    const char *change = json_get_string_field(file, "change"), *patch = json_get_string_field(file, "patch");
    output_printf(output, "  %s: %s\n", json_get_string_field(file, "path"),
                  g_str_equal(change, "added")     ? "newly used"
                  : g_str_equal(change, "removed") ? "no longer used"
                                                   : change);
    for (size_t line_count = 0; patch && *patch; line_count++) {
        if (line_count == max_lines && !output->is_unabridged) {
            output_printf(output, "    ... (--all shows the rest)\n");
            return;
        }
        size_t length = strcspn(patch, "\n");
        output_printf(output, "    %.*s\n", (int)length, patch);
        patch += length + !!patch[length];
    }
}

static void format_code_change(TextOutput *output, json_t *file)
{
    format_file_change(output, file, MAX_CODE_PATCH_LINES);
}

static void format_input_change(TextOutput *output, json_t *file)
{
    format_file_change(output, file, MAX_INPUT_PATCH_LINES);
}

static void format_result_change(TextOutput *output, json_t *result)
{
    json_t *files = json_object_get(result, "files");
    output_printf(output, "  %s: ", json_get_string_field(result, "instance"));
    if (json_array_size(files)) {
        output_append_values(output, files);
        output_printf(output, " ");
    }
    output_printf(output, "%s\n", json_get_string_field(result, "change"));
}

static void format_metric_value(TextOutput *output, const json_t *number)
{
    if (json_is_number(number))
        output_printf(output, "%.10g", json_number_value(number));
    else
        output_printf(output, "%s", json_is_string(number) ? json_string_value(number) : "(none)");
}

static void format_metric_change(TextOutput *output, json_t *metric)
{
    const json_t *before = json_object_get(metric, "before"), *after = json_object_get(metric, "after");
    output_printf(output, "  %s, %s, %s: ", json_get_string_field(metric, "instance"),
                  json_get_string_field(metric, "file"), json_get_string_field(metric, "name"));
    format_metric_value(output, before);
    output_printf(output, " -> ");
    format_metric_value(output, after);
    if (json_is_number(before) && json_is_number(after))
        output_printf(output, " (%+.4g)", json_number_value(after) - json_number_value(before));
    output_printf(output, "\n");
}

static void format_run_diff(TextOutput *output, json_t *document)
{
    static const struct {
        const char *key, *heading;
        TextFormatter *formatter;
    } sections[] = {
        {"params", "Params", format_param_change},     {"code", "Code", format_code_change},
        {"inputs", "Inputs", format_input_change},     {"packages", "Packages", format_package_change},
        {"software", "Software", format_input_change}, {"results", "Results", format_result_change},
        {"metrics", "Metrics", format_metric_change}};
    format_run_header(output, "---", json_object_get(document, "before"));
    format_run_header(output, "+++", json_object_get(document, "after"));
    size_t header_length = output->text->len;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        output_append_list(output, sections[i].heading, json_object_get(document, sections[i].key),
                           sections[i].formatter);
    if (output->text->len == header_length)
        output_printf(output, "\nThe runs have the same params, code, inputs and results.\n");
    output_append_notes(output, document);
}

static int compare_runs(const Arguments *arguments, GError **err)
{
    const char *const *names = arguments_get_operands(arguments);
    g_autoptr(Project) project = open_project(PROJECT_READ, err);
    int64_t before = project ? history_find_run(project, names[0], err) : 0;
    int64_t after = before ? history_find_run(project, names[1] ? names[1] : "last", err) : 0;
    return !after || !print_json_or_text(arguments, diff_runs(project, before, after, err), format_run_diff);
}

const Command command_diff = {
    .name = "diff",
    .usage = "RUN [RUN]",
    .summary = "show what changed between two runs: params, code, inputs and metrics",
    .details = "A RUN is a number, `last`, or the name of a pin. The second is `last` unless it is given.",
    .options = options,
    .min_operands = 1,
    .max_operands = 2,
    .run = compare_runs,
};
