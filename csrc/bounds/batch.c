/* Filling a batch, and its bounds on any processor. */
#include "batch.h"

#include "batch_kernel.h"

SW_INLINE void add_listing(const sw_sketch *sketch, const sw_entry *entries, sw_batch *restrict batch, int weighted,
                           int linear)
{
    const float *y = sketch->y, *w = sketch->w, *share = sketch->share;
    size_t first = batch->n_ends, last = sketch->n - 1;
    for (size_t i = 0, half = sketch->n / 2; i <= half; i++) {
        for (size_t end = 0; end < 2; end++) {
            sw_entry entry = entries[end ? last - i : i];
            batch->key[i][first + end] = sw_key(entry);
            batch->y[i][first + end] = y[sw_position(entry)];
            if (weighted) batch->w[i][first + end] = w[sw_position(entry)];
            if (!linear) batch->share[i][first + end] = share[sw_position(entry)];
        }
    }
    batch->n_ends += 2;
}

void sw_add_to_batch(const sw_sketch *sketch, const sw_entry *entries, sw_batch *batch)
{
    if (sketch->weighted)
        add_listing(sketch, entries, batch, 1, sketch->form == SW_LINEAR);
    else if (sketch->form == SW_LINEAR)
        add_listing(sketch, entries, batch, 0, 1);
    else
        add_listing(sketch, entries, batch, 0, 0);
}

void sw_bound_batch(const sw_sketch *sketch, sw_batch *batch) { bound_batch(sketch, batch); }
