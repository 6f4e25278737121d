#include "engine/provenance/source_archiver.h"

#include "engine/git/ignore_checker.h"
#include "engine/provenance/lineage.h"
#include "engine/provenance/project_location.h"
#include "engine/provenance/source_policy.h"
#include "engine/provenance/source_recovery.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/metrics/metric_set.h"

#include <time.h>

enum { MAX_METRICS_COPY_SIZE = 64 << 10 };

enum {
    SMALL_FILE_SIZE = 64 << 10, /* a file up to this size is copied even past MAX_BYTES_PER_RUN */
    MAX_BYTES_PER_RESULT = 16 << 20,
    MAX_BYTES_PER_RUN = 128 << 20,
    MAX_SCAN_SIZE = 1 << 30, /* ten times the default file size limit of a crate */
};

struct SourceArchiver {
    Project *project;
    const GitStatus *git;
    const SecretSet *secrets;
    time_t start_time;
    GMutex lock; /* guards the rest */
    GHashTable *seen_digests, *seen_dependency_sets;
    PathClassifier *classifier;
    IgnoreChecker *ignore_checker;
    Commit *commit;
    bool is_commit_loaded, found_edit;
    uint64_t copied_bytes;
};

typedef struct {
    char *path;
    Digest digest;
    struct stat status;
} Candidate;

SourceArchiver *source_archiver_new(Project *project, const GitStatus *git, const SecretSet *secrets)
{
    SourceArchiver *archiver = g_new(SourceArchiver, 1);
    *archiver = (SourceArchiver){.project = project,
                                 .git = git,
                                 .secrets = secrets,
                                 .start_time = time(NULL),
                                 .seen_digests =
                                     g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL),
                                 .seen_dependency_sets = g_hash_table_new(NULL, NULL),
                                 .classifier = path_classifier_new(project->root),
                                 .ignore_checker = ignore_checker_new(project->root)};
    return archiver;
}

void source_archiver_free(SourceArchiver *archiver)
{
    g_hash_table_unref(archiver->seen_digests);
    g_hash_table_unref(archiver->seen_dependency_sets);
    path_classifier_free(archiver->classifier);
    ignore_checker_free(archiver->ignore_checker);
    commit_close(archiver->commit);
    g_free(archiver);
}

/* An export may run without the secrets in its environment, so their files are identified now. */
static void scan_for_secrets(const SourceArchiver *archiver, const char *path, const Digest *digest)
{
    struct stat status;
    if (!archiver->secrets || stat(path, &status) != 0 || status.st_size > MAX_SCAN_SIZE ||
        !secret_set_matches_file(archiver->secrets, path))
        return;
    source_archive_mark_secret(archiver->project->db, digest, NULL);
    /* A run that did not have the secret may have copied the file. */
    source_archive_restrict_copy(archiver->project, digest, NULL);
}

static void scan_stored_file(const char *path G_GNUC_UNUSED, const FileDigest *content, void *user)
{
    const SourceArchiver *archiver = user;
    g_autofree char *blob = store_format_blob_path(archiver->project->store, &content->digest);
    if (file_digest_is_file(content))
        scan_for_secrets(archiver, blob, &content->digest);
}

static void scan_outputs(SourceArchiver *archiver, GBytes *outputs)
{
    Entry output;
    for (EntryReader reader = entry_reader_open(outputs); entry_reader_next(&reader, &output);)
        walk_content_tree(archiver->project, output.path, &output.content, scan_stored_file, archiver);
}

/* False if it was marked already. */
static bool mark_digest_seen(SourceArchiver *archiver, const Digest *digest)
{
    return !g_hash_table_contains(archiver->seen_digests, digest) &&
           g_hash_table_add(archiver->seen_digests, g_memdup2(digest, sizeof *digest));
}

static char *make_work_tree_relative(const SourceArchiver *archiver, const char *path)
{
    return location_relativize_path(&(ProjectLocation){archiver->project->root, archiver->git->prefix}, path);
}

