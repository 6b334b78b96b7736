/* A feature is skipped on the strength of its bounds, so they must hold its exact best score. They must also be
 * tight, or nothing would be skipped and no other test would notice. */
#include "bounds/bounds.h"
#include "check.h"
#include "scan/scan.h"

enum { MOST = 7000, CASES = 3000 };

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

/* Every cut within a hair of the best must be within reach. Returns the share of the cuts that are. */
static double check_reach(const sw_bounds *bounds, const sw_node_rows *node, uint32_t least, double best)
{
    uint32_t n = node->n;
    for (uint32_t k = least; k <= n - least; k++) {
        size_t end = k > sw_half(n, 0);
        if (score[k] == INFINITY || score[k] > best + 1e-4 * node->plain) continue;
        CHECK((end ? n - k : k) <= bounds->reach[end]);
        /* Rounding may use a tenth of the margin that is allowed for it. */
        CHECK(bounds->floor[end] + 4.5e-4 * node->plain <= score[k]);
    }
    CHECK(best <= bounds->ceiling - 4.5e-4 * node->plain);
    double within = 0;
    for (size_t end = 0; end < 2; end++)
        within += bounds->floor[end] <= bounds->ceiling ? sw_min(bounds->reach[end], sw_half(n, end)) : 0;
    return within / n;
}

typedef struct {
    double width, reached; /* as shares of the node's loss and of its cuts */
    uint32_t count;
} totals;

/* A node of the first n targets, with its sketch. */
typedef struct {
    sw_block block;
    sw_rules rules;
    sw_node_rows node;
    sw_scan_space space;
    sw_sketch sketch;
} bench;

static void open_bench(bench *own, const sw_loss *loss, uint32_t n, const double *weights)
{
    static float floats[4][MOST + SW_PAD], projections[SW_PROJECTED_ROWS][SW_INTERVALS];
    own->block = (sw_block){NULL, 0};
    own->sketch = (sw_sketch){
        .y = floats[0], .w = floats[1], .share = floats[2], .group_share = floats[3], .projections = projections};
    for (int pass = 0; pass < 2; pass++) {
        CHECK(pass == 0 || sw_block_open(&own->block));
        sw_rules_layout(&own->rules, &own->block, loss, n);
        sw_node_layout(&own->node, &own->block, &own->rules);
        sw_space_layout(&own->space, &own->block, &own->rules);
    }
    sw_rules_fill(&own->rules, NULL);
    sw_prepare(&own->node, y, weights, n);
}

/* A listing is bounded once with nothing to beat, and once with a rival that is as good as its own best cut. */
static void check_bounds(const sw_loss *loss, uint32_t n, const double *weights, uint32_t least, totals *sums)
{
    static sw_bounder bounder;
    bench own;
    open_bench(&own, loss, n, weights);
    const sw_node_rows *node = &own.node;
    if (node->loss > 0 && node->loss < INFINITY && sw_sketch_node(node, least, n % 2 ? 1 : 20, &own.sketch)) {
        CHECK(own.rules.ops->scan(node, entries, &own.space) == SW_OK);
        for (uint32_t k = 1; k < n; k++) score[k] = own.space.left[k] + own.space.right[k];
        double best = own.rules.kernels->least_score(entries, least, n - least, score);
        for (int has_rival = 0; has_rival < 2; has_rival++) {
            sw_bounds bounds = SW_NO_CUTS;
            sw_open_bounds(&bounder, sw_choose_bound_kernels(own.rules.has_vectors), &own.sketch,
                           has_rival ? best : INFINITY);
            sw_bound_listing(&bounder, entries, &bounds);
            sw_close_bounds(&bounder);
            double reached = check_reach(&bounds, node, least, best);
            double width = (bounds.ceiling - fmin(bounds.floor[0], bounds.floor[1])) / node->loss;
            if (has_rival && isfinite(width))
                *sums = (totals){sums->width + width, sums->reached + reached, sums->count + 1};
        }
    }
    sw_free(own.block.base);
}

/* Small counts are most of the rows, and so must be knots. A long tail must not draw the knots away from them. */
static void check_counts(void)
{
    bench own;
    for (uint32_t i = 0; i < MOST; i++) y[i] = floor(pow(-log(1 - (i + 0.5) / MOST), 2));
    open_bench(&own, &(sw_loss){SW_CRPS, SW_AUTO, 1, 0, NULL}, MOST, NULL);
    CHECK(sw_sketch_node(&own.node, 2, 1, &own.sketch));
    CHECK(own.sketch.remainder < 0.015 * MOST);
    sw_free(own.block.base);
}

/* Mostly small nodes, and the sizes on both sides of each switch. */
static uint32_t draw_size(uint64_t seed, uint32_t kind)
{
    static const uint32_t switches[] = {SW_LINEAR_BATCH_ROWS, SW_BATCH_ROWS, SW_PROJECTED_ROWS, 2 * SW_PROJECTED_ROWS};
    if (kind == 0) return switches[sw_below(seed, 10, COUNT(switches))] + sw_below(seed, 9, 3);
    return 28 + sw_below(seed, 9, kind == 1 ? MOST - 28 : kind < 6 ? 600 : 100);
}

int main(void)
{
    totals sums[2] = {{0, 0, 0}, {0, 0, 0}};
    for (uint64_t seed = 0; seed < CASES; seed++) {
        uint32_t pick[9];
        for (uint32_t k = 0; k < COUNT(pick); k++) pick[k] = sw_below(~seed, k, 12);
        uint32_t n = draw_size(~seed, pick[0]), linear = pick[1] % 2;
        int left_out = pick[2] % 2, weighted = pick[3] % 2;
        draw(seed, n, pick[4] % 4, pick[5] % 3 * 5.0, pick[6] % 3 * 3.0, pick[7] % 3 ? 1e6 : pick[7] ? 2 : 40);
        for (int algorithm = SW_AUTO; algorithm <= SW_PORTABLE; algorithm++) {
            sw_loss loss = {linear ? SW_SQUARED_ERROR : SW_CRPS, (sw_algorithm)algorithm, left_out, 0, NULL};
            check_bounds(&loss, n, weighted ? w : NULL, 1 + (left_out && !weighted) + pick[8] / 4 * 6, sums + linear);
        }
    }
    for (int linear = 0; linear < 2; linear++) {
        double width = sums[linear].width / sums[linear].count, reached = sums[linear].reached / sums[linear].count;
        printf("ok: %u bounded, mean width %.4f, %.2f of the cuts within reach\n", sums[linear].count, width, reached);
        CHECK(width < (linear ? 0.002 : 0.012) && reached < 0.45);
    }
    CHECK(sums[0].count > 0.9 * CASES && sums[1].count > (sw_has_vector_code() ? 0.65 : 0.45) * CASES);
    check_counts();
    return 0;
}
