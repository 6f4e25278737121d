/* conda_specification.h: reads an environment.yml. */
#pragma once

#include "support/error.h"

/* Each is an array of strings. */
typedef struct {
    GPtrArray *channels, *dependencies;
    GPtrArray *pip;       /* the lines under `pip:` */
    GPtrArray *variables; /* NAME=VALUE */
} CondaSpecification;

/* `name` is the file's name in errors. Clear `specification` whatever this returns. */
bool conda_specification_parse(CondaSpecification *specification, const char *name, const char *text,
                               GError **err);
void conda_specification_clear(CondaSpecification *specification);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CondaSpecification, conda_specification_clear)
