#include "executor/cluster/slurm_job.h"

#include "support/install_path.h"
#include "support/shell_quote.h"

/* More than two passes of Slurm's main scheduler, whose default sched_interval is 60 s. */
static const double REVALIDATION_TIMEOUT_SECONDS = 150;

/* The job contacts its own controller, which may be busy. `setup` may remove scontrol from PATH. */
static const char PROLOGUE[] =
    "#!/bin/bash\n"
    "unset SLURM_CLUSTERS\n"
    "xpflow_scontrol=$(command -v scontrol)\n"
    "say() {\n"
    "  for pause in 1 3 9 0; do\n"
    "    \"${xpflow_scontrol:-scontrol}\" update JobId=\"$SLURM_JOB_ID\" Comment=\"$1\" && return\n"
    "    sleep $pause\n"
    "  done\n"
    "  return 1\n"
    "}\n"
    "last_words() { tail -n 3 \"$1\" | tr '\\n' ' '; }\n";

/* `module` is a shell function, which a site defines in /etc/profile. */
static void append_setup(GString *script, const char *setup)
{
    g_string_append(
        script,
        "xpflow_path=$PATH; . /etc/profile; PATH=$xpflow_path:$PATH\n"
        "xpflow_log=$(mktemp)\n"
        "trap 'say \"the setup script failed: $(last_words \"$xpflow_log\")\"; rm \"$xpflow_log\"' EXIT\n"
        "eval ");
    shell_append_quoted(script, setup);
    g_string_append(script, " 2>\"$xpflow_log\"\n"
                            "[ $? = 0 ] || exit 1\n"
                            "set +eu; trap - EXIT; rm \"$xpflow_log\"\n");
}

GString *slurm_job_build_script(const json_t *settings, const WorkerGroupConfig *group_config,
                                const WorkerAllocation *allocation)
{
    const char *program = json_get_nested_string(settings, "program", NULL),
               *scratch = json_get_nested_string(settings, "scratch", NULL);
    const char *setup = json_get_nested_string(settings, "setup", NULL);
    g_autofree char *default_program = resolve_install_path("bin/xpflow");
    GString *script = g_string_new(PROLOGUE);
    if (setup)
        append_setup(script, setup);
    shell_append_quoted(g_string_append(script, "scratch="), scratch ? scratch : "");
    g_string_append(
        script,
        "\ndir=$(mktemp -d \"${scratch:-${TMPDIR:-/tmp}}/xpflow-XXXXXX\" 2>&1) || { say \"$dir\"; exit 1; }\n"
        "trap 'chmod -R u+w \"$dir\"; rm -rf \"$dir\"' EXIT\ntrap : TERM\n{\ntrap : TERM\n");
    shell_append_quoted(script, program ? program : default_program);
    g_autoptr(GPtrArray) arguments = allocation_build_worker_arguments(allocation, group_config);
    for (guint i = 0; i < arguments->len; i++)
        shell_append_quoted(g_string_append_c(script, ' '), arguments->pdata[i]);
    if (group_config->time_limit_seconds > 0)
        g_string_append_printf(script, " --time-limit=$((%.0f > SECONDS ? %.0f - SECONDS : 1))s",
                               group_config->time_limit_seconds, group_config->time_limit_seconds);
    /* Slurm names the job's own devices in CUDA_VISIBLE_DEVICES, which the worker reads. */
    g_string_append_printf(
        script,
        "%s --listen=0.0.0.0:0 --dir \"$dir\" --token-file /dev/stdin 2>\"$dir/log\" <<END\n%s\nEND\n"
        "[ $? = 0 ] || say \"$(last_words \"$dir/log\")\"\n"
        "} | { read -r card && say \"$card\"; }\n",
        allocation->size.gpus ? "" : " --gpus=0", group_config->token);
    return script;
}

/* PartitionNodeLimit is excluded, because it is also reported for nodes that are down or drained. */
static bool is_permanent_reason(const char *reason)
{
    return g_regex_match_simple("^(Partition(Config|TimeLimit)|(Account|QOS)NotAllowed|"
                                "QOSMin|MaxMemPerLimit|DependencyNever|\\w*Max\\w*Per(Job|Node))",
                                reason, 0, 0);
}

/* Slurm's list of reason codes does not call these final. The scheduler validates the account and QOS again
 * on each pass, and sites report BadConstraints for jobs that start later. */
static bool is_revalidated(const char *reason)
{
    return g_str_has_prefix(reason, "Invalid") || g_str_has_prefix(reason, "BadConstraints");
}

