/* The bounds' inner loops. Their bits need not agree between the portable and the vector form. */
#ifndef SW_BOUND_KERNELS_H
#define SW_BOUND_KERNELS_H

#include "batch.h"
#include "boundaries.h"
#include "skim.h"

typedef struct {
    void (*extend_side)(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
    uint32_t (*skim)(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar);
    void (*bound_batch)(const sw_sketch *sketch, sw_batch *batch);
    void (*estimate_cuts)(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out);
} sw_bound_kernels;

const sw_bound_kernels *sw_choose_bound_kernels(int has_vectors);

#endif
