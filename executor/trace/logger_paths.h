/* logger_paths.h: the project paths in which experiment loggers keep state that all tasks share. */
#pragma once

#include <stdbool.h>

bool is_logger_path(const char *path);
/* True for the files that a logger rewrites whenever any task starts or ends. */
bool is_logger_metadata(const char *path);
/* True for two paths such as a logger gives to successive runs. */
bool differ_only_in_digits(const char *a, const char *b);
