#include "engine/workflow/instance_config.h"

#include "engine/workflow/builtins.h"
#include "engine/workflow/index_set.h"
#include "engine/workflow/task_reader.h"
#include "executor/cas/entries.h"
#include "executor/trace/paths.h"
#include "support/suggest.h"
#include "support/units.h"

enum { MAX_LIMIT_VALUE = 100000, MAX_OUTPUT_NAME_LENGTH = 1000, MAX_MEMORY_SIZES = 100 };

/* `text` has a size for each attempt, separated by commas. */
static bool read_memory_sizes(Arena *arena, InstanceConfig *config, const char *text, GError **err)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    uint32_t count = g_strv_length(items);
    if (count <= 1)
        return parse_size(text, 1 << 20, &config->needs.memory, err);
    if (count > MAX_MEMORY_SIZES)
        return fail(err, "memory lists %u sizes, and the limit is %d", count, MAX_MEMORY_SIZES);
    uint64_t *sizes = ARENA_NEW(arena, uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!parse_size(g_strstrip(items[i]), 1 << 20, &sizes[i], err))
            return false;
        /* "1,5G" would otherwise be read as 1M and 5G. */
        if (!g_ascii_isalpha(items[i][strlen(items[i]) - 1]) || (i > 0 && sizes[i] < sizes[i - 1]))
            return fail(err,
                        "a list of memory sizes needs a unit on each and must not decrease, as in "
                        "[4G, 8G, 16G], not '%s'",
                        text);
    }
    config->needs.memory = sizes[0];
    config->retry_memory = (RetryMemory){sizes + 1, count - 1};
    config->retries = count - 1; /* unless `retries`, which is read later, is given */
    return true;
}

static bool read_limit(Arena *arena, InstanceConfig *config, Limit limit, const char *text, GError **err)
{
    if (limit == LIMIT_MEMORY)
        return read_memory_sizes(arena, config, text, err);
    if (limit == LIMIT_GRACE_PERIOD)
        return parse_duration(text, &config->grace_seconds, err);
    if (limit == LIMIT_TIMEOUT)
        return parse_duration(text, &config->timeout, err);
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(text, 10, limit == LIMIT_CPUS, MAX_LIMIT_VALUE, &count, NULL))
        return fail(err, "%s must be a whole number from %d to %d, not '%s'", limit_keys[limit],
                    limit == LIMIT_CPUS, MAX_LIMIT_VALUE, text);
    *(limit == LIMIT_CPUS   ? &config->needs.cpus
      : limit == LIMIT_GPUS ? &config->needs.gpus
                            : &config->retries) = (uint32_t)count;
    return true;
}

/* A setting that references a field which this instance's map lacks is left out, where `optional`. */
static bool fill_settings(Arena *arena, Settings settings, const Bindings *bindings, bool optional,
                          KeyValueList *filled, GError **err)
{
    KeyValue *pairs = ARENA_NEW(arena, KeyValue, settings.count);
    *filled = (KeyValueList){pairs, 0};
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Setting *setting = settings.items; setting < settings.items + settings.count; setting++) {
        if (optional && !template_is_applicable(&setting->value, bindings))
            continue;
        if (!template_fill(&setting->value, bindings, g_string_truncate(text, 0), err))
            return false;
        pairs[filled->count++] = (KeyValue){setting->name, arena_strdup(arena, text->str)};
    }
    return true;
}

static bool check_outputs(const Task *task, KeyValueList outputs, GError **err)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < outputs.count; i++) {
        const char *name = outputs.items[i].value;
        char *file = g_strndup(name, strlen(name) - g_str_has_suffix(name, "/"));
        g_ptr_array_add(files, file);
        Position position = task->outputs.items[i].value.node->position;
        if (!is_safe_relative_path(file) || strlen(file) > MAX_OUTPUT_NAME_LENGTH)
            return fail_at(
                err, position,
                "'%s' cannot be an output: give a plain file name, as xpflow chooses the directory", name);
        for (size_t k = 0; k < i; k++)
            if (is_path_within(file, files->pdata[k]) || is_path_within(files->pdata[k], file))
                return fail_at(err, position, "the outputs '%s' and '%s' overlap", outputs.items[k].name,
                               outputs.items[i].name);
    }
    return true;
}

