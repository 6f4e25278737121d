/* cluster.h: the interface that submits and cancels workers. The autoscaler (autoscaler.h) manages them. */
#pragma once

#include "executor/remote/client/pool.h"

#include <jansson.h>

/* The Slurm job or Kubernetes Job of one worker. */
typedef struct {
    char *name; /* unique, and valid as a job name */
    Resources size;
    gint64 request_time;
    bool is_unresponsive; /* `url` is set, but the worker does not respond */

    /* Set by the cluster. */
    char *cluster_id;     /* the cluster's id for the job */
    char *display_name;   /* human-readable, such as "job 17" */
    char *pending_reason; /* why the job has not started, or NULL */
    char *url;            /* once the worker listens */
    char *exit_reason;    /* why the job exited or can never start, or NULL */

    /* Private to the cluster implementation. */
    gint64 next_query_time, first_failure_time;
    bool has_run;
} WorkerAllocation;

/* Frees `*field` and sets it to the formatted string. */
void replace_formatted_string(char **field, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For an error that the cluster may recover from: returns the address of `pending_reason` until
 * `timeout_seconds` after the first call, and then that of `exit_reason`. */
char **allocation_get_retry_field(WorkerAllocation *allocation, double timeout_seconds);

/* The configuration shared by all workers of one run. */
typedef struct {
    const char *name; /* unique; the prefix of each allocation's name */
    const char *token;
    double lease_seconds;      /* a worker exits after this long without a request */
    double time_limit_seconds; /* per worker; 0 for no limit */
} WorkerGroupConfig;

typedef struct Cluster Cluster;

/* One call at a time; any may block. ERROR_TRANSIENT means that a retry may succeed. */
typedef struct {
    /* Appends each node's Resources to `nodes`, if they are available and `nodes` is not NULL. */
    bool (*list_nodes)(Cluster *self, GArray *nodes, GError **err);
    bool (*submit_worker)(Cluster *self, const WorkerGroupConfig *group_config, WorkerAllocation *allocation,
                          GError **err);
    /* Updates the state of each WorkerAllocation in `allocations`. */
    bool (*poll_workers)(Cluster *self, const WorkerGroupConfig *group_config, GPtrArray *allocations,
                         GError **err);
    bool (*cancel_worker)(Cluster *self, WorkerAllocation *allocation, GError **err);
    /* Cancels every job of `group_config`, and sets `*are_all_deleted` if none remains. */
    bool (*cancel_all_workers)(Cluster *self, const WorkerGroupConfig *group_config, bool *are_all_deleted,
                               GError **err);
    void (*destroy)(Cluster *self);
} ClusterOps;

struct Cluster {
    const ClusterOps *ops;
    uint32_t default_cpus;          /* per worker, unless configured */
    bool has_watch;                 /* changes are pushed, so polling sends no request */
    WorkerAddress address_template; /* the address fields other than the URL and token */
};

/* `settings` is an executor's entry in the config file. Values are strings, except in Kubernetes overlays. */
Cluster *slurm_new(json_t *settings);
/* `kubeconfigs` lists the parsed files in order, with typed values. "folder" is each file's directory. */
Cluster *kubernetes_new(json_t *settings, const json_t *kubeconfigs, GError **err);

/* Returns the string at the NULL-terminated path of keys, or NULL. */
const char *json_get_nested_string(const json_t *object, ...) G_GNUC_NULL_TERMINATED;
const char *json_get_string_or_default(const json_t *object, const char *key, const char *default_value);
/* Returns the first object in `list` whose `key` equals `text`, or NULL. */
const json_t *json_find_array_item(const json_t *list, const char *key, const char *text);
/* Returns the arguments of `xpflow worker` for `allocation`, except its address, directory and token. */
GPtrArray *allocation_build_worker_arguments(const WorkerAllocation *allocation,
                                             const WorkerGroupConfig *group_config);
/* Reads the line that `xpflow worker --json` prints. `pin` is hex. */
bool worker_endpoint_parse(const char *line, int *port, char pin[DIGEST_HEX_LENGTH + 1]);
char *format_worker_url(const char *host, int port, const char *pin);
