/* number.h: exact, fast conversion between decimal strings and floating point. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads all of the NUL-terminated `text` as a finite decimal number, rounded as strtod() rounds. */
bool number_parse_double(const char *text, size_t length, double *value);

/* The buffer size that the functions below require. They return the end pointer, and write no NUL. */
enum { NUMBER_BUFFER_BYTES = 64 };

char *number_format_int(char *out, int64_t value);
/* Both write the shortest decimal that round-trips to `value`. */
char *number_format_double(char *out, double value);
char *number_format_float(char *out, float value);
