/* Squared error: sum of w y^2, less (sum of w y)^2 / W. Rows need not be in y order. */
#include "scan.h"

/* The mean, measured from y[0] so that equal values give exactly zero. */
static double mean_offset(const double *y, const double *w, uint32_t n, double weight)
{
    double sum = 0;
    for (uint32_t i = 0; i < n; i++) sum += sw_weight(w, i) * (y[i] - y[0]);
    return sum / weight;
}

static double loss(const sw_loss *settings, const double *y, const double *w, uint32_t n)
{
    double weight = sw_total_weight(w, n), offset = mean_offset(y, w, n, weight), squares = 0;
    for (uint32_t i = 0; i < n; i++) {
        double error = y[i] - y[0] - offset;
        squares += sw_weight(w, i) * error * error;
    }
    return sw_inflate(squares, weight, settings->leave_one_out);
}

static void prepare(sw_node_rows *node, const double *y)
{
    double centre = y[0] + mean_offset(y, node->w, node->n, node->weight), sum = 0, squares = 0;
    for (uint32_t i = 0; i < node->n; i++) {
        double value = node->y[i] = y[i] - centre, term = sw_weight(node->w, i) * value;
        sum += term;
        squares += term * value;
    }
    node->sum = sum;
    node->squares = squares;
    node->plain = squares - sum * (sum / node->weight);
    node->loss = sw_inflate(node->plain, node->weight, node->rules->loss.leave_one_out);
}

SW_INLINE void scan_unit(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, int leave_one_out)
{
    const double *y = node->y, *inverse = node->rules->inverse, *inflation = node->rules->inflation;
    double *restrict left = space->left, *restrict right = space->right;
    double sum = 0, squares = 0, all_sum = node->sum, all_squares = node->squares;
    for (size_t n = node->n, k = 1; k <= n; k++) {
        double value = y[sw_position(entries[k - 1])];
        sum += value;
        squares += value * value;
        double rest = all_sum - sum;
        double before = squares - sum * sum * inverse[k], after = all_squares - squares - rest * rest * inverse[n - k];
        left[k] = leave_one_out ? before * inflation[k] : before;
        right[k] = leave_one_out ? after * inflation[n - k] : after;
    }
}

typedef struct {
    double weight, sum, squares;
} moments;

SW_INLINE double side_loss(const moments *side, int leave_one_out)
{
    return sw_inflate(side->squares - side->sum * (side->sum / side->weight), side->weight, leave_one_out);
}

SW_INLINE double add_row(moments *side, const sw_node_rows *node, sw_entry entry, int leave_one_out)
{
    double value = node->y[sw_position(entry)], weight = node->w[sw_position(entry)];
    side->weight += weight;
    side->sum += weight * value;
    side->squares += weight * value * value;
    return side_loss(side, leave_one_out);
}

/* Each side is summed from its own end: a light side cannot be had by subtracting from a heavy node. */
SW_INLINE void scan_weighted(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, int leave_one_out)
{
    moments before = {0, 0, 0}, after = {0, 0, 0};
    for (size_t n = node->n, i = 0; i < n; i++) {
        space->left[i + 1] = add_row(&before, node, entries[i], leave_one_out);
        space->right[n - 1 - i] = add_row(&after, node, entries[n - 1 - i], leave_one_out);
    }
}

static sw_status scan(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space)
{
    if (node->w)
        scan_weighted(node, entries, space, node->rules->loss.leave_one_out);
    else if (node->rules->loss.leave_one_out)
        scan_unit(node, entries, space, 1);
    else
        scan_unit(node, entries, space, 0);
    return SW_OK;
}

/* The sides are summed where they lie, with a factor of 0 or 1 in place of a branch. */
SW_INLINE double split_sides(const sw_node_rows *node, const double *x, double threshold, int missing_right,
                             const double *w, size_t *right)
{
    static const double factor[2] = {0, 1};
    moments sides[2] = {{0, 0, 0}, {0, 0, 0}};
    size_t count = 0;
    for (size_t i = 0; i < node->n; i++) {
        size_t beyond = missing_right ? !(x[i] <= threshold) : x[i] > threshold;
        count += beyond;
        for (size_t side = w ? 0 : 1; side < 2; side++) {
            double weight = factor[beyond == side] * sw_weight(w, i), term = weight * node->y[i];
            if (w) sides[side].weight += weight;
            sides[side].sum += term;
            sides[side].squares += term * node->y[i];
        }
    }
    *right = count;
    if (!w) {
        sides[1].weight = (double)count;
        sides[0] =
            (moments){node->weight - sides[1].weight, node->sum - sides[1].sum, node->squares - sides[1].squares};
    }
    return side_loss(sides, node->rules->loss.leave_one_out) + side_loss(sides + 1, node->rules->loss.leave_one_out);
}

static double split_loss(const sw_node_rows *node, const double *x, double threshold, int missing_right, size_t *right)
{
    if (node->w || !missing_right) return split_sides(node, x, threshold, missing_right, node->w, right);
    return split_sides(node, x, threshold, 1, NULL, right);
}

const sw_criterion_ops sw_squared_error = {loss, prepare, scan, split_loss};
