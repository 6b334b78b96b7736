/* The bounds of batch.h with eight lanes. */
#include "batch.h"

#ifdef SW_AVX2
#define SW_WIDTH 8
#define SW_KERNEL SW_TARGET SW_INLINE
#include "batch_kernel.h"

SW_TARGET void sw_bound_batch_avx2(const sw_sketch *sketch, sw_batch *batch) { bound_batch(sketch, batch); }

#endif
