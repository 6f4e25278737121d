#include "engine/provenance/ro_crate.h"

#include "engine/cache/source_archive.h"
#include "engine/git/ignore_checker.h"
#include "engine/history/attempt_queries.h"
#include "engine/provenance/crate_metadata.h"
#include "engine/provenance/project_location.h"
#include "engine/provenance/workflow_secrets.h"
#include "engine/workflow/glob.h"
#include "executor/cas/file_state.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/files.h"

typedef struct {
    CrateFile file;
    GPtrArray *producers, *consumers; /* CreateAction entities */
} FileRecord;

typedef struct {
    const Snapshot *run;
    CrateWriter writer;
    CrateMetadata metadata;
    json_t *summary;
    Digest workflow_digest;
    mode_t workflow_mask;       /* of the workflow file and the metadata, which repeats its commands */
    GPtrArray *records;         /* FileRecords, in order of first use */
    GHashTable *records_by_key; /* by digest and path */
    GHashTable *crate_paths;    /* those that are assigned */
    GHashTable *output_paths;   /* of each output, by instance path and name, and by digest and name */
    Arena arena;
} Exporter;

static void free_record(gpointer data)
{
    FileRecord *record = data;
    g_ptr_array_unref(record->producers);
    g_ptr_array_unref(record->consumers);
    g_free(record);
}

/* A path outside the project would disclose the user's directories, so only its base name is used. */
static const char *assign_crate_path(Exporter *exporter, const char *path, const Digest *digest)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *crate_path = is_project_relative_path(path) ? g_strdup(path) : NULL;
    for (unsigned i = 0; !crate_path || g_hash_table_contains(exporter->crate_paths, crate_path); i++) {
        g_free(crate_path);
        crate_path = i == 0 ? g_strdup_printf("other/%.12s/%s", digest_format_hex(digest).text, name)
                            : g_strdup_printf("other/%.12s-%u/%s", digest_format_hex(digest).text, i, name);
    }
    char *assigned = arena_strdup(&exporter->arena, crate_path);
    g_hash_table_add(exporter->crate_paths, assigned);
    return assigned;
}

static FileRecord *find_or_add_record(Exporter *exporter, const char *path, const FileDigest *content)
{
    g_autofree char *key = g_strconcat(digest_format_hex(&content->digest).text, path, NULL);
    FileRecord *record = g_hash_table_lookup(exporter->records_by_key, key);
    if (record)
        return record;
    record = g_new(FileRecord, 1);
    *record = (FileRecord){{.path = arena_strdup(&exporter->arena, path),
                            .content = *content,
                            .crate_path = assign_crate_path(exporter, path, &content->digest)},
                           g_ptr_array_new(),
                           g_ptr_array_new()};
    g_ptr_array_add(exporter->records, record);
    g_hash_table_insert(exporter->records_by_key, g_steal_pointer(&key), record);
    return record;
}

typedef struct {
    Exporter *exporter;
    json_t *action;
    const LineageInput *input;    /* NULL for an output */
    const char *untraced_command; /* NULL if the attempt was traced */
    GHashTable *unopened_paths;   /* those that the attempt only passed to stat() */
} CrateFileContext;

static bool has_command_argument(const char *command, const char *path)
{
    g_auto(GStrv) arguments = g_strsplit_set(command, " \t\n;|&<>()`'\"=", -1);
    g_autofree char *dotted_path = g_strconcat("./", path, NULL);
    return g_strv_contains((const char *const *)arguments, path) ||
           g_strv_contains((const char *const *)arguments, dotted_path);
}

static void collect_file(const char *path, const FileDigest *content, void *user)
{
    const CrateFileContext *context = user;
    /* The workflow file is in the crate already, as the instrument of the run. */
    if (!file_digest_is_file(content) ||
        (context->input && digest_equal(&content->digest, &context->exporter->workflow_digest) &&
         g_str_equal(path, context->exporter->run->file)))
        return;
    FileRecord *record = find_or_add_record(context->exporter, path, content);
    const LineageInput *input = context->input;
    g_ptr_array_add(input ? record->consumers : record->producers, context->action);
    record->file.is_result |= !input || input->producer != 0;
    record->file.is_declared |= input && input->input_name;
    record->file.is_known_read |=
        context->untraced_command
            ? has_command_argument(context->untraced_command, path)
            : !context->unopened_paths || !g_hash_table_contains(context->unopened_paths, path);
}

