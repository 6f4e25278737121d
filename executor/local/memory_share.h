/* memory_share.h: keeps the memory that the tasks of concurrent runs declare within that of the machine. Each
 * run publishes its share as the length of a lock in the lock file (lock_file.h). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Initialize it with only `lock_fd` set. */
typedef struct {
    int lock_fd; /* or -1 */
    int64_t machine_offset;
    uint64_t machine_bytes, published_bytes;
} MemoryShare;

/* Raises this run's share to `bytes`. Returns false, and leaves it, if other runs use too much for that. */
bool memory_share_reserve(MemoryShare *share, uint64_t bytes);
/* Lowers this run's share to `bytes`. */
void memory_share_trim(MemoryShare *share, uint64_t bytes);
