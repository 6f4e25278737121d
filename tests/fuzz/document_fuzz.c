/* Whatever a server sends, as a feed, a page, plain text, bookmarks, a robots.txt and a URL. */
#include "tasks/filtering/documents/format_detection.h"
#include "tasks/filtering/documents/html.h"
#include "tasks/filtering/documents/robots.h"
#include "tasks/filtering/documents/url.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_document(const Document *document)
{
    g_assert(g_utf8_validate(document->title, -1, NULL) && g_utf8_validate(document->text, -1, NULL));
    g_assert(!document->url || (url_is_http(document->url) && g_utf8_validate(document->url, -1, NULL)));
    for (guint i = 0; i < document->links->len; i++)
        g_assert(url_is_http(document->links->pdata[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = content_decode_bytes((const char *)data, size, NULL, NULL);
    if (!text)
        return 0;
    g_autoptr(GPtrArray) documents = html_read_anchors(text, NULL);
    for (ContentKind kind = CONTENT_TEXT; documents && kind <= CONTENT_FEED; kind++)
        content_read_documents(text, kind, "http://a.example/b/", documents, NULL);
    for (guint i = 0; documents && i < documents->len; i++)
        check_document(documents->pdata[i]);
    content_detect_kind(text, false);
    g_autoptr(Robots) robots = robots_parse(text);
    g_autofree char *url = url_resolve("http://a.example/b/", text),
                    *target = url ? url_get_target(url) : NULL;
    robots_is_allowed(robots, target ? target : "/");
    return 0;
}