static void add_candidate_file(SourceArchiver *archiver, const char *path, const FileDigest *content,
                               off_t max_size, GArray *candidates)
{
    Candidate file = {.digest = content->digest};
    if (!file_digest_is_file(content) || is_path_within(path, RESULTS_DIRECTORY) ||
        !mark_digest_seen(archiver, &file.digest))
        return;
    scan_for_secrets(archiver, path, &file.digest);
    if (stat(path, &file.status) != 0 || file.status.st_size > max_size)
        return;
    file.path = make_work_tree_relative(archiver, path);
    g_array_append_val(candidates, file);
}

/* A file that some reader of the index may not read is copied to the store, where each blob has its own
 * mode. */
static void store_copy(const SourceArchiver *archiver, const char *path, GBytes *bytes)
{
    Project *project = archiver->project;
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    Digest digest;
    if (source_archive_can_store_path(project, path))
        source_archive_store_bytes(project->db, data, size);
    else /* a failure loses only the copy */
        store_put_masked_bytes(project->store, data, size,
                               permissions_get_copy_mask(path, PROJECT_STORE) | MASK_GROUP_ONLY, &digest,
                               NULL);
}

static void add_directory(SourceArchiver *archiver, const char *path, const Digest *digest,
                          GArray *candidates)
{
    g_autoptr(GBytes) tree =
        mark_digest_seen(archiver, digest) ? read_unchanged_tree(archiver->project, path, digest) : NULL;
    if (tree)
        store_copy(archiver, path, tree);
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);) {
        g_autofree char *file = normalize_path(archiver->project->root, path, entry.path);
        add_candidate_file(archiver, file, &entry.content, MAX_COPY_SIZE, candidates);
    }
}

static void add_traced_file(SourceArchiver *archiver, const char *path, const FileDigest *content,
                            GArray *candidates)
{
    if (is_software_path(archiver->classifier, path))
        return;
    if (path[0] == '/') /* outside the work tree, so never copied */
        scan_for_secrets(archiver, path, &content->digest);
    else
        add_candidate_file(archiver, path, content, MAX_COPY_SIZE, candidates);
}

static void add_dependency_set(SourceArchiver *archiver, int64_t id, GBytes *set, GArray *candidates)
{
    if (!g_hash_table_add(archiver->seen_dependency_sets, GSIZE_TO_POINTER(id)))
        return;
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        if (is_source_symlink(archiver->classifier, &entry))
            ignore_checker_add_symlink(archiver->ignore_checker, entry.path);
        if (!file_digest_is_file(&entry.content) ||
            (entry.tag != DEPENDENCY_PATH && entry.tag != DEPENDENCY_WRITTEN))
            continue;
        g_autofree char *path = make_work_tree_relative(archiver, entry.path);
        /* Files written by a task without outputs are not in the store, and `xpflow diff` needs their
         * metrics. */
        if (entry.tag == DEPENDENCY_WRITTEN && strchr(path, '.') &&
            metric_format_from_name(path) != METRIC_FORMAT_NONE)
            add_candidate_file(archiver, path, &entry.content, MAX_METRICS_COPY_SIZE, candidates);
        else if (entry.tag == DEPENDENCY_WRITTEN)
            scan_for_secrets(archiver, path, &entry.content.digest);
        else if (path[0] != '/' || archiver->secrets)
            add_traced_file(archiver, path, &entry.content, candidates);
    }
}

static Commit *load_commit(SourceArchiver *archiver)
{
    if (!archiver->is_commit_loaded)
        archiver->commit = commit_open(archiver->project->root, archiver->git->commit, archiver->git->prefix);
    archiver->is_commit_loaded = true;
    return archiver->commit;
}

static bool is_committed(SourceArchiver *archiver, const Candidate *file)
{
    g_autoptr(GBytes) bytes = commit_read_file(load_commit(archiver), file->path, &file->digest);
    return bytes;
}

static bool was_edited_during_run(SourceArchiver *archiver, const Candidate *file)
{
    const GitStatus *git = archiver->git;
    if (git->is_dirty || file->status.st_ctim.tv_sec < archiver->start_time ||
        !commit_has_path(load_commit(archiver), file->path) || is_committed(archiver, file))
        return false;
    /* The bytes also differ from the blob's under a filter, such as LFS or CRLF conversion. */
    g_autofree char *path = get_work_tree_path(git->prefix, file->path);
    g_auto(WorkTreeStatus) status = {0};
    return !repository_read_status(git->repository, path, &status, NULL) ||
           g_hash_table_size(status.changed_paths) > 0;
}

