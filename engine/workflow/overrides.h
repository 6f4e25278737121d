/* overrides.h: what replaces the declared values of params: --set, --params, and an include's `with`. */
#pragma once

#include "engine/workflow/workflow.h"

/* An item of a run's overrides is NAME=V1,V2, NAME.FIELD=V1,V2, or this character and the path of a params
 * file. A later item replaces an earlier one. */
enum { OVERRIDE_FILE_PREFIX = '@' };

typedef struct {
    const char *list;    /* V1,V2; or NULL */
    const Node *node;    /* values written as in `params`; or NULL */
    KeyValueList fields; /* FIELD to V1,V2 */
} ParamOverride;

/* Returns one for each param, in the workflow's arena. `items` ends in NULL, or is NULL. */
ParamOverride *overrides_read(Workflow *workflow, const char *const *items, GError **err);
/* Appends the values of `override->list` or `override->node`. */
bool override_read_values(Workflow *workflow, const Param *param, const ParamOverride *override,
                          const GArray *declared, GArray *values, GError **err);
/* Applies `override->fields` to each of `values` that has the field. */
bool override_replace_fields(Workflow *workflow, const Param *param, const ParamOverride *override,
                             GArray *values, GError **err);
/* Where an include passes a param of plain names to one that is declared with maps, adds the maps' fields. */
bool overrides_add_included_fields(Workflow *workflow, GError **err);
