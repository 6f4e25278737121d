#include "tasks/io/download.h"

#include "support/install_path.h"
#include "tasks/io/output.h"

#include <curl/curl.h>
#include <errno.h>

enum {
    MAX_REDIRECTS = 10,
    CONNECT_TIMEOUT_SECONDS = 30,
    STALL_TIMEOUT_SECONDS = 60,
    STALL_BYTES_PER_SECOND = 100
};

typedef struct {
    Fd fd;
    GChecksum *checksum;
    int64_t remaining_bytes;
    int write_errno; /* errno of a failed write */
} Sink;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

bool download_check_url(const char *url, GError **err)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(uri)))
        return fail(err,
                    "the URL must start with http:// or https:// and a host; a local file needs no fetching");
    return true;
}

char *download_redact_url(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    return g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY | G_URI_HIDE_FRAGMENT);
}

static size_t on_response_data(char *bytes, size_t size, size_t count, void *data)
{
    Sink *sink = data;
    size *= count;
    if ((sink->remaining_bytes -= (int64_t)size) < 0)
        return 0;
    if (!fd_write_all(sink->fd, bytes, size)) {
        sink->write_errno = errno;
        return 0;
    }
    g_checksum_update(sink->checksum, (const guchar *)bytes, (gssize)size);
    return size;
}

static void configure_transfer(CURL *curl, const char *url, Sink *sink, char *error_buffer)
{
    /* An HTTPS download must not redirect to HTTP. */
    bool is_https = g_str_equal(g_uri_peek_scheme(url), "https");
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, is_https ? "https" : "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTPS | (is_https ? 0 : CURLPROTO_HTTP)));
#endif
    if (get_ca_bundle_path())
        curl_easy_setopt(curl, CURLOPT_CAINFO, get_ca_bundle_path());
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "xpflow/" XPFLOW_VERSION);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_PER_SECOND);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)sink->remaining_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_response_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, sink);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_buffer);
}

static bool perform_transfer(const char *url, Sink *sink, GError **err)
{
    char error_buffer[CURL_ERROR_SIZE] = "";
    int64_t limit = sink->remaining_bytes;
    g_autoptr(CURL) curl = curl_easy_init();
    configure_transfer(curl, url, sink, error_buffer);
    CURLcode code = curl_easy_perform(curl);
    errno = sink->write_errno;
    if (sink->write_errno)
        return fail_errno(err, "cannot save the download");
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK && status / 100 == 2)
        return true;
    g_autofree char *redacted_url = download_redact_url(url);
    if (code == CURLE_FILESIZE_EXCEEDED || sink->remaining_bytes < 0)
        return fail(err, "%s is larger than the limit of %" G_GINT64_FORMAT " MiB", redacted_url,
                    limit >> 20);
    if (code == CURLE_OK)
        return fail(err, "cannot fetch %s: the server returned HTTP status %ld and no file", redacted_url,
                    status);
    bool is_client_error = status >= 400 && status < 500 && status != 408 && status != 429;
    bool is_permanent = is_client_error || code == CURLE_UNSUPPORTED_PROTOCOL ||
                        code == CURLE_TOO_MANY_REDIRECTS || code == CURLE_URL_MALFORMAT;
    return fail_with_code(err, is_permanent ? ERROR_INPUT : ERROR_TRANSIENT, "cannot fetch %s: %s",
                          redacted_url, *error_buffer ? error_buffer : curl_easy_strerror(code));
}

char *download_file(const char *url, const char *path, int64_t max_bytes, GError **err)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_auto(Fd) fd = output_create(path, err);
    if (fd < 0 || !perform_transfer(url, &(Sink){fd, checksum, max_bytes, 0}, err) ||
        !output_close(&fd, path, err))
        return NULL;
    return g_strdup(g_checksum_get_string(checksum));
}
