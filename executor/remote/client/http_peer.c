#include "executor/remote/client/http_peer.h"

#include "executor/remote/protocol/protocol.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

static char *get_url_part(CURLU *url, CURLUPart part_kind)
{
    char *part = NULL;
    curl_url_get(url, part_kind, &part, 0);
    char *copy = g_strdup(part);
    curl_free(part);
    return copy;
}

static bool read_pin(HttpPeer *peer, const char *hex, GError **err)
{
    Digest key;
    if (!digest_parse_hex(hex, &key))
        return fail(err, "after the # in %s must come the 64 hex digits that the server printed", peer->url);
    if (!g_str_has_prefix(peer->url, "https:"))
        return fail(err, "an address with a key after a # starts with https://, unlike %s", peer->url);
    g_autofree char *text = g_base64_encode(key.bytes, sizeof key.bytes);
    peer->pin = g_strconcat("sha256//", text, NULL);
    return true;
}

bool http_host_is_loopback(const char *host)
{
    return g_regex_match_simple("^(localhost|127(\\.\\d+){3}|::1)$", host, 0, 0);
}

static const char *infer_scheme(const char *address)
{
    g_autofree char *text = g_strconcat("http://", address, NULL);
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    bool has_host_only = url && strlen(g_uri_get_path(url)) <= 1 && !g_uri_get_fragment(url);
    return has_host_only && http_host_is_loopback(g_uri_get_host(url)) ? "http" : "https";
}

bool http_peer_init(HttpPeer *peer, const char *address, const char *default_scheme, GError **err)
{
    *peer = (HttpPeer){0};
    bool has_no_scheme = !strstr(address, "://");
    g_autofree char *full_url =
        has_no_scheme
            ? g_strconcat(default_scheme ? default_scheme : infer_scheme(address), "://", address, NULL)
            : g_strdup(address);
    g_autoptr(CURLU) url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, full_url, 0) != CURLUE_OK)
        return fail(err, "'%s' is not an address such as https://HOST:PORT", address);
    g_autofree char *scheme = get_url_part(url, CURLUPART_SCHEME), *user = get_url_part(url, CURLUPART_USER);
    g_autofree char *query = get_url_part(url, CURLUPART_QUERY), *pin = get_url_part(url, CURLUPART_FRAGMENT);
    g_autofree char *port = get_url_part(url, CURLUPART_PORT),
                    *default_port = g_strdup_printf("%d", PROTOCOL_DEFAULT_PORT);
    if (user || query)
        return fail(err, "an address must not contain a user, password or query; set the token "
                         "in " PROTOCOL_TOKEN_VARIABLE);
    if (!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https"))
        return fail(err, "'%s' must start with https:// or http://", address);
    if (has_no_scheme && !port)
        curl_url_set(url, CURLUPART_PORT, default_port, 0);
    curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
    peer->url = get_url_part(url, CURLUPART_URL);
    if (g_str_has_suffix(peer->url, "/"))
        peer->url[strlen(peer->url) - 1] = '\0';
    peer->headers = curl_slist_append(NULL, "Content-Type: application/json");
    return !pin || read_pin(peer, pin, err);
}

void http_peer_add_header(HttpPeer *peer, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    peer->headers = curl_slist_append(peer->headers, line);
}

void http_peer_clear(HttpPeer *peer)
{
    g_free(peer->url);
    g_free(peer->pin);
    curl_slist_free_all(peer->headers);
    *peer = (HttpPeer){0};
}
