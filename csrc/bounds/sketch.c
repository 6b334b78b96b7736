/* Building a node's sketch. sketch.h has the argument. */
#include "../base/vectors.h"
#include "bounds.h"

enum { MOST_GROUPS = 512, KNOT_CHOICES = 128, LISTINGS_TO_PROJECT = 3 };

/* SW_ROUNDING holds within these limits. */
#define MEAN_ERROR 1e-11 /* the squared norm of what rounding moves the means by */
#define FARTHEST 1e4     /* of the plain loss: the least and the greatest row's distances to all the others */

/* An interval's remainder loss goes as its rows times its width, so each gets an equal share of sqrt(rows * width).
 * Rows that tie count towards the step up from them, so a common value becomes a knot and leaves no remainder. */
static void choose_knots(const float *y, uint32_t n, uint32_t *knots)
{
    float middle[KNOT_CHOICES], reached = 0;
    uint32_t stride = n / KNOT_CHOICES + 1, count = 0, strides_at_value = 1;
    for (uint32_t at = 0; at + 1 < n; at += stride) {
        float step = y[sw_min(at + stride, n - 1)] - y[at];
        float length = sqrtf((float)strides_at_value * step);
        strides_at_value = step > 0 ? 1 : strides_at_value + 1;
        middle[count++] = reached + length / 2;
        reached += length;
    }
    /* Each stride joins the interval that holds its middle. */
    float scale = ((float)SW_INTERVALS - 0.01f) / (reached + FLT_EPSILON);
    memset(knots, 0, SW_INTERVALS * sizeof *knots);
    for (uint32_t k = 0; k < count; k++) knots[(int)(middle[k] * scale) + 1] = (k + 1) * stride;
    for (uint32_t b = 1; b < SW_INTERVALS; b++) knots[b] = sw_min(sw_max(knots[b - 1], knots[b]), n - 1);
    knots[SW_INTERVALS] = n - 1;
}

/* The coordinates from interval b on. */
SW_INLINE sw_floats project(const sw_sketch *sketch, uint32_t b, float y)
{
    sw_floats clamped = sw_lesser(sw_greater(SW_EVERY_LANE(y), sw_read(sketch->low + b)), sw_read(sketch->high + b));
    return (clamped - sw_read(sketch->mean + b)) * sw_read(sketch->scale + b);
}

static void project_rows(const sw_sketch *sketch)
{
    const sw_sketch own = *sketch; /* a copy, which the stores below cannot change */
    for (size_t i = 0; i < own.n; i++) {
        for (uint32_t b = 0; b < SW_INTERVALS; b += SW_WIDTH) {
            sw_floats projection = project(&own, b, own.y[i]);
            if (own.weighted) projection *= own.w[i];
            SW_STORE(own.projections[i] + b, projection);
        }
    }
}

static void project_groups(sw_sketch *sketch)
{
    uint32_t n = sketch->n, shift = sketch->group_shift = sw_highest_bit((n - 1) / MOST_GROUPS) + 1;
    const float *y = sketch->y, *share = sketch->share;
    for (uint32_t group = 0; group <= (n - 1) >> shift; group++) {
        uint32_t first = group << shift, last = sw_min(((group + 1) << shift) - 1, n - 1);
        /* A share is convex in y, so the greatest is at one end. */
        sketch->group_share[group] = share[first] > share[last] ? share[first] : share[last];
        for (uint32_t b = 0; b < SW_INTERVALS; b += SW_WIDTH) {
            sw_floats middle = (project(sketch, b, y[first]) + project(sketch, b, y[last])) / 2;
            SW_STORE(sketch->projections[group] + b, middle);
        }
    }
    float size = (float)(1u << shift), range = y[n - 1] - y[0];
    sketch->sum_error = size / 2 * sqrtf(range);
    sketch->share_error = size * range;
}

