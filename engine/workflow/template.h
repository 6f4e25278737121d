/* template.h: text with {placeholders}: parsed once, and filled in for each instance. */
#pragma once

#include "engine/workflow/workflow.h"

typedef enum {
    TEMPLATE_PARAMS, /* may mention params only */
    TEMPLATE_PATHS,  /* also the task's inputs and outputs */
    TEMPLATE_SHELL,  /* the same, as shell code */
} TemplateKind;

/* `text` is that of `node`. The params that it mentions are added to the task's. */
bool template_parse(Workflow *workflow, Task *task, const Node *node, const char *text, TemplateKind kind,
                    Template *template, GError **err);

/* The text, if there are no placeholders; else NULL. */
const char *template_get_literal(const Template *template);
Position template_locate_segment(const Template *template, const TemplateSegment *segment);

typedef struct {
    const Workflow *workflow;
    const Param *params; /* with the values that a run has added */
    const Task *task;
    const uint32_t *values; /* for each of the task's params */
    /* For a template that mentions paths. Input i has the files from first_file[i] up to first_file[i + 1].
     */
    const ActionFile *files;
    const uint32_t *first_file;
    KeyValueList outputs;
} Bindings;

/* Appends to `out`. Without `files`, inputs and outputs are left out. */
bool template_fill(const Template *template, const Bindings *bindings, GString *out, GError **err);
/* False if it mentions a field that the instance's map does not have, or a pending value. */
bool template_is_applicable(const Template *template, const Bindings *bindings);
bool template_has_pending_value(const Template *template, const Bindings *bindings);

/* Appends the path at which the keys of a config input are staged. */
void template_append_config_path(const Input *input, const Bindings *bindings, GString *out);
/* Appends the path of an input's index. */
void template_append_index_path(const Input *input, GString *out);
/* The same for its list of missing instances. */
void template_append_missing_path(const Input *input, GString *out);
