/* kubernetes.c: workers as Jobs, reached through the API server's proxy unless xpflow runs in the cluster. */
#include "executor/cluster/kube_objects.h"
#include "executor/cluster/kube_pod.h"
#include "executor/cluster/kube_watch.h"
#include "support/units.h"
#include "support/vformat.h"

/* Status that the pod watch omits is queried: the minimum interval between queries, the first and the maximum
 * delay for one worker, and the interval between reads of a new worker's log. */
static const double MIN_QUERY_INTERVAL_SECONDS = 1, FIRST_QUERY_DELAY_SECONDS = 3,
                    MAX_QUERY_DELAY_SECONDS = 60, LOG_POLL_SECONDS = 0.2;

typedef struct {
    Cluster cluster;
    json_t *settings;
    KubeApi api;
    KubeWatch *pods;
    char *core_path, *batch_path; /* the namespace's paths in the two API groups */
    gint64 last_query_time;
} Kubernetes;

G_GNUC_PRINTF(5, 6)
static char *call_api(Kubernetes *kube, const char *method, json_t *body, GError **err, const char *format,
                      ...)
{
    FORMAT_VARARGS(path, format);
    return kube_send_request(&kube->api, method, path, body, err);
}

G_GNUC_PRINTF(3, 4) static json_t *list_items(Kubernetes *kube, GError **err, const char *format, ...)
{
    FORMAT_VARARGS(path, format);
    json_auto_t *response = kube_list_objects(&kube->api, path, err);
    return json_incref(json_object_get(response, "items"));
}

#define RUN_SELECTOR "?labelSelector=" KUBE_RUN_LABEL "%%3D%s"

/* Listing nodes requires cluster-wide permissions. Without them, only the scheduler reports oversized
 * pods. */
static bool kubernetes_list_nodes(Cluster *self, GArray *nodes, GError **err)
{
    Kubernetes *kube = (Kubernetes *)self;
    json_auto_t *pods = list_items(kube, err, "%s/pods" RUN_SELECTOR, kube->core_path, "none");
    json_auto_t *items =
        pods && nodes ? list_items(kube, NULL, "/api/v1/nodes?fieldSelector=spec.unschedulable%%3Dfalse")
                      : NULL;
    for (size_t i = 0; i < json_array_size(items); i++) {
        Resources node = kube_get_node_resources(kube->settings, json_array_get(items, i));
        g_array_append_val(nodes, node);
    }
    return pods;
}

/* If the object already exists, an earlier attempt of the same request succeeded. */
static bool was_created(const Kubernetes *kube, const char *reply, GError **err)
{
    if (kube->api.already_exists)
        g_clear_error(err);
    return reply || kube->api.already_exists;
}

static void defer_query(WorkerAllocation *allocation, double seconds)
{
    allocation->next_query_time = g_get_monotonic_time() + (gint64)(seconds * G_USEC_PER_SEC);
}

/* The Job is created first, so that the Secret always has an owner and cannot be orphaned. */
static bool kubernetes_submit_worker(Cluster *self, const WorkerGroupConfig *group_config,
                                     WorkerAllocation *allocation, GError **err)
{
    Kubernetes *kube = (Kubernetes *)self;
    replace_formatted_string(&allocation->display_name, "job %s", allocation->name);
    g_autofree char *job_json =
        call_api(kube, "POST", kube_build_job(kube->settings, group_config, allocation), err,
                 "%s/jobs?fieldValidation=Strict", kube->batch_path);
    if (!was_created(kube, job_json, err) ||
        (!job_json &&
         !(job_json = call_api(kube, "GET", NULL, err, "%s/jobs/%s", kube->batch_path, allocation->name))))
        return false;
    json_auto_t *job = json_loads(job_json, 0, NULL);
    g_autofree char *secret = call_api(kube, "POST", kube_build_secret(group_config, allocation, job), err,
                                       "%s/secrets?fieldValidation=Strict", kube->core_path);
    return was_created(kube, secret, err);
}

