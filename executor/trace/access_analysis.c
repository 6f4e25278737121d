#include "executor/cas/tree.h"
#include "executor/trace/analysis_rules.h"
#include "executor/trace/paths.h"

static const FileDigest missing_content = {.kind = CONTENT_MISSING};

void add_dependency(const AccessAnalysis *analysis, const AccessRecord *record, char tag, FileDigest content)
{
    bool is_project_path = record->path_class == PATH_PROJECT || record->path_class == PATH_RESULTS;
    /* Instances share one set of system dependencies, so it must not contain the paths that each of them
     * writes. Missing files, directories and symlinks are mostly the same for all. */
    bool is_shared = tag == DEPENDENCY_SYMLINK || (tag == DEPENDENCY_PATH && !file_digest_is_file(&content));
    bool is_own =
        access_record_is_written(record) || tag == DEPENDENCY_CREATED || (is_project_path && !is_shared);
    DependencyList *list = is_own ? analysis->project_deps : analysis->system_deps;
    bool is_relative = record->path[0] == '/' && record->reached_by_relative_path;
    g_autofree char *relative_path =
        is_relative ? build_relative_path(analysis->input->root, record->path) : NULL;
    if (is_relative)
        dependency_list_add(list, tag, relative_path, content);
    if (!is_relative || record->reached_by_absolute_path)
        dependency_list_add(list, tag, record->path, content);
}

static void mark_uncacheable(const AccessAnalysis *analysis, const char *prefix, const char *path,
                             const char *suffix)
{
    if (!analysis->job_result->uncacheable_reason)
        analysis->job_result->uncacheable_reason = g_strconcat(prefix, path, suffix, NULL);
}

static bool is_in_temporary_directory(const AnalysisInput *input, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    const char *const directories[] = {"/tmp", "/var/tmp", "/dev/shm", input->temporary_directory, NULL};
    return g_strv_contains(directories, parent);
}

static bool has_random_name(const AnalysisInput *input, const AccessRecord *record)
{
    unsigned flags = ACCESS_EXCLUSIVE | ACCESS_OWNER_ONLY | ACCESS_REPLACE;
    if ((record->initial_flags & flags) != flags || record->initial.type != FILE_MISSING)
        return false;
    /* A lock has a fixed name, which the task may have to wait for. */
    return is_in_temporary_directory(input, record->path) ||
           (record->final.type == FILE_MISSING && !g_str_has_suffix(record->path, "lock"));
}

bool is_scratch_path(const AnalysisInput *input, const AccessRecord *record)
{
    if (has_random_name(input, record))
        return true;
    g_autofree char *path = g_strdup(record->path);
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        const AccessRecord *ancestor = g_hash_table_lookup(input->records, path);
        if (ancestor && access_record_is_written(ancestor) &&
            (ancestor->final.type == FILE_SYMLINK || has_random_name(input, ancestor)))
            return true;
    }
    return false;
}

static bool is_sqlite_file(const AnalysisInput *input, const AccessRecord *record, const char *suffix)
{
    if (!g_str_has_suffix(record->path, suffix))
        return false;
    g_autofree char *database = g_strndup(record->path, strlen(record->path) - strlen(suffix));
    return g_hash_table_contains(input->records, database) || record->path_class == PATH_RESULTS;
}

bool is_empty_sqlite_file(const AnalysisInput *input, const AccessRecord *record, const PathState *state)
{
    return is_sqlite_file(input, record, "-shm") ||
           (is_sqlite_file(input, record, "-wal") && state->size == 0);
}

/* No result depends on the location of the project, $HOME or $TMPDIR, or on the layout of results/. */
static bool is_layout_directory(const AnalysisInput *input, const char *path)
{
    return is_path_within(path, RESULTS_DIRECTORY) || g_str_equal(path, ".") || g_str_equal(path, "/") ||
           is_path_within(input->root, path) || (input->home && is_path_within(input->home, path)) ||
           (input->temporary_directory && is_path_within(input->temporary_directory, path));
}

/* The modes and symlinks of installed software differ between machines, to no effect. */
static bool has_own_attributes(const AccessRecord *record)
{
    return record->path_class == PATH_PROJECT || record->path_class == PATH_EXTERNAL;
}

