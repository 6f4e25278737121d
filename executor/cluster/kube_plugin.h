/* kube_plugin.h: a kubeconfig's exec plug-in, which prints a credential. */
#pragma once

#include "executor/cluster/kube_config.h"

/* Returns the "status" of the ExecCredential. `ca_certificate` is in PEM, or NULL. The plug-in inherits
 * standard error, for login prompts, and also the terminal if `may_use_terminal`. */
json_t *kube_plugin_fetch_credential(const KubeConfig *config, const char *ca_certificate,
                                     bool may_use_terminal, GError **err);
