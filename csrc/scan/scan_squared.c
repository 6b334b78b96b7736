/* Squared error: sum of w y^2, less (sum of w y)^2 / W. Rows need not be in y order. */
#include "criterion.h"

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

/* The sums run in several strands, so that no addition waits for the one before. */
enum { STRANDS = 4 };

SW_INLINE void sum_moments(sw_node_rows *node, const double *y, const double *w, double centre)
{
    double sum[STRANDS] = {0}, squares[STRANDS] = {0}, *restrict centred = node->y;
    size_t n = node->n, i = 0;
    for (; i + STRANDS <= n; i += STRANDS) {
        for (size_t strand = 0; strand < STRANDS; strand++) {
            double value = centred[i + strand] = y[i + strand] - centre, term = sw_weight(w, i + strand) * value;
            sum[strand] += term;
            squares[strand] += term * value;
        }
    }
    node->sum = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    node->squares = (squares[0] + squares[1]) + (squares[2] + squares[3]);
    for (; i < n; i++) {
        double value = centred[i] = y[i] - centre, term = sw_weight(w, i) * value;
        node->sum += term;
        node->squares += term * value;
    }
}

SW_INLINE void centre_rows(sw_node_rows *node, const double *y, const double *w)
{
    /* The middle row is usually near enough to the mean for the sum of squares to lose no digits to it. */
    double centre = y[node->n / 2];
    sum_moments(node, y, w, centre);
    double mean = node->sum / node->weight;
    if (!(mean * node->sum <= node->squares * 0.75)) sum_moments(node, y, w, centre + mean);
}

static void prepare(sw_node_rows *node, const double *y)
{
    if (node->w)
        centre_rows(node, y, node->w);
    else
        centre_rows(node, y, NULL);
    node->plain = node->squares - node->sum * (node->sum / node->weight);
    node->loss = sw_inflate(node->plain, node->weight, node->rules->loss.leave_one_out);
}

typedef struct {
    double weight, sum, squares;
} moments;

SW_INLINE double side_loss(const moments *side, int leave_one_out)
{
    return sw_inflate(side->squares - side->sum * (side->sum / side->weight), side->weight, leave_one_out);
}

SW_INLINE void add_row(moments *side, const double *y, const double *w, sw_entry entry)
{
    double value = y[sw_position(entry)], weight = sw_weight(w, sw_position(entry));
    side->weight += weight;
    side->sum += weight * value;
    side->squares += weight * value * value;
}

/* Each side is summed from its own end: a light side cannot be had by subtracting from a heavy node. */
static sw_status scan(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space)
{
    moments before = {0, 0, 0}, after = {0, 0, 0};
    int leave_one_out = node->rules->loss.leave_one_out;
    for (size_t n = node->n, i = 0; i < n; i++) {
        add_row(&before, node->y, node->w, entries[i]);
        add_row(&after, node->y, node->w, entries[n - 1 - i]);
        space->left[i + 1] = side_loss(&before, leave_one_out);
        space->right[n - 1 - i] = side_loss(&after, leave_one_out);
    }
    return SW_OK;
}

SW_INLINE void sum_sides(const sw_node_rows *node, const sw_entry *next, ptrdiff_t step, uint32_t count,
                         double *restrict score, const double *w, int leave_one_out)
{
    const double *y = node->y, *inverse = node->rules->inverse, *inflation = node->rules->inflation;
    const moments all = {node->weight, node->sum, node->squares};
    moments near = {0, 0, 0};
    for (size_t k = 1, rest = node->n - 1; k <= count; k++, rest--, next += step) {
        add_row(&near, y, w, *next);
        moments far = {all.weight - near.weight, all.sum - near.sum, all.squares - near.squares};
        double near_mean = near.sum * near.sum * inverse[k], far_mean = far.sum * far.sum * inverse[rest];
        score += step;
        if (w)
            *score = side_loss(&near, leave_one_out) + side_loss(&far, leave_one_out);
        else if (leave_one_out)
            *score = (near.squares - near_mean) * inflation[k] + (far.squares - far_mean) * inflation[rest];
        else
            *score = all.squares - near_mean - far_mean;
    }
}

static void scan_end(const sw_node_rows *node, const sw_entry *entries, size_t end, uint32_t count,
                     sw_scan_space *space, double *score)
{
    const sw_entry *first = end ? entries + node->n - 1 : entries;
    ptrdiff_t step = end ? -1 : 1;
    (void)space;
    if (node->w)
        sum_sides(node, first, step, count, score + end * node->n, node->w, node->rules->loss.leave_one_out);
    else if (node->rules->loss.leave_one_out)
        sum_sides(node, first, step, count, score + end * node->n, NULL, 1);
    else
        sum_sides(node, first, step, count, score + end * node->n, NULL, 0);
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

const sw_criterion_ops sw_squared_error = {NULL, loss, prepare, scan, scan_end, split_loss};
