/* data_pull.c: writes pushed data inputs into the project. */
#include "engine/remote/data_inputs.h"

#include "engine/git/ignore_checker.h"
#include "engine/remote/data_manifest.h"
#include "engine/remote/download.h"
#include "engine/remote/remote_format.h"
#include "executor/cas/file_state.h"
#include "executor/ignore.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_NOTICES = 10 };

typedef struct {
    DataTransfer *transfer;
    IgnoreChecker *ignore_checker; /* NULL outside git */
    GHashTable *seen_paths;        /* a newer record has decided them */
    unsigned notice_count;
} DataInstaller;

/* A param may list files, so a placeholder stands for any part of a path. */
static GStrv list_input_patterns(const Graph *graph, uint32_t task_index, const char *root)
{
    const Task *task = &graph->workflow->tasks[task_index];
    g_autoptr(GStrvBuilder) patterns = g_strv_builder_new();
    for (const Input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        for (const InputSource *source = input->sources; source < input->sources + input->count; source++) {
            g_autoptr(GString) text = g_string_new(NULL);
            for (uint32_t i = 0; source->producer == NO_INDEX && i < source->path.count; i++) {
                const TemplateSegment *segment = &source->path.segments[i];
                bool is_text = segment->kind == SEGMENT_TEXT;
                g_string_append_len(text, is_text ? segment->text : "*", is_text ? segment->length : 1);
            }
            g_autofree char *path = normalize_path(root, ".", text->str);
            g_autofree char *pattern = g_strconcat("./", path, NULL);
            if (text->len > 0)
                g_strv_builder_add(patterns, pattern);
        }
    }
    return g_strv_builder_end(patterns);
}

static bool is_git_ignored(const DataInstaller *installer, const char *path)
{
    return !installer->ignore_checker ||
           ignore_checker_get_status(installer->ignore_checker, path) == IGNORE_YES;
}

static void report_kept_file(DataInstaller *installer, const char *path, const char *cause)
{
    g_autofree char *notice = g_strdup_printf("%s is not pulled: %s", path, cause);
    if (installer->notice_count++ < MAX_NOTICES)
        installer->transfer->on_notice(installer->transfer->user, notice);
}

/* `declared_paths` holds the inputs that the instances name. Any other file must match one of `patterns`, if
 * those are known, and be ignored by git. */
static bool should_install(DataInstaller *installer, const Entry *file, GHashTable *declared_paths,
                           char **patterns)
{
    const Project *project = installer->transfer->project;
    if (!is_shareable_path(file->path) || !g_hash_table_add(installer->seen_paths, g_strdup(file->path)))
        return false;
    FileDigest current = file_state_read_shallow(project->digest_cache, file->path).content;
    bool is_declared = lookup_enclosing_path(declared_paths, file->path, &(size_t){0});
    if (file_digest_equal(&current, &file->content) ||
        (!is_declared &&
         !((!patterns || is_path_ignored((const char *const *)patterns, project->root, file->path)) &&
           is_git_ignored(installer, file->path))))
        return false;
    struct stat status;
    bool exists = stat_project_path(project, file->path, &status);
    if (has_symlink_parent(project, file->path))
        report_kept_file(installer, file->path, "a directory above it is a symlink");
    else if (exists &&
             !(S_ISREG(status.st_mode) && installer->ignore_checker &&
               is_git_ignored(installer, file->path) && store_has_blob(project->store, &current.digest)))
        report_kept_file(installer, file->path, "the file here differs; delete it to get the pushed one");
    else
        return true;
    return false;
}

typedef struct {
    const Project *project;
    const GArray *files; /* Entry */
} Installation;

