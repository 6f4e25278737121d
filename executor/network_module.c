#include "executor/network_module.h"

#include "support/install_path.h"

#include <dlfcn.h>

void *network_module_load_symbol(const char *name, GError **err)
{
    g_autofree char *path = resolve_install_path("lib/xpflow/xpflow-network.so");
    void *module = dlopen(path, RTLD_NOW);
    void *symbol = module ? dlsym(module, name) : NULL;
    if (!symbol)
        error_set(err, ERROR_SYSTEM, "cannot load xpflow's network module: %s", dlerror());
    return symbol;
}
