/* cuts.h with four lanes. */
#include "cuts.h"

#ifdef SW_AVX2
#define SW_DOUBLE_WIDTH 4
#define SW_KERNEL SW_TARGET SW_INLINE
#include "cuts_kernel.h"

SW_TARGET static void measure_avx2(const sw_panel *panel, sw_panel_cuts *cuts) { measure(panel, cuts); }
SW_TARGET static void score_avx2(const sw_panel *panel, sw_panel_cuts *cuts) { score(panel, cuts); }

const sw_cut_kernels sw_cut_kernels_avx2 = {measure_avx2, score_avx2};
#endif
