#include "tasks/filtering/profile/change_detection.h"

enum { MAX_PARAGRAPHS = 5000 };

json_t *change_detection_create_snapshot(const Document *page)
{
    g_auto(GStrv) paragraphs = g_strsplit(page->text, "\n", MAX_PARAGRAPHS);
    json_t *hashes = json_array();
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        json_array_append_new(hashes, json_integer(g_str_hash(*paragraph)));
    return json_pack("{s:s, s:s, s:o}", "url", page->url, "checksum", page->checksum, "paragraphs", hashes);
}

char *change_detection_find_added_text(const Document *page, const json_t *snapshot)
{
    g_autoptr(GHashTable) old_hashes = g_hash_table_new(NULL, NULL);
    const json_t *hashes = json_object_get(snapshot, "paragraphs");
    for (size_t i = 0; i < json_array_size(hashes); i++)
        g_hash_table_add(old_hashes, GUINT_TO_POINTER((guint)json_integer_value(json_array_get(hashes, i))));
    g_auto(GStrv) paragraphs = g_strsplit(page->text, "\n", MAX_PARAGRAPHS);
    GString *added_text = g_string_new(NULL);
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        if (!g_hash_table_contains(old_hashes, GUINT_TO_POINTER(g_str_hash(*paragraph))))
            g_string_append_printf(added_text, "%s%s", added_text->len ? "\n" : "", *paragraph);
    return g_string_free(added_text, FALSE);
}
