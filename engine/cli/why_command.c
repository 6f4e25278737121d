#include "engine/cli/output_format.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/provenance/lineage_report.h"
#include "support/units.h"

enum {
    MAX_FILES_PER_INPUT = 3,
    MAX_TRACED_FILES = 10,
    MAX_RESULTS_PER_TASK = 2,
    MAX_RESULT_COUNT = 30,
    MAX_COMMAND_LENGTH = 300
};

static const Option options[] = {OPTION_ALL, OPTION_JSON, {0}};

static const char *get_name_field(const json_t *object, const char *key)
{
    return json_get_string_field(object, key) ? json_get_string_field(object, key) : "?";
}

static void format_origin(TextOutput *output, const json_t *origin)
{
    const char *cache = get_name_field(origin, "cache"),
               *difference = json_get_string_field(origin, "ignored_software");
    output_printf(output, "  pulled    from %.*s; produced by %s\n", (int)strcspn(cache, "#"), cache,
                  get_name_field(origin, "user"));
    if (difference)
        output_printf(output, "  SOFTWARE  pulled with --ignore-software, although %s\n", difference);
}

static void format_path_state(TextOutput *output, const json_t *document)
{
    static const KeyValue messages[] = {
        {"edited", "  The file has been EDITED since it was produced. This report describes the original.\n"},
        {"missing", "  The file is missing; the next run restores it.\n"},
        {"unpublished", "  The file is in the store only, as its task has `publish: false`.\n"},
        {"outdated",
         "  The file is outdated, and was removed from results/ by a run that could not rebuild it.\n"},
    };
    const char *message = key_value_list_get_value((KeyValueList){messages, G_N_ELEMENTS(messages)},
                                                   json_get_string_field(document, "state"));
    output_printf(output, "%s\n%s", json_get_string_field(document, "path"), message ? message : "");
    if (json_get_string_field(document, "original"))
        output_printf(output, "  The file has the same bytes as %s.\n",
                      json_get_string_field(document, "original"));
    const json_t *run = json_array_get(json_object_get(document, "runs"), 0);
    if (json_is_object(json_object_get(document, "origin"))) {
        run = json_object_get(document, "origin");
        output_printf(output, "  Made by %s on %s, ", get_name_field(run, "user"),
                      get_name_field(run, "host"));
    } else {
        output_printf(output, "  Made in run %" G_GINT64_FORMAT " of %s, ",
                      json_get_integer_field(run, "run"), json_get_string_field(run, "file"));
    }
    output_append_git_state(output, run);
    output_printf(output, "%s%s\n", json_get_string_field(run, "remote") ? "; remote " : "",
                  json_get_string_field(run, "remote") ? json_get_string_field(run, "remote") : "");
}

static void format_acceptance(TextOutput *output, const json_t *accepted)
{
    output_printf(output, "  ACCEPTED by %s in run %" G_GINT64_FORMAT "; %s\n",
                  json_get_string_field(accepted, "user"), json_get_integer_field(accepted, "run"),
                  json_get_string_field(accepted, "reason"));
    if (json_get_string_field(accepted, "note"))
        output_printf(output, "  note      %s\n", json_get_string_field(accepted, "note"));
}

/* Without --all, Debian's packages are listed only if they have changed, or if there are no others. */
static void format_packages(TextOutput *output, json_t *packages)
{
    json_auto_t *changed = json_array(), *unchanged = json_array();
    bool lists_system = output->is_unabridged ||
                        g_strcmp0(json_get_string_field(json_array_get(packages, 0), "kind"), "debian") == 0;
    size_t index = 0;
    json_t *package = NULL;
    json_array_foreach(packages, index, package) {
        const char *installed = json_get_string_field(package, "now");
        if (installed || lists_system || !g_str_equal(json_get_string_field(package, "kind"), "debian"))
            json_array_append_new(installed ? changed : unchanged,
                                  json_from_format("%s %s%s%s%s", json_get_string_field(package, "name"),
                                                   json_get_string_field(package, "version"),
                                                   installed ? " -> " : "", installed ? installed : "",
                                                   installed ? " since" : ""));
    }
    json_array_extend(changed, unchanged);
    if (json_array_size(changed) == 0)
        return;
    output_printf(output, "  packages  ");
    output_append_values(&(TextOutput){.text = output->text, .is_unabridged = true}, changed);
    output_printf(output, "\n");
}

