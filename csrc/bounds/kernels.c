/* Choosing the portable or the vector form of the bounds. */
#include "kernels.h"

const sw_bound_kernels *sw_choose_bound_kernels(int has_vectors)
{
    static const sw_bound_kernels portable = {sw_extend_side, sw_skim, sw_bound_batch, sw_estimate_cuts};
#ifdef SW_AVX2
    static const sw_bound_kernels avx2 = {sw_extend_side_avx2, sw_skim_avx2, sw_bound_batch_avx2,
                                          sw_estimate_cuts_avx2};
    if (has_vectors) return &avx2;
#endif
    (void)has_vectors;
    return &portable;
}
