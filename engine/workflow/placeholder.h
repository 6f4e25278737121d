/* placeholder.h: the syntax of names and of {placeholders}. */
#pragma once

#include <stddef.h>

/* The length of the name of a param, input or output at `text`. */
size_t measure_identifier_length(const char *text);
/* The length of "{name}", "{name.name}" or "{name:raw}" at `text`; 0 if it is something else. */
size_t placeholder_measure(const char *text);
/* The first placeholder in `text`, or NULL. */
const char *placeholder_find(const char *text);
