#include "engine/scheduler/instance_state.h"

const char *const instance_state_names[INSTANCE_STATE_COUNT] = {
    "waiting", "checking", "ready", "running", "cached", "ran", "failed", "skipped", "run", "maybe"};
