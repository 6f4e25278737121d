/* data_push.c: collects the data inputs of a workflow, and uploads them. */
#include "engine/remote/data_inputs.h"

#include "engine/cache/source_archive.h"
#include "engine/git/ignore_checker.h"
#include "engine/remote/data_manifest.h"
#include "engine/remote/push_policy.h"
#include "engine/remote/remote_format.h"
#include "engine/remote/upload.h"
#include "engine/remote/url_inputs.h"
#include "engine/workflow/glob.h"
#include "engine/workflow/graph_growth.h"
#include "engine/workflow/template.h"
#include "executor/cas/file_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"

typedef struct {
    DataTransfer *transfer;
    PushPolicy *policy;
    UrlInputs *urls;
    IgnoreChecker *ignore_checker; /* NULL outside git, where every input counts as ignored */
    GHashTable *decisions;         /* a path to its FileDigest, whose kind is 0 if it is not pushed */
    GTree *files;                  /* of the current task: a path to its FileDigest */
} DataCollector;

static void add_instance_inputs(const Graph *graph, uint32_t instance, GHashTable *inputs)
{
    Bindings bindings = graph_get_bindings(graph, instance);
    g_autoptr(GString) text = g_string_new(NULL);
    const Task *task = bindings.task;
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++)
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++)
            if (source->producer == NO_INDEX &&
                template_fill(&source->path, &bindings, g_string_truncate(text, 0), NULL) && text->len > 0)
                g_hash_table_add(inputs, g_strdup(text->str));
}

GPtrArray *list_declared_inputs(const Graph *graph, uint32_t task)
{
    g_autoptr(GHashTable) inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    IndexList instances = graph->task_instances[task];
    for (uint32_t i = 0; i < instances.count; i++)
        if (graph->instances[instances.items[i]].is_selected &&
            graph_find_pending_param(graph, instances.items[i]) == NO_INDEX)
            add_instance_inputs(graph, instances.items[i], inputs);
    GPtrArray *list = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, inputs);
    for (gpointer input = NULL; g_hash_table_iter_next(&iterator, &input, NULL);)
        g_ptr_array_add(list, g_strdup(input));
    g_ptr_array_sort(list, compare_strings);
    return list;
}

/* Clears the kind of `content` if the file is withheld. */
static void apply_policy(const DataCollector *collector, const char *path, bool is_private,
                         FileDigest *content)
{
    const char *cause = is_private ? "is readable by fewer users than the project"
                                   : push_policy_check_file(collector->policy, path, &content->digest);
    DataTransfer *transfer = collector->transfer;
    transfer->file_count += !cause;
    if (!cause)
        return;
    g_autofree char *notice = g_strdup_printf("%s is not pushed: the file %s", path, cause);
    transfer->on_notice(transfer->user, notice);
    content->kind = 0;
}

static bool store_data_file(const DataCollector *collector, const char *path, FileDigest *content,
                            GError **err)
{
    const Project *project = collector->transfer->project;
    IgnoreStatus status =
        collector->ignore_checker ? ignore_checker_get_status(collector->ignore_checker, path) : IGNORE_YES;
    if (status == IGNORE_UNKNOWN)
        return fail_with_code(err, ERROR_SYSTEM, "cannot tell whether git ignores %s", path);
    if (status == IGNORE_NO || !is_shareable_path(path))
        return true;
    *content = file_state_read_shallow(project->digest_cache, path).content;
    if (content->kind == CONTENT_DIRECTORY)
        return true;
    bool is_private = !source_archive_can_store_path(project, path);
    if (!is_private && !store_has_blob(project->store, &content->digest) &&
        !store_put_path(project->store, path, STORE_COPY, content, err))
        return false;
    apply_policy(collector, path, is_private, content);
    return true;
}

static bool add_data_path(const DataCollector *collector, const char *path, GError **err)
{
    static const FileDigest directory = {.kind = CONTENT_DIRECTORY};
    FileDigest *content = g_hash_table_lookup(collector->decisions, path);
    if (!content) {
        g_hash_table_insert(collector->decisions, g_strdup(path), content = g_new0(FileDigest, 1));
        if (!store_data_file(collector, path, content, err))
            return false;
    }
    if (!content->kind)
        return true;
    g_tree_insert(collector->files, g_strdup(path), content);
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        g_tree_insert(collector->files, g_strndup(path, (gsize)(slash - path)), (gpointer)&directory);
    return true;
}

static bool add_declared_path(const DataCollector *collector, const char *declared, GError **err)
{
    g_autofree char *path = normalize_path(collector->transfer->project->root, ".", declared);
    if (!is_project_relative_path(path) || !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_data_path(collector, path, err);
    g_autoptr(GPtrArray) names = tree_walk_paths(path, NULL, err);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = join_path(path, names->pdata[i]);
        if (!add_data_path(collector, child, err))
            return false;
    }
    return names;
}

