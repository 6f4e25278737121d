/* partition_file.h: groups of users or of items, from a file of their attributes. */
#pragma once

#include "tasks/io/column_roles.h"
#include "tasks/metrics/evaluator.h"

/* `role` selects user or item ids. `column` names the attribute; NULL selects "group", or else the only other
 * column. Ids that are not in `ids` are skipped. */
Partition *partition_read(const char *path, ColumnRole role, const char *column, const Ids *ids,
                          GError **err);
void partition_free(Partition *partition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partition, partition_free)
