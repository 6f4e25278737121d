#include "engine/scheduler/gather_index.h"

#include "engine/workflow/field_set.h"
#include "engine/workflow/index_set.h"
#include "support/csv.h"
#include "support/string_append.h"

static bool has_column(const Graph *graph, const Input *input, uint32_t param)
{
    for (const InputSource *source = input->sources; source < input->sources + input->count; source++)
        if (source->producer != NO_INDEX &&
            index_set_contains(graph->workflow->tasks[source->producer].params, param))
            return true;
    return false;
}

void gather_index_append_headings(const Graph *graph, const Task *task, const Input *input, GString *text)
{
    for (uint32_t i = 0; i < task->gather.count; i++) {
        uint32_t param = task->gather.items[i];
        const FieldSet *fields = param_fields_find(task->gathered_fields, param, NULL);
        if (!has_column(graph, input, param))
            continue;
        if (!fields)
            g_string_append_c(string_append(text, task_get_param_name(task, param)), ',');
        for (const char **field = fields ? fields->names : NULL; field && *field; field++)
            g_string_append_printf(text, "%s.%s,", task_get_param_name(task, param), *field);
    }
}

static void append_cell(GString *text, const char *cell)
{
    csv_append_field(text, cell ? cell : "");
    g_string_append_c(text, ',');
}

void gather_index_append_values(const Graph *graph, const Task *task, const Input *input, uint32_t producer,
                                GString *text)
{
    for (uint32_t i = 0; i < task->gather.count; i++) {
        uint32_t param = task->gather.items[i];
        const FieldSet *fields = param_fields_find(task->gathered_fields, param, NULL);
        const Value *value = producer == NO_INDEX ? NULL : graph_get_value(graph, producer, param);
        if (!value && !has_column(graph, input, param))
            continue;
        if (!fields)
            append_cell(text, value ? value->text : NULL);
        for (const char **field = fields ? fields->names : NULL; field && *field; field++)
            append_cell(text, value ? key_value_list_get_value(value->fields, *field) : NULL);
    }
}
