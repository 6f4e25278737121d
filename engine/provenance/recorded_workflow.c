#include "engine/provenance/recorded_workflow.h"

#include "engine/history/run_queries.h"
#include "engine/provenance/source_recovery.h"

SourceFiles *load_recorded_source_files(const Project *project, int64_t run)
{
    SourceFiles *files = source_files_new(true);
    g_auto(Query) sources = history_query_run_sources(project->db, run);
    Digest digest;
    for (const char *path = NULL; history_next_run_source(&sources, &path, &digest);) {
        g_autoptr(GBytes) contents = recover_source(project, NULL, path, &(FileDigest){CONTENT_FILE, digest});
        if (contents)
            source_files_add(files, path, path, contents);
    }
    return files;
}
