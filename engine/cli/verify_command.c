#include "engine/cli/output_format.h"
#include "engine/maintenance/verify.h"
#include "support/units.h"

static const Option options[] = {
    {.name = "repair", .help = "repair the errors; an edited result or damaged index is moved, not deleted"},
    OPTION_ALL,
    OPTION_JSON,
    {0},
};

static void format_error_report(TextOutput *output, json_t *error_report)
{
    output_printf(output, "%s: %s: %s\n", json_get_string_field(error_report, "kind"),
                  json_get_string_field(error_report, "path"), json_get_string_field(error_report, "detail"));
    if (json_get_string_field(error_report, "repair"))
        output_printf(output, "  %s\n", json_get_string_field(error_report, "repair"));
}

static void format_verify_report(TextOutput *output, json_t *document)
{
    json_t *error_reports = json_object_get(document, "problems");
    output_append_list(output, NULL, error_reports, format_error_report);
    g_autofree char *size = format_size((uint64_t)json_get_integer_field(document, "bytes"));
    output_printf(output, "Checked ");
    output_append_count(output, json_get_integer_field(document, "results"), "result");
    output_printf(output, " and %s of stored files: ", size);
    output_append_count(output, (int64_t)json_array_size(error_reports), "problem");
    output_printf(output, "%s.\n",
                  json_array_size(error_reports) == 0      ? ""
                  : json_get_boolean_field(document, "ok") ? ", repaired"
                                                           : "; run `xpflow verify --repair`");
    output_append_notes(output, document);
}

static int run_verify(const Arguments *arguments, GError **err)
{
    json_t *report = verify_project(get_project_root(), arguments_has_option(arguments, "repair"),
                                    print_lock_wait_message, err);
    bool ok = json_get_boolean_field(report, "ok");
    return print_json_or_text(arguments, report, format_verify_report) && ok ? 0 : EXIT_TASK_FAILED;
}

const Command command_verify = {
    .name = "verify",
    .usage = "",
    .summary = "check the store, the index and results/ for damage",
    .details = "Reads every stored and published byte. The exit status is 1 if a problem remains.",
    .options = options,
    .run = run_verify,
};
