/* slurm_job.h: builds the batch script of a worker, and classifies the state of its job. Runs no commands. */
#pragma once

#include "executor/cluster/cluster.h"

/* The fields of an squeue line in this format, split at "|". */
#define SLURM_JOB_FORMAT "%i|%T|%B|%r|%k"
enum { SQUEUE_ID, SQUEUE_STATE, SQUEUE_HOST, SQUEUE_REASON, SQUEUE_COMMENT, SQUEUE_FIELD_COUNT };

GString *slurm_job_build_script(const json_t *settings, const WorkerGroupConfig *group_config,
                                const WorkerAllocation *allocation);

/* Sets `pending_reason` or `exit_reason` of `allocation`. Returns true if the job's script is running. */
bool slurm_job_classify_state(char **job, WorkerAllocation *allocation);
/* False also for a job that is held after a requeue, which still has to be cancelled. */
bool slurm_job_is_finished(char **job);
/* Ranks the copies of one job on the clusters of a federation. */
int slurm_job_rank_progress(char **job);
