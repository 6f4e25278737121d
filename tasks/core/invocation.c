#include "tasks/core/invocation.h"

#include "support/files.h"
#include "support/suggest.h"
#include "support/vformat.h"
#include "tasks/core/gathered_input.h"
#include "tasks/core/text_decoder.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct Task {
    const TaskType *type;
    Settings *settings;
    GHashTable *inputs;
    GHashTable *gathered;
    GHashTable *outputs;
};

const InputSpec *task_type_find_input(const TaskType *type, const char *key)
{
    for (const InputSpec *input = type->inputs; input && input->name; input++) {
        const char *suffix = g_str_has_prefix(key, input->name) ? key + strlen(input->name) : NULL;
        if (suffix && (!*suffix || g_str_equal(suffix, ".index")))
            return input;
    }
    return NULL;
}

static const char *get_index_path(const Task *task, const char *name)
{
    g_autofree char *key = g_strconcat(name, ".index", NULL);
    return g_hash_table_lookup(task->inputs, key);
}

static bool check_inputs(const Task *task, const char **invalid_key, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const InputSpec *input = task->type->inputs; input && input->name; input++)
        g_ptr_array_add(names, (gpointer)input->name);
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(task->inputs, NULL);
    for (const char **key = keys; *key; key++) {
        const InputSpec *input = task_type_find_input(task->type, *key);
        *invalid_key = input ? input->name : *key;
        if (!input) {
            g_autofree char *name = g_strndup(*key, strcspn(*key, "."));
            g_autofree char *suggestion = suggest_name_from_array(name, names);
            return fail(err, "'%s' has no input '%s'%s", task->type->name, name, suggestion);
        }
        if (!input->is_gathered && get_index_path(task, input->name))
            return fail(err, "the input '%s' takes one file, and was given several", input->name);
    }
    *invalid_key = NULL;
    for (const InputSpec *input = task->type->inputs; input && input->name; input++)
        if (!input->is_optional && !task_has_input(task, input->name))
            return fail(err, "'%s' needs the input '%s' (%s)", task->type->name, input->name, input->help);
    return true;
}

Task *task_new(const TaskType *type, GHashTable *inputs, GHashTable *settings, GPtrArray *unused,
               const char **invalid_key, GError **err)
{
    g_autoptr(Task) task = g_new0(Task, 1);
    task->type = type;
    task->inputs = g_hash_table_ref(inputs);
    task->gathered =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)gathered_input_free);
    task->outputs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    task->settings = settings_new(type->params, settings, unused, invalid_key, err);
    if (!task->settings || !check_inputs(task, invalid_key, err) || (type->check && !type->check(task, err)))
        return NULL;
    return g_steal_pointer(&task);
}

void task_free(Task *task)
{
    if (!task)
        return;
    settings_free(task->settings);
    g_hash_table_unref(task->inputs);
    g_hash_table_unref(task->gathered);
    g_hash_table_unref(task->outputs);
    g_free(task);
}

char *task_get_output_filename(const Task *task, const OutputSpec *output)
{
    if (output->format_filename)
        return output->format_filename(task->settings);
    return output->file ? g_strdup(output->file) : g_strconcat(output->name, ".csv", NULL);
}

static bool read_gathered_inputs(Task *task, GError **err)
{
    for (const InputSpec *input = task->type->inputs; input && input->name; input++) {
        if (!input->is_gathered)
            continue;
        const char *index = get_index_path(task, input->name);
        GatheredInput *files = index ? gathered_input_read_index(index, err)
                                     : gathered_input_parse_list(task_get_input_path(task, input->name));
        if (!files)
            return false;
        g_hash_table_insert(task->gathered, (gpointer)input->name, files);
        if (files->count == 0 && !input->is_optional)
            return fail(err, "the input '%s' names no file", input->name);
    }
    return true;
}

static bool run_in_temp_directory(Task *task, const char *temp_directory, const char *output_directory,
                                  GError **err)
{
    for (const OutputSpec *output = task->type->outputs; output->name; output++) {
        g_autofree char *file = task_get_output_filename(task, output);
        if (!file)
            continue;
        char *path = g_build_filename(temp_directory, file, NULL);
        g_hash_table_insert(task->outputs, (gpointer)output->name, path);
        if (g_str_has_suffix(file, "/") && !files_create_directory(path, err))
            return false;
    }
    if (!task->type->run(task, err))
        return false;
    for (const OutputSpec *output = task->type->outputs; output->name; output++) {
        g_autofree char *file = task_get_output_filename(task, output);
        g_autofree char *path = file ? g_build_filename(output_directory, file, NULL) : NULL;
        if (path && rename(task_get_output_path(task, output->name), path) != 0)
            return fail_errno(err, "cannot write %s", path);
    }
    return true;
}

bool task_run(Task *task, const char *output_directory, GError **err)
{
    text_decoder_set_encoding(settings_get_string_or_default(task->settings, "encoding", NULL));
    if (!read_gathered_inputs(task, err) || !files_create_directory(output_directory, err))
        return false;
    /* Outputs are written to a temporary directory and renamed on success, so a failure preserves earlier
     * outputs. */
    g_autofree char *temp_directory = g_build_filename(output_directory, ".partial-XXXXXX", NULL);
    if (!g_mkdtemp(temp_directory))
        return fail_errno(err, "cannot write in %s", output_directory);
    bool succeeded = run_in_temp_directory(task, temp_directory, output_directory, err);
    files_remove(temp_directory, NULL);
    return succeeded;
}

const Settings *task_get_settings(const Task *task)
{
    return task->settings;
}

bool task_has_input(const Task *task, const char *name)
{
    return task_get_input_path(task, name) || get_index_path(task, name);
}

const char *task_get_input_path(const Task *task, const char *name)
{
    return g_hash_table_lookup(task->inputs, name);
}

const GatheredInput *task_get_gathered_input(const Task *task, const char *name)
{
    return g_hash_table_lookup(task->gathered, name);
}

const char *task_get_output_path(const Task *task, const char *name)
{
    return g_hash_table_lookup(task->outputs, name);
}

void task_log_message(const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    puts(text);
    fflush(stdout);
}
