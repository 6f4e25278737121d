#include "engine/maintenance/verify.h"

#include "engine/cache/dependency_validator.h"
#include "engine/cache/index_maintenance.h"
#include "engine/cache/project_opener.h"
#include "engine/cache/publish.h"
#include "engine/cache/side_output_index.h"
#include "engine/cache/source_archive.h"
#include "engine/history/retention_queries.h"
#include "engine/history/sql_json.h"
#include "engine/maintenance/environments.h"
#include "engine/maintenance/store_usage.h"
#include "engine/provenance/lineage.h"
#include "executor/cas/file_state.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DAMAGED_DIRECTORY STATE_DIRECTORY "/damaged"

typedef struct {
    Project *project;
    bool should_repair;
    json_t *error_reports;
    GHashTable *blobs;            /* the valid blobs, as in store_usage.h */
    GHashTable *reported_digests; /* Digest of a reported blob to its error report */
    uint64_t bytes;
    uint64_t private_count; /* of blobs that this user may not read */
} VerifyContext;

static json_t *add_error_report(json_t *error_reports, const char *kind, const char *path, const char *detail)
{
    json_t *error_report = json_pack("{ss so so sn}", "kind", kind, "path", json_from_string(path), "detail",
                                     json_from_string(detail), "repair");
    json_array_append_new(error_reports, error_report);
    return error_report;
}

static void record_repair(void *error_report, const char *text)
{
    json_object_set_new(error_report, "repair", json_from_string(text));
}

static bool is_corruption_error(const GError *error)
{
    return strstr(error->message, "verify --repair");
}

/* If the index is corrupt, fails with an error for which is_corruption_error() is true. */
static Project *open_and_check_index(const char *root, bool should_repair, LockWaitCallback *on_lock_wait,
                                     GError **err)
{
    g_autoptr(Project) project =
        project_open(root, should_repair ? PROJECT_WRITE : PROJECT_READ, on_lock_wait, err);
    if (!project)
        return NULL;
    g_autofree char *corruption = index_check_integrity(project->db);
    if (!db_commit(project->db, err))
        return NULL;
    if (!corruption)
        return g_steal_pointer(&project);
    error_set(err, ERROR_SYSTEM, "%s\n  `xpflow verify --repair` sets it aside", corruption);
    return NULL;
}

/* The logs are moved too, since the new index numbers its runs from 1 again. */
static bool quarantine_index(const char *root, LockWaitCallback *on_lock_wait, json_t *error_report,
                             GError **err)
{
    g_auto(Fd) lock = project_acquire_lock(root, on_lock_wait, err);
    g_autofree char *directory = g_strconcat(root, "/" DAMAGED_DIRECTORY "/XXXXXX", NULL);
    if (lock < 0 || !files_create_parent_directory(directory, err))
        return false;
    if (!g_mkdtemp_full(directory, 0777))
        return fail_errno(err, "cannot create a directory in %s", DAMAGED_DIRECTORY);
    static const char *const index_paths[] = {PROJECT_LOGS, PROJECT_INDEX "-wal", PROJECT_INDEX "-shm",
                                              PROJECT_INDEX "-journal", PROJECT_INDEX};
    for (size_t i = 0; i < G_N_ELEMENTS(index_paths); i++) {
        g_autofree char *destination = g_strconcat(directory, index_paths[i] + strlen(STATE_DIRECTORY), NULL);
        g_autofree char *path = g_build_filename(root, index_paths[i], NULL);
        if (!files_rename(path, destination) && errno != ENOENT)
            return fail_errno(err, "cannot move %s to %s", index_paths[i], destination);
    }
    g_autofree char *text = g_strdup_printf("set aside in %s, and a new one started; tasks will run again",
                                            directory + strlen(root) + 1);
    record_repair(error_report, text);
    return true;
}

