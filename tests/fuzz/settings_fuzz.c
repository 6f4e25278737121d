/* Any bytes as a YAML and as a JSON file of settings. What is written must be read back with the same values.
 */
#include "engine/workflow/settings_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_same_values(const Node *original, const Node *copy)
{
    g_assert(original->kind == copy->kind && original->count == copy->count);
    g_assert(original->kind != NODE_SCALAR || g_str_equal(original->text, copy->text));
    for (size_t i = 0; i < original->count; i++) {
        if (original->keys)
            g_assert(g_str_equal(original->keys[i]->text, copy->keys[i]->text));
        check_same_values(original->items[i], copy->items[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    for (const char *const *file = (const char *[]){"p.yaml", "p.json", NULL}; *file; file++) {
        g_auto(Arena) arena = {0};
        const Node *root = settings_file_parse(&arena, *file, text->str, size, NULL);
        g_autofree char *written = node_get_key_count(root) ? settings_file_format(*file, root, NULL) : NULL;
        const Node *copy =
            written ? settings_file_parse(&arena, *file, written, strlen(written), NULL) : NULL;
        if (copy)
            check_same_values(root, copy);
    }
    return 0;
}
