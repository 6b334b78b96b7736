/* Bounds on a feature's best score, at a fraction of the cost of its scan. They only decide which cuts
 * need scanning, so they change no tree, and their own bits need not agree between processors.
 *
 * Map y to the step function t -> [y <= t]. The CRPS loss is the squared error of these functions about their mean,
 * so a cut with weights a and b on its sides gains |S|^2 (1/a + 1/b), where S sums the centred functions of one
 * side. Averaging the functions over a few intervals of t is an orthogonal projection, and leaves one number per
 * interval: y clamped to it. By Pythagoras the gain is that of the projection plus that of the remainder. A row's
 * remainder lies within its own interval, so the second gain is at most the largest eigenvalue of the remainders'
 * inner products in any one interval, and that is at most the root of the sum of their squares.
 * Squared error is the same with y itself as the only number, and no remainder.
 */
#ifndef SW_SKETCH_H
#define SW_SKETCH_H

#include "../base/sort.h"

enum {
    SW_INTERVALS = 16,
    SW_PROJECTED_ROWS = 2048, /* up to here, every row's projection is worked out once and fits in the cache */
    SW_RUN = 64,              /* rows summed in single precision before the total moves to double */
    SW_LINEAR_RUN = 256       /* the same under squared error, whose rows join the total eight at a time */
};

/* Of the plain loss: above the worst that single precision can do to a bound. */
#define SW_ROUNDING 5e-4

/* How a row's part of S is found. */
typedef enum {
    SW_LINEAR,    /* squared error: it is y itself */
    SW_PROJECTED, /* read from `projections` */
    SW_CLAMPED    /* worked out from y each time */
} sw_form;

/* One node, in units where the weights and the plain loss both sum to n. */
typedef struct {
    uint32_t n, least;    /* rows, and the fewest that a side may have */
    double loss_per_unit; /* what turns a score back into the node's own units */
    float low[SW_INTERVALS], high[SW_INTERVALS], mean[SW_INTERVALS];
    float scale[SW_INTERVALS]; /* 1 / sqrt(width), or 0 */
    float remainder;
    float margin;     /* a cut whose floor is this far above another's ceiling cannot matter */
    float removed;    /* the weight that leave-one-out removes, or 0 */
    float *y, *share; /* per position: y, or w y in a large linear node; and its share of the plain loss */
    float *w;
    float (*projections)[SW_INTERVALS]; /* per position: centred, weighted and scaled */
    /* For skim.h. If positions are grouped, `projections` has a row per group. */
    uint32_t group_shift;
    float *group_share, sum_error, share_error;
    sw_form form;
    int is_batched; /* a small node has no intervals: see batch.h */
    int is_skimmed, weighted;
} sw_sketch;

/* One end of a listing, as its rows move to a side. Cuts whose floor is above `bar` are passed over. */
typedef struct {
    uint32_t count, reach;                   /* rows so far, and rows up to the last cut that was not passed over */
    double sum[SW_INTERVALS], weight, share; /* `sum` is scaled */
    float floor, ceiling, bar;
} sw_side;

/* Takes in the floors of the side's next `count` cuts, and the least of their floors and of their ceilings. */
SW_INLINE void sw_note_run(const sw_sketch *sketch, sw_side *side, const float *floors, uint32_t count, float floor,
                           float ceiling)
{
    if (!(floor < side->bar)) return;
    if (floor < side->floor) side->floor = floor;
    if (ceiling < side->ceiling) side->ceiling = ceiling;
    if (ceiling + sketch->margin < side->bar) side->bar = ceiling + sketch->margin;
    while (!(floors[count - 1] <= side->bar)) count--;
    side->reach = side->count + count;
}

/* Moves `count` rows to an empty side, from next[0], next[step] and so on, and bounds the cut after each.
 * `count` is a multiple of 8. Only the AVX2 form takes a linear sketch. */
void sw_extend_side(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
#ifdef SW_AVX2
void sw_extend_side_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
#endif

/* A side of less than this many units surely has no leave-one-out loss, and one of more than that surely has. */
#define SW_SURELY_LIGHT 1.99f
#define SW_SURELY_HEAVY 2.01f

#endif
