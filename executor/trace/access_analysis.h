/* access_analysis.h: turns the access records of a finished attempt into its dependencies and side outputs.
 * It is a pure function, and makes no system call. */
#pragma once

#include "executor/job.h"
#include "executor/trace/access_record.h"

typedef struct {
    GHashTable *records; /* path to AccessRecord, with final states */
    const char *root;
    const char *home;                /* or NULL */
    const char *temporary_directory; /* $TMPDIR, or NULL */
    bool has_outputs;
    /* Entries for the programs, variables and literal prefixes that count, already evaluated; or NULL. */
    GBytes *environment_dependencies;
} AnalysisInput;

/* Sets `project_deps`, `system_deps` and `listed_paths`, and where they apply `modified_input`,
 * `modified_inputs`, `read_only_old_contents` and `uncacheable_reason`. It adds to the last four if
 * `modified_input` is already set. */
void analyze_dependencies(const AnalysisInput *input, JobResult *job_result);
/* Sets `side_outputs` and `overwritten_paths`. */
void analyze_side_outputs(const AnalysisInput *input, JobResult *job_result);

/* True if analyze_dependencies() uses the digest of the final contents, which is otherwise not computed. */
bool needs_final_digest(const AccessRecord *record, bool has_outputs);
char choose_listing_tag(const AccessRecord *directory);
