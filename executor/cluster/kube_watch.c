#include "executor/cluster/kube_watch.h"

#include "support/units.h"

/* A watch is renewed every WATCH_SECONDS, so that a silently dropped connection is detected. */
enum { WATCH_SECONDS = 45, TIMEOUT_MARGIN_SECONDS = 10 };
/* The minimum interval between two watch requests, which doubles after each failure. */
static const double MIN_BACKOFF_SECONDS = 0.5, MAX_BACKOFF_SECONDS = 8;

struct KubeWatch {
    KubeApi *api;
    char *path;
    json_t *objects;
    char *version; /* resourceVersion of `objects`; NULL if a relist is required */
    CURLM *multi;
    CURL *stream;
    bool is_open;
    GString *buffer;
    gint64 start_time;
    double backoff_seconds;
};

KubeWatch *kube_watch_new(KubeApi *api, const char *path)
{
    KubeWatch *watch = g_new(KubeWatch, 1);
    *watch = (KubeWatch){.api = api,
                         .path = g_strdup(path),
                         .objects = json_object(),
                         .multi = curl_multi_init(),
                         .stream = curl_easy_init(),
                         .buffer = g_string_new(NULL)};
    return watch;
}

void kube_watch_free(KubeWatch *watch)
{
    if (!watch)
        return;
    curl_multi_remove_handle(watch->multi, watch->stream);
    curl_easy_cleanup(watch->stream);
    curl_multi_cleanup(watch->multi);
    g_string_free(watch->buffer, TRUE);
    json_decref(watch->objects);
    g_free(watch->version);
    g_free(watch->path);
    g_free(watch);
}

static void record_resource_version(KubeWatch *watch, const json_t *object)
{
    const char *version = json_get_nested_string(object, "metadata", "resourceVersion", NULL);
    g_free(watch->version);
    watch->version = version ? g_uri_escape_string(version, NULL, FALSE) : NULL;
}

static bool relist_objects(KubeWatch *watch, GError **err)
{
    json_auto_t *list = kube_list_objects(watch->api, watch->path, err);
    if (!list)
        return false;
    json_object_clear(watch->objects);
    size_t i = 0;
    json_t *object = NULL;
    json_array_foreach(json_object_get(list, "items"), i, object) {
        json_object_set(watch->objects, json_get_nested_string(object, "metadata", "name", NULL), object);
    }
    record_resource_version(watch, list);
    return true;
}

static void open_stream(KubeWatch *watch)
{
    g_autofree char *path =
        g_strdup_printf("%s&watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
                        watch->path, WATCH_SECONDS, watch->version ? watch->version : "");
    kube_prepare_request(watch->api, watch->stream, path, WATCH_SECONDS + TIMEOUT_MARGIN_SECONDS,
                         g_string_truncate(watch->buffer, 0));
    curl_multi_add_handle(watch->multi, watch->stream);
    watch->is_open = true;
    watch->start_time = g_get_monotonic_time();
}

/* False for an ERROR event, such as 410 for an expired version, and for a malformed `line`. */
static bool apply_event(KubeWatch *watch, const char *line, size_t length)
{
    json_auto_t *event = json_loadb(line, length, 0, NULL);
    json_t *object = json_object_get(event, "object");
    const char *type = json_get_nested_string(event, "type", NULL),
               *name = json_get_nested_string(object, "metadata", "name", NULL);
    if (!type || g_str_equal(type, "ERROR"))
        return false;
    if (g_str_equal(type, "DELETED"))
        json_object_del(watch->objects, name);
    else if (!g_str_equal(type, "BOOKMARK"))
        json_object_set(watch->objects, name, object);
    record_resource_version(watch, object);
    return true;
}

static bool apply_buffered_events(KubeWatch *watch)
{
    const char *start = watch->buffer->str;
    for (const char *end; (end = strchr(start, '\n')); start = end + 1)
        if (!apply_event(watch, start, (size_t)(end - start)))
            return false;
    g_string_erase(watch->buffer, 0, start - watch->buffer->str);
    return true;
}

static void read_stream(KubeWatch *watch)
{
    int running = 0, queued_count = 0;
    for (size_t previous_length = SIZE_MAX; previous_length != watch->buffer->len;) {
        previous_length = watch->buffer->len;
        curl_multi_perform(watch->multi, &running);
    }
    bool is_valid = apply_buffered_events(watch);
    if (is_valid && running)
        return;
    const CURLMsg *end = curl_multi_info_read(watch->multi, &queued_count);
    long status = 0;
    curl_easy_getinfo(watch->stream, CURLINFO_RESPONSE_CODE, &status);
    is_valid = is_valid && end && end->data.result == CURLE_OK && status == 200;
    curl_multi_remove_handle(watch->multi, watch->stream);
    watch->is_open = false;
    watch->backoff_seconds =
        is_valid ? MIN_BACKOFF_SECONDS
                 : CLAMP(2 * watch->backoff_seconds, MIN_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS);
    if (!is_valid)
        g_clear_pointer(&watch->version, g_free);
}

json_t *kube_watch_poll_objects(KubeWatch *watch, GError **err)
{
    if (!kube_auth_refresh_credential(watch->api->auth, false, err))
        return NULL;
    if (!watch->is_open && get_seconds_since(watch->start_time) >= watch->backoff_seconds) {
        if (!watch->version && !relist_objects(watch, err))
            return NULL;
        open_stream(watch);
    }
    if (watch->is_open)
        read_stream(watch);
    return watch->objects;
}
