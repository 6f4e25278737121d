/* cgroup.h: the memory limit and CPU quota that apply to a process, under cgroup v1 or v2. */
#pragma once

#include <stdint.h>

/* 0 means no limit. */
typedef struct {
    uint64_t memory_bytes;
    uint32_t cpu_count; /* the quota, rounded up */
} CgroupLimits;

/* Returns the lowest limits of a process's cgroups and their ancestors. `membership` is the contents of
 * /proc/PID/cgroup, and `mount_directory` is normally /sys/fs/cgroup. */
CgroupLimits cgroup_read_limits(const char *mount_directory, const char *membership);
