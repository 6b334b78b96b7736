/* CRPS: G / W, where G sums w_i w_j |y_i - y_j| over pairs.
 *
 * A row joining a side adds w times its distance to the rows already there. The other side loses every pair
 * that the row was in, which is its distance to the whole node, known beforehand, less the first.
 */
#include "criterion.h"

enum { DIRECT_LIMIT = 128 }; /* rows, up to which pairs are summed one by one */

static double loss(const sw_loss *settings, const double *y, const double *w, uint32_t n)
{
    double pairs = 0, weight = n;
    if (w) {
        double distance = 0;
        weight = w[0];
        for (uint32_t i = 1; i < n; weight += w[i++]) {
            distance += weight * (y[i] - y[i - 1]);
            pairs += w[i] * distance;
        }
    } else {
        for (uint32_t i = 1; i < n; i++) pairs += (double)((int64_t)i * (n - i)) * (y[i] - y[i - 1]);
    }
    return sw_inflate(pairs / weight, weight, settings->leave_one_out);
}

/* Each row's distance to the rows below it and to those above. The two passes run together, from opposite ends. */
SW_INLINE double measure_distances(const double *y, const double *w, size_t n, double *restrict distance)
{
    double below = 0, above = 0, weight_below = 0, weight_above = 0, pairs = 0;
    memset(distance, 0, n * sizeof *distance);
    for (size_t i = 1, j = n - 1; i < n; i++, j--) {
        weight_below += sw_weight(w, i - 1);
        weight_above += sw_weight(w, j);
        distance[i] += below += weight_below * (y[i] - y[i - 1]);
        distance[j - 1] += above += weight_above * (y[j] - y[j - 1]);
        pairs += sw_weight(w, i) * below;
    }
    return pairs;
}

static void prepare(sw_node_rows *node, const double *raw)
{
    sw_centre_on_median(node, raw);
    double pairs = node->w ? measure_distances(node->y, node->w, node->n, node->distance)
                           : measure_distances(node->y, NULL, node->n, node->distance);
    node->pairs = pairs;
    node->plain = pairs / node->weight;
    node->loss = sw_inflate(node->plain, node->weight, node->rules->loss.leave_one_out);
}

static void distances_textbook(const sw_entry *entries, const double *w, uint32_t n, sw_scan_space *space, double *out)
{
    double *weights = space->cells[0], *sums = space->cells[1], total_weight = 0, total_sum = 0;
    memset(weights, 0, n * sizeof *weights);
    memset(sums, 0, n * sizeof *sums);
    for (uint32_t i = 0; i < n; i++) {
        uint32_t rank = sw_position(entries[i]);
        double y = space->y[i], weight = sw_weight(w, i);
        out[i] =
            y * (2 * sw_fenwick_prefix(weights, rank) - total_weight) + total_sum - 2 * sw_fenwick_prefix(sums, rank);
        sw_fenwick_add(weights, n, rank, weight);
        sw_fenwick_add(sums, n, rank, weight * y);
        total_weight += weight;
        total_sum += weight * y;
    }
}

/* out[i] is the weighted distance from entry i to the entries before it, for the first `count` of them. The method
 * is chosen by the `most` that there could be. */
static void earlier_distances(const sw_node_rows *node, const sw_entry *entries, uint32_t count, uint32_t most,
                              sw_scan_space *space, double *out)
{
    double *w = node->w ? space->w : NULL;
    for (uint32_t i = 0; i < count; i++) space->y[i] = node->y[sw_position(entries[i])];
    for (uint32_t i = 0; w && i < count; i++) w[i] = node->w[sw_position(entries[i])];
    if (node->rules->loss.algorithm == SW_TEXTBOOK) {
        distances_textbook(entries, w, count, space, out);
    } else if (most <= DIRECT_LIMIT) {
        node->rules->kernels->distances_direct(space->y, w, count, out);
    } else {
        sw_wide_tree tree = {0, {0}, 0, space->cells[0], space->cells[1]};
        for (uint32_t groups = node->n; groups > 1; tree.slots += 8 * (size_t)groups) {
            groups = (groups + 7) / 8;
            tree.start[tree.height++] = tree.slots;
        }
        node->rules->kernels->distances_wide(entries, space->y, w, count, &tree, out);
    }
}

/* out[k * step] is the loss of the first k entries. */
static void prefix_losses(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out,
                          ptrdiff_t step)
{
    const double *w = node->w ? space->w : NULL, *earlier = space->a;
    double pairs = 0, weight = 0;
    earlier_distances(node, entries, node->n, node->n, space, space->a);
    for (uint32_t i = 0; i < node->n; i++) {
        pairs += sw_weight(w, i) * earlier[i];
        weight += sw_weight(w, i);
        out[(i + 1) * step] = sw_inflate(pairs / weight, weight, node->rules->loss.leave_one_out);
    }
}

static sw_status scan(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space)
{
    prefix_losses(node, entries, space, space->left, 1);
    prefix_losses(node, sw_reverse(entries, node->n, space), space, space->right + node->n, -1);
    return SW_OK;
}

SW_INLINE void sum_sides(const sw_node_rows *node, const sw_entry *entries, uint32_t count, const double *earlier,
                         const double *w, double *restrict score, ptrdiff_t step)
{
    const double *inverse = node->rules->inverse, *inflation = node->rules->inflation, *distance = node->distance;
    double near = 0, lost = 0, weight = 0, all = node->pairs;
    int leave_one_out = node->rules->loss.leave_one_out;
    for (size_t i = 0, rest = node->n - 1; i < count; i++, rest--) {
        near += sw_weight(w, i) * earlier[i];
        lost += sw_weight(w, i) * distance[sw_position(entries[i])];
        double far = all - (lost - near);
        score += step;
        if (w) {
            weight += w[i];
            double other = node->weight - weight;
            *score = sw_inflate(near / weight, weight, leave_one_out) + sw_inflate(far / other, other, leave_one_out);
        } else {
            *score = near * (inverse[i + 1] * inflation[i + 1]) + far * (inverse[rest] * inflation[rest]);
        }
    }
}

static void scan_end(const sw_node_rows *node, const sw_entry *entries, size_t end, uint32_t count,
                     sw_scan_space *space, double *score)
{
    if (end) entries = sw_reverse(entries + node->n - count, count, space);
    earlier_distances(node, entries, count, node->n / 2, space, space->a);
    if (node->w)
        sum_sides(node, entries, count, space->a, space->w, score + end * node->n, end ? -1 : 1);
    else
        sum_sides(node, entries, count, space->a, NULL, score + end * node->n, end ? -1 : 1);
}

const sw_criterion_ops sw_crps = {NULL, loss, prepare, scan, scan_end, NULL};