/* A restricted mode on the file itself, unlike one on a home directory above it, suggests a credential. */
static bool is_private_file(const SourceArchiver *archiver, const Candidate *file)
{
    return !(file->status.st_mode & S_IROTH) && !source_archive_can_store_path(archiver->project, file->path);
}

/* A small file is copied even if it is committed, as a commit can be rewritten and then collected. */
static bool should_copy(SourceArchiver *archiver, const Candidate *file)
{
    Db *db = archiver->project->db;
    if (source_archive_contains(db, &file->digest) || source_archive_is_secret(db, &file->digest) ||
        is_credential_path(file->path) || is_private_file(archiver, file) ||
        ignore_checker_get_status(archiver->ignore_checker, file->path) != IGNORE_NO)
        return false;
    return file->status.st_size <= SMALL_FILE_SIZE ||
           (archiver->copied_bytes < MAX_BYTES_PER_RUN && !is_committed(archiver, file));
}

static int compare_sizes(const void *left, const void *right)
{
    off_t a = ((const Candidate *)left)->status.st_size, b = ((const Candidate *)right)->status.st_size;
    return (a > b) - (a < b);
}

static void copy_smallest_first(SourceArchiver *archiver, GArray *candidates)
{
    g_array_sort(candidates, compare_sizes);
    uint64_t limit = archiver->copied_bytes + MAX_BYTES_PER_RESULT;
    for (guint i = 0; i < candidates->len; i++) {
        const Candidate *file = &g_array_index(candidates, Candidate, i);
        archiver->found_edit = archiver->found_edit || was_edited_during_run(archiver, file);
        g_autoptr(GBytes) bytes =
            archiver->copied_bytes + (uint64_t)file->status.st_size <= limit && should_copy(archiver, file)
                ? read_unchanged_file(file->path, &file->digest)
                : NULL;
        if (bytes && !is_private_key(bytes) && !secret_set_matches_bytes(archiver->secrets, bytes)) {
            store_copy(archiver, file->path, bytes);
            archiver->copied_bytes += g_bytes_get_size(bytes);
        }
    }
}

static void clear_candidate(gpointer candidate)
{
    g_free(((Candidate *)candidate)->path);
}

void source_archiver_add_definition(SourceArchiver *archiver, const char *path, GBytes *bytes,
                                    const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&archiver->lock);
    Project *project = archiver->project;
    bool has_secret = secret_set_matches_bytes(archiver->secrets, bytes);
    if (has_secret) {
        source_archive_mark_secret(project->db, digest, NULL);
        source_archive_restrict_copy(project, digest, NULL);
    }
    source_archive_restrict_index(project, path); /* parts of the file are in the recorded actions */
    if (has_source_copy(project, digest))
        return;
    Digest stored;
    if (has_secret || is_credential_path(path) || is_private_key(bytes) ||
        (path[0] != '/' && ignore_checker_get_status(archiver->ignore_checker, path) == IGNORE_YES))
        store_put_masked_bytes(project->store, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                               MASK_OWNER_ONLY, &stored, NULL);
    else
        store_copy(archiver, path, bytes);
}

bool source_archiver_add_result(SourceArchiver *archiver, const Job *job, const JobResult *job_result,
                                const Result *result)
{
    if (archiver->secrets)
        scan_outputs(archiver, job_result->outputs);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&archiver->lock);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_array_set_clear_func(candidates, clear_candidate);
    for (size_t i = 0; i < job->action->file_count; i++) {
        const ActionFile *file = &job->action->files[i];
        if (!file->is_stored && file->content.kind == CONTENT_DIRECTORY)
            add_directory(archiver, file->source, &file->content.digest, candidates);
        else if (!file->is_stored)
            add_candidate_file(archiver, file->source, &file->content, MAX_COPY_SIZE, candidates);
    }
    add_dependency_set(archiver, result->project_deps, job_result->project_deps, candidates);
    add_dependency_set(archiver, result->system_deps, job_result->system_deps, candidates);
    bool had_found_edit = archiver->found_edit;
    if (!archiver->git->error)
        copy_smallest_first(archiver, candidates);
    return archiver->found_edit && !had_found_edit;
}
