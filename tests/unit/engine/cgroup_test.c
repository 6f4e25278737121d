/* Limits from cgroup directory trees in the layouts of systemd, Slurm and Docker. */
#include "executor/local/cgroup.h"
#include "tests/support/test_project.h"

TEST(the_lowest_cgroup_v2_limit_of_any_ancestor_applies)
{
    TestProject *mount = test_project_new();
    write_project_file(mount, "slurm/memory.max", "8000\n");
    write_project_file(mount, "slurm/job/memory.max", "3000\n");
    write_project_file(mount, "slurm/job/cpu.max", "250000 100000\n");
    write_project_file(mount, "slurm/job/step/memory.max", "max\n");
    write_project_file(mount, "slurm/job/step/cpu.max", "max 100000\n");
    write_project_file(mount, "slurm/other/memory.max", "1\n");
    CgroupLimits limits = cgroup_read_limits(mount->root, "0::/slurm/job/step\n");
    CHECK_INT(limits.memory_bytes, 3000);
    CHECK_INT(limits.cpu_count, 3);
    limits = cgroup_read_limits(mount->root, "0::/\n");
    CHECK_INT(limits.memory_bytes, 0);
    CHECK_INT(limits.cpu_count, 0);
}

TEST(cgroup_v1_limits_are_found_in_a_container_that_mounts_only_its_subtree)
{
    TestProject *mount = test_project_new();
    write_project_file(mount, "memory/memory.limit_in_bytes", "9223372036854771712\n");
    write_project_file(mount, "memory/inner/memory.limit_in_bytes", "4096\n");
    write_project_file(mount, "cpu/cpu.cfs_quota_us", "50000\n");
    write_project_file(mount, "cpu/cpu.cfs_period_us", "100000\n");
    write_project_file(mount, "cpu/inner/cpu.cfs_quota_us", "-1\n");
    CgroupLimits limits = cgroup_read_limits(
        mount->root, "5:cpuset:/\n4:memory:/docker/id/inner\n3:cpu,cpuacct:/docker/id/inner\n0::/\n");
    CHECK_INT(limits.memory_bytes, 4096);
    CHECK_INT(limits.cpu_count, 1);
}