static void collect_outputs(Exporter *exporter, const InstanceResult *instance, json_t *action)
{
    for (size_t i = 0; i < instance->node->output_count; i++) {
        const Entry *output = &instance->node->outputs[i];
        g_autofree char *path = format_output_path(exporter->run->workflow, instance->path, output);
        g_autofree char *name = g_path_get_basename(output->path);
        g_hash_table_insert(exporter->output_paths, g_strconcat(instance->path, "/", name, NULL),
                            g_strdup(path));
        g_hash_table_insert(exporter->output_paths,
                            g_strconcat(digest_format_hex(&output->content.digest).text, name, NULL),
                            g_strdup(path));
        walk_content_tree(exporter->run->project, path, &output->content, collect_file,
                          &(CrateFileContext){.exporter = exporter, .action = action});
    }
}

/* An input given as TASK.OUTPUT is its producer's file or, if that has moved, any with the same contents. */
static const char *get_input_path(const Exporter *exporter, const LineageInput *input)
{
    if (!input->is_task_output)
        return input->path;
    const LineageNode *producer = lineage_get_node(exporter->run->lineage_graph, input->producer);
    g_autofree char *instance_key = producer ? g_strconcat(producer->path, "/", input->path, NULL) : NULL;
    g_autofree char *digest_key =
        g_strconcat(digest_format_hex(&input->content.digest).text, input->path, NULL);
    const char *path = instance_key ? g_hash_table_lookup(exporter->output_paths, instance_key) : NULL;
    return path ? path : g_hash_table_lookup(exporter->output_paths, digest_key);
}

/* Python imports such a module from its bytecode, and only calls stat() on the source. */
static bool has_python_bytecode(const char *path)
{
    if (!g_str_has_suffix(path, ".py"))
        return false;
    g_autofree char *directory = g_path_get_dirname(path), *prefix = g_path_get_basename(path);
    g_autofree char *cache = g_build_filename(directory, "__pycache__", NULL);
    g_autoptr(GPtrArray) names = files_list_directory(cache);
    prefix[strlen(prefix) - strlen("py")] = '\0';
    for (guint i = 0; names && i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], prefix))
            return true;
    return false;
}

static GHashTable *list_unopened_paths(const Snapshot *run, const LineageNode *node)
{
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    Entry entry;
    for (EntryReader set = lineage_read_dependency_set(run->lineage_graph, node->project_deps);
         entry_reader_next(&set, &entry);)
        if (entry.tag == DEPENDENCY_MODE && !has_python_bytecode(entry.path))
            g_hash_table_add(paths, (gpointer)entry.path);
    return paths;
}

static void add_traced_symlinks(const Snapshot *run, IgnoreChecker *ignore_checker)
{
    g_autoptr(PathClassifier) classifier = path_classifier_new(run->project->root);
    g_autoptr(GArray) sets = snapshot_list_dependency_sets(run);
    Entry entry;
    for (guint i = 0; i < sets->len; i++)
        for (EntryReader set =
                 lineage_read_dependency_set(run->lineage_graph, g_array_index(sets, int64_t, i));
             entry_reader_next(&set, &entry);)
            if (is_source_symlink(classifier, &entry))
                ignore_checker_add_symlink(ignore_checker, entry.path);
}

static void collect_files(Exporter *exporter)
{
    const Snapshot *run = exporter->run;
    g_autofree CrateFileContext *contexts = g_new(CrateFileContext, run->instances->len);
    for (guint i = 0; i < run->instances->len; i++) {
        const InstanceResult *instance = &g_array_index(run->instances, InstanceResult, i);
        json_auto_t *attempt = history_get_attempt_summary(run->project, instance->node->attempt);
        const char *command =
            json_get_boolean_field(attempt, "coarse") ? json_get_string_field(attempt, "command") : NULL;
        contexts[i] =
            (CrateFileContext){exporter, crate_metadata_add_action(&exporter->metadata, instance, attempt),
                               NULL, arena_strdup(&exporter->arena, command), NULL};
        collect_outputs(exporter, instance, contexts[i].action);
    }
    for (void *item = json_object_iter(exporter->metadata.upgrades); item;
         item = json_object_iter_next(exporter->metadata.upgrades, item))
        json_array_append_new(json_object_get(exporter->summary, "notes"),
                              json_from_format("%s since the run; the crate names the earlier version",
                                               json_object_iter_key(item)));
    for (guint i = 0; i < run->instances->len; i++) {
        const LineageNode *node = g_array_index(run->instances, InstanceResult, i).node;
        g_autoptr(GHashTable) unopened_paths = contexts[i].unopened_paths = list_unopened_paths(run, node);
        for (size_t k = 0; k < node->input_count; k++) {
            const LineageInput *input = contexts[i].input = &node->inputs[k];
            const char *path = get_input_path(exporter, input);
            if (path)
                walk_content_tree(run->project, path, &input->content, collect_file, &contexts[i]);
        }
    }
}

