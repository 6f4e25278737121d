/* container.h: the command that starts a job's container, and the directories that it shares with the host.
 */
#pragma once

#include "executor/environment/installation.h"
#include "executor/job.h"
#include "executor/supervisor/protocol.h"

/* Where the supervisor's executable is mounted. */
#define CONTAINER_SUPERVISOR "/" SUPERVISOR_GUEST_NAME

/* The absolute paths that the job's container mounts, each at the same path. */
GStrv container_list_mounts(const Job *job, const char *root, GError **err);
/* The tool and its arguments, up to the image. The command to run in the container goes after them. */
GStrv container_build_command(const Installation *installation, const char *const *mounts,
                              const ContainerOptions *options, GError **err);
/* The variables for that command: the caller's, without those that add mounts or variables to a container. */
GStrv container_list_tool_variables(void);
/* The value of ContainerOptions.gpu_vendor for `job`. */
const char *container_get_gpu_vendor(const Job *job);
