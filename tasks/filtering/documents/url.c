#include "tasks/filtering/documents/url.h"

#include <string.h>

enum { MAX_URL_LENGTH = 4096 };

bool url_is_http(const char *text)
{
    return g_ascii_strncasecmp(text, "http://", 7) == 0 || g_ascii_strncasecmp(text, "https://", 8) == 0;
}

/* GLib leaves a bare % unescaped, so it could form an escape with the decoded characters after it. */
static char *escape_bare_percents(const char *text)
{
    GString *escaped = g_string_new(NULL);
    for (const char *c = text; *c; c++) {
        g_string_append_c(escaped, *c);
        if (*c == '%' && !(g_ascii_isxdigit(c[1]) && g_ascii_isxdigit(c[2])))
            g_string_append(escaped, "25");
    }
    return g_string_free(escaped, FALSE);
}

static GUri *parse_http_uri(const char *base, const char *reference)
{
    const GUriFlags flags = G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE;
    if (!g_utf8_validate(reference, -1, NULL))
        return NULL;
    g_autoptr(GUri) base_uri = base ? g_uri_parse(base, flags, NULL) : NULL;
    g_autofree char *escaped = escape_bare_percents(reference);
    g_autoptr(GUri) uri = g_uri_parse_relative(base_uri, escaped, flags, NULL);
    bool is_http =
        uri && (g_str_equal(g_uri_get_scheme(uri), "http") || g_str_equal(g_uri_get_scheme(uri), "https"));
    return is_http && g_uri_get_host(uri) && *g_uri_get_host(uri) ? g_steal_pointer(&uri) : NULL;
}

static char *build_url(GUri *uri, const char *userinfo, const char *path, const char *query)
{
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    /* Dot segments can make GLib drop the first slash. */
    g_autofree char *absolute_path = g_strconcat(*path == '/' ? "" : "/", path, NULL);
    return g_uri_join(G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE, g_uri_get_scheme(uri), userinfo,
                      host, g_uri_get_port(uri), absolute_path, query, NULL);
}

char *url_resolve(const char *base, const char *reference)
{
    g_autoptr(GUri) uri = parse_http_uri(base, reference);
    g_autofree char *url =
        uri ? build_url(uri, g_uri_get_userinfo(uri), g_uri_get_path(uri), g_uri_get_query(uri)) : NULL;
    return url && strlen(url) <= MAX_URL_LENGTH ? g_steal_pointer(&url) : NULL;
}

static char *remove_tracking_params(const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(query ? query : "", "&", -1);
    GString *filtered = g_string_new(NULL);
    for (char **pair = pairs; *pair; pair++)
        if (**pair && !g_str_has_prefix(*pair, "utm_") && !g_str_has_prefix(*pair, "fbclid=") &&
            !g_str_has_prefix(*pair, "gclid="))
            g_string_append_printf(filtered, "%s%s", filtered->len ? "&" : "", *pair);
    return g_string_free(filtered, filtered->len == 0);
}

char *url_normalize(const char *url)
{
    g_autoptr(GUri) uri = parse_http_uri(NULL, url);
    g_autofree char *query = uri ? remove_tracking_params(g_uri_get_query(uri)) : NULL;
    return uri ? build_url(uri, NULL, g_uri_get_path(uri), query) : NULL;
}

char *url_get_origin(const char *url)
{
    g_autoptr(GUri) uri = parse_http_uri(NULL, url);
    char *root = uri ? build_url(uri, NULL, "/", NULL) : NULL;
    if (root)
        root[strlen(root) - 1] = '\0';
    return root;
}

char *url_get_target(const char *url)
{
    g_autoptr(GUri) uri = parse_http_uri(NULL, url);
    return uri ? g_strjoin("?", g_uri_get_path(uri), g_uri_get_query(uri), NULL) : NULL;
}
