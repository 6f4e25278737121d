/* command_queue.h: spawns xpflow commands in separate sessions, so that they outlive the server. Commands
 * block on their workflow's lock, which serializes them. */
#pragma once

#include "support/error.h"

typedef struct {
    unsigned id;
    char *title, *script;
    const char *workflow; /* interned */
    int pid;              /* 0 after the process has exited */
    int exit_status;      /* valid once `pid` is 0 */
    int stderr_fd;
    bool is_cancelled;
} QueuedCommand;

typedef struct {
    GPtrArray *commands; /* oldest first: all live commands, and the last one that exited */
    unsigned started_count, exited_count;
} CommandQueue;

void command_queue_init(CommandQueue *queue);
void command_queue_clear(CommandQueue *queue); /* does not terminate the commands */

/* Starts xpflow with each GStrv of `steps` in turn, for as long as it succeeds. */
const QueuedCommand *command_queue_spawn_command(CommandQueue *queue, const char *workflow, const char *title,
                                                 const GPtrArray *steps, GError **err);
void command_queue_reap_children(CommandQueue *queue);
/* Sends SIGTERM to every queued command of `workflow` except `excluded_pid`. Returns their count. */
unsigned command_queue_cancel_commands(CommandQueue *queue, const char *workflow, int excluded_pid);

/* Returns the tail of the standard error of `command`. */
char *queued_command_read_stderr(const QueuedCommand *command);
