#ifdef __x86_64__
enum { LANES = 16, TILE_VECTORS = 4, SUMS = 24 };
#define TARGET __attribute__((target("avx512f,avx512dq")))
#include "tasks/hybrid/kernels/body.h"

const RankerKernel ranker_kernel_avx512 = KERNEL;
#endif
