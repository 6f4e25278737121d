#include "executor/remote/client/checkpoint_transfer.h"

#include "executor/cas/file_state.h"
#include "executor/checkpoint/checkpoint.h"
#include "executor/remote/client/dependency_mapping.h"
#include "support/files.h"

#include <unistd.h>

struct CheckpointTransfer {
    FileContext file_context;
    const CheckpointOptions *options;
    Checkpoint checkpoint;
    GBytes *manifest;    /* of the files on disk */
    GHashTable *digests; /* each regular file's path in `manifest`, to its Digest */
    GHashTable *paths;   /* the reverse */
    Digest reads_digest; /* of the worker's read log that is on disk */
    /* Downloads go to a store of their own, as the project's would keep every snapshot until the next gc. */
    char *download_directory;
    Store *download_store;
};

static void set_manifest(CheckpointTransfer *transfer, GBytes *manifest)
{
    g_hash_table_remove_all(transfer->paths);
    g_hash_table_remove_all(transfer->digests);
    g_bytes_unref(transfer->manifest);
    transfer->manifest = g_bytes_ref(manifest);
    Entry entry;
    for (EntryReader reader = entry_reader_open(manifest); entry_reader_next(&reader, &entry);) {
        if (entry.tag != ENTRY_DEFAULT || !file_digest_is_file(&entry.content))
            continue;
        Digest *digest = g_memdup2(&entry.content.digest, sizeof *digest);
        g_hash_table_insert(transfer->digests, (gpointer)entry.path, digest);
        g_hash_table_insert(transfer->paths, digest, (gpointer)entry.path);
    }
}

static bool hash_files(CheckpointTransfer *transfer, GError **err)
{
    const char *directory = transfer->checkpoint.files_directory;
    g_autoptr(GArray) files = manifest_list_files(directory);
    g_autoptr(GByteArray) list = g_byte_array_new();
    for (guint i = 0; i < files->len; i++) {
        const ListedFile *file = &g_array_index(files, ListedFile, i);
        g_autofree char *path = g_build_filename(directory, file->path, NULL);
        FileState state = {0};
        if (S_ISREG(file->status.st_mode) &&
            !file_state_read(transfer->file_context.digest_cache, path, &state, err))
            return false;
        manifest_append_file(list, transfer->file_context.root, directory, file, &state.content.digest);
    }
    g_autoptr(GBytes) manifest = g_byte_array_free_to_bytes(g_steal_pointer(&list));
    set_manifest(transfer, manifest);
    return true;
}

CheckpointTransfer *checkpoint_transfer_new(const ExecutorContext *context, const Job *job, GError **err)
{
    CheckpointTransfer *transfer = g_new(CheckpointTransfer, 1);
    *transfer = (CheckpointTransfer){.file_context = {context->root, context->digests},
                                     .options = job->checkpoint,
                                     .digests = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                                     .paths = g_hash_table_new(digest_hash_key, digest_key_equal)};
    checkpoint_init(&transfer->checkpoint, context->root, &job->key);
    transfer->download_directory = g_build_filename(transfer->checkpoint.directory, "download", NULL);
    if (checkpoint_prepare(&transfer->checkpoint, context, job, err) && hash_files(transfer, err))
        return transfer;
    checkpoint_transfer_free(transfer);
    return NULL;
}

static void remove_downloads(CheckpointTransfer *transfer)
{
    g_clear_pointer(&transfer->download_store, store_close);
    files_remove(transfer->download_directory, NULL);
}

void checkpoint_transfer_free(CheckpointTransfer *transfer)
{
    if (!transfer)
        return;
    remove_downloads(transfer);
    g_free(transfer->download_directory);
    g_hash_table_unref(transfer->paths);
    g_hash_table_unref(transfer->digests);
    g_bytes_unref(transfer->manifest);
    checkpoint_clear(&transfer->checkpoint);
    g_free(transfer);
}

const char *checkpoint_transfer_get_id(const CheckpointTransfer *transfer)
{
    return transfer->checkpoint.id;
}

void checkpoint_transfer_write_request(const CheckpointTransfer *transfer, GString *json)
{
    protocol_write_bytes(json, "checkpoint_files", transfer->manifest);
}

char *checkpoint_transfer_find_path(const CheckpointTransfer *transfer, const Digest *digest)
{
    const char *path = g_hash_table_lookup(transfer->paths, digest);
    const char *directory = transfer->checkpoint.files_directory + strlen(transfer->file_context.root) + 1;
    return path ? g_build_filename(directory, path, NULL) : NULL;
}

