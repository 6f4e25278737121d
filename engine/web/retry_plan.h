/* retry_plan.h: the limits of a retry or an acceptance, and what it would run. */
#pragma once

#include "engine/web/request_view.h"

typedef struct {
    GStrv recipes, targets; /* empty for all */
    SharedGraph *scope;     /* expanded for those; NULL if there are none */
} RetryPlan;

/* The limits are the request's "targets"; with "within_last_run", the targets and recipes of the workflow's
 * last run.
 */
bool retry_plan_init(RetryPlan *plan, ApiRequest *request, const RequestView *view, uint32_t instance,
                     GError **err);
void retry_plan_clear(RetryPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RetryPlan, retry_plan_clear)

/* {"dependants", "others": [{"task", "count", "reason", "acceptable"}...]}: the number of instances that
 * depend on `instance`, and the other instances that those need and that would run too. */
json_t *retry_plan_describe(const RetryPlan *plan, const StatusTable *table, uint32_t instance);
