/* slurm.c: workers as batch jobs. No shared directory is required: the script contains the token, and the
 * worker writes its port and key pin to the job's comment. */
#include "executor/cluster/slurm_job.h"
#include "executor/trace/env_allowlist.h"
#include "support/files.h"
#include "support/vformat.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* Every Slurm command reads this variable, so all of them address the same cluster. */
#define CLUSTER_VARIABLE "SLURM_CLUSTERS"

typedef struct {
    Cluster cluster;
    json_t *settings;
    char **environment;
} Slurm;

G_GNUC_PRINTF(2, 3) static void add_argument(GStrvBuilder *arguments, const char *format, ...)
{
    FORMAT_VARARGS(argument, format);
    g_strv_builder_add(arguments, argument);
}

static void add_option(GStrvBuilder *arguments, const char *option, const char *value)
{
    if (value)
        add_argument(arguments, "%s=%s", option, value);
}

static const char *get_selected_cluster(const Slurm *slurm)
{
    return g_environ_getenv(slurm->environment, CLUSTER_VARIABLE);
}

/* Returns the lines of standard output. A non-zero exit is ERROR_TRANSIENT, with stderr as the message. */
static char **run_command(const Slurm *slurm, GStrvBuilder *builder, GError **err)
{
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autofree char *output = NULL, *error_output = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, arguments, slurm->environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                      &error_output, &status, &error))
        error_set(err, ERROR_INPUT, "cannot start %s: %s", arguments[0],
                  g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? "not found on PATH"
                                                                             : error->message);
    else if (!g_spawn_check_wait_status(status, &error))
        error_set(err, ERROR_TRANSIENT, "%s", *g_strstrip(error_output) ? error_output : error->message);
    else
        return g_strsplit(g_strchomp(output), "\n", -1);
    return NULL;
}

/* In a federation, a job may start on any of its clusters unless one was named. */
static GStrvBuilder *build_query_command(const Slurm *slurm, const char *program, const char *format)
{
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, program, "--noheader",
                            get_selected_cluster(slurm) ? NULL : "--federation", NULL);
    add_option(arguments, "--format", format);
    return arguments;
}

/* Returns the lines with `field_count` fields, split at "|". Other lines are cluster names or banners. */
static GPtrArray *query_rows(const Slurm *slurm, GStrvBuilder *arguments, guint field_count, GError **err)
{
    g_auto(GStrv) lines = run_command(slurm, arguments, err);
    GPtrArray *rows = lines ? g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev) : NULL;
    for (char **line = lines; lines && *line; line++) {
        g_auto(GStrv) row = g_strsplit(*line, "|", (int)field_count);
        if (g_strv_length(row) == field_count)
            g_ptr_array_add(rows, g_steal_pointer(&row));
    }
    return rows;
}

