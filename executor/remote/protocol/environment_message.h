/* environment_message.h: the part of a job request that describes the software environment. */
#pragma once

#include "executor/action.h"
#include "executor/remote/protocol/protocol.h"
#include "support/arena.h"

/* Appends the field "environment", unless `environment` is NULL. */
void environment_message_write(GString *json, const Environment *environment);
/* Sets `*environment` from a job request, if its action has one. The strings are borrowed from `request`. */
bool environment_message_read(const json_t *request, Arena *arena, const Environment **environment,
                              GError **err);
