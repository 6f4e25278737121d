/* access_filter.h: knowledge of particular programs, which narrows what their accesses make a task depend on.
 * A new filter is one file and one row in access_log.c. */
#pragma once

#include "executor/trace/access_record.h"

typedef struct AccessLog AccessLog;

typedef struct {
    int thread;
    const char *path; /* as in an AccessRecord */
    FileType type;
    uint64_t stat_hash;
    unsigned flags;
    bool is_absolute; /* the call's path argument was absolute */
} FileAccess;

typedef struct {
    void *(*create)(AccessLog *log);
    /* Called before the access is recorded. It may change `access->flags`; 0 records nothing.
     * Returns an errno for the call to fail with, or 0. */
    int (*filter_access)(void *state, FileAccess *access);
    /* Optional: called after the attempt, or repeatedly during it, and may add to the records. */
    void (*finish)(void *state);
    void (*destroy)(void *state);
} AccessFilter;

extern const AccessFilter python_import_filter, javac_filter, file_utility_filter;
