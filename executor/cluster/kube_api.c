#include "executor/cluster/kube_api.h"

enum { MAX_ATTEMPTS = 4, REQUEST_TIMEOUT_SECONDS = 30, MAX_REPLY_BYTES = 256 << 20, PAGE_ITEM_COUNT = 500 };
/* A Retry-After up to the first limit blocks the call. A longer one defers requests, up to the second. */
enum { MAX_SLEEP_SECONDS = 2, MAX_RETRY_AFTER_SECONDS = 40 };

typedef struct {
    CURLcode code;
    char curl_error[CURL_ERROR_SIZE];
    GString *body;
    json_t *error_status; /* a Kubernetes Status object */
} Reply;

static void reply_clear(Reply *reply)
{
    if (reply->body)
        g_string_free(reply->body, TRUE);
    json_decref(reply->error_status);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)

void kube_api_init(KubeApi *api, KubeAuth *auth)
{
    *api = (KubeApi){.auth = auth,
                     .handle = curl_easy_init(),
                     .headers = curl_slist_append(NULL, "Content-Type: application/json")};
    for (const char *const *header = kube_auth_get_headers(auth); *header; header++)
        api->headers = curl_slist_append(api->headers, *header);
}

void kube_api_clear(KubeApi *api)
{
    curl_easy_cleanup(api->handle);
    curl_slist_free_all(api->headers);
    kube_auth_free(api->auth);
}

static size_t append_reply_chunk(char *data, size_t size, size_t count, void *user)
{
    GString *reply = user;
    return g_string_append_len(reply, data, (gssize)(size * count))->len <= MAX_REPLY_BYTES ? size * count
                                                                                            : 0;
}

void kube_prepare_request(const KubeApi *api, CURL *handle, const char *path, long timeout_seconds,
                          GString *reply)
{
    g_autofree char *url = g_strconcat(kube_auth_get_server_url(api->auth), path, NULL);
    curl_easy_reset(handle);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, api->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "xpflow/" XPFLOW_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, timeout_seconds);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, append_reply_chunk);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, reply);
    kube_auth_configure_request(handle, api->auth);
}

static void perform_request(KubeApi *api, const char *method, const char *path, const char *body,
                            Reply *reply)
{
    CURL *handle = api->handle;
    kube_prepare_request(api, handle, path, REQUEST_TIMEOUT_SECONDS, reply->body = g_string_new(NULL));
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, reply->curl_error);
    if (!json_is_true(json_object_get(kube_auth_get_config(api->auth)->cluster, "disable-compression")))
        curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (body)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body);
    reply->code = curl_easy_perform(handle);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    api->status = 0;
    if (reply->code == CURLE_OK)
        curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &api->status);
    reply->error_status = api->status >= 400 ? json_loads(reply->body->str, 0, NULL) : NULL;
    api->already_exists =
        g_strcmp0(json_get_nested_string(reply->error_status, "reason", NULL), "AlreadyExists") == 0;
}

/* Any other 409 is a race within the server, as when two calls at once are counted against one quota. */
static bool is_retryable(const KubeApi *api, const Reply *reply)
{
    if (reply->code != CURLE_OK)
        return reply->code != CURLE_PEER_FAILED_VERIFICATION && reply->code != CURLE_SSL_CERTPROBLEM &&
               reply->code != CURLE_SSL_CACERT_BADFILE;
    return api->status == 408 || api->status == 429 || api->status >= 500 ||
           (api->status == 409 && !api->already_exists);
}

static void report_request_error(const KubeApi *api, const Reply *reply, GError **err)
{
    const char *message = json_get_nested_string(reply->error_status, "message", NULL);
    message = message ? message : g_strstrip(reply->body->str);
    /* Quota may be released later, and a list whose continue token has expired (410) can be restarted. */
    bool is_transient = is_retryable(api, reply) || api->status == 410 || strstr(message, "exceeded quota") ||
                        strstr(message, "status unknown for quota");
    ErrorCode code = is_transient ? ERROR_TRANSIENT : ERROR_INPUT;
    if (reply->code != CURLE_OK)
        error_set(err, code, "cannot reach Kubernetes at %s: %s",
                  json_get_nested_string(kube_auth_get_config(api->auth)->cluster, "server", NULL),
                  *reply->curl_error ? reply->curl_error : curl_easy_strerror(reply->code));
    else if (api->status == 401)
        error_set(err, code, "Kubernetes does not accept your credentials; log in again");
    else
        error_set(err, code, "Kubernetes returned status %ld: %.500s%s", api->status, message,
                  api->status == 403 && strstr(message, " cannot ")
                      ? "; deploy/rbac.yaml has the permissions that xpflow needs"
                      : "");
}

/* Returns false, without sleeping, after MAX_ATTEMPTS or if Retry-After exceeds MAX_SLEEP_SECONDS. */
static bool sleep_before_retry(KubeApi *api, int attempt_count)
{
    curl_off_t retry_after_seconds = 0;
    curl_easy_getinfo(api->handle, CURLINFO_RETRY_AFTER, &retry_after_seconds);
    api->retry_after_time =
        g_get_monotonic_time() + MIN(retry_after_seconds, MAX_RETRY_AFTER_SECONDS) * G_USEC_PER_SEC;
    if (attempt_count == MAX_ATTEMPTS || retry_after_seconds > MAX_SLEEP_SECONDS)
        return false;
    g_usleep(retry_after_seconds > 0 ? (gulong)retry_after_seconds * G_USEC_PER_SEC
                                     : (gulong)attempt_count * G_USEC_PER_SEC / 4);
    return true;
}

char *kube_send_request(KubeApi *api, const char *method, const char *path, json_t *body, GError **err)
{
    g_autofree char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_decref(body);
    api->status = 0;
    api->already_exists = false;
    if (g_get_monotonic_time() < api->retry_after_time) {
        error_set(err, ERROR_TRANSIENT, "Kubernetes is rate limiting requests (Retry-After)");
        return NULL;
    }
    for (int attempt_count = 1, unauthorized_count = 0;
         kube_auth_refresh_credential(api->auth, api->status == 401, err); attempt_count++) {
        g_auto(Reply) reply = {0};
        perform_request(api, method, path, text, &reply);
        if (api->status / 100 == 2)
            return g_string_free(g_steal_pointer(&reply.body), FALSE);
        if (api->status == 401 && unauthorized_count++ == 0) {
            attempt_count--;
        } else if (!is_retryable(api, &reply) || !sleep_before_retry(api, attempt_count)) {
            report_request_error(api, &reply, err);
            break;
        }
    }
    return NULL;
}

json_t *kube_list_objects(KubeApi *api, const char *path, GError **err)
{
    json_auto_t *items = json_array();
    for (g_autofree char *continue_query = g_strdup("");;) {
        g_autofree char *page_path =
            g_strdup_printf("%s&limit=%d&continue=%s", path, PAGE_ITEM_COUNT, continue_query);
        g_autofree char *reply = kube_send_request(api, "GET", page_path, NULL, err);
        json_auto_t *page = reply ? json_loads(reply, 0, NULL) : NULL;
        if (!json_object_get(page, "items")) {
            if (reply)
                error_set(err, ERROR_TRANSIENT, "the Kubernetes response is not a list: %.100s", reply);
            return NULL;
        }
        json_array_extend(items, json_object_get(page, "items"));
        const char *continue_token = json_get_nested_string(page, "metadata", "continue", NULL);
        if (!continue_token || !*continue_token) {
            json_object_set(page, "items", items);
            return json_incref(page);
        }
        g_free(continue_query);
        continue_query = g_uri_escape_string(continue_token, NULL, FALSE);
    }
}
