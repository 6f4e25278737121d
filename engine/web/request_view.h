/* request_view.h: selects the status that a request reports: that of the active run, or else of the dry run.
 */
#pragma once

#include "engine/web/api.h"

/* Valid while the server's lock is held. */
typedef struct {
    Draft *draft;
    StatusTable *table;  /* NULL if there is no valid graph */
    RunMonitor *monitor; /* NULL unless this workflow is running, or has only just ended */
    bool is_running;
    bool is_checking; /* the dry run is not ready */
} RequestView;

/* The instances of one task, which stay valid while the graph of a run grows. */
typedef struct {
    SharedGraph *shared_graph;
    Graph *graph;
    IndexList instances;
} TaskInstances;

/* Uses the request's "draft" argument; by default, the served file as saved on disk. */
bool request_view_load_status(ApiRequest *request, RequestView *view, GError **err);
bool request_view_build_from_draft(ApiRequest *request, Draft *draft, RequestView *view, GError **err);
/* Like request_view_load_status(), and fails if there is no table. */
bool request_view_require_table(ApiRequest *request, RequestView *view, GError **err);
/* Also resolves the request's "instance" argument. */
bool request_view_find_instance(ApiRequest *request, RequestView *view, uint32_t *instance, GError **err);
/* For a handler that does not hold the lock. Returns a new reference to the graph, and sets `*task` from the
 * request's "task" argument. */
bool request_view_acquire_task(ApiRequest *request, TaskInstances *task, GError **err);
void task_instances_clear(TaskInstances *task);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TaskInstances, task_instances_clear)
