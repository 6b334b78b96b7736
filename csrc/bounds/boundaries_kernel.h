/* The body of sw_estimate_cuts, for the vector width, SW_KERNEL and SW_MULTIPLY_ADD that the including file has chosen.
 */
#include "../base/vectors.h"
#include "boundaries.h"

enum { VECTORS = 2, GROUP = VECTORS * SW_WIDTH }; /* two vectors hide the latency of an addition */

/* Of a sum of a run's terms, in single precision; and of the sums in double precision that the runs are added to. */
#define RUN_ROUNDING 5e-6f
#define TOTAL_ROUNDING 1e-13f

/* Per cut: k, and the sums of g k, g k^2 and g k i. */
typedef struct {
    float k[GROUP], gk[GROUP], gkk[GROUP], gki[GROUP];
} run_sums;

typedef struct {
    double k[GROUP], gk[GROUP], gkk[GROUP], gki[GROUP];
} node_sums;

SW_KERNEL void sum_run(const sw_gaps *gaps, const uint64_t *words, uint32_t start, uint32_t first_bit, int has_gaps,
                       run_sums *out)
{
    sw_floats k[VECTORS] = {0}, gk[VECTORS] = {0}, gkk[VECTORS] = {0}, gki[VECTORS] = {0};
    sw_floats count = {0};
    const float *g = gaps->gaps + start;
    for (size_t i = 0, size = sw_min(SW_RUN, gaps->n - start); i < size; i++) {
        uint64_t bits = words[start + i] >> first_bit;
        count += 1;
        for (uint32_t v = 0; v < VECTORS; v++) {
            sw_floats goes_left;
            SW_LOAD(goes_left, sw_bits_of_byte[bits >> v * SW_WIDTH / 8 * 8 & 0xff] + v * SW_WIDTH % 8);
            k[v] += goes_left;
            if (!has_gaps) continue;
            sw_floats term = k[v] * g[i];
            gk[v] += term;
            gkk[v] = SW_MULTIPLY_ADD(term, k[v], gkk[v]);
            gki[v] = SW_MULTIPLY_ADD(term, count, gki[v]);
        }
    }
    for (uint32_t v = 0; v < VECTORS; v++) {
        SW_STORE(out->k + v * SW_WIDTH, k[v]);
        SW_STORE(out->gk + v * SW_WIDTH, gk[v]);
        SW_STORE(out->gkk + v * SW_WIDTH, gkk[v]);
        SW_STORE(out->gki + v * SW_WIDTH, gki[v]);
    }
}

/* Each side's sum of distances between pairs of its rows. */
typedef struct {
    float left[GROUP], right[GROUP];
} pair_sums;

/* A node of one run, as most are, never needs double precision. */
SW_KERNEL void sum_small_node(const sw_gaps *gaps, const uint64_t *words, uint32_t first_bit, int32_t *restrict n_left,
                              pair_sums *pairs)
{
    run_sums run;
    float n = (float)gaps->n, first_moment = (float)gaps->first_moment, second_moment = (float)gaps->second_moment;
    sum_run(gaps, words, 0, first_bit, 1, &run);
    for (uint32_t c = 0; c < GROUP; c++) {
        n_left[c] = (int32_t)run.k[c];
        pairs->left[c] = run.k[c] * run.gk[c] - run.gkk[c];
        pairs->right[c] = (n - run.k[c]) * (first_moment - run.gk[c]) - (second_moment - 2 * run.gki[c] + run.gkk[c]);
    }
}

