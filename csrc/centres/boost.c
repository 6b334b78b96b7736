/* Gradient boosting with the one grower. */
#include "../base/common.h"

enum { STREAM_ROWS, STREAM_GROWTH };

typedef enum { IDENTITY, LOGARITHM } link_kind;

/* Newton's step on a logarithm is never below -1, but overshoots without limit where few events were expected. */
#define LONGEST_STEP 3.0

typedef struct {
    uint32_t *rows, *rest, *leaf_of, *routed;
    double *y, *w;
} scratch;

typedef struct {
    double weight, sum, low, high;
} node_totals;

/* The residuals of the drawn units; of all of them if none was drawn. A rate's residual is relative to its prediction,
 * and weighs as much as the events that were expected. */
static sw_sample draw(const sw_booster *booster, link_kind link, uint64_t seed, const double *predicted,
                      const scratch *space)
{
    const sw_sample *kept = &booster->kept;
    uint32_t n = 0;
    for (double share = booster->share; n == 0; share = 1) {
        for (uint32_t i = 0; i < kept->n; i++) {
            space->rows[n] = kept->rows[i];
            space->y[n] = link == IDENTITY ? kept->y[i] - predicted[kept->rows[i]] : kept->y[i];
            space->w[n] = sw_weight(kept->w, i);
            n += sw_uniform(seed, booster->units[i]) < share;
        }
    }
    for (uint32_t k = 0; link == LOGARITHM && k < n; k++) {
        double rate = exp(predicted[space->rows[k]]);
        space->y[k] = space->y[k] / rate - 1;
        space->w[k] *= rate;
    }
    return (sw_sample){n, space->rows, space->y, kept->w || link == LOGARITHM ? space->w : NULL};
}

static double bounded_mean(const node_totals *node, double low, double high)
{
    return fmin(fmax(node->sum / node->weight, low), high);
}

/* Replaces each node's gain by its value. Under a split on a feature with a sign, the middle of the children's means
 * bounds one side from above and the other from below, all the way down, so the tree is monotone. A split
 * adds to its feature's `gains` unless that leaves its children one value. */
static sw_status set_values(const sw_booster *booster, const sw_sample *sample, const uint32_t *leaf_of, double most,
                            sw_grown *tree, double *gains)
{
    node_totals *totals = sw_alloc(tree->n_nodes * sizeof *totals);
    if (!totals) return SW_NO_MEMORY;
    for (uint32_t node = 0; node < tree->n_nodes; node++) totals[node] = (node_totals){0, 0, -INFINITY, most};
    for (uint32_t i = 0; i < sample->n; i++) {
        totals[leaf_of[sample->rows[i]]].weight += sw_weight(sample->w, i);
        totals[leaf_of[sample->rows[i]]].sum += sw_weight(sample->w, i) * sample->y[i];
    }
    for (uint32_t node = tree->n_nodes; node--;) {
        uint32_t child = tree->nodes[node].child;
        if (child == node) continue;
        totals[node].weight = totals[child].weight + totals[child + 1].weight;
        totals[node].sum = totals[child].sum + totals[child + 1].sum;
    }
    for (uint32_t node = 0; node < tree->n_nodes; node++) {
        const sw_node *split = tree->nodes + node;
        double low = totals[node].low, high = totals[node].high, gain = tree->gains[node];
        tree->gains[node] = booster->rate * bounded_mean(totals + node, low, high);
        if (split->child == node) continue;
        node_totals *left = totals + split->child, *right = left + 1;
        left->low = right->low = low;
        left->high = right->high = high;
        int sign = booster->signs && split->threshold < DBL_MAX ? booster->signs[split->test & SW_FEATURE_MASK] : 0;
        double middle = bounded_mean(left, low, high) / 2 + bounded_mean(right, low, high) / 2;
        if (sign > 0) left->high = right->low = middle;
        if (sign < 0) left->low = right->high = middle;
        if (bounded_mean(left, left->low, left->high) != bounded_mean(right, right->low, right->high))
            gains[split->test & SW_FEATURE_MASK] += gain;
    }
    sw_free(totals);
    return SW_OK;
}

