#include "engine/provenance/source_recovery.h"

#include "executor/cas/file_state.h"
#include "support/files.h"

#include <unistd.h>

enum { MAX_LFS_FILE_SIZE = 256 << 20 }; /* it is read into memory */

GBytes *read_unchanged_file(const char *path, const Digest *digest)
{
    g_autoptr(GBytes) bytes = files_read_with_limit(path, MAX_COPY_SIZE, NULL);
    return digest_matches_bytes(bytes, digest) ? g_steal_pointer(&bytes) : NULL;
}

GBytes *read_unchanged_tree(const Project *project, const char *path, const Digest *digest)
{
    FileState unused;
    g_autofree char *absolute = project_get_path(project, path);
    g_autoptr(GBytes) tree = file_state_read_tree(project->digest_cache, absolute, &unused, NULL);
    return digest_matches_bytes(tree, digest) ? g_steal_pointer(&tree) : NULL;
}

GBytes *recover_source(const Project *project, Commit *commit, const char *path, const FileDigest *content)
{
    const Digest *digest = &content->digest;
    GBytes *bytes = source_archive_read_bytes(project->db, digest);
    if (content->kind == CONTENT_DIRECTORY) {
        bytes = bytes ? bytes : store_get_bytes(project->store, digest, NULL);
        return bytes ? bytes : read_unchanged_tree(project, path, digest);
    }
    g_autofree char *blob = store_format_blob_path(project->store, digest);
    bytes = bytes ? bytes : read_unchanged_file(blob, digest);
    bytes = bytes ? bytes : commit_read_file(commit, path, digest);
    bytes = bytes ? bytes : commit_read_lfs_file(commit, path, digest, MAX_LFS_FILE_SIZE);
    g_autofree char *absolute = project_get_path(project, path);
    return bytes ? bytes : read_unchanged_file(absolute, digest);
}

bool has_source_copy(const Project *project, const Digest *digest)
{
    g_autofree char *blob = store_format_blob_path(project->store, digest);
    return source_archive_contains(project->db, digest) || access(blob, R_OK) == 0;
}
