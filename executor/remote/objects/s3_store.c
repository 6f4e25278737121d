/* s3_store.c: objects under a prefix of an S3 bucket. */
#include "executor/remote/objects/s3_multipart.h"

ObjectStoreOpener s3_store_open;
UrlDownloader s3_download_url;

static ObjectStatus get_object(ObjectStore *store, const char *key, const ObjectSink *sink, GError **err)
{
    g_auto(HttpCall) call = {.method = "GET", .sink = sink};
    return s3_send_call((S3Client *)store, (S3Resource){.key = key}, &call, err);
}

static ObjectStatus get_size(ObjectStore *store, const char *key, uint64_t *size, GError **err)
{
    g_auto(HttpCall) call = {.method = "HEAD"};
    ObjectStatus status = s3_send_call((S3Client *)store, (S3Resource){.key = key}, &call, err);
    *size = call.content_length;
    return status;
}

static bool put_object(ObjectStore *store, const char *key, const ObjectBody *body, GError **err)
{
    if (body->digest && !body->bytes && body->size > S3_MIN_PART_SIZE)
        return s3_upload_in_parts((S3Client *)store, key, body, err);
    g_auto(HttpCall) call = {.method = "PUT", .body = body};
    ObjectStatus status = s3_send_call((S3Client *)store, (S3Resource){.key = key}, &call, err);
    return status == OBJECT_MISSING ? fail_with_code(err, ERROR_SYSTEM, "%s", call.error)
                                    : status == OBJECT_FOUND;
}

static void visit_listed_objects(const S3Client *client, const json_t *page, ObjectCallback *callback,
                                 void *user)
{
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach(json_object_get(page, "records"), index, record) {
        const char *key = json_get_string_field(record, "Key"), *size = json_get_string_field(record, "Size");
        key = key && g_str_has_prefix(key, client->prefix) ? key + strlen(client->prefix) : "";
        if (size && object_key_is_valid(key))
            callback(&(ObjectInfo){key, g_ascii_strtoull(size, NULL, 10),
                                   s3_get_time_field(record, "LastModified")},
                     user);
    }
}

static bool list_objects(ObjectStore *store, const char *prefix, ObjectCallback *callback, void *user,
                         GError **err)
{
    S3Client *client = (S3Client *)store;
    g_autofree char *full_prefix = g_strconcat(client->prefix, prefix, NULL), *token = NULL;
    for (;;) {
        g_auto(HttpCall) call = {.method = "GET"};
        const char *const *query =
            S3_QUERY("continuation-token", token, "list-type", "2", "prefix", full_prefix);
        json_auto_t *page = s3_request_document(client, (S3Resource){NULL, query}, &call, "Contents", err);
        visit_listed_objects(client, page, callback, user);
        if (!s3_is_truncated(page))
            return page;
        const char *next_token = json_get_string_field(page, "NextContinuationToken");
        if (!next_token || g_strcmp0(next_token, token) == 0)
            return fail_with_code(err, ERROR_SYSTEM, "the S3 listing of %s has no new continuation token",
                                  full_prefix);
        g_free(token);
        token = g_strdup(next_token);
    }
}

static bool delete_object(ObjectStore *store, const char *key, GError **err)
{
    g_auto(HttpCall) call = {.method = "DELETE"};
    return s3_send_call((S3Client *)store, (S3Resource){.key = key}, &call, err) != OBJECT_FAILED;
}

static bool delete_partial_uploads(ObjectStore *store, double end_time, GError **err)
{
    return s3_abort_old_uploads((S3Client *)store, end_time, err);
}

static void destroy_store(ObjectStore *store)
{
    s3_client_clear((S3Client *)store);
    g_free(store);
}

ObjectStore *s3_store_open(const char *url, TransferState *state, GError **err)
{
    static const ObjectStoreOps ops = {
        get_object, get_size, put_object, list_objects, delete_object, delete_partial_uploads, destroy_store};
    S3Client *client = g_new0(S3Client, 1);
    client->base.ops = &ops;
    g_autoptr(ObjectStore) store = &client->base;
    return s3_client_init(client, url, state, err) ? g_steal_pointer(&store) : NULL;
}

ObjectStatus s3_download_url(const char *url, TransferState *state, const ObjectSink *sink, GError **err)
{
    g_auto(S3Client) client = {0};
    if (!s3_client_init(&client, url, state, err))
        return OBJECT_FAILED;
    if (!*client.config.path || g_str_has_suffix(url, "/")) {
        error_set(err, ERROR_INPUT, "an S3 input must name one object, as in s3://BUCKET/KEY");
        return OBJECT_FAILED;
    }
    client.prefix[0] = '\0';
    return get_object(&client.base, client.config.path, sink, err);
}
