#include "tasks/filtering/documents/fetcher.h"

#include "tasks/filtering/documents/robots.h"
#include "tasks/filtering/documents/url.h"

#include <curl/curl.h>
#include <libxml/parser.h>

enum { MAX_REDIRECTS = 10, MAX_ROBOTS_BYTES = 512 << 10 };

/* After its robots.txt has been requested, a site has either `robots` or `error`. */
typedef struct {
    GMutex lock;
    Robots *robots;
    GError *error;
} Site;

struct Fetcher {
    GMutex lock;
    GHashTable *sites;
};

static void site_free(void *data)
{
    Site *site = data;
    g_mutex_clear(&site->lock);
    robots_free(site->robots);
    g_clear_error(&site->error);
    g_free(site);
}

Fetcher *fetcher_new(void)
{
    /* libcurl and libxml2 must be initialized before threads use them. */
    curl_global_init(CURL_GLOBAL_DEFAULT);
    xmlInitParser();
    Fetcher *fetcher = g_new(Fetcher, 1);
    g_mutex_init(&fetcher->lock);
    fetcher->sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, site_free);
    return fetcher;
}

void fetcher_free(Fetcher *fetcher)
{
    if (!fetcher)
        return;
    g_hash_table_unref(fetcher->sites);
    g_mutex_clear(&fetcher->lock);
    g_free(fetcher);
    curl_global_cleanup();
}

/* Sites are cached per `max_scope`, because a site that is blocked for one link may be allowed for another.
 */
static Site *get_site(Fetcher *fetcher, const char *origin, AddressScope max_scope)
{
    g_autofree char *key = g_strdup_printf("%d %s", max_scope, origin);
    g_mutex_lock(&fetcher->lock);
    Site *site = g_hash_table_lookup(fetcher->sites, key);
    if (!site) {
        site = g_new0(Site, 1);
        g_mutex_init(&site->lock);
        g_hash_table_insert(fetcher->sites, g_steal_pointer(&key), site);
    }
    g_mutex_unlock(&fetcher->lock);
    return site;
}

static bool check_robots(Fetcher *fetcher, const char *url, RequestLimits limits, GError **err);

/* If `fetcher` is NULL, robots.txt is not checked. */
static Response *follow_redirects(Fetcher *fetcher, const char *start_url, RequestLimits limits, GError **err)
{
    g_autofree char *url = url_resolve(NULL, start_url);
    for (int redirect_count = 0; url && redirect_count <= MAX_REDIRECTS; redirect_count++) {
        if (fetcher && !check_robots(fetcher, url, limits, err))
            return NULL;
        g_autoptr(Response) response = request_send_get(url, &limits, err);
        if (!response || !response->location)
            return g_steal_pointer(&response);
        limits.max_scope = response->scope;
        g_free(url);
        url = url_resolve(NULL, response->location);
    }
    error_set(err, ERROR_INPUT,
              url ? "the URL redirects too many times"
                  : "the URL or its redirect target is not HTTP or HTTPS");
    return NULL;
}

/* By RFC 9309, a missing file allows all paths, and a server error disallows all paths. */
static void read_robots(Site *site, const char *origin, RequestLimits limits)
{
    g_autofree char *url = g_strconcat(origin, "/robots.txt", NULL);
    limits.max_bytes = MAX_ROBOTS_BYTES;
    limits.allows_truncation = true;
    g_autoptr(Response) response = follow_redirects(NULL, url, limits, &site->error);
    if (response && (response->status >= 500 || response->status == 429))
        error_set(&site->error, ERROR_TRANSIENT, "the server returned HTTP status %ld for its robots.txt",
                  response->status);
    else if (response)
        site->robots = robots_parse(response->status / 100 == 2 ? response->body->str : "");
}

static bool check_robots(Fetcher *fetcher, const char *url, RequestLimits limits, GError **err)
{
    g_autofree char *origin = url_get_origin(url), *target = url_get_target(url);
    if (!origin || !target)
        return fail(err, "the URL is not valid");
    Site *site = get_site(fetcher, origin, limits.max_scope);
    g_mutex_lock(&site->lock);
    if (!site->robots && !site->error)
        read_robots(site, origin, limits);
    g_mutex_unlock(&site->lock);
    if (site->error)
        return fail_with_code(err, site->error->code, "%s", site->error->message);
    return robots_is_allowed(site->robots, target) || fail(err, "the site's robots.txt disallows the URL");
}

Response *fetcher_fetch_url(Fetcher *fetcher, const char *url, RequestLimits limits, GError **err)
{
    g_autoptr(Response) response = follow_redirects(fetcher, url, limits, err);
    if (response && response->status / 100 != 2) {
        error_set(err, ERROR_INPUT, "the server returned HTTP status %ld", response->status);
        return NULL;
    }
    return g_steal_pointer(&response);
}
