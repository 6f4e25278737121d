/* executor_config.h: named executors, from executors.yaml in the project or in ~/.config/xpflow/. */
#pragma once

#include "engine/workflow/yaml_tree.h"
#include "executor/cluster/autoscaler.h"

typedef struct {
    char *kind; /* the name itself, if the file has no such entry */
    AutoscalerLimits limits;
    json_t *settings;
    GPtrArray *names; /* of all the file's entries */
} ExecutorConfig;

bool executor_config_read(ExecutorConfig *config, const char *name, GError **err);
void executor_config_clear(ExecutorConfig *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExecutorConfig, executor_config_clear)

/* Parses a YAML file into a tree allocated in `arena`. */
const Node *config_file_read(Arena *arena, const char *path, GError **err);
/* Scalars become strings or, if `infers_types`, also integers and booleans by YAML's rules. */
json_t *config_to_json(const Node *node, bool infers_types);
