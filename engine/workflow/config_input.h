/* config_input.h: an input that is some keys of a YAML or JSON file, so that only those keys can rerun a
 * task. */
#pragma once

#include "engine/workflow/template.h"

/* Reads {file: PATH, keys: [KEY...]} into `input`. */
bool config_input_read(Workflow *workflow, Task *task, const Node *map, Input *input, GError **err);

typedef struct ConfigCache ConfigCache;
ConfigCache *config_cache_new(void);
void config_cache_free(ConfigCache *cache);

/* The text of the instance's keys of `path`, which lives as long as the workflow. `digest` is that of the
 * file, or zero if it is not known. `copy` is where to read it. Thread-safe. */
const char *config_input_select(const Input *input, const Bindings *bindings, const char *path,
                                const char *copy, const Digest *digest, GError **err);
