#include "engine/provenance/reproduce.h"

#include "engine/cache/project_opener.h"
#include "engine/provenance/package_report.h"
#include "engine/provenance/source_restore.h"
#include "executor/cas/permissions.h"
#include "support/files.h"
#include "support/install_path.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *create_work_directory(const char *requested_directory, GError **err)
{
    g_autofree char *temp_directory = g_build_filename(g_get_tmp_dir(), "xpflow-reproduce-XXXXXX", NULL);
    if (requested_directory || g_mkdtemp(temp_directory))
        return files_create_empty_directory(requested_directory ? requested_directory : temp_directory, err);
    error_set_errno(err, ERROR_SYSTEM, "cannot create a directory in %s", g_get_tmp_dir());
    return NULL;
}

/* The sources that are restored there may come from private directories. */
static bool restrict_to_owner(const char *directory, GError **err)
{
    return permissions_apply_mask(directory, MASK_OWNER_ONLY) ||
           fail_errno(err, "cannot make %s private", directory);
}

static GStrv build_run_command(const Snapshot *run, const RestoredSource *restored,
                               const char *const *options)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autofree char *executable = resolve_install_path("bin/xpflow");
    g_strv_builder_add_many(arguments, executable, "run", "--keep-going", "--frozen", "--remote-cache=none",
                            NULL);
    g_strv_builder_addv(arguments, (const char **)options);
    for (guint i = 0; i < restored->overrides->len; i++)
        g_strv_builder_add_many(arguments, "--set", restored->overrides->pdata[i], NULL);
    const json_t *request = json_object_get(run->run, "request");
    g_autofree const char **recipes = json_array_to_strv(json_object_get(request, "recipes"));
    g_autofree const char **targets = json_array_to_strv(json_object_get(request, "targets"));
    for (const char **recipe = recipes; *recipe; recipe++)
        g_strv_builder_add_many(arguments, "--recipe", *recipe, NULL);
    g_strv_builder_add_many(arguments, "--", restored->workflow_file, NULL);
    g_strv_builder_addv(arguments, targets);
    return g_strv_builder_end(arguments);
}

static void set_parent_death_signal(gpointer unused G_GNUC_UNUSED)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* A task failure appears in the comparison, and is not an error. */
static bool run_restored_workflow(const Snapshot *run, const RestoredSource *restored,
                                  const char *const *options, GError **err)
{
    g_auto(GStrv) command = build_run_command(run, restored, options);
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(restored->project_directory, command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL,
                      set_parent_death_signal, NULL, NULL, NULL, &status, &error))
        return fail_with_code(err, ERROR_SYSTEM, "%s", error->message);
    return (WIFEXITED(status) && WEXITSTATUS(status) <= EXIT_TASK_FAILED) ||
           fail_with_code(err, ERROR_TASK, "the run in %s did not complete", restored->project_directory);
}

/* Returns a tree from each instance's path to its snapshot_list_output_files(). */
static GTree *index_files_by_instance(const Snapshot *run)
{
    GTree *instances = string_tree_new((GDestroyNotify)g_tree_unref);
    for (guint i = 0; i < run->instances->len; i++) {
        const InstanceResult *instance = &g_array_index(run->instances, InstanceResult, i);
        g_tree_insert(instances, g_strdup(instance->path), snapshot_list_output_files(run, instance));
    }
    return instances;
}

/* Also sets the "packages" of `document`. */
static GTree *load_reproduced_files(const Snapshot *original, const char *directory, json_t *document,
                                    GError **err)
{
    g_autoptr(Project) project = project_open(directory, PROJECT_READ, NULL, err);
    g_autoptr(Snapshot) run = project ? snapshot_load(project, 1, err) : NULL;
    if (run)
        json_object_set_new(document, "packages", package_report_compare_runs(original, run));
    return run ? index_files_by_instance(run) : NULL;
}

static void append_output_state(json_t *document, const char *instance, const char *file, const char *state)
{
    json_array_append_new(json_object_get(document, "outputs"),
                          json_pack("{so so ss}", "instance", json_from_string(instance), "file",
                                    json_from_string(file), "state", state));
    json_object_set_new(document, state, json_integer(json_get_integer_field(document, state) + 1));
}

