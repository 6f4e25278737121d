/* run_json.h: the object that `run --json` and `status --json` print. */
#pragma once

#include "engine/scheduler/run.h"
#include "engine/status/status_table.h"

/* `table` is the status for a dry run, and NULL otherwise. `flush` may be NULL; otherwise it is called after
 * each instance, and empties `json`. */
void run_write_json(const Run *run, const StatusTable *table, GString *json, void (*flush)(GString *json));
