#include "executor/remote/client/blob_upload.h"

#include "executor/cas/file_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/json_writer.h"

#include <fcntl.h>

enum { MAX_INLINE_BYTES = 2048, MAX_INLINE_FILES = 16 };

struct UploadRegistry {
    GMutex lock;
    GHashTable *blobs; /* a Digest, to 0 while it is being sent and then to `completed_count` at its end */
    guint completed_count;
};

/* Where a blob can be read, apart from the store. Both may be NULL. */
typedef struct {
    Digest digest;
    char *path;
    GBytes *tree;
} BlobSource;

struct BlobUpload {
    UploadSources inputs;
    UploadRegistry *registry;
    GHashTable *sources; /* a set of BlobSource, by digest */

    /* For one batch. */
    GArray *missing_digests; /* NULL once the small ones have been sent */
    GArray *large_digests;   /* to send one at a time, the last first */
    guint completed_count;
    const BlobSource *claimed; /* the large blob that is being sent, or NULL */
    bool has_progress;
    BlobUrlPath url_path;
};

UploadRegistry *upload_registry_new(void)
{
    UploadRegistry *registry = g_new0(UploadRegistry, 1);
    registry->blobs = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    return registry;
}

void upload_registry_free(UploadRegistry *registry)
{
    g_hash_table_unref(registry->blobs);
    g_free(registry);
}

guint upload_registry_get_completed_count(UploadRegistry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    return registry->completed_count;
}

/* False if another upload is sending the blob, or has sent it since the peer listed it as missing. */
static bool claim_blob(const BlobUpload *upload, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&upload->registry->lock);
    gpointer count = NULL;
    if (g_hash_table_lookup_extended(upload->registry->blobs, digest, NULL, &count) &&
        (!count || GPOINTER_TO_UINT(count) > upload->completed_count))
        return false;
    g_hash_table_insert(upload->registry->blobs, g_memdup2(digest, sizeof *digest), NULL);
    return true;
}

static void release_claim(BlobUpload *upload, bool is_sent)
{
    UploadRegistry *registry = upload->registry;
    const BlobSource *source = g_steal_pointer(&upload->claimed);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    if (source && is_sent)
        g_hash_table_insert(registry->blobs, g_memdup2(&source->digest, sizeof(Digest)),
                            GUINT_TO_POINTER(++registry->completed_count));
    else if (source)
        g_hash_table_remove(registry->blobs, &source->digest);
}

static void free_source(gpointer data)
{
    BlobSource *source = data;
    g_free(source->path);
    g_bytes_unref(source->tree);
    g_free(source);
}

static void add_source(BlobUpload *upload, BlobSource source)
{
    g_hash_table_add(upload->sources, g_memdup2(&source, sizeof source));
}

static void add_file_sources(BlobUpload *upload, const ActionFile *file)
{
    const ExecutorContext *context = upload->inputs.context;
    GBytes *tree = NULL;
    if (file->content.kind == CONTENT_DIRECTORY)
        tree = store_get_bytes(context->store, &file->content.digest, NULL);
    if (file->content.kind == CONTENT_DIRECTORY && !tree && file->source) {
        g_autofree char *directory = get_absolute_path(context->root, file->source);
        tree = file_state_read_tree(context->digests, directory, &(FileState){0}, NULL);
    }
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);)
        if (file_digest_is_file(&entry.content))
            add_source(
                upload,
                (BlobSource){entry.content.digest,
                             file->source ? normalize_path(context->root, file->source, entry.path) : NULL,
                             NULL});
    add_source(upload, (BlobSource){file->content.digest, g_strdup(file->source), tree});
}

BlobUpload *blob_upload_new(const UploadSources *sources, UploadRegistry *registry)
{
    BlobUpload *upload = g_new(BlobUpload, 1);
    *upload =
        (BlobUpload){.inputs = *sources,
                     .registry = registry,
                     .sources = g_hash_table_new_full(digest_hash_key, digest_key_equal, free_source, NULL),
                     .large_digests = digest_array_new()};
    for (size_t i = 0; i < sources->file_count; i++)
        add_file_sources(upload, &sources->files[i]);
    return upload;
}

