/* The bounding kernel on any processor. Intervals lie across the vector lanes while a run's rows are summed; its cuts
 * are then bounded by plain loops with no branch, which a compiler turns into vector code too. */
#include "../base/vectors.h"
#include "sketch.h"

enum { VECTORS = SW_INTERVALS / SW_WIDTH };

/* After each row of a run: the squared norm of the side's sum in parts, its weight and share, and whether the next
 * row ties with it. */
typedef struct {
    float norms[SW_RUN][SW_WIDTH], weights[SW_RUN], shares[SW_RUN], barred[SW_RUN];
} run_sums;

SW_INLINE void sum_run(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side,
                       int weighted, int is_projected, run_sums *restrict out)
{
    sw_floats low[VECTORS], high[VECTORS], mean[VECTORS], scale[VECTORS], base[VECTORS], run[VECTORS] = {0};
    float before[SW_INTERVALS], weight = 0, share = 0, (*projections)[SW_INTERVALS] = sketch->projections;
    const float *shares = sketch->removed > 0 ? sketch->share : sketch->y; /* only leave-one-out keeps them */
    for (int b = 0; b < SW_INTERVALS; b++) before[b] = (float)side->sum[b];
    for (int v = 0; v < VECTORS; v++) {
        SW_LOAD(low[v], sketch->low + v * SW_WIDTH);
        SW_LOAD(high[v], sketch->high + v * SW_WIDTH);
        SW_LOAD(mean[v], sketch->mean + v * SW_WIDTH);
        SW_LOAD(scale[v], sketch->scale + v * SW_WIDTH);
        SW_LOAD(base[v], before + v * SW_WIDTH);
    }
    for (uint32_t i = 0; i < count; i++, next += step) {
        uint32_t position = sw_position(*next);
        sw_floats y = sketch->y[position] - (sw_floats){0}, norm = {0};
        for (int v = 0; v < VECTORS; v++) {
            sw_floats sum;
            if (is_projected) { /* so few rows can be summed in single precision from end to end */
                SW_LOAD(sum, projections[position] + v * SW_WIDTH);
                sum = base[v] += sum;
            } else {
                sw_floats centred = sw_lesser(sw_greater(y, low[v]), high[v]) - mean[v];
                run[v] += weighted ? centred * sketch->w[position] : centred;
                sum = run[v] * scale[v] + base[v];
            }
            norm = v ? norm + sum * sum : sum * sum;
        }
        SW_STORE(out->norms[i], norm);
        if (weighted) out->weights[i] = weight += sketch->w[position];
        out->shares[i] = share += shares[position];
    }
    for (int32_t i = 0; !weighted && i < (int32_t)count; i++) out->weights[i] = (float)(i + 1);
    if (!(sketch->removed > 0)) memset(out->shares, 0, count * sizeof *out->shares);
    for (int v = 0; v < VECTORS; v++) {
        sw_floats total = is_projected ? base[v] : run[v] * scale[v];
        SW_STORE(before + v * SW_WIDTH, total);
    }
    for (int b = 0; b < SW_INTERVALS; b++) side->sum[b] = before[b] + (is_projected ? 0 : side->sum[b]);
}

SW_INLINE void bar_ties(const sw_entry *next, ptrdiff_t step, ptrdiff_t count, float *restrict barred)
{
    for (ptrdiff_t i = 0; i < count; i++) barred[i] = sw_key(next[i * step] ^ next[(i + 1) * step]) ? 0 : INFINITY;
}

static float least_of(const float *values, uint32_t count)
{
    sw_floats least = SW_EVERY_LANE(INFINITY), some;
    float lanes[SW_WIDTH], so_far = INFINITY;
    for (uint32_t i = 0; i < count; i += SW_WIDTH) {
        SW_LOAD(some, values + i);
        least = sw_lesser(some, least); /* NaN, from a cut that is barred, is passed over */
    }
    SW_STORE(lanes, least);
    for (int lane = 0; lane < SW_WIDTH; lane++) so_far = lanes[lane] < so_far ? lanes[lane] : so_far;
    return so_far;
}

static void extend_by_run(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side)
{
    run_sums run;
    if (sketch->weighted)
        sum_run(sketch, next, step, count, side, 1, sketch->form == SW_PROJECTED, &run);
    else if (sketch->form == SW_PROJECTED)
        sum_run(sketch, next, step, count, side, 0, 1, &run);
    else
        sum_run(sketch, next, step, count, side, 0, 0, &run);
    if (step > 0)
        bar_ties(next, 1, count, run.barred);
    else
        bar_ties(next, -1, count, run.barred);
    for (uint32_t i = 0; i < count && side->count + i + 1 < sketch->least; i++) run.barred[i] = INFINITY;
    for (uint32_t i = count; i-- && side->count + i + 1 > sketch->n - sketch->least;) run.barred[i] = INFINITY;

    float floors[SW_RUN], ceilings[SW_RUN], n = (float)sketch->n, removed = sketch->removed,
                                            slack = sketch->remainder / n;
    float weight = (float)side->weight, shares = (float)side->share;
    for (size_t i = 0; i < count; i++) {
        float norm = 0, a = weight + run.weights[i], b = n - a, lighter = a < b ? a : b, share = shares + run.shares[i];
        for (int lane = 0; lane < SW_WIDTH; lane++) norm += run.norms[i][lane];
        float per_a = a / ((a - removed) * (a - removed)), per_b = b / ((b - removed) * (b - removed));
        float above = per_a * a * share + per_b * b * (n - share) - norm * (per_a + per_b) + run.barred[i];
        floors[i] = above - slack * a * b * (per_a + per_b) + (lighter > SW_SURELY_LIGHT * removed ? 0 : INFINITY);
        ceilings[i] = above + (lighter > SW_SURELY_HEAVY * removed ? 0 : INFINITY);
    }
    sw_note_run(sketch, side, floors, count, least_of(floors, count), least_of(ceilings, count));
    side->count += count;
    side->weight += run.weights[count - 1];
    side->share += run.shares[count - 1];
}

void sw_extend_side(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side)
{
    while (side->count < count)
        extend_by_run(sketch, next + side->count * step, step, sw_min(SW_RUN, count - side->count), side);
}
