/* Sending rows down trees, and checking that a tree is safe for it. */
#include "../base/sides.h"

enum { BLOCK = 1024, GROUP = 8, STEPS = 4 };

static int labels_are_valid(const sw_tree *tree, double offset)
{
    if (!(offset >= 0 && offset < (double)tree->n_labels) || offset != floor(offset)) return 0;
    const uint32_t *labels = tree->labels + (size_t)offset;
    if (labels[0] >= tree->n_labels - (size_t)offset) return 0;
    for (uint32_t k = 1; k <= labels[0]; k++)
        if (labels[k] >= SW_MAX_ROWS || (k > 1 && labels[k] <= labels[k - 1])) return 0;
    return 1;
}

static int split_is_valid(const sw_tree *tree, uint32_t index, uint32_t n_features)
{
    const sw_node *node = tree->nodes + index;
    if (node->child < index || node->child % 2 == 0 || node->child >= tree->n_nodes - 1) return 0;
    if ((node->test & ~(uint32_t)(SW_CATEGORICAL | SW_MISSING_RIGHT | SW_UNSEEN_APART)) >= n_features) return 0;
    return node->test & SW_CATEGORICAL ? labels_are_valid(tree, node->threshold) : isfinite(node->threshold);
}

sw_status sw_check_tree(const sw_tree *tree, uint32_t n_features)
{
    if (tree->n_nodes % 2 == 0 || n_features < 1 || n_features > SW_MAX_FEATURES) return SW_INVALID;
    uint8_t *claimed = sw_alloc_zeroed(tree->n_nodes / 2); /* per pair of children */
    uint32_t splits = 0;
    int valid = 1;
    if (!claimed) return SW_NO_MEMORY;
    for (uint32_t i = 0; valid && i < tree->n_nodes; i++) {
        const sw_node *node = tree->nodes + i;
        splits += node->child != i;
        if (node->child == i)
            valid = node->test == 0 && node->threshold == INFINITY;
        else
            valid = split_is_valid(tree, i, n_features) && !claimed[node->child / 2]++;
    }
    sw_free(claimed);
    return valid && splits == tree->n_nodes / 2 ? SW_OK : SW_INVALID;
}

SW_INLINE uint32_t descend(const sw_tree *tree, const sw_node *node, const double *row, size_t feature_step, int plain)
{
    double x = row[(node->test & SW_FEATURE_MASK) * feature_step];
    if (plain) return node->child + (x > node->threshold);
    return node->child + sw_goes_right(tree, node, x);
}

/* Moves a group of rows a few steps down. Their steps are independent, so the processor overlaps the memory reads,
 * and no branch depends on the data. */
SW_INLINE void advance(const sw_tree *tree, const double *const *rows, size_t feature_step, const uint16_t *group,
                       size_t size, uint32_t *at, int plain)
{
    const sw_node *nodes = tree->nodes;
    const double *row[GROUP];
    size_t node[GROUP];
    for (size_t i = 0; i < size; i++) {
        row[i] = rows[group[i]];
        node[i] = at[group[i]];
    }
    for (int step = 0; step < STEPS; step++)
        for (size_t i = 0; i < size; i++) node[i] = descend(tree, nodes + node[i], row[i], feature_step, plain);
    for (size_t i = 0; i < size; i++) at[group[i]] = (uint32_t)node[i];
}

/* Sweeps over the unfinished rows of a block until there are none. */
SW_INLINE void walk(const sw_tree *tree, const double *const *rows, size_t feature_step, uint32_t count, uint32_t *at,
                    int plain)
{
    uint16_t active[BLOCK];
    for (uint32_t k = 0; k < count; k++) {
        at[k] = 0;
        active[k] = (uint16_t)k;
    }
    for (size_t remaining = count, kept, i; remaining; remaining = kept) {
        for (i = 0; i + GROUP <= remaining; i += GROUP) advance(tree, rows, feature_step, active + i, GROUP, at, plain);
        for (; i < remaining; i++) advance(tree, rows, feature_step, active + i, 1, at, plain);
        for (i = kept = 0; i < remaining; i++) {
            uint16_t k = active[i];
            active[kept] = k;
            kept += tree->nodes[at[k]].child != at[k];
        }
    }
}

/* Writes each row's leaves or, if that is NULL, adds their means to its sum. */
static void visit(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, uint32_t *leaves, double *sums)
{
    const double *row[BLOCK];
    uint32_t at[BLOCK];
    for (size_t first = 0; first < rows->n; first += BLOCK) {
        uint32_t count = rows->n - first < BLOCK ? (uint32_t)(rows->n - first) : BLOCK;
        for (uint32_t k = 0; k < count; k++)
            row[k] = rows->x + (rows->rows ? rows->rows[first + k] : first + k) * rows->row_step;
        for (uint32_t t = 0; t < n_trees; t++) {
            if (rows->complete && !trees[t].n_labels && rows->feature_step == 1)
                walk(trees + t, row, 1, count, at, 1);
            else if (rows->complete && !trees[t].n_labels)
                walk(trees + t, row, rows->feature_step, count, at, 1);
            else
                walk(trees + t, row, rows->feature_step, count, at, 0);
            if (leaves)
                for (uint32_t k = 0; k < count; k++) leaves[(first + k) * n_trees + t] = at[k];
            else
                for (uint32_t k = 0; k < count; k++) sums[first + k] += trees[t].means[at[k]];
        }
    }
}

void sw_route(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, uint32_t *leaves)
{
    visit(trees, n_trees, rows, leaves, NULL);
}

void sw_add_trees(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, double *out)
{
    visit(trees, n_trees, rows, NULL, out);
}

sw_status sw_unpack(const sw_packed *packed, uint32_t n_features, sw_tree *out)
{
    int64_t node = 0, label = 0;
    for (uint32_t t = 0; t < packed->n_trees; t++) {
        out[t] = (sw_tree){.n_nodes = (uint32_t)(packed->node_ends[t] - node),
                           .n_labels = (size_t)(packed->label_ends[t] - label),
                           .nodes = packed->nodes + node,
                           .labels = packed->labels + label,
                           .means = packed->values + node};
        sw_status status = sw_check_tree(out + t, n_features);
        if (status != SW_OK) return status;
        node = packed->node_ends[t];
        label = packed->label_ends[t];
    }
    return SW_OK;
}
