#include "tasks/filtering/documents/request.h"

#include "support/install_path.h"
#include "support/units.h"

#include <curl/curl.h>

typedef struct {
    const RequestLimits *limits;
    Response *response;
    bool is_blocked, is_too_large;
} Transfer;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

void response_free(Response *response)
{
    if (!response)
        return;
    g_free(response->url);
    g_free(response->content_type);
    g_free(response->location);
    g_string_free(response->body, TRUE);
    g_free(response);
}

/* Checking the resolved address instead of the host name prevents bypasses by DNS rebinding or alternative
 * address notations. */
static curl_socket_t open_socket(void *data, curlsocktype purpose G_GNUC_UNUSED,
                                 struct curl_sockaddr *address)
{
    Transfer *transfer = data;
    AddressScope scope = address_get_scope(&address->addr);
    if (scope > transfer->limits->max_scope) {
        transfer->is_blocked = true;
        return CURL_SOCKET_BAD;
    }
    /* libcurl connects to a host's addresses in parallel. If their scopes differ, the response gets the least
     * privileged scope. */
    transfer->response->scope = MIN(transfer->response->scope, scope);
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t on_response_data(char *bytes, size_t size, size_t count, void *data)
{
    Transfer *transfer = data;
    size_t remaining_bytes = transfer->limits->max_bytes - transfer->response->body->len;
    g_string_append_len(transfer->response->body, bytes, (gssize)MIN(remaining_bytes, size * count));
    transfer->is_too_large = size * count > remaining_bytes;
    return transfer->is_too_large ? 0 : size * count;
}

static CURLcode perform_request(CURL *curl, Transfer *transfer, long timeout_ms)
{
    if (get_ca_bundle_path())
        curl_easy_setopt(curl, CURLOPT_CAINFO, get_ca_bundle_path());
    curl_easy_setopt(curl, CURLOPT_URL, transfer->response->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "xpflow/" XPFLOW_VERSION);
    /* A proxy would connect to addresses that open_socket() cannot check. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_response_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    return curl_easy_perform(curl);
}

static bool check_transfer_result(const Transfer *transfer, CURLcode code, GError **err)
{
    if (code == CURLE_OK || (transfer->is_too_large && transfer->limits->allows_truncation))
        return true;
    if (transfer->is_too_large) {
        g_autofree char *limit = format_size(transfer->limits->max_bytes);
        return fail(err, "the response is larger than the limit of %s", limit);
    }
    if (transfer->is_blocked && code == CURLE_COULDNT_CONNECT)
        return fail(err, "the host has a private address, which is blocked for external links and redirects");
    return fail_with_code(err, ERROR_TRANSIENT, "%s",
                          code == CURLE_OPERATION_TIMEDOUT ? "the request timed out"
                                                           : curl_easy_strerror(code));
}

Response *request_send_get(const char *url, const RequestLimits *limits, GError **err)
{
    g_autoptr(Response) response = g_new(Response, 1);
    *response = (Response){.url = g_strdup(url), .body = g_string_new(NULL), .scope = limits->max_scope};
    Transfer transfer = {.limits = limits, .response = response};
    /* A new handle prevents reuse of a connection that was opened with another `max_scope`. */
    g_autoptr(CURL) curl = curl_easy_init();
    long timeout_ms = (long)((limits->deadline - g_get_monotonic_time()) / 1000);
    if (!check_transfer_result(
            &transfer,
            timeout_ms > 0 ? perform_request(curl, &transfer, timeout_ms) : CURLE_OPERATION_TIMEDOUT, err))
        return NULL;
    const char *type = NULL, *location = NULL;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    response->content_type = type ? g_ascii_strdown(type, -1) : NULL;
    response->location = g_strdup(location);
    return g_steal_pointer(&response);
}
