/* source_restore.h: restores a run's source tree into another directory, and writes nothing outside it. */
#pragma once

#include "engine/provenance/snapshot.h"

typedef struct {
    char *project_directory; /* the working directory of the new run */
    char *workflow_file;     /* relative to `project_directory` */
    GPtrArray *overrides;    /* the run's --set values, with paths remapped */
} RestoredSource;

/* `directory` must be an absolute, real path, and empty. Each unrestorable file adds a message to `notes`,
 * and is not an error. */
bool source_restore_run(const Snapshot *run, const char *directory, RestoredSource *restored, json_t *notes,
                        GError **err);
void restored_source_clear(RestoredSource *restored);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RestoredSource, restored_source_clear)
