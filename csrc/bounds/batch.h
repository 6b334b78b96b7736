/* Bounds in a small node, where working out a projection would cost more than it saves.
 *
 * Each vector lane takes one end of one listing, and all lanes move a row to their sides together. Under CRPS the
 * squared norm of sketch.h is found whole: it is the side's weight times its share, less its distances between pairs.
 * Only rounding then parts a floor from its ceiling.
 */
#ifndef SW_BATCH_H
#define SW_BATCH_H

#include "sketch.h"

enum {
    SW_BATCH_ENDS = 8,
    SW_BATCH_ROWS = 256,        /* the largest node, under CRPS */
    SW_LINEAR_BATCH_ROWS = 128, /* and under squared error */
    SW_BATCH_DEPTH = SW_BATCH_ROWS / 2 + 4
};

/* [i][end] describes the i-th row from that end. Unused cells hold zeros, or what an earlier node left. */
typedef struct {
    uint32_t n_ends;
    float y[SW_BATCH_DEPTH][SW_BATCH_ENDS], w[SW_BATCH_DEPTH][SW_BATCH_ENDS], share[SW_BATCH_DEPTH][SW_BATCH_ENDS];
    uint32_t key[SW_BATCH_DEPTH][SW_BATCH_ENDS];
    /* The results, as in sw_side. */
    float floor[SW_BATCH_ENDS], ceiling[SW_BATCH_ENDS], reach[SW_BATCH_ENDS], weight[SW_BATCH_ENDS];
} sw_batch;

/* Fills the next two lanes, with the listing's front and its back. */
void sw_add_to_batch(const sw_sketch *sketch, const sw_entry *entries, sw_batch *batch);

void sw_bound_batch(const sw_sketch *sketch, sw_batch *batch);
#ifdef SW_AVX2
void sw_bound_batch_avx2(const sw_sketch *sketch, sw_batch *batch);
#endif

#endif