/* A second copy is needed where the destination is on another file system than the store. */
static bool install_file(size_t index, void *user, GError **err)
{
    const Installation *installation = user;
    const Project *project = installation->project;
    const Entry *file = &g_array_index(installation->files, Entry, index);
    g_autofree char *path = project_get_path(project, file->path), *directory = g_path_get_dirname(path);
    if (file->content.kind == CONTENT_DIRECTORY)
        return files_create_directory(path, err);
    store_grant_access(project->store, &file->content, MASK_PUBLIC);
    g_autofree char *temp_path = store_create_temp_path(project->store);
    if (!store_extract_content(project->store, &file->content, temp_path, err))
        return false;
    if (!files_rename(temp_path, path)) {
        unlink(temp_path);
        g_free(temp_path);
        temp_path = g_strdup_printf("%s/.%08x.xpflow-partial", directory, g_random_int());
        if (!store_extract_content(project->store, &file->content, temp_path, err) ||
            (rename(temp_path, path) != 0 && !fail_errno(err, "cannot write %s", file->path))) {
            unlink(temp_path);
            return false;
        }
    }
    file_state_cache_digest(project->digest_cache, path, &file->content.digest);
    return true;
}

static GHashTable *list_declared_paths(const DataTransfer *transfer, uint32_t task)
{
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) inputs = transfer->graph ? list_declared_inputs(transfer->graph, task) : NULL;
    for (guint i = 0; inputs && i < inputs->len; i++)
        g_hash_table_add(paths, normalize_path(transfer->project->root, ".", inputs->pdata[i]));
    return paths;
}

static bool install_task_data(DataInstaller *installer, uint32_t task, const Digest *digest, GError **err)
{
    DataTransfer *transfer = installer->transfer;
    const Project *project = transfer->project;
    g_autoptr(GBytes) tree = download_bytes(transfer->remote, digest, err);
    g_autoptr(GArray) digests = digest_array_new();
    if (!tree || !read_tree_files(tree, digests, err))
        return false;
    g_autoptr(GHashTable) declared_paths = list_declared_paths(transfer, task);
    g_auto(GStrv) patterns =
        transfer->graph ? list_input_patterns(transfer->graph, task, project->root) : NULL;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GHashTable) needed_digests =
        g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    Entry file;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &file);) {
        if (!should_install(installer, &file, declared_paths, patterns))
            continue;
        g_array_append_val(files, file);
        g_hash_table_add(needed_digests, g_memdup2(&file.content.digest, sizeof(Digest)));
        transfer->file_count += file.content.kind != CONTENT_DIRECTORY;
    }
    return download_tree_files(transfer->remote, project, digests, needed_digests, err) &&
           parallel_for_each(files->len, install_file, &(Installation){project, files}, err);
}

static bool has_selected_instance(const Graph *graph, uint32_t task)
{
    IndexList instances = task == NO_INDEX ? (IndexList){0} : graph->task_instances[task];
    for (uint32_t i = 0; i < instances.count; i++)
        if (graph->instances[instances.items[i]].is_selected)
            return true;
    return false;
}

bool pull_data_inputs(DataTransfer *transfer, GError **err)
{
    const Project *project = transfer->project;
    g_autoptr(GBytes) manifest = NULL;
    if (!data_manifest_download(transfer->remote, project, transfer->workflow_file, &manifest, err))
        return false;
    g_autofree char *repository_root = manifest ? repository_find_root(project->root) : NULL;
    g_autoptr(IgnoreChecker) ignore_checker = repository_root ? ignore_checker_new(project->root) : NULL;
    g_autoptr(GHashTable) seen_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    DataInstaller installer = {transfer, ignore_checker, seen_paths, 0};
    const Graph *graph = transfer->graph;
    Entry record;
    for (EntryReader reader = entry_reader_open(manifest); entry_reader_next(&reader, &record);) {
        uint32_t task = graph ? workflow_find_task(graph->workflow, record.path, NULL) : NO_INDEX;
        if (record.content.kind == CONTENT_DIRECTORY && (!graph || has_selected_instance(graph, task)) &&
            !install_task_data(&installer, task, &record.content.digest, err))
            return false;
    }
    return true;
}
