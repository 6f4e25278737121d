/* crate_metadata.h: builds the JSON-LD graph of ro-crate-metadata.json. Entities belong to the graph. */
#pragma once

#include "engine/provenance/crate_files.h"
#include "engine/provenance/package_report.h"
#include "engine/provenance/ro_crate.h"

#define CRATE_METADATA_FILE "ro-crate-metadata.json"

typedef struct {
    const Snapshot *run;
    json_t *graph;
    json_t *root, *workflow, *run_action;
    json_t *tasks;           /* entities by task id */
    json_t *packages;        /* entities by kind, name and version */
    json_t *described_lists; /* keys of a task and a package, or a list of them, that it refers to */
    json_t *upgrades; /* keys such as "numpy 1.26.4 -> 2.1.0", for what has been replaced since the run */
    PackageIndex *package_index;
} CrateMetadata;

/* Describes the crate, the workflow, its params and the run as a whole. */
void crate_metadata_init(CrateMetadata *metadata, const Snapshot *run, const CrateOptions *options,
                         const CrateFile *workflow_file);
void crate_metadata_clear(CrateMetadata *metadata);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CrateMetadata, crate_metadata_clear)

json_t *crate_metadata_add_file(CrateMetadata *metadata, const CrateFile *file);
/* `attempt` is the instance's row from the history. */
json_t *crate_metadata_add_action(CrateMetadata *metadata, const InstanceResult *instance,
                                  const json_t *attempt);
/* Appends a reference to `target` to the list `property` of `entity`. */
void crate_entity_append_reference(json_t *entity, const char *property, const json_t *target);

char *crate_metadata_serialize(const CrateMetadata *metadata);