SW_KERNEL void sum_large_node(const sw_gaps *gaps, const uint64_t *words, uint32_t first_bit, int32_t *restrict n_left,
                              pair_sums *pairs)
{
    node_sums all = {{0}, {0}, {0}, {0}};
    for (uint32_t start = 0; start < gaps->n; start += SW_RUN) {
        run_sums run;
        sw_gap_run totals = gaps->runs[start / SW_RUN];
        if (totals.gaps > 0)
            sum_run(gaps, words, start, first_bit, 1, &run);
        else /* the run's targets all tie, so it only counts */
            sum_run(gaps, words, start, first_bit, 0, &run);
        for (uint32_t c = 0; c < GROUP; c++) {
            double before = all.k[c], own = run.gk[c], whole = before * totals.gaps + own;
            all.gk[c] += whole;
            all.gkk[c] += before * (whole + own) + run.gkk[c];
            all.gki[c] += start * whole + before * totals.moment + run.gki[c];
            all.k[c] += run.k[c];
        }
    }
    double n = gaps->n, first_moment = gaps->first_moment, second_moment = gaps->second_moment;
    for (uint32_t c = 0; c < GROUP; c++) {
        n_left[c] = (int32_t)all.k[c];
        pairs->left[c] = (float)(all.k[c] * all.gk[c] - all.gkk[c]);
        pairs->right[c] =
            (float)((n - all.k[c]) * (first_moment - all.gk[c]) - (second_moment - 2 * all.gki[c] + all.gkk[c]));
    }
}

/* In each lane, over the cuts so far. */
typedef struct {
    sw_floats floor, ceiling;
} least_bounds;

/* A side of a rows has the loss pairs * a / (a - removed)^2, where leave-one-out removes a weight of 1. */
SW_KERNEL void bound_group(const sw_gaps *gaps, const pair_sums *pairs, uint32_t first_bit,
                           sw_cut_estimates *restrict out, least_bounds *restrict so_far)
{
    static const uint32_t bit_of[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const int32_t n = (int32_t)gaps->n, least = (int32_t)gaps->least, *n_left = out->n_left + first_bit;
    const uint32_t wanted = (uint32_t)(out->wanted >> first_bit);
    const float removed = gaps->leave_one_out ? 1 : 0;
    const float run = (float)sw_min(gaps->n, SW_RUN);
    const float of_totals = TOTAL_ROUNDING * (float)n * (float)n;
    float *floor = out->floor + first_bit, ceiling[GROUP];
    for (uint32_t c = 0; c < GROUP; c++) {
        int32_t is_barred = (n_left[c] < least) | (n - n_left[c] < least) | !(wanted & bit_of[c]);
        float left = (float)(n_left[c] + 2 * is_barred); /* no division by 0 */
        float right = (float)(n - n_left[c] + 2 * is_barred);
        float per_left = left / ((left - removed) * (left - removed));
        float per_right = right / ((right - removed) * (right - removed));
        float score = pairs->left[c] * per_left + pairs->right[c] * per_right;
        float error = RUN_ROUNDING * (score + run * (2 * left * per_left + (right + 3 * run) * per_right)) +
                      of_totals * (per_left + per_right);
        float barred = is_barred ? INFINITY : 0;
        floor[c] = score - error + barred;
        ceiling[c] = score + error + barred;
    }
    for (uint32_t c = 0; c < GROUP; c += SW_WIDTH) {
        so_far->floor = sw_lesser(sw_read(floor + c), so_far->floor);
        so_far->ceiling = sw_lesser(sw_read(ceiling + c), so_far->ceiling);
    }
}

SW_KERNEL void estimate_cuts(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out)
{
    least_bounds least = {SW_EVERY_LANE(INFINITY), SW_EVERY_LANE(INFINITY)};
    for (uint64_t waiting = out->wanted; waiting;) {
        uint32_t first_bit = sw_min(sw_lowest_bit(waiting), SW_WORD_BITS - GROUP);
        pair_sums pairs;
        if (gaps->n <= SW_RUN)
            sum_small_node(gaps, words, first_bit, out->n_left + first_bit, &pairs);
        else
            sum_large_node(gaps, words, first_bit, out->n_left + first_bit, &pairs);
        bound_group(gaps, &pairs, first_bit, out, &least);
        waiting &= ~(((UINT64_C(1) << GROUP) - 1) << first_bit);
    }
    out->least_floor = sw_least(least.floor);
    out->least_ceiling = sw_least(least.ceiling);
}
