/* counterparts.h: the built-in counterpart of each RecSysExp module and parameter. */
#pragma once

#include "tasks/convert/experiment.h"

typedef struct {
    const char *section, *module;
    Stage stage;
    const char *name;     /* the model, metric, feature or plot; or "" */
    const char *settings; /* constant settings, as space-separated KEY=VALUE pairs; or NULL */
    const char *caveat;   /* how the counterpart differs; or NULL */
} ModuleCounterpart;

typedef struct {
    const char *modules; /* separated by spaces */
    const char *parameter;
    const char *value;   /* in lower case; NULL for any value, which replaces the % in `setting` */
    const char *setting; /* KEY=VALUE; "" if the counterpart needs no setting */
    const char *caveat;
} ParameterCounterpart;

/* Both lookups are case-insensitive, and return NULL if there is no counterpart. */
const ModuleCounterpart *find_module_counterpart(const char *section, const char *module);
const ParameterCounterpart *find_parameter_counterpart(const char *module, const char *parameter,
                                                       const char *value);