/* Growth gave the drawn rows their leaves. The others are routed. */
static void add_tree(const sw_booster *booster, const sw_grown *grown, const scratch *space, double *predicted)
{
    const sw_table *table = booster->table;
    uint32_t n_rest = 0;
    for (uint32_t row = 0; row < table->n_rows; row++) {
        space->rest[n_rest] = row;
        n_rest += space->leaf_of[row] == SW_NONE;
    }
    sw_tree tree = {
        .n_nodes = grown->n_nodes, .n_labels = grown->n_labels, .nodes = grown->nodes, .labels = grown->labels};
    sw_rows rest = {table->x, 1, table->n_rows, n_rest, space->rest, booster->complete};
    sw_route(&tree, 1, &rest, space->routed);
    for (uint32_t k = 0; k < n_rest; k++) space->leaf_of[space->rest[k]] = space->routed[k];
    for (uint32_t row = 0; row < table->n_rows; row++) predicted[row] += grown->gains[space->leaf_of[row]];
}

static double squared_error(const sw_sample *held, const double *predicted)
{
    double sum = 0;
    for (uint32_t i = 0; i < held->n; i++) {
        double error = held->y[i] - predicted[held->rows[i]];
        sum += sw_weight(held->w, i) * error * error;
    }
    return sum;
}

static double deviance(const sw_sample *held, const double *predicted)
{
    double sum = 0;
    for (uint32_t i = 0; i < held->n; i++) {
        double y = held->y[i], logarithm = predicted[held->rows[i]];
        sum += sw_weight(held->w, i) * ((y > 0 ? y * (log(y) - logarithm) : 0) - y + exp(logarithm));
    }
    return 2 * sum;
}

static sw_status boost(const sw_booster *booster, link_kind link, uint32_t first, uint32_t n, const sw_host *host,
                       double *predicted, double *gains, double *errors, sw_grown *trees)
{
    size_t n_rows = booster->table->n_rows;
    sw_block block = {NULL, 0};
    scratch space;
    memset(trees, 0, n * sizeof *trees);
    if (!booster->kept.n || booster->kept.n > n_rows || !booster->n_options) return SW_INVALID;
    for (;;) {
        uint32_t **words[] = {&space.rows, &space.rest, &space.leaf_of, &space.routed};
        for (size_t i = 0; i < sizeof words / sizeof *words; i++) *words[i] = sw_take(&block, n_rows, sizeof(uint32_t));
        space.y = sw_take(&block, n_rows, sizeof(double));
        space.w = sw_take(&block, n_rows, sizeof(double));
        if (block.base) break;
        if (!sw_block_open(&block)) return SW_NO_MEMORY;
    }
    sw_status status = SW_OK;
    for (uint32_t k = 0; k < n; k++) {
        uint64_t stream = sw_word(booster->seed, first + k);
        const sw_options *options = booster->rotation + (first + k) % booster->n_options;
        sw_sample sample = draw(booster, link, sw_word(stream, STREAM_ROWS), predicted, &space);
        sw_grown *tree = trees + k;
        memset(space.leaf_of, 0xff, n_rows * sizeof *space.leaf_of);
        status = sw_grow_with(booster->table, &sample, options, &(sw_manner){.in_ensemble = 1},
                              sw_word(stream, STREAM_GROWTH), host, tree, space.leaf_of);
        if (status != SW_OK) break;
        status = set_values(booster, &sample, space.leaf_of, link == IDENTITY ? INFINITY : LONGEST_STEP, tree, gains);
        if (status != SW_OK) break;
        add_tree(booster, tree, &space, predicted);
        errors[k] = link == IDENTITY ? squared_error(&booster->held, predicted) : deviance(&booster->held, predicted);
    }
    sw_free(block.base);
    return status;
}

sw_status sw_boost(const sw_booster *booster, uint32_t first, uint32_t n, const sw_host *host, double *predicted,
                   double *gains, double *errors, sw_grown *trees)
{
    return boost(booster, IDENTITY, first, n, host, predicted, gains, errors, trees);
}

sw_status sw_boost_rates(const sw_booster *booster, uint32_t first, uint32_t n, const sw_host *host, double *predicted,
                         double *gains, double *errors, sw_grown *trees)
{
    return boost(booster, LOGARITHM, first, n, host, predicted, gains, errors, trees);
}
