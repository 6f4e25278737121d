/* suggest.h: the likely fix for a misspelt name. */
#pragma once

#include <glib.h>

/* Returns the end of an error message: "; did you mean 'x'?" when one of the `count` names is close to
 * `misspelled`, "; choose from a, b, c" when none is, and "" when there are no names. */
char *suggest_name(const char *misspelled, const char *const *names, size_t count);

/* The same for an array of strings. */
char *suggest_name_from_array(const char *misspelled, const GPtrArray *names);
