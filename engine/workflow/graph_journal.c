/* graph_journal.c: the steps by which a graph grew, for another process to repeat. Each is a GrowthStep. That
 * of STEP_ADD is followed by its values: a field count, then the text, the label, and each field's name and
 * value, all ending in NUL. */
#include "engine/workflow/graph_growth_internal.h"

typedef struct {
    const char *next, *end;
    Arena *arena;
} JournalReader;

static void append_string(GString *journal, const char *text)
{
    g_string_append_len(journal, text, (gssize)strlen(text) + 1);
}

static void append_value(GString *journal, const Value *value)
{
    uint32_t field_count = (uint32_t)value->fields.count;
    g_string_append_len(journal, (const char *)&field_count, sizeof field_count);
    append_string(journal, value->text);
    append_string(journal, value->label);
    for (uint32_t i = 0; i < field_count; i++) {
        append_string(journal, value->fields.items[i].name);
        append_string(journal, value->fields.items[i].value);
    }
}

void graph_write_journal(const Graph *graph, uint32_t *cursor, GString *journal)
{
    for (const GraphGrowth *growth = graph->growth; growth && *cursor < growth->steps->len; (*cursor)++) {
        const GrowthStep *step = &g_array_index(growth->steps, GrowthStep, *cursor);
        g_string_append_len(journal, (const char *)step, sizeof *step);
        for (uint32_t i = 0; i < step->value_count; i++)
            append_value(journal, &growth->values[step->first_value + i]);
    }
}

static bool read_bytes(JournalReader *reader, void *target, size_t size)
{
    if ((size_t)(reader->end - reader->next) < size)
        return false;
    memcpy(target, reader->next, size);
    reader->next += size;
    return true;
}

static bool read_string(JournalReader *reader, const char **text)
{
    const char *end = memchr(reader->next, '\0', (size_t)(reader->end - reader->next));
    if (!end)
        return false;
    *text = arena_strdup(reader->arena, reader->next);
    reader->next = end + 1;
    return true;
}

static bool read_value(JournalReader *reader, Value *value)
{
    uint32_t field_count = 0;
    if (!read_bytes(reader, &field_count, sizeof field_count) || field_count > reader->end - reader->next)
        return false;
    KeyValue *fields = ARENA_NEW(reader->arena, KeyValue, field_count);
    value->fields = (KeyValueList){fields, field_count};
    bool is_valid = read_string(reader, &value->text) && read_string(reader, &value->label);
    for (uint32_t i = 0; is_valid && i < field_count; i++)
        is_valid = read_string(reader, &fields[i].name) && read_string(reader, &fields[i].value);
    return is_valid;
}

static bool replay_step(Graph *graph, JournalReader *reader)
{
    GrowthStep step;
    if (!read_bytes(reader, &step, sizeof step) || step.group >= graph->growth->groups->len ||
        (step.upstream != NO_INDEX && step.upstream >= graph->count) ||
        step.value_count > reader->end - reader->next)
        return false;
    ValueGroup *group = graph->growth->groups->pdata[step.group];
    if (!group->parents || (group->is_closed && step.kind != STEP_JOIN))
        return false;
    g_autofree Value *values = g_new0(Value, step.value_count + 1);
    for (uint32_t i = 0; i < step.value_count; i++)
        if (!read_value(reader, &values[i]))
            return false;
    if (step.kind == STEP_ADD)
        return graph_add_values(graph, group, values, step.value_count, step.upstream, NULL) ==
               step.first_value;
    if (step.kind == STEP_CLOSE)
        graph_close_group(graph, group, step.upstream);
    else if (step.kind == STEP_DEFER)
        graph_defer_group(graph, group, step.upstream, NULL);
    else if (step.task < graph->workflow->task_count &&
             (step.first_value == NO_INDEX || step.first_value < graph->growth->value_count))
        graph_request_join(graph, group, step.task,
                           step.first_value); /* it may create groups, which are numbered */
    return true;
}

bool graph_replay_journal(Graph *graph, const char *journal, size_t size)
{
    JournalReader reader = {journal, journal + size, &graph->arena};
    bool is_valid = true;
    while (is_valid && reader.next < reader.end)
        is_valid = replay_step(graph, &reader);
    return graph_commit_growth(graph, false, NULL) && is_valid;
}
