/* yaml_delimiters.h: finds the cause of a syntax error that libyaml notices only lines later. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char character;
    size_t line, column; /* from 0 */
} YamlDelimiter;

/* Finds a bracket or quote that opens at or before `error_line` and is never closed. */
bool yaml_find_unclosed_delimiter(const char *text, size_t size, size_t error_line, YamlDelimiter *delimiter);
