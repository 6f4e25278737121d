#include "tasks/filtering/documents/crawl.h"

#include "support/units.h"
#include "tasks/core/text_decoder.h"
#include "tasks/filtering/documents/fetcher.h"
#include "tasks/filtering/documents/format_detection.h"
#include "tasks/filtering/documents/local.h"
#include "tasks/filtering/documents/sources.h"
#include "tasks/filtering/documents/url.h"
#include "tasks/io/download.h"

#include <string.h>

/* For a feed entry with less text than MIN_FULL_TEXT_BYTES, the linked page is fetched. */
enum { MAX_CONCURRENT_SOURCES = 8, MIN_FULL_TEXT_BYTES = 300, MAX_TIMEOUT_SECONDS = 86400 };

static bool check_duration(const char *text, GError **err)
{
    double seconds = 0;
    return parse_duration(text, &seconds, err) &&
           ((seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS) ||
            fail(err, "the timeout '%s' must be above 0 and at most 24h", text));
}

static bool check_size(const char *text, GError **err)
{
    uint64_t bytes = 0;
    return parse_size(text, 1, &bytes, err) &&
           ((bytes > 0 && bytes <= 1 << 30) ||
            fail(err, "the size '%s' must be above 0 and at most 1G", text));
}

const ParamSpec crawl_params[] = {
    {.name = "page_timeout",
     .default_value = "20s",
     .check = check_duration,
     .help = "timeout for one page or feed, including redirects"},
    {.name = "source_timeout",
     .default_value = "2m",
     .check = check_duration,
     .help = "timeout for one source, including followed links"},
    {.name = "max_size",
     .default_value = "10M",
     .check = check_size,
     .help = "maximum decompressed size of a page or feed"},
    {.name = "max_pages",
     .type = PARAM_INT,
     .default_value = "50",
     .min = 1,
     .max = 10000,
     .help = "maximum number of pages to fetch for one source"},
    PARAM_ENCODING,
    {0},
};

struct Crawler {
    Fetcher *fetcher;
    double page_timeout_seconds, source_timeout_seconds;
    uint64_t max_bytes;
    int64_t max_pages;
};

Crawler *crawler_new(const Settings *settings)
{
    Crawler *crawler = g_new(Crawler, 1);
    *crawler = (Crawler){.fetcher = fetcher_new(), .max_pages = settings_get_int(settings, "max_pages")};
    parse_duration(settings_get_string(settings, "page_timeout"), &crawler->page_timeout_seconds, NULL);
    parse_duration(settings_get_string(settings, "source_timeout"), &crawler->source_timeout_seconds, NULL);
    parse_size(settings_get_string(settings, "max_size"), 1, &crawler->max_bytes, NULL);
    return crawler;
}

void crawler_free(Crawler *crawler)
{
    if (!crawler)
        return;
    fetcher_free(crawler->fetcher);
    g_free(crawler);
}

typedef struct {
    char *url;
    int level; /* links followed from the source */
    AddressScope max_scope;
    Document *feed_entry; /* the feed entry that this page completes, or NULL; owned by the FetchResult */
} CrawlRequest;

/* The state of crawling one source, on one thread. */
typedef struct {
    const Crawler *crawler;
    const Source *source;
    GHashTable *seen; /* only read while threads run */
    GHashTable *queued;
    GArray *requests;
    gint64 deadline;
    FetchResult fetch_result;
} Crawl;

/* `depth` is the default for a source without a depth. */
static bool can_follow_links(const Crawl *crawl, int level, int depth)
{
    return level < (crawl->source->depth >= 0 ? crawl->source->depth : depth);
}

static void enqueue_url(const Crawl *crawl, const char *url, CrawlRequest request)
{
    char *normalized_url = url_normalize(url);
    bool is_leaf = request.level > 0 && !can_follow_links(crawl, request.level, 0);
    if (!normalized_url || crawl->requests->len >= crawl->crawler->max_pages ||
        (is_leaf && g_hash_table_contains(crawl->seen, normalized_url))) {
        g_free(normalized_url);
    } else if (g_hash_table_add(crawl->queued, normalized_url)) {
        request.url = g_strdup(url);
        g_array_append_val(crawl->requests, request);
    }
}

