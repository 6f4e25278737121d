#include "tasks/core/registry.h"

#include "support/suggest.h"

#define TASK(type) extern const TaskType type;
#include "tasks/tasks.def"
#undef TASK

const TaskType *const task_types[] = {
#define TASK(type) &type,
#include "tasks/tasks.def"
#undef TASK
    NULL,
};

const TaskType *task_type_find(const char *name, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const TaskType *const *type = task_types; *type; type++) {
        if (g_str_equal((*type)->name, name))
            return *type;
        g_ptr_array_add(names, (gpointer)(*type)->name);
    }
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    error_set(err, ERROR_INPUT, "there is no built-in task '%s'%s", name, suggestion);
    return NULL;
}