static void format_producer_attempt(TextOutput *output, const json_t *result, const json_t *run)
{
    g_autofree char *duration = format_duration(json_get_number_field(result, "seconds"));
    g_autofree char *cpu = format_duration(json_get_number_field(result, "cpu_seconds"));
    g_autofree char *memory = format_size((uint64_t)json_get_integer_field(result, "peak_memory"));
    output_printf(output, "\n%s: run %" G_GINT64_FORMAT ", ", json_get_string_field(result, "path"),
                  json_get_integer_field(result, "run"));
    const json_t *origin = json_object_get(result, "origin");
    output_append_git_state(output, json_is_object(origin) ? origin : run);
    output_printf(output, "\n");
    if (json_is_object(origin))
        format_origin(output, origin);
    if (json_is_object(json_object_get(result, "accepted")))
        format_acceptance(output, json_object_get(result, "accepted"));
    g_autofree char *command = g_strchomp(g_strdup(json_get_string_field(result, "command")));
    bool is_truncated = !output->is_unabridged && g_utf8_strlen(command, -1) > MAX_COMMAND_LENGTH;
    g_autoptr(GString) lines = g_string_new_len(
        command, is_truncated ? g_utf8_offset_to_pointer(command, MAX_COMMAND_LENGTH) - command : -1);
    g_string_replace(lines, "\n", "\n            ", 0);
    output_printf(output, "  command   %s%s\n", lines->str, is_truncated ? " ..." : "");
    const char *name = NULL, *separator = "  params    ";
    json_t *value = NULL;
    json_object_foreach(json_object_get(result, "params"), name, value) {
        output_printf(output, "%s%s=%s", separator, name, json_string_value(value));
        separator = ", ";
    }
    output_printf(output, "%s  ran       ", name || *separator == ',' ? "\n" : "");
    output_append_timestamp(output, json_get_number_field(result, "started"));
    output_printf(output, " on %s, for %s (%s of CPU, %s at most)\n", get_name_field(result, "host"),
                  duration, cpu, memory);
    if (json_array_size(json_object_get(result, "ignore")) > 0) {
        output_printf(output, "  ignore    ");
        output_append_values(output, json_object_get(result, "ignore"));
        output_printf(output, "\n");
    }
    if (json_array_size(json_object_get(result, "missing")) > 0) {
        output_printf(output, "  WITHOUT   ");
        output_append_values(output, json_object_get(result, "missing"));
        output_printf(output, "\n");
    }
    if (json_get_boolean_field(result, "coarse"))
        output_printf(output, "  tracing   not traced, so the coarse rule applies: " UNTRACED_RULE_TEXT "\n");
    format_packages(output, json_object_get(result, "packages"));
    size_t index = 0;
    json_t *executable = NULL;
    json_auto_t *executables = json_array();
    json_array_foreach(json_object_get(result, "programs"), index, executable) {
        const char *path = json_string_value(executable);
        /* Executables in libexec are internal helpers of other programs. */
        if (output->is_unabridged || !strstr(path, "/libexec/"))
            json_array_append(executables, executable);
    }
    if (json_array_size(executables) == 0)
        return;
    output_printf(output, "  programs  ");
    output_append_values(output, executables);
    output_printf(output, "\n");
}

static void format_input(TextOutput *output, const json_t *input, const json_t *producer)
{
    const char *name = json_get_string_field(input, "name");
    output_printf(output, "  %-9s %s%s%s", name ? "input" : "read", name ? name : "", name ? ": " : "",
                  json_get_string_field(input, "path"));
    output_printf(output, "%s%s\n", producer ? ", from " : "",
                  producer ? json_get_string_field(producer, "path") : "");
}

