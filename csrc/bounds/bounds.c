/* Handing listings to the bounding kernels, and reading what they find in the node's own units. */
#include "bounds.h"

#define HEAVIEST_SIDE 0.875 /* of the node: the other side's weight comes from a subtraction */

typedef struct {
    float floor, ceiling;
    uint32_t reach;
    double weight;
} found;

/* Returns whether the bounds could be trusted. */
static int widen(const sw_sketch *sketch, found half, size_t end, sw_bounds *out)
{
    double rounding = SW_ROUNDING * sketch->n;
    double floor = (half.floor - rounding) * sketch->loss_per_unit;
    double ceiling = (half.ceiling + rounding) * sketch->loss_per_unit;
    if (sketch->weighted && half.weight > HEAVIEST_SIDE * sketch->n) {
        out->floor[end] = -INFINITY;
        out->reach[end] = SW_NONE;
        return 0;
    }
    out->floor[end] = floor < out->floor[end] ? floor : out->floor[end];
    out->ceiling = ceiling < out->ceiling ? ceiling : out->ceiling;
    out->reach[end] = sw_max(out->reach[end], half.reach);
    return 1;
}

void sw_open_bounds(sw_bounder *bounder, const sw_bound_kernels *kernels, const sw_sketch *sketch, double ceiling)
{
    bounder->kernels = kernels;
    bounder->sketch = sketch;
    bounder->bar = (float)(ceiling / sketch->loss_per_unit) + sketch->margin;
}

void sw_close_bounds(sw_bounder *bounder)
{
    sw_batch *batch = &bounder->batch;
    if (!batch->n_ends) return;
    bounder->kernels->bound_batch(bounder->sketch, batch);
    for (uint32_t lane = 0; lane < batch->n_ends; lane++) {
        found half = {batch->floor[lane], batch->ceiling[lane], (uint32_t)batch->reach[lane], batch->weight[lane]};
        widen(bounder->sketch, half, lane % 2, bounder->waiting[lane / 2]);
    }
    batch->n_ends = 0;
}

void sw_bound_listing(sw_bounder *bounder, const sw_entry *entries, sw_bounds *out)
{
    const sw_sketch *sketch = bounder->sketch;
    if (sketch->is_batched) {
        bounder->waiting[bounder->batch.n_ends / 2] = out;
        sw_add_to_batch(sketch, entries, &bounder->batch);
        if (bounder->batch.n_ends == SW_BATCH_ENDS) sw_close_bounds(bounder);
        return;
    }
    const sw_entry *first[2] = {entries, entries + sketch->n - 1};
    const ptrdiff_t step[2] = {1, -1};
    uint32_t reach[2] = {sw_half(sketch->n, 0), sw_half(sketch->n, 1)};
    for (size_t end = 0; end < 2 && sketch->is_skimmed; end++)
        reach[end] = bounder->kernels->skim(sketch, first[end], step[end], reach[end], &bounder->bar);
    for (size_t end = 0; end < 2; end++) {
        if (!reach[end]) continue;
        sw_side side = {.floor = INFINITY, .ceiling = INFINITY, .bar = bounder->bar};
        bounder->kernels->extend_side(sketch, first[end], step[end], (reach[end] + 7) / 8 * 8, &side);
        if (widen(sketch, (found){side.floor, side.ceiling, side.reach, side.weight}, end, out))
            bounder->bar = side.bar;
    }
}
