enum { LANES = 8, TILE_VECTORS = 3, SUMS = 12 };
#define TARGET
#include "tasks/hybrid/kernels/body.h"

const RankerKernel ranker_kernel_portable = KERNEL;
