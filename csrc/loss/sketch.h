/* Bounds on a feature's best score, at a fraction of the cost of its scan. They only decide which features
 * need scanning, so they change no tree, and their own bits need not agree between processors.
 *
 * Map y to the step function t -> [y <= t]. The CRPS loss is the squared error of these functions about their mean,
 * so a cut with weights a and b on its sides gains |S|^2 (1/a + 1/b), where S sums the centred functions of one
 * side. Averaging the functions over a few intervals of t is an orthogonal projection, and leaves one number per
 * interval: y clamped to it. By Pythagoras the gain is that of the projection plus that of the remainder. A row's
 * remainder lies within its own interval, so the second gain is at most the largest remainder loss of any interval.
 * Squared error is the same with y itself as the only number, and no remainder.
 */
#ifndef SW_SKETCH_H
#define SW_SKETCH_H

#include "../base/sort.h"

enum {
    SW_INTERVALS = 16,
    SW_SKETCH_ROWS = 32,      /* a smaller node is scanned outright */
    SW_PROJECTED_ROWS = 4096, /* up to here, every row's projection is worked out once and fits in the cache */
    SW_RUN = 64,              /* rows summed in single precision before the total moves to double */
    SW_LINEAR_RUN = 256       /* the same under squared error, whose rows join the total eight at a time */
};

/* One node, in units where the weights and the plain loss both sum to n. */
typedef struct {
    uint32_t n, least; /* rows, and the fewest that a side may have */
    float low[SW_INTERVALS], high[SW_INTERVALS], mean[SW_INTERVALS];
    float scale[SW_INTERVALS]; /* 1 / sqrt(width), or 0 */
    float remainder;
    float unit;       /* the weight that leave-one-out removes, or 0 */
    float *y, *share; /* per position; its share of the plain loss is kept only for leave-one-out CRPS */
    float *w;
    float (*projections)[SW_INTERVALS]; /* per position: centred, weighted and scaled */
    int is_projected;
    int weighted, linear; /* `linear`: squared error, which has no intervals */
} sw_sketch;

/* What one side has gathered, and the least of each bound over its cuts so far. */
typedef struct {
    uint32_t count;
    double sum[SW_INTERVALS], weight, share; /* `sum` is scaled */
    float floor, ceiling;
} sw_side;

/* A side of less than this many units surely has no leave-one-out loss, and one of more than that surely has. */
#define SW_SURELY_LIGHT 1.99f
#define SW_SURELY_HEAVY 2.01f

#endif
