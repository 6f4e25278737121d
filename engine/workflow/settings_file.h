/* settings_file.h: a user's YAML or JSON file of settings, read and written without changing any value. */
#pragma once

#include "engine/workflow/yaml_tree.h"

/* The tree lives in `arena`, and may have tags. The file's extension selects the format. */
const Node *settings_file_parse(Arena *arena, const char *file, const char *text, size_t size, GError **err);
/* Writes `root` in the format of `file`. The text depends on no comment or layout of the original. */
char *settings_file_format(const char *file, const Node *root, GError **err);
