/* robots.h: the rules of a robots.txt that apply to xpflow (RFC 9309). */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Robots Robots;

Robots *robots_parse(const char *text);
void robots_free(Robots *robots);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Robots, robots_free)

/* `target` is a path and query. */
bool robots_is_allowed(const Robots *robots, const char *target);
