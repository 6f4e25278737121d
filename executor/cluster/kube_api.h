/* kube_api.h: calls to a Kubernetes API server, one at a time, with its rules for retries and paging. */
#pragma once

#include "executor/cluster/kube_auth.h"

typedef struct {
    KubeAuth *auth;
    CURL *handle;
    struct curl_slist *headers;
    gint64 retry_after_time; /* no request is sent before this time (Retry-After) */
    /* The result of the last request. */
    long status;         /* 0 if there was no reply */
    bool already_exists; /* the object to create already existed */
} KubeApi;

/* Takes ownership of `auth`. */
void kube_api_init(KubeApi *api, KubeAuth *auth);
void kube_api_clear(KubeApi *api);

/* Configures `handle` as a GET of `path` that appends to `reply` and fails after `timeout_seconds`. */
void kube_prepare_request(const KubeApi *api, CURL *handle, const char *path, long timeout_seconds,
                          GString *reply);
/* Returns the body of a 2xx reply. Takes ownership of `body`, which may be NULL. */
char *kube_send_request(KubeApi *api, const char *method, const char *path, json_t *body, GError **err);
/* Returns a list with the "items" of all pages. `path` must already contain a query. */
json_t *kube_list_objects(KubeApi *api, const char *path, GError **err);
