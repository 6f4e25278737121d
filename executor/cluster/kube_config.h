/* kube_config.h: selects the cluster, user and namespace of a run, by kubectl's rules. */
#pragma once

#include "executor/cluster/cluster.h"

typedef struct {
    /* The non-empty fields from the kubeconfig, plus "folder", the base directory of relative paths. */
    json_t *cluster, *user;
    char *namespace;
    bool in_cluster;
} KubeConfig;

/* Uses `kubeconfigs` (see kubernetes_new()) or, if no context is selected, the pod's service account. */
bool kube_config_select_context(KubeConfig *config, const json_t *kubeconfigs, const char *context,
                                GError **err);
void kube_config_clear(KubeConfig *config);

/* `section` is the cluster or the user. Both functions leave `*text` unchanged if `key` is absent. */
bool kube_config_read_file(const json_t *section, const char *key, char **text, GError **err);
/* KEY-data is base64; KEY is a file. */
bool kube_config_read_pem(const json_t *section, const char *key, char **text, GError **err);
