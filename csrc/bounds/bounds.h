/* Bounding the listings of one node, by its sketch. The cuts in each half of a listing are reached from their own end,
 * so that a small side is never the difference of large ones. */
#ifndef SW_BOUNDS_H
#define SW_BOUNDS_H

#include "../scan/criterion.h"
#include "kernels.h"

/* The best score of a listing is at most `ceiling`. Of the cuts nearer its front (0) or its back (1), none that can
 * matter scores below floor[end], or lies more than reach[end] rows from that end. */
typedef struct {
    double floor[2], ceiling;
    uint32_t reach[2];
} sw_bounds;

#define SW_UNBOUNDED ((sw_bounds){{-INFINITY, -INFINITY}, INFINITY, {SW_NONE, SW_NONE}})
#define SW_NO_CUTS ((sw_bounds){{INFINITY, INFINITY}, INFINITY, {0, 0}})

/* One thread's work on a node. Small listings wait here until they fill a batch. */
typedef struct {
    const sw_bound_kernels *kernels;
    const sw_sketch *sketch;
    float bar; /* in the sketch's units: a cut whose floor is above this cannot matter */
    sw_batch batch;
    sw_bounds *waiting[SW_BATCH_ENDS / 2];
} sw_bounder;

/* Whether the node could be sketched, for sides of at least `least` rows and this many listings to bound. */
int sw_sketch_node(const sw_node_rows *node, uint32_t least, uint32_t n_listings, sw_sketch *sketch);

/* `ceiling` is a score that some cut is known to reach, or the node's loss. The bounder is all zero at first. */
void sw_open_bounds(sw_bounder *bounder, const sw_bound_kernels *kernels, const sw_sketch *sketch, double ceiling);
/* Widens `out` to hold this listing's cuts too, by the time that sw_close_bounds returns. */
void sw_bound_listing(sw_bounder *bounder, const sw_entry *entries, sw_bounds *out);
void sw_close_bounds(sw_bounder *bounder);

#endif
