#include "engine/provenance/crate_files.h"

#include "engine/git/ignore_checker.h"
#include "engine/provenance/source_policy.h"
#include "engine/provenance/source_recovery.h"
#include "executor/cas/file_state.h"
#include "executor/cas/permissions.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

const char *crate_file_get_reason(const CrateFile *file)
{
    static const char *const reasons[] = {
        [INCLUDED_WORKFLOW] = "workflow",
        [INCLUDED_RESULT] = "result",
        [INCLUDED_COMMITTED] = "committed",
        [INCLUDED_INPUT] = "declared input",
        [INCLUDED_CODE] = "source code",
        [INCLUDED_ON_REQUEST] = "--include",
        [EXCLUDED_BY_DEFAULT] = "not committed, declared or source code",
        [EXCLUDED_UNREAD] = "no task is known to have read it",
        [EXCLUDED_EXTERNAL] = "outside the project",
        [EXCLUDED_CREDENTIAL] = "looks like a credential",
        [EXCLUDED_PRIVATE] = "readable by fewer users than the project",
        [EXCLUDED_IGNORED] = "ignored by git",
        [EXCLUDED_IGNORE_UNKNOWN] = "in a git repository that cannot be read",
        [EXCLUDED_SECRET] = "contains a secret, so never exported",
        [EXCLUDED_TOO_LARGE] = "over the size limit, --largest",
        [EXCLUDED_UNAVAILABLE] = "no readable copy of this version",
    };
    return reasons[file->decision];
}

static bool matches_components(char **pattern, char **path)
{
    if (!*pattern)
        return true;
    if (g_str_equal(*pattern, "**"))
        return matches_components(pattern + 1, path) || (*path && matches_components(pattern, path + 1));
    return *path && (g_str_equal(*pattern, *path) || fnmatch(*pattern, *path, 0) == 0) &&
           matches_components(pattern + 1, path + 1);
}

bool matches_include_pattern(const char *pattern, const char *path)
{
    g_autofree char *full_pattern =
        g_strconcat(strchr(pattern, '/') ? "" : "**/",
                    pattern + (g_str_has_prefix(pattern, "./") ? strlen("./") : 0), NULL);
    if (g_str_has_suffix(full_pattern, "/"))
        full_pattern[strlen(full_pattern) - 1] = '\0';
    g_auto(GStrv) pattern_components = g_strsplit(full_pattern, "/", -1);
    g_auto(GStrv) path_components = g_strsplit(path, "/", -1);
    return *pattern && matches_components(pattern_components, path_components);
}

static bool is_requested(const CrateWriter *writer, const CrateFile *file)
{
    for (const char *const *pattern = writer->include_patterns; *pattern; pattern++)
        if (matches_include_pattern(*pattern, file->path) ||
            matches_include_pattern(*pattern, file->crate_path))
            return true;
    return false;
}

/* The location of a file's recorded version; at most one of `bytes` and `path` is set. */
typedef struct {
    GBytes *bytes;
    char *path;
    uint64_t size;
    bool is_committed, is_archived, is_blob;
} FileSource;

