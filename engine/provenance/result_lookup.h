/* result_lookup.h: finds the result that produced a file or directory. */
#pragma once

#include "engine/provenance/lineage.h"

typedef struct {
    const LineageNode *node;
    char *path; /* the requested path, normalised */
    /* "intact", "edited", "missing" or "unpublished"; "outdated" if a failed rerun unpublished the result;
     * "copy" if only the digest matches a result. */
    const char *state;
    char *original_path; /* for a copy: the path of the output */
    FileDigest recorded; /* the recorded output; `kind` is 0 for an instance's directory */
} ResultLookup;

bool result_lookup_find(const Project *project, LineageGraph *lineage_graph, const char *path,
                        ResultLookup *lookup, GError **err);
void result_lookup_clear(ResultLookup *lookup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultLookup, result_lookup_clear)
