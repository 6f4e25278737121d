/* access_log.h: records the file accesses of one attempt, with the state of each path when it was accessed.
 */
#pragma once

#include "executor/job.h"
#include "executor/trace/access_filter.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/environment_scope.h"
#include "executor/trace/path_resolver.h"
#include "executor/trace/read_verifier.h"

/* Is told of each access before it takes effect. */
typedef struct {
    /* `record` is NULL for a path that is not recorded. */
    void (*on_access)(void *user, const char *path, AccessRecord *record, unsigned flags);
    /* Called after the accesses of one system call. Returns an errno for the call to fail with, or 0. */
    int (*on_syscall)(void *user);
    void *user;
} AccessObserver;

struct AccessLog {
    FileContext file_context;
    const Job *job;
    bool is_project_only; /* while only a built-in runs, whose libraries are not its sources */
    bool wrote_project;
    bool created_symlink;
    GHashTable *records;         /* path to AccessRecord */
    GHashTable *declared_paths;  /* a set of paths */
    GPtrArray *modified_inputs;  /* an ActionFile for each declared input that another process changed */
    GPtrArray *interpreters;     /* the paths that scripts' first lines name */
    GHashTable *written_parents; /* the set of directories that directly contain a written path */
    GHashTable *failed_mkdirs;   /* thread to the AccessRecord that its last call found to exist */
    PathClassifier *classifier;
    PathResolver *resolver;
    ReadVerifier *verifier;
    GPtrArray *filter_states;
    const AccessObserver *observer;      /* or NULL */
    EnvironmentScope *environment_scope; /* borrowed; NULL if the task has no environment */
    GHashTable *environment_records; /* like `records`, for the paths in that scope; they are not hashed */
};

/* A path as a system call gives it. */
typedef struct {
    int thread;
    const char *base; /* the absolute, symlink-free directory of a relative `path`; NULL for the project */
    const char *path;
} PathArgument;

typedef enum { RENAME_MODE_REPLACE, RENAME_MODE_NOREPLACE, RENAME_MODE_EXCHANGE } RenameMode;

AccessLog *access_log_new(const FileContext *file_context, const Job *job);
void access_log_free(AccessLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AccessLog, access_log_free)

/* Marks a declared input, whose reads the action key covers. */
void access_log_declare_input(AccessLog *log, const char *path);
/* On a worker, materializes the normalized `path`. */
void access_log_materialize_path(const AccessLog *log, const char *path, unsigned flags);

/* Call these before the access takes effect. The first returns an errno for the call to fail with, or 0, and
 * sets `*resolved_path`, unless that is NULL, to the absolute path of a regular file or to NULL. */
int access_log_record_path(AccessLog *log, const PathArgument *argument, unsigned flags,
                           char **resolved_path);
void access_log_record_rename(AccessLog *log, const PathArgument *source, const PathArgument *target,
                              RenameMode mode);
/* Records a read of the file, or of everything in the directory but `skipped_path`, which may be NULL. */
void access_log_record_tree(AccessLog *log, const char *path, const char *skipped_path);
/* For filters: the task looked `name` up in its listing of `directory`, and did not find it. */
void access_log_add_missing(AccessLog *log, const AccessRecord *directory, const char *name);

/* `path` is that of an AccessRecord. */
bool access_log_is_environment_path(const AccessLog *log, const char *path);
AccessRecord *access_log_find_record(const AccessLog *log, const char *path);
/* The flags of all accesses to `path` and to anything below it. */
unsigned access_log_get_flags_within(const AccessLog *log, const char *path);
/* The path under which accesses to the normalized `path` are recorded. */
char *access_log_resolve_path(const AccessLog *log, const char *path);

/* Adds what the filters infer from the accesses so far. It may be called repeatedly. */
void access_log_finish_filters(AccessLog *log);
/* After the attempt: adds the records that depend on the final state. */
void access_log_finish_attempt(AccessLog *log);
