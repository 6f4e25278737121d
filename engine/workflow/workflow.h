/* workflow.h: a workflow file, read and checked but not yet expanded over its params. */
#pragma once

#include "engine/workflow/source_files.h"
#include "engine/workflow/yaml_tree.h"
#include "executor/action.h"
#include "support/shell_scanner.h"

#define NO_INDEX UINT32_MAX

enum { MAX_INSTANCES = 5000000 };

typedef struct {
    uint32_t *items;
    uint32_t count;
} IndexList;

typedef struct {
    const char *text;
    const char *label;      /* the text, made safe for a file name */
    KeyValueList fields;    /* of a map; in the order written */
    uint32_t previous_rung; /* of a promoted trial: 1 + the index of the value that it continues; else 0 */
} Value;

/* The text of a pending value, which stands for those of a late param that are not known. */
extern const char PENDING_VALUE_TEXT[];

static inline bool value_is_pending(const Value *value)
{
    return value->text == PENDING_VALUE_TEXT;
}

typedef struct LateParamSyntax LateParamSyntax;

/* How a param gets its values during a run; see late_param.h. */
typedef struct {
    const LateParamSyntax *syntax;
    const Node *node;        /* what follows its key */
    uint32_t task;           /* whose results decide the values */
    IndexList watched_tasks; /* `task`, and any others that decide them */
    const char *output;      /* of that task; or NULL */
    IndexList parents;       /* the params for each combination of which it has its own values */
    void *settings;          /* of its kind */
} LateParam;

/* The root file, or one inclusion of another; see scope.h. */
typedef struct Scope Scope;
struct Scope {
    const Scope *parent; /* NULL for the root file, like the next two */
    const Node *include;
    const char *id; /* that of the include, after those of the includes around it: "outer:inner" */
    const char *file, *real_path, *directory;
    const Node *root; /* with the top-level settings that it inherits */
    const Node *params;
    const char *task_prefix, *label_prefix;
    uint32_t first_task, end_task; /* with those of its includes */
    const char **param_names;      /* by param; see task_get_param_name() */
};

typedef struct {
    const char *name; /* "INCLUDE:NAME" in an included file */
    const Scope *scope;
    const Node *node; /* its declared values; NULL if only recipes have it */
    Position position;
    LateParam *late; /* NULL if its values are known before the run; else `count` is 0 */
    Value *values;   /* all that any recipe uses */
    uint32_t count;
    const char **fields; /* of its maps, even those that an override leaves out; ending in NULL */
    bool differs_by_recipe, overridden;
    bool has_unknown_fields;
} Param;

/* The name of the field as the values spell it, which may be in another letter case; or `field` itself, if
 * they are not known yet. NULL if no value has it. */
const char *param_find_field(const Param *param, const char *field, GError **err);

/* True if it appears in the paths of instances. */
static inline bool param_is_swept(const Param *param)
{
    return param->count > 1 || param->late;
}

typedef struct {
    const char *id;     /* NULL for the one recipe of a file that names none */
    IndexList *choices; /* for each param, the values that this recipe sweeps */
    bool prunes;        /* `deps` match on `pruning` alone */
    IndexList pruning;
} Recipe;

typedef enum {
    SEGMENT_TEXT,
    SEGMENT_PARAM,
    SEGMENT_INPUT,
    SEGMENT_INDEX,
    SEGMENT_MISSING,
    SEGMENT_OUTPUT
} SegmentKind;

typedef struct {
    SegmentKind kind;
    const char *text; /* the literal text, or the placeholder as written */
    uint32_t length;
    uint32_t index;    /* of the param, input or output */
    const char *field; /* of a param whose values are maps */
    bool quoted;       /* for the shell, as `context` says */
    QuotingContext context;
} TemplateSegment;

/* Text with placeholders. */
typedef struct {
    const Node *node; /* NULL if the key was not given */
    TemplateSegment *segments;
    uint32_t count;
} Template;

typedef struct {
    const char *name;
    Position position;
    Template value;
} Setting;

/* Sorted by name. */
typedef struct {
    Setting *items;
    uint32_t count;
} Settings;

typedef struct {
    Template path;
    uint32_t producer; /* a task, or NONE for a file, directory or glob */
    const char *output;
    bool gathered;         /* the producer has a param that this task gathers */
    bool allows_missing;   /* instances of the producer that have no result are left out */
    bool is_previous_rung; /* the producer is the same task, for the value that a promoted trial continues */
} InputSource;

typedef struct {
    const char *name;
    Position position;
    InputSource *sources;
    uint32_t count;
    const Node *node;
    Template *config_keys; /* of a config input, whose one source is its file */
    uint32_t config_key_count;
    bool is_list;      /* written as a list */
    bool uses_index;   /* something mentions {in.NAME.index} */
    bool uses_missing; /* or {in.NAME.missing} */
} Input;

/* Combinations to drop: a map from param to values. */
typedef struct {
    IndexList params;
    bool **matches;      /* for each of those, by value */
    const char ***names; /* for each of those, ending in NULL; for values that only a run adds */
} Exclusion;

