/* subprocess.h: runs a subprocess, and captures its standard output. */
#pragma once

#include "support/error.h"

/* What the program, found on PATH, writes when it reads `input`. NULL unless it exits with 0. */
char *subprocess_capture_output(const char *const *arguments, const char *input, GError **err);
