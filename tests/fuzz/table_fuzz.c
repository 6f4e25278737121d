/* Any bytes give a table of valid text or an error, as a plain table and as an item file. */
#include "tasks/data/item_features.h"
#include "tasks/io/table.h"
#include "tests/fuzz/fuzz_file.h"

#include <math.h>
#include <string.h>

static void read_table(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = table_open(path, &error);
    g_assert(!table != !error);
    while (table && table_next(table, &error)) {
        for (size_t column = 0; column < table_get_column_count(table); column++) {
            size_t length;
            const char *text = table_get_field(table, column, &length);
            g_assert(strlen(text) == length && g_utf8_validate(text, -1, NULL));
            double value;
            if (table_parse_number(table, column, &value, NULL))
                g_assert(isfinite(value));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Fd) fd = -1;
    g_autofree char *path = write_fuzz_file(data, size, &fd);
    read_table(path);
    g_autoptr(GError) error = NULL;
    g_autoptr(Ids) items = ids_new();
    g_autoptr(ItemFeatures) features =
        item_features_read(path, items, &(ItemOptions){.add_items = true}, &error);
    g_assert(!features != !error);
    return 0;
}
