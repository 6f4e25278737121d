/* output.h: opens and closes a file for streaming output. */
#pragma once

#include "support/files.h"

/* Creates or truncates `path`; returns -1 on failure. */
Fd output_create(const char *path, GError **err);
/* Closes `*fd` and sets it to -1. Some file systems report a full disk only on close. */
bool output_close(Fd *fd, const char *path, GError **err);
