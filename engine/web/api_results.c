/* api_results.c: the published files of a task's instances. */
#include "engine/scheduler/action_builder.h"
#include "engine/web/path_access.h"
#include "engine/web/request_view.h"
#include "support/files.h"

enum { MAX_FILE_COUNT = 2000, MAX_DEPTH = 16 };

/* Stops at one file more than MAX_FILE_COUNT. */
static void list_files(const char *path, const char *instance, int depth, json_t *files)
{
    struct stat status;
    if (json_array_size(files) > MAX_FILE_COUNT || lstat(path, &status) != 0)
        return;
    if (S_ISREG(status.st_mode))
        json_array_append_new(
            files, json_pack("{so so sI sf}", "instance", json_from_string(instance), "path",
                             json_from_string(path), "size", (json_int_t)status.st_size, "modified",
                             (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9));
    g_autoptr(GPtrArray) names =
        S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? files_list_directory(path) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child_path = g_build_filename(path, names->pdata[i], NULL);
        list_files(child_path, instance, depth + 1, files);
    }
}

bool api_list_results(ApiRequest *request, GError **err)
{
    g_auto(TaskInstances) task = {0};
    if (!request_view_acquire_task(request, &task, err))
        return false;
    const Graph *graph = task.graph;
    IndexList instances = task.instances;
    g_autoptr(GString) directory = g_string_new(NULL);
    json_t *files = json_array();
    for (uint32_t k = 0; k < instances.count && json_array_size(files) <= MAX_FILE_COUNT; k++) {
        uint32_t i = instances.items[k];
        append_output_directory(graph, i, g_string_truncate(directory, 0));
        g_autofree char *instance = graph_format_path(graph, i);
        g_autofree char *real_path = path_access_resolve_result(request, directory->str, NULL);
        if (real_path)
            list_files(directory->str, instance, 0, files);
    }
    bool is_truncated = json_array_remove(files, MAX_FILE_COUNT) == 0;
    request_set_reply_field(request, "files", files);
    request_set_reply_field(request, "more", json_boolean(is_truncated));
    return true;
}
