/* recorded_workflow.h: the source files that a run's workflow was read from, as they were in that run. */
#pragma once

#include "engine/cache/project.h"
#include "engine/workflow/source_files.h"

/* For workflow_parse_recorded(). A file that the store has lost is left out. */
SourceFiles *load_recorded_source_files(const Project *project, int64_t run);
