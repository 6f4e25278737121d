/* kube_auth.h: the address of a Kubernetes API server, and the credentials for it. */
#pragma once

#include "executor/cluster/kube_config.h"

typedef struct KubeAuth KubeAuth;

/* The arguments are kube_config_select_context()'s. */
KubeAuth *kube_auth_new(const json_t *kubeconfigs, const char *context, GError **err);
void kube_auth_free(KubeAuth *auth);

const KubeConfig *kube_auth_get_config(const KubeAuth *auth);
/* Returns the prefix of each request's URL. */
const char *kube_auth_get_server_url(const KubeAuth *auth);
/* Returns the NULL-terminated headers for each request. */
const char *const *kube_auth_get_headers(const KubeAuth *auth);

/* Fetches a new credential if the current one is about to expire, or if `was_rejected`. */
bool kube_auth_refresh_credential(KubeAuth *auth, bool was_rejected, GError **err);
/* Sets the proxy, certificates and token of `handle`. Thread-safe; implements
 * WorkerAddress.configure_request. */
void kube_auth_configure_request(CURL *handle, void *auth);
