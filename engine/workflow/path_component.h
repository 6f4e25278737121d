/* path_component.h: users' text as one part of a path. Different texts get different labels. */
#pragma once

#include "support/arena.h"

/* `text` itself if that is safe already. */
const char *path_component_escape(Arena *arena, const char *text);
/* If `text` is longer than `max_length` from `start` on, replaces its end with a digest of it. */
void path_component_shorten(GString *text, size_t start, size_t max_length);
