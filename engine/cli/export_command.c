#include "engine/cli/output_format.h"
#include "engine/provenance/ro_crate.h"
#include "executor/trace/paths.h"
#include "support/units.h"

#define DEFAULT_MAX_FILE_SIZE "100M"

static const Option options[] = {
    {.name = "output", .letter = 'o', .value = "DIR", .help = "the new directory to write"},
    {.name = "include", .value = "GLOB", .help = "also include these files; may be repeated"},
    {.name = "license",
     .value = "URL",
     .help = "the crate's licence, such as https://spdx.org/licenses/CC-BY-4.0"},
    {.name = "author", .value = "NAME", .help = "the crate's author"},
    {.name = "largest",
     .value = "SIZE",
     .help = "describe a larger file without including it (default: " DEFAULT_MAX_FILE_SIZE ")"},
    OPTION_ALL,
    OPTION_JSON,
    {0},
};

static void format_list_item(TextOutput *output, json_t *line)
{
    output_printf(output, "  %s\n", json_string_value(line));
}

static json_t *format_file(const json_t *path, const char *reason)
{
    return json_from_format("%s (%s)", json_string_value(path), reason);
}

static void format_crate_summary(TextOutput *output, json_t *document)
{
    const json_t *reasons = json_object_get(document, "reasons");
    json_auto_t *sources = json_array(), *results = json_array(), *excluded = json_array();
    size_t index = 0;
    json_t *path = NULL;
    json_array_foreach(json_object_get(document, "included"), index, path) {
        const char *reason = json_get_string_field(reasons, json_string_value(path));
        if (g_str_equal(reason, "result") && is_path_within(json_string_value(path), RESULTS_DIRECTORY))
            json_array_append(results, path);
        else
            json_array_append_new(sources, format_file(path, reason));
    }
    json_array_foreach(json_object_get(document, "left_out"), index, path)
        json_array_append_new(excluded,
                              format_file(path, json_get_string_field(reasons, json_string_value(path))));

    g_autofree char *size = format_size((uint64_t)json_get_integer_field(document, "bytes"));
    output_printf(output, "Wrote run %" G_GINT64_FORMAT " to %s: ", json_get_integer_field(document, "run"),
                  json_get_string_field(document, "folder"));
    output_append_count(output, json_get_integer_field(document, "files"), "file");
    output_printf(output, ", %s.\n", size);
    /* Never shortened: this is the list to check before publishing. */
    output_append_list(&(TextOutput){output->text, true}, "Included", sources, format_list_item);
    output_append_list(output, "Included results", results, format_list_item);
    output_append_list(output, "Described by digest only (--include GLOB adds a file)", excluded,
                       format_list_item);
    output_append_notes(output, document);
}

/* A pattern with a slash is a path from the user's directory; one without matches a name anywhere. */
static const char **resolve_patterns(const char *const *patterns)
{
    const char **resolved = g_new0(const char *, g_strv_length((char **)patterns) + 1);
    for (size_t i = 0; patterns[i]; i++)
        resolved[i] = strchr(patterns[i], '/') ? resolve_user_path(patterns[i]) : patterns[i];
    return resolved;
}

static int export_run(const Arguments *arguments, GError **err)
{
    g_autofree const char **patterns = resolve_patterns(arguments_get_values(arguments, "include"));
    CrateOptions crate = {.directory = resolve_user_path(arguments_get_string(arguments, "output")),
                          .license = arguments_get_string(arguments, "license"),
                          .author = arguments_get_string(arguments, "author"),
                          .include_patterns = patterns};
    const char *max_size_text = arguments_get_string(arguments, "largest");
    if (!crate.directory)
        return fail(err, "export needs an output directory: -o DIR");
    g_autoptr(Project) project =
        parse_size(max_size_text ? max_size_text : DEFAULT_MAX_FILE_SIZE, 1, &crate.max_file_size, err)
            ? open_project(PROJECT_READ, err)
            : NULL;
    int64_t run = project ? history_find_run(project, arguments_get_operands(arguments)[0], err) : 0;
    return !run ||
           !print_json_or_text(arguments, ro_crate_export(project, run, &crate, err), format_crate_summary);
}

const Command command_export = {
    .name = "export",
    .usage = "RUN",
    .summary = "write a run as an RO-Crate, to attach to a paper",
    .details = "The crate has the workflow, its results, and the committed files, declared inputs and source "
               "code that\n"
               "the run used. Any other file is described by its digest, unless --include names it.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = export_run,
};
