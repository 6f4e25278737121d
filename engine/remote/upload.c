#include "engine/remote/upload.h"

#include "engine/remote/download.h"
#include "engine/remote/pack.h"
#include "engine/remote/remote_format.h"
#include "support/files.h"
#include "support/json_read.h"

#include <fcntl.h>

enum { MAX_UNCHECKED_SIZE = 32 << 10 };

typedef struct {
    RemoteCache *remote;
    ObjectStore *objects;
    Store *store;
    UploadMode mode;
    GArray *items; /* FileGroup or FileDigest */
} UploadContext;

/* OBJECT_MISSING if the object has to be sent. */
static ObjectStatus find_object(const UploadContext *context, const Digest *digest, const char *key,
                                uint64_t size, GError **err)
{
    ObjectState state = remote_cache_get_object_state(context->remote, digest);
    if (state == OBJECT_STATE_UPLOADED)
        return OBJECT_FOUND;
    if (state == OBJECT_STATE_DAMAGED || context->mode == UPLOAD_FORCED ||
        (context->mode == UPLOAD_NEW && size <= MAX_UNCHECKED_SIZE))
        return OBJECT_MISSING;
    uint64_t remote_size = 0;
    ObjectStatus status = context->objects->ops->get_size(context->objects, key, &remote_size, err);
    return status == OBJECT_FOUND && remote_size != size ? OBJECT_MISSING : status;
}

static bool send_object(const UploadContext *context, const Digest *digest, const char *key,
                        const ObjectBody *body, GError **err)
{
    if (!context->objects->ops->put_object(context->objects, key, body, err))
        return false;
    remote_cache_set_object_state(context->remote, digest, OBJECT_STATE_UPLOADED);
    return true;
}

static bool check_remote_only_blob(const UploadContext *context, const Digest *digest, GError **err)
{
    g_autofree char *key = format_object_key("cas", digest);
    ObjectStatus status = remote_cache_get_object_state(context->remote, digest) == OBJECT_STATE_DAMAGED
                              ? OBJECT_MISSING
                              : context->objects->ops->get_size(context->objects, key, &(uint64_t){0}, err);
    return status == OBJECT_MISSING ? fail_with_code(err, ERROR_TRANSIENT, "the blob %s is not in the store",
                                                     digest_format_hex(digest).text)
                                    : status == OBJECT_FOUND;
}

static bool upload_bytes(const UploadContext *context, const Digest *digest, GBytes *bytes, GError **err)
{
    g_autofree char *key = format_object_key("cas", digest);
    ObjectBody body = {.bytes = bytes, .size = g_bytes_get_size(bytes), .digest = digest};
    ObjectStatus status = find_object(context, digest, key, body.size, err);
    return status == OBJECT_MISSING ? send_object(context, digest, key, &body, err) : status == OBJECT_FOUND;
}

static bool upload_blob(const UploadContext *context, const Digest *digest, GError **err)
{
    g_autofree char *path = store_format_blob_path(context->store, digest);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return check_remote_only_blob(context, digest, err);
    if (status.st_size <= MAX_UNCHECKED_SIZE) {
        g_autoptr(GBytes) bytes = store_get_bytes(context->store, digest, err);
        return bytes && upload_bytes(context, digest, bytes, err);
    }
    g_autofree char *key = format_object_key("cas", digest);
    ObjectBody body = {.fd = fd, .size = (uint64_t)status.st_size, .digest = digest};
    ObjectStatus found = find_object(context, digest, key, body.size, err);
    return found == OBJECT_MISSING ? store_verify_blob(context->store, digest, err) &&
                                         send_object(context, digest, key, &body, err)
                                   : found == OBJECT_FOUND;
}

static bool upload_content(const UploadContext *context, const FileDigest *content, GError **err);

static bool upload_item(size_t index, void *user, GError **err)
{
    const UploadContext *context = user;
    return upload_content(context, &g_array_index(context->items, FileDigest, index), err);
}

static bool upload_each(UploadContext context, GArray *items, ParallelCallback *callback, GError **err)
{
    context.items = items;
    return for_each_transfer(context.objects->state, items->len, callback, &context, err);
}

static bool upload_pack(const UploadContext *context, const FileGroup *group, const GArray *blobs,
                        uint64_t total_size, GError **err)
{
    g_autofree char *key = format_object_key("packs", &group->pack_id);
    uint64_t size = pack_compute_size(blobs->len, total_size);
    ObjectStatus status = find_object(context, &group->pack_id, key, size, err);
    if (status != OBJECT_MISSING)
        return status == OBJECT_FOUND;
    g_autoptr(FILE) file = pack_create_temp_file(context->store, err);
    return file && pack_write(file, context->store, blobs, err) &&
           send_object(context, &group->pack_id, key, &(ObjectBody){.fd = fileno(file), .size = size}, err);
}

