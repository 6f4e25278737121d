#include "engine/cache/sqlite_journals.h"

#include "engine/cache/side_output_index.h"

enum { DATA_SUFFIX_COUNT = 2 };
static const char *const suffixes[] = {"-journal", "-wal", "-shm"};

char *get_journal_database(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(path, suffixes[i]))
            return g_strndup(path, strlen(path) - strlen(suffixes[i]));
    return NULL;
}

bool has_pending_journal(const Project *project, const char *database)
{
    for (size_t i = 0; i < DATA_SUFFIX_COUNT; i++) {
        g_autofree char *journal = g_strconcat(database, suffixes[i], NULL);
        struct stat status;
        if (stat_project_path(project, journal, &status) && status.st_size > 0)
            return true;
    }
    return false;
}

GBytes *merge_journal_writes(const Project *project, GBytes *side_outputs)
{
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Entry entry;
    for (EntryReader reader = entry_reader_open(side_outputs); entry_reader_next(&reader, &entry);)
        g_hash_table_add(written, g_strdup(entry.path));
    GByteArray *merged = g_byte_array_new();
    for (EntryReader reader = entry_reader_open(side_outputs); entry_reader_next(&reader, &entry);) {
        g_autofree char *database = get_journal_database(entry.path);
        struct stat status;
        if (!database || !stat_project_path(project, database, &status) || !S_ISREG(status.st_mode))
            entries_append(merged, &entry);
        else if (g_hash_table_add(written, g_strdup(database)))
            entries_append(merged, &(Entry){SIDE_OUTPUT_UPDATED, {.kind = CONTENT_FILE}, database});
    }
    return g_byte_array_free_to_bytes(merged);
}
