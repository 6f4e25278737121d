/* lineage_report.h: a result's lineage, down to source files, as JSON. */
#pragma once

#include "engine/history/run_queries.h"

/* `path` is a file or directory. The document is flat at any lineage depth: "results" starts with the
 * requested result, and each input refers to its producer by "result", or to one of the "sources". */
json_t *lineage_report_describe_path(const Project *project, const char *path, GError **err);
/* The same for a result id, without the fields that describe the path. */
json_t *lineage_report_describe_result(const Project *project, int64_t result, GError **err);
