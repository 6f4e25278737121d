/* Any bytes, in each format of table, give values with distinct labels that are safe in a path, or an error.
 */
#include "engine/workflow/value_table.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse_table(const TableText *table)
{
    g_auto(Arena) arena = {0};
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GError) error = NULL;
    if (!value_table_parse(&arena, table, values, &error)) {
        g_assert(g_str_has_prefix(error->message, table->path));
        return;
    }
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < values->len; i++) {
        const Value *value = &g_array_index(values, Value, i);
        g_assert(g_utf8_validate(value->text, -1, NULL) && !strpbrk(value->label, "/,=?"));
        g_assert(g_hash_table_add(labels, (gpointer)value->label));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    for (const char *const *path =
             (const char *const[]){"t.csv", "t.txt", "t.json", "t.jsonl", "t.yaml", NULL};
         *path; path++)
        parse_table(&(TableText){*path, text->str, size, false});
    parse_table(&(TableText){"t.tsv", text->str, size, true});
    return 0;
}
