/* workflow_reader.h: reads and validates a workflow file. */
#pragma once

#include "engine/workflow/workflow.h"

/* `sets` are overrides (overrides.h), ending in NULL; or NULL. */
Workflow *workflow_read(const char *file, const char *const *sets, GError **err);
/* The same for text that need not be on disk. */
Workflow *workflow_parse(const char *file, const char *text, size_t size, const char *const *sets,
                         GError **err);
/* The same with the source files that a run recorded. Takes ownership of `source_files`. */
Workflow *workflow_parse_recorded(const char *file, const char *text, size_t size, const char *const *sets,
                                  SourceFiles *source_files, GError **err);
/* The text of a workflow file, cut off just past the size limit. `text_size` may be NULL. */
char *workflow_read_text(const char *file, size_t *text_size, GError **err);
