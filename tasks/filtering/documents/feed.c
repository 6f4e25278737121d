#include "tasks/filtering/documents/feed.h"

#include "tasks/filtering/documents/html.h"
#include "tasks/filtering/documents/timed_input.h"
#include "tasks/filtering/documents/url.h"

#include <libxml/parser.h>
#include <string.h>

enum { MAX_ENTRIES = 2000 };

typedef char XmlText;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XmlText, xmlFree)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlBuffer, xmlBufferFree)

static bool is_xml_reference(const char *name)
{
    static const char *const built_in[] = {"amp;", "lt;", "gt;", "quot;", "apos;", "#"};
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (strncmp(name, built_in[i], strlen(built_in[i])) == 0)
            return true;
    return false;
}

/* Feeds often have a bare & or HTML's &nbsp;, which XML forbids. */
static char *escape_ampersands(const char *xml)
{
    GString *escaped = g_string_new(NULL);
    bool in_cdata = false;
    for (const char *c = xml; *c; c++) {
        if (*c == (in_cdata ? ']' : '<'))
            in_cdata = in_cdata ? strncmp(c, "]]>", 3) != 0 : strncmp(c, "<![CDATA[", 9) == 0;
        g_string_append_c(escaped, *c);
        if (*c == '&' && !in_cdata && !is_xml_reference(c + 1))
            g_string_append(escaped, "amp;");
    }
    return g_string_free(escaped, FALSE);
}

/* Media RSS has its own title and content, which are not the entry's. */
static bool has_element_name(const xmlNode *node, const char *name)
{
    return node->type == XML_ELEMENT_NODE && g_str_equal(node->name, name) &&
           !(node->ns && node->ns->href && strstr((const char *)node->ns->href, "/mrss"));
}

static xmlNode *find_child(const xmlNode *parent, const char *name)
{
    xmlNode *node = parent->children;
    while (node && !has_element_name(node, name))
        node = node->next;
    return node;
}

static bool has_attribute_value(const xmlNode *node, const char *name, const char *value, bool default_result)
{
    g_autoptr(XmlText) actual = (char *)xmlGetProp(node, BAD_CAST name);
    return actual ? g_str_equal(actual, value) : default_result;
}

/* An element's content as HTML. */
static char *get_inner_html(xmlNode *node, bool html_by_default)
{
    if (xmlFirstElementChild(node)) {
        g_autoptr(xmlBuffer) buffer = xmlBufferCreate();
        for (xmlNode *part = node->children; part; part = part->next)
            xmlNodeDump(buffer, node->doc, part, 0, 0);
        return g_strdup((const char *)xmlBufferContent(buffer));
    }
    g_autoptr(XmlText) content = (char *)xmlNodeGetContent(node);
    if (has_attribute_value(node, "type", "html", html_by_default) ||
        has_attribute_value(node, "type", "text/html", false))
        return g_strdup(content);
    g_auto(GStrv) segments = g_strsplit(content ? content : "", "<", -1);
    return g_strjoinv("&lt;", segments);
}

static char *extract_text(xmlNode *node, bool html_by_default)
{
    g_autofree char *markup = node ? get_inner_html(node, html_by_default) : NULL;
    g_autoptr(Document) fragment = markup ? html_read(markup, NULL, NULL) : NULL;
    return fragment ? g_steal_pointer(&fragment->text) : g_strdup("");
}

static char *resolve_reference(const xmlNode *node, const char *base, char *reference)
{
    g_autoptr(XmlText) declared = (char *)xmlNodeGetBase(node->doc, node);
    g_autofree char *start = declared ? url_resolve(base, declared) : NULL;
    return reference && *g_strstrip(reference) ? url_resolve(start ? start : base, reference) : NULL;
}

static char *find_entry_link(const xmlNode *entry, const char *base)
{
    for (xmlNode *node = entry->children; node; node = node->next) {
        if (!has_element_name(node, "link") || !has_attribute_value(node, "rel", "alternate", true))
            continue;
        g_autoptr(XmlText) link =
            (char *)(xmlHasProp(node, BAD_CAST "href") ? xmlGetProp(node, BAD_CAST "href")
                                                       : xmlNodeGetContent(node));
        return resolve_reference(node, base, link);
    }
    const xmlNode *guid = find_child(entry, "guid");
    g_autoptr(XmlText) link = guid && has_attribute_value(guid, "isPermaLink", "true", true)
                                  ? (char *)xmlNodeGetContent(guid)
                                  : NULL;
    return link ? url_resolve(NULL, g_strstrip(link)) : NULL;
}

static Document *read_entry(const xmlNode *entry, const char *base)
{
    static const char *const bodies[] = {"encoded", "content", "description", "summary"};
    g_autofree char *title = extract_text(find_child(entry, "title"), false), *text = g_strdup("");
    for (size_t i = 0; i < G_N_ELEMENTS(bodies) && !*text; i++) {
        g_free(text);
        text = extract_text(find_child(entry, bodies[i]), has_element_name(entry, "item"));
    }
    Document *document = document_new(title, text);
    char *link = find_entry_link(entry, base);
    if (link) {
        document->url = url_normalize(link);
        g_ptr_array_add(document->links, link);
    }
    /* A title alone, such as "Daily briefing", does not identify an entry. */
    if (document->url && !*text) {
        g_free(document->checksum);
        document->checksum = text_compute_checksum(document->url);
    }
    return document;
}

bool feed_read(const char *xml, const char *base, GPtrArray *entries, GError **err)
{
    g_autofree char *escaped = escape_ampersands(xml + strspn(xml, " \t\r\n"));
    TimedInput input = timed_input_new(escaped);
    g_autoptr(xmlDoc) tree = xmlReadIO(timed_input_read, NULL, &input, NULL, "UTF-8",
                                       XML_PARSE_RECOVER | XML_PARSE_NOERROR | XML_PARSE_NOWARNING |
                                           XML_PARSE_NONET | XML_PARSE_IGNORE_ENC);
    const xmlNode *root = tree ? xmlDocGetRootElement(tree) : NULL;
    if (!timed_input_check_deadline(&input, err))
        return false;
    if (!root)
        return fail(err, "the feed is not XML");
    if (tree->intSubset && (tree->intSubset->entities || tree->intSubset->pentities))
        return fail(err, "the feed declares entities in its DTD, which is not supported");
    const xmlNode *parent = has_element_name(root, "rss") ? find_child(root, "channel") : root;
    for (xmlNode *node = parent ? parent->children : NULL; node && entries->len < MAX_ENTRIES;
         node = node->next) {
        if (!timed_input_check_deadline(&input, err))
            return false;
        if (has_element_name(node, "item") || has_element_name(node, "entry"))
            g_ptr_array_add(entries, read_entry(node, base));
    }
    return true;
}
