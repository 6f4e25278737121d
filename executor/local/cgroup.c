#include "executor/local/cgroup.h"

#include "support/files.h"

#include <string.h>

typedef void LimitReader(const char *directory, CgroupLimits *limits);

/* Returns 0 for a missing file, and for "max" and -1, which mean no limit. */
static uint64_t read_integers(const char *directory, const char *file_name, uint64_t *second)
{
    g_autofree char *path = g_build_filename(directory, file_name, NULL);
    g_autofree char *contents = files_read(path, NULL, NULL);
    if (!contents || !g_ascii_isdigit(*contents))
        return 0;
    char *rest = NULL;
    uint64_t first = g_ascii_strtoull(contents, &rest, 10);
    if (second)
        *second = g_ascii_strtoull(rest, NULL, 10);
    return first;
}

static void apply_memory_limit(CgroupLimits *limits, uint64_t bytes)
{
    if (bytes > 0 && (limits->memory_bytes == 0 || bytes < limits->memory_bytes))
        limits->memory_bytes = bytes;
}

static void apply_cpu_quota(CgroupLimits *limits, uint64_t quota, uint64_t period)
{
    uint32_t count = quota > 0 && period > 0 ? (uint32_t)MIN((quota - 1) / period + 1, UINT32_MAX) : 0;
    if (count > 0 && (limits->cpu_count == 0 || count < limits->cpu_count))
        limits->cpu_count = count;
}

static void read_v2_limits(const char *directory, CgroupLimits *limits)
{
    uint64_t period = 0, quota = read_integers(directory, "cpu.max", &period);
    apply_cpu_quota(limits, quota, period);
    apply_memory_limit(limits, read_integers(directory, "memory.max", NULL));
}

static void read_v1_memory_limit(const char *directory, CgroupLimits *limits)
{
    apply_memory_limit(limits, read_integers(directory, "memory.limit_in_bytes", NULL));
}

static void read_v1_cpu_quota(const char *directory, CgroupLimits *limits)
{
    uint64_t quota = read_integers(directory, "cpu.cfs_quota_us", NULL);
    apply_cpu_quota(limits, quota, quota > 0 ? read_integers(directory, "cpu.cfs_period_us", NULL) : 0);
}

/* A container without a cgroup namespace mounts only its own subtree, so the leading components of
 * `cgroup_path` may be missing below `hierarchy`. */
static char *find_cgroup_directory(const char *hierarchy, const char *cgroup_path)
{
    for (const char *suffix = cgroup_path; suffix && suffix[0] && suffix[1];
         suffix = strchr(suffix + 1, '/')) {
        g_autofree char *directory = g_strconcat(hierarchy, suffix, NULL);
        if (!strstr(suffix, "/..") && g_file_test(directory, G_FILE_TEST_IS_DIR))
            return g_steal_pointer(&directory);
    }
    return g_strdup(hierarchy);
}

static void read_hierarchy(const char *mount_directory, const char *controller, const char *cgroup_path,
                           LimitReader *read_limits, CgroupLimits *limits)
{
    g_autofree char *hierarchy = g_build_filename(mount_directory, controller, NULL);
    g_autofree char *directory = find_cgroup_directory(hierarchy, cgroup_path);
    for (char *end = directory + strlen(directory); end; end = strrchr(directory + strlen(hierarchy), '/')) {
        *end = '\0';
        read_limits(directory, limits);
    }
}

CgroupLimits cgroup_read_limits(const char *mount_directory, const char *membership)
{
    CgroupLimits limits = {0};
    g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); /* ID:CONTROLLERS:PATH */
        if (g_strv_length(fields) != 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        if (!*controllers)
            read_hierarchy(mount_directory, NULL, fields[2], read_v2_limits, &limits);
        if (g_strv_contains((const char *const *)controllers, "memory"))
            read_hierarchy(mount_directory, "memory", fields[2], read_v1_memory_limit, &limits);
        if (g_strv_contains((const char *const *)controllers, "cpu"))
            read_hierarchy(mount_directory, "cpu", fields[2], read_v1_cpu_quota, &limits);
    }
    return limits;
}
