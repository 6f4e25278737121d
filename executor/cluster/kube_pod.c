#include "executor/cluster/kube_pod.h"

/* The kubelet retries after 10, 30 and 70 s, which outlasts a registry's or its own rate limit. */
static const double RETRY_TIMEOUT_SECONDS = 80;

static const char *get_string_or_empty(const json_t *object, const char *key)
{
    return json_get_string_or_default(object, key, "");
}

static const json_t *find_condition(const json_t *object, const char *type, const char *status)
{
    const json_t *found =
        json_find_array_item(json_object_get(json_object_get(object, "status"), "conditions"), "type", type);
    return g_str_equal(get_string_or_empty(found, "status"), status) ? found : NULL;
}

static const json_t *get_container_state(const json_t *container, const char *state)
{
    return json_object_get(json_object_get(container, "state"), state);
}

/* The kubelet retries every container that it cannot create. These causes need no action from the user: its
 * caches lag behind the API server, calls time out, and the worker's Secret is created just after its Job. */
static bool is_transient_create_error(const char *message, const WorkerAllocation *allocation)
{
    g_autofree char *missing_token = g_strdup_printf("secret \"%s\" not found", allocation->name);
    return strstr(message, missing_token) ||
           g_regex_match_simple("failed to sync \\w+ cache|timed out|timeout|deadline exceeded|"
                                "connection refused|failed to reserve container name|"
                                "services have not yet been read",
                                message, G_REGEX_CASELESS, 0);
}

static bool classify_waiting_container(const json_t *container, WorkerAllocation *allocation)
{
    static const char *const pull_error_reasons[] = {"ErrImagePull", "ImagePullBackOff",
                                                     "RegistryUnavailable", NULL};
    static const char *const missing_image_reasons[] = {"ErrImageNeverPull", "InvalidImageName",
                                                        "SignatureValidationFailed", NULL};
    const json_t *waiting = get_container_state(container, "waiting");
    const char *reason = get_string_or_empty(waiting, "reason"),
               *message = get_string_or_empty(waiting, "message");
    const char *image = get_string_or_empty(container, "image");
    bool is_pull_error = g_strv_contains(pull_error_reasons, reason);
    if (g_strv_contains(missing_image_reasons, reason) ||
        (is_pull_error && g_regex_match_simple("not found|manifest unknown|access denied|unauthorized",
                                               message, G_REGEX_CASELESS, 0)))
        replace_formatted_string(&allocation->exit_reason,
                                 "the node cannot pull the image %s (%s); set `image` to one that has xpflow",
                                 image, message);
    else if (is_pull_error)
        replace_formatted_string(allocation_get_retry_field(allocation, RETRY_TIMEOUT_SECONDS),
                                 "the node cannot pull the image %s (%s)", image, message);
    else if (g_str_has_suffix(reason, "Error"))
        replace_formatted_string(is_transient_create_error(message, allocation)
                                     ? allocation_get_retry_field(allocation, RETRY_TIMEOUT_SECONDS)
                                     : &allocation->exit_reason,
                                 "the container cannot be created: %s", message);
    return allocation->exit_reason || allocation->pending_reason;
}

static void report_termination(const json_t *container, WorkerAllocation *allocation)
{
    const json_t *termination = get_container_state(container, "terminated");
    const char *reason = get_string_or_empty(termination, "reason");
    replace_formatted_string(&allocation->exit_reason, "container %s: %s, exit status %d. %.1000s",
                             get_string_or_empty(container, "name"),
                             g_str_equal(reason, "OOMKilled") ? "out of memory" : reason,
                             (int)json_integer_value(json_object_get(termination, "exitCode")),
                             get_string_or_empty(termination, "message"));
}

/* True if an init container blocks the worker. A failed sidecar is restarted, and does not fail the pod. */
static bool classify_init_containers(const json_t *status, bool has_failed, WorkerAllocation *allocation)
{
    size_t i = 0;
    const json_t *container = NULL;
    json_array_foreach(json_object_get(status, "initContainerStatuses"), i, container) {
        if (has_failed && json_integer_value(
                              json_object_get(get_container_state(container, "terminated"), "exitCode")) != 0)
            report_termination(container, allocation);
        if (allocation->exit_reason || classify_waiting_container(container, allocation))
            return true;
    }
    return false;
}

PodStage kube_classify_pod(const json_t *pod, WorkerAllocation *allocation)
{
    const json_t *status = json_object_get(pod, "status");
    const json_t *worker =
        json_find_array_item(json_object_get(status, "containerStatuses"), "name", "worker");
    const json_t *disruption = find_condition(pod, "DisruptionTarget", "True");
    const json_t *unscheduled = find_condition(pod, "PodScheduled", "False");
    bool is_deleted = json_get_nested_string(pod, "metadata", "deletionTimestamp", NULL);
    bool has_failed = g_str_equal(get_string_or_empty(status, "phase"), "Failed");
    g_clear_pointer(&allocation->pending_reason, g_free);
    if (disruption && (is_deleted || has_failed)) /* otherwise the condition may still be cleared */
        replace_formatted_string(&allocation->exit_reason, "%s: %s",
                                 get_string_or_empty(disruption, "reason"),
                                 get_string_or_empty(disruption, "message"));
    else if (is_deleted)
        replace_formatted_string(&allocation->exit_reason, "the Job or its pod was deleted");
    else if (has_failed && *get_string_or_empty(status, "reason"))
        replace_formatted_string(&allocation->exit_reason, "%s: %s", get_string_or_empty(status, "reason"),
                                 get_string_or_empty(status, "message"));
    else if (get_container_state(worker, "terminated"))
        report_termination(worker, allocation);
    else if (get_container_state(worker, "running") && !has_failed)
        return POD_RUNNING;
    else if (classify_init_containers(status, has_failed, allocation) ||
             classify_waiting_container(worker, allocation))
        return POD_DIAGNOSED;
    else if (has_failed)
        replace_formatted_string(&allocation->exit_reason, "the pod failed");
    else if (unscheduled)
        replace_formatted_string(&allocation->pending_reason, "the pod is unschedulable (%s)",
                                 get_string_or_empty(unscheduled, "message"));
    else
        return POD_CREATING;
    return POD_DIAGNOSED;
}

void kube_classify_podless_job(const json_t *job, const char *warning, WorkerAllocation *allocation)
{
    const json_t *failure = find_condition(job, "Failed", "True");
    /* The text before "forbidden: " contains the pod's name, which differs on each retry. */
    const char *cause_prefix = warning ? strstr(warning, "forbidden: ") : NULL;
    const char *cause = cause_prefix ? cause_prefix + strlen("forbidden: ") : warning;
    bool is_rejected =
        warning && g_regex_match_simple("forbidden: |is invalid: |denied (the )?request", warning, 0, 0) &&
        !g_regex_match_simple("exceeded quota|status unknown for quota|serviceaccount \"default\"", warning,
                              0, 0);
    if (failure)
        replace_formatted_string(&allocation->exit_reason, "the pod no longer exists (%s)",
                                 get_string_or_empty(failure, "message"));
    else if (find_condition(job, "Suspended", "True"))
        replace_formatted_string(&allocation->pending_reason, "the Job is suspended, perhaps by a queue");
    else if (is_rejected)
        replace_formatted_string(&allocation->exit_reason, "Kubernetes rejected the pod: %s", cause);
    else
        replace_formatted_string(&allocation->pending_reason, "Kubernetes has not created the pod%s%s",
                                 cause ? ": " : "", cause ? cause : "");
}