/* A write fails without its directory. One that the task inspected or created has its own record. */
static void add_parent_directory(const AccessAnalysis *analysis, const AccessRecord *record)
{
    g_autofree char *path = g_path_get_dirname(record->path);
    AccessRecord parent = *record;
    parent.path = path;
    if (!g_hash_table_contains(analysis->input->records, path) && !is_layout_directory(analysis->input, path))
        add_dependency(analysis, &parent, DEPENDENCY_PATH, (FileDigest){.kind = CONTENT_DIRECTORY});
}

/* The kind of entry (DEPENDENCY_OUTPUT_PATH) that the task's writes work on, or 0 if that is not known. */
static char get_replaceable_kind(const AccessRecord *record)
{
    bool is_opened = (record->initial_flags & ACCESS_MODIFY) ||
                     (record->initial_flags & (ACCESS_REPLACE | ACCESS_EXCLUSIVE | ACCESS_RENAME_TARGET)) ==
                         ACCESS_REPLACE;
    if (is_opened)
        return CONTENT_FILE;
    if (record->final.type == FILE_DIRECTORY)
        return record->initial_flags & ACCESS_RENAME_TARGET ? CONTENT_DIRECTORY : 0;
    return record->final.type == FILE_MISSING ? 0 : CONTENT_OTHER;
}

/* A write fails, or is redirected, if an entry of another type exists at its path. */
static void add_write_conditions(const AccessAnalysis *analysis, const AccessRecord *record)
{
    /* Each costs an lstat() in every later run, which an unpacked data set would make slow. */
    enum { MAX_OUTPUT_PATH_COUNT = 1000 };
    if (!has_own_attributes(record) || is_scratch_path(analysis->input, record))
        return;
    add_parent_directory(analysis, record);
    char kind = get_replaceable_kind(record);
    if (kind && analysis->input->has_outputs && analysis->written_path_count <= MAX_OUTPUT_PATH_COUNT)
        add_dependency(analysis, record, DEPENDENCY_OUTPUT_PATH, (FileDigest){.kind = kind});
    /* Hidden directories hold caches, whose contents do not depend on the task that fills them. */
    const PathState *final = &record->final;
    if (record->path_class == PATH_EXTERNAL && final->type == FILE_REGULAR &&
        (record->flags & ACCESS_DESTRUCTIVE) && !strstr(record->path, "/.") && analysis->input->has_outputs &&
        analysis->written_path_count <= MAX_OUTPUT_PATH_COUNT)
        add_dependency(analysis, record, DEPENDENCY_EXTERNAL_WRITE,
                       digest_metadata(final->size, final->mtime_ns, final->mode));
}

static bool has_same_digest(const AccessRecord *record)
{
    return record->initial.is_hashed && record->final.is_hashed &&
           record->initial.type == record->final.type &&
           digest_equal(&record->initial.content.digest, &record->final.content.digest);
}

bool has_same_contents(const AccessRecord *record)
{
    return record->initial.is_hashed && record->final.is_hashed
               ? has_same_digest(record)
               : record->initial.stat_hash == record->final.stat_hash;
}

static void check_for_concurrent_edit(const AccessAnalysis *analysis, const AccessRecord *record)
{
    bool is_unchanged =
        access_record_matches_initial_file(record, &record->final) && has_same_contents(record);
    bool is_own_change = g_hash_table_contains(analysis->modified_inodes, &record->initial.inode) &&
                         (!(record->flags & ACCESS_SETATTR) || has_same_digest(record));
    if (is_unchanged || is_own_change)
        return;
    JobResult *job_result = analysis->job_result;
    bool is_verified = record->reads_verified && !record->read_after_change && !job_result->is_untraced;
    job_result->read_only_old_contents =
        is_verified && (!job_result->modified_input || job_result->read_only_old_contents);
    if (!job_result->modified_input)
        job_result->modified_input = g_strdup(record->path);
    entries_append(analysis->modified_inputs, &(Entry){ENTRY_DEFAULT, missing_content, record->path});
}

