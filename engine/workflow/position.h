/* position.h: a position in a file, and errors that name it. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct {
    const char *file;
    uint32_t line, column; /* from 1; 0 for something that is not in a file, such as an option */
} Position;

void error_set_at(GError **err, Position position, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Prefixes the position to an error that is already set. */
void error_add_position(GError **err, Position position);

#define fail_at(err, ...) (error_set_at(err, __VA_ARGS__), error_return_false())
#define fail_with_position(err, at) (error_add_position(err, at), error_return_false())