/* From a list such as "gpu:a100:4(S:0-1),mps:400". */
static uint32_t count_gpus(const char *resources)
{
    g_autoptr(GRegex) pattern = g_regex_new("(?:^|,)gpu(?::[^:,(]+)*:(\\d+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    uint32_t count = 0;
    for (g_regex_match(pattern, resources, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        count += (uint32_t)g_ascii_strtoull(digits, NULL, 10);
    }
    return count;
}

static bool slurm_list_nodes(Cluster *self, GArray *nodes, GError **err)
{
    const Slurm *slurm = (Slurm *)self;
    const char *partition = json_get_nested_string(slurm->settings, "partition", NULL);
    g_autoptr(GStrvBuilder) arguments = build_query_command(slurm, "sinfo", "%c|%m|%G");
    g_strv_builder_add_many(arguments, "--exact", partition ? NULL : "--all", NULL);
    add_option(arguments, "--partition", partition);
    g_autoptr(GPtrArray) rows = query_rows(slurm, arguments, 3, err);
    for (guint i = 0; rows && nodes && i < rows->len; i++) {
        char **row = rows->pdata[i];
        Resources node = {(uint32_t)g_ascii_strtoull(row[0], NULL, 10), count_gpus(row[2]),
                          g_ascii_strtoull(row[1], NULL, 10) << 20};
        g_array_append_val(nodes, node);
    }
    return rows && (rows->len > 0 || !partition ||
                    fail(err, "Slurm has no partition '%s'; `sinfo` lists them", partition));
}

static GStrvBuilder *build_sbatch_command(const Slurm *slurm, const WorkerGroupConfig *group_config,
                                          const Resources *size)
{
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "sbatch", "--parsable", "--no-requeue", "--nodes=1", "--ntasks=1",
                            "--output=/dev/null", "--chdir=/", NULL);
    add_argument(arguments, "--cpus-per-task=%u", size->cpus);
    if (size->memory)
        add_argument(arguments, "--mem=%" G_GUINT64_FORMAT "M", (size->memory + (1 << 20) - 1) >> 20);
    if (size->gpus)
        add_argument(arguments, "--gres=gpu:%u", size->gpus);
    if (group_config->time_limit_seconds > 0)
        add_argument(arguments, "--time=%.0f", ceil(group_config->time_limit_seconds / 60));
    add_option(arguments, "--partition", json_get_nested_string(slurm->settings, "partition", NULL));
    add_option(arguments, "--account", json_get_nested_string(slurm->settings, "account", NULL));
    const json_t *extra_options = json_object_get(slurm->settings, "sbatch");
    for (size_t i = 0; i < json_array_size(extra_options); i++)
        g_strv_builder_add(arguments, json_string_value(json_array_get(extra_options, i)));
    /* Last, so that user options cannot override them: jobs are looked up by these. */
    add_option(arguments, "--clusters", get_selected_cluster(slurm));
    add_option(arguments, "--job-name", group_config->name);
    return arguments;
}

/* True if the controller is busy or unreachable, or a global or per-user queue limit is reached. */
static bool is_transient_error(const char *message)
{
    return g_regex_match_simple(
        "timed out|Unable to contact|Communication \\w+ failure|Connection (refused|reset)|"
        "Zero Bytes|standby|temporarily|try again|SubmitJob",
        message, 0, 0);
}

static bool slurm_submit_worker(Cluster *self, const WorkerGroupConfig *group_config,
                                WorkerAllocation *allocation, GError **err)
{
    Slurm *slurm = (Slurm *)self;
    g_autoptr(GString) script = slurm_job_build_script(slurm->settings, group_config, allocation);
    g_auto(Fd) fd = memfd_create("job", MFD_CLOEXEC);
    if (!fd_write_all(fd, script->str, script->len))
        return fail_errno(err, "cannot write the job's script");
    g_autoptr(GStrvBuilder) arguments = build_sbatch_command(slurm, group_config, &allocation->size);
    add_argument(arguments, "/proc/%d/fd/%d", getpid(), fd);
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) lines = run_command(slurm, arguments, &error);
    if (error)
        return fail_with_code(err, is_transient_error(error->message) ? ERROR_TRANSIENT : ERROR_INPUT, "%s",
                              error->message);
    const char *id =
        lines && lines[0] ? lines[g_strv_length(lines) - 1] : ""; /* JOB[;CLUSTER], after any banner */
    size_t digits = strspn(id, G_CSET_DIGITS);
    if (digits == 0)
        return fail(err, "sbatch printed '%s' instead of a job id", id);
    /* Job ids are per cluster, so the run is bound to the cluster that accepted its first job. */
    if (id[digits] == ';')
        slurm->environment = g_environ_setenv(slurm->environment, CLUSTER_VARIABLE, id + digits + 1, TRUE);
    allocation->cluster_id = g_strndup(id, digits);
    replace_formatted_string(&allocation->display_name, "job %s", allocation->cluster_id);
    return true;
}

/* Queries by name, because squeue fails on an id that the controller has purged. */
static GPtrArray *list_jobs(const Slurm *slurm, const WorkerGroupConfig *group_config, bool include_finished,
                            GError **err)
{
    g_autoptr(GStrvBuilder) arguments = build_query_command(slurm, "squeue", SLURM_JOB_FORMAT);
    g_strv_builder_add_many(arguments, "--all", include_finished ? "--states=all" : NULL, NULL);
    if (!get_selected_cluster(slurm))
        g_strv_builder_add(arguments, "--sibling"); /* or a revoked copy would hide the running one */
    add_option(arguments, "--name", group_config->name);
    add_argument(arguments, "--user=%u", getuid());
    return query_rows(slurm, arguments, SQUEUE_FIELD_COUNT, err);
}

/* Cancels the unfinished `jobs` with one scancel command. */
static bool cancel_active_jobs(const Slurm *slurm, const GPtrArray *jobs, GError **err)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "scancel", "--quiet", NULL);
    guint active_count = 0;
    for (guint i = 0; i < jobs->len; i++) {
        char **job = jobs->pdata[i];
        if (!slurm_job_is_finished(job)) {
            g_strv_builder_add(arguments, job[SQUEUE_ID]);
            active_count++;
        }
    }
    g_auto(GStrv) lines = active_count ? run_command(slurm, arguments, err) : NULL;
    return !active_count || lines;
}

/* Queried once the job runs, because a node that is started on demand has no address before that. */
static void find_address(const Slurm *slurm, char **job, WorkerAllocation *allocation)
{
    int port = 0;
    char pin[DIGEST_HEX_LENGTH + 1];
    if (!worker_endpoint_parse(job[SQUEUE_COMMENT], &port, pin))
        return;
    g_autoptr(GStrvBuilder) arguments = build_query_command(slurm, "sinfo", "%N|%o");
    g_strv_builder_add_many(arguments, "--all", "--Node", NULL);
    add_option(arguments, "--nodes", job[SQUEUE_HOST]);
    g_autoptr(GPtrArray) rows = query_rows(slurm, arguments, 2, NULL);
    if (rows)
        allocation->url =
            format_worker_url(rows->len ? ((char **)rows->pdata[0])[1] : job[SQUEUE_HOST], port, pin);
}

