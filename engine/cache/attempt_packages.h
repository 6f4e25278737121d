/* attempt_packages.h: the packages that each attempt read, as the text of package_list.h. */
#pragma once

#include "engine/cache/db.h"

/* Attempts with equal lists share a row. Does nothing if `packages` is NULL. */
void attempt_packages_store(Db *db, int64_t attempt, const char *packages);
/* Both return NULL if none were recorded. */
char *attempt_packages_load(Db *db, int64_t attempt);
char *attempt_packages_load_for_result(Db *db, int64_t result);
/* Equal for results with equal lists; 0 for none. */
int64_t attempt_packages_get_list_id(Db *db, int64_t result);
