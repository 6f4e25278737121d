#include "engine/remote/download.h"

#include "engine/remote/pack.h"
#include "engine/remote/remote_format.h"
#include "executor/cas/blob_writer.h"
#include "executor/cas/output_list.h"
#include "support/files.h"

#include <unistd.h>

typedef struct {
    RemoteCache *remote;
    const Project *project;
    GArray *items;      /* FileGroup or FileDigest */
    GHashTable *needed; /* as for download_tree_files() */
} DownloadContext;

typedef struct {
    ObjectStore *objects;
    const char *key;
} ObjectLocation;

char *format_entry_key(const Digest *key, const char *name)
{
    return g_strconcat("ac/", digest_format_hex(key).text, "/", name, NULL);
}

ObjectStatus download_entry(ObjectStore *objects, const char *object_key, const Digest *key,
                            SharedResult **shared, GError **err)
{
    g_autoptr(GBytes) bytes = NULL;
    ObjectStatus status = object_store_get_bytes(objects, object_key, &bytes, err);
    if (status != OBJECT_FOUND || (*shared = remote_entry_parse(bytes, key, err)))
        return status;
    g_prefix_error(err, "the entry %s is malformed: ", object_key);
    return OBJECT_FAILED;
}

/* A push by the same command then uploads the object again, even if its size is right. */
static bool check_download(RemoteCache *remote, const Digest *digest, const char *key, ObjectStatus status,
                           const GError *error, GError **err)
{
    if (status == OBJECT_FOUND && !error)
        return true;
    if (error && error->code != ERROR_TRANSIENT) {
        g_propagate_error(err, g_error_copy(error));
        return false;
    }
    remote_cache_set_object_state(remote, digest, OBJECT_STATE_DAMAGED);
    return error ? fail_with_code(err, ERROR_TRANSIENT, "%s is damaged: %s", key, error->message)
                 : fail_with_code(err, ERROR_TRANSIENT, "the blob %s is missing", key);
}

#define DIGEST_MISMATCH "the contents do not match the digest"

GBytes *download_bytes(RemoteCache *remote, const Digest *digest, GError **err)
{
    ObjectStore *objects = remote_cache_connect(remote, REMOTE_READ, err);
    if (!objects)
        return NULL;
    g_autofree char *key = format_object_key("cas", digest);
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(GError) error = NULL;
    ObjectStatus status = object_store_get_bytes(objects, key, &bytes, &error);
    if (bytes && !digest_matches_bytes(bytes, digest))
        error_set(&error, ERROR_TRANSIENT, DIGEST_MISMATCH);
    return check_download(remote, digest, key, status, error, err) ? g_steal_pointer(&bytes) : NULL;
}

static BlobWriter *open_resumable_writer(const Project *project, const Digest *digest)
{
    g_autofree char *directory = project_get_path(project, PROJECT_DOWNLOADS);
    g_autofree char *partial_path = g_strconcat(directory, "/", digest_format_hex(digest).text, NULL);
    g_autofree char *temp_path = store_create_temp_path(project->store);
    g_autofree char *destination = store_format_blob_path(project->store, digest);
    if (access(directory, F_OK) != 0)
        files_create_directory(directory, NULL);
    return blob_writer_open(
        &(BlobWriterOptions){digest, destination, temp_path, partial_path, .mode = S_IRUSR});
}

ObjectStatus download_blob_from(BlobSource *source, void *user, const Project *project, const Digest *digest,
                                GError **err)
{
    for (bool is_retry = false;; is_retry = true) {
        g_autoptr(BlobWriter) writer = open_resumable_writer(project, digest);
        ObjectSink sink = create_blob_sink(writer);
        ObjectStatus status = source(&sink, user, err);
        g_autoptr(GError) error = NULL;
        if (status != OBJECT_FOUND || blob_writer_commit(writer, false, &error))
            return status;
        bool is_mismatch = error->code == ERROR_INPUT;
        /* The damage may have been in the partial file, which is now removed. */
        if (is_mismatch && sink.offset > 0 && !is_retry)
            continue;
        error_set(err, is_mismatch ? ERROR_TRANSIENT : ERROR_SYSTEM, "%s",
                  is_mismatch ? DIGEST_MISMATCH : error->message);
        return OBJECT_FAILED;
    }
}

static ObjectStatus read_object(const ObjectSink *sink, void *user, GError **err)
{
    const ObjectLocation *location = user;
    return location->objects->ops->get_object(location->objects, location->key, sink, err);
}

