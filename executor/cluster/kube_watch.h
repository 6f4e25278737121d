/* kube_watch.h: a local copy of a collection, listed once and then updated by a watch. Uses no thread. */
#pragma once

#include "executor/cluster/kube_api.h"

typedef struct KubeWatch KubeWatch;

/* `path` must already contain a query. Sends no request. */
KubeWatch *kube_watch_new(KubeApi *api, const char *path);
void kube_watch_free(KubeWatch *watch); /* accepts NULL */

/* Applies the received events, and returns the objects by name. Blocks only if it has to relist them. */
json_t *kube_watch_poll_objects(KubeWatch *watch, GError **err);
