#include "engine/scheduler/reason_text.h"

/* With a suffix, the upstream instance or the path goes between the prefix and the suffix. Without a prefix,
 * the sentence is the reason's detail. */
static const struct {
    const char *name, *prefix, *suffix;
} descriptions[REASON_CODE_COUNT] = {
    [REASON_UP_TO_DATE] = {"up_to_date", "up to date", NULL},
    [REASON_RESTORED] = {"restored", "restored from the store", NULL},
    [REASON_RESTORABLE] = {"restorable", "to be restored from the store", NULL},
    [REASON_PULLED] = {"pulled", "taken from the remote cache", NULL},
    [REASON_PULLABLE] = {"pullable", "to be taken from the remote cache", NULL},
    [REASON_NO_RESULT] = {"no_result", "no result yet", NULL},
    [REASON_OUTDATED] = {"outdated", NULL, NULL},
    [REASON_FORCED] = {"forced", "rerun forced by --force or --retry", NULL},
    [REASON_CACHE_DISABLED] = {"cache_disabled", "caching is disabled for this task", NULL},
    [REASON_MODIFIED_INPUT] = {"modified_input", "", " changed while the task ran"},
    [REASON_UPSTREAM_DIRTY] = {"upstream_dirty", "if the result of ", " changes"},
    [REASON_UPSTREAM_FAILED] = {"upstream_failed", "upstream instance ", " failed"},
    [REASON_RUN_STOPPED] = {"run_stopped", "the run was stopped", NULL},
    [REASON_OTHER_FAILURE] = {"other_failure", "the run stopped at a failure", NULL},
    [REASON_RETRY_PENDING] = {"retry_pending", "another attempt is pending", NULL},
    [REASON_VALUES_PENDING] = {"values_pending", NULL, NULL},
    [REASON_ERROR] = {"error", NULL, NULL},
    [REASON_RESUMABLE] = {"resumable", NULL, NULL},
};

static char *format_upstream(Reason reason, const Graph *graph)
{
    bool has_upstream = reason.code == REASON_UPSTREAM_DIRTY || reason.code == REASON_UPSTREAM_FAILED;
    return has_upstream ? graph_format_path(graph, reason.upstream) : NULL;
}

const char *reason_format(Reason reason, const Graph *graph, GStringChunk *strings)
{
    const char *prefix = descriptions[reason.code].prefix, *suffix = descriptions[reason.code].suffix;
    if (!suffix)
        return prefix ? prefix : reason.detail;
    g_autofree char *upstream = format_upstream(reason, graph);
    g_autofree char *text = g_strconcat(prefix, upstream ? upstream : reason.path, suffix, NULL);
    return g_string_chunk_insert_const(strings, text);
}

void reason_visit_fields(Reason reason, const Graph *graph, ReasonFieldCallback *callback, void *object)
{
    g_autofree char *upstream = format_upstream(reason, graph);
    callback(object, "reason_code", descriptions[reason.code].name);
    callback(object, "reason_path", reason.path);
    callback(object, "reason_upstream", upstream);
}