static void collect_workflow_sources(Exporter *exporter)
{
    g_auto(Query) cursor = history_query_run_sources(exporter->run->project->db, exporter->run->id);
    FileDigest content = {.kind = CONTENT_FILE};
    for (const char *path = NULL; history_next_run_source(&cursor, &path, &content.digest);)
        find_or_add_record(exporter, path, &content)->file.is_declared = true;
}

static bool matches_any_record(const Exporter *exporter, const char *pattern)
{
    for (guint i = 0; i < exporter->records->len; i++) {
        const FileRecord *record = exporter->records->pdata[i];
        if (matches_include_pattern(pattern, record->file.path) ||
            matches_include_pattern(pattern, record->file.crate_path))
            return true;
    }
    return matches_include_pattern(pattern, json_get_string_field(exporter->metadata.workflow, "name"));
}

/* A file that the run did not use, such as a README, must be named exactly: no wildcard ever adds one. */
static bool collect_requested_files(Exporter *exporter, GError **err)
{
    const Project *project = exporter->run->project;
    for (const char *const *pattern = exporter->writer.include_patterns; *pattern; pattern++) {
        if (matches_any_record(exporter, *pattern))
            continue;
        FileDigest content = file_state_read_shallow(project->digest_cache, *pattern).content;
        if (!file_digest_is_file(&content))
            return fail(err, "--include '%s' matches no file that run %" G_GINT64_FORMAT " used%s", *pattern,
                        exporter->run->id,
                        glob_is_pattern(*pattern) ? "" : ", and is not the path of a file");
        g_autofree char *path = normalize_path(project->root, ".", *pattern);
        find_or_add_record(exporter, path, &content);
    }
    return true;
}

static void add_to_summary(json_t *summary, const CrateFile *file)
{
    bool is_included = crate_file_is_included(file);
    json_t *path = json_from_string(file->crate_path);
    json_object_set_new(json_object_get(summary, "reasons"), json_string_value(path),
                        json_string(crate_file_get_reason(file)));
    json_array_append_new(json_object_get(summary, is_included ? "included" : "left_out"), path);
    if (!is_included)
        return;
    json_object_set_new(summary, "files", json_integer(json_get_integer_field(summary, "files") + 1));
    json_object_set_new(summary, "bytes",
                        json_integer(json_get_integer_field(summary, "bytes") + (json_int_t)file->size));
}

static bool write_record(Exporter *exporter, FileRecord *record, GError **err)
{
    if (!crate_writer_add_file(&exporter->writer, &record->file, err))
        return false;
    add_to_summary(exporter->summary, &record->file);
    json_t *entity = crate_metadata_add_file(&exporter->metadata, &record->file);
    if (record->producers->len || record->consumers->len)
        crate_entity_append_reference(exporter->metadata.run_action,
                                      record->producers->len ? "result" : "object", entity);
    for (guint i = 0; i < record->producers->len; i++)
        crate_entity_append_reference(record->producers->pdata[i], "result", entity);
    for (guint i = 0; i < record->consumers->len; i++)
        crate_entity_append_reference(record->consumers->pdata[i], "object", entity);
    return true;
}

static mode_t get_workflow_mask(const Exporter *exporter)
{
    const Project *project = exporter->run->project;
    g_autofree char *file = project_get_path(project, exporter->run->file);
    g_autofree char *blob = store_format_blob_path(project->store, &exporter->workflow_digest);
    const char *source = g_file_test(file, G_FILE_TEST_IS_REGULAR) ? file : blob;
    /* As for the other files, the directories above the project do not count. */
    return permissions_get_copy_mask(source, project->root) == MASK_PUBLIC
               ? MASK_PUBLIC
               : MASK_GROUP_ONLY | permissions_get_copy_mask(source, exporter->writer.directory);
}

static bool write_masked_text(const Exporter *exporter, const char *masked, CrateFile *file, GError **err)
{
    g_autofree char *path = g_build_filename(exporter->writer.directory, file->crate_path, NULL);
    file->size = strlen(masked);
    file->content = (FileDigest){CONTENT_FILE, compute_digest(masked, file->size)};
    return files_write(path, "", 0, err) &&
           (permissions_apply_mask(path, exporter->workflow_mask) ||
            fail_errno(err, "cannot set the permissions of %s", path)) &&
           files_write(path, masked, file->size, err);
}

