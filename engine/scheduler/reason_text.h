/* reason_text.h: a Reason as a sentence, and as JSON fields. */
#pragma once

#include "engine/scheduler/instance_state.h"
#include "engine/workflow/graph.h"

/* NULL for REASON_NONE. The text is static, the reason's own detail, or interned in `strings`. */
const char *reason_format(Reason reason, const Graph *graph, GStringChunk *strings);

/* `value` is NULL for a JSON null, and valid only during the call. */
typedef void ReasonFieldCallback(void *object, const char *name, const char *value);
/* Visits "reason_code", "reason_path" and "reason_upstream". */
void reason_visit_fields(Reason reason, const Graph *graph, ReasonFieldCallback *callback, void *object);
