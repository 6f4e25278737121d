/* network_module.h: loads the code that uses HTTP: executor/remote, executor/cluster and engine/web. It is a
 * module, loaded on first use, because its libraries would triple the start-up time. */
#pragma once

#include "support/error.h"

void *network_module_load_symbol(const char *name, GError **err);

/* A pointer to a function of the module, with its declared type; or NULL. */
#define NETWORK_FUNCTION(name, err) ((__typeof__(&name))network_module_load_symbol(#name, err))
