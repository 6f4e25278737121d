/* workflow_names.h: the name under which a workflow file's runs and results are stored. */
#pragma once

#include "engine/cache/project.h"

/* A file keeps the name that it last ran under. A new one gets its base name, unless another file that still
 * exists has that; then its directories are added, so b/study.yaml is "b-study". The string is interned. */
const char *project_get_workflow_name(const Project *project, const char *file);
