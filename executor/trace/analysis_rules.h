/* analysis_rules.h: what the files of access analysis share. */
#pragma once

#include "executor/trace/access_analysis.h"
#include "executor/trace/dependencies.h"

typedef struct {
    const AnalysisInput *input;
    JobResult *job_result;
    DependencyList *project_deps, *system_deps;
    GHashTable *modified_inodes;     /* that the task wrote or set attributes of, under any name */
    GHashTable *written_directories; /* those above any path that the task wrote */
    GByteArray *modified_inputs;
    size_t written_file_count;
    size_t written_path_count;
} AccessAnalysis;

void add_dependency(const AccessAnalysis *analysis, const AccessRecord *record, char tag, FileDigest content);
/* True for a path at or below one that the task created under a random name, or later made a symlink. */
bool is_scratch_path(const AnalysisInput *input, const AccessRecord *record);
/* True for a file that SQLite creates next to an open database, and that contains none of its data. */
bool is_empty_sqlite_file(const AnalysisInput *input, const AccessRecord *record, const PathState *state);
/* True if the task read what was at the path before it discarded it. */
bool reads_initial_contents(const AccessRecord *record);
bool has_same_contents(const AccessRecord *record);
int compare_record_paths(gconstpointer left, gconstpointer right);

void analyze_listings(const AccessAnalysis *analysis);
