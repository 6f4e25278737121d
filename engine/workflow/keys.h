/* keys.h: the keys of a workflow file. The reader checks against these lists, and the JSON Schema is made
 * from them. Each row is KEY(name, shape, help), where the shape names a definition in the schema. */
#pragma once

#define WORKFLOW_KEYS(KEY) \
    KEY("params", "params", "The values to sweep over.") \
    KEY("tasks", "tasks", "The tasks, in any order.") \
    KEY("recipes", "recipes", "Named sub-sweeps. When there are any, only they are run.") \
    KEY("exclude", "exclusions", "Combinations of values to drop from every task.") \
    KEY("env", "settings", "Variables for every task.") \
    KEY("pass_env", "values", "Environment variables of the caller that every task gets.") \
    KEY("shell", "value", "The interpreter of every command. Default bash.") \
    KEY("environment", "environment", "The software environment of every task that has none of its own.") \
    KEY("ignore", "values", "Globs that are added to the ignore list of every task.") \
    KEY("remote_cache", "value", "The default of --remote-cache: a directory, or an https:// or s3:// URL.") \
    KEY("description", "value", "Documentation; it has no effect.") \
    KEY("recipeDefaults", "params", "Xperimentor's name for params.") \
    KEY("processes", "tasks", "Xperimentor's other name for tasks.") \
    KEY("clusterEndpoint", "value", "Xperimentor's Task Executor; used only with --executor task-executor.") \
    KEY("clusterIp", "value", "Xperimentor's other name for clusterEndpoint.")

#define SEARCH_KEYS(KEY) \
    KEY("space", "space", "Name to LOW..HIGH, LOW..HIGH:log, A|B|C or a list of values.") \
    KEY("minimize", "values", "TASK.OUTPUT:METRIC, averaged over that task's other params; or a list.") \
    KEY("maximize", "values", "Like minimize. Several objectives give a Pareto front.") \
    KEY("trials", "value", "How many. Default 30, or every point of a grid.") \
    KEY("parallel", "value", "Trial n is proposed from the trials up to n minus this. Default 4.") \
    KEY("per", "values", "Params for each value of which there is a separate search.") \
    KEY("halving", "settings", "A name and its rungs. The best third of each rung is promoted.") \
    KEY("sampler", "value", "tpe (the default), random, grid or nsga2.") \
    KEY("seed", "value", "The sampler's seed. Default 1.") \
    KEY("warm_up", "value", "Trials before results are used: 10 for tpe; 20 for nsga2, and its population.") \
    KEY("steps", "value", "The values of a grid along each range.")

#define RECIPE_KEYS(KEY) \
    KEY("id", "value", "Its name, for --recipe.") \
    KEY("uses", "params", "Values that replace those of params.") \
    KEY("pruning", "values", "The only params on which deps are matched.") \
    KEY("description", "value", "Documentation; it has no effect.")

#define TASK_KEYS(KEY) \
    KEY("id", "value", "Its name, and its directory in results/.") \
    KEY("command", "value", "Shell code, with {param}, {in.NAME} and {out.NAME}.") \
    KEY("shell", "value", "The interpreter of the command. Default bash, with errexit and pipefail.") \
    KEY("builtin", "builtin", "A built-in task, instead of a command.") \
    KEY("inputs", "inputs", "Name to TASK.OUTPUT, a file, a directory or a glob; or to a list of those.") \
    KEY("outputs", "settings", "Name to file name. One that ends in / is a directory.") \
    KEY("with", "settings", "A built-in's settings.") \
    KEY("deps", "values", "Tasks to run after, matched on the params that both have.") \
    KEY("gather", "values", \
        "Params, or fields of them, whose instances are joined into this task's inputs.") \
    KEY("allow_missing", "flag", "true gathers the instances that succeeded, and leaves out the others.") \
    KEY("exclude", "exclusions", "Combinations of values to drop from this task.") \
    KEY("env", "settings", "Variables for the task. They are part of its cache key.") \
    KEY("pass_env", "values", "Environment variables of the caller. They are part of its cache key.") \
    KEY("environment", "environment", "Its software: {conda|pixi|uv|container: FILE}, or none.") \
    KEY("secrets", "values", "Variables passed on from your environment, and never stored.") \
    KEY("ignore", "values", "Globs of paths that are neither dependencies nor side outputs.") \
    KEY("cpus", "value", "How many of the -j slots it takes. Default 1.") \
    KEY("memory", "values", \
        "Memory to reserve for it, such as 4G; or a list, with a size for each attempt.") \
    KEY("gpus", "value", "How many gpus it takes.") \
    KEY("timeout", "value", "How long an attempt may take, such as 90s or 1h30m.") \
    KEY("retries", "value", "How many more attempts follow a failure.") \
    KEY("grace_period", "value", "The time from SIGTERM to SIGKILL. Default 30s.") \
    KEY("checkpoint", "flag", "true gives it $XPFLOW_CHECKPOINT_DIR, which a later attempt resumes from.") \
    KEY("cache", "flag", "false runs it every time.") \
    KEY("publish", "flag", "false keeps its outputs in the store only, and out of results/.") \
    KEY("observe", "flag", "false applies the coarse rule without tracing the task.") \
    KEY("description", "value", "Documentation; it has no effect.")

#define INCLUDE_KEYS(KEY) \
    KEY("id", "value", "Its name. Its tasks are ID:TASK.") \
    KEY("workflow", "value", "The file to include, or the name of a workflow that comes with xpflow.") \
    KEY("with", "params", "Values for its params; \"{NAME}\" passes a param of this file.") \
    KEY("inputs", "inputs", "Params of it that stand for outputs or files of this workflow.") \
    KEY("deps", "values", "Tasks that all its tasks run after.") \
    KEY("prefix", "value", "What the ids of its tasks start with, instead of ID and a colon.") \
    KEY("description", "value", "Documentation; it has no effect.")

#define KEY_NAME(name, shape, help) name,
/* The names of a list, ending in NULL. */
#define KEY_NAMES(list) ((const char *const[]){list(KEY_NAME) NULL})
