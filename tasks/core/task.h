/* task.h: the declaration of a built-in task, and the accessors for its inputs, outputs and settings. */
#pragma once

#include "tasks/core/settings.h"

typedef struct {
    const char *name;
    bool is_optional;
    bool is_gathered; /* accepts any number of files, each with the params of its producer */
    const char *help;
} InputSpec;

typedef struct {
    const char *name;
    const char *file; /* NULL for NAME.csv; a name ending in / is a directory */
    /* Overrides `file`: returns a new string, or NULL if `settings` disable the output. */
    char *(*format_filename)(const Settings *settings);
    const char *help;
} OutputSpec;

typedef struct Task Task;

/* Each table ends with a row of zeros. */
typedef struct {
    const char *name;
    const char *help; /* the first line is the summary */
    const InputSpec *inputs;
    const OutputSpec *outputs;
    const ParamSpec *params;
    /* Optional: validates combinations of settings and inputs before a workflow starts. It may call
     * task_has_input(), but the input files do not exist yet. */
    bool (*check)(const Task *task, GError **err);
    /* Optional: true when the result depends on more than inputs and settings, so is never cached. */
    bool (*is_volatile)(const Settings *settings);
    bool (*run)(const Task *task, GError **err);
} TaskType;

/* The files of a gathered input, in sweep order, and the params that distinguish them. Files listed as
 * KEY=a.csv,b.csv have one param, "name", derived from their paths; a single file has none. */
typedef struct {
    size_t count;
    char **paths;
    size_t param_count;
    char **params;
    char ***values; /* values[file][param] */
    /* The same for each instance that has no file, because it failed and the task has `allow_missing`. */
    size_t missing_count;
    char ***missing_values;
} GatheredInput;

const Settings *task_get_settings(const Task *task);
bool task_has_input(const Task *task, const char *name);
/* The path of an input, or NULL if it is optional and was not given. */
const char *task_get_input_path(const Task *task, const char *name);
/* Never NULL; `count` is 0 for an optional input that was not given. */
const GatheredInput *task_get_gathered_input(const Task *task, const char *name);
/* Returns the path of the output `name`. A directory output already exists. Outputs are published only if the
 * task succeeds. */
const char *task_get_output_path(const Task *task, const char *name);

/* Prints a message about the result to stdout, such as the count of rows that used a default. */
void task_log_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
