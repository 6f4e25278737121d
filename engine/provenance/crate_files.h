/* crate_files.h: decides which of a run's files a crate contains, and copies those. It is an allow-list. */
#pragma once

#include "engine/provenance/snapshot.h"
#include "executor/secret_set.h"

typedef enum {
    INCLUDED_WORKFLOW,
    INCLUDED_RESULT,
    INCLUDED_COMMITTED,
    INCLUDED_INPUT,
    INCLUDED_CODE,
    INCLUDED_ON_REQUEST,
    EXCLUDED_BY_DEFAULT, /* the first of the exclusions */
    EXCLUDED_UNREAD,
    EXCLUDED_EXTERNAL,
    EXCLUDED_CREDENTIAL,
    EXCLUDED_PRIVATE,
    EXCLUDED_IGNORED,
    EXCLUDED_IGNORE_UNKNOWN,
    EXCLUDED_SECRET,
    EXCLUDED_TOO_LARGE,
    EXCLUDED_UNAVAILABLE,
} CrateDecision;

typedef struct {
    const char *path; /* project-relative or absolute */
    FileDigest content;
    bool is_result, is_declared;
    bool is_known_read;     /* false if only stat() or the untraced fallback made it a dependency */
    const char *crate_path; /* relative to the crate */
    /* Set by crate_writer_add_file(). */
    CrateDecision decision;
    uint64_t size;
} CrateFile;

static inline bool crate_file_is_included(const CrateFile *file)
{
    return file->decision < EXCLUDED_BY_DEFAULT;
}

/* The reason for the decision, as the export reports it. */
const char *crate_file_get_reason(const CrateFile *file);

typedef struct {
    const Snapshot *run;
    const char *directory;
    const char *const *include_patterns; /* NULL-terminated */
    uint64_t max_file_size;
    const SecretSet *secrets; /* those of the run's workflow that are set now; or NULL */
    struct IgnoreChecker *ignore_checker;
} CrateWriter;

/* False only if the crate cannot be written. */
bool crate_writer_add_file(const CrateWriter *writer, CrateFile *file, GError **err);

/* `pattern` matches `path` or a parent directory: by base name if it has no slash, otherwise by full path,
 * where `**` matches any number of directories. */
bool matches_include_pattern(const char *pattern, const char *path);