static bool add_url(const DataCollector *collector, const char *url, Entry record, GByteArray *manifest,
                    GError **err)
{
    if (!url_inputs_resolve(collector->urls, url, &record.content, err))
        return false;
    if (!store_has_blob(collector->transfer->project->store, &record.content.digest))
        return true;
    apply_policy(collector, url, false, &record.content);
    if (record.content.kind)
        entries_append(manifest, &record);
    return true;
}

static gboolean append_tree_entry(gpointer path, gpointer content, gpointer tree)
{
    entries_append(tree, &(Entry){ENTRY_DEFAULT, *(FileDigest *)content, path});
    return FALSE;
}

static int compare_paths(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static bool collect_task_data(DataCollector collector, const GPtrArray *inputs, const char *task,
                              GByteArray *manifest, GError **err)
{
    g_autoptr(GTree) files = collector.files = g_tree_new_full(compare_paths, NULL, g_free, NULL);
    Entry record = {ENTRY_DEFAULT, {.kind = CONTENT_DIRECTORY}, task};
    for (guint i = 0; i < inputs->len; i++) {
        const char *input = inputs->pdata[i];
        g_autoptr(GPtrArray) matches = !is_url(input) && glob_is_pattern(input) ? glob_expand(input) : NULL;
        if (is_url(input) ? !add_url(&collector, input, record, manifest, err)
                          : !add_declared_path(&collector, input, err))
            return false;
        for (guint k = 0; matches && k < matches->len; k++)
            if (!add_declared_path(&collector, matches->pdata[k], err))
                return false;
    }
    g_autoptr(GByteArray) tree = g_byte_array_new();
    g_tree_foreach(files, append_tree_entry, tree);
    if (tree->len == 0)
        return true;
    if (!store_put_bytes(collector.transfer->project->store, tree->data, tree->len, &record.content.digest,
                         err))
        return false;
    entries_append(manifest, &record);
    return true;
}

/* The records of the tasks that are not pushed now stay as they were. */
static bool upload_manifest(const DataTransfer *transfer, GByteArray *manifest, GHashTable *pushed_tasks,
                            GError **err)
{
    const Project *project = transfer->project;
    g_autoptr(GBytes) new_records = g_bytes_new(manifest->data, manifest->len);
    g_autoptr(GBytes) previous = NULL;
    UploadMode mode = remote_cache_get_options(transfer->remote)->forces_push ? UPLOAD_FORCED : UPLOAD_REPAIR;
    if (!upload_outputs(transfer->remote, project->store, new_records, mode, err))
        return false;
    data_manifest_download(transfer->remote, project, transfer->workflow_file, &previous, NULL);
    Entry record;
    for (EntryReader reader = entry_reader_open(previous); entry_reader_next(&reader, &record);)
        if (!g_hash_table_contains(pushed_tasks, record.path) &&
            workflow_find_task(transfer->graph->workflow, record.path, NULL) != NO_INDEX)
            entries_append(manifest, &record);
    g_autoptr(GBytes) merged = g_bytes_new(manifest->data, manifest->len);
    return data_manifest_upload(transfer->remote, project, transfer->workflow_file, merged, err);
}

bool push_data_inputs(DataTransfer *transfer, GError **err)
{
    const Project *project = transfer->project;
    const Workflow *workflow = transfer->graph->workflow;
    g_autofree char *repository_root = repository_find_root(project->root);
    g_autoptr(IgnoreChecker) ignore_checker = repository_root ? ignore_checker_new(project->root) : NULL;
    g_autoptr(PushPolicy) policy = push_policy_new(project, workflow);
    g_autoptr(UrlInputs) urls = url_inputs_new(project, transfer->remote, UNPINNED_IS_MISSING);
    g_autoptr(GHashTable) decisions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) pushed_tasks = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GByteArray) manifest = g_byte_array_new();
    DataCollector collector = {transfer, policy, urls, ignore_checker, decisions, NULL};
    for (uint32_t task = 0; task < workflow->task_count; task++) {
        g_autoptr(GPtrArray) inputs = list_declared_inputs(transfer->graph, task);
        guint previous_size = manifest->len;
        if (!collect_task_data(collector, inputs, workflow->tasks[task].id, manifest, err))
            return false;
        if (manifest->len > previous_size)
            g_hash_table_add(pushed_tasks, (gpointer)workflow->tasks[task].id);
    }
    return manifest->len == 0 || upload_manifest(transfer, manifest, pushed_tasks, err);
}
