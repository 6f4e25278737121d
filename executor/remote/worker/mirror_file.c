/* mirror_file.c: regular files in a mirror. A stat needs only metadata, so a file starts as a sparse
 * placeholder, and its contents are transferred when the task first opens it. */
#include "executor/cas/tree.h"
#include "executor/remote/worker/mirror_internal.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { MIN_ALLOCATED_BYTES = 4096 };

bool mirror_query_path(Mirror *mirror, char tag, const char *path, MirrorEntry *entry, GError **err)
{
    EntryReader reader = entry_reader_open(metadata_cache_get(mirror->metadata_cache, tag, path, err));
    Entry response;
    if (!entry_reader_next(&reader, &response))
        return false;
    entry->content = response.content;
    entry->has_digest = !digest_equal(&response.content.digest, &(Digest){0});
    if (!file_metadata_read(&reader, &entry->metadata))
        entry->content = (FileDigest){.kind = CONTENT_MISSING};
    else if (entry->metadata.symlink_target)
        entry->metadata.symlink_target =
            g_string_chunk_insert(mirror->strings, entry->metadata.symlink_target);
    return true;
}

static bool has_mtime(const struct stat *status, struct timespec mtime)
{
    return status->st_mtim.tv_sec == mtime.tv_sec && status->st_mtim.tv_nsec == mtime.tv_nsec;
}

static bool has_expected_digest(const Mirror *mirror, const char *file, const MirrorEntry *entry)
{
    FileState found = file_state_read_shallow(mirror->digests, file);
    return file_digest_is_file(&found.content) && digest_equal(&found.content.digest, &entry->content.digest);
}

/* The digest cache gets the real digest of a placeholder too, as dependencies on it are recorded from there.
 */
static bool apply_metadata(Mirror *mirror, const char *file, MirrorEntry *entry, GError **err)
{
    struct stat status;
    mode_t mode = entry->metadata.mode |= S_IRUSR;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, entry->metadata.mtime};
    if (lstat(file, &status) != 0 || ((status.st_mode & ALLPERMS) != mode && chmod(file, mode) != 0) ||
        (!has_mtime(&status, times[1]) && utimensat(AT_FDCWD, file, times, 0) != 0) ||
        lstat(file, &status) != 0)
        return fail_errno(err, "cannot set the mode and mtime of %s", file);
    entry->stat_hash = compute_stat_hash(&status);
    entry->metadata.size = (uint64_t)status.st_size;
    if (entry->has_digest && entry->contents_state == CONTENTS_PLACEHOLDER)
        digest_cache_put(mirror->digests, &status, &entry->content.digest);
    else if (entry->has_digest && entry->contents_state == CONTENTS_PRESENT)
        file_state_cache_digest(mirror->digests, file, &entry->content.digest);
    return true;
}

static bool remove_outdated_file(const char *file, GError **err)
{
    if (g_str_has_suffix(file, ".py") && access(file, F_OK) == 0) {
        /* Python would trust the old bytecode of a file with the same size and mtime in seconds. */
        g_autofree char *directory = g_path_get_dirname(file);
        g_autofree char *bytecode_directory = g_build_filename(directory, "__pycache__", NULL);
        files_remove(bytecode_directory, NULL);
    }
    return files_remove(file, err);
}

/* A hard link that an earlier task made would carry a write to a second path. */
static bool is_reusable_file(const char *file, struct stat *status)
{
    return lstat(file, status) == 0 && S_ISREG(status->st_mode) && status->st_nlink == 1;
}

bool mirror_create_file(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    g_autofree char *file = get_absolute_path(mirror->root, path);
    struct stat status;
    if (is_reusable_file(file, &status) && (uint64_t)status.st_size == entry->metadata.size &&
        (entry->has_digest ? has_expected_digest(mirror, file, entry)
                           : has_mtime(&status, entry->metadata.mtime))) {
        entry->contents_state = entry->has_digest ? CONTENTS_PRESENT : CONTENTS_UNVERIFIED;
        return apply_metadata(mirror, file, entry, err);
    }
    if (!remove_outdated_file(file, err))
        return false;
    g_auto(Fd) fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, (off_t)entry->metadata.size) != 0)
        return fail_errno(err, "cannot create %s", file);
    entry->contents_state = entry->metadata.size > 0 ? CONTENTS_PLACEHOLDER : CONTENTS_PRESENT;
    return apply_metadata(mirror, file, entry, err);
}

