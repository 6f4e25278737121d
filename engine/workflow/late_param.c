#include "engine/workflow/late_param.h"

#include "engine/workflow/index_set.h"
#include "engine/workflow/scope.h"

const char PENDING_VALUE_TEXT[] = "?";

#define LATE_PARAM(syntax, source) extern const LateParamSyntax syntax;
#include "engine/workflow/late_params.def"
#undef LATE_PARAM

static const LateParamSyntax *const syntaxes[] = {
#define LATE_PARAM(syntax, source) &(syntax),
#include "engine/workflow/late_params.def"
#undef LATE_PARAM
};

static bool read_from(Workflow *workflow, Param *param, GError **err)
{
    LateParam *late = param->late;
    const char *text = NULL;
    if (!node_read_text(late->node, "from", &text, err))
        return false;
    const char *dot = strrchr(text, '.');
    if (!dot)
        return fail_at(err, late->node->position, "from takes TASK.OUTPUT, not '%s'", text);
    g_autofree char *id = g_strndup(text, (gsize)(dot - text));
    late->output = dot + 1;
    late->task = scope_find_task(workflow, late->node, id, err);
    if (late->task != NO_INDEX)
        return true;
    error_add_position(err, late->node->position);
    return fail_with_context(err, "from takes TASK.OUTPUT; for a file of the project, write {table: FILE}");
}

const LateParamSyntax from_param_syntax = {.key = "from", .read = read_from};

LateParam *late_param_new(Arena *arena, const Node *node)
{
    for (size_t i = 0; node && node->kind == NODE_MAP && node->count == 1 && i < G_N_ELEMENTS(syntaxes); i++)
        if (g_str_equal(node->keys[0]->text, syntaxes[i]->key))
            return arena_copy(arena, &(LateParam){.syntax = syntaxes[i], .node = node->items[0]},
                              sizeof(LateParam));
    return NULL;
}

bool late_params_read(Workflow *workflow, GError **err)
{
    for (Param *param = workflow->params; param < workflow->params + workflow->param_count; param++) {
        if (!param->late)
            continue;
        if (!param->late->syntax->read(workflow, param, err))
            return fail_with_context(err, "in param '%s'", param->name);
        param->has_unknown_fields = !*param->fields;
        index_set_add(&workflow->arena, &param->late->watched_tasks, param->late->task);
    }
    return true;
}
