#include "engine/workflow/ignore_reader.h"

#include "support/files.h"

static bool append_patterns(const Node *list, GPtrArray *patterns, GError **err)
{
    for (size_t i = 0; i < node_get_item_count(list); i++) {
        const Node *item = node_get_item(list, i);
        const char *pattern = NULL;
        if (!node_read_text(item, "an item of ignore", &pattern, err))
            return false;
        if (strspn(pattern, "./") == strlen(pattern))
            return fail_at(err, item->position,
                           "the ignore pattern '%s' names no file; write a glob such as logs/", pattern);
        if (pattern[0] == '!' || strchr(pattern, '{'))
            return fail_at(err, item->position,
                           "the ignore pattern '%s' has a negation, a placeholder or braces; "
                           "only *, **, ? and [...] are supported",
                           pattern);
        if (!g_ptr_array_find_with_equal_func(patterns, pattern, g_str_equal, NULL))
            g_ptr_array_add(patterns, (gpointer)pattern);
    }
    return true;
}

bool read_ignore_patterns(Workflow *workflow, Task *task, const Node *top_level_patterns, GError **err)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    if (!append_patterns(top_level_patterns, patterns, err) ||
        !append_patterns(node_get_value(task->node, "ignore"), patterns, err))
        return false;
    if (patterns->len == 0)
        return true;
    g_ptr_array_sort(patterns, compare_strings);
    g_ptr_array_add(patterns, NULL);
    task->ignore = arena_copy(&workflow->arena, patterns->pdata, patterns->len * sizeof(char *));
    return true;
}
