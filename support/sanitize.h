/* sanitize.h: makes untrusted text safe to lay out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns valid UTF-8, in which each control character has become a space. */
char *replace_control_characters(const char *text, bool preserve_newlines);
