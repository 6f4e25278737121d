/* action.h: everything that determines a task's result, except its traced dependencies. Its digest is the
 * cache key. */
#pragma once

#include "executor/cas/digest.h"

/* Placeholder for the attempt's work directory, whose name derives from the key and so cannot be part of it.
 * Outputs are at ACTION_WORK "/FILE", and inputs that are not project files are under ACTION_INPUTS. */
#define ACTION_WORK "\x01"
#define ACTION_INPUTS ACTION_WORK ".in"

typedef struct {
    const char *name, *value;
} KeyValue;

/* Sorted by name. */
typedef struct {
    const KeyValue *items;
    size_t count;
} KeyValueList;

typedef struct {
    const char *name; /* of the input that it belongs to */
    const char *path; /* in the project, or under ACTION_INPUTS */
    FileDigest content;
    /* The rest is not part of the key. */
    const char *source; /* path of a local copy, or NULL if only the store has it */
    const char *url;    /* that `source` is a download of; or NULL */
    bool is_stored;     /* the store can supply it if `source` was modified */
    mode_t mask;        /* for a staged copy (permissions.h) */
} ActionFile;

/* A locked software environment (executor/environment). Only `id` is part of the key. */
typedef struct {
    const char *id;            /* KEY:DIGEST, such as "conda:3f..." */
    const char *kind;          /* the key in the workflow, such as "conda" */
    const char *specification; /* a path or an image reference, as the workflow gives it */
    KeyValueList options;
    /* What a build starts from. `name` is the file's role, and `path` is relative to the specification. */
    const ActionFile *files;
    size_t file_count;
} Environment;

typedef struct {
    const char *command;           /* shell code; NULL for a built-in */
    const char *shell;             /* the interpreter of `command` (shell.h); NULL for the default */
    const char *builtin, *version; /* its name, and the digest of its sources */
    KeyValueList arguments;        /* a built-in's settings and inputs */
    KeyValueList env;
    KeyValueList passed_env; /* name to the digest of its value, for variables of the caller's environment */
    KeyValueList outputs;    /* name to file; a directory ends in / */
    KeyValueList generated_files; /* path to contents: the indexes of gathered inputs */
    const ActionFile *files;
    size_t file_count;
    /* Identifies the instance if the task runs for its side effects, so equal commands get different keys. */
    const char *identity;
    const char *const *ignore; /* patterns (ignore.h), sorted and NULL-terminated; NULL if there are none */
    const Environment *environment; /* or NULL */
    bool has_checkpoint;            /* the task gets a checkpoint directory (executor/checkpoint) */
    const char *checkpoint_seed;    /* the name of a directory input that fills an empty one; or NULL */
    const char *checkpoint_output;  /* the name of a directory output that receives it on success; or NULL */
} Action;

/* Appends the canonical JSON form. */
void action_write_json(const Action *action, GString *json);
char *action_format_json(const Action *action);
/* Returns the digest of the canonical JSON form. */
Digest action_compute_key(const Action *action);

/* Returns the project-relative work directory for `key`. It is the same on every machine and in every run, so
 * a task that writes a path into its output still produces the same bytes. */
char *action_format_work_directory(const Digest *key);
/* `text` with ACTION_WORK replaced. */
char *action_expand_work_path(const char *text, const char *work_directory);
/* Returns the human-readable command line, with ACTION_WORK replaced. */
char *action_format_command(const Action *action, const char *work_directory);

/* The input that `checkpoint_seed` names; or NULL. */
const ActionFile *action_find_checkpoint_seed(const Action *action);

/* The interpreter of the command: a program and its options. */
const char *action_get_shell(const Action *action);

const char *key_value_list_get_value(KeyValueList pairs, const char *name);
int key_value_compare_names(const void *a, const void *b);
