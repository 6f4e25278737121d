/* attempt_json.h: serializes an attempt for `xpflow log --json` and the web API. */
#pragma once

#include "engine/history/attempt_queries.h"

json_t *attempt_to_json(const AttemptRow *attempt);
