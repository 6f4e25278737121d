/* vformat.h: the text of a printf-like function's arguments. */
#pragma once

#include <glib.h>

/* Declares `text`, which is freed at the end of the scope; g_steal_pointer() keeps it.
 * `format` is the function's last named parameter. */
#define FORMAT_VARARGS(text, format) \
    va_list text##_arguments; \
    va_start(text##_arguments, format); \
    g_autofree char *text = g_strdup_vprintf(format, text##_arguments); \
    va_end(text##_arguments)