static void find_address(Kubernetes *kube, const json_t *pod, WorkerAllocation *allocation)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *log =
        call_api(kube, "GET", NULL, &error, "%s/pods/%s/log?container=worker&limitBytes=65536",
                 kube->core_path, allocation->cluster_id);
    const char *endpoint = log ? strstr(log, "{\"url\"") : NULL,
               *address = json_get_nested_string(pod, "status", "podIP", NULL);
    int port = 0;
    char pin[DIGEST_HEX_LENGTH + 1];
    defer_query(allocation, log ? CLAMP(get_seconds_since(allocation->request_time) / 30, LOG_POLL_SECONDS,
                                        FIRST_QUERY_DELAY_SECONDS)
                                : FIRST_QUERY_DELAY_SECONDS);
    if (!log)
        replace_formatted_string(kube->api.status == 403 ? &allocation->exit_reason
                                                         : &allocation->pending_reason,
                                 "cannot read the worker's port from the pod's log: %s", error->message);
    if (!endpoint || !address || !worker_endpoint_parse(endpoint, &port, pin))
        return;
    if (kube_auth_get_config(kube->api.auth)->in_cluster)
        allocation->url = format_worker_url(address, port, pin);
    else
        replace_formatted_string(&allocation->url, "%s%s/pods/https:%s:%d/proxy",
                                 kube_auth_get_server_url(kube->api.auth), kube->core_path,
                                 allocation->cluster_id, port);
}

static char *fetch_latest_warning(Kubernetes *kube, const char *name)
{
    json_auto_t *events =
        list_items(kube, NULL, "%s/events?fieldSelector=involvedObject.name%%3D%s,type%%3DWarning",
                   kube->core_path, name);
    /* Events are sorted by name, which ends in a timestamp. Scheduler events are stale once the pod has a
     * node. */
    for (size_t i = json_array_size(events); i-- > 0;)
        if (g_strcmp0(json_get_nested_string(json_array_get(events, i), "reason", NULL),
                      "FailedScheduling") != 0)
            return g_strdup(json_get_nested_string(json_array_get(events, i), "message", NULL));
    return NULL;
}

/* A quota, admission rule or volume that delays a pod appears only in events. For an unresponsive worker, the
 * request also detects whether the API server rejects the credential. */
static void query_worker_status(Kubernetes *kube, WorkerAllocation *allocation)
{
    kube->last_query_time = g_get_monotonic_time();
    defer_query(allocation, allocation->is_unresponsive
                                ? FIRST_QUERY_DELAY_SECONDS
                                : CLAMP(get_seconds_since(allocation->request_time) / 2,
                                        FIRST_QUERY_DELAY_SECONDS, MAX_QUERY_DELAY_SECONDS));
    g_autofree char *text =
        call_api(kube, "GET", NULL, NULL, "%s/jobs/%s", kube->batch_path, allocation->name);
    if (kube->api.status == 404)
        replace_formatted_string(&allocation->exit_reason, "the Job or its pod was deleted");
    if (!text || allocation->is_unresponsive)
        return;
    json_auto_t *job = json_loads(text, 0, NULL);
    g_autofree char *warning =
        fetch_latest_warning(kube, allocation->cluster_id ? allocation->cluster_id : allocation->name);
    if (!allocation->cluster_id)
        kube_classify_podless_job(job, warning, allocation);
    else
        replace_formatted_string(&allocation->pending_reason, "the container is being created%s%s",
                                 warning ? ": " : ", which includes pulling the image",
                                 warning ? warning : "");
}

/* Returns true if the status of `pod` is incomplete, so that query_worker_status() is required. */
static bool update_from_pod(Kubernetes *kube, const json_t *pod, WorkerAllocation *allocation)
{
    if (!pod) {
        if (allocation->cluster_id)
            replace_formatted_string(&allocation->exit_reason, "the Job or its pod was deleted");
        return !allocation->cluster_id;
    }
    PodStage stage = kube_classify_pod(pod, allocation);
    if (stage == POD_RUNNING && !allocation->url &&
        (!allocation->has_run || g_get_monotonic_time() > allocation->next_query_time))
        find_address(kube, pod, allocation);
    allocation->has_run |= stage == POD_RUNNING;
    return stage == POD_CREATING || (stage == POD_RUNNING && allocation->is_unresponsive);
}

static bool kubernetes_poll_workers(Cluster *self, const WorkerGroupConfig *group_config,
                                    GPtrArray *allocations, GError **err)
{
    Kubernetes *kube = (Kubernetes *)self;
    if (!kube->pods) {
        g_autofree char *path = g_strdup_printf("%s/pods" RUN_SELECTOR, kube->core_path, group_config->name);
        kube->pods = kube_watch_new(&kube->api, path);
    }
    json_t *pods = kube_watch_poll_objects(kube->pods, err), *pod = NULL;
    json_auto_t *names = json_object(); /* worker name to pod name */
    const char *name = NULL;
    json_object_foreach(pods, name, pod) {
        json_object_set_new(names, json_get_nested_string(pod, "metadata", "labels", KUBE_WORKER_LABEL, NULL),
                            json_string(name));
    }
    WorkerAllocation *overdue = NULL;
    for (guint i = 0; pods && i < allocations->len; i++) {
        WorkerAllocation *allocation = allocations->pdata[i];
        if (!allocation->cluster_id)
            allocation->cluster_id = g_strdup(json_get_nested_string(names, allocation->name, NULL));
        if (update_from_pod(kube,
                            allocation->cluster_id ? json_object_get(pods, allocation->cluster_id) : NULL,
                            allocation) &&
            (allocation->is_unresponsive ||
             get_seconds_since(allocation->request_time) > FIRST_QUERY_DELAY_SECONDS) &&
            allocation->next_query_time < (overdue ? overdue->next_query_time : g_get_monotonic_time()))
            overdue = allocation;
    }
    if (overdue && get_seconds_since(kube->last_query_time) > MIN_QUERY_INTERVAL_SECONDS)
        query_worker_status(kube, overdue);
    return pods;
}