static bool upload_group(size_t index, void *user, GError **err)
{
    const UploadContext *context = user;
    const FileGroup *group = &g_array_index(context->items, FileGroup, index);
    g_autoptr(GArray) packed_blobs = digest_array_new();
    g_autoptr(GArray) other_files = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    uint64_t packed_size = 0;
    for (const Digest *digest = group->files; digest < group->files + group->count; digest++) {
        g_autofree char *path = store_format_blob_path(context->store, digest);
        struct stat status;
        if (stat(path, &status) != 0)
            return fail_with_code(err, ERROR_TRANSIENT, "the blob %s is not in the store",
                                  digest_format_hex(digest).text);
        if (group->has_pack && status.st_size <= PACK_MAX_BLOB_SIZE) {
            g_array_append_vals(packed_blobs, digest, 1);
            packed_size += (uint64_t)status.st_size;
        } else {
            g_array_append_vals(other_files, &(FileDigest){CONTENT_FILE, *digest}, 1);
        }
    }
    return (packed_blobs->len == 0 || upload_pack(context, group, packed_blobs, packed_size, err)) &&
           upload_each(*context, other_files, upload_item, err);
}

static bool upload_content(const UploadContext *context, const FileDigest *content, GError **err)
{
    g_auto(TransferLock) lock = transfer_lock_acquire(context->remote, &content->digest);
    g_autoptr(GBytes) tree =
        content->kind == CONTENT_DIRECTORY ? store_get_bytes(context->store, &content->digest, NULL) : NULL;
    g_autoptr(GArray) files = digest_array_new();
    if (tree && !read_tree_files(tree, files, err))
        return false;
    g_autoptr(GArray) groups = group_tree_files(files);
    return upload_each(*context, groups, upload_group, err) && upload_blob(context, &content->digest, err);
}

bool upload_outputs(RemoteCache *remote, Store *store, GBytes *outputs, UploadMode mode, GError **err)
{
    UploadContext context = {remote, remote_cache_connect(remote, REMOTE_WRITE, err), store, mode, NULL};
    g_autoptr(GArray) contents = list_output_contents(outputs);
    return context.objects && upload_each(context, contents, upload_item, err);
}

static GArray *list_entry_contents(const SharedResult *shared)
{
    GArray *contents = list_output_contents(shared->outputs);
    for (guint i = 0; i < shared->writes->len; i++)
        if (shared_result_get_write(shared, i)->is_stored)
            g_array_append_val(contents, shared_result_get_write(shared, i)->write.content);
    return contents;
}

/* `shared` is the local result, whose dependency sets `entry` has too. */
static bool upload_entry_blobs(const UploadContext *context, const SharedResult *shared,
                               const SharedResult *entry, GError **err)
{
    for (size_t i = 0; i < SET_COUNT; i++) {
        if (!shared->sets[i] || is_inline_set(shared, i))
            continue;
        g_auto(TransferLock) lock = transfer_lock_acquire(context->remote, &shared->set_digests[i]);
        if (!upload_bytes(context, &shared->set_digests[i], shared->sets[i], err))
            return false;
        remote_cache_set_object_state(context->remote, &shared->set_digests[i], OBJECT_STATE_UPLOADED);
    }
    g_autoptr(GArray) own_contents = list_entry_contents(shared);
    if (entry == shared)
        return upload_each(*context, own_contents, upload_item, err);
    /* An entry from the remote cache must not make this client send a blob of some other result. */
    g_autoptr(GHashTable) contents_by_digest = g_hash_table_new(digest_hash_key, digest_key_equal);
    for (guint i = 0; i < own_contents->len; i++) {
        FileDigest *content = &g_array_index(own_contents, FileDigest, i);
        g_hash_table_insert(contents_by_digest, &content->digest, content);
    }
    g_autoptr(GArray) expected = list_entry_contents(entry);
    for (guint i = 0; i < expected->len; i++) {
        const Digest *digest = &g_array_index(expected, FileDigest, i).digest;
        const FileDigest *own = g_hash_table_lookup(contents_by_digest, digest);
        if (own ? !upload_content(context, own, err) : !check_remote_only_blob(context, digest, err))
            return false;
    }
    return true;
}