static void analyze_unwritten_file(const AccessAnalysis *analysis, const AccessRecord *record)
{
    /* The next run finds the attributes that this one set. */
    bool sets_attributes = (record->flags & ACCESS_SETATTR) && record->final.type == FILE_REGULAR &&
                           (!record->initial.is_hashed || has_same_digest(record));
    const PathState *state = sets_attributes ? &record->final : &record->initial;
    if (record->flags & ACCESS_READ)
        check_for_concurrent_edit(analysis, record);
    if (!state->is_hashed) {
        add_dependency(analysis, record, DEPENDENCY_METADATA,
                       digest_metadata(state->size, state->mtime_ns, state->mode));
        return;
    }
    bool is_inspected_result = record->path_class == PATH_RESULTS && !(record->flags & ACCESS_READ);
    add_dependency(analysis, record, is_inspected_result ? DEPENDENCY_INSPECTED_RESULT : DEPENDENCY_PATH,
                   state->content);
    /* Most programs call stat() on what they read, and have no interest in its mode. */
    if ((record->flags & ACCESS_GET_MODE) && !(record->flags & ACCESS_READ) && has_own_attributes(record))
        add_dependency(analysis, record, DEPENDENCY_MODE, digest_mode(state->mode));
}

/* `mkdir -p` accepts a directory that exists. A task that reports the failed mkdir() and then calls stat()
 * makes the same calls, so only a directory that is used for output or as a cache may go missing. */
static bool is_ensured_directory(const AccessAnalysis *analysis, const AccessRecord *record)
{
    const char *path = record->path;
    return (record->first_flags & ACCESS_EXCLUSIVE) && (record->flags & ACCESS_CONFIRMS_MKDIR) &&
           (g_hash_table_contains(analysis->written_directories, path) || path[0] == '.' ||
            strstr(path, "/.") || is_in_temporary_directory(analysis->input, path));
}

static void analyze_unwritten(const AccessAnalysis *analysis, const AccessRecord *record)
{
    const PathState *initial = &record->initial;
    if (initial->type == FILE_SYMLINK) {
        add_dependency(analysis, record, DEPENDENCY_SYMLINK, initial->content);
        return;
    }
    bool has_attributes = has_own_attributes(record);
    if ((record->flags & ACCESS_TEST_WRITABLE) && has_attributes && initial->type != FILE_MISSING &&
        initial->type != FILE_INACCESSIBLE)
        add_dependency(analysis, record, DEPENDENCY_WRITABLE, digest_writability(!record->is_unwritable));
    if (initial->type == FILE_DIRECTORY && is_layout_directory(analysis->input, record->path))
        return;
    if ((record->flags & ACCESS_NOFOLLOW) && has_attributes)
        add_dependency(analysis, record, DEPENDENCY_SYMLINK, missing_content);
    if (!(record->flags & (ACCESS_STAT | ACCESS_READ | ACCESS_LISTS | ACCESS_EXCLUSIVE)))
        return;
    bool ensures_directory = is_ensured_directory(analysis, record);
    if (ensures_directory && has_attributes)
        add_parent_directory(analysis, record);
    if (initial->type == FILE_REGULAR)
        analyze_unwritten_file(analysis, record);
    else if (initial->type == FILE_DIRECTORY && ensures_directory)
        add_dependency(analysis, record, DEPENDENCY_CREATED, initial->content);
    else if (initial->type != FILE_SPECIAL || record->path_class == PATH_PROJECT)
        add_dependency(analysis, record, DEPENDENCY_PATH, initial->content);
}

bool reads_initial_contents(const AccessRecord *record)
{
    return record->initial.type != FILE_MISSING && (record->initial_flags & ACCESS_READ);
}

/* True if what the task does may depend on whether the path existed before it wrote it. */
static bool inspects_before_writing(const AccessRecord *record)
{
    if ((record->probe_flags | record->initial_flags) & (ACCESS_STAT | ACCESS_READ))
        return true;
    if (record->probe_flags & (ACCESS_EXCLUSIVE | ACCESS_REMOVE))
        return true;
    /* `cp -n default config; cat config` */
    return record->initial.type == FILE_MISSING && (record->first_flags & ACCESS_INCIDENTAL) &&
           (record->flags & ACCESS_READ);
}

/* True if only the file's existence counts. A log outside the project grows with each instance, and the
 * engine cannot attribute its lines; a removal shows only that the path existed. */
static bool is_any_contents_accepted(const AccessRecord *record)
{
    bool is_external_log = !is_project_relative_path(record->path) && (record->flags & ACCESS_APPEND) &&
                           !(record->flags & (ACCESS_READ | ACCESS_DESTRUCTIVE));
    return record->final.type == FILE_REGULAR && (is_external_log || record->probe_flags == ACCESS_REMOVE);
}

