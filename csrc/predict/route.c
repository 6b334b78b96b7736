/* Sending rows down trees, and checking that a tree is safe for it. */
#include "../base/sides.h"

enum { MOST_ROWS = 16384, BLOCK = 512, GROUP = 16, STEPS = 6, FEW_ROWS = 2 * GROUP };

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

/* Up to BLOCK walks: of many rows down one tree, or, `by_tree`, of one row down many trees. */
typedef struct {
    const sw_tree *trees;
    const double *const *rows;
    size_t feature_step;
    int by_tree;
    int plain; /* whether there are no labels and no gaps */
} walks;

/* Moves a group of walks a few steps down. Their steps are independent, so the processor overlaps the memory reads,
 * and no branch depends on the data. */
SW_INLINE void advance(walks all, const uint16_t *group, size_t size, uint32_t *at)
{
    const sw_tree *tree[GROUP];
    const sw_node *nodes[GROUP];
    const double *row[GROUP];
    size_t node[GROUP];
    for (size_t i = 0; i < size; i++) {
        tree[i] = all.trees + (all.by_tree ? group[i] : 0);
        nodes[i] = tree[i]->nodes;
        row[i] = all.rows[all.by_tree ? 0 : group[i]];
        node[i] = at[group[i]];
    }
    for (int step = 0; step < STEPS; step++)
        for (size_t i = 0; i < size; i++)
            node[i] = descend(tree[i], nodes[i] + node[i], row[i], all.feature_step, all.plain);
    for (size_t i = 0; i < size; i++) at[group[i]] = (uint32_t)node[i];
}

/* Sweeps over the unfinished walks until there are none. */
SW_INLINE void walk(walks all, uint32_t count, uint32_t *at)
{
    uint16_t active[BLOCK];
    for (uint32_t k = 0; k < count; k++) {
        at[k] = 0;
        active[k] = (uint16_t)k;
    }
    for (size_t remaining = count, kept, i; remaining; remaining = kept) {
        for (i = 0; i + GROUP <= remaining; i += GROUP) advance(all, active + i, GROUP, at);
        for (; i < remaining; i++) advance(all, active + i, 1, at);
        for (i = kept = 0; i < remaining; i++) {
            uint16_t k = active[i];
            active[kept] = k;
            kept += all.trees[all.by_tree ? k : 0].nodes[at[k]].child != at[k];
        }
    }
}

/* What is wanted of each row: its leaves or, if that is NULL, the sum of their means. */
typedef struct {
    const sw_tree *trees;
    uint32_t n_trees;
    const sw_rows *rows;
    uint32_t *leaves;
    double *sums;
} errand;

static const double *row_at(const sw_rows *rows, size_t k)
{
    return rows->x + (rows->rows ? rows->rows[k] : k) * rows->row_step;
}

/* Memory gives a whole tree in order sooner than much of it at random. A walk is some 16 steps, and so reads about as
 * many lines of the cache, but the walks share their first half. */
SW_INLINE void fetch(const sw_tree *tree, uint32_t n_walks)
{
    enum { NODES_PER_LINE = 4, OWN_LINES_PER_WALK = 8 };
    if (tree->n_nodes / NODES_PER_LINE > n_walks * OWN_LINES_PER_WALK) return;
    for (uint32_t i = 0; i < tree->n_nodes; i += NODES_PER_LINE) SW_PREFETCH(tree->nodes + i);
}

/* Each call of `walk` is compiled for its own constants. */
static void visit_block(const errand *job, size_t t, size_t first, uint32_t count)
{
    const sw_rows *rows = job->rows;
    const sw_tree *tree = job->trees + t;
    const double *row[BLOCK];
    uint32_t at[BLOCK];
    for (uint32_t k = 0; k < count; k++) row[k] = row_at(rows, first + k);
    if (!rows->complete || tree->n_labels)
        walk((walks){tree, row, rows->feature_step, .by_tree = 0, .plain = 0}, count, at);
    else if (rows->feature_step == 1)
        walk((walks){tree, row, 1, .by_tree = 0, .plain = 1}, count, at);
    else
        walk((walks){tree, row, rows->feature_step, .by_tree = 0, .plain = 1}, count, at);
    for (uint32_t k = 0; job->leaves && k < count; k++) job->leaves[(first + k) * job->n_trees + t] = at[k];
    for (uint32_t k = 0; job->sums && k < count; k++) job->sums[first + k] += tree->means[at[k]];
}

/* A tree is fetched once for many rows, which go down it in blocks that the nearest cache holds. */
static void visit_rows(const errand *job, size_t first, uint32_t count)
{
    for (size_t t = 0; t < job->n_trees; t++) {
        fetch(job->trees + t, count);
        for (uint32_t done = 0; done < count; done += BLOCK)
            visit_block(job, t, first + done, sw_min(count - done, BLOCK));
    }
}

static void visit_row(const errand *job, size_t k)
{
    const double *row = row_at(job->rows, k);
    uint32_t at[BLOCK];
    for (uint32_t first = 0; first < job->n_trees; first += BLOCK) {
        const sw_tree *trees = job->trees + first;
        uint32_t count = sw_min(job->n_trees - first, BLOCK);
        int plain = job->rows->complete;
        for (uint32_t t = 0; t < count; t++) plain = plain && !trees[t].n_labels;
        if (plain)
            walk((walks){trees, &row, job->rows->feature_step, .by_tree = 1, .plain = 1}, count, at);
        else
            walk((walks){trees, &row, job->rows->feature_step, .by_tree = 1, .plain = 0}, count, at);
        if (job->leaves) memcpy(job->leaves + k * job->n_trees + first, at, count * sizeof *at);
        for (uint32_t t = 0; job->sums && t < count; t++) job->sums[k] += trees[t].means[at[t]];
    }
}

/* Rows that are too few to fill some groups take many trees at once instead. */
static void visit(const errand *job)
{
    size_t first = 0, n = job->rows->n;
    for (uint32_t count; n - first >= FEW_ROWS; first += count) {
        count = n - first < MOST_ROWS ? (uint32_t)(n - first) : MOST_ROWS;
        visit_rows(job, first, count);
    }
    for (; first < n; first++) visit_row(job, first);
}

void sw_route(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, uint32_t *leaves)
{
    visit(&(errand){trees, n_trees, rows, leaves, NULL});
}

void sw_add_trees(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, double *out)
{
    visit(&(errand){trees, n_trees, rows, NULL, out});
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