static bool write_workflow(Exporter *exporter, CrateFile *file, GError **err)
{
    const Snapshot *run = exporter->run;
    Digest digest = exporter->workflow_digest = compute_bytes_digest(run->definition);
    g_autofree char *name =
        is_safe_relative_path(run->file) ? g_strdup(run->file) : g_path_get_basename(run->file);
    *file =
        (CrateFile){.crate_path = assign_crate_path(exporter, name, &digest), .decision = INCLUDED_WORKFLOW};
    g_autofree char *text = source_archive_read_masked_text(run->project->db, &digest);
    text =
        text ? text : g_strndup(g_bytes_get_data(run->definition, NULL), g_bytes_get_size(run->definition));
    g_autofree char *masked = secret_set_mask_text(exporter->writer.secrets, text);
    exporter->workflow_mask = get_workflow_mask(exporter);
    if (!write_masked_text(exporter, masked, file, err))
        return false;
    if (!digest_equal(&file->content.digest, &digest))
        json_array_append_new(json_object_get(exporter->summary, "notes"),
                              json_from_format("%s contains the value of a secret, which is masked", name));
    add_to_summary(exporter->summary, file);
    return true;
}

static bool write_crate(Exporter *exporter, const CrateOptions *options, GError **err)
{
    CrateFile workflow, descriptor = {.crate_path = CRATE_METADATA_FILE};
    g_hash_table_add(exporter->crate_paths, CRATE_METADATA_FILE);
    if (!write_workflow(exporter, &workflow, err))
        return false;
    crate_metadata_init(&exporter->metadata, exporter->run, options, &workflow);
    collect_workflow_sources(exporter);
    collect_files(exporter);
    if (!collect_requested_files(exporter, err))
        return false;
    for (guint i = 0; i < exporter->records->len; i++)
        if (!write_record(exporter, exporter->records->pdata[i], err))
            return false;
    g_autofree char *text = crate_metadata_serialize(&exporter->metadata);
    g_autofree char *masked = secret_set_mask_string(exporter->writer.secrets, text);
    return db_commit(exporter->run->project->db, err) &&
           write_masked_text(exporter, masked, &descriptor, err);
}

static void remove_contents(const char *directory)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        files_remove(path, NULL);
    }
}

static SecretSet *load_secrets(const Snapshot *run)
{
    g_autoptr(Workflow) workflow = snapshot_parse_workflow(run);
    g_auto(Arena) arena = {0};
    return workflow ? secret_set_new(read_workflow_secrets(workflow, &arena)) : NULL;
}

json_t *ro_crate_export(const Project *project, int64_t id, const CrateOptions *options, GError **err)
{
    g_autoptr(Snapshot) run = snapshot_load(project, id, err);
    if (run && !run->definition)
        error_set(err, ERROR_SYSTEM, "the store has no readable copy of %s as it was in that run", run->file);
    g_autofree char *directory =
        run && run->definition ? files_create_empty_directory(options->directory, err) : NULL;
    if (!directory)
        return NULL;
    json_auto_t *summary = json_pack("{sI so si si s[] s[] s{} s[]}", "run", (json_int_t)id, "folder",
                                     json_from_string(options->directory), "files", 0, "bytes", 0, "included",
                                     "left_out", "reasons", "notes");
    snapshot_add_incompleteness_notes(run, json_object_get(summary, "notes"));
    g_autoptr(SecretSet) secrets = load_secrets(run);
    g_autoptr(IgnoreChecker) ignore_checker = ignore_checker_new(project->root);
    add_traced_symlinks(run, ignore_checker);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(free_record);
    g_autoptr(GHashTable) records_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) crate_paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) output_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Exporter exporter = {.run = run,
                         .writer = {run, directory, options->include_patterns, options->max_file_size,
                                    secrets, ignore_checker},
                         .summary = summary,
                         .records = records,
                         .records_by_key = records_by_key,
                         .crate_paths = crate_paths,
                         .output_paths = output_paths};
    bool is_written = write_crate(&exporter, options, err);
    crate_metadata_clear(&exporter.metadata);
    arena_clear(&exporter.arena);
    if (!is_written)
        remove_contents(directory);
    return is_written ? json_incref(summary) : NULL;
}
