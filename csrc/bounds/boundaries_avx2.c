/* The estimates of boundaries.h with eight lanes. */
#include "boundaries.h"

#ifdef SW_AVX2
#include <immintrin.h>

#define SW_WIDTH 8
#define SW_KERNEL SW_TARGET SW_INLINE
#define SW_MULTIPLY_ADD _mm256_fmadd_ps
#include "boundaries_kernel.h"

SW_TARGET void sw_estimate_cuts_avx2(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out)
{
    estimate_cuts(gaps, words, out);
}

#endif