void blob_upload_free(BlobUpload *upload)
{
    if (!upload)
        return;
    release_claim(upload, false);
    g_hash_table_unref(upload->sources);
    g_clear_pointer(&upload->missing_digests, g_array_unref);
    g_array_unref(upload->large_digests);
    g_free(upload);
}

void blob_upload_start(BlobUpload *upload, GArray *missing_digests, guint completed_count)
{
    g_clear_pointer(&upload->missing_digests, g_array_unref);
    upload->missing_digests = g_array_ref(missing_digests);
    upload->completed_count = completed_count;
    upload->has_progress = false;
}

bool blob_upload_has_progress(const BlobUpload *upload)
{
    return upload->has_progress;
}

static const BlobSource *find_source(BlobUpload *upload, const Digest *digest)
{
    char *path = g_hash_table_contains(upload->sources, digest)
                     ? NULL
                     : upload->inputs.find_path(upload->inputs.user, digest);
    if (path)
        add_source(upload, (BlobSource){*digest, path, NULL});
    return g_hash_table_lookup(upload->sources, digest);
}

/* The store is preferred, because blobs are immutable. */
static char *locate_blob(const ExecutorContext *context, const Digest *digest, const char *path)
{
    return !path || store_has_blob(context->store, digest) ? store_format_blob_path(context->store, digest)
                                                           : get_absolute_path(context->root, path);
}

void blob_upload_write_inline(const UploadSources *sources, GString *json)
{
    g_autoptr(GHashTable) written = g_hash_table_new(digest_hash_key, digest_key_equal);
    json_open_container(json, "blobs", '{');
    for (size_t i = 0; sources->file_count <= MAX_INLINE_FILES && i < sources->file_count; i++) {
        const Digest *digest = &sources->files[i].content.digest;
        g_autofree char *file = locate_blob(sources->context, digest, sources->files[i].source);
        g_autoptr(GBytes) bytes = files_read_with_limit(file, MAX_INLINE_BYTES, NULL);
        if (digest_matches_bytes(bytes, digest) && g_hash_table_add(written, (gpointer)digest))
            blob_write_json(json, digest, bytes);
    }
    g_string_append_c(json, '}');
}

/* Called when the bytes read from `source` do not match its digest. */
static TransferStatus diagnose_mismatch(BlobUpload *upload, const BlobSource *source, GError **err)
{
    const Store *store = upload->inputs.context->store;
    bool was_stored = store_has_blob(store, &source->digest);
    if (was_stored && store_verify_blob(store, &source->digest, NULL)) {
        error_set(err, ERROR_TRANSIENT, "an input was corrupted in transit");
        return TRANSFER_PEER_FAILED;
    }
    if (!source->path) {
        error_set(err, ERROR_TRANSIENT,
                  "an input is missing from the local store; the next run produces it again");
        return TRANSFER_FAILED;
    }
    upload->has_progress = true;
    if (was_stored) /* the corrupt blob has been removed, so the next batch reads the file */
        return TRANSFER_COMPLETE;
    error_set(err, ERROR_TRANSIENT, "%s", source->path);
    return TRANSFER_SOURCE_MODIFIED;
}

static GBytes *read_small_blob(const BlobUpload *upload, const BlobSource *source)
{
    if (source->tree)
        return g_bytes_get_size(source->tree) <= PROTOCOL_SMALL_BLOB_BYTES ? g_bytes_ref(source->tree) : NULL;
    g_autofree char *file = locate_blob(upload->inputs.context, &source->digest, source->path);
    return files_read_with_limit(file, PROTOCOL_SMALL_BLOB_BYTES, NULL);
}

