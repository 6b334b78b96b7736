/* The first look of skim.h with eight lanes. */
#include "skim.h"

#ifdef SW_AVX2
#define SW_WIDTH 8
#define SW_KERNEL SW_TARGET SW_INLINE
#include "skim_kernel.h"

SW_TARGET uint32_t sw_skim_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                float *bar)
{
    return skim(sketch, next, step, count, bar);
}

#endif
