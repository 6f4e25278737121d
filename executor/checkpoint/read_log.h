/* read_log.h: what the attempts behind a checkpoint have read, and whether that is still the same.
 *
 * A log is a list of entries (entries.h): dependencies (dependencies.h), and records with the tags below.
 * Unlike a result's dependencies, it describes an attempt that may have been killed at any moment, so it says
 * nothing about a path that the task only writes. */
#pragma once

#include "executor/trace/dependencies.h"

/* These values are stored, so they never change. */
enum {
    /* The task writes the path, which cancels the earlier dependencies on it. The kind is CONTENT_MISSING if
     * the task created it. */
    READ_LOG_WRITTEN = '>',
    /* The task read a file and then wrote it. The file must have one of these two contents. */
    READ_LOG_ORIGINAL = '^',
    READ_LOG_UPDATED = '~',
    READ_LOG_LISTED = '=',   /* an entry of a listed directory */
    READ_LOG_MODIFIED = '!', /* the path changed while the task may have been reading it */
    READ_LOG_UNTRACED = '?', /* the dependencies are those of the untraced fallback */
    READ_LOG_REJECTED = '*', /* the checkpoint cannot be validated; the path is the reason */
};

/* The logs of one checkpoint, oldest first. */
typedef struct ReadLog ReadLog;

ReadLog *read_log_new(void);
void read_log_free(ReadLog *log); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadLog, read_log_free)

/* `entries` may be NULL, or end in an incomplete record. */
void read_log_add_entries(ReadLog *log, GBytes *entries);
/* The same, for the READ_LOG_WRITTEN records alone. */
void read_log_add_writes(ReadLog *log, GBytes *entries);
/* True if one of the attempts created `path`. */
bool read_log_has_created(const ReadLog *log, const char *path);

/* Those paths. Free the list, not its elements. */
GList *read_log_list_created(const ReadLog *log);

typedef struct {
    const FileContext *file_context;
    /* True if another instance of the task created `path`. A clean run may start that one first. */
    bool (*is_sibling_output)(void *user, const char *path);
    void *user;
} ValidationContext;

typedef struct {
    /* One log that is equivalent from now on. Where the task's own instances changed a dependency, it has the
     * current value. */
    GBytes *entries;
    GBytes *unsatisfied; /* the other dependencies that changed, as recorded */
    char *reason;        /* describes the first of those; NULL if the checkpoint is valid */
    char *modified_path; /* the first file whose contents changed, or NULL */
} ReadLogValidation;

ReadLogValidation read_log_validate(const ReadLog *log, const ValidationContext *context);
void read_log_validation_clear(ReadLogValidation *validation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadLogValidation, read_log_validation_clear)

bool read_log_tag_is_valid(char tag);
