#include "engine/workflow/workflow_reader.h"

#include "engine/workflow/config_input.h"
#include "engine/workflow/conversion.h"
#include "engine/workflow/ignore_reader.h"
#include "engine/workflow/include_reader.h"
#include "engine/workflow/late_param.h"
#include "engine/workflow/search_tasks.h"
#include "engine/workflow/sweep.h"
#include "engine/workflow/task_reader.h"
#include "engine/workflow/toposort.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

static bool read_tasks(Workflow *workflow, GError **err)
{
    for (Task *task = workflow->tasks; task < workflow->tasks + workflow->task_count; task++) {
        const Node *root = task->summarized_search ? NULL : task->scope->root; /* which it inherits from */
        if (!task_read(workflow, task, root, err) ||
            !read_ignore_patterns(workflow, task, node_get_value(root, "ignore"), err)) {
            error_add_context(err, "in task '%s'", task->id);
            return fail_within_scope(err, task->scope);
        }
    }
    return true;
}

static bool read_root(Workflow *workflow, const Node *root, const char *const *sets, GError **err)
{
    return include_reader_declare_tasks(workflow, root, err) &&
           sweep_read(workflow, node_get_value(root, "recipes"), sets, err) &&
           include_reader_check_arguments(workflow, err) && late_params_read(workflow, err) &&
           sweep_read_exclusions(workflow, node_get_value(root, "exclude"), &workflow->exclusions,
                                 &workflow->exclusion_count, err) &&
           read_tasks(workflow, err) && toposort_tasks(workflow, err) &&
           search_tasks_link_checkpoints(workflow, err);
}

/* It comes with text that is copied from a web page, and cannot be seen. */
static void add_no_break_space_hint(const char *text, GError **err)
{
    const char *found = strstr(text, "\xc2\xa0");
    size_t line = 1;
    for (; found && text < found; text++)
        line += *text == '\n';
    if (found)
        error_add_context(err, "line %zu has a no-break space (U+00A0), which YAML does not take for a space",
                          line);
}

static const Node *parse_document(Workflow *workflow, GError **err)
{
    Arena *arena = &workflow->arena;
    if (workflow->size > YAML_MAX_BYTES || !is_convertible_config(workflow->file, workflow->text))
        return yaml_tree_parse(arena, workflow->file, workflow->text, workflow->size, err);
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autofree char *yaml = convert_to_workflow(workflow->file, workflow->text, notes, err);
    g_autofree char *label = g_strdup_printf("`xpflow convert %s`", workflow->file);
    workflow->conversion_notes = arena_strdup(arena, notes->str);
    return yaml ? yaml_tree_parse(arena, arena_strdup(arena, label), arena_strdup(arena, yaml), strlen(yaml),
                                  err)
                : NULL;
}

void workflow_free(Workflow *workflow)
{
    if (!workflow)
        return;
    g_hash_table_unref(workflow->task_ids);
    g_hash_table_unref(workflow->param_names);
    g_ptr_array_unref(workflow->scopes);
    g_hash_table_unref(workflow->scopes_by_file);
    source_files_free(workflow->source_files);
    config_cache_free(workflow->config_cache);
    arena_clear(&workflow->arena);
    g_free(workflow);
}

Workflow *workflow_parse_recorded(const char *file, const char *text, size_t size, const char *const *sets,
                                  SourceFiles *source_files, GError **err)
{
    g_autoptr(Workflow) workflow = g_new0(Workflow, 1);
    g_autofree char *name = workflow_derive_name(file);
    workflow->file = arena_strdup(&workflow->arena, file);
    workflow->name = arena_strdup(&workflow->arena, name);
    workflow->text = arena_strndup(&workflow->arena, text, size);
    workflow->size = size;
    workflow->task_ids = g_hash_table_new(g_str_hash, g_str_equal);
    workflow->param_names = g_hash_table_new(g_str_hash, g_str_equal);
    workflow->scopes = g_ptr_array_new();
    workflow->scopes_by_file = g_hash_table_new(NULL, NULL);
    workflow->source_files = source_files;
    workflow->config_cache = config_cache_new();
    const Node *root = parse_document(workflow, err);
    if (root && read_root(workflow, root, sets, err))
        return g_steal_pointer(&workflow);
    add_no_break_space_hint(workflow->text, err);
    return NULL;
}

Workflow *workflow_parse(const char *file, const char *text, size_t size, const char *const *sets,
                         GError **err)
{
    return workflow_parse_recorded(file, text, size, sets, source_files_new(false), err);
}

char *workflow_read_text(const char *file, size_t *text_size, GError **err)
{
    g_auto(Fd) fd = open(file, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[65536];
    ssize_t size = -1;
    while (fd >= 0 && text->len <= YAML_MAX_BYTES && (size = read(fd, chunk, sizeof chunk)) > 0)
        g_string_append_len(text, chunk, size);
    if (size < 0) {
        error_set_errno(err, ERROR_INPUT, "cannot read the workflow %s", file);
        return NULL;
    }
    if (text_size)
        *text_size = text->len;
    return g_string_free(g_steal_pointer(&text), FALSE);
}

Workflow *workflow_read(const char *file, const char *const *sets, GError **err)
{
    size_t size = 0;
    g_autofree char *text = workflow_read_text(file, &size, err);
    return text ? workflow_parse(file, text, size, sets, err) : NULL;
}
