#ifdef __x86_64__
enum { LANES = 8, TILE_VECTORS = 3, SUMS = 12 };
#define TARGET __attribute__((target("avx2,fma")))
#include "tasks/hybrid/kernels/body.h"

const RankerKernel ranker_kernel_avx2 = KERNEL;
#endif
