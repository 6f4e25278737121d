#include "executor/remote/client/blob_download.h"

struct BlobDownload {
    Store *store;
    bool is_durable;
    unsigned written_count;
    GArray *pending;       /* FileDigests */
    GArray *large_digests; /* to fetch one at a time, the last first */
    Digest first_requested;
    BlobWriter *writer; /* of the large blob that has been requested */
    BlobUrlPath url_path;
};

BlobDownload *blob_download_new(Store *store, GArray *contents, bool is_durable)
{
    BlobDownload *download = g_new(BlobDownload, 1);
    *download = (BlobDownload){
        .store = store, .is_durable = is_durable, .pending = contents, .large_digests = digest_array_new()};
    return download;
}

void blob_download_free(BlobDownload *download)
{
    if (!download)
        return;
    g_array_unref(download->pending);
    g_array_unref(download->large_digests);
    blob_writer_free(download->writer);
    g_free(download);
}

static TransferStatus propagate_error(GError *error, GError **err)
{
    TransferStatus status = !error                       ? TRANSFER_OK
                            : error->code == ERROR_INPUT ? TRANSFER_PEER_INVALID
                                                         : TRANSFER_FAILED;
    if (error)
        g_propagate_error(err, error);
    return status;
}

/* After the first few blobs, the rest are flushed together at the end. */
static bool commit_blob(BlobDownload *download, BlobWriter *writer, GError **err)
{
    return blob_writer_commit(
        writer, download->is_durable && ++download->written_count <= STORE_MAX_INDIVIDUAL_SYNCS, err);
}

static bool store_small_blob(void *user, const Digest *digest, GBytes *bytes, GError **err)
{
    BlobDownload *download = user;
    if (store_has_blob(download->store, digest) && store_verify_blob(download->store, digest, NULL))
        return true;
    g_autoptr(BlobWriter) writer = blob_writer_new(download->store, digest, MASK_OWNER_ONLY);
    blob_writer_write(writer, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return commit_blob(download, writer, err);
}

TransferStatus blob_download_store_inline(BlobDownload *download, const json_t *message, GError **err)
{
    GError *error = NULL;
    blobs_read_json(message, store_small_blob, download, &error);
    return propagate_error(error, err);
}

/* Removes from `pending` what is in the store, and lists some of the rest. */
static bool find_missing_digests(BlobDownload *download, GArray *missing, GError **err)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    for (guint i = 0; i < download->pending->len && missing->len < PROTOCOL_MAX_DIGESTS;) {
        FileDigest content = g_array_index(download->pending, FileDigest, i);
        if (!store_has_blob(download->store, &content.digest)) {
            if (g_hash_table_add(listed, g_memdup2(&content.digest, sizeof(Digest))))
                g_array_append_val(missing, content.digest);
            i++;
            continue;
        }
        if (content.kind == CONTENT_DIRECTORY &&
            !blobs_list_tree_files(download->store, &content.digest, download->pending, err))
            return false;
        g_array_remove_index_fast(download->pending, i);
    }
    return true;
}

static void write_chunk(void *writer, const void *data, size_t size)
{
    blob_writer_write(writer, data, size);
}

TransferStatus blob_download_next_request(BlobDownload *download, HttpRequest *request, GError **err)
{
    if (download->large_digests->len > 0) {
        const Digest *digest =
            &g_array_index(download->large_digests, Digest, download->large_digests->len - 1);
        blob_writer_free(download->writer);
        download->writer = blob_writer_new(download->store, digest, MASK_OWNER_ONLY);
        download->url_path = build_blob_url_path(digest);
        *request = (HttpRequest){.method = "GET",
                                 .path = download->url_path.text,
                                 .write_body = write_chunk,
                                 .body_writer = download->writer};
        return TRANSFER_OK;
    }
    g_autoptr(GArray) missing = digest_array_new();
    GError *error = NULL;
    if (!find_missing_digests(download, missing, &error) ||
        (missing->len == 0 && download->written_count > STORE_MAX_INDIVIDUAL_SYNCS &&
         !store_sync_blobs(download->store, &error)))
        return propagate_error(error, err);
    if (missing->len == 0)
        return TRANSFER_COMPLETE;
    GString *json = g_string_new("{");
    protocol_write_digests(json, "digests", missing);
    download->first_requested = g_array_index(missing, Digest, 0);
    *request = (HttpRequest){
        .method = "POST", .path = PROTOCOL_PREFIX "/fetch", .body = g_string_append_c(json, '}')};
    return TRANSFER_OK;
}

TransferStatus blob_download_handle_reply(BlobDownload *download, const HttpReply *reply,
                                          const json_t *message, GError **err)
{
    g_autoptr(BlobWriter) writer = g_steal_pointer(&download->writer);
    GError *error = NULL;
    if (reply->error) {
        error_set(err, ERROR_TRANSIENT, "%s", reply->error);
        return TRANSFER_PEER_FAILED;
    }
    if (writer) {
        download->large_digests->len--;
        commit_blob(download, writer, &error);
    } else if (blobs_read_json(message, store_small_blob, download, &error) &&
               protocol_read_digests(message, "large", download->large_digests, &error) &&
               download->large_digests->len == 0 &&
               !store_has_blob(download->store, &download->first_requested)) {
        error_set(&error, ERROR_INPUT, "the requested blob %s is missing from the reply",
                  digest_format_hex(&download->first_requested).text);
    }
    return propagate_error(error, err);
}