static void check_rows(const VerifyContext *context)
{
    Db *db = context->project->db;
    g_autoptr(GArray) sets = index_list_row_ids(db, TABLE_DEPENDENCY_SETS);
    for (guint i = 0; i < sets->len; i++) {
        g_autoptr(GBytes) entries = load_dependency_set(db, g_array_index(sets, int64_t, i));
        json_t *error_report = entries ? NULL
                                       : add_error_report(context->error_reports, "damaged record",
                                                          PROJECT_INDEX, "a dependency set");
        if (error_report && context->should_repair) {
            index_delete_row(db, TABLE_DEPENDENCY_SETS, g_array_index(sets, int64_t, i));
            record_repair(error_report, "removed");
        }
    }
    g_auto(Query) copies = index_query_copies(db);
    for (CopyRow row; index_next_copy(&copies, &row);) {
        g_autoptr(GBytes) bytes = row.has_digest ? source_archive_read_bytes(db, &row.digest) : NULL;
        json_t *error_report = bytes ? NULL
                                     : add_error_report(context->error_reports, "damaged record",
                                                        PROJECT_INDEX, "a copy of a source file");
        if (error_report && context->should_repair) {
            index_delete_row(db, TABLE_COPIES, row.id);
            record_repair(error_report, "removed");
        }
    }
    json_auto_t *dangling = index_count_dangling_rows(db);
    const char *table = NULL;
    json_t *count = NULL;
    json_object_foreach(dangling, table, count) {
        g_autofree char *detail =
            g_strdup_printf("%" JSON_INTEGER_FORMAT " in the table '%s'", json_integer_value(count), table);
        record_repair(add_error_report(context->error_reports, "dangling rows", PROJECT_INDEX, detail),
                      context->should_repair ? "removed" : NULL);
    }
    if (context->should_repair)
        index_delete_dangling_rows(db);
}

static const char *get_relative_path(const VerifyContext *context, const char *path)
{
    return path + strlen(context->project->root) + 1;
}

static void check_blobs(VerifyContext *context)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, context->blobs);
    gpointer size = NULL;
    for (Digest *digest = NULL, actual; g_hash_table_iter_next(&iterator, (gpointer *)&digest, &size);) {
        g_autofree char *path = store_format_blob_path(context->project->store, digest);
        g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 && errno == EACCES) {
            context->private_count++;
            continue;
        }
        bool is_readable = fd >= 0 && digest_hash_stream(fd, -1, &actual);
        context->bytes += GPOINTER_TO_SIZE(size);
        if (is_readable && digest_equal(&actual, digest))
            continue;
        json_t *error_report =
            add_error_report(context->error_reports, "damaged blob", get_relative_path(context, path),
                             is_readable ? "the contents do not match the digest" : g_strerror(errno));
        if (context->should_repair && files_remove(path, NULL))
            record_repair(error_report, "removed");
        g_hash_table_iter_steal(&iterator);
        g_hash_table_insert(context->reported_digests, digest, error_report);
    }
}

typedef struct {
    const VerifyContext *context;
    bool is_complete;
} OutputCheck;

static void check_stored_content(const char *path, const FileDigest *content, void *user)
{
    OutputCheck *check = user;
    const VerifyContext *context = check->context;
    if (g_hash_table_contains(context->blobs, &content->digest) ||
        digest_equal(&content->digest, &(Digest){0}))
        return;
    json_t *error_report = g_hash_table_lookup(context->reported_digests, &content->digest);
    /* An active run may have stored the blob since the store was listed. */
    if (!error_report && store_has_blob(context->project->store, &content->digest))
        return;
    g_autofree char *blob = store_format_blob_path(context->project->store, &content->digest);
    g_autofree char *detail = g_strconcat("the contents of ", path, NULL);
    if (!error_report)
        g_hash_table_insert(context->reported_digests, g_memdup2(&content->digest, sizeof(Digest)),
                            error_report = add_error_report(context->error_reports, "missing blob",
                                                            get_relative_path(context, blob), NULL));
    json_object_set_new(error_report, "detail", json_from_string(detail));
    FileState published;
    FileDigest stored;
    g_autofree char *published_path = project_get_path(context->project, path);
    bool is_restored =
        context->should_repair &&
        file_state_read(context->project->digest_cache, published_path, &published, NULL) &&
        file_digest_equal(&published.content, content) &&
        store_put_path(context->project->store, published_path, STORE_DURABLE, &stored, NULL) &&
        file_digest_equal(&stored, content);
    if (is_restored)
        digest_sizes_set(context->blobs, &content->digest, published.size);
    if (context->should_repair)
        record_repair(error_report, is_restored ? (g_str_has_prefix(path, RESULTS_DIRECTORY "/")
                                                       ? "restored from results/"
                                                       : "restored from the project")
                                                : "the task will run again when the output is needed");
    check->is_complete &= is_restored;
}

