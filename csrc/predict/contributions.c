/* Exact Shapley values of one tree, for a row x against a background row b.
 *
 * Walk down with both rows. Where they part on a feature that is not yet assigned, follow each: x's way assigns the
 * feature to x, and b's way assigns it to b. A leaf that needs p features from x and q from b gives each of the p the
 * share (p - 1)! q! / (p + q)! of its value, and each of the q minus p! (q - 1)! / (p + q)!. Each fork collects these
 * sums from below it, so a pair of rows costs only the nodes that it visits.
 */
#include "../base/sides.h"

typedef enum { UNASSIGNED, FROM_X, FROM_B } owner;

/* What the leaves below give to each feature that is assigned to x, and take from each that is assigned to b. */
typedef struct {
    double given, taken;
} shares;

typedef struct {
    uint32_t feature, b_child;
    double weight; /* p! q! / (p + q + 1)! at the parting */
    shares x_way;
} parting;

typedef struct {
    const sw_tree *tree;
    const double *inverse; /* [k] = 1 / k, and [0] = 0 */
    uint8_t *owners;       /* per feature */
    parting *forks;
} walker;

/* Follows the rows for as long as there is one way. Returns a leaf, or a fork with x's child in `x_child`. */
SW_INLINE uint32_t follow(const walker *walk, uint32_t at, const double *x, const double *b, uint32_t *x_child)
{
    for (;;) {
        const sw_node *node = walk->tree->nodes + at;
        if (node->child == at) return at;
        uint32_t feature = node->test & SW_FEATURE_MASK, assigned = walk->owners[feature];
        uint32_t x_side = sw_goes_right(walk->tree, node, x[feature]),
                 b_side = sw_goes_right(walk->tree, node, b[feature]);
        *x_child = node->child + x_side;
        if ((x_side != b_side) & (assigned == UNASSIGNED)) return at;
        at = node->child + (assigned == FROM_B ? b_side : x_side);
    }
}

static void add_pair(const walker *walk, const double *x, const double *b, double *out)
{
    const double *inverse = walk->inverse;
    uint32_t at = 0, p = 0, q = 0, x_child = 0;
    double weight = 1; /* p! q! / (p + q)! */
    for (;;) {
        at = follow(walk, at, x, b, &x_child);
        const sw_node *node = walk->tree->nodes + at;
        if (node->child != at) {
            parting *made = walk->forks + p + q;
            *made = (parting){
                node->test & SW_FEATURE_MASK, 2 * node->child + 1 - x_child, weight * inverse[p + q + 1], {0, 0}};
            walk->owners[made->feature] = FROM_X;
            weight = made->weight * ++p;
            at = x_child;
            continue;
        }
        double value = weight * walk->tree->means[at];
        shares below = {value * inverse[p], value * inverse[q]};
        /* Close each fork whose two ways are both done. */
        for (; p + q > 0 && walk->owners[walk->forks[p + q - 1].feature] == FROM_B; q--) {
            const parting *done = walk->forks + p + q - 1;
            out[done->feature] += done->x_way.given - below.taken;
            below = (shares){done->x_way.given + below.given, done->x_way.taken + below.taken};
            walk->owners[done->feature] = UNASSIGNED;
        }
        if (p + q == 0) return;
        parting *open = walk->forks + p + q - 1;
        open->x_way = below;
        walk->owners[open->feature] = FROM_B;
        p--;
        weight = open->weight * ++q;
        at = open->b_child;
    }
}

sw_status sw_add_contributions(const sw_tree *tree, uint32_t n_features, const double *x, size_t n,
                               const double *background, size_t n_background, double *out)
{
    size_t most_forks = sw_min(n_features, tree->n_nodes / 2);
    double *inverse = sw_alloc((most_forks + 1) * sizeof *inverse);
    walker walk = {tree, inverse, sw_alloc_zeroed(n_features), sw_alloc(most_forks * sizeof(parting))};
    sw_status status = inverse && walk.owners && walk.forks ? SW_OK : SW_NO_MEMORY;
    if (status == SW_OK) {
        inverse[0] = 0;
        for (size_t k = 1; k <= most_forks; k++) inverse[k] = 1 / (double)k;
        for (size_t i = 0; i < n; i++)
            for (size_t j = 0; j < n_background; j++)
                add_pair(&walk, x + i * n_features, background + j * n_features, out + i * n_features);
    }
    sw_free(inverse);
    sw_free(walk.owners);
    sw_free(walk.forks);
    return status;
}