bool needs_final_digest(const AccessRecord *record, bool has_outputs)
{
    if (record->is_declared)
        return false;
    if (!access_record_is_written(record))
        return record->initial.is_hashed;
    if (!has_outputs)
        return true;
    return reads_initial_contents(record)
               ? record->initial.size == record->final.size
               : inspects_before_writing(record) && !is_any_contents_accepted(record);
}

static void add_initial_contents(const AccessAnalysis *analysis, const AccessRecord *record)
{
    char tag = record->initial.type == FILE_SYMLINK ? DEPENDENCY_SYMLINK : DEPENDENCY_PATH;
    add_dependency(analysis, record, tag,
                   has_same_digest(record) ? record->final.content : record->initial.content);
}

/* The next run finds what this one left, so that is what must stay the same. */
static void add_final_state(const AccessAnalysis *analysis, const AccessRecord *record)
{
    const PathState *final = &record->final;
    bool was_missing = record->initial.type == FILE_MISSING;
    /* `echo line >> log; cat log` reads more in each run. */
    bool reads_own_appends = was_missing && !record->probe_flags && (record->initial_flags & ACCESS_APPEND) &&
                             (record->initial_flags & ACCESS_READ) && final->size > 0;
    if ((record->probe_flags & ACCESS_NOFOLLOW) && final->type != FILE_SYMLINK && has_own_attributes(record))
        add_dependency(analysis, record, DEPENDENCY_SYMLINK, missing_content);
    /* Once the task has removed a directory that it entered, its relative paths resolve differently. */
    bool was_entered = (record->probe_flags & ACCESS_OPEN_DIRECTORY) && !(record->flags & ACCESS_LIST);
    if (was_entered && record->initial.type == FILE_DIRECTORY && final->type != FILE_DIRECTORY)
        add_initial_contents(analysis, record);
    else if (final->type == FILE_MISSING || reads_own_appends)
        add_dependency(analysis, record, DEPENDENCY_PATH, missing_content);
    else if (final->type == FILE_SYMLINK)
        add_dependency(analysis, record, DEPENDENCY_SYMLINK, final->content);
    else if (final->type != FILE_DIRECTORY || !is_layout_directory(analysis->input, record->path))
        add_dependency(analysis, record, was_missing ? DEPENDENCY_CREATED : DEPENDENCY_OVERWRITTEN,
                       is_any_contents_accepted(record) ? (FileDigest){.kind = CONTENT_FILE}
                                                        : final->content);
}

/* A task without outputs is up to date while the files that it wrote are as it left them. */
static void analyze_undeclared_output(AccessAnalysis *analysis, const AccessRecord *record)
{
    const PathState *final = &record->final;
    bool updates_existing_file =
        record->initial.type == FILE_REGULAR && (record->initial_flags & (ACCESS_READ | ACCESS_MODIFY));
    if (final->type == FILE_MISSING && record->initial.type != FILE_MISSING) {
        mark_uncacheable(analysis, "the task deletes ", record->path, ", which it did not create");
    } else if (updates_existing_file && !has_same_contents(record)) {
        mark_uncacheable(analysis, "the task modifies ", record->path, ", which it did not create");
    } else if (final->type == FILE_SYMLINK) {
        add_dependency(analysis, record, DEPENDENCY_SYMLINK, final->content);
        analysis->written_file_count++;
    } else if (final->type == FILE_MISSING) {
        if (inspects_before_writing(record) && !is_scratch_path(analysis->input, record))
            add_final_state(analysis, record);
    } else if (final->type == FILE_REGULAR
                   ? !reads_initial_contents(record)
                   : final->type == FILE_DIRECTORY && !is_layout_directory(analysis->input, record->path)) {
        add_dependency(analysis, record, DEPENDENCY_WRITTEN, final->content);
        analysis->written_file_count += final->type == FILE_REGULAR && !strstr(record->path, "/.cache/");
    }
}