static bool resolve_config(Graph *graph, uint32_t instance, InstanceConfig *config, GError **err)
{
    Bindings bindings = graph_get_bindings(graph, instance);
    const Task *task = bindings.task;
    *config = (InstanceConfig){.needs.cpus = 1,
                               .grace_seconds = DEFAULT_GRACE_SECONDS,
                               .is_volatile = !task->cache,
                               .runs_commands = true,
                               .first_instance = instance};
    g_autoptr(GString) text = g_string_new(NULL);
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++) {
        const Template *template = &task->limits[limit];
        if (!template->node || !template_is_applicable(template, &bindings))
            continue;
        if (!template_fill(template, &bindings, g_string_truncate(text, 0), err))
            return false;
        if (!read_limit(&graph->arena, config, limit, text->str, err))
            return fail_with_position(err, template->node->position);
    }
    for (uint32_t i = 0; i < task->with.count; i++)
        config->has_pending_settings |= template_has_pending_value(&task->with.items[i].value, &bindings);
    return fill_settings(&graph->arena, task->with, &bindings, true, &config->settings, err) &&
           fill_settings(&graph->arena, task->outputs, &bindings, false, &config->outputs, err) &&
           check_outputs(task, config->outputs, err);
}

static void add_slots(Arena *arena, const Task *task, const Template *template, IndexList *slots)
{
    for (const TemplateSegment *segment = template->segments; segment < template->segments + template->count;
         segment++)
        if (segment->kind == SEGMENT_PARAM)
            index_set_add(arena, slots, index_set_find(task->params, segment->index));
}

static IndexList collect_config_slots(Arena *arena, const Task *task)
{
    IndexList slots = {0};
    for (Limit limit = 0; limit < LIMIT_COUNT; limit++)
        add_slots(arena, task, &task->limits[limit], &slots);
    for (uint32_t i = 0; i < task->with.count; i++)
        add_slots(arena, task, &task->with.items[i].value, &slots);
    for (uint32_t i = 0; i < task->outputs.count; i++)
        add_slots(arena, task, &task->outputs.items[i].value, &slots);
    return slots;
}

bool instance_config_varies(const Task *task)
{
    g_auto(Arena) scratch = {0};
    return collect_config_slots(&scratch, task).count > 0;
}

static bool add_config(Graph *graph, uint32_t instance, bool is_strict, GError **err)
{
    uint32_t count = graph->config_count++;
    if (!graph->growth && (count & (count - 1)) == 0)
        graph->configs = g_renew(InstanceConfig, graph->configs, MAX(2 * count, 1));
    g_autoptr(GError) error = NULL;
    if (resolve_config(graph, instance, &graph->configs[count], is_strict ? err : &error))
        return true;
    graph->configs[count].error = is_strict ? NULL : arena_strdup(&graph->arena, error->message);
    return !is_strict;
}

static bool assign_task_configs(Graph *graph, uint32_t task, IndexList instances, bool is_strict,
                                GError **err)
{
    g_auto(Arena) scratch = {0};
    IndexList slots = collect_config_slots(&scratch, &graph->workflow->tasks[task]);
    uint32_t *key_items = ARENA_NEW(&scratch, uint32_t, slots.count + 1),
             first = graph->task_instances[task].items[0];
    key_items[slots.count] = task;
    for (const uint32_t *index = instances.items; index < instances.items + instances.count; index++) {
        Instance *instance = &graph->instances[*index];
        if (slots.count == 0 && *index != first) {
            instance->config = graph->instances[first].config;
            continue;
        }
        for (uint32_t k = 0; k < slots.count; k++)
            key_items[k] = graph->values[instance->values + slots.items[k]];
        g_autoptr(GBytes) key =
            slots.count ? g_bytes_new(key_items, (slots.count + 1) * sizeof *key_items) : NULL;
        instance->config =
            key ? GPOINTER_TO_UINT(g_hash_table_lookup(graph->configs_by_values, key)) - 1 : NO_INDEX;
        if (instance->config != NO_INDEX)
            continue;
        instance->config = graph->config_count;
        if (key)
            g_hash_table_insert(graph->configs_by_values, g_bytes_ref(key),
                                GUINT_TO_POINTER(instance->config + 1));
        if (!add_config(graph, *index, is_strict, err))
            return false;
    }
    return true;
}

/* Most templates take any value, and need not be tried on every instance. */
static bool check_template(const Graph *graph, IndexList instances, const Template *template, GError **err)
{
    bool fallible = false;
    for (const TemplateSegment *segment = template->segments; segment < template->segments + template->count;
         segment++)
        fallible |= segment->field || (segment->quoted && segment->context.quoting > SHELL_DOUBLE);
    g_autoptr(GString) text = fallible ? g_string_new(NULL) : NULL;
    for (uint32_t i = 0; fallible && i < instances.count; i++) {
        Bindings bindings = graph_get_bindings(graph, instances.items[i]);
        if (!template_fill(template, &bindings, g_string_truncate(text, 0), err))
            return false;
    }
    return true;
}