static bool download_blob(RemoteCache *remote, const Project *project, const Digest *digest, GError **err)
{
    ObjectStore *objects = remote_cache_connect(remote, REMOTE_READ, err);
    if (!objects)
        return false;
    g_autofree char *key = format_object_key("cas", digest);
    g_autoptr(GError) error = NULL;
    ObjectStatus status =
        download_blob_from(read_object, &(ObjectLocation){objects, key}, project, digest, &error);
    return check_download(remote, digest, key, status, error, err);
}

static bool write_to_file(void *file, const void *data, size_t size)
{
    return fwrite(data, 1, size, file) == size;
}

static bool is_blob_needed(const DownloadContext *context, const Digest *digest)
{
    return (!context->needed || g_hash_table_contains(context->needed, digest)) &&
           !store_has_blob(context->project->store, digest);
}

/* A group without small files has no pack. */
static bool download_pack(size_t index, void *user, GError **err)
{
    const DownloadContext *context = user;
    const FileGroup *group = &g_array_index(context->items, FileGroup, index);
    Store *store = context->project->store;
    bool is_needed = false;
    for (size_t i = 0; group->has_pack && !is_needed && i < group->count; i++)
        is_needed = is_blob_needed(context, &group->files[i]);
    if (!is_needed)
        return true;
    ObjectStore *objects = remote_cache_connect(context->remote, REMOTE_READ, err);
    g_autoptr(FILE) file = objects ? pack_create_temp_file(store, err) : NULL;
    if (!file)
        return false;
    g_autofree char *key = format_object_key("packs", &group->pack_id);
    g_autoptr(GError) error = NULL;
    ObjectStatus status =
        objects->ops->get_object(objects, key, &(ObjectSink){.write = write_to_file, .user = file}, &error);
    if (ferror(file) || fseek(file, 0, SEEK_SET) != 0)
        return fail_errno(err, "cannot write %s to a temporary file", key);
    if (status == OBJECT_FOUND)
        pack_extract(file, group, store, &error);
    return status == OBJECT_MISSING ||
           check_download(context->remote, &group->pack_id, key, status, error, err);
}

static bool download_item(size_t index, void *user, GError **err)
{
    const DownloadContext *context = user;
    return download_content(context->remote, context->project,
                            &g_array_index(context->items, FileDigest, index), err);
}

/* Takes ownership of `items`. */
static bool download_each(DownloadContext context, GArray *items, ParallelCallback *callback, GError **err)
{
    g_autoptr(GArray) owned_items = context.items = items;
    return for_each_transfer(remote_cache_get_state(context.remote), owned_items->len, callback, &context,
                             err);
}

bool download_tree_files(RemoteCache *remote, const Project *project, const GArray *files, GHashTable *needed,
                         GError **err)
{
    DownloadContext context = {.remote = remote, .project = project, .needed = needed};
    if (!download_each(context, group_tree_files(files), download_pack, err))
        return false;
    GArray *missing_files = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    for (guint i = 0; i < files->len; i++)
        if (is_blob_needed(&context, &g_array_index(files, Digest, i)))
            g_array_append_vals(missing_files, &(FileDigest){CONTENT_FILE, g_array_index(files, Digest, i)},
                                1);
    return download_each(context, missing_files, download_item, err);
}

static bool download_directory(RemoteCache *remote, const Project *project, const Digest *digest,
                               GError **err)
{
    g_autoptr(GBytes) tree = store_get_bytes(project->store, digest, err);
    g_autoptr(GArray) files = digest_array_new();
    if (tree && read_tree_files(tree, files, err))
        return download_tree_files(remote, project, files, NULL, err);
    g_prefix_error(err, "the directory cas/%s is malformed: ", digest_format_hex(digest).text);
    return false;
}

bool download_content(RemoteCache *remote, const Project *project, const FileDigest *content, GError **err)
{
    g_auto(TransferLock) lock = transfer_lock_acquire(remote, &content->digest);
    return (store_has_blob(project->store, &content->digest) ||
            download_blob(remote, project, &content->digest, err)) &&
           (content->kind != CONTENT_DIRECTORY || download_directory(remote, project, &content->digest, err));
}

bool download_outputs(RemoteCache *remote, const Project *project, GBytes *outputs, GError **err)
{
    if (!download_each((DownloadContext){.remote = remote, .project = project}, list_output_contents(outputs),
                       download_item, err))
        return false;
    output_list_grant_access(project->store, outputs);
    return true;
}