typedef struct FieldSet FieldSet; /* see field_set.h */

typedef struct {
    uint32_t param;
    const FieldSet *fields;
} ParamFields;

typedef struct {
    ParamFields *items;
    uint32_t count;
} ParamFieldsList;

/* A placeholder that names a param. */
typedef struct ParamReference {
    uint32_t param;
    const char *field; /* or NULL */
    const struct ParamReference *next;
} ParamReference;

typedef enum {
    LIMIT_CPUS,
    LIMIT_MEMORY,
    LIMIT_GPUS,
    LIMIT_TIMEOUT,
    LIMIT_RETRIES,
    LIMIT_GRACE_PERIOD,
    LIMIT_COUNT
} Limit;

typedef struct {
    const char *id;
    const char *label;
    const char *short_id, *short_label; /* without the ids of includes, unless another task has the same */
    const Scope *scope;
    const Node *node;
    Template command;
    const char *shell; /* NULL for a built-in */
    const char *builtin;
    Input *inputs; /* sorted by name */
    uint32_t input_count;
    uint32_t link_count; /* sources that are other tasks' outputs */
    Settings outputs, with, env;
    Settings environment; /* its kind with the specification, then its options; or empty */
    Template limits[LIMIT_COUNT];
    const char **secrets;                        /* ending in NULL */
    const char **ignore;                         /* as in Action */
    KeyValueList passed_env, passed_env_digests; /* see Job and Action */
    IndexList deps, gather;
    IndexList producers, needs;  /* the tasks that its inputs name; and those with its deps */
    IndexList referenced_params; /* params, in the file's order */
    IndexList params;            /* those that it has an instance for each value of */
    const ParamReference *references;
    ParamFieldsList gathered_fields; /* of the params in `gather` */
    ParamFieldsList kept_fields;     /* of those `params` of which it lacks some fields */
    uint32_t *sweep_order; /* the slots of `params`, parents first; only in a workflow with late tasks */
    Exclusion *exclusions;
    uint32_t exclusion_count;
    bool cache, publish, observe, checkpoint;
    /* Its instances are created during the run: it or an upstream task has a late param, or gathers a field.
     */
    bool is_late;
    bool allows_missing;            /* as written */
    bool tolerates_failures;        /* an instance may run although one that it depends on failed */
    bool may_fail;                  /* the failure of an instance does not stop the run */
    bool is_trial;                  /* nor does it fail the run */
    const Param *summarized_search; /* whose tables it publishes; or NULL. See search_tasks.h */
    const Param *halving_search;    /* whose rungs its checkpoint is passed along; or NULL */
} Task;

typedef struct {
    Arena arena;
    const char *file; /* as given */
    const char *name; /* its directory in results/ */
    const char *text;
    size_t size;
    const char *conversion_notes; /* lines for the user, if `text` was converted; or NULL */
    const char *remote_cache;     /* or NULL */
    const char *cluster_endpoint; /* Xperimentor's Task Executor, or NULL */
    Param *params;
    uint32_t param_count;
    uint32_t recipe_param; /* a param with each recipe's id for its value, or NONE */
    Recipe *recipes;
    uint32_t recipe_count;
    Exclusion *exclusions;
    uint32_t exclusion_count;
    Task *tasks;
    uint32_t task_count;
    uint32_t *order; /* each task after all that it needs */
    bool has_late_tasks;
    const FieldSet *field_sets;
    GHashTable *task_ids, *param_names;
    GPtrArray *scopes;          /* the root first */
    GHashTable *scopes_by_file; /* by the pointer in Position.file */
    SourceFiles *source_files;
    struct ConfigCache *config_cache;
} Workflow;

/* The name that a param has in the task's instance paths and indexes. */
static inline const char *task_get_param_name(const Task *task, uint32_t param)
{
    return task->scope->param_names[param];
}

void workflow_free(Workflow *workflow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workflow, workflow_free)

/* The name that the workflow in this file has. */
char *workflow_derive_name(const char *file);
bool is_workflow_name(const char *name); /* it ends in .yaml or .yml */

/* The text of a file that the workflow's definition depends on, which a run records. It ends in a NUL, and
 * lives as long as the workflow. */
const char *workflow_read_source(const Workflow *workflow, const char *path, size_t *size, GError **err);

/* By the full name; scope.h resolves a name that is written in a file. NO_INDEX if there is none; then, if
 * `err` is not NULL, it is set and suggests another. */
uint32_t workflow_find_task(const Workflow *workflow, const char *id, GError **err);
uint32_t workflow_find_param(const Workflow *workflow, const char *name, GError **err);
/* Fails if `path` is no file, and is nearly some TASK.OUTPUT. */
bool workflow_check_spelling(const Workflow *workflow, const char *path, GError **err);
/* Adds the likely fix, if there is one, to the error about an input that is missing. */
void workflow_add_input_hint(const Workflow *workflow, const Template *path_template, GError **err);
