/* file_inputs.c: finds the files that an instance's inputs name. */
#include "engine/scheduler/action_builder.h"

#include "engine/workflow/config_input.h"
#include "engine/workflow/glob.h"

#include <unistd.h>

static bool resolve_input_path(DependencyValidator *validator, Entry *entry, GError **err)
{
    if (validator)
        return dependency_validator_hash_path(validator, entry->path, &entry->content, err);
    entry->content.kind = access(entry->path, F_OK) == 0 ? CONTENT_FILE : CONTENT_MISSING;
    return true;
}

static bool report_missing_input(const Workflow *workflow, const char *path, GError **err)
{
    return workflow_check_spelling(workflow, path, err) &&
           fail(err, glob_is_pattern(path) ? "no file matches '%s'" : "there is no file or directory '%s'",
                path);
}

static bool add_config_source(BuiltAction *built_action, const ActionContext *action_context,
                              uint32_t instance, const Input *input, DependencyValidator *validator,
                              bool must_exist, GError **err)
{
    Entry file = {.path = built_action->text->str};
    if (is_url(file.path))
        return fail(err, "the file of a config input cannot be a URL, as planning has to read it");
    bool is_side_output =
        action_context->cache &&
        (validator ? action_cache_resolve_input(action_context->cache, instance, file.path, &file.content)
                   : action_cache_has_side_output(action_context->cache, file.path));
    if (!is_side_output && !resolve_input_path(validator, &file, err))
        return false;
    if (!is_side_output && file.content.kind == CONTENT_MISSING && must_exist)
        return fail(err, "there is no file '%s'", file.path);
    /* The file on disk may be that of another result of its writer. */
    g_autofree char *blob =
        is_side_output && validator && store_has_blob(action_context->store, &file.content.digest)
            ? store_format_blob_path(action_context->store, &file.content.digest)
            : NULL;
    Bindings bindings = graph_get_bindings(action_context->graph, instance);
    const char *text = validator || (must_exist && !is_side_output)
                           ? config_input_select(input, &bindings, file.path, blob ? blob : file.path,
                                                 &file.content.digest, err)
                           : "";
    if (text)
        entries_append(built_action->sources,
                       &(Entry){.tag = SOURCE_CONFIG, .content.kind = CONTENT_FILE, .path = text});
    return text;
}

static bool add_url_source(BuiltAction *built_action, const ActionContext *action_context, Entry *entry,
                           GError **err)
{
    g_autoptr(UrlInputs) own_inputs =
        action_context->url_inputs ? NULL : url_inputs_new(NULL, NULL, UNPINNED_IS_MISSING);
    if (!url_inputs_resolve(own_inputs ? own_inputs : action_context->url_inputs, entry->path,
                            &entry->content, err))
        return false;
    entries_append(built_action->sources, entry);
    return true;
}

static bool add_source(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                       DependencyValidator *validator, bool must_exist, GError **err)
{
    Entry entry = {.tag = SOURCE_PATH, .path = built_action->text->str};
    if (is_url(entry.path))
        return add_url_source(built_action, action_context, &entry, err);
    if (action_context->cache && !validator &&
        action_cache_has_side_output(action_context->cache, entry.path))
        entry.content.kind = CONTENT_FILE;
    else if (!(action_context->cache && validator &&
               action_cache_resolve_input(action_context->cache, instance, entry.path, &entry.content)) &&
             !resolve_input_path(validator, &entry, err))
        return false;
    bool missing = entry.content.kind == CONTENT_MISSING;
    g_autoptr(GPtrArray) matches = missing && glob_is_pattern(entry.path) ? glob_expand(entry.path) : NULL;
    if (!matches || matches->len == 0) {
        entries_append(built_action->sources, &entry);
        if (entry.content.kind == CONTENT_OTHER)
            return fail(err, "'%s' is neither a file nor a directory", entry.path);
        return !missing || !must_exist ||
               report_missing_input(action_context->graph->workflow, entry.path, err);
    }
    for (guint i = 0; i < matches->len; i++) {
        entry = (Entry){.tag = i ? SOURCE_NEXT_MATCH : SOURCE_FIRST_MATCH, .path = matches->pdata[i]};
        if (!resolve_input_path(validator, &entry, err))
            return false;
        entries_append(built_action->sources, &entry);
    }
    return true;
}

bool resolve_file_inputs(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                         DependencyValidator *validator, bool must_exist, GError **err)
{
    built_action->sources =
        built_action->sources ? g_byte_array_set_size(built_action->sources, 0) : g_byte_array_new();
    built_action->text = built_action->text ? built_action->text : g_string_new(NULL);
    Bindings bindings = graph_get_bindings(action_context->graph, instance);
    const Task *task = bindings.task;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++) {
            if (source->producer != NO_INDEX)
                continue;
            if (!template_fill(&source->path, &bindings, g_string_truncate(built_action->text, 0), err))
                return false;
            if (g_str_has_prefix(built_action->text->str, "~/"))
                g_string_prepend(g_string_erase(built_action->text, 0, 1), g_get_home_dir());
            if (task->builtin && !input->config_keys && built_action->text->len == 0 && !input->is_list) {
                /* An empty path leaves a built-in's input out. */
                entries_append(built_action->sources,
                               &(Entry){.tag = SOURCE_PATH, .path = "", .content.kind = CONTENT_MISSING});
            } else if (input->config_keys ? !add_config_source(built_action, action_context, instance, input,
                                                               validator, must_exist, err)
                                          : !add_source(built_action, action_context, instance, validator,
                                                        must_exist, err)) {
                error_add_position(err, source->path.node->position);
                error_add_context(err, "for the input '%s' of task '%s'", input->name, task->id);
                workflow_add_input_hint(bindings.workflow, &source->path, err);
                return false;
            }
        }
    }
    return true;
}
