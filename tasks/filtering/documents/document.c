#include "tasks/filtering/documents/document.h"

#include "support/vformat.h"

#include <string.h>

enum { MAX_TITLE_LENGTH = 200, MAX_TEXT_BYTES = 1 << 20, CHECKSUM_DIGITS = 16, BYTE_ORDER_MARK = 0xfeff };

/* One space between words, one line break between paragraphs, and no control characters. */
static char *normalize_whitespace(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *normalized = g_string_sized_new(MIN(strlen(valid), MAX_TEXT_BYTES));
    char separator = 0;
    for (const char *c = valid; *c && normalized->len < MAX_TEXT_BYTES; c = g_utf8_next_char(c)) {
        gunichar character = g_ascii_isgraph(*c) ? (gunichar)*c : g_utf8_get_char(c);
        if (g_ascii_isgraph(*c) ||
            !(g_unichar_isspace(character) || g_unichar_iscntrl(character) || character == BYTE_ORDER_MARK)) {
            if (separator && normalized->len > 0)
                g_string_append_c(normalized, separator);
            for (const char *byte = c; byte < g_utf8_next_char(c); byte++)
                g_string_append_c(normalized, *byte);
            separator = 0;
        } else if (separator != '\n') {
            separator = *c == '\n' || *c == '\r' ? '\n' : ' ';
        }
    }
    return g_string_free(normalized, FALSE);
}

char *text_format_excerpt(const char *text, size_t limit)
{
    const char *end = text, *separator = NULL;
    for (size_t i = 0; i < limit && *end; i++, end = g_utf8_next_char(end))
        separator = g_ascii_isspace(*end) ? end : separator;
    g_autofree char *start = g_strndup(text, (gsize)((*end && separator ? separator : end) - text));
    return g_strconcat(g_strdelimit(start, "\n", ' '), *end ? "…" : "", NULL);
}

char *text_compute_checksum(const char *text)
{
    g_autofree char *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digits, CHECKSUM_DIGITS);
}

Document *document_new(const char *title, const char *text)
{
    Document *document = g_new0(Document, 1);
    g_autofree char *normalized_title = normalize_whitespace(title);
    document->text = normalize_whitespace(text);
    document->title = text_format_excerpt(*normalized_title ? normalized_title : document->text,
                                          *normalized_title ? MAX_TITLE_LENGTH : MAX_TITLE_LENGTH / 3);
    document->links = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *full_text = g_strconcat(normalized_title, "\n", document->text, NULL);
    document->checksum = text_compute_checksum(g_strdelimit(full_text, "\n", ' '));
    return document;
}

void document_free(Document *document)
{
    if (!document)
        return;
    g_free(document->url);
    g_free(document->redirect_url);
    g_free(document->title);
    g_free(document->text);
    g_free(document->checksum);
    g_ptr_array_unref(document->links);
    g_free(document->source);
    g_free(document);
}

bool document_is_seen(const Document *document, GHashTable *seen)
{
    return g_hash_table_contains(seen, document->checksum) ||
           (document->url && g_hash_table_contains(seen, document->url)) ||
           (document->redirect_url && g_hash_table_contains(seen, document->redirect_url));
}

GHashTable *seen_set_copy(GHashTable *seen)
{
    GHashTable *copy = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, seen);
    for (gpointer key = NULL; g_hash_table_iter_next(&iterator, &key, NULL);)
        g_hash_table_add(copy, g_strdup(key));
    return copy;
}

static void mark_document_seen(const Document *document, GHashTable *seen)
{
    const char *keys[] = {document->checksum, document->url, document->redirect_url};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i])
            g_hash_table_add(seen, g_strdup(keys[i]));
}

FetchResult fetch_result_new(void)
{
    return (FetchResult){g_ptr_array_new_with_free_func((GDestroyNotify)document_free),
                         g_ptr_array_new_with_free_func(g_free)};
}

void fetch_result_clear(FetchResult *fetch_result)
{
    g_clear_pointer(&fetch_result->documents, g_ptr_array_unref);
    g_clear_pointer(&fetch_result->errors, g_ptr_array_unref);
}

void fetch_result_add_error(FetchResult *fetch_result, const char *format, ...)
{
    FORMAT_VARARGS(message, format);
    g_ptr_array_add(fetch_result->errors, normalize_whitespace(message));
}

guint fetch_result_merge_unseen(FetchResult *fetch_result, FetchResult *from, GHashTable *seen)
{
    gsize count = 0;
    guint dropped_count = 0;
    g_autofree Document **documents = (Document **)g_ptr_array_steal(from->documents, &count);
    for (gsize i = 0; i < count; i++) {
        if (!documents[i]->is_watched && document_is_seen(documents[i], seen)) {
            document_free(documents[i]);
            dropped_count++;
            continue;
        }
        mark_document_seen(documents[i], seen);
        g_ptr_array_add(fetch_result->documents, documents[i]);
    }
    g_ptr_array_extend_and_steal(fetch_result->errors, from->errors);
    from->errors = g_ptr_array_new_with_free_func(g_free);
    return dropped_count;
}