/* Reading a corrupt tree deletes it, which only --repair may do. */
static void check_stored_tree(OutputCheck *check, const char *path, const FileDigest *content)
{
    check_stored_content(path, content, check);
    if (content->kind == CONTENT_DIRECTORY && g_hash_table_contains(check->context->blobs, &content->digest))
        walk_content_tree(check->context->project, path, content, check_stored_content, check);
}

static bool check_side_output(const char *path, const FileDigest *content, void *context)
{
    OutputCheck check = {context, true};
    check_stored_content(path, content, &check);
    return check.is_complete || !check.context->should_repair;
}

/* Current results come first, since their published files can restore missing blobs. */
static json_int_t check_results(const VerifyContext *context)
{
    Db *db = context->project->db;
    g_auto(Query) cursor = history_query_reusable_results(db);
    g_autoptr(GArray) incomplete = g_array_new(FALSE, FALSE, sizeof(int64_t));
    Entry output;
    for (ReusableRow row; history_next_reusable(&cursor, &row);) {
        OutputCheck check = {context, true};
        for (EntryReader reader = {row.outputs, row.outputs_size}; entry_reader_next(&reader, &output);) {
            g_autofree char *path = format_output_path(row.workflow, row.path, &output);
            check_stored_tree(&check, path, &output.content);
        }
        if (!check.is_complete && context->should_repair)
            g_array_append_val(incomplete, row.result);
    }
    for (guint i = 0; i < incomplete->len; i++)
        index_mark_result_lost(db, g_array_index(incomplete, int64_t, i));
    side_outputs_visit_stored(db, check_side_output, (void *)context);
    g_autoptr(GArray) results = index_list_row_ids(db, TABLE_RESULTS);
    return results->len;
}

static void collect_published_result(const char *path, const Result *result, void *instances)
{
    if (result->is_published)
        g_hash_table_insert(instances, g_strdup(path), (gpointer)result);
}

