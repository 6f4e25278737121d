/* image.h: what the kinds of container share: locking an image, and getting it to a worker. */
#pragma once

#include "executor/environment/build.h"
#include "executor/environment/resolution.h"

#define IMAGE_LOCK_NAME "containers.lock"
#define INSTALLED_SIF_NAME "image.sif"
#define IMAGE_OPTIONS STRINGS("runtime", "mounts")
/* A pinned reference that starts with this is the id of an image in no registry. */
#define LOCAL_IMAGE_PREFIX "sha256:"

/* Implements EnvironmentKind.resolve. */
bool resolve_image(Resolution *resolution, GError **err);

/* Sets `*path` to a file with the image, or to NULL if the tool is to pull OPTION_IMAGE itself. */
bool build_locate_image_file(const Build *build, char **path, GError **err);
bool is_sif_file(const char *path);
/* `reference` without its tag or digest. */
char *get_image_repository(const char *reference);
/* The path of the copy that a built environment has of the SIF file with `digest`, or NULL. */
char *find_installed_image(const Digest *digest);
