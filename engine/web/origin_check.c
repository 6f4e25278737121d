#include "engine/web/origin_check.h"

#include <arpa/inet.h>
#include <string.h>

/* The port is ignored, because `ssh -L` changes it. */
static bool is_allowed_host(const HttpListener *listener, const char *header)
{
    bool is_bracketed = header[0] == '[';
    g_autofree char *name = g_strndup(header, is_bracketed ? strcspn(header, "]") + 1 : strcspn(header, ":"));
    g_autofree char *unbracketed_name = g_strndup(header + is_bracketed, strcspn(header + is_bracketed, "]"));
    struct in_addr ipv4_address;
    struct in6_addr ipv6_address;
    if (inet_pton(AF_INET, name, &ipv4_address) == 1)
        return !listener->is_loopback || ntohl(ipv4_address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (is_bracketed && inet_pton(AF_INET6, unbracketed_name, &ipv6_address) == 1)
        return !listener->is_loopback || IN6_IS_ADDR_LOOPBACK(&ipv6_address);
    return g_ascii_strcasecmp(name, "localhost") == 0 || g_ascii_strcasecmp(name, listener->host) == 0;
}

bool origin_check_validate_request(const HttpListener *listener, struct MHD_Connection *connection,
                                   GError **err)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    const char *origin = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ORIGIN);
    if (!host || !is_allowed_host(listener, host))
        return fail(
            err, "the Host header '%s' does not match this server; use the link that `xpflow serve` printed",
            host ? host : "");
    g_autofree char *expected_origin = g_strconcat("http://", host, NULL);
    return !origin || g_ascii_strcasecmp(origin, expected_origin) == 0 ||
           fail(err, "cross-origin requests from '%s' are not allowed", origin);
}