static const char *describe_pending_reason(const char *reason)
{
    static const char *const descriptions[][2] = {
        {"^Resources", "no node is free"},
        {"^Priority", "other jobs have higher priority"},
        {"^(ReqNodeNotAvail|NodeDown|Nodes required)",
         "the nodes are down or reserved, perhaps for maintenance within the job's time limit"},
        {"^PartitionNodeLimit", "the partition's nodes are down, or it accepts no single-node job"},
        {"^Partition(Down|Inactive)", "the partition is down"},
        {"^JobHeld", "the job is held"},
        {"^BeginTime", "the job's start time is in the future"},
        {"^Reservation", "the job's reservation has not started"},
        {"^Licenses", "no licence is free"},
        {"^Dependency", "the job depends on another job"},
        {"^QOS", "a limit of your QOS"},
        {"^Assoc|PerAccount", "a limit of your account"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(descriptions); i++)
        if (g_regex_match_simple(descriptions[i][0], reason, 0, 0))
            return descriptions[i][1];
    return "see `man squeue`";
}

static void classify_pending_job(const char *reason, WorkerAllocation *allocation)
{
    if (!is_revalidated(reason))
        allocation->first_failure_time = 0;
    if (allocation->url)
        replace_formatted_string(&allocation->exit_reason, "the job was requeued");
    else if (strstr(reason, "requeued held") || g_str_equal(reason, "JobHoldMaxRequeue"))
        replace_formatted_string(&allocation->exit_reason, "Slurm could not launch the job (%s)", reason);
    else if (is_permanent_reason(reason))
        replace_formatted_string(
            &allocation->exit_reason,
            "the job can never start (%s); check the executor's partition, time and sizes", reason);
    else if (is_revalidated(reason))
        replace_formatted_string(allocation_get_retry_field(allocation, REVALIDATION_TIMEOUT_SECONDS),
                                 "Slurm does not accept the job's account, QOS or constraints (%s)", reason);
    else if (!g_str_equal(reason, "None"))
        replace_formatted_string(&allocation->pending_reason, "%s (%s)", describe_pending_reason(reason),
                                 reason);
}

static void classify_finished_job(char **job, WorkerAllocation *allocation)
{
    const char *comment = job[SQUEUE_COMMENT];
    g_autoptr(GString) text = g_string_new(job[SQUEUE_STATE]);
    if (!g_str_equal(job[SQUEUE_REASON], "None"))
        g_string_append_printf(text, " (%s)", job[SQUEUE_REASON]);
    bool has_no_comment = !*comment || g_str_equal(comment, "(null)");
    if (!has_no_comment && *comment != '{')
        g_string_append_printf(text, ": %s", comment);
    else if (has_no_comment && g_str_equal(job[SQUEUE_REASON], "NonZeroExitCode"))
        g_string_append(text, ": the job reported no error message; the nodes need bash, and `scontrol "
                              "update` must work there");
    replace_formatted_string(&allocation->exit_reason, "%s", text->str);
}

bool slurm_job_classify_state(char **job, WorkerAllocation *allocation)
{
    static const char *const running_states[] = {"RUNNING", "RESIZING", "SIGNALING", NULL};
    const char *state = job[SQUEUE_STATE];
    g_clear_pointer(&allocation->pending_reason, g_free);
    if (g_strv_contains(running_states, state))
        return true;
    if (g_str_equal(state, "PENDING") || g_str_equal(state, "REQUEUE_FED"))
        classify_pending_job(job[SQUEUE_REASON], allocation);
    else if (g_str_equal(state, "CONFIGURING"))
        replace_formatted_string(&allocation->pending_reason, "the job's node is starting (%s)", state);
    else if (g_str_equal(state, "SUSPENDED") || g_str_equal(state, "STOPPED"))
        replace_formatted_string(&allocation->pending_reason, "the job is suspended (%s)", state);
    else
        classify_finished_job(job, allocation);
    return false;
}

bool slurm_job_is_finished(char **job)
{
    static const char *const final_states[] = {
        "COMPLETING", "COMPLETED", "CANCELLED",     "FAILED",  "TIMEOUT",   "PREEMPTED", "NODE_FAIL",
        "BOOT_FAIL",  "DEADLINE",  "OUT_OF_MEMORY", "REVOKED", "STAGE_OUT", NULL};
    return g_strv_contains(final_states, job[SQUEUE_STATE]);
}

int slurm_job_rank_progress(char **job)
{
    if (g_str_equal(job[SQUEUE_STATE], "PENDING"))
        return is_permanent_reason(job[SQUEUE_REASON]) || is_revalidated(job[SQUEUE_REASON]) ? 1 : 2;
    return g_str_equal(job[SQUEUE_STATE], "REVOKED") ? 0 : 3;
}