static bool is_unchanged_file(const CheckpointTransfer *transfer, const Entry *entry)
{
    const Digest *digest = g_hash_table_lookup(transfer->digests, entry->path);
    return digest && digest_equal(digest, &entry->content.digest);
}

BlobDownload *checkpoint_transfer_start_download(CheckpointTransfer *transfer, const Snapshot *snapshot)
{
    GArray *contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    Entry entry;
    for (EntryReader reader = entry_reader_open(snapshot->manifest); entry_reader_next(&reader, &entry);)
        if (entry.tag == ENTRY_DEFAULT && file_digest_is_file(&entry.content) &&
            !is_unchanged_file(transfer, &entry))
            g_array_append_val(contents, entry.content);
    remove_downloads(transfer);
    transfer->download_store = store_open(transfer->download_directory);
    return blob_download_new(transfer->download_store, contents, true);
}

/* Restates the worker's dependencies for this machine, as for a result. */
static GBytes *map_reads(const CheckpointTransfer *transfer, const Snapshot *snapshot)
{
    DependencyList *list = dependency_list_new();
    GByteArray *remote_list = g_byte_array_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(snapshot->reads); entry_reader_next(&reader, &entry);)
        if (dependency_tag_is_valid(entry.tag))
            entries_append(remote_list, &entry);
        else
            dependency_list_add(list, entry.tag, entry.path, entry.content);
    g_autoptr(GBytes) remote_set = g_byte_array_free_to_bytes(remote_list);
    g_autoptr(MappedDependencies) mapped =
        mapped_dependencies_new(&transfer->file_context, remote_set, snapshot->home);
    for (EntryReader reader = entry_reader_open(mapped->dependencies); entry_reader_next(&reader, &entry);)
        dependency_list_add(list, entry.tag, entry.path, entry.content);
    if (mapped->differing_data) {
        g_autofree char *reason = g_strdup_printf(
            "the task used %s on a worker, where that is not the same as here", mapped->differing_data);
        dependency_list_add(list, READ_LOG_REJECTED, reason, (FileDigest){.kind = CONTENT_OTHER});
    }
    return dependency_list_finish(list);
}

static bool write_reads(CheckpointTransfer *transfer, const Snapshot *snapshot, GError **err)
{
    Digest digest = compute_bytes_digest(snapshot->reads);
    if (digest_equal(&digest, &transfer->reads_digest))
        return true;
    g_autoptr(GBytes) reads = map_reads(transfer, snapshot);
    g_auto(Fd) fd = checkpoint_write_latest_reads(&transfer->checkpoint, reads);
    if (fd < 0)
        return fail_errno(err, "cannot write the checkpoint %s", transfer->checkpoint.directory);
    transfer->reads_digest = digest;
    return true;
}

/* Hard links avoid copying. A blob that has one already is copied, so that no two files share an inode. */
static bool write_file(void *user, const Entry *entry, const char *path, GError **err)
{
    const CheckpointTransfer *transfer = user;
    bool is_unchanged = is_unchanged_file(transfer, entry);
    g_autofree char *source = is_unchanged
                                  ? g_build_filename(transfer->checkpoint.files_directory, entry->path, NULL)
                                  : store_format_blob_path(transfer->download_store, &entry->content.digest);
    struct stat status;
    if (!is_unchanged && stat(source, &status) == 0 && status.st_nlink > 1)
        return store_extract_content(transfer->download_store, &entry->content, path, err);
    return link(source, path) == 0 || fail_errno(err, "cannot create %s", path);
}

bool checkpoint_transfer_install_snapshot(CheckpointTransfer *transfer, const Snapshot *snapshot,
                                          GError **err)
{
    g_autofree char *directory = g_build_filename(transfer->download_directory, "files", NULL);
    /* The reads go first: those of a later snapshot cover the earlier files too. */
    bool is_installed = write_reads(transfer, snapshot, err) && files_create_directory(directory, err) &&
                        manifest_extract_files(snapshot->manifest, transfer->file_context.root, directory,
                                               write_file, transfer, err) &&
                        checkpoint_replace_files(&transfer->checkpoint, directory, err);
    if (is_installed)
        set_manifest(transfer, snapshot->manifest);
    remove_downloads(transfer);
    return is_installed;
}

void checkpoint_transfer_add_earlier_reads(const CheckpointTransfer *transfer, JobResult *job_result)
{
    checkpoint_add_earlier_reads(&transfer->checkpoint, &transfer->file_context, transfer->options,
                                 job_result);
}
