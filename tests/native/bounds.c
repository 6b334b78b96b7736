/* A feature is skipped on the strength of its bounds, so they must hold its exact best score. They must also be
 * tight, or nothing would be skipped and no other test would notice. */
#include "check.h"
#include "loss/scan.h"

enum { MOST = 3000, CASES = 3000 };

static double y[MOST], w[MOST], x[MOST], score[MOST + SW_PAD];
static sw_entry entries[MOST], spare[MOST];

/* Ascending targets: normal-like, tied, heavy-tailed, or far from zero. */
static void draw(uint64_t seed, uint32_t n, uint32_t shape, double unevenness, double signal, double steps)
{
    for (uint32_t i = 0; i < n; i++) {
        double u = (i + sw_uniform(seed, 3 * i)) / n, logistic = log(u / (1 - u));
        y[i] = shape == 0 ? logistic : shape == 1 ? floor(fmax(logistic, 0)) : shape == 2 ? 1 / (1 - u) : 1e9 + u;
        w[i] = 1.5 * exp(unevenness * (sw_uniform(seed, 3 * i + 1) - 0.5));
        x[i] = floor(steps * (signal * fabs(u - 0.4) + sw_uniform(seed, 3 * i + 2)));
    }
    sw_sort(x, n, entries, spare);
}

/* The width of the bounds as a share of the node's loss, or -1 if there are none. */
static double width(const sw_loss *loss, uint32_t n, const double *weights, uint32_t least)
{
    static float floats[3][MOST + SW_PAD];
    static float projections[SW_PROJECTED_ROWS + SW_PAD][SW_INTERVALS];
    sw_block block = {NULL, 0};
    sw_rules rules;
    sw_node_rows node;
    sw_scan_space space;
    sw_sketch sketch = {.y = floats[0], .w = floats[1], .share = floats[2], .projections = projections};
    double result = -1;
    for (int pass = 0; pass < 2; pass++) {
        CHECK(pass == 0 || sw_block_open(&block));
        sw_rules_layout(&rules, &block, loss, n);
        sw_node_layout(&node, &block, &rules);
        sw_space_layout(&space, &block, &rules);
    }
    sw_rules_fill(&rules, NULL);
    sw_prepare(&node, y, weights, n);
    if (node.loss > 0 && sw_sketch_node(&node, least, n % 2 ? 1 : 20, &sketch)) {
        sw_bounds bounds = sw_bound_listing(&node, &sketch, entries);
        CHECK(rules.ops->scan(&node, entries, &space) == SW_OK);
        double exact = rules.kernels->score_cuts(entries, space.left, space.right, least, n - least, score);
        /* Rounding may use a tenth of the margin that is allowed for it. */
        CHECK(bounds.floor + 4.5e-4 * node.plain <= exact && exact <= bounds.ceiling - 4.5e-4 * node.plain);
        if (isfinite(bounds.ceiling)) result = (bounds.ceiling - bounds.floor) / node.loss;
    }
    sw_free(block.base);
    return result;
}

int main(void)
{
    double widths[2] = {0, 0};
    uint32_t bounded[2] = {0, 0};
    for (uint64_t seed = 0; seed < CASES; seed++) {
        uint32_t pick[9];
        for (uint32_t k = 0; k < COUNT(pick); k++) pick[k] = sw_below(~seed, k, 12);
        uint32_t n = SW_SKETCH_ROWS + sw_below(~seed, 9, pick[0] ? 150 : MOST - SW_SKETCH_ROWS), linear = pick[1] % 2;
        int left_out = pick[2] % 2, weighted = pick[3] % 2;
        draw(seed, n, pick[4] % 4, pick[5] % 3 * 5.0, pick[6] % 3 * 3.0, pick[7] % 2 ? 1e6 : 2);
        for (int algorithm = SW_AUTO; algorithm <= SW_PORTABLE; algorithm++) {
            sw_loss loss = {linear ? SW_SQUARED_ERROR : SW_CRPS, (sw_algorithm)algorithm, left_out, 0, NULL};
            double found = width(&loss, n, weighted ? w : NULL, 1 + (left_out && !weighted) + pick[8] / 4 * 6);
            widths[linear] += fmax(found, 0);
            bounded[linear] += found >= 0;
        }
    }
    printf("ok: %u and %u bounded, mean widths %.4f and %.4f\n", bounded[0], bounded[1], widths[0] / bounded[0],
           widths[1] / bounded[1]);
    CHECK(bounded[0] > 0.9 * CASES && bounded[1] >= 0.45 * CASES * sw_has_vector_code());
    CHECK(widths[0] / bounded[0] < 0.015 && widths[1] <= 0.002 * bounded[1]);
    return 0;
}