static void analyze_record(AccessAnalysis *analysis, const AccessRecord *record)
{
    const AnalysisInput *input = analysis->input;
    /* Every connection, also one that only reads, creates and removes these files. */
    if (is_empty_sqlite_file(input, record, &record->initial) &&
        (is_empty_sqlite_file(input, record, &record->final) || !access_record_is_written(record))) {
        if (g_str_has_suffix(record->path, "-wal"))
            add_dependency(analysis, record, DEPENDENCY_CREATED,
                           (FileDigest){CONTENT_FILE, compute_digest("", 0)});
        return;
    }
    if (!access_record_is_written(record)) {
        if (!is_scratch_path(input, record))
            analyze_unwritten(analysis, record);
        return;
    }
    add_write_conditions(analysis, record);
    if (reads_initial_contents(record))
        add_initial_contents(analysis, record);
    if (!input->has_outputs)
        analyze_undeclared_output(analysis, record);
    else if (!reads_initial_contents(record) && inspects_before_writing(record) &&
             !is_scratch_path(input, record))
        add_final_state(analysis, record);
}

static void decide_cacheability(const AccessAnalysis *analysis)
{
    JobResult *job_result = analysis->job_result;
    bool has_outputs = analysis->input->has_outputs;
    if (!has_outputs && job_result->is_untraced)
        mark_uncacheable(analysis, "the task declares no outputs, and its writes cannot be traced", "", "");
    if (!has_outputs && job_result->task_modified_input)
        mark_uncacheable(analysis, "the task modifies one of its inputs", "", "");
    if (!has_outputs && analysis->written_file_count == 0)
        mark_uncacheable(analysis, "the task declares no outputs and writes no file", "", "");
    /* Without tracing the change may be the task's own, and running it again would only repeat it. */
    if (job_result->modified_input && job_result->is_untraced)
        mark_uncacheable(analysis, "the task cannot be traced, and ", job_result->modified_input,
                         " changed while it ran");
    if (job_result->uncacheable_reason) {
        g_clear_pointer(&job_result->modified_input, g_free);
        g_clear_pointer(&job_result->modified_inputs, g_bytes_unref);
        job_result->read_only_old_contents = false;
    }
}

int compare_record_paths(gconstpointer left, gconstpointer right)
{
    return strcmp(((const AccessRecord *)left)->path, ((const AccessRecord *)right)->path);
}

static void index_writes(AccessAnalysis *analysis, AccessRecord *record)
{
    if ((record->flags & (ACCESS_WRITES | ACCESS_SETATTR)) && record->initial.type == FILE_REGULAR)
        g_hash_table_add(analysis->modified_inodes, &record->initial.inode);
    if (!access_record_is_written(record))
        return;
    analysis->written_path_count++;
    for (const char *slash = record->path; (slash = strchr(slash + 1, '/'));)
        g_hash_table_add(analysis->written_directories,
                         g_strndup(record->path, (gsize)(slash - record->path)));
}

void analyze_dependencies(const AnalysisInput *input, JobResult *job_result)
{
    g_autoptr(GHashTable) modified_inodes = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) written_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GBytes *modified_inputs = g_steal_pointer(&job_result->modified_inputs);
    AccessAnalysis analysis = {.input = input,
                               .job_result = job_result,
                               .project_deps = dependency_list_new(),
                               .system_deps = dependency_list_new(),
                               .modified_inodes = modified_inodes,
                               .written_directories = written_directories,
                               .modified_inputs = modified_inputs ? g_bytes_unref_to_array(modified_inputs)
                                                                  : g_byte_array_new()};
    g_autoptr(GList) records = g_list_sort(g_hash_table_get_values(input->records), compare_record_paths);
    for (const GList *node = records; node; node = node->next)
        index_writes(&analysis, node->data);
    for (const GList *node = records; node; node = node->next)
        if (!((const AccessRecord *)node->data)->is_declared)
            analyze_record(&analysis, node->data);
    analyze_listings(&analysis);
    Entry entry;
    for (EntryReader reader = entry_reader_open(input->environment_dependencies);
         entry_reader_next(&reader, &entry);) {
        dependency_list_add(analysis.system_deps, entry.tag, entry.path, entry.content);
        if (entry.tag == DEPENDENCY_LITERAL_PREFIX)
            dependency_list_add(analysis.project_deps, entry.tag, entry.path, entry.content);
    }
    job_result->modified_inputs = g_byte_array_free_to_bytes(analysis.modified_inputs);
    if (!job_result->modified_input)
        g_clear_pointer(&job_result->modified_inputs, g_bytes_unref);
    decide_cacheability(&analysis);
    job_result->project_deps = dependency_list_finish(analysis.project_deps);
    job_result->system_deps = dependency_list_finish(analysis.system_deps);
}
