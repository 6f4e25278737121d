#include "engine/workflow/passed_env.h"

#include "engine/workflow/sweep.h"
#include "executor/trace/env_allowlist.h"
#include "support/files.h"

/* The shell or the executor sets these for each task. */
static const char *const managed_variables[] = {"_",
                                                "PWD",
                                                "OLDPWD",
                                                "SHLVL",
                                                "LC_CTYPE",
                                                "PYTHONHASHSEED",
                                                "OMP_NUM_THREADS",
                                                "CUDA_VISIBLE_DEVICES",
                                                "ROCR_VISIBLE_DEVICES",
                                                NULL};

/* A software environment sets these. */
static const char *const activated_variables[] = {"PATH", "CONDA_PREFIX", "VIRTUAL_ENV", NULL};

static size_t measure_identifier(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Adds NAME for each $NAME, ${NAME...}, ${#NAME} and ${!NAME}, and for each identifier in (( )). */
static void collect_named_variables(const char *code, GHashTable *names)
{
    int arithmetic_depth = 0;
    for (const char *next = code; *next;) {
        if (*next == '(' && (arithmetic_depth > 0 || next[1] == '('))
            arithmetic_depth++;
        else if (*next == ')' && arithmetic_depth > 0)
            arithmetic_depth--;
        const char *name = *next == '$' ? next + 1 : arithmetic_depth > 0 ? next : "";
        name += *name == '{' ? 1 + strspn(name + 1, "#!") : 0;
        size_t length = measure_identifier(name);
        if (length > 0)
            g_hash_table_add(names, g_strndup(name, length));
        next = length > 0 ? name + length : next + 1;
    }
}

static void collect_command_variables(const Workflow *workflow, const Task *task, GHashTable *names)
{
    if (task->command.node)
        collect_named_variables(task->command.node->text, names);
    for (const TemplateSegment *segment = task->command.segments;
         segment < task->command.segments + task->command.count; segment++) {
        const Param *param =
            segment->kind == SEGMENT_PARAM && !segment->quoted ? &workflow->params[segment->index] : NULL;
        for (uint32_t i = 0; param && i < param->count; i++) { /* a :raw value is code too */
            const Value *value = &param->values[i];
            const char *code =
                segment->field ? key_value_list_get_value(value->fields, segment->field) : value->text;
            collect_named_variables(code ? code : "", names);
        }
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (const char *name = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&name, NULL);)
        if (g_strv_contains(managed_variables, name) || g_str_has_prefix(name, "XPFLOW_") ||
            (task->environment.count > 0 && g_strv_contains(activated_variables, name)))
            g_hash_table_iter_remove(&iterator);
}

static bool collect_listed_variables(const Node *map, GHashTable *names, GError **err)
{
    const Node *list = node_get_value(map, "pass_env");
    for (size_t i = 0; i < node_get_item_count(list); i++) {
        const Node *item = node_get_item(list, i);
        const char *name = NULL;
        if (!node_read_text(item, "an item of pass_env", &name, err) ||
            !check_identifier(item, "a variable", err))
            return false;
        if (g_str_equal(name, "XPFLOW_TOKEN"))
            return fail_at(err, item->position, "the workers' token is never given to a task");
        g_hash_table_add(names, g_strdup(name));
    }
    return true;
}

static bool is_set_by_task(const Task *task, const char *name)
{
    for (uint32_t i = 0; i < task->env.count; i++)
        if (g_str_equal(task->env.items[i].name, name))
            return true;
    return g_strv_contains(task->secrets, name);
}

static bool is_inherited(const char *name)
{
    for (const InheritedVariable *variable = inherited_variables; variable->name; variable++)
        if (g_str_equal(variable->name, name))
            return true;
    return false;
}

bool passed_env_read(Workflow *workflow, Task *task, const Node *root, GError **err)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    collect_command_variables(workflow, task, all);
    for (const Node *const *map = (const Node *[]){root, task->node, NULL}; *map; map++)
        if (!collect_listed_variables(*map, listed, err) || !collect_listed_variables(*map, all, err))
            return false;
    guint count = 0;
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(all, &count);
    qsort(names, count, sizeof *names, compare_strings);
    KeyValue *values = ARENA_NEW(&workflow->arena, KeyValue, count),
             *digests = ARENA_NEW(&workflow->arena, KeyValue, count);
    task->passed_env = (KeyValueList){values, 0};
    task->passed_env_digests = (KeyValueList){digests, 0};
    for (guint i = 0; i < count; i++) {
        const char *value = g_getenv(names[i]);
        if (!value || is_set_by_task(task, names[i]))
            continue;
        const char *name = arena_strdup(&workflow->arena, names[i]);
        Digest digest = compute_digest(value, strlen(value));
        digests[task->passed_env_digests.count++] =
            (KeyValue){name, arena_strdup(&workflow->arena, digest_format_hex(&digest).text)};
        /* A worker has its own PATH, HOME and TMPDIR, unless pass_env asks for the caller's. */
        if (!is_inherited(name) || g_hash_table_contains(listed, name))
            values[task->passed_env.count++] = (KeyValue){name, arena_strdup(&workflow->arena, value)};
    }
    return true;
}