/* `reproduced_files` is NULL if the instance produced no result in the new run. */
static void compare_files(json_t *document, const char *instance, GTree *original_files,
                          GTree *reproduced_files)
{
    if (!reproduced_files && g_tree_nnodes(original_files) == 0)
        append_output_state(document, instance, NULL, "missing");
    for (EACH_NODE(node, original_files)) {
        const FileDigest *reproduced_content =
            reproduced_files ? g_tree_lookup(reproduced_files, g_tree_node_key(node)) : NULL;
        append_output_state(document, instance, g_tree_node_key(node),
                            !reproduced_content                                              ? "missing"
                            : file_digest_equal(reproduced_content, g_tree_node_value(node)) ? "same"
                                                                                             : "different");
    }
    for (GTreeNode *node = reproduced_files ? g_tree_node_first(reproduced_files) : NULL; node;
         node = g_tree_node_next(node))
        if (!g_tree_lookup(original_files, g_tree_node_key(node)))
            append_output_state(document, instance, g_tree_node_key(node), "different");
}

static void add_acceptance_notes(const Snapshot *run, json_t *notes)
{
    for (guint i = 0; i < run->instances->len; i++) {
        const InstanceResult *instance = &g_array_index(run->instances, InstanceResult, i);
        if (instance->node->is_accepted)
            json_array_append_new(
                notes,
                json_from_format("%s was accepted, and not produced from this source", instance->path));
    }
}

static bool rerun_and_compare(const Snapshot *run, const char *directory, const ReproduceOptions *options,
                              json_t *document, GError **err)
{
    json_t *notes = json_object_get(document, "notes");
    snapshot_add_incompleteness_notes(run, notes);
    add_acceptance_notes(run, notes);
    g_autoptr(GTree) original_files = index_files_by_instance(run);
    g_auto(RestoredSource) restored = {0};
    /* db_commit() ends the read transaction, which would block index checkpoints for the whole run. */
    if (!source_restore_run(run, directory, &restored, notes, err) || !db_commit(run->project->db, err))
        return false;
    g_autofree char *message = g_strdup_printf("Rebuilt the source of run %" G_GINT64_FORMAT " in %s",
                                               run->id, restored.project_directory);
    options->on_notice(options->user, message);
    json_object_set_new(document, "folder", json_from_string(restored.project_directory));
    if (!run_restored_workflow(run, &restored, options->run_options, err)) {
        for (size_t i = 0; i < json_array_size(notes); i++)
            error_add_context(err, "%s", json_string_value(json_array_get(notes, i)));
        return false;
    }
    g_autoptr(GTree) reproduced_files = load_reproduced_files(run, restored.project_directory, document, err);
    for (GTreeNode *node = reproduced_files ? g_tree_node_first(original_files) : NULL; node;
         node = g_tree_node_next(node))
        compare_files(document, g_tree_node_key(node), g_tree_node_value(node),
                      g_tree_lookup(reproduced_files, g_tree_node_key(node)));
    return reproduced_files;
}

json_t *reproduce_run(const Project *project, int64_t id, const ReproduceOptions *options, GError **err)
{
    g_autoptr(Snapshot) run = snapshot_load(project, id, err);
    if (run && run->instances->len == 0) {
        error_set(err, ERROR_INPUT, "run %" G_GINT64_FORMAT " has no results to compare with%s", id,
                  json_get_boolean_field(run->run, "pruned") ? ": `xpflow gc` has removed them" : "");
        return commit_and_return_json(NULL, project->db, err);
    }
    g_autofree char *directory = run ? create_work_directory(options->directory, err) : NULL;
    json_auto_t *document =
        json_pack("{sI sb si si si sn s[] s[]}", "run", (json_int_t)id, "reproduced", false, "same", 0,
                  "different", 0, "missing", 0, "folder", "outputs", "notes");
    if (!directory || !restrict_to_owner(directory, err) ||
        !rerun_and_compare(run, directory, options, document, err))
        return NULL;
    bool is_reproduced =
        json_get_integer_field(document, "different") + json_get_integer_field(document, "missing") == 0;
    json_object_set_new(document, "reproduced", json_boolean(is_reproduced));
    if (is_reproduced && !options->directory && files_remove(directory, NULL))
        json_object_set_new(document, "folder", json_null());
    return json_incref(document);
}