static int choose_intervals(const sw_node_rows *node, double per_weight, sw_sketch *sketch)
{
    uint32_t n = node->n, knots[SW_INTERVALS + 1];
    const float *y = sketch->y;
    double above = n, remainder = 0, mean_error = 0;
    choose_knots(y, n, knots);
    for (uint32_t b = 0; b < SW_INTERVALS; b++) {
        double low = y[knots[b]], high = y[knots[b + 1]], inside = 0;
        double rising = 0, products = 0; /* rows at s <= t have the inner product (s - low) (high - t) / width */
        for (uint32_t i = knots[b]; i < knots[b + 1]; i++) {
            double weight = node->w ? node->w[i] * per_weight : 1;
            above -= weight;
            inside += weight * (y[i] - low);
            double own = weight * (y[i] - low) * (y[i] - low);
            products += (2 * rising + own) * weight * (high - y[i]) * (high - y[i]);
            rising += own;
        }
        double mean = low + (inside + above * (high - low)) / n, inverse = high - low > 1e-12 ? 1 / (high - low) : 0;
        sketch->low[b] = (float)low;
        sketch->high[b] = (float)high;
        sketch->mean[b] = (float)mean;
        sketch->scale[b] = sqrtf((float)inverse);
        remainder = fmax(remainder, sqrt(products) * inverse);
        mean_error += (sketch->mean[b] - mean) * (sketch->mean[b] - mean) * inverse;
    }
    sketch->remainder = (float)remainder;
    if (sketch->form == SW_PROJECTED)
        project_rows(sketch);
    else if (sketch->is_skimmed)
        project_groups(sketch);
    return mean_error <= MEAN_ERROR;
}

static int sketch_crps(const sw_node_rows *node, double per_weight, sw_sketch *sketch)
{
    size_t n = node->n;
    if (node->distance[0] + node->distance[n - 1] > FARTHEST * node->plain) return 0;
    double per_y = node->weight / node->plain, per_distance = 1 / node->plain;
    for (size_t i = 0; i < n; i++) sketch->y[i] = (float)(node->y[i] * per_y);
    for (size_t i = 0; i < n; i++) sketch->share[i] = (float)(node->distance[i] * per_distance - 1);
    for (size_t i = 0; node->w && i < n; i++) sketch->share[i] *= sketch->w[i];
    return sketch->is_batched || choose_intervals(node, per_weight, sketch);
}

static int sketch_squared(const sw_node_rows *node, sw_sketch *sketch)
{
    size_t n = node->n;
    /* Without vector code, the exact scan of a large node is quicker than its bound. */
    if (!sketch->is_batched && !node->rules->has_vectors) return 0;
    double mean = node->sum / node->weight, per_y = sqrt(node->weight / node->plain);
    float *y = sketch->y;
    for (size_t i = 0; i < n; i++) y[i] = (float)((node->y[i] - mean) * per_y);
    if (sketch->is_batched) return 1;
    for (size_t i = 0; sketch->removed > 0 && i < n; i++) sketch->share[i] = (node->w ? sketch->w[i] : 1) * y[i] * y[i];
    for (size_t i = 0; node->w && i < n; i++) y[i] *= sketch->w[i];
    return 1;
}

int sw_sketch_node(const sw_node_rows *node, uint32_t least, uint32_t n_listings, sw_sketch *sketch)
{
    const sw_loss *loss = &node->rules->loss;
    double per_weight = node->n / node->weight, lightest = 1;
    if (loss->algorithm == SW_TEXTBOOK || loss->criterion == SW_PINBALL) return 0;
    for (uint32_t i = 0; node->w && i < node->n; i++) {
        sketch->w[i] = (float)(node->w[i] * per_weight);
        lightest = sketch->w[i] < lightest ? sketch->w[i] : lightest;
    }
    /* Beyond these, squares or reciprocals would leave the range of floats. */
    if (!(lightest > 1e-12 && per_weight > 1e-30 && node->plain > 1e-250)) return 0;
    sketch->n = node->n;
    sketch->least = least;
    sketch->weighted = node->w != NULL;
    int linear = loss->criterion == SW_SQUARED_ERROR;
    sketch->is_batched = node->n <= (linear ? SW_LINEAR_BATCH_ROWS : SW_BATCH_ROWS);
    int is_projected = node->n <= SW_PROJECTED_ROWS && n_listings >= LISTINGS_TO_PROJECT;
    sketch->form = linear ? SW_LINEAR : is_projected ? SW_PROJECTED : SW_CLAMPED;
    sketch->is_skimmed = !linear && !node->w && (is_projected || node->n > SW_PROJECTED_ROWS);
    sketch->group_shift = 0;
    sketch->sum_error = sketch->share_error = 0;
    sketch->removed = loss->leave_one_out ? (float)per_weight : 0;
    sketch->loss_per_unit = node->plain / node->n;
    /* One share for each of the two bounds, and one for ties that are passed on among SW_MAX_FEATURES. */
    sketch->margin = (float)(3 * SW_ROUNDING * node->n);
    return linear ? sketch_squared(node, sketch) : sketch_crps(node, per_weight, sketch);
}