static bool fetch_blob(Mirror *mirror, const FileDigest *content, GError **err)
{
    g_autoptr(GArray) contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    g_array_append_vals(contents, content, 1);
    return mirror->coordinator.fetch_blobs(mirror->coordinator.user, contents, err);
}

bool mirror_create_input_file(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    g_autofree char *file = get_absolute_path(mirror->root, path);
    struct stat status;
    bool is_current = is_reusable_file(file, &status) && has_expected_digest(mirror, file, entry);
    if (!is_current && (!fetch_blob(mirror, &entry->content, err) || !remove_outdated_file(file, err) ||
                        !store_extract_content(mirror->store, &entry->content, file, err)))
        return false;
    if (!is_current && lstat(file, &status) != 0)
        return fail_errno(err, "cannot read %s", file);
    mirror->retained_bytes += is_current ? 0 : (uint64_t)MAX(status.st_size, MIN_ALLOCATED_BYTES);
    entry->has_digest = true;
    entry->metadata.mtime = status.st_mtim;
    return apply_metadata(mirror, file, entry, err);
}

bool mirror_is_file_unmodified(const Mirror *mirror, const char *path, const MirrorEntry *entry)
{
    g_autofree char *file = get_absolute_path(mirror->root, path);
    struct stat status;
    return file_digest_is_file(&entry->content) && lstat(file, &status) == 0 &&
           compute_stat_hash(&status) == entry->stat_hash;
}

bool mirror_load_digest(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    if (entry->has_digest || !mirror_is_file_unmodified(mirror, path, entry))
        return true;
    MirrorEntry current = {0};
    if (!mirror_query_path(mirror, QUERY_DIGEST, path, &current, err))
        return false;
    g_autofree char *file = get_absolute_path(mirror->root, path);
    if (!file_digest_is_file(&current.content)) { /* deleted since, or unreadable */
        entry->content = (FileDigest){.kind = CONTENT_MISSING};
        entry->contents_state = CONTENTS_PRESENT;
        return files_remove(file, err);
    }
    entry->content = current.content;
    entry->metadata = current.metadata;
    entry->has_digest = true;
    if (entry->contents_state == CONTENTS_UNVERIFIED)
        entry->contents_state =
            has_expected_digest(mirror, file, entry) ? CONTENTS_PRESENT : CONTENTS_PLACEHOLDER;
    return apply_metadata(mirror, file, entry, err);
}

/* Programs such as cp fail if the inode changes between their stat() and their open(). */
static bool write_contents_in_place(Mirror *mirror, const char *file, const FileDigest *content, GError **err)
{
    g_autofree char *blob = store_format_blob_path(mirror->store, &content->digest);
    g_auto(Fd) source = open(blob, O_RDONLY | O_CLOEXEC);
    g_auto(Fd) destination = chmod(file, 0600) == 0 ? open(file, O_WRONLY | O_CLOEXEC) : -1;
    Digest copied;
    if (source < 0 || destination < 0 || !digest_hash_stream(source, destination, &copied) ||
        ftruncate(destination, lseek(destination, 0, SEEK_CUR)) != 0 || close(g_steal_fd(&destination)) != 0)
        return fail_errno(err, "cannot write %s", file);
    if (digest_equal(&copied, &content->digest))
        return true;
    store_verify_blob(mirror->store, &content->digest, NULL); /* removes the blob */
    return fail_with_code(err, ERROR_TRANSIENT, "the blob %s is corrupt", blob);
}

bool mirror_load_contents(Mirror *mirror, const char *path, MirrorEntry *entry, GError **err)
{
    if (!mirror_load_digest(mirror, path, entry, err))
        return false;
    if (entry->contents_state == CONTENTS_PRESENT || !mirror_is_file_unmodified(mirror, path, entry))
        return true;
    g_autofree char *file = get_absolute_path(mirror->root, path);
    if (!fetch_blob(mirror, &entry->content, err))
        return false;
    /* Extraction can share blocks with the blob, but makes a new inode. */
    if (entry->access_flags
            ? !write_contents_in_place(mirror, file, &entry->content, err)
            : !files_remove(file, err) || !store_extract_content(mirror->store, &entry->content, file, err))
        return false;
    entry->contents_state = CONTENTS_PRESENT;
    mirror->retained_bytes += MAX(entry->metadata.size, MIN_ALLOCATED_BYTES);
    return apply_metadata(mirror, file, entry, err);
}