static void follow_links(const Crawl *crawl, const Document *page, int level, AddressScope max_scope)
{
    for (guint i = 0; can_follow_links(crawl, level, crawl->source->is_search) && i < page->links->len; i++)
        enqueue_url(crawl, page->links->pdata[i], (CrawlRequest){.level = level + 1, .max_scope = max_scope});
}

static void enqueue_entry_page(const Crawl *crawl, Document *entry, int level, AddressScope max_scope)
{
    if (can_follow_links(crawl, level, 1) && entry->links->len > 0 &&
        strlen(entry->text) < MIN_FULL_TEXT_BYTES && !document_is_seen(entry, crawl->seen))
        enqueue_url(crawl, entry->links->pdata[0],
                    (CrawlRequest){.level = level + 1, .max_scope = max_scope, .feed_entry = entry});
}

/* The entry retains its title, which has less boilerplate than the page's, and its checksum, which identifies
 * it in the next fetch of the feed. */
static void merge_page_into_entry(Document *entry, const Document *page)
{
    g_autofree char *summary = entry->text;
    entry->text = *summary ? g_strconcat(summary, "\n", page->text, NULL) : g_strdup(page->text);
    entry->redirect_url = g_strdup(page->redirect_url);
    if (!*entry->title) {
        g_free(entry->title);
        g_free(entry->checksum);
        entry->title = g_strdup(page->title);
        entry->checksum = g_strdup(page->checksum);
    }
}

static void process_page(Crawl *crawl, const CrawlRequest *request, const Response *response, Document *owned)
{
    g_autoptr(Document) page = owned;
    page->url = url_normalize(request->url);
    page->redirect_url = url_normalize(response->url);
    page->is_watched = crawl->source->is_watched && request->level == 0;
    follow_links(crawl, page, request->level, response->scope);
    g_ptr_array_set_size(page->links, 0);
    /* A source page whose links are followed is an index page, and is not a candidate document. */
    bool is_index_page = request->level == 0 && can_follow_links(crawl, 0, crawl->source->is_search);
    if (request->feed_entry)
        merge_page_into_entry(request->feed_entry, page);
    else if (page->is_watched || !is_index_page)
        g_ptr_array_add(crawl->fetch_result.documents, g_steal_pointer(&page));
}

static bool is_supported_type(const char *type)
{
    return !type || strstr(type, "html") || strstr(type, "text/plain") || strstr(type, "markdown");
}

static bool fetch_url(Crawl *crawl, const CrawlRequest *request, GError **err)
{
    gint64 deadline =
        g_get_monotonic_time() + (gint64)(crawl->crawler->page_timeout_seconds * G_USEC_PER_SEC);
    RequestLimits limits = {request->max_scope, MIN(deadline, crawl->deadline), crawl->crawler->max_bytes,
                            false};
    g_autoptr(Response) response = fetcher_fetch_url(crawl->crawler->fetcher, request->url, limits, err);
    g_autofree char *text =
        response ? content_decode_bytes(response->body->str, response->body->len, response->content_type, err)
                 : NULL;
    if (!text)
        return false;
    ContentKind kind =
        content_detect_kind(text, response->content_type && strstr(response->content_type, "html"));
    if (kind == CONTENT_TEXT && !is_supported_type(response->content_type))
        return fail(err, "the content type %.60s is not HTML, a feed or plain text", response->content_type);
    g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    if (!content_read_documents(text, kind, response->url, documents, err))
        return false;
    if (kind != CONTENT_FEED) {
        process_page(crawl, request, response, g_ptr_array_steal_index(documents, 0));
        return true;
    }
    for (guint i = 0; i < documents->len; i++)
        enqueue_entry_page(crawl, documents->pdata[i], request->level, response->scope);
    g_ptr_array_extend_and_steal(crawl->fetch_result.documents, g_steal_pointer(&documents));
    return true;
}