static bool check_output_exists(const Graph *graph, IndexList producers, const char *output, const Node *node,
                                GError **err)
{
    for (uint32_t i = 0; i < producers.count; i++) {
        const InstanceConfig *config = graph_get_config(graph, producers.items[i]);
        KeyValueList outputs = config->outputs;
        if (config->has_pending_settings || config->error || key_value_list_get_value(outputs, output))
            continue;
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (size_t k = 0; k < outputs.count; k++)
            g_ptr_array_add(names, (gpointer)outputs.items[k].name);
        g_autofree char *suggestion = suggest_name_from_array(output, names);
        return fail_at(err, node->position, "task '%s' has no output '%s'%s",
                       graph_get_task(graph, producers.items[i])->id, output,
                       outputs.count ? suggestion : "; it declares none, so use deps to run after it");
    }
    return true;
}

/* `link` counts the sources before this one that are outputs of tasks. */
static bool check_link(const Graph *graph, IndexList instances, const InputSource *source, uint32_t link,
                       GError **err)
{
    if (!graph->growth)
        return check_output_exists(graph, graph->task_instances[source->producer], source->output,
                                   source->path.node, err);
    for (uint32_t i = 0; i < instances.count; i++) {
        Span span = graph->links[graph->instances[instances.items[i]].links + link];
        if (!check_output_exists(graph, (IndexList){graph->producers + span.first, span.count},
                                 source->output, source->path.node, err))
            return false;
    }
    return true;
}

static bool check_task(const Graph *graph, const Task *task, IndexList instances, GError **err)
{
    uint32_t link = 0;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++)
            if (source->producer == NO_INDEX ? !check_template(graph, instances, &source->path, err)
                                             : !check_link(graph, instances, source, link++, err))
                return false;
    for (uint32_t i = 0; i < task->env.count; i++)
        if (!check_template(graph, instances, &task->env.items[i].value, err))
            return false;
    return check_template(graph, instances, &task->command, err);
}

static void record_instance_errors(Graph *graph, const Task *task, IndexList instances)
{
    if (check_task(graph, task, instances, NULL))
        return;
    for (uint32_t *instance = instances.items; instance < instances.items + instances.count; instance++) {
        g_autoptr(GError) error = NULL;
        if (!check_task(graph, task, (IndexList){instance, 1}, &error))
            g_hash_table_insert(graph->instance_errors, GUINT_TO_POINTER(*instance),
                                arena_strdup(&graph->arena, error->message));
    }
}

static bool check_late_param_outputs(const Graph *graph, GError **err)
{
    for (const Param *param = graph->params; param < graph->params + graph->workflow->param_count; param++)
        if (param->late && param->late->output &&
            !check_output_exists(graph, graph->task_instances[param->late->task], param->late->output,
                                 param->late->node, err))
            return fail_with_context(err, "in param '%s'", param->name);
    return true;
}

static IndexList get_new_instances(const Graph *graph, uint32_t task, uint32_t first)
{
    IndexList all = graph->task_instances[task];
    uint32_t old_count = first ? all.count : 0;
    while (old_count > 0 && all.items[old_count - 1] >= first)
        old_count--;
    return old_count == all.count ? (IndexList){0}
                                  : (IndexList){all.items + old_count, all.count - old_count};
}

bool instance_configs_assign(Graph *graph, uint32_t first, bool is_strict, GError **err)
{
    const Workflow *workflow = graph->workflow;
    uint32_t first_config = graph->config_count;
    if (!graph->configs_by_values)
        graph->configs_by_values =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        IndexList instances = get_new_instances(graph, i, first);
        if (instances.count > 0 && !assign_task_configs(graph, i, instances, is_strict, err))
            return fail_with_context(err, "in task '%s'", workflow->tasks[i].id);
    }
    if (!graph->growth)
        g_clear_pointer(&graph->configs_by_values, g_hash_table_unref);
    if (!builtins_resolve(graph, first_config, is_strict, err))
        return false;
    for (uint32_t i = 0; i < workflow->task_count; i++) {
        const Task *task = &workflow->tasks[i];
        if (!is_strict)
            record_instance_errors(graph, task, get_new_instances(graph, i, first));
        else if (!check_task(graph, task, get_new_instances(graph, i, first), err))
            return fail_with_context(err, "in task '%s'", task->id);
    }
    return !is_strict || check_late_param_outputs(graph, err);
}
