#include "engine/cli/executors.h"
#include "engine/cli/output_format.h"
#include "engine/provenance/reproduce.h"

static const Option forwarded_options[] = {
    {.include = capacity_options},
    {.name = "quiet", .letter = 'q', .help = "show only failures and the comparison"},
    {0},
};

static const Option options[] = {
    {.name = "output", .letter = 'o', .value = "DIR", .help = "work in this new directory, and keep it"},
    {.include = forwarded_options},
    OPTION_ALL,
    OPTION_JSON,
    {0},
};

static void format_output_state(TextOutput *output, json_t *output_state)
{
    const char *file = json_get_string_field(output_state, "file");
    output_printf(output, "%-9s  %s%s%s\n", json_get_string_field(output_state, "state"),
                  json_get_string_field(output_state, "instance"), file ? ": " : "", file ? file : "");
}

static void format_comparison(TextOutput *output, json_t *document)
{
    json_auto_t *mismatches = json_array(), *matches = json_array();
    size_t index = 0;
    json_t *output_state = NULL;
    json_array_foreach(json_object_get(document, "outputs"), index, output_state)
        json_array_append(g_str_equal(json_get_string_field(output_state, "state"), "same") ? matches
                                                                                            : mismatches,
                          output_state);
    output_append_list(output, NULL, matches, format_output_state);
    output_append_list(output, NULL, mismatches, format_output_state);
    output_append_list(output, "Packages that differ from the original run's",
                       json_object_get(document, "packages"), format_package_change);
    output_printf(output, "Run %" G_GINT64_FORMAT " %s: %zu of ", json_get_integer_field(document, "run"),
                  json_get_boolean_field(document, "reproduced") ? "is reproduced" : "is NOT reproduced",
                  json_array_size(matches));
    output_append_count(output, (int64_t)(json_array_size(matches) + json_array_size(mismatches)), "file");
    output_printf(output, " came out the same.\n");
    if (json_get_string_field(document, "folder"))
        output_printf(output, "The new run is in %s\n", json_get_string_field(document, "folder"));
    output_append_notes(output, document);
}

static int run_reproduce(const Arguments *arguments, GError **err)
{
    Capacity capacity = {0};
    bool is_valid = read_capacity_options(&capacity, arguments, err);
    capacity_clear(&capacity);
    g_autoptr(Project) project = is_valid ? open_project(PROJECT_READ, err) : NULL;
    int64_t run = project ? history_find_run(project, arguments_get_operands(arguments)[0], err) : 0;
    g_auto(GStrv) run_options = arguments_to_argv(arguments, forwarded_options);
    ReproduceOptions reproduce_options = {resolve_user_path(arguments_get_string(arguments, "output")),
                                          (const char *const *)run_options, print_notice, NULL};
    json_t *comparison = run ? reproduce_run(project, run, &reproduce_options, err) : NULL;
    bool is_reproduced = json_get_boolean_field(comparison, "reproduced");
    return print_json_or_text(arguments, comparison, format_comparison) && is_reproduced ? 0
                                                                                         : EXIT_TASK_FAILED;
}

const Command command_reproduce = {
    .name = "reproduce",
    .usage = "RUN",
    .summary = "run a past run again from its own source, and compare the results",
    .details = "The source, with its uncommitted edits, is rebuilt in another directory and run there with "
               "no cache.\n"
               "The exit status is 1 unless every output file is identical.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_reproduce,
};
