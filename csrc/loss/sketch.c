/* Building a node's sketch, and bounding one listing by it. sketch.h has the argument. */
#include "../base/vectors.h"
#include "scan.h"

enum { KNOT_CHOICES = 128, LISTINGS_TO_PROJECT = 3 };

/* Of the plain loss: above the worst that single precision can do to a bound, given the two limits below. */
#define ROUNDING 5e-4
#define MEAN_ERROR 1e-11    /* the squared norm of what rounding moves the means by */
#define HEAVIEST_SIDE 0.875 /* of the node: the other side's weight comes from a subtraction */

/* An interval's remainder loss goes as its rows times its width, so each gets an equal share of sqrt(rows * width). */
static void choose_knots(const float *y, uint32_t n, uint32_t *knots)
{
    float middle[KNOT_CHOICES], reached = 0;
    uint32_t stride = n / KNOT_CHOICES + 1, count = 0;
    for (uint32_t at = 0; at + 1 < n; at += stride) {
        float length = sqrtf(y[sw_min(at + stride, n - 1)] - y[at]);
        middle[count++] = reached + length / 2;
        reached += length;
    }
    /* Each stride joins the interval that holds its middle. */
    float scale = (SW_INTERVALS - 0.01f) / (reached + FLT_EPSILON);
    memset(knots, 0, SW_INTERVALS * sizeof *knots);
    for (uint32_t k = 0; k < count; k++) knots[(int)(middle[k] * scale) + 1] = (k + 1) * stride;
    for (uint32_t b = 1; b < SW_INTERVALS; b++) knots[b] = sw_min(sw_max(knots[b - 1], knots[b]), n - 1);
    knots[SW_INTERVALS] = n - 1;
}

static void project_rows(sw_sketch *sketch)
{
    for (uint32_t b = 0; b < SW_INTERVALS; b += SW_WIDTH) {
        sw_floats low, high, mean, scale;
        SW_LOAD(low, sketch->low + b);
        SW_LOAD(high, sketch->high + b);
        SW_LOAD(mean, sketch->mean + b);
        SW_LOAD(scale, sketch->scale + b);
        const float *y = sketch->y, *w = sketch->weighted ? sketch->w : NULL;
        float (*projections)[SW_INTERVALS] = sketch->projections;
        for (size_t i = 0, n = sketch->n; i < n; i++) {
            sw_floats projection = (sw_lesser(sw_greater(y[i] - (sw_floats){0}, low), high) - mean) * scale;
            if (w) projection *= w[i];
            SW_STORE(projections[i] + b, projection);
        }
    }
}

static int sketch_crps(const sw_node_rows *node, double per_weight, sw_sketch *sketch)
{
    uint32_t n = node->n, knots[SW_INTERVALS + 1];
    double per_y = node->weight / node->plain, per_distance = 1 / node->plain;
    const float *y = sketch->y;
    for (uint32_t i = 0; i < n; i++) sketch->y[i] = (float)(node->y[i] * per_y);
    if (sketch->unit > 0)
        for (uint32_t i = 0; i < n; i++)
            sketch->share[i] = (float)((node->w ? sketch->w[i] : 1.0) * (node->distance[i] * per_distance - 1));

    double above = n, remainder = 0, mean_error = 0;
    choose_knots(y, n, knots);
    for (uint32_t b = 0; b < SW_INTERVALS; b++) {
        double low = y[knots[b]], high = y[knots[b + 1]], inside = 0, lost = 0;
        for (uint32_t i = knots[b]; i < knots[b + 1]; i++) {
            double weight = node->w ? node->w[i] * per_weight : 1;
            above -= weight;
            inside += weight * (y[i] - low);
            lost += weight * (y[i] - low) * (high - y[i]);
        }
        double mean = low + (inside + above * (high - low)) / n, inverse = high - low > 1e-12 ? 1 / (high - low) : 0;
        sketch->low[b] = (float)low;
        sketch->high[b] = (float)high;
        sketch->mean[b] = (float)mean;
        sketch->scale[b] = sqrtf((float)inverse);
        remainder = lost * inverse > remainder ? lost * inverse : remainder;
        mean_error += (sketch->mean[b] - mean) * (sketch->mean[b] - mean) * inverse;
    }
    sketch->remainder = (float)remainder;
    if (sketch->is_projected) project_rows(sketch);
    return mean_error <= MEAN_ERROR;
}

static int sketch_squared(const sw_node_rows *node, sw_sketch *sketch)
{
    double mean = node->sum / node->weight, per_y = sqrt(node->weight / node->plain);
    for (uint32_t i = 0; i < node->n; i++) sketch->y[i] = (float)((node->y[i] - mean) * per_y);
    sketch->remainder = 0;
    return 1;
}

int sw_sketch_node(const sw_node_rows *node, uint32_t least, uint32_t n_listings, sw_sketch *sketch)
{
    const sw_loss *loss = &node->rules->loss;
    double per_weight = node->n / node->weight, lightest = 1;
    if (node->n < SW_SKETCH_ROWS || loss->algorithm == SW_TEXTBOOK || loss->criterion == SW_PINBALL) return 0;
    /* Without vector code, the exact scan of squared error is quicker than its bound. */
    if (loss->criterion == SW_SQUARED_ERROR && node->rules->kernels != sw_vector_kernels()) return 0;
    for (uint32_t i = 0; node->w && i < node->n; i++) {
        sketch->w[i] = (float)(node->w[i] * per_weight);
        lightest = sketch->w[i] < lightest ? sketch->w[i] : lightest;
    }
    /* Beyond these, squares or reciprocals would leave the range of floats. */
    if (!(lightest > 1e-12 && per_weight > 1e-30 && node->plain > 1e-250)) return 0;
    sketch->n = node->n;
    sketch->least = least;
    sketch->is_projected = node->n <= SW_PROJECTED_ROWS && n_listings >= LISTINGS_TO_PROJECT;
    sketch->weighted = node->w != NULL;
    sketch->linear = loss->criterion == SW_SQUARED_ERROR;
    sketch->unit = loss->leave_one_out ? (float)per_weight : 0;
    return sketch->linear ? sketch_squared(node, sketch) : node->one_pass && sketch_crps(node, per_weight, sketch);
}

/* Each half of the cuts is reached from its own end, so that a small side is never the difference of large ones. */
sw_bounds sw_bound_listing(const sw_node_rows *node, const sw_sketch *sketch, const sw_entry *entries)
{
    uint32_t n = sketch->n, half = (n / 2 + 7) / 8 * 8, run = sketch->linear ? SW_LINEAR_RUN : SW_RUN;
    float floor = INFINITY, ceiling = INFINITY;
    for (int backwards = 0; backwards < 2; backwards++) {
        sw_side side = {0, {0}, 0, 0, floor, ceiling};
        uint32_t rows = backwards ? (n - half + 6) / 8 * 8 : half;
        while (side.count < rows) {
            const sw_entry *next = entries + (backwards ? n - 1 - side.count : side.count);
            node->rules->kernels->extend_side(sketch, next, backwards ? -1 : 1, sw_min(run, rows - side.count), &side);
        }
        if (side.weight > HEAVIEST_SIDE * n) return (sw_bounds){-INFINITY, INFINITY};
        floor = side.floor;
        ceiling = side.ceiling;
    }
    return (sw_bounds){((double)floor / n - ROUNDING) * node->plain, ((double)ceiling / n + ROUNDING) * node->plain};
}
