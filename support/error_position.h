/* error_position.h: the source position that an XPFLOW_ERROR carries as data. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct {
    char *file;
    uint32_t line, column; /* from 1; 0 if the error concerns the whole file */
} ErrorPosition;

/* Stores the position in an error that is already set, and prefixes it to the message. */
void error_set_position(GError **err, const char *file, uint32_t line, uint32_t column);
/* The position that was set last, or NULL. */
const ErrorPosition *error_get_position(const GError *error);
/* The message without the prefix for that position. */
const char *error_get_description(const GError *error);