/* A saved page or feed is untrusted, so its links are restricted to public addresses. */
static void read_local_source(Crawl *crawl)
{
    local_read_path(crawl->source->location, &crawl->fetch_result);
    for (guint i = 0; i < crawl->fetch_result.documents->len; i++) {
        Document *document = crawl->fetch_result.documents->pdata[i];
        if (document->url && !url_is_http(document->url)) {
            document->is_watched = crawl->source->is_watched;
            follow_links(crawl, document, 0, ADDRESS_SCOPE_PUBLIC);
        } else if (crawl->source->depth > 0) {
            enqueue_entry_page(crawl, document, 0, ADDRESS_SCOPE_PUBLIC);
        }
    }
}

static void record_fetch_error(Crawl *crawl, const CrawlRequest *request, const GError *error)
{
    g_autofree char *url = request->level > 0 ? download_redact_url(request->url) : NULL;
    if (url)
        fetch_result_add_error(&crawl->fetch_result, "%s, linked from %s: %s", url, crawl->source->name,
                               error->message);
    else
        fetch_result_add_error(&crawl->fetch_result, "%s: %s", crawl->source->name, error->message);
}

static void crawl_source(void *data, void *unused G_GNUC_UNUSED)
{
    Crawl *crawl = data;
    crawl->queued = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) requests = crawl->requests = g_array_new(FALSE, FALSE, sizeof(CrawlRequest));
    crawl->deadline =
        g_get_monotonic_time() + (gint64)(crawl->crawler->source_timeout_seconds * G_USEC_PER_SEC);
    g_autofree char *url =
        url_is_http(crawl->source->location) ? url_resolve(NULL, crawl->source->location) : NULL;
    if (url)
        enqueue_url(crawl, url, (CrawlRequest){.max_scope = ADDRESS_SCOPE_ANY});
    else
        read_local_source(crawl);
    guint skipped_count = 0;
    for (guint i = 0; i < requests->len; i++) {
        CrawlRequest request = g_array_index(requests, CrawlRequest, i);
        g_autoptr(GError) error = NULL;
        if (i > 0 && g_get_monotonic_time() >= crawl->deadline)
            skipped_count++;
        else if (!fetch_url(crawl, &request, &error))
            record_fetch_error(crawl, &request, error);
        g_free(request.url);
    }
    g_hash_table_unref(crawl->queued);
    if (skipped_count)
        fetch_result_add_error(&crawl->fetch_result, "%s: source_timeout expired with %u links not fetched",
                               crawl->source->name, skipped_count);
}

static void assign_document_sources(const Crawl *crawl)
{
    GPtrArray *documents = crawl->fetch_result.documents;
    for (guint i = documents->len; i-- > 0;) {
        Document *document = documents->pdata[i];
        document->source = g_strdup(crawl->source->name);
        if (!*document->title && !document->is_watched)
            g_ptr_array_remove_index(documents, i);
    }
}

void crawler_fetch_sources(const Crawler *crawler, const GPtrArray *sources, GHashTable *seen,
                           FetchResult *fetch_result)
{
    g_autofree Crawl *crawls = g_new(Crawl, sources->len + 1);
    GThreadPool *pool = g_thread_pool_new(crawl_source, NULL, MAX_CONCURRENT_SOURCES, TRUE, NULL);
    for (guint i = 0; i < sources->len; i++) {
        crawls[i] = (Crawl){.crawler = crawler,
                            .source = sources->pdata[i],
                            .seen = seen,
                            .fetch_result = fetch_result_new()};
        g_thread_pool_push(pool, &crawls[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (guint i = 0; i < sources->len; i++) {
        assign_document_sources(&crawls[i]);
        fetch_result_merge_unseen(fetch_result, &crawls[i].fetch_result, seen);
        fetch_result_clear(&crawls[i].fetch_result);
    }
}
