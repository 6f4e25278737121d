/* process_tree.h: lists processes through /proc. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef struct {
    int pid, parent, group, session;
    int depth;               /* 1 for a child of the ancestor */
    char state;              /* as in proc(5): R, S, D, T, t... */
    uint64_t caught_signals; /* bit N - 1 is set if signal N has a handler */
    char name[16];
} ProcessInfo;

/* The ProcessInfo of each descendant of `ancestor`, parents before their children. */
GArray *process_list_descendants(int ancestor);
