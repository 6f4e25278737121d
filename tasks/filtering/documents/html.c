#include "tasks/filtering/documents/html.h"

#include "tasks/filtering/documents/timed_input.h"
#include "tasks/filtering/documents/url.h"

#include <libxml/HTMLparser.h>
#include <string.h>

enum { MAX_LINKS = 5000 };

/* The region of a page that contains an element. The text is extracted from the last non-empty region in this
 * order. */
typedef enum {
    REGION_BOILERPLATE,
    REGION_BODY,
    REGION_ARTICLE,
    REGION_COUNT,
    REGION_HIDDEN = REGION_COUNT
} PageRegion;

typedef struct {
    char *base;
    GString *title, *text[REGION_COUNT];
    GPtrArray *links[REGION_COUNT];
    GByteArray *region_stack; /* the PageRegion of each open element */
    GPtrArray *anchors;       /* NULL unless anchors are requested */
    GString *label;
    char *target; /* of the open anchor */
    bool in_title, nofollow;
    int pre_depth;
} PageParser;

static void page_parser_clear(PageParser *page)
{
    g_free(page->base);
    g_free(page->target);
    g_string_free(page->title, TRUE);
    g_string_free(page->label, TRUE);
    g_byte_array_unref(page->region_stack);
    for (int region = 0; region < REGION_COUNT; region++) {
        g_string_free(page->text[region], TRUE);
        g_ptr_array_unref(page->links[region]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageParser, page_parser_clear)

static PageParser page_parser_new(const char *base)
{
    PageParser page = {.base = g_strdup(base),
                       .title = g_string_new(NULL),
                       .label = g_string_new(NULL),
                       .region_stack = g_byte_array_new()};
    for (int region = 0; region < REGION_COUNT; region++) {
        page.text[region] = g_string_new(NULL);
        page.links[region] = g_ptr_array_new_with_free_func(g_free);
    }
    return page;
}

#define IS_ONE_OF(tag, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, tag)

static const char *get_attribute(const xmlChar **attributes, const char *name)
{
    for (const xmlChar **pair = attributes; pair && *pair; pair += 2)
        if (g_str_equal(*pair, name))
            return pair[1] ? (const char *)pair[1] : "";
    return NULL;
}

static bool has_attribute_substring(const xmlChar **attributes, const char *name, const char *substring)
{
    const char *value = get_attribute(attributes, name);
    return value && strcasestr(value, substring);
}

static PageRegion get_current_region(const PageParser *page)
{
    return page->region_stack->len ? page->region_stack->data[page->region_stack->len - 1] : REGION_BODY;
}

static PageRegion classify_element(const char *tag, const xmlChar **attributes, PageRegion outer)
{
    if (outer == REGION_HIDDEN || get_attribute(attributes, "hidden") ||
        IS_ONE_OF(tag, "script", "style", "title", "noscript", "template", "svg", "iframe", "select",
                  "button"))
        return REGION_HIDDEN;
    if (outer == REGION_BOILERPLATE || IS_ONE_OF(tag, "nav", "aside", "footer") ||
        (outer == REGION_BODY && g_str_equal(tag, "header")))
        return REGION_BOILERPLATE;
    return IS_ONE_OF(tag, "article", "main") ? REGION_ARTICLE : outer;
}

static void append_line_break(const PageParser *page, const char *tag)
{
    if (get_current_region(page) != REGION_HIDDEN &&
        !IS_ONE_OF(tag, "a", "b", "i", "u", "s", "q", "em", "strong", "span", "font", "small", "sub", "sup",
                   "code", "abbr", "cite", "mark", "time", "wbr"))
        g_string_append_c(page->text[get_current_region(page)], '\n');
}

static void open_anchor(PageParser *page, const xmlChar **attributes)
{
    const char *href = get_attribute(attributes, "href");
    g_free(page->target);
    page->target = href ? url_resolve(page->base, href) : NULL;
    g_string_truncate(page->label, 0);
    PageRegion region = get_current_region(page);
    if (page->target && region != REGION_HIDDEN && page->links[region]->len < MAX_LINKS &&
        !has_attribute_substring(attributes, "rel", "nofollow"))
        g_ptr_array_add(page->links[region], g_strdup(page->target));
}

static void on_element_start(void *data, const xmlChar *name, const xmlChar **attributes)
{
    PageParser *page = data;
    const char *tag = (const char *)name;
    page->in_title =
        g_str_equal(tag, "title") && page->title->len == 0 && get_current_region(page) != REGION_HIDDEN;
    guint8 region = classify_element(tag, attributes, get_current_region(page));
    g_byte_array_append(page->region_stack, &region, 1);
    append_line_break(page, tag);
    page->pre_depth += g_str_equal(tag, "pre");
    if (g_str_equal(tag, "a")) {
        open_anchor(page, attributes);
    } else if (g_str_equal(tag, "base") && get_attribute(attributes, "href")) {
        char *base = url_resolve(page->base, get_attribute(attributes, "href"));
        g_free(page->base);
        page->base = base;
    } else if (g_str_equal(tag, "meta") && has_attribute_substring(attributes, "name", "robots")) {
        page->nofollow |= has_attribute_substring(attributes, "content", "nofollow");
    }
}

static void on_element_end(void *data, const xmlChar *name)
{
    PageParser *page = data;
    const char *tag = (const char *)name;
    append_line_break(page, tag);
    page->in_title = false;
    page->pre_depth -= g_str_equal(tag, "pre");
    if (page->region_stack->len > 0)
        g_byte_array_set_size(page->region_stack, page->region_stack->len - 1);
    if (g_str_equal(tag, "a") && page->target && page->anchors) {
        Document *anchor = document_new(page->label->str, "");
        anchor->url = g_steal_pointer(&page->target);
        g_ptr_array_add(page->anchors, anchor);
    }
}

static void on_text(void *data, const xmlChar *characters, int length)
{
    PageParser *page = data;
    g_autofree char *text = g_strndup((const char *)characters, (gsize)length);
    if (page->pre_depth <= 0)
        g_strdelimit(text, "\r\n", ' ');
    if (page->in_title)
        g_string_append(page->title, text);
    else if (get_current_region(page) != REGION_HIDDEN)
        g_string_append(page->text[get_current_region(page)], text);
    if (page->target && page->anchors)
        g_string_append(page->label, text);
}

static bool parse_html(PageParser *page, const char *html, GError **err)
{
    TimedInput input = timed_input_new(html);
    htmlParserCtxtPtr parser = htmlNewParserCtxt();
    *parser->sax = (htmlSAXHandler){.startElement = on_element_start,
                                    .endElement = on_element_end,
                                    .characters = on_text,
                                    .ignorableWhitespace = on_text};
    parser->userData = page;
    xmlFreeDoc(htmlCtxtReadIO(parser, timed_input_read, NULL, &input, NULL, "UTF-8",
                              HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                                  HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC));
    htmlFreeParserCtxt(parser);
    return timed_input_check_deadline(&input, err);
}

Document *html_read(const char *html, const char *base, GError **err)
{
    g_auto(PageParser) page = page_parser_new(base);
    if (!parse_html(&page, html, err))
        return NULL;
    PageRegion best = REGION_ARTICLE;
    while (best > REGION_BOILERPLATE && !*g_strchug(page.text[best]->str))
        best--;
    Document *document = document_new(page.title->str, page.text[best]->str);
    for (int region = REGION_COUNT; region-- > 0 && !page.nofollow;)
        for (guint i = 0; i < page.links[region]->len; i++)
            g_ptr_array_add(document->links, g_steal_pointer(&page.links[region]->pdata[i]));
    return document;
}

GPtrArray *html_read_anchors(const char *html, GError **err)
{
    g_auto(PageParser) page = page_parser_new(NULL);
    g_autoptr(GPtrArray) anchors = page.anchors =
        g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    return parse_html(&page, html, err) ? g_steal_pointer(&anchors) : NULL;
}
