#include "engine/workflow/config_input.h"

#include "engine/workflow/settings_file.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/suggest.h"

struct ConfigCache {
    GMutex lock;
    GHashTable *trees; /* by "DIGEST PATH" */
    GHashTable *texts; /* by the same, followed by the keys */
    Arena arena;
};

ConfigCache *config_cache_new(void)
{
    ConfigCache *cache = g_new0(ConfigCache, 1);
    g_mutex_init(&cache->lock);
    cache->trees = g_hash_table_new(g_str_hash, g_str_equal);
    cache->texts = g_hash_table_new(g_str_hash, g_str_equal);
    return cache;
}

void config_cache_free(ConfigCache *cache)
{
    g_mutex_clear(&cache->lock);
    g_hash_table_unref(cache->trees);
    g_hash_table_unref(cache->texts);
    arena_clear(&cache->arena);
    g_free(cache);
}

static bool parse_item(Workflow *workflow, Task *task, const Node *node, const char *description,
                       Template *template, GError **err)
{
    const char *text = NULL;
    return node_read_text(node, description, &text, err) &&
           template_parse(workflow, task, node, text, TEMPLATE_PARAMS, template, err);
}

bool config_input_read(Workflow *workflow, Task *task, const Node *map, Input *input, GError **err)
{
    const Node *file = node_get_value(map, "file"), *keys = node_get_value(map, "keys");
    if (!node_check_map(map, "a config input", (const char *const[]){"file", "keys", NULL}, err))
        return false;
    if (node_is_empty(file) || node_get_item_count(keys) == 0)
        return fail_at(
            err, map->position,
            "a config input needs a file and its keys, as {file: params.yaml, keys: [train, seed]}");
    input->config_key_count = (uint32_t)node_get_item_count(keys);
    input->config_keys = ARENA_NEW(&workflow->arena, Template, input->config_key_count);
    for (uint32_t i = 0; i < input->config_key_count; i++)
        if (!parse_item(workflow, task, node_get_item(keys, i), "an item of keys", &input->config_keys[i],
                        err))
            return false;
    return true;
}

/* Returns `selected` with the value at the dotted `key` of `map` added, under the same nesting. */
static const Node *select_key(Arena *arena, const Node *map, const Node *selected, const char *key,
                              GError **err)
{
    size_t index = SIZE_MAX, length = 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < node_get_key_count(map); i++) {
        const char *name = map->keys[i]->text;
        g_ptr_array_add(names, (gpointer)name);
        if (g_str_has_prefix(key, name) && strchr(".", key[strlen(name)]) && strlen(name) >= length) {
            index = i;
            length = strlen(name);
        }
    }
    if (index == SIZE_MAX) {
        g_autofree char *name = g_strndup(key, strcspn(key, "."));
        g_autofree char *suggestion = suggest_name_from_array(name, names);
        error_set_at(err, map->position,
                     map->kind == NODE_MAP ? "there is no key '%s'%s"
                                           : "this is not a map, so it has no key '%s'%s",
                     name, suggestion);
        return NULL;
    }
    if (selected == map)
        return select_key(arena, map, NULL, key, err) ? selected : NULL;
    const Node *value = map->items[index];
    if (key[length] && !(value = select_key(arena, value, node_get_value(selected, map->keys[index]->text),
                                            key + length + 1, err)))
        return NULL;
    const Node empty = {.kind = NODE_MAP, .tag = map->tag};
    return node_replace_entry(arena, selected ? selected : &empty, map->keys[index], value);
}

static const Node *load_tree(const Workflow *workflow, const char *path, const char *copy,
                             const char *cache_key, GError **err)
{
    ConfigCache *cache = workflow->config_cache;
    const Node *root = g_hash_table_lookup(cache->trees, cache_key);
    g_autoptr(GBytes) contents = root ? NULL : files_read_with_limit(copy, YAML_MAX_BYTES, err);
    if (!contents)
        return root;
    g_autofree char *root_directory = g_get_current_dir(), *name = normalize_path(root_directory, ".", path);
    if (copy == path) /* a side output is no source */
        source_files_add(workflow->source_files, name, name, contents);
    size_t size = g_bytes_get_size(contents);
    root = settings_file_parse(
        &cache->arena, path, arena_strndup(&cache->arena, size ? g_bytes_get_data(contents, NULL) : "", size),
        size, err);
    if (root)
        g_hash_table_insert(cache->trees, arena_strdup(&cache->arena, cache_key), (gpointer)root);
    return root;
}

static char *format_selection(const Node *root, const char *path, const GPtrArray *keys, GError **err)
{
    g_auto(Arena) scratch = {0};
    const Node *selected = NULL;
    for (guint i = 0; i < keys->len; i++)
        if (!(selected = select_key(&scratch, root, selected, keys->pdata[i], err)))
            return NULL;
    return settings_file_format(path, selected, err);
}

const char *config_input_select(const Input *input, const Bindings *bindings, const char *path,
                                const char *copy, const Digest *digest, GError **err)
{
    g_autofree char *tree_key = g_strconcat(digest_format_hex(digest).text, " ", path, NULL);
    g_autoptr(GString) text_key = g_string_new(tree_key);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < input->config_key_count; i++) {
        size_t start = g_string_append(text_key, ACTION_WORK)->len;
        if (!template_fill(&input->config_keys[i], bindings, text_key, err))
            return NULL;
        g_ptr_array_add(keys, g_strdup(text_key->str + start));
    }
    ConfigCache *cache = bindings->workflow->config_cache;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    const char *text = g_hash_table_lookup(cache->texts, text_key->str);
    const Node *root = text ? NULL : load_tree(bindings->workflow, path, copy, tree_key, err);
    g_autofree char *selection = root ? format_selection(root, path, keys, err) : NULL;
    if (selection)
        g_hash_table_insert(cache->texts, arena_strdup(&cache->arena, text_key->str),
                            (gpointer)(text = arena_strdup(&cache->arena, selection)));
    return text;
}