/* Removes every copy of job `id` from `jobs`, and returns the one with the highest progress, or NULL. */
static char **extract_job(GPtrArray *jobs, const char *id)
{
    char **best = NULL;
    for (guint i = jobs->len; i-- > 0;) {
        if (!g_str_equal(((char **)jobs->pdata[i])[SQUEUE_ID], id))
            continue;
        char **copy = g_ptr_array_steal_index_fast(jobs, i);
        bool better = !best || slurm_job_rank_progress(copy) > slurm_job_rank_progress(best);
        g_strfreev(better ? best : copy);
        best = better ? copy : best;
    }
    return best;
}

static bool slurm_poll_workers(Cluster *self, const WorkerGroupConfig *group_config, GPtrArray *allocations,
                               GError **err)
{
    const Slurm *slurm = (Slurm *)self;
    g_autoptr(GPtrArray) jobs = list_jobs(slurm, group_config, true, err);
    if (!jobs)
        return false;
    for (guint i = 0; i < allocations->len; i++) {
        WorkerAllocation *allocation = allocations->pdata[i];
        g_auto(GStrv) job = extract_job(jobs, allocation->cluster_id);
        if (!job)
            replace_formatted_string(&allocation->exit_reason, "Slurm no longer lists the job");
        else if (slurm_job_classify_state(job, allocation) && !allocation->url)
            find_address(slurm, job, allocation);
    }
    /* The remaining jobs are orphans: an sbatch that timed out may have succeeded, or an scancel failed. */
    cancel_active_jobs(slurm, jobs, NULL);
    return true;
}

static bool slurm_cancel_worker(Cluster *self, WorkerAllocation *allocation, GError **err)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "scancel", "--quiet", allocation->cluster_id, NULL);
    g_auto(GStrv) lines = allocation->cluster_id ? run_command((Slurm *)self, arguments, err) : NULL;
    return !allocation->cluster_id || lines;
}

static bool slurm_cancel_all_workers(Cluster *self, const WorkerGroupConfig *group_config,
                                     bool *are_all_deleted, GError **err)
{
    g_autoptr(GPtrArray) jobs = list_jobs((Slurm *)self, group_config, false, err);
    *are_all_deleted = jobs && jobs->len == 0;
    return jobs && cancel_active_jobs((Slurm *)self, jobs, err);
}

static void slurm_free(Cluster *self)
{
    Slurm *slurm = (Slurm *)self;
    g_strfreev(slurm->environment);
    json_decref(slurm->settings);
    g_free(slurm);
}

static bool should_export_variable(const char *name)
{
    /* The first six would change how the job runs; the last three must be set on the node. */
    static const char *const excluded_names[] = {"SBATCH_WAIT",
                                                 "SBATCH_ARRAY_INX",
                                                 "SBATCH_INPUT",
                                                 "SBATCH_ERROR",
                                                 "SBATCH_EXPORT",
                                                 "SBATCH_CLUSTERS",
                                                 "TMPDIR",
                                                 "CUDA_VISIBLE_DEVICES",
                                                 "ROCR_VISIBLE_DEVICES",
                                                 NULL};
    bool is_allowed = g_str_has_prefix(name, "SBATCH_") || g_str_equal(name, "SLURM_CONF") ||
                      g_str_equal(name, "SLURM_CONF_SERVER");
    for (const InheritedVariable *variable = inherited_variables; variable->name; variable++)
        is_allowed |= g_str_equal(name, variable->name);
    return is_allowed && !g_strv_contains(excluded_names, name);
}

/* Slurm stores a job's environment, so it receives only allow-listed variables, and no secret. That also
 * stops SQUEUE_*, SCANCEL_* and SINFO_* from filtering those commands. */
static char **build_job_environment(const json_t *settings)
{
    g_auto(GStrv) names = g_listenv();
    char **environment = NULL;
    for (char **name = names; *name; name++)
        if (should_export_variable(*name))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), TRUE);
    const char *const clusters[] = {json_get_nested_string(settings, "cluster", NULL),
                                    g_getenv("SBATCH_CLUSTERS"), g_getenv(CLUSTER_VARIABLE)};
    for (size_t i = 0; i < G_N_ELEMENTS(clusters); i++)
        if (clusters[i] && *clusters[i])
            environment = g_environ_setenv(environment, CLUSTER_VARIABLE, clusters[i], FALSE);
    return g_environ_setenv(environment, "LC_ALL", "C", TRUE);
}

Cluster *slurm_new(json_t *settings)
{
    static const ClusterOps ops = {slurm_list_nodes,    slurm_submit_worker,      slurm_poll_workers,
                                   slurm_cancel_worker, slurm_cancel_all_workers, slurm_free};
    Slurm *slurm = g_new(Slurm, 1);
    *slurm = (Slurm){.cluster = {.ops = &ops, .default_cpus = 4},
                     .settings = json_incref(settings),
                     .environment = build_job_environment(settings)};
    return &slurm->cluster;
}
