/* python_modules.h: which module names a Python task may have looked up in its sys.path directories. */
#pragma once

#include "executor/trace/access_log.h"

bool is_python_module(const char *path);
/* True at or below a directory such as lib/python3.11, whoever owns it. */
bool is_in_python_library(const char *path);
/* True for the standard library and installed packages, but not for the project's own lib/python/. */
bool is_installed_python_path(const AccessLog *log, const char *path);

/* Records, as missing, the modules that would have changed an import had they been in `directories`, which
 * are the AccessRecords of what the import system listed. */
void record_missing_modules(AccessLog *log, const GPtrArray *directories);