static void clear_file_source(FileSource *source)
{
    g_clear_pointer(&source->bytes, g_bytes_unref);
    g_clear_pointer(&source->path, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileSource, clear_file_source)

static bool find_blob(const Project *project, const CrateFile *file, FileSource *source)
{
    g_autofree char *blob = store_format_blob_path(project->store, &file->content.digest);
    struct stat status;
    if (stat(blob, &status) != 0 || access(blob, R_OK) != 0)
        return false;
    source->path = g_steal_pointer(&blob);
    source->size = (uint64_t)status.st_size;
    return source->is_blob = true;
}

static void find_file_source(const CrateWriter *writer, const CrateFile *file, FileSource *source)
{
    const Project *project = writer->run->project;
    const Digest *digest = &file->content.digest;
    if (file->is_result && find_blob(project, file, source))
        return;
    source->bytes = commit_read_file(writer->run->commit, file->path, digest);
    source->is_committed = source->bytes || commit_has_lfs_pointer(writer->run->commit, file->path, digest);
    source->is_archived = source_archive_contains(project->db, digest);
    source->bytes = source->bytes ? source->bytes : source_archive_read_bytes(project->db, digest);
    source->bytes = source->bytes ? source->bytes : read_unchanged_file(file->path, digest);
    struct stat status;
    if (source->bytes) {
        source->size = g_bytes_get_size(source->bytes);
    } else if (!find_blob(project, file, source) && stat(file->path, &status) == 0) {
        /* A file that is too large to include is not worth hashing. */
        FileState current_state = (uint64_t)status.st_size > writer->max_file_size
                                      ? (FileState){.content = file->content}
                                      : file_state_read_shallow(project->digest_cache, file->path);
        source->path = digest_equal(&current_state.content.digest, digest) ? g_strdup(file->path) : NULL;
        source->size = (uint64_t)status.st_size;
    }
}

/* The store has a source only if it was too private for the index. A stored result keeps its own mode. */
static bool is_private(const CrateWriter *writer, const CrateFile *file, const FileSource *source)
{
    if (source->is_blob)
        return !file->is_result;
    return access(file->path, F_OK) == 0 && !source_archive_can_store_path(writer->run->project, file->path);
}

static IgnoreStatus get_ignore_status(const CrateWriter *writer, const CrateFile *file,
                                      const FileSource *source)
{
    IgnoreStatus status = ignore_checker_get_status(writer->ignore_checker, file->path);
    /* Git refuses another user's repository; but a run that could read it did not copy an ignored file. */
    bool was_checked = source->is_archived && json_get_string_field(writer->run->run, "commit");
    return status == IGNORE_UNKNOWN && was_checked ? IGNORE_NO : status;
}

static CrateDecision classify_by_allow_list(const CrateWriter *writer, const CrateFile *file,
                                            const FileSource *source)
{
    if (is_credential_path(file->path) || is_private_key(source->bytes))
        return EXCLUDED_CREDENTIAL;
    if (is_private(writer, file, source))
        return EXCLUDED_PRIVATE;
    if (file->path[0] == '/' && !file->is_declared)
        return EXCLUDED_EXTERNAL;
    if (file->is_result)
        return INCLUDED_RESULT;
    if (source->is_committed)
        return INCLUDED_COMMITTED;
    IgnoreStatus ignore_status = get_ignore_status(writer, file, source);
    if (ignore_status != IGNORE_NO)
        return ignore_status == IGNORE_YES ? EXCLUDED_IGNORED : EXCLUDED_IGNORE_UNKNOWN;
    if (file->is_declared)
        return INCLUDED_INPUT;
    if (!is_source_code_path(file->path) && !is_script(source->bytes))
        return EXCLUDED_BY_DEFAULT;
    return file->is_known_read ? INCLUDED_CODE : EXCLUDED_UNREAD;
}

static CrateDecision decide_inclusion(const CrateWriter *writer, const CrateFile *file,
                                      const FileSource *source)
{
    if (source_archive_is_secret(writer->run->project->db, &file->content.digest))
        return EXCLUDED_SECRET;
    CrateDecision decision = classify_by_allow_list(writer, file, source);
    if (decision >= EXCLUDED_BY_DEFAULT && !is_requested(writer, file))
        return decision;
    if (!source->bytes && !source->path)
        return EXCLUDED_UNAVAILABLE;
    if (source->size > writer->max_file_size)
        return EXCLUDED_TOO_LARGE;
    if (source->bytes ? secret_set_matches_bytes(writer->secrets, source->bytes)
                      : secret_set_matches_file(writer->secrets, source->path))
        return EXCLUDED_SECRET;
    return decision >= EXCLUDED_BY_DEFAULT ? INCLUDED_ON_REQUEST : decision;
}

static bool copy_and_verify_file(const char *path, int destination_fd, const Digest *expected, GError **err)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    Digest actual;
    if (fd < 0 || !digest_hash_stream(fd, destination_fd, &actual))
        return fail_errno(err, "cannot copy %s into the crate", path);
    return digest_equal(&actual, expected) ||
           fail_with_code(err, ERROR_SYSTEM, "%s changed while it was copied into the crate", path);
}

static bool write_file(const CrateWriter *writer, const CrateFile *file, const FileSource *source,
                       GError **err)
{
    g_autofree char *destination = g_build_filename(writer->directory, file->crate_path, NULL);
    if (!files_create_parent_directory(destination, err))
        return false;
    if (source->is_blob)
        return store_extract_content(writer->run->project->store, &file->content, destination, err);
    mode_t mode = (file->content.kind == CONTENT_EXECUTABLE ? 0777 : 0666) &
                  ~(mode_t)(is_private(writer, file, source) ? MASK_OWNER_ONLY : MASK_PUBLIC);
    g_auto(Fd) fd = open(destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || (source->bytes && !fd_write_all(fd, g_bytes_get_data(source->bytes, NULL), source->size)))
        return fail_errno(err, "cannot write %s", destination);
    return (source->bytes || copy_and_verify_file(source->path, fd, &file->content.digest, err)) &&
           (close(g_steal_fd(&fd)) == 0 || fail_errno(err, "cannot write %s", destination));
}

bool crate_writer_add_file(const CrateWriter *writer, CrateFile *file, GError **err)
{
    g_auto(FileSource) source = {0};
    find_file_source(writer, file, &source);
    file->decision = decide_inclusion(writer, file, &source);
    file->size = source.size;
    return !crate_file_is_included(file) || write_file(writer, file, &source, err);
}
