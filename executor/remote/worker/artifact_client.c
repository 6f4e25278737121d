#include "executor/remote/worker/artifact_client.h"

#include "support/files.h"

#include <curl/curl.h>

enum { PROBE_TIMEOUT_SECONDS = 5, QUERY_INTERVAL_US = 100 * 1000, MAX_NOTICE_LENGTH = 500 };

/* A package manager retries for minutes where a firewall drops packets, so the server is probed first. The
 * tool may have credentials that this request lacks. */
static bool can_download(void *user G_GNUC_UNUSED, const char *url)
{
    CURL *handle = curl_easy_init();
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)PROBE_TIMEOUT_SECONDS);
    long status = 0;
    bool has_reply = g_str_has_prefix(url, "http") && curl_easy_perform(handle) == CURLE_OK;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(handle);
    return has_reply && (status < 400 || status == 401);
}

static GBytes *send_queries(const ArtifactClient *client, char tag, char *const *paths, guint count,
                            GError **err)
{
    GByteArray *list = g_byte_array_new();
    for (guint i = 0; i < count; i++)
        entries_append(list, &(Entry){tag, {.kind = CONTENT_MISSING}, paths[i]});
    g_autoptr(GBytes) queries = g_byte_array_free_to_bytes(list);
    return client->coordinator.send_queries(client->coordinator.user, queries, err);
}

static void report_notice(void *user, const char *message)
{
    g_autofree char *shortened = g_strndup(message, MAX_NOTICE_LENGTH);
    g_autofree char *escaped = g_uri_escape_string(shortened, NULL, FALSE);
    g_bytes_unref(send_queries(user, QUERY_NOTICE, &escaped, 1, NULL));
}

/* Appends to `contents` the artifacts up to the first that the coordinator is still preparing. */
static bool query_artifacts(const ArtifactClient *client, const GPtrArray *names, GArray *contents,
                            GError **err)
{
    g_autoptr(GBytes) responses = send_queries(
        client, QUERY_ARTIFACT, (char *const *)names->pdata + contents->len, names->len - contents->len, err);
    EntryReader reader = entry_reader_open(responses);
    for (Entry entry; responses && contents->len < names->len;) {
        if (!entry_reader_next(&reader, &entry))
            return fail_with_code(err, ERROR_SYSTEM, "the coordinator's response lacks an artifact");
        if (entry.content.kind == CONTENT_OTHER)
            break;
        if (!file_digest_is_file(&entry.content)) {
            g_autofree char *message = g_uri_unescape_string(entry.path, NULL);
            return fail_with_code(err, ERROR_TASK, "the coordinator cannot provide what the worker lacks: %s",
                                  message ? message : entry.path);
        }
        g_array_append_val(contents, entry.content);
    }
    return responses;
}

static bool fetch_artifacts(void *user, const GPtrArray *names, const GPtrArray *destinations, GError **err)
{
    const ArtifactClient *client = user;
    g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    while (contents->len < names->len) {
        if (!query_artifacts(client, names, contents, err))
            return false;
        if (contents->len < names->len)
            g_usleep(QUERY_INTERVAL_US);
    }
    if (!client->coordinator.fetch_blobs(client->coordinator.user, contents, err))
        return false;
    for (guint i = 0; i < contents->len; i++)
        if (!files_create_parent_directory(destinations->pdata[i], err) ||
            !files_remove(destinations->pdata[i], err) ||
            !store_extract_content(client->store, &g_array_index(contents, FileDigest, i),
                                   destinations->pdata[i], err))
            return false;
    return true;
}

void artifact_client_init(ArtifactClient *client, const CoordinatorClient *coordinator, const Store *store)
{
    *client = (ArtifactClient){{can_download, fetch_artifacts, report_notice, client}, *coordinator, store};
}
