/* api_history.c: the documents of `xpflow runs`, `diff` and `why`. */
#include "engine/cache/project_opener.h"
#include "engine/history/result_queries.h"
#include "engine/provenance/diff.h"
#include "engine/provenance/lineage_report.h"
#include "engine/web/request_view.h"

enum { DEFAULT_RUN_LIMIT = 200 };

bool api_list_runs(ApiRequest *request, GError **err)
{
    int64_t limit = DEFAULT_RUN_LIMIT;
    g_autoptr(Project) project = request_parse_integer(request, "limit", 1, G_MAXINT, &limit, err)
                                     ? project_open(request->server->root, PROJECT_READ, NULL, err)
                                     : NULL;
    return project &&
           request_merge_reply(
               request, history_list_runs(project, request_get_string(request, "workflow"), (int)limit, err));
}

static int64_t find_run_argument(const ApiRequest *request, const Project *project, const char *argument,
                                 GError **err)
{
    const char *name = NULL;
    return request_require_string(request, argument, &name, err) ? history_find_run(project, name, err) : 0;
}

bool api_diff_runs(ApiRequest *request, GError **err)
{
    g_autoptr(Project) project = project_open(request->server->root, PROJECT_READ, NULL, err);
    int64_t before = project ? find_run_argument(request, project, "before", err) : 0;
    int64_t after = before ? find_run_argument(request, project, "after", err) : 0;
    return after && request_merge_reply(request, diff_runs(project, before, after, err));
}

/* Returns the id of the instance's current result, or else of its latest; 0 if it has none. */
static int64_t find_result(ApiRequest *request, Db *db, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->server->lock);
    RequestView view;
    uint32_t instance = NO_INDEX;
    if (!request_view_find_instance(request, &view, &instance, err))
        return 0;
    const char *path = request_get_string(request, "instance");
    int64_t result = view.table->entries[instance].result;
    if (!result)
        result = history_get_latest_result(db, view.draft->name, path).result;
    return result ? result
                  : fail_request(request, MHD_HTTP_NOT_FOUND, err, "instance %s has no result yet", path);
}

bool api_get_lineage(ApiRequest *request, GError **err)
{
    g_autoptr(Project) project = project_open(request->server->root, PROJECT_READ, NULL, err);
    int64_t result = project ? find_result(request, project->db, err) : 0;
    return result && request_merge_reply(request, lineage_report_describe_result(project, result, err));
}
