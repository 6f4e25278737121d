/* executors.h: creates the executors that a command line selects. */
#pragma once

#include "engine/cli/command.h"
#include "engine/workflow/graph.h"
#include "executor/local/capacity.h"
#include "executor/remote/executor_factory.h"

/* -j, --memory and --gpus. */
extern const Option capacity_options[];
/* `capacity_options`, and the options that select executors. */
extern const Option executor_options[];

bool read_capacity_options(Capacity *capacity, const Arguments *arguments, GError **err);

/* Raises the soft RLIMIT_NOFILE, usually 1,024, to `count`. Each connection uses one descriptor. */
enum { DESCRIPTORS_PER_SLOT = 16, NETWORK_DESCRIPTOR_LIMIT = 65536 };
void raise_descriptor_limit(uint32_t count);

typedef struct ExecutorKind ExecutorKind;

typedef struct {
    const ExecutorKind *kind;
    ExecutorOptions options;
    int lock_fd; /* the project's */
    Capacity capacity;
} ExecutorSelection;

/* Checks the options without contacting anything. */
bool executor_selection_read(ExecutorSelection *selection, const Arguments *arguments, const Graph *graph,
                             GError **err);
void executor_selection_clear(ExecutorSelection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExecutorSelection, executor_selection_clear)

/* For RunOptions.open_executors. */
bool executor_selection_open(void *selection, const ExecutorContext *context, GPtrArray *executors,
                             GError **err);
