/* workflow_writer.h: writes experiments as the params and tasks of a workflow file. */
#pragma once

#include "tasks/convert/experiment.h"

typedef struct {
    GString *params, *tasks;
    char *data_directory; /* of the first experiment; those that share it share the param `ratings` */
    bool has_items_param;
} WorkflowText;

/* `prefix` is prepended to each task id and param name. `deps` is a YAML list of dependencies, or NULL. The
 * experiment's last task is PREFIXreport. */
void write_experiment(WorkflowText *workflow, const Experiment *experiment, const char *prefix,
                      const char *deps);

void workflow_text_clear(WorkflowText *workflow);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkflowText, workflow_text_clear)
