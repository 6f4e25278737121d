/* data_manifest.h: which data files were pushed for a workflow. A manifest is a list of entries (entries.h),
 * newest first, whose paths are task ids. A directory is the tree of the files that the task declares, from
 * the project's root; a file is the contents of one of its URL inputs. */
#pragma once

#include "engine/cache/project.h"
#include "engine/remote/remote_cache.h"

GBytes *data_manifest_parse(GBytes *object, GError **err);

/* The manifest of the nearest commit that has one, or else that of an equal workflow file. `*manifest` is
 * NULL if there is none. */
bool data_manifest_download(RemoteCache *remote, const Project *project, const char *workflow_file,
                            GBytes **manifest, GError **err);
/* Stores it under the current commit and the workflow file's digest. */
bool data_manifest_upload(RemoteCache *remote, const Project *project, const char *workflow_file,
                          GBytes *manifest, GError **err);
