#include "executor/remote/http_server.h"

#include "executor/cas/digest.h"
#include "support/files.h"
#include "support/json_writer.h"
#include "support/vformat.h"

#include <netdb.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <sys/random.h>

static bool split_address(const char *address, char **host, guint64 *port, GError **err)
{
    const char *colon = strrchr(address, ':'), *bracket = address[0] == '[' ? strchr(address, ']') : NULL;
    bool is_port_only = *address && strspn(address, "0123456789") == strlen(address);
    if (bracket ? colon < bracket : colon != strchr(address, ':'))
        colon = NULL; /* it belongs to an IPv6 address */
    *host = is_port_only ? g_strdup("")
            : bracket    ? g_strndup(address + 1, (gsize)(bracket - address - 1))
                         : g_strndup(address, colon ? (gsize)(colon - address) : strlen(address));
    const char *number = is_port_only ? address : colon ? colon + 1 : NULL;
    if (strchr(address, '/') ||
        (number && !g_ascii_string_to_unsigned(number, 10, 0, UINT16_MAX, port, NULL)))
        return fail(err, "cannot listen on '%s': write HOST:PORT, with a port from 0 to 65535", address);
    return true;
}

static int open_listening_socket(const struct addrinfo *address_info)
{
    int fd = socket(address_info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 &&
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
         bind(fd, address_info->ai_addr, address_info->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0))
        fd_clear(&fd);
    return fd;
}

static void read_bound_address(HttpListener *listener, const char *host)
{
    union {
        struct sockaddr generic;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } bound = {.ipv6 = {0}};
    getsockname(listener->socket, &bound.generic, &(socklen_t){sizeof bound});
    bool is_ipv6 = bound.generic.sa_family == AF_INET6;
    listener->port = ntohs(is_ipv6 ? bound.ipv6.sin6_port : bound.ipv4.sin_port);
    listener->is_loopback = is_ipv6 ? IN6_IS_ADDR_LOOPBACK(&bound.ipv6.sin6_addr)
                                    : ntohl(bound.ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    listener->is_wildcard =
        is_ipv6 ? IN6_IS_ADDR_UNSPECIFIED(&bound.ipv6.sin6_addr) : bound.ipv4.sin_addr.s_addr == 0;
    bool bracketed = !listener->is_wildcard && strchr(host, ':');
    g_snprintf(listener->host, sizeof listener->host, bracketed ? "[%s]" : "%s",
               listener->is_wildcard ? g_get_host_name() : host);
}

bool http_open_listener(HttpListener *listener, const char *address, uint16_t default_port, GError **err)
{
    g_autofree char *parsed_host = NULL;
    guint64 port = default_port;
    if (!split_address(address ? address : "", &parsed_host, &port, err))
        return false;
    const char *host = *parsed_host ? parsed_host : "127.0.0.1";
    g_autofree char *service = g_strdup_printf("%u", (unsigned)port);
    struct addrinfo *addresses = NULL;
    int lookup_error = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (lookup_error)
        return fail(err, "cannot listen on '%s': %s", host, gai_strerror(lookup_error));
    listener->socket = -1;
    for (const struct addrinfo *address_info = addresses; address_info && listener->socket < 0;
         address_info = address_info->ai_next)
        listener->socket = open_listening_socket(address_info);
    if (listener->socket < 0)
        error_set_errno(err, ERROR_INPUT, "cannot listen on %s, port %s", host, service);
    else
        read_bound_address(listener, host);
    freeaddrinfo(addresses);
    return listener->socket >= 0;
}

char *http_token_new(void)
{
    Digest random;
    if (getentropy(&random, sizeof random) != 0)
        g_error("getentropy() failed to return random bytes");
    return g_strndup(digest_format_hex(&random).text, DIGEST_HEX_LENGTH / 2);
}

bool http_is_token_valid(const char *token, const char *candidate)
{
    if (!candidate)
        return false;
    /* Comparing digests also hides the token's length. */
    Digest expected = compute_digest(token, strlen(token)),
           actual = compute_digest(candidate, strlen(candidate));
    return CRYPTO_memcmp(&expected, &actual, sizeof actual) == 0;
}

const char *http_get_bearer_token(struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *header =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    return header && g_ascii_strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme)
                                                                              : NULL;
}

struct MHD_Response *http_create_response(const char *type, const void *data, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)data, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return response;
}

enum MHD_Result http_send_response(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response)
{
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

enum MHD_Result http_send_json(struct MHD_Connection *connection, unsigned status, json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        return http_send_error(connection, MHD_HTTP_INTERNAL_SERVER_ERROR,
                               "cannot serialize the reply as JSON");
    return http_send_response(connection, status,
                              http_create_response("application/json", text, strlen(text)));
}

enum MHD_Result http_send_error(struct MHD_Connection *connection, unsigned status, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_autoptr(GString) json = g_string_new("{");
    json_append_string_member(json, "error", text);
    g_string_append(json, "}\n");
    return http_send_response(connection, status,
                              http_create_response("application/json", json->str, json->len));
}
