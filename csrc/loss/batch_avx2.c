/* The bounds of batch.h with eight lanes. */
#include "batch.h"

#ifdef SW_AVX2
#define FMA __attribute__((target("avx2,fma")))
#define SW_WIDTH 8
#define SW_KERNEL FMA SW_INLINE
#include "batch_kernel.h"

FMA void sw_bound_batch_avx2(const sw_sketch *sketch, sw_batch *batch) { bound_batch(sketch, batch); }

#endif
