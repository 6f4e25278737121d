/* open_files.h: finds, through /proc, the files that a task can write without a traced system call. */
#pragma once

#include "support/error.h"

typedef enum { OPEN_FOR_APPENDING = 1, OPEN_FOR_WRITING = 2 } OpenMode;

/* Returns a table from path, relative to the real path `directory`, to OpenMode. It has the files that a
 * descendant of the process `ancestor_pid` has open for writing, or has mapped shared and writable. */
GHashTable *list_writable_files(int ancestor_pid, const char *directory);
