/* cluster_support.h: projects whose executor `lab` is the cluster of tests/clusters/run_in_namespace.sh. */
#pragma once

#include "tests/integration/remote/worker_support.h"

#define KUBECTL "kubectl --kubeconfig $HOME/admin.yaml "

#define ONE_TASK "tasks: [{id: t, command: 'true'}]"
#define LONG_TASK "tasks: [{id: t, command: 'echo began; sleep 600'}]"

/* Skips the test unless there is a cluster, of this kind if one is named. True for Slurm. */
bool require_cluster(const char *kind);
/* `settings` are more lines of the executor's entry. */
TestProject *create_cluster_project(const char *settings, const char *workflow);
void write_executor_config(const TestProject *project, const char *settings);

/* Starts the workflow on `lab`, and waits until it has said `words`. */
Process *run_until_message(const TestProject *project, const char *words);
/* The same, and then interrupts it, which must leave nothing behind. */
void check_run_waits(const TestProject *project, const char *reason);
void check_interrupts(const TestProject *project, Process *run);
/* Waits for its end, which must be a success that leaves nothing behind. */
const CommandResult *check_run_finishes(const TestProject *project, Process *run);
const char *list_remaining_cluster_objects(const TestProject *project);
/* Runs this shell code when the test ends, however it does. */
void register_cleanup_command(const char *code);
