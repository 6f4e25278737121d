#include "engine/cli/executor_config.h"

#include "support/files.h"
#include "support/units.h"

#include <unistd.h>

enum { MAX_COUNT_VALUE = 100000, MIN_LEASE_SECONDS = 5, SECONDS_PER_DAY = 86400 };

#define SHARED_KEYS \
    "kind", "workers", "cpus", "memory", "gpus", "largest", "time", "idle", "lease", "program", "scratch"

static const struct {
    const char *kind;
    const char *const *keys;
} kinds[] = {
    {"slurm", (const char *const[]){SHARED_KEYS, "cluster", "partition", "account", "sbatch", "setup", NULL}},
    {"kubernetes", (const char *const[]){SHARED_KEYS, "context", "namespace", "image", "gpu_resource", "pod",
                                         "container", NULL}},
};

const Node *config_file_read(Arena *arena, const char *path, GError **err)
{
    size_t size = 0;
    g_autofree char *text = files_read(path, &size, err);
    return text ? yaml_tree_parse(arena, arena_strdup(arena, path), arena_strndup(arena, text, size), size,
                                  err)
                : NULL;
}

/* Parses as kubectl does, so a file mode such as 0400 is octal. Returns NULL for a string. */
static json_t *parse_typed_scalar(const char *text)
{
    gint64 number = 0;
    if (g_ascii_string_to_signed(text, text[0] == '0' ? 8 : 10, G_MININT64, G_MAXINT64, &number, NULL))
        return json_integer(number);
    bool is_true = g_ascii_strcasecmp(text, "true") == 0;
    return is_true || g_ascii_strcasecmp(text, "false") == 0 ? json_boolean(is_true) : NULL;
}

json_t *config_to_json(const Node *node, bool infers_types)
{
    json_t *value = node->kind == NODE_SCALAR && infers_types && node->is_unquoted
                        ? parse_typed_scalar(node->text)
                        : NULL;
    if (value)
        return value;
    if (node->kind == NODE_SCALAR)
        return node_is_empty(node) ? json_null() : json_string(node->text);
    json_t *container = node->kind == NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == NODE_MAP)
            json_object_set_new(container, node->keys[i]->text, config_to_json(node->items[i], infers_types));
        else
            json_array_append_new(container, config_to_json(node->items[i], infers_types));
    }
    return container;
}

/* Also returns NULL for an empty value, which selects the default. */
static const Node *get_nonempty_value(const Node *map, const char *key)
{
    const Node *node = node_get_value(map, key);
    return node_is_empty(node) || (node->kind == NODE_SCALAR && !*node->text) ? NULL : node;
}

static bool read_count(const Node *map, const char *key, uint32_t min_count, uint32_t *count, GError **err)
{
    const Node *node = get_nonempty_value(map, key);
    guint64 number = *count;
    if (node && (!node->text ||
                 !g_ascii_string_to_unsigned(node->text, 10, min_count, MAX_COUNT_VALUE, &number, NULL)))
        return fail_at(err, node->position, "%s must be an integer from %u to %d", key, min_count,
                       MAX_COUNT_VALUE);
    *count = (uint32_t)number;
    return true;
}

static bool read_resources(const Node *map, Resources *resources, GError **err)
{
    const Node *memory = get_nonempty_value(map, "memory");
    const char *text = NULL;
    return read_count(map, "cpus", 1, &resources->cpus, err) &&
           read_count(map, "gpus", 0, &resources->gpus, err) &&
           (!memory || (node_read_text(memory, "memory", &text, err) &&
                        (parse_size(text, 1 << 20, &resources->memory, err) ||
                         fail_with_position(err, memory->position))));
}

static bool read_duration(const Node *map, const char *key, double min_seconds, double *seconds, GError **err)
{
    const Node *node = get_nonempty_value(map, key);
    const char *text = NULL;
    if (!node || !node_read_text(node, key, &text, err))
        return !node;
    /* Slurm would read a bare number as minutes, and a task's timeout as seconds. */
    if (strspn(text, "0123456789.") == strlen(text))
        return fail_at(err, node->position, "give %s a unit, as in %sm or %ss", key, text, text);
    /* DAYS-HH:MM:SS is how Slurm shows a limit. */
    bool has_days = g_regex_match_simple("^\\d{1,5}-\\d+:\\d\\d:\\d\\d$", text, 0, 0);
    if (!parse_duration(has_days ? strchr(text, '-') + 1 : text, seconds, err))
        return fail_with_position(err, node->position);
    *seconds += has_days ? g_ascii_strtod(text, NULL) * SECONDS_PER_DAY : 0;
    return *seconds >= min_seconds ||
           fail_at(err, node->position, "%s must be at least %.0f s", key, min_seconds);
}

