#include "engine/provenance/workflow_secrets.h"

KeyValueList read_workflow_secrets(const Workflow *workflow, Arena *arena)
{
    g_autoptr(GArray) secrets = g_array_new(FALSE, FALSE, sizeof(KeyValue));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (const Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++)
        for (const char *const *name = task->secrets; name && *name; name++)
            if (g_getenv(*name) && g_hash_table_add(names, (gpointer)*name))
                g_array_append_val(secrets, ((KeyValue){*name, g_getenv(*name)}));
    g_array_sort(secrets, key_value_compare_names);
    return (KeyValueList){secrets->len ? arena_copy(arena, secrets->data, secrets->len * sizeof(KeyValue))
                                       : NULL,
                          secrets->len};
}
