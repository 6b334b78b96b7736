/* CRPS: G / W, where G sums w_i w_j |y_i - y_j| over pairs.
 *
 * A row joining a side adds w times its distance to the rows already there. Its distance to the earlier rows
 * needs a pass; that to the later ones is its distance to the whole node, known beforehand, less the first.
 */
#include "scan.h"

enum { DIRECT_LIMIT = 96 };

/* Subtracting from a distance loses 2^-53 of it; this keeps that loss far below the score tolerance. */
#define ONE_PASS_LIMIT 1e4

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

static void prepare(sw_node_rows *node, const double *raw)
{
    const double *y = node->y, *w = node->w;
    double *distance = node->distance, weight = 0, running = 0, pairs = 0;
    uint32_t n = node->n;
    sw_centre_on_median(node, raw);
    distance[0] = 0;
    for (uint32_t i = 1; i < n; i++) {
        weight += sw_weight(w, i - 1);
        distance[i] = running += weight * (y[i] - y[i - 1]);
        pairs += sw_weight(w, i) * running;
    }
    weight = running = 0;
    for (uint32_t i = n - 1; i > 0; i--) {
        weight += sw_weight(w, i);
        distance[i - 1] += running += weight * (y[i] - y[i - 1]);
    }
    node->plain = pairs / node->weight;
    node->loss = sw_inflate(node->plain, node->weight, node->rules->loss.leave_one_out);
    node->one_pass =
        node->rules->loss.algorithm != SW_TEXTBOOK && distance[0] + distance[n - 1] <= ONE_PASS_LIMIT * node->plain;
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

/* out[i] is the weighted distance from entry i to the entries before it. */
static void earlier_distances(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    uint32_t n = node->n;
    double *w = node->w ? space->w : NULL;
    for (uint32_t i = 0; i < n; i++) space->y[i] = node->y[sw_position(entries[i])];
    if (w)
        for (uint32_t i = 0; i < n; i++) w[i] = node->w[sw_position(entries[i])];
    if (node->rules->loss.algorithm == SW_TEXTBOOK) {
        distances_textbook(entries, w, n, space, out);
    } else if (n <= DIRECT_LIMIT) {
        node->rules->kernels->distances_direct(space->y, w, n, out);
    } else {
        sw_wide_tree tree = {0, {0}, 0, space->cells[0], space->cells[1]};
        for (uint32_t groups = n; groups > 1; tree.slots += 8 * (size_t)groups) {
            groups = (groups + 7) / 8;
            tree.start[tree.height++] = tree.slots;
        }
        node->rules->kernels->distances_wide(entries, space->y, w, n, &tree, out);
    }
}

SW_INLINE void sum_sides(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, const double *w,
                         int one_pass)
{
    const double *inverse = node->rules->inverse, *inflation = node->rules->inflation;
    const double *earlier = space->a, *later = space->b, *distance = node->distance;
    double *restrict left = space->left, *restrict right = space->right;
    double left_pairs = 0, right_pairs = 0, left_weight = 0, right_weight = 0;
    int leave_one_out = node->rules->loss.leave_one_out;
    for (size_t i = 0, j = node->n; j--; i++) {
        double to_later = one_pass ? distance[sw_position(entries[j])] - earlier[j] : later[i];
        left_pairs += sw_weight(w, i) * earlier[i];
        right_pairs += sw_weight(w, j) * to_later;
        if (w) {
            left_weight += w[i];
            right_weight += w[j];
            left[i + 1] = sw_inflate(left_pairs / left_weight, left_weight, leave_one_out);
            right[j] = sw_inflate(right_pairs / right_weight, right_weight, leave_one_out);
        } else {
            double factor = inverse[i + 1] * inflation[i + 1];
            left[i + 1] = left_pairs * factor;
            right[j] = right_pairs * factor;
        }
    }
}

static sw_status scan(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space)
{
    if (!node->one_pass) earlier_distances(node, sw_reverse(entries, node->n, space), space, space->b);
    earlier_distances(node, entries, space, space->a);
    if (node->one_pass && !node->w)
        sum_sides(node, entries, space, NULL, 1);
    else
        sum_sides(node, entries, space, node->w ? space->w : NULL, node->one_pass);
    return SW_OK;
}

const sw_criterion_ops sw_crps = {loss, prepare, scan, NULL};
