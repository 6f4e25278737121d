#include "tasks/text/markup.h"

#include "support/sanitize.h"

#include <libxml/HTMLparser.h>
#include <stdbool.h>
#include <string.h>

static bool is_tag_start(const char *c)
{
    return *c == '<' && (g_ascii_isalpha(c[1]) || c[1] == '/') && c[1 + strcspn(c + 1, "<>")] == '>';
}

static bool is_entity_start(const char *c)
{
    if (*c != '&')
        return false;
    size_t length = strspn(c + 1, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "#");
    return length > 1 && c[1 + length] == ';';
}

char *markup_strip_tags(const char *text)
{
    if (!strpbrk(text, "<&"))
        return NULL;
    /* A tag is a word boundary; any other < is a literal character. */
    g_autoptr(GString) html = g_string_new(NULL);
    bool has_markup = false;
    for (const char *c = text; *c; c++) {
        has_markup |= is_tag_start(c) || is_entity_start(c);
        if (*c == '<')
            g_string_append(html, is_tag_start(c) ? " <" : "&lt;");
        else
            g_string_append_c(html, *c);
    }
    int parse_options = HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC;
    htmlDocPtr document =
        has_markup ? htmlReadMemory(html->str, (int)html->len, NULL, "UTF-8", parse_options) : NULL;
    if (!document)
        return NULL;
    xmlChar *content = xmlNodeGetContent((xmlNodePtr)document);
    char *plain = g_utf8_make_valid(content ? (const char *)content : "", -1);
    xmlFree(content);
    xmlFreeDoc(document);
    return plain;
}

char *markup_sanitize_line(const char *text)
{
    return replace_control_characters(text, false);
}

void markup_append_escaped(GString *out, const char *text)
{
    g_autofree char *sanitized = replace_control_characters(text, true);
    g_autofree char *escaped = g_markup_escape_text(sanitized, -1);
    g_string_append(out, escaped);
}

void markup_append_element(GString *out, const char *tag, const char *text)
{
    g_string_append_printf(out, "<%s>", tag);
    markup_append_escaped(out, text);
    g_string_append_printf(out, "</%s>", tag);
}

void markup_append_security_policy(GString *page, const char *script)
{
    guint8 digest[32];
    gsize size = sizeof digest;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    g_string_append_printf(page,
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                           "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n",
                           hash);
}
