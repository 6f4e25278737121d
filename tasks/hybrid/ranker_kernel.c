#include "tasks/hybrid/ranker_kernel.h"

extern const RankerKernel ranker_kernel_portable, ranker_kernel_avx2, ranker_kernel_avx512;

const RankerKernel *ranker_select_kernel(SimdLevel max_level G_GNUC_UNUSED)
{
#ifdef __x86_64__
    if (max_level == SIMD_LEVEL_ANY && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq"))
        return &ranker_kernel_avx512;
    if (max_level != SIMD_LEVEL_PORTABLE && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &ranker_kernel_avx2;
#endif
    return &ranker_kernel_portable;
}
