/* One cut of each of several features, scored together. Every feature has its own vector lane and adds its terms in the
 * order of the rows, so the bits do not depend on the processor. */
#ifndef SW_CUTS_H
#define SW_CUTS_H

#include "../scan/criterion.h"

enum { SW_PANEL = 4 }; /* features that are scored together */

/* Row i of the node has its features at cells + places[i] * SW_PANEL. */
typedef struct {
    const sw_node_rows *node;
    const double *cells;
    const uint32_t *places;
} sw_panel;

typedef struct {
    double low[SW_PANEL], high[SW_PANEL], gaps[SW_PANEL]; /* the range of the values; positive if one is missing */
    double threshold[SW_PANEL];
    double n_right[SW_PANEL], score[SW_PANEL]; /* at the threshold, if there is no gap and neither side is empty */
} sw_panel_cuts;

typedef struct {
    void (*measure)(const sw_panel *panel, sw_panel_cuts *cuts);
    void (*score)(const sw_panel *panel, sw_panel_cuts *cuts); /* by CRPS or squared error */
} sw_cut_kernels;

extern const sw_cut_kernels sw_cut_kernels_portable;
#ifdef SW_AVX2
extern const sw_cut_kernels sw_cut_kernels_avx2;
#endif

#endif
