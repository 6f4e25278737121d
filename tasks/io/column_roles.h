/* column_roles.h: infers the role of a column from its header name. */
#pragma once

#include "tasks/io/table.h"

typedef enum { ROLE_USER, ROLE_ITEM, ROLE_RATING, ROLE_TIME, ROLE_COUNT } ColumnRole;

/* The name in lower case without punctuation, accents or RecBole's type: "User_ID:token" gives "userid". */
char *column_normalize_name(const char *name);
/* Returns the index in the NULL-terminated `names` of the best match for `role`, or -1. */
int column_find_by_role(char *const *names, ColumnRole role);
/* True for a name such as "plays" or "click_count". */
bool column_is_count_name(const char *name);
/* Returns the index of the column whose name or 1-based position is `name`, or -1 with an error. */
int column_resolve_name(const Table *table, const char *name, GError **err);