static bool put_entry(ObjectStore *objects, const SharedResult *shared, const char *name, GError **err)
{
    g_autofree char *key = format_entry_key(&shared->key, name);
    g_autoptr(GBytes) bytes = remote_entry_format(shared);
    return object_store_put_bytes(objects, key, bytes, err);
}

/* A malformed entry counts as missing. */
static bool find_entry(ObjectStore *objects, const Digest *key, const char *name, SharedResult **entry,
                       GError **err)
{
    g_autofree char *object_key = format_entry_key(key, name);
    g_autoptr(GError) error = NULL;
    if (download_entry(objects, object_key, key, entry, &error) != OBJECT_FAILED ||
        error->code == ERROR_TRANSIENT)
        return true;
    g_propagate_error(err, g_steal_pointer(&error));
    return false;
}

static bool delete_other_entries(ObjectStore *objects, const Digest *key, const char *name, GError **err)
{
    g_autofree char *prefix = format_entry_key(key, "");
    g_autoptr(GPtrArray) keys = object_store_list_keys(objects, prefix, err);
    for (guint i = 0; keys && i < keys->len; i++) {
        const char *other_name = strrchr(keys->pdata[i], '/') + 1;
        if (!g_str_equal(other_name, name) && !g_str_equal(other_name, LATEST_ENTRY) &&
            !objects->ops->delete_object(objects, keys->pdata[i], err))
            return false;
    }
    return keys;
}

bool is_superseded_by(GBytes *outputs, const json_t *origin, const SharedResult *entry)
{
    return json_get_number_field(entry->origin, "replaced") > json_get_number_field(origin, "started") &&
           !g_bytes_equal(outputs, entry->outputs);
}

/* Returns OBJECT_FOUND if the remote cache keeps what it has, after any repair. */
static ObjectStatus keep_existing_entry(UploadContext context, const SharedResult *shared, const Digest *id,
                                        GError **err)
{
    RemoteCounts *counts = remote_cache_get_counts(context.remote);
    g_autoptr(SharedResult) latest = NULL;
    g_autoptr(SharedResult) other = NULL;
    if (!find_entry(context.objects, &shared->key, LATEST_ENTRY, &latest, err))
        return OBJECT_FAILED;
    if (!latest || remote_cache_get_object_state(context.remote, &shared->key) == OBJECT_STATE_DAMAGED)
        return OBJECT_MISSING;
    Digest latest_id = remote_entry_compute_id(latest);
    bool is_latest = digest_equal(&latest_id, id);
    if (!is_latest && is_superseded_by(shared->outputs, shared->origin, latest)) {
        counts->differing++;
        return OBJECT_FOUND;
    }
    if (!is_latest && !find_entry(context.objects, &shared->key, digest_format_hex(id).text, &other, err))
        return OBJECT_FAILED;
    const SharedResult *entry = is_latest ? latest : other;
    g_autoptr(GError) error = NULL;
    context.mode = UPLOAD_REPAIR;
    if (entry && upload_entry_blobs(&context, shared, entry, &error)) {
        ++*(g_bytes_equal(entry->outputs, shared->outputs) ? &counts->present : &counts->differing);
        return OBJECT_FOUND;
    }
    if (!error || error->code == ERROR_TRANSIENT)
        return OBJECT_MISSING;
    g_propagate_error(err, g_steal_pointer(&error));
    return OBJECT_FAILED;
}

bool upload_result(RemoteCache *remote, Store *store, const SharedResult *shared, bool is_forced,
                   GError **err)
{
    UploadContext context = {remote, remote_cache_connect(remote, REMOTE_WRITE, err), store,
                             is_forced ? UPLOAD_FORCED : UPLOAD_NEW, NULL};
    Digest id = remote_entry_compute_id(shared);
    DigestHex name = digest_format_hex(&id);
    ObjectStatus status = !context.objects ? OBJECT_FAILED
                          : is_forced      ? OBJECT_MISSING
                                           : keep_existing_entry(context, shared, &id, err);
    if (status != OBJECT_MISSING)
        return status == OBJECT_FOUND;
    if (!upload_entry_blobs(&context, shared, shared, err) ||
        !put_entry(context.objects, shared, name.text, err) ||
        !put_entry(context.objects, shared, LATEST_ENTRY, err) ||
        (is_forced && !delete_other_entries(context.objects, &shared->key, name.text, err)))
        return false;
    remote_cache_get_counts(remote)->pushed++;
    return true;
}
