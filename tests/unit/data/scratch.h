/* scratch.h: temporary input files for the parser tests, deleted when the test ends. */
#pragma once

#include "tests/support/test_project.h"

/* Returns the path of a file that contains `text`. */
const char *scratch_create_file(const char *text);
/* Returns the path of a file that contains the output of the shell command `filter` for the input `text`. */
const char *scratch_create_filtered_file(const char *text, const char *filter);
