/* package_report.h: the recorded packages of results and runs, as JSON. */
#pragma once

#include "engine/provenance/snapshot.h"
#include "executor/packages/package_index.h"

/* Returns a {"kind", "name", "version", "now"} for each package that the result read. "now" is the version
 * that is installed in its place, if that is another; else null. */
json_t *package_report_list_for_result(const Project *project, LineageGraph *lineage_graph,
                                       PackageIndex *index, const LineageNode *node);
/* Returns a {"kind", "name", "before", "after"} for each package that both runs read in different versions.
 */
json_t *package_report_compare_runs(const Snapshot *before, const Snapshot *after);
/* Whether an item of either list has the kind and name of `package`. */
bool package_report_contains(const json_t *items, const InstalledPackage *package);
