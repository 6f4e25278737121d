#include "executor/local/memory_share.h"

#include "executor/local/capacity.h"
#include "executor/lock_file.h"

#include <unistd.h>

/* A byte of the lock stands for 1 MiB. Each process id, which has 22 bits, has a range of 4 TiB. */
enum { UNIT_BITS = 20, PROCESS_RANGE_BITS = 22 };

static void publish_share(MemoryShare *share, uint64_t bytes)
{
    const int64_t range_size = (int64_t)1 << PROCESS_RANGE_BITS;
    lock_file_resize_range(share->lock_fd, share->machine_offset + getpid() * range_size,
                           MIN((int64_t)(bytes >> UNIT_BITS), range_size - 1), range_size);
    share->published_bytes = bytes;
}

/* Publishing comes first, so that of two runs that race, at least one sees the other's share. */
bool memory_share_reserve(MemoryShare *share, uint64_t bytes)
{
    uint64_t previous_bytes = share->published_bytes;
    if (bytes <= previous_bytes)
        return true;
    if (!share->machine_offset) {
        g_autofree char *machine = capacity_format_machine_name();
        share->machine_offset = lock_file_get_machine_offset(machine);
        share->machine_bytes = capacity_detect_memory();
    }
    publish_share(share, bytes);
    uint64_t other_bytes =
        (uint64_t)lock_file_count_held(share->lock_fd, share->machine_offset, LOCK_MACHINE_RANGE_SIZE)
        << UNIT_BITS;
    if (other_bytes == 0 || bytes + other_bytes <= share->machine_bytes)
        return true;
    publish_share(share, previous_bytes);
    return false;
}

void memory_share_trim(MemoryShare *share, uint64_t bytes)
{
    if (bytes < share->published_bytes)
        publish_share(share, bytes);
}
