/* Filling a partition's leaves. Members lie leaf by leaf from left to right, so every node's rows are one range. */
#include "parts.h"

static int is_leaf(const sw_tree *tree, uint32_t node) { return tree->nodes[node].child == node; }

/* Leaves each span's `stop` at its size and its `start` at its place. */
static sw_status place_spans(const sw_tree *tree, uint32_t n, const uint32_t *leaf_of, const uint8_t *counts)
{
    sw_span *spans = tree->spans;
    uint64_t total = 0;
    for (uint32_t node = 0; node < tree->n_nodes; node++) spans[node] = (sw_span){0, 0, 0};
    for (uint32_t rank = 0; rank < n; rank++) {
        if (leaf_of[rank] >= tree->n_nodes) return SW_INVALID;
        spans[leaf_of[rank]].stop += counts[rank];
        total += counts[rank];
    }
    if (total == 0 || total > SW_MAX_ROWS) return SW_INVALID;
    for (uint32_t node = tree->n_nodes; node--;) {
        uint32_t child = tree->nodes[node].child;
        if (child == node) continue;
        if (spans[node].stop) return SW_INVALID;
        spans[node].stop = spans[child].stop + spans[child + 1].stop;
    }
    for (uint32_t node = 0; node < tree->n_nodes; node++) {
        uint32_t child = tree->nodes[node].child;
        if (child == node) continue;
        spans[child].start = spans[node].start;
        spans[child + 1].start = spans[node].start + spans[child].stop;
    }
    return SW_OK;
}

/* Whether a row was drawn cannot be foreseen, so the drawn ones of a block are first picked out with no branch. */
static void list_members(const sw_tree *tree, uint32_t n, const uint32_t *leaf_of, const uint8_t *counts)
{
    enum { BLOCK = 256 };
    for (uint32_t first = 0; first < n; first += BLOCK) {
        uint32_t drawn[BLOCK], n_drawn = 0;
        for (uint32_t rank = first; rank < sw_min(first + BLOCK, n); rank++) {
            drawn[n_drawn] = rank;
            n_drawn += counts[rank] > 0;
        }
        for (const uint32_t *rank = drawn; rank < drawn + n_drawn; rank++) {
            sw_span *span = tree->spans + leaf_of[*rank];
            for (uint32_t copy = 0; copy < counts[*rank]; copy++) tree->members[span->stop++] = *rank;
        }
    }
}

static void total_leaf(const sw_tree *tree, const sw_targets *targets, uint32_t node)
{
    sw_span *span = tree->spans + node;
    sw_sum weight = {0, 0};
    double first = targets->y[tree->members[span->start]], sum = 0;
    for (uint32_t i = span->start; i < span->stop; i++) {
        uint32_t rank = tree->members[i];
        sum += sw_weight(targets->w, rank) * (targets->y[rank] - first);
        if (targets->w) tree->cumulative[i] = sw_accumulate(&weight, targets->w[rank]);
    }
    span->weight = targets->w ? weight.value : span->stop - span->start;
    tree->means[node] = first + sum / span->weight;
}

static void total_split(const sw_tree *tree, uint32_t node)
{
    uint32_t child = tree->nodes[node].child;
    double left = tree->spans[child].weight, right = tree->spans[child + 1].weight;
    double from = tree->means[left > 0 ? child : child + 1];
    tree->spans[node].weight = left + right;
    tree->means[node] = right > 0 ? from + (tree->means[child + 1] - from) * (right / (left + right)) : from;
}

sw_status sw_fill(const sw_tree *tree, const sw_targets *targets, const uint32_t *leaf_of, const uint8_t *counts)
{
    sw_span *spans = tree->spans;
    sw_status status = place_spans(tree, targets->n, leaf_of, counts);
    if (status != SW_OK) return status;
    for (uint32_t node = 0; node < tree->n_nodes; node++)
        spans[node].stop = spans[node].start + (is_leaf(tree, node) ? 0 : spans[node].stop);
    list_members(tree, targets->n, leaf_of, counts);

    for (uint32_t node = tree->n_nodes; node--;) {
        tree->ascending[node] = is_leaf(tree, node) && spans[node].stop > spans[node].start;
        if (tree->ascending[node])
            total_leaf(tree, targets, node);
        else if (spans[node].stop > spans[node].start)
            total_split(tree, node);
    }
    for (uint32_t node = 0; node < tree->n_nodes; node++) {
        for (uint32_t child = tree->nodes[node].child, side = 0; child != node && side < 2; side++) {
            if (spans[child + side].stop > spans[child + side].start) continue;
            spans[child + side] = spans[node];
            tree->means[child + side] = tree->means[node];
        }
    }
    return SW_OK;
}

sw_status sw_fill_lists(const sw_tree *tree, const sw_targets *targets, const uint32_t *sizes)
{
    uint64_t total = 0;
    for (uint32_t node = 0; node < tree->n_nodes; node++) total += sizes[node];
    if (total >= SW_NONE) return SW_INVALID;
    for (uint32_t node = 0, start = 0; node < tree->n_nodes; start += sizes[node++]) {
        tree->ascending[node] = sizes[node] > 0;
        if (!sizes[node]) {
            tree->spans[node] = (sw_span){0, (uint32_t)total, 0};
            tree->means[node] = 0;
            continue;
        }
        tree->spans[node] = (sw_span){start, start + sizes[node], 0};
        for (uint32_t i = start; i < start + sizes[node]; i++)
            if (tree->members[i] >= targets->n || (i > start && tree->members[i] < tree->members[i - 1]))
                return SW_INVALID;
        total_leaf(tree, targets, node);
    }
    return SW_OK;
}

void sw_tally_lists(const sw_tree *tree, uint32_t n_ranks, const uint32_t *sizes, float *tallies)
{
    for (size_t node = 0, start = 0; node < tree->n_nodes; start += sizes[node++])
        for (size_t i = start; sw_is_tallied(sizes[node], n_ranks) && i < start + sizes[node]; i++)
            tallies[SW_TALLY_ROOM * start + tree->members[i]]++;
}