static void format_inputs(TextOutput *output, const json_t *result, GHashTable *results)
{
    json_t *inputs = json_object_get(result, "inputs");
    size_t group_size = 0;
    size_t index = 0;
    json_t *input = NULL;
    json_array_foreach(inputs, index, input) {
        const char *name = json_get_string_field(input, "name");
        const json_t *next = json_array_get(inputs, index + 1);
        size_t max_count = output->is_unabridged ? SIZE_MAX : name ? MAX_FILES_PER_INPUT : MAX_TRACED_FILES;
        if (group_size++ < max_count)
            format_input(
                output, input,
                g_hash_table_lookup(results, GSIZE_TO_POINTER(json_get_integer_field(input, "result"))));
        if (next && g_strcmp0(name, json_get_string_field(next, "name")) == 0)
            continue;
        if (group_size > max_count)
            output_printf(output, "            and %zu more\n", group_size - max_count);
        group_size = 0;
    }
}

static GHashTable *build_id_index(json_t *items, const char *key)
{
    GHashTable *items_by_id = g_hash_table_new(NULL, NULL);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(items, index, item)
        g_hash_table_insert(items_by_id, GSIZE_TO_POINTER(json_get_integer_field(item, key)), item);
    return items_by_id;
}

/* Lists at most MAX_RESULTS_PER_TASK results of each task, and every accepted result. */
static void format_results(TextOutput *output, const json_t *document)
{
    json_t *result_list = json_object_get(document, "results");
    g_autoptr(GHashTable) results = build_id_index(result_list, "result");
    g_autoptr(GHashTable) runs = build_id_index(json_object_get(document, "runs"), "run");
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    size_t listed_count = 0;
    size_t index = 0;
    json_t *result = NULL;
    json_array_foreach(result_list, index, result) {
        const char *task = json_get_string_field(result, "task");
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, task));
        g_hash_table_insert(counts, (gpointer)task, GSIZE_TO_POINTER(count + 1));
        if (!output->is_unabridged && (count >= MAX_RESULTS_PER_TASK || listed_count >= MAX_RESULT_COUNT) &&
            !json_is_object(json_object_get(result, "accepted")))
            continue;
        format_producer_attempt(
            output, result,
            g_hash_table_lookup(runs, GSIZE_TO_POINTER(json_get_integer_field(result, "run"))));
        format_inputs(output, result, results);
        listed_count++;
    }
    if (listed_count < json_array_size(result_list))
        output_printf(output, "\nand %zu more results (--all lists them)\n",
                      json_array_size(result_list) - listed_count);
}

static void format_source(TextOutput *output, json_t *source)
{
    const char *storage = json_get_string_field(source, "kept"),
               *current_state = json_get_string_field(source, "now");
    output_printf(output, "  %.10s  %s%s (%s%s)\n", json_get_string_field(source, "digest"),
                  json_get_string_field(source, "path"), json_get_boolean_field(source, "folder") ? "/" : "",
                  !storage                         ? "no copy kept"
                  : g_str_equal(storage, "commit") ? "committed"
                                                   : "not committed; a copy is kept",
                  g_str_equal(current_state, "same")         ? ""
                  : g_str_equal(current_state, "unreadable") ? "; not readable by you"
                  : g_str_equal(current_state, "missing")    ? "; gone since"
                                                             : "; changed since");
}

static void format_lineage(TextOutput *output, json_t *document)
{
    format_path_state(output, document);
    format_results(output, document);
    output_append_list(output, "Sources", json_object_get(document, "sources"), format_source);
}

static int explain_path(const Arguments *arguments, GError **err)
{
    g_autoptr(Project) project = open_project(PROJECT_READ, err);
    return !project ||
           !print_json_or_text(arguments,
                               lineage_report_describe_path(
                                   project, resolve_user_path(arguments_get_operands(arguments)[0]), err),
                               format_lineage);
}

const Command command_why = {
    .name = "why",
    .usage = "PATH",
    .summary = "show the lineage of a result, down to its source files",
    .details = "PATH is in results/, or is a file that a task wrote elsewhere, or a copy of either.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = explain_path,
};