/* A deleted file is not an error: the next run restores it. */
static char *find_edited_output(const VerifyContext *context, const char *directory, const Result *result)
{
    Entry output;
    for (EntryReader reader = result_read_outputs(result); entry_reader_next(&reader, &output);) {
        g_autofree char *path = g_build_filename(directory, output.path, NULL);
        FileState current_state = {0};
        g_autofree char *absolute_path = project_get_path(context->project, path);
        bool is_readable =
            file_state_read(context->project->digest_cache, absolute_path, &current_state, NULL);
        if (is_readable && current_state.content.kind != CONTENT_MISSING &&
            !digest_equal(&current_state.content.digest, &output.content.digest))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool check_workflow(const VerifyContext *context, const char *workflow, int64_t last_run, GError **err)
{
    g_auto(Arena) arena = {0};
    g_autoptr(GHashTable) instances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    results_load_latest(context->project->db, workflow, &arena, collect_published_result, instances);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, instances);
    const Result *result = NULL;
    for (const char *path = NULL;
         g_hash_table_iter_next(&iterator, (gpointer *)&path, (gpointer *)&result);) {
        g_autofree char *directory = g_build_filename(RESULTS_DIRECTORY, workflow, path, NULL);
        g_autofree char *edited_path = find_edited_output(context, directory, result);
        json_t *error_report = edited_path
                                   ? add_error_report(context->error_reports, "edited result", edited_path,
                                                      "the file differs from the recorded output")
                                   : NULL;
        if (!error_report || !context->should_repair)
            continue;
        PublishTarget target = {context->project, last_run, directory, result, record_repair, error_report};
        record_repair(error_report, "restored from the store");
        if (!publish_result(&target, result, NULL, NULL) && !unpublish_result(&target, false, err))
            return false;
    }
    return true;
}

static bool check_published_results(const VerifyContext *context, GError **err)
{
    /* Read at once: on NFS, a query that stays open during the hashing would block a run that starts. */
    json_auto_t *rows = history_list_last_runs(context->project->db);
    size_t index = 0;
    json_t *row = NULL;
    json_array_foreach(rows, index, row)
        if (!check_workflow(context, json_get_string_field(row, "workflow"),
                            json_get_integer_field(row, "run"), err))
            return false;
    return true;
}

static void report_altered_environment(void *user, const char *specification, const char *path)
{
    const VerifyContext *context = user;
    g_autofree char *detail = g_strdup_printf("differs from the build of %s", specification);
    json_t *error_report = add_error_report(context->error_reports, "altered environment", path, detail);
    if (context->should_repair)
        json_object_set_new(error_report, "repair",
                            json_string("the environment is built again when a task needs it"));
}

static bool check_project(Project *project, json_t *document, bool should_repair, GError **err)
{
    /* Discard the digest cache, since bit rot does not change a file's timestamps. */
    digest_cache_free(project->digest_cache);
    project->digest_cache = digest_cache_new(NULL, NULL);
    g_autoptr(GHashTable) blobs = store_usage_measure_blobs(project->store);
    g_autoptr(GHashTable) reported_digests = digest_sizes_new();
    VerifyContext context = {
        project, should_repair, json_object_get(document, "problems"), blobs, reported_digests, 0, 0};
    json_object_set_new(document, "blobs", json_integer(g_hash_table_size(blobs)));
    check_rows(&context);
    check_blobs(&context);
    verify_environments(project, should_repair, report_altered_environment, &context);
    if (context.private_count > 0)
        json_array_append_new(
            json_object_get(document, "notes"),
            json_from_format(
                "stored files that only another user may read were not checked: %" G_GUINT64_FORMAT,
                context.private_count));
    json_object_set_new(document, "bytes", json_integer((json_int_t)context.bytes));
    json_object_set_new(document, "results", json_integer(check_results(&context)));
    /* An active run replaces published files before it updates the index. */
    g_autofree char *lock_owner = should_repair ? NULL : project_describe_lock_owner(project->root);
    if (lock_owner)
        json_array_append_new(
            json_object_get(document, "notes"),
            json_from_format("results/ was not checked, because %s has the project lock", lock_owner));
    return (lock_owner || check_published_results(&context, err)) && db_commit(project->db, err);
}

json_t *verify_project(const char *root, bool should_repair, LockWaitCallback *on_lock_wait, GError **err)
{
    json_auto_t *document = json_pack("{sb si si si s[] s[]}", "ok", false, "blobs", 0, "bytes", 0, "results",
                                      0, "problems", "notes");
    json_t *error_reports = json_object_get(document, "problems"), *error_report = NULL;
    g_autoptr(GError) error = NULL;
    g_autofree char *state_directory = g_build_filename(root, STATE_DIRECTORY, NULL);
    g_autoptr(Project) project =
        open_and_check_index(root, should_repair && access(state_directory, F_OK) == 0, on_lock_wait, &error);
    if (!project && !is_corruption_error(error)) {
        g_propagate_error(err, g_steal_pointer(&error));
        return NULL;
    }
    if (!project) {
        error->message[strcspn(error->message, "\n")] = '\0';
        error_report = add_error_report(error_reports, "damaged index", PROJECT_INDEX, error->message);
        if (should_repair && (!quarantine_index(root, on_lock_wait, error_report, err) ||
                              !(project = open_and_check_index(root, true, on_lock_wait, err))))
            return NULL;
    }
    if (project && !check_project(project, document, should_repair, err))
        return NULL;
    bool ok = true;
    size_t index = 0;
    json_array_foreach(error_reports, index, error_report)
        ok &= json_get_string_field(error_report, "repair") != NULL;
    json_object_set_new(document, "ok", json_boolean(ok));
    return json_incref(document);
}
