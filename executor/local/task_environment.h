/* task_environment.h: a job's software environment while the job runs on this machine. */
#pragma once

#include "executor/environment/installation.h"
#include "executor/trace/access_log.h"

typedef struct {
    const Environment *environment;
    Installation *installation;
    FileContext file_context;
    EnvironmentScope scope;
    /* The rest is for a container. */
    GStrv mounts, container_command;
    char *container_signature; /* a running container with an equal one can take the task */
    char *image_root;
    GStrv image_variables;
} TaskEnvironment;

/* Builds the environment of `job` if this machine lacks it. */
TaskEnvironment *task_environment_open(const Job *job, const FileContext *file_context,
                                       const EnvironmentListener *listener, GError **err);
void task_environment_close(TaskEnvironment *task_environment); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskEnvironment, task_environment_close)

/* Call it once the container runs, with the id of a process in it. False if the image's files are out of this
 * process's reach, so that paths cannot be resolved for tracing. */
bool task_environment_attach_container(TaskEnvironment *task_environment, int pid);
/* Call it if the container does not start. */
void task_environment_handle_start_failure(TaskEnvironment *task_environment, const GError *error);
/* Adds to the message of a failed job, if the task looked for a host path that its container lacks. */
void task_environment_add_mount_hint(const TaskEnvironment *task_environment, const AccessLog *log,
                                     JobResult *job_result);

/* For a task that is not traced: checks every file. Sets `scope.altered_path` and returns false if one
 * differs. */
bool task_environment_verify_files(TaskEnvironment *task_environment);
/* Returns NAME=VALUE for each variable that the environment sets. The search paths among them extend
 * `search_path` and `python_path`, which are NULL unless the task sets them. */
GStrv task_environment_list_variables(const TaskEnvironment *task_environment, const char *search_path,
                                      const char *python_path);
/* If the environment, which may be NULL, was found altered: makes that the job's failure, and returns false.
 */
bool task_environment_check_result(const TaskEnvironment *task_environment, JobResult *job_result);
