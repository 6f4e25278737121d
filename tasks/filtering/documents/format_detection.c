#include "tasks/filtering/documents/format_detection.h"

#include "tasks/core/text_decoder.h"
#include "tasks/filtering/documents/feed.h"
#include "tasks/filtering/documents/html.h"

#include <string.h>

enum { MAX_TITLE_LINE_BYTES = 300 };

char *content_decode_bytes(const char *bytes, size_t size, const char *type, GError **err)
{
    g_autoptr(TextDecoder) decoder = text_decoder_new("the response", type);
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    g_autoptr(GError) error = NULL;
    if (text_decoder_decode_block(decoder, text, 0, true, &error))
        return g_strdup(text->str);
    /* Pages served as UTF-8 often contain invalid bytes, which browsers replace. */
    if (type && strcasestr(type, "utf-8"))
        return g_utf8_make_valid(bytes, (gssize)size);
    g_propagate_error(err, g_steal_pointer(&error));
    return NULL;
}

static bool has_prefix_ignoring_case(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Skips any XML declaration, style sheet, comment and document type. */
static const char *find_first_element(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (!has_prefix_ignoring_case(text, "<?") && !has_prefix_ignoring_case(text, "<!"))
            return text;
        const char *end = has_prefix_ignoring_case(text, "<!--") ? strstr(text, "-->") : text;
        const char *next = end ? strchr(end + 1, '<') : NULL;
        if (!next)
            return text;
        text = next;
    }
}

ContentKind content_detect_kind(const char *text, bool is_declared_html)
{
    const char *element = find_first_element(text);
    if (has_prefix_ignoring_case(element, "<rss") || has_prefix_ignoring_case(element, "<feed") ||
        has_prefix_ignoring_case(element, "<rdf:RDF"))
        return CONTENT_FEED;
    bool is_html = is_declared_html || has_prefix_ignoring_case(element, "<html") ||
                   has_prefix_ignoring_case(text + strspn(text, " \t\r\n"), "<!doctype html");
    return is_html ? CONTENT_HTML : CONTENT_TEXT;
}

/* Skips the front matter of a Markdown file, between lines of --- or +++. Returns its title, or NULL. */
static char *read_front_matter(const char **text)
{
    g_autoptr(GRegex) block =
        g_regex_new("\\A(---|\\+\\+\\+)[ \\t]*\\r?\\n([\\w#\"-][^\\n]*[:=].*?\\n)\\1[ \\t]*\\r?$",
                    G_REGEX_DOTALL | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) block_match = NULL;
    int end = 0;
    if (!g_regex_match(block, *text, 0, &block_match) || !g_match_info_fetch_pos(block_match, 0, NULL, &end))
        return NULL;
    g_autofree char *fields = g_match_info_fetch(block_match, 2);
    *text += end;
    g_autoptr(GRegex) title =
        g_regex_new("^title[ \\t]*[:=][ \\t]*(?:[>|]-?\\s+)?([\"']?)(\\S.*?)\\1[ \\t]*\\r?$",
                    G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) title_match = NULL;
    return g_regex_match(title, fields, 0, &title_match) ? g_match_info_fetch(title_match, 2) : NULL;
}

static Document *read_plain_text(const char *text)
{
    bool may_have_front_matter = g_str_has_prefix(text, "---") || g_str_has_prefix(text, "+++");
    g_autofree char *declared_title = may_have_front_matter ? read_front_matter(&text) : NULL;
    if (declared_title)
        return document_new(declared_title, text);
    text += strspn(text, "# \t\r\n");
    size_t length = strcspn(text, "\r\n");
    g_autofree char *title = g_strndup(text, length <= MAX_TITLE_LINE_BYTES ? length : 0);
    return document_new(title, text + strlen(title));
}

bool content_read_documents(const char *text, ContentKind kind, const char *base, GPtrArray *documents,
                            GError **err)
{
    if (kind == CONTENT_FEED)
        return feed_read(text, base, documents, err);
    Document *document = kind == CONTENT_HTML ? html_read(text, base, err) : read_plain_text(text);
    if (document)
        g_ptr_array_add(documents, document);
    return document != NULL;
}