/* Lists the large blobs, and sets `request` if there are small ones. */
static TransferStatus build_batch_request(BlobUpload *upload, HttpRequest *request, GError **err)
{
    g_autoptr(GString) json = g_string_new("{\"blobs\":{");
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    size_t empty_length = json->len;
    g_array_set_size(upload->large_digests, 0);
    for (guint i = 0; i < upload->missing_digests->len && json->len < PROTOCOL_BATCH_BYTES; i++) {
        const BlobSource *source = find_source(upload, &g_array_index(upload->missing_digests, Digest, i));
        if (!source) {
            error_set(err, ERROR_INPUT, "a request for a blob that is not an input of the task");
            return TRANSFER_PEER_INVALID;
        }
        if (!g_hash_table_add(visited, (gpointer)source))
            continue;
        g_autoptr(GBytes) bytes = read_small_blob(upload, source);
        if (bytes && !digest_matches_bytes(bytes, &source->digest))
            return diagnose_mismatch(upload, source, err);
        blob_write_json(json, &source->digest, bytes);
        if (!bytes)
            g_array_append_val(upload->large_digests, source->digest);
    }
    if (json->len > empty_length)
        *request = (HttpRequest){.method = "POST",
                                 .path = PROTOCOL_PREFIX "/blobs",
                                 .body = g_string_append(g_steal_pointer(&json), "}}")};
    return TRANSFER_OK;
}

/* A large file is streamed unverified, so it must not have been replaced by one that the peer may not read.
 */
static bool is_current_source(const BlobUpload *upload, const BlobSource *source)
{
    const ExecutorContext *context = upload->inputs.context;
    if (!source->path || store_has_blob(context->store, &source->digest))
        return true;
    g_autofree char *file = get_absolute_path(context->root, source->path);
    FileState current = file_state_read_shallow(context->digests, file);
    return digest_equal(&current.content.digest, &source->digest);
}

static TransferStatus build_large_request(BlobUpload *upload, HttpRequest *request, GError **err)
{
    for (GArray *digests = upload->large_digests; !upload->claimed && digests->len > 0; digests->len--)
        if (claim_blob(upload, &g_array_index(digests, Digest, digests->len - 1)))
            upload->claimed = find_source(upload, &g_array_index(digests, Digest, digests->len - 1));
    const BlobSource *source = upload->claimed;
    if (!source)
        return TRANSFER_COMPLETE;
    g_autofree char *file = locate_blob(upload->inputs.context, &source->digest, source->path);
    g_auto(Fd) fd = source->tree ? -1 : open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status = {0};
    if (!source->tree && (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
                          !is_current_source(upload, source))) {
        release_claim(upload, false);
        return diagnose_mismatch(upload, source, err);
    }
    upload->url_path = build_blob_url_path(&source->digest);
    *request = (HttpRequest){.method = "PUT",
                             .path = upload->url_path.text,
                             .has_body_file = !source->tree,
                             .body_fd = g_steal_fd(&fd),
                             .body_size = (uint64_t)status.st_size};
    if (source->tree)
        request->body =
            g_string_new_len(g_bytes_get_data(source->tree, NULL), (gssize)g_bytes_get_size(source->tree));
    return TRANSFER_OK;
}

TransferStatus blob_upload_next_request(BlobUpload *upload, HttpRequest *request, GError **err)
{
    *request = (HttpRequest){0};
    TransferStatus status = upload->missing_digests ? build_batch_request(upload, request, err) : TRANSFER_OK;
    if (status != TRANSFER_OK || request->method)
        return status;
    g_clear_pointer(&upload->missing_digests, g_array_unref);
    return build_large_request(upload, request, err);
}

TransferStatus blob_upload_handle_reply(BlobUpload *upload, const HttpReply *reply, GError **err)
{
    const BlobSource *source = upload->claimed;
    release_claim(upload, !reply->error);
    g_clear_pointer(&upload->missing_digests, g_array_unref);
    upload->has_progress = true;
    if (!reply->error)
        return TRANSFER_OK;
    if (source && reply->status == 422)
        return diagnose_mismatch(upload, source, err);
    error_set(err, ERROR_TRANSIENT, "%s", reply->error);
    return reply->status == 507 ? TRANSFER_PEER_FAILED : TRANSFER_FAILED;
}
