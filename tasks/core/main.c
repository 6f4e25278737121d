/* xpflow-task: lists, describes and runs the built-in tasks. */
#include "support/files.h"
#include "tasks/convert/convert.h"
#include "tasks/core/describe.h"
#include "tasks/core/invocation.h"
#include "tasks/core/registry.h"
#include "tasks/core/resolve.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *output_directory;
    bool is_json, should_print_help, should_resolve, should_convert;
    GPtrArray *assignments;
} Arguments;

static bool print_json(json_t *document)
{
    json_dumpf(document, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(document);
    return true;
}

static bool resolve_standard_input(GError **err)
{
    json_error_t parse_error;
    json_auto_t *uses = json_loadf(stdin, 0, &parse_error);
    return uses ? print_json(resolve_invocations(uses)) : fail(err, "bad request: %s", parse_error.text);
}

static bool convert_standard_input(GError **err)
{
    g_autofree char *text = files_read("/dev/stdin", NULL, err);
    return text && print_json(convert_config(text));
}

static bool print_description(const TaskType *type, bool as_json)
{
    if (as_json && type)
        return print_json(describe_task_json(type));
    if (as_json) {
        json_t *list = json_array();
        for (const TaskType *const *entry = task_types; *entry; entry++)
            json_array_append_new(list, describe_task_json(*entry));
        return print_json(json_pack("{s:s, s:o}", "version", tasks_source_digest, "tasks", list));
    }
    g_autoptr(GString) text = g_string_new(NULL);
    if (type)
        describe_task(type, text);
    else
        describe_all_tasks(text);
    fputs(text->str, stdout);
    return true;
}

static bool run_task(const TaskType *type, const Arguments *args, GError **err)
{
    g_autoptr(GHashTable) inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < args->assignments->len; i++) {
        char *assignment = args->assignments->pdata[i], *equals = strchr(assignment, '=');
        char *key = g_strndup(assignment, (gsize)(equals - assignment));
        if (!equals[1] && task_type_find_input(type, key)) { /* an empty path omits the input */
            g_free(key);
            continue;
        }
        if (!g_hash_table_replace(task_type_find_input(type, key) ? inputs : settings, key, equals + 1))
            return fail(err, "'%s' is given twice; separate the items of a list with commas", key);
    }
    const char *invalid_key = NULL;
    g_autoptr(Task) task = task_new(type, inputs, settings, NULL, &invalid_key, err);
    if (!task)
        return fail_with_context(err, "`xpflow task %s` lists its inputs and settings", type->name);
    if (!args->output_directory)
        return fail(err, "the output directory is missing; specify it with -o DIR");
    return task_run(task, args->output_directory, err);
}

static bool parse_arguments(char **argv, Arguments *args, GError **err)
{
    for (char **arg = argv + 1; *arg; arg++) {
        if (g_str_equal(*arg, "-o") || g_str_equal(*arg, "--output")) {
            if (!(args->output_directory = *++arg))
                return fail(err, "-o requires a directory");
        } else if (g_str_equal(*arg, "--json")) {
            args->is_json = true;
        } else if (g_str_equal(*arg, "--resolve")) {
            args->should_resolve = true;
        } else if (g_str_equal(*arg, "--convert")) {
            args->should_convert = true;
        } else if (g_str_equal(*arg, "--help") || g_str_equal(*arg, "-h")) {
            args->should_print_help = true;
        } else if (**arg != '-' && !args->name) {
            args->name = *arg;
        } else if (**arg != '-' && strchr(*arg, '=')) {
            g_ptr_array_add(args->assignments, *arg);
        } else {
            return fail(err, "invalid argument '%s'; use `xpflow task NAME KEY=VALUE... -o DIR`", *arg);
        }
    }
    return true;
}

static bool dispatch_command(char **argv, GError **err)
{
    g_autoptr(GPtrArray) assignments = g_ptr_array_new();
    Arguments args = {.assignments = assignments};
    if (!parse_arguments(argv, &args, err))
        return false;
    if (args.should_resolve)
        return resolve_standard_input(err);
    if (args.should_convert)
        return convert_standard_input(err);
    const TaskType *type = args.name ? task_type_find(args.name, err) : NULL;
    if (args.name && !type)
        return false;
    if (!type || args.should_print_help || (!args.output_directory && assignments->len == 0))
        return print_description(type, args.is_json);
    return run_task(type, &args, err);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (dispatch_command(argv, &error))
        return 0;
    g_assert(error);
    fprintf(stderr, "%s\n", error->message);
    return error_get_exit_status(error);
}
