/* command_list.h: runs pipelines that are joined by &&, with the statuses that bash gives them under the
 * options and traps of shell.c. A single program is a list of one. */
#pragma once

#include "executor/supervisor/spawn.h"

typedef struct {
    int pid;       /* 0 once it has exited */
    int output_fd; /* the pipe to the next stage, or -1 */
    int status;    /* as from wait() */
} Stage;

typedef struct {
    char *text;     /* owns the strings */
    char **strings; /* owns the arrays */
    SpawnRequest request;
    char **next_token; /* of the next pipeline; NULL if no other is to start */
    Stage stages[MAX_PIPELINE_STAGES];
    int stage_count, running_count;
} CommandList;

/* Takes ownership of `text`, the strings that follow `request`, and starts the first pipeline. `*start_error`
 * is as for SpawnRequest. */
void command_list_start(CommandList *list, const SupervisorRequest *request, char *text,
                        const Tracees *tracees, int *start_error);
void command_list_clear(CommandList *list);

/* Does nothing if `pid` is not a stage. */
void command_list_record_exit(CommandList *list, int pid, int status);
/* If the last pipeline has succeeded and another follows, starts that. Returns true if a stage is running. */
bool command_list_advance(CommandList *list, const Tracees *tracees);
/* That of the last stage of the last pipeline that failed; or 0. */
int command_list_get_status(const CommandList *list);
