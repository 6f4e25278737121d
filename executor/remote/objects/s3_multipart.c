#include "executor/remote/objects/s3_multipart.h"

enum { MAX_PART_COUNT = 10000 };

typedef struct {
    S3Client *client;
    const char *key;
    const ObjectBody *body;
    uint64_t part_size;
    char *id;
    GPtrArray *etags; /* by part; NULL until it is uploaded */
} Upload;

static void clear_upload(Upload *upload)
{
    g_free(upload->id);
    g_ptr_array_unref(upload->etags);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Upload, clear_upload)

static uint64_t get_part_size(const Upload *upload, size_t index)
{
    return MIN(upload->part_size, upload->body->size - index * upload->part_size);
}

/* `previous` is the page before, or NULL. */
static json_t *list_uploads(S3Client *client, const char *key_prefix, const json_t *previous, GError **err)
{
    g_autofree char *prefix = g_strconcat(client->prefix, key_prefix, NULL);
    g_auto(HttpCall) call = {.method = "GET"};
    const char *const *query =
        S3_QUERY("key-marker", json_get_string_field(previous, "NextKeyMarker"), "prefix", prefix,
                 "upload-id-marker", json_get_string_field(previous, "NextUploadIdMarker"), "uploads", "");
    return s3_request_document(client, (S3Resource){NULL, query}, &call, "Upload", err);
}

static void read_uploaded_parts(Upload *upload)
{
    g_autofree char *marker = NULL;
    for (guint page_count = 0; page_count < upload->etags->len; page_count++) {
        g_auto(HttpCall) call = {.method = "GET"};
        json_auto_t *page = s3_request_document(
            upload->client,
            (S3Resource){upload->key, S3_QUERY("part-number-marker", marker, "uploadId", upload->id)}, &call,
            "Part", NULL);
        size_t index = 0;
        json_t *part = NULL;
        json_array_foreach(json_object_get(page, "records"), index, part) {
            const char *number_text = json_get_string_field(part, "PartNumber"),
                       *size_text = json_get_string_field(part, "Size");
            guint64 number = 0;
            if (number_text && size_text &&
                g_ascii_string_to_unsigned(number_text, 10, 1, upload->etags->len, &number, NULL) &&
                g_ascii_strtoull(size_text, NULL, 10) == get_part_size(upload, number - 1) &&
                !upload->etags->pdata[number - 1])
                upload->etags->pdata[number - 1] = g_strdup(json_get_string_field(part, "ETag"));
        }
        if (!s3_is_truncated(page))
            return;
        g_free(marker);
        marker = g_strdup(json_get_string_field(page, "NextPartNumberMarker"));
    }
}

/* Best effort, since a policy may forbid listing uploads. */
static bool find_interrupted_upload(Upload *upload)
{
    json_auto_t *page = list_uploads(upload->client, upload->key, NULL, NULL);
    upload->id =
        g_strdup(json_get_string_field(json_array_get(json_object_get(page, "records"), 0), "UploadId"));
    if (upload->id)
        read_uploaded_parts(upload);
    return upload->id;
}

/* `text` is the body of the request. */
static json_t *post_document(const Upload *upload, const char *const *query, const char *text, GError **err)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    ObjectBody body = {.bytes = bytes, .size = strlen(text)};
    g_auto(HttpCall) call = {.method = "POST", .body = &body};
    return s3_request_document(upload->client, (S3Resource){upload->key, query}, &call, NULL, err);
}

static bool create_upload(Upload *upload, GError **err)
{
    json_auto_t *reply = post_document(upload, S3_QUERY("uploads", ""), "", err);
    upload->id = g_strdup(json_get_string_field(reply, "UploadId"));
    return reply &&
           (upload->id || fail_with_code(err, ERROR_SYSTEM, "S3 gave no UploadId for %s", upload->key));
}

static bool upload_part(size_t index, void *user, GError **err)
{
    const Upload *upload = user;
    if (upload->etags->pdata[index])
        return true;
    g_autofree char *number = g_strdup_printf("%zu", index + 1);
    ObjectBody part = {.fd = upload->body->fd, .size = get_part_size(upload, index)};
    g_auto(HttpCall) call = {.method = "PUT", .body = &part, .body_offset = index * upload->part_size};
    ObjectStatus status = s3_send_call(
        upload->client, (S3Resource){upload->key, S3_QUERY("partNumber", number, "uploadId", upload->id)},
        &call, err);
    upload->etags->pdata[index] = status == OBJECT_FOUND ? g_steal_pointer(&call.etag) : NULL;
    return status != OBJECT_FAILED &&
           (upload->etags->pdata[index] ||
            fail_with_code(err, ERROR_SYSTEM, "S3 did not accept part %s of %s", number, upload->key));
}

static bool finish_upload(Upload *upload, GError **err)
{
    if (!for_each_transfer(upload->client->base.state, upload->etags->len, upload_part, upload, err))
        return false;
    g_autoptr(GString) xml =
        g_string_new("<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (guint i = 0; i < upload->etags->len; i++) {
        g_autofree char *etag = g_markup_escape_text(upload->etags->pdata[i], -1);
        g_string_append_printf(xml, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", i + 1, etag);
    }
    g_string_append(xml, "</CompleteMultipartUpload>");
    json_auto_t *reply = post_document(upload, S3_QUERY("uploadId", upload->id), xml->str, err);
    return reply;
}

/* Another client may have continued the same upload, and completed it. */
static bool is_object_complete(const Upload *upload)
{
    ObjectStore *store = &upload->client->base;
    uint64_t size = 0;
    return store->ops->get_size(store, upload->key, &size, NULL) == OBJECT_FOUND &&
           size == upload->body->size;
}

bool s3_upload_in_parts(S3Client *client, const char *key, const ObjectBody *body, GError **err)
{
    uint64_t part_size = MAX(S3_MIN_PART_SIZE, (body->size + MAX_PART_COUNT - 1) / MAX_PART_COUNT);
    for (bool may_resume = true;; may_resume = false) {
        g_auto(Upload) upload = {client, key, body, part_size, NULL, g_ptr_array_new_with_free_func(g_free)};
        g_ptr_array_set_size(upload.etags, (gint)((body->size + part_size - 1) / part_size));
        if (!(may_resume && find_interrupted_upload(&upload)) && !create_upload(&upload, err))
            return false;
        if (finish_upload(&upload, may_resume ? NULL : err))
            return true;
        if (!may_resume || is_object_complete(&upload))
            return may_resume;
    }
}

bool s3_abort_old_uploads(S3Client *client, double end_time, GError **err)
{
    for (json_auto_t *page = NULL; !page || s3_is_truncated(page);) {
        json_auto_t *previous = page;
        if (!(page = list_uploads(client, "cas/", previous, err)))
            return false;
        if (json_equal(page, previous))
            return fail_with_code(err, ERROR_SYSTEM, "S3 repeats a page of its listing of uploads");
        size_t index = 0;
        json_t *record = NULL;
        json_array_foreach(json_object_get(page, "records"), index, record) {
            const char *key = json_get_string_field(record, "Key"),
                       *id = json_get_string_field(record, "UploadId");
            key = key && g_str_has_prefix(key, client->prefix) ? key + strlen(client->prefix) : "";
            g_auto(HttpCall) call = {.method = "DELETE"};
            if (id && object_key_is_valid(key) && s3_get_time_field(record, "Initiated") < end_time &&
                s3_send_call(client, (S3Resource){key, S3_QUERY("uploadId", id)}, &call, err) ==
                    OBJECT_FAILED)
                return false;
        }
    }
    return true;
}