static bool read_limits(const Node *entry, AutoscalerLimits *limits, GError **err)
{
    const Node *largest = get_nonempty_value(entry, "largest");
    if (largest)
        limits->max_size = (Resources){MAX_COUNT_VALUE, MAX_COUNT_VALUE, UINT64_C(1) << 50};
    return read_count(entry, "workers", 1, &limits->max_workers, err) &&
           read_resources(entry, &limits->default_size, err) &&
           node_check_map(largest, "largest", (const char *const[]){"cpus", "memory", "gpus", NULL}, err) &&
           read_resources(largest, &limits->max_size, err) &&
           read_duration(entry, "time", 1, &limits->time_limit_seconds, err) &&
           read_duration(entry, "idle", 0, &limits->idle_timeout_seconds, err) &&
           read_duration(entry, "lease", MIN_LEASE_SECONDS, &limits->lease_seconds, err);
}

/* `node` is a list of arguments, or one string that is split by shell rules. */
static bool read_argument_list(const Node *node, json_t *arguments, GError **err)
{
    g_auto(GStrv) split = NULL;
    if (node->kind == NODE_SCALAR && !g_shell_parse_argv(node->text, NULL, &split, NULL))
        return fail_at(err, node->position,
                       "these arguments cannot be split into words; write them as a list");
    for (size_t i = 0; i < (split ? g_strv_length(split) : node_get_item_count(node)); i++) {
        const char *argument = split ? split[i] : NULL;
        if (!argument && !node_read_text(node_get_item(node, i), "an argument", &argument, err))
            return false;
        json_array_append_new(arguments, json_string(argument));
    }
    return true;
}

static bool read_setting(const char *key, const Node *node, json_t *settings, GError **err)
{
    const char *text = NULL;
    bool is_overlay = g_str_equal(key, "pod") || g_str_equal(key, "container"),
         is_argument_list = g_str_equal(key, "sbatch");
    if (!node || g_str_equal(key, "largest") || g_str_has_prefix(key, "x-"))
        return true;
    json_object_set_new(settings, key, is_argument_list ? json_array() : config_to_json(node, is_overlay));
    return is_argument_list ? read_argument_list(node, json_object_get(settings, key), err)
           : is_overlay     ? node_check_map(node, key, NULL, err)
                            : node_read_text(node, key, &text, err);
}

static bool read_entry(ExecutorConfig *config, const Node *entry, GError **err)
{
    const Node *kind = node_get_value(entry, "kind");
    const char *name = kind && kind->text ? kind->text : config->kind;
    size_t row = 0;
    while (row < G_N_ELEMENTS(kinds) && !g_str_equal(kinds[row].kind, name))
        row++;
    if (row == G_N_ELEMENTS(kinds))
        return fail_at(err, kind ? kind->position : entry->position,
                       "an executor needs `kind: slurm` or `kind: kubernetes`");
    g_free(config->kind);
    config->kind = g_strdup(kinds[row].kind);
    if (!node_check_map(entry, "this kind of executor", kinds[row].keys, err) ||
        !read_limits(entry, &config->limits, err))
        return false;
    for (size_t i = 0; i < node_get_key_count(entry); i++)
        if (!read_setting(entry->keys[i]->text, get_nonempty_value(entry, entry->keys[i]->text),
                          config->settings, err))
            return false;
    return true;
}

bool executor_config_read(ExecutorConfig *config, const char *name, GError **err)
{
    *config =
        (ExecutorConfig){.kind = g_strdup(name),
                         .limits = {.max_workers = 16, .idle_timeout_seconds = 30, .lease_seconds = 120},
                         .settings = json_object(),
                         .names = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *user_config_path =
        g_build_filename(g_get_user_config_dir(), "xpflow", "executors.yaml", NULL);
    for (const char *const *path = (const char *const[]){"executors.yaml", user_config_path, NULL}; *path;
         path++) {
        if (access(*path, F_OK) != 0)
            continue;
        g_auto(Arena) arena = {0};
        const Node *root = config_file_read(&arena, *path, err);
        if (!root || !node_check_map(root, "the list of executors", NULL, err))
            return false;
        for (size_t i = 0; i < node_get_key_count(root); i++)
            g_ptr_array_add(config->names, g_strdup(root->keys[i]->text));
        if (node_get_value(root, name))
            return read_entry(config, node_get_value(root, name), err) ||
                   fail_with_context(err, "in executor '%s'", name);
    }
    return true;
}

void executor_config_clear(ExecutorConfig *config)
{
    g_clear_pointer(&config->kind, g_free);
    g_clear_pointer(&config->names, g_ptr_array_unref);
    json_decref(g_steal_pointer(&config->settings));
}
