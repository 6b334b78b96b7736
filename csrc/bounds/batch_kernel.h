/* The body of sw_bound_batch, for the vector width and SW_KERNEL that the including file has chosen. */
#include "../base/vectors.h"
#include "batch.h"

enum { TOGETHER = 4 }; /* rows that share one pass over the rows before them */

/* out[i] sums w[j] min(y[i], y[j]) over j < i. A distance is the two values less twice their minimum. */
SW_KERNEL void sum_minima(const sw_batch *batch, size_t lane, size_t count, int weighted, sw_floats *out)
{
    for (size_t first = 0; first < count; first += TOGETHER) {
        sw_floats own[TOGETHER], sums[TOGETHER] = {0};
        for (size_t i = 0; i < TOGETHER; i++) own[i] = sw_read(batch->y[first + i] + lane);
        for (size_t j = 0; j < first; j++) {
            sw_floats y = sw_read(batch->y[j] + lane), w = weighted ? sw_read(batch->w[j] + lane) : SW_EVERY_LANE(1.0f);
            for (size_t i = 0; i < TOGETHER; i++) sums[i] += w * sw_lesser(own[i], y);
        }
        for (size_t j = 0; j < TOGETHER; j++) {
            sw_floats w = weighted ? sw_read(batch->w[first + j] + lane) : SW_EVERY_LANE(1.0f);
            for (size_t i = j + 1; i < TOGETHER; i++) sums[i] += w * sw_lesser(own[i], own[j]);
            out[first + j] = sums[j];
        }
    }
}

SW_KERNEL void bound_lanes(const sw_sketch *sketch, sw_batch *batch, size_t lane, int weighted, int linear,
                           int left_out)
{
    const float n = (float)sketch->n, removed = sketch->removed;
    const sw_floats none = SW_EVERY_LANE(INFINITY);
    sw_floats minima[SW_BATCH_DEPTH], rows = {0}, a = {0}, sum = {0}, share = {0}, pairs = {0};
    sw_floats floor = none, ceiling = none, reach = {0};
    size_t count = sketch->n / 2, least = sketch->least;
    if (!linear) sum_minima(batch, lane, count, weighted, minima);
    for (size_t i = 0; i < count; i++) {
        sw_floats y = sw_read(batch->y[i] + lane), w = weighted ? sw_read(batch->w[i] + lane) : SW_EVERY_LANE(1.0f);
        if (!linear) pairs += w * (a * y + sum - 2 * minima[i]);
        share += linear ? w * y * y : sw_read(batch->share[i] + lane);
        sum += w * y;
        rows += 1;
        a = weighted ? a + w : rows;
        if (i + 1 < least) continue;

        sw_floats b = n - a, norm = linear ? sum * sum : a * share - pairs, score;
        if (left_out) {
            sw_floats per_a = a / ((a - removed) * (a - removed)), per_b = b / ((b - removed) * (b - removed));
            score = per_a * a * share + per_b * b * (n - share) - norm * (per_a + per_b);
        } else {
            score = n - norm * n / (a * b);
        }
        sw_ints key, next_key;
        SW_LOAD(key, batch->key[i] + lane);
        SW_LOAD(next_key, batch->key[i + 1] + lane);
        sw_floats below = SW_WHERE(key == next_key, none, score), above = below;
        if (weighted && left_out) {
            below = SW_WHERE(sw_lesser(a, b) > SW_SURELY_LIGHT * removed, below, none);
            above = SW_WHERE(sw_lesser(a, b) > SW_SURELY_HEAVY * removed, above, none);
        }
        floor = sw_lesser(below, floor);
        ceiling = sw_lesser(above, ceiling);
        reach = SW_WHERE(below < ceiling + sketch->margin, rows, reach);
    }
    SW_STORE(batch->floor + lane, floor);
    SW_STORE(batch->ceiling + lane, ceiling);
    SW_STORE(batch->reach + lane, reach);
    SW_STORE(batch->weight + lane, a);
}

SW_KERNEL void bound_batch(const sw_sketch *sketch, sw_batch *batch)
{
    int left_out = sketch->removed > 0;
    for (size_t lane = 0; lane < batch->n_ends; lane += SW_WIDTH) {
        if (sketch->weighted)
            bound_lanes(sketch, batch, lane, 1, sketch->form == SW_LINEAR, left_out);
        else if (sketch->form == SW_LINEAR)
            bound_lanes(sketch, batch, lane, 0, 1, left_out);
        else
            bound_lanes(sketch, batch, lane, 0, 0, left_out);
    }
}
