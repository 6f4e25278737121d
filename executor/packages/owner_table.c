#include "executor/packages/owner_table.h"

#include <stdlib.h>
#include <string.h>

/* An entry is the hash of a path above the offset of "NAME\0VERSION\0" in the strings. */
enum { OFFSET_BITS = 22, MIN_CACHED_ENTRY_COUNT = 2000 };
#define OFFSET_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)
#define TABLE_MAGIC "xpfpkg1"

/* It is followed by the sorted entries, and then the strings. */
typedef struct {
    char magic[8];
    uint64_t stamp, entry_count;
} Header;

struct OwnerTable {
    const char *kind;
    GBytes *bytes;
    const uint64_t *entries;
    const char *strings;
    size_t entry_count, strings_size;
    GHashTable *packages; /* by offset */
};

struct OwnerTableBuilder {
    GArray *entries;
    GString *strings;
    uint64_t offset; /* of the current package */
};

static uint64_t hash_path(const char *path, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)path[i]) * 0x100000001b3U;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U & ~OFFSET_MASK;
}

void owner_table_add_package(OwnerTableBuilder *builder, const char *name, const char *version)
{
    builder->offset = builder->strings->len;
    g_string_append_len(builder->strings, name, (gssize)strlen(name) + 1);
    g_string_append_len(builder->strings, version, (gssize)strlen(version) + 1);
    for (char *c = builder->strings->str + builder->offset; c < builder->strings->str + builder->strings->len;
         c++)
        if (*c && g_ascii_iscntrl(*c))
            *c = ' ';
}

void owner_table_add_file(OwnerTableBuilder *builder, const char *path, size_t length)
{
    uint64_t entry = hash_path(path, length) | builder->offset;
    if (builder->offset <= OFFSET_MASK)
        g_array_append_val(builder->entries, entry);
}

static int compare_entries(gconstpointer left, gconstpointer right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int compare_hashes(const void *hash, const void *entry)
{
    return compare_entries(hash, &(uint64_t){*(const uint64_t *)entry & ~OFFSET_MASK});
}

static GBytes *build_table(OwnerTableLoader *load, const char *root, uint64_t stamp)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GString) strings = g_string_new(NULL);
    load(&(OwnerTableBuilder){entries, strings, 0}, root);
    g_array_sort(entries, compare_entries);
    Header header = {TABLE_MAGIC, stamp, entries->len};
    GByteArray *bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const guint8 *)&header, sizeof header);
    g_byte_array_append(bytes, (const guint8 *)entries->data, entries->len * (guint)sizeof(uint64_t));
    g_string_append_c(strings, '\0');
    g_byte_array_append(bytes, (const guint8 *)strings->str, (guint)strings->len + 1);
    return g_byte_array_free_to_bytes(bytes);
}

/* Takes ownership of `bytes`, which may be NULL. False unless they are a table with `stamp`. */
static bool attach_bytes(OwnerTable *table, GBytes *bytes, uint64_t stamp)
{
    size_t size = 0;
    const Header *header = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    /* The strings end in two NULs, so that every name is followed by a version. */
    if (size < sizeof *header + 2 || memcmp(header->magic, TABLE_MAGIC, sizeof header->magic) != 0 ||
        header->stamp != stamp || header->entry_count > (size - sizeof *header - 2) / sizeof(uint64_t) ||
        memcmp((const char *)header + size - 2, "\0", 2) != 0) {
        g_bytes_unref(bytes);
        return false;
    }
    table->bytes = bytes;
    table->entries = (const uint64_t *)(header + 1);
    table->entry_count = header->entry_count;
    table->strings = (const char *)(table->entries + table->entry_count);
    table->strings_size = size - sizeof *header - table->entry_count * sizeof(uint64_t);
    return true;
}

OwnerTable *owner_table_open(const char *kind, OwnerTableLoader *load, const char *root,
                             const char *cache_key, uint64_t stamp)
{
    OwnerTable *table = g_new(OwnerTable, 1);
    *table = (OwnerTable){.kind = kind, .packages = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree char *name =
        g_strdup_printf("%s-%016" G_GINT64_MODIFIER "x", kind, hash_path(cache_key, strlen(cache_key)));
    g_autofree char *directory = g_build_filename(g_get_user_cache_dir(), "xpflow", "packages", NULL);
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (attach_bytes(table, file ? g_mapped_file_get_bytes(file) : NULL, stamp))
        return table;
    attach_bytes(table, build_table(load, root, stamp), stamp);
    /* Without a writable cache, each process builds its own table. */
    if (table->entry_count >= MIN_CACHED_ENTRY_COUNT && g_mkdir_with_parents(directory, 0700) == 0)
        g_file_set_contents_full(path, g_bytes_get_data(table->bytes, NULL),
                                 (gssize)g_bytes_get_size(table->bytes), G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                 NULL);
    return table;
}

void owner_table_free(OwnerTable *table)
{
    if (!table)
        return;
    g_bytes_unref(table->bytes);
    g_hash_table_unref(table->packages);
    g_free(table);
}

const InstalledPackage *owner_table_find_package(OwnerTable *table, const char *path, size_t length)
{
    const uint64_t *entry = bsearch(&(uint64_t){hash_path(path, length)}, table->entries, table->entry_count,
                                    sizeof *entry, compare_hashes);
    size_t offset = entry ? *entry & OFFSET_MASK : SIZE_MAX;
    if (offset >= table->strings_size - 1)
        return NULL;
    InstalledPackage *package = g_hash_table_lookup(table->packages, GSIZE_TO_POINTER(offset));
    if (!package) {
        const char *name = table->strings + offset;
        package = g_memdup2(&(InstalledPackage){table->kind, name, name + strlen(name) + 1}, sizeof *package);
        g_hash_table_insert(table->packages, GSIZE_TO_POINTER(offset), package);
    }
    return package;
}
