/* schema.h: the tables of the index, and the steps from each released format to the next. */
#pragma once

#include "engine/cache/db.h"

bool schema_apply_migrations(Db *db, GError **err);
