#include "tasks/filtering/profile/digest_html.h"

#include "tasks/filtering/documents/url.h"
#include "tasks/filtering/profile/event_log.h"
#include "tasks/text/markup.h"

#include <string.h>

extern const char asset_digest_css[], asset_digest_js[];

/* Every argument is escaped. */
G_GNUC_PRINTF(2, 3) static void append_html(GString *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(page, markup);
}

static int get_int_field(const json_t *object, const char *name)
{
    return (int)json_integer_value(json_object_get(object, name));
}

static const char *get_plural_suffix(size_t count)
{
    return count == 1 ? "" : "s";
}

/* The content security policy allows only the embedded script, in case escaping fails. */
static void append_head(GString *page, const char *heading, const DigestHtmlContext *context)
{
    g_string_append(page, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    markup_append_security_policy(page, (const char *)asset_digest_js);
    append_html(page, "<title>%s for %s</title>\n", heading, context->reader);
    g_string_append_printf(page, "<style>\n%s</style>\n", asset_digest_css);
}

static void append_reason(GString *page, const json_t *item)
{
    static const char *const fixed_reasons[][2] = {
        {"changed", "You watch this page, and it has changed. Above is the new text."},
        {"shortened",
         "You watch this page, and it has changed: text was removed or moved, or it has a new title."},
        {"explore", "Something different, to find out whether you like it."},
        {"start", "Chosen at random, since nothing is known yet of what you like."},
    };
    const char *reason = get_string_field(item, "why");
    append_html(page, "<p class=\"why\">");
    if (g_str_equal(reason, "match"))
        append_html(page, "Matches your interest in <b>%s</b>, by the words <i>%s</i>.",
                    get_string_field(item, "topic"), get_string_field(item, "shared"));
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_reasons); i++)
        if (g_str_equal(reason, fixed_reasons[i][0]))
            append_html(page, "%s", fixed_reasons[i][1]);
    append_html(page, "</p>\n");
}

static void append_item(GString *page, const json_t *item)
{
    const char *url = get_string_field(item, "url"), *source = get_string_field(item, "source");
    const char *title = *get_string_field(item, "title") ? get_string_field(item, "title") : url;
    append_html(page, "<article id=\"%s\" class=\"%s\">\n<h2>", get_string_field(item, "id"),
                get_string_field(item, "why"));
    if (url_is_http(url) || g_str_has_prefix(url, "file:///"))
        append_html(page, "<a href=\"%s\" target=\"_blank\" rel=\"noopener noreferrer\">%s</a>", url, title);
    else
        append_html(page, "%s", title);
    append_html(page, "</h2>\n<p class=\"summary\">%s</p>\n", get_string_field(item, "summary"));
    append_reason(page, item);
    append_html(page,
                "<div class=\"rate\"><span class=\"source\">%s</span>\n"
                "<button value=\"5\" aria-pressed=\"false\">More like this</button>\n"
                "<button value=\"1\" aria-pressed=\"false\">Less like this</button></div>\n</article>\n",
                url_is_http(source) ? strstr(source, "//") + 2 : source);
}

static void append_list(GString *page, const json_t *texts)
{
    append_html(page, "<ul>\n");
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (json_is_string(json_array_get(texts, i)))
            append_html(page, "<li>%s</li>\n", json_string_value(json_array_get(texts, i)));
    append_html(page, "</ul>\n");
}

static void append_header(GString *page, const json_t *digest, const char *heading,
                          const DigestHtmlContext *context)
{
    int candidate_count = get_int_field(digest, "candidates"),
        feedback_count = get_int_field(digest, "opinions");
    append_html(page, "<header>\n<h1>%s <span>for %s</span></h1>\n<p>", heading, context->reader);
    if (candidate_count > 0)
        append_html(page, "Chosen from %d unread document%s.", candidate_count,
                    get_plural_suffix((size_t)candidate_count));
    else
        append_html(page, "Your sources have no unread documents.");
    if (feedback_count > 0)
        append_html(page, " You have given feedback on %d.", feedback_count);
    if (context->previous_url)
        append_html(page, " <a href=\"%s\">Previous digest</a>", context->previous_url);
    append_html(page, "</p>\n");
    const json_t *errors = json_object_get(digest, "problems");
    if (json_array_size(errors) > 0) {
        int count = get_int_field(digest, "problem_count");
        append_html(page, "<details%s><summary>%d problem%s in reading</summary>\n",
                    get_int_field(digest, "digest") ? "" : " open", count, get_plural_suffix((size_t)count));
        append_list(page, errors);
        append_html(page, "</details>\n");
    }
    append_html(page, "</header>\n");
}

static void append_footer(GString *page, const json_t *digest, const DigestHtmlContext *context)
{
    const json_t *interests = json_object_get(digest, "interests");
    append_html(page, "<footer>\n");
    if (json_array_size(interests) > 0) {
        append_html(page, "<h2>Your interests, as learned so far</h2>\n");
        append_list(page, interests);
    }
    append_html(
        page,
        "<p><b>Save</b> downloads a small file of your ratings and reading times. The next run finds it in "
        "<code>%s</code>, or in the <code>ratings</code> directory next to sources.txt, which also has a CSV "
        "file for "
        "each digest that you can fill in by hand.</p>\n</footer>\n"
        "<div id=\"bar\" hidden><span id=\"status\" role=\"status\"></span><button "
        "id=\"save\">Save</button></div>\n",
        context->inbox);
}

char *digest_html_render(const json_t *digest, const DigestHtmlContext *context)
{
    GString *page = g_string_new(NULL);
    int number = get_int_field(digest, "digest");
    g_autofree char *heading = number ? g_strdup_printf("Digest %d", number) : g_strdup("Nothing new");
    append_head(page, heading, context);
    append_html(page, "<body data-file=\"%s\">\n", context->ratings_file);
    append_header(page, digest, heading, context);
    append_html(page, "<main>\n");
    const json_t *items = json_object_get(digest, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        append_item(page, json_array_get(items, i));
    append_html(page, "</main>\n");
    append_footer(page, digest, context);
    g_string_append_printf(page, "<script type=\"module\">%s</script>\n</body>\n</html>\n", asset_digest_js);
    return g_string_free(page, FALSE);
}
