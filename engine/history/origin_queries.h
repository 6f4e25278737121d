/* origin_queries.h: who produced a result, in this project or in the one that it was pulled from. */
#pragma once

#include "engine/history/sql_json.h"

/* The fields are in docs/sharing.md. A pulled result also has "cache" and "ignored_software". NULL if there
 * is no such result. */
json_t *history_get_origin(Db *db, int64_t result);

/* Adds "user" and "origin", which is null unless the result was pulled, to the summary of its attempt. Its
 * host, times and memory become those of the attempt that produced the result. */
void history_add_origin(Db *db, int64_t result, json_t *summary);

typedef struct {
    bool is_accepted, is_restated, is_untraced;
} ResultTraits;

ResultTraits history_get_result_traits(Db *db, int64_t result);
