/* local.h: the executor for this machine: a runner and a thread for each busy slot. */
#pragma once

#include "executor/executor.h"
#include "executor/local/capacity.h"

/* For `lock`, see runner_new(). */
Executor *local_executor_new(const ExecutorContext *context, const Capacity *capacity, int lock);
