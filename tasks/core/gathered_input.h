/* gathered_input.h: task inputs that consist of several files, from an index file or a path list. */
#pragma once

#include "tasks/core/task.h"

/* Reads a CSV file with one column per param, followed by the column "path". */
GatheredInput *gathered_input_read_index(const char *path, GError **err);
/* Parses comma-separated paths, or one existing path that contains a comma. A NULL `list` yields no files. */
GatheredInput *gathered_input_parse_list(const char *list);
void gathered_input_free(GatheredInput *gathered);