/* Without a propagation policy, a deleted Job leaves its pod running. */
static bool delete_object(Kubernetes *kube, const char *group, const char *kind, const char *name,
                          GError **err)
{
    g_autofree char *reply =
        call_api(kube, "DELETE", NULL, err, "%s/%s/%s?propagationPolicy=Background", group, kind, name);
    if (kube->api.status == 404)
        g_clear_error(err);
    return reply || kube->api.status == 404;
}

static bool delete_worker(Kubernetes *kube, const char *name, GError **err)
{
    return delete_object(kube, kube->core_path, "secrets", name, err) &&
           delete_object(kube, kube->batch_path, "jobs", name, err);
}

static bool kubernetes_cancel_worker(Cluster *self, WorkerAllocation *allocation, GError **err)
{
    return delete_worker((Kubernetes *)self, allocation->name, err);
}

static bool kubernetes_cancel_all_workers(Cluster *self, const WorkerGroupConfig *group_config,
                                          bool *are_all_deleted, GError **err)
{
    Kubernetes *kube = (Kubernetes *)self;
    json_auto_t *jobs = list_items(kube, err, "%s/jobs" RUN_SELECTOR, kube->batch_path, group_config->name);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (!delete_worker(kube, json_get_nested_string(json_array_get(jobs, i), "metadata", "name", NULL),
                           err))
            return false;
    json_auto_t *pods =
        jobs ? list_items(kube, err, "%s/pods" RUN_SELECTOR, kube->core_path, group_config->name) : NULL;
    /* A Job whose creation timed out may have appeared between the two lists. */
    for (size_t i = 0; json_array_size(jobs) == 0 && i < json_array_size(pods); i++) {
        const json_t *metadata = json_object_get(json_array_get(pods, i), "metadata");
        const char *name = json_get_nested_string(metadata, "labels", KUBE_WORKER_LABEL, NULL);
        if (name && !json_get_nested_string(metadata, "deletionTimestamp", NULL))
            delete_worker(kube, name, NULL);
    }
    *are_all_deleted = pods && json_array_size(pods) + json_array_size(jobs) == 0;
    return pods;
}

static void kubernetes_free(Cluster *self)
{
    Kubernetes *kube = (Kubernetes *)self;
    kube_watch_free(kube->pods);
    kube_api_clear(&kube->api);
    g_free(kube->core_path);
    g_free(kube->batch_path);
    json_decref(kube->settings);
    g_free(kube);
}

Cluster *kubernetes_new(json_t *settings, const json_t *kubeconfigs, GError **err)
{
    static const ClusterOps ops = {kubernetes_list_nodes,         kubernetes_submit_worker,
                                   kubernetes_poll_workers,       kubernetes_cancel_worker,
                                   kubernetes_cancel_all_workers, kubernetes_free};
    KubeAuth *auth = kube_auth_new(kubeconfigs, json_get_nested_string(settings, "context", NULL), err);
    if (!auth)
        return NULL;
    const KubeConfig *config = kube_auth_get_config(auth);
    g_autofree char *namespace = g_uri_escape_string(
        json_get_string_or_default(settings, "namespace", config->namespace), NULL, FALSE);
    Kubernetes *kube = g_new(Kubernetes, 1);
    *kube = (Kubernetes){.cluster = {.ops = &ops, .default_cpus = 1, .has_watch = true},
                         .settings = json_incref(settings),
                         .core_path = g_strconcat("/api/v1/namespaces/", namespace, NULL),
                         .batch_path = g_strconcat("/apis/batch/v1/namespaces/", namespace, NULL)};
    kube_api_init(&kube->api, auth);
    if (!config->in_cluster)
        kube->cluster.address_template = (WorkerAddress){.headers = kube_auth_get_headers(auth),
                                                         .configure_request = kube_auth_configure_request,
                                                         .user = auth};
    return &kube->cluster;
}
