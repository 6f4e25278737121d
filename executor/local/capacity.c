#include "executor/local/capacity.h"

#include "executor/local/cgroup.h"
#include "support/files.h"
#include "support/units.h"

#include <glob.h>
#include <sched.h>
#include <unistd.h>

enum { MAX_GPUS = 256 };

static uint32_t count_cpus(const CgroupLimits *limits)
{
    cpu_set_t allowed;
    uint32_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint32_t)CPU_COUNT(&allowed)
                                                                         : g_get_num_processors();
    return limits->cpu_count ? MIN(limits->cpu_count, count) : count;
}

static uint64_t get_memory_size(const CgroupLimits *limits)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return limits->memory_bytes ? MIN(limits->memory_bytes, physical) : physical;
}

/* If both are set, HIP reads CUDA_VISIBLE_DEVICES as indexes into ROCR_VISIBLE_DEVICES. */
const char *capacity_get_gpu_variable(void)
{
    return g_getenv("ROCR_VISIBLE_DEVICES") && !g_getenv("CUDA_VISIBLE_DEVICES") ? "ROCR_VISIBLE_DEVICES"
                                                                                 : "CUDA_VISIBLE_DEVICES";
}

/* CUDA numbers the devices that it can open from 0, whatever their minor numbers are. A cgroup may deny
 * access to a device whose file exists, which access() detects. */
static guint64 count_nvidia_devices(void)
{
    glob_t devices = {0};
    guint64 count = 0;
    if (access("/dev/nvidiactl", F_OK) != 0 && access("/dev/nvidia0", F_OK) != 0)
        return 0; /* without listing /dev */
    glob("/dev/nvidia[0-9]*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        count += access(devices.gl_pathv[i], R_OK | W_OK) == 0;
    globfree(&devices);
    return count;
}

/* As in CUDA, an invalid id such as -1 ends the list. Slurm writes NoDevFiles for a GPU without a device. */
static char **parse_device_list(const char *list, guint64 max_count)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) fields = g_strsplit(list, ",", -1);
    for (char **id = fields; *id && ids->len < max_count; id++) {
        if (*g_strstrip(*id) == '-' || g_str_equal(*id, "NoDevFiles"))
            break;
        if (**id && !g_ptr_array_find_with_equal_func(ids, *id, g_str_equal, NULL))
            g_ptr_array_add(ids, g_strdup(*id));
    }
    g_ptr_array_add(ids, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&ids), FALSE);
}

static char **list_gpus(const char *option)
{
    guint64 count = MAX_GPUS;
    if (option && !g_ascii_string_to_unsigned(option, 10, 0, MAX_GPUS, &count, NULL))
        return parse_device_list(option, MAX_GPUS);
    const char *visible = g_getenv(capacity_get_gpu_variable());
    if (visible)
        return parse_device_list(visible, count);
    count = option ? count : count_nvidia_devices();
    char **ids = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++)
        ids[i] = g_strdup_printf("%u", i);
    return ids;
}

static CgroupLimits read_own_limits(void)
{
    g_autofree char *membership = files_read("/proc/self/cgroup", NULL, NULL);
    return cgroup_read_limits("/sys/fs/cgroup", membership ? membership : "0::/");
}

uint64_t capacity_detect_memory(void)
{
    CgroupLimits limits = read_own_limits();
    return get_memory_size(&limits);
}

/* Each Slurm job on a host has its own memory and devices, and numbers those from 0. */
char *capacity_format_machine_name(void)
{
    return g_strconcat(g_get_host_name(), " ", g_getenv("SLURM_JOB_ID"), NULL);
}

bool capacity_detect_resources(Capacity *capacity, int cpus, const char *memory, const char *gpus,
                               GError **err)
{
    CgroupLimits limits = read_own_limits();
    *capacity = (Capacity){.cpus = cpus < 0 ? count_cpus(&limits) : (uint32_t)cpus,
                           .memory = memory ? 0 : get_memory_size(&limits),
                           .gpus = list_gpus(gpus)};
    return !memory || parse_size(memory, 1 << 20, &capacity->memory, err);
}

void capacity_clear(Capacity *capacity)
{
    g_clear_pointer(&capacity->gpus, g_strfreev);
}

bool resources_check_fit(const Resources *total, const Resources *needs, GError **err)
{
    if (total->cpus == 0)
        return fail(err, "there are no slots");
    if (needs->gpus > total->gpus)
        return fail(err, "the task needs %u gpu%s, and there %s %u", needs->gpus, needs->gpus == 1 ? "" : "s",
                    total->gpus == 1 ? "is" : "are", total->gpus);
    if (needs->memory <= total->memory)
        return true;
    g_autofree char *required_memory = format_size(needs->memory), *total_memory = format_size(total->memory);
    return fail(err, "the task needs %s of memory, and there is %s", required_memory, total_memory);
}

Resources resources_compute_allocation(const Resources *total, const Resources *needs)
{
    return (Resources){CLAMP(needs->cpus, 1, MAX(total->cpus, 1)), needs->gpus, needs->memory};
}

uint32_t resources_get_available_cpus(const Resources *total, const Resources *used, const Resources *needs)
{
    Resources allocation = resources_compute_allocation(total, needs);
    bool fits = used->cpus + allocation.cpus <= total->cpus && used->gpus + allocation.gpus <= total->gpus &&
                used->memory + allocation.memory <= total->memory;
    return fits ? total->cpus - used->cpus : 0;
}

void resources_update_usage(const Resources *total, Resources *used, const Resources *needs, int sign)
{
    Resources allocation = resources_compute_allocation(total, needs);
    used->cpus += (uint32_t)sign * allocation.cpus;
    used->gpus += (uint32_t)sign * allocation.gpus;
    used->memory += (uint64_t)sign * allocation.memory;
}
