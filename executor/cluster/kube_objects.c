#include "executor/cluster/kube_objects.h"

#include "executor/remote/protocol/protocol.h"

#include <math.h>

#define ADDRESS_VARIABLE "XPFLOW_POD_ADDRESS"

/* A finished Job is deleted after JOB_TTL_SECONDS, with its pod and Secret. */
/* A worker exits at once on SIGTERM, unless it has checkpoints to deliver. */
enum { JOB_TTL_SECONDS = 10, GRACE_SECONDS = 120 };
/* Memory for the worker process, in addition to that of its tasks. */
enum { WORKER_OVERHEAD_BYTES = 64 << 20 };

static const char *get_gpu_resource_name(const json_t *settings)
{
    return json_get_string_or_default(settings, "gpu_resource", "nvidia.com/gpu");
}

static json_t *build_metadata(const WorkerGroupConfig *group_config, const WorkerAllocation *allocation,
                              bool has_name)
{
    return json_pack("{s:s*, s:{s:s, s:s, s:s}}", "name", has_name ? allocation->name : NULL, "labels",
                     "app.kubernetes.io/name", "xpflow", KUBE_RUN_LABEL, group_config->name,
                     KUBE_WORKER_LABEL, allocation->name);
}

json_t *kube_build_secret(const WorkerGroupConfig *group_config, const WorkerAllocation *allocation,
                          const json_t *job)
{
    json_t *secret_metadata = build_metadata(group_config, allocation, true);
    json_object_set_new(secret_metadata, "ownerReferences",
                        json_pack("[{s:s, s:s, s:s, s:s?}]", "apiVersion", "batch/v1", "kind", "Job", "name",
                                  allocation->name, "uid",
                                  json_get_nested_string(job, "metadata", "uid", NULL)));
    return json_pack("{s:s, s:s, s:o, s:{s:s}}", "apiVersion", "v1", "kind", "Secret", "metadata",
                     secret_metadata, "stringData", "token", group_config->token);
}

static json_t *build_resources(const json_t *settings, const Resources *size)
{
    json_t *requests = json_pack("{s:o}", "cpu", json_sprintf("%u", size->cpus)), *limits = json_object();
    if (size->memory)
        json_object_set_new(requests, "memory",
                            json_sprintf("%" G_GUINT64_FORMAT, size->memory + WORKER_OVERHEAD_BYTES));
    if (size->gpus)
        json_object_set_new(limits, get_gpu_resource_name(settings), json_sprintf("%u", size->gpus));
    return json_pack("{s:o, s:o}", "requests", requests, "limits", limits);
}

/* xpflow's variables follow `user_env`, because the last definition of a name takes precedence. */
static json_t *build_environment(json_t *user_env, const WorkerAllocation *allocation)
{
    if (user_env && !json_is_array(user_env) && !json_is_null(user_env))
        return json_incref(user_env); /* the server rejects it */
    json_t *env = json_array();
    json_array_extend(env, user_env);
    json_array_append_new(env, json_pack("{s:s, s:{s:{s:s}}}", "name", ADDRESS_VARIABLE, "valueFrom",
                                         "fieldRef", "fieldPath", "status.podIP"));
    json_array_append_new(env,
                          json_pack("{s:s, s:{s:{s:s, s:s}}}", "name", PROTOCOL_TOKEN_VARIABLE, "valueFrom",
                                    "secretKeyRef", "name", allocation->name, "key", "token"));
    return env;
}

static json_t *build_container(const json_t *settings, const WorkerGroupConfig *group_config,
                               const WorkerAllocation *allocation)
{
    json_t *command = json_pack("[s]", json_get_string_or_default(settings, "program", "xpflow"));
    g_autoptr(GPtrArray) arguments = allocation_build_worker_arguments(allocation, group_config);
    for (guint i = 0; i < arguments->len; i++)
        json_array_append_new(command, json_string(arguments->pdata[i]));
    json_array_append_new(command, json_sprintf("--gpus=%u", allocation->size.gpus));
    json_array_append_new(command,
                          json_sprintf("--dir=%s", json_get_string_or_default(settings, "scratch", "/tmp")));
    /* The pod's own address, which may be of either family. */
    json_array_append_new(command, json_string("--listen=[$(" ADDRESS_VARIABLE ")]:0"));
    json_t *container_spec =
        json_pack("{s:s, s:s, s:o, s:o, s:s}", "name", "worker", "image",
                  json_get_string_or_default(settings, "image", "xpflow:" XPFLOW_VERSION), "command", command,
                  "resources", build_resources(settings, &allocation->size), "terminationMessagePolicy",
                  "FallbackToLogsOnError");
    json_object_update_recursive(container_spec, json_object_get(settings, "container"));
    json_object_set_new(container_spec, "env",
                        build_environment(json_object_get(container_spec, "env"), allocation));
    return container_spec;
}

json_t *kube_build_job(const json_t *settings, const WorkerGroupConfig *group_config,
                       const WorkerAllocation *allocation)
{
    /* Tasks get no cluster credentials, and the autoscaler replaces a failed worker instead of Kubernetes. */
    json_t *pod =
        json_pack("{s:s, s:b, s:b, s:i, s:[o]}", "restartPolicy", "Never", "automountServiceAccountToken",
                  false, "enableServiceLinks", false, "terminationGracePeriodSeconds", GRACE_SECONDS,
                  "containers", build_container(settings, group_config, allocation));
    if (group_config->time_limit_seconds > 0)
        json_object_set_new(pod, "activeDeadlineSeconds",
                            json_integer((json_int_t)ceil(group_config->time_limit_seconds)));
    json_object_update_recursive(pod, json_object_get(settings, "pod"));
    return json_pack("{s:s, s:s, s:o, s:{s:i, s:i, s:{s:o, s:o}}}", "apiVersion", "batch/v1", "kind", "Job",
                     "metadata", build_metadata(group_config, allocation, true), "spec", "backoffLimit", 0,
                     "ttlSecondsAfterFinished", JOB_TTL_SECONDS, "template", "metadata",
                     build_metadata(group_config, allocation, false), "spec", pod);
}

static double parse_quantity(const char *text)
{
    char *suffix = NULL;
    double number = g_ascii_strtod(text, &suffix);
    const char *powers = "kMGTPE", *power = *suffix ? strchr(powers, *suffix == 'K' ? 'k' : *suffix) : NULL;
    if (!power)
        return *suffix == 'm' ? number / 1000 : number;
    return number * pow(suffix[1] == 'i' ? 1024 : 1000, (double)(power - powers + 1));
}

Resources kube_get_node_resources(const json_t *settings, const json_t *node)
{
    const json_t *allocatable = json_object_get(json_object_get(node, "status"), "allocatable");
    return (Resources){(uint32_t)parse_quantity(json_get_string_or_default(allocatable, "cpu", "")),
                       (uint32_t)parse_quantity(
                           json_get_string_or_default(allocatable, get_gpu_resource_name(settings), "")),
                       (uint64_t)MAX(parse_quantity(json_get_string_or_default(allocatable, "memory", "")) -
                                         WORKER_OVERHEAD_BYTES,
                                     0)};
}
