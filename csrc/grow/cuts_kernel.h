/* The bodies of cuts.h, for the SW_DOUBLE_WIDTH and the SW_KERNEL that the including file has chosen. */
#include "../base/doubles.h"
#include "cuts.h"

enum { VECTORS = SW_PANEL / SW_DOUBLE_WIDTH };

SW_KERNEL sw_doubles cells_of(const sw_panel *panel, size_t i, size_t v)
{
    return sw_read_doubles(panel->cells + (size_t)panel->places[i] * SW_PANEL + v * SW_DOUBLE_WIDTH);
}

/* Two rows at a time, so that each comparison need not wait for the last. An odd row out is taken twice. */
SW_KERNEL void measure(const sw_panel *panel, sw_panel_cuts *cuts)
{
    const size_t n = panel->node->n;
    const sw_doubles one = sw_every_double(1);
    for (size_t v = 0; v < VECTORS; v++) {
        sw_doubles low = sw_every_double(INFINITY), high = -low, gaps = sw_every_double(0);
        sw_doubles other_low = low, other_high = high;
        for (size_t i = 0; i < n; i += 2) {
            sw_doubles x = cells_of(panel, i, v), other = cells_of(panel, i + (i + 1 < n), v);
            low = sw_least(x, low);
            high = sw_most(x, high);
            other_low = sw_least(other, other_low);
            other_high = sw_most(other, other_high);
            gaps += SW_IF((x != x) | (other != other), one);
        }
        sw_write_doubles(cuts->low + v * SW_DOUBLE_WIDTH, sw_least(low, other_low));
        sw_write_doubles(cuts->high + v * SW_DOUBLE_WIDTH, sw_most(high, other_high));
        sw_write_doubles(cuts->gaps + v * SW_DOUBLE_WIDTH, gaps);
    }
}

/* One side of each lane's cut. `first` and `second` are as each criterion says below. */
typedef struct {
    sw_doubles weight, first, second;
} side;

/* The sums of w y and of w y^2. `weight` is 0 in the lanes where the row goes the other way. */
SW_KERNEL void add_squared(side *own, sw_doubles weight, double y)
{
    sw_doubles term = weight * y;
    own->weight += weight;
    own->first += term;
    own->second += term * y;
}

/* The distance from this row to the side's rows so far, and the sum over its pairs. The rows ascend by `gap`. */
SW_KERNEL void add_crps(side *own, sw_doubles weight, double gap)
{
    own->first += own->weight * gap;
    own->second += weight * own->first;
    own->weight += weight;
}

SW_KERNEL sw_doubles loss_of(const side *own, int is_crps, int leave_one_out)
{
    sw_doubles weight = own->weight + SW_IF(own->weight == 0, sw_every_double(1)); /* no division by 0 */
    sw_doubles plain = is_crps ? own->second / weight : own->second - own->first * (own->first / weight);
    if (!leave_one_out) return plain;
    sw_doubles barred = SW_IF(weight < SW_TWO_UNITS, sw_every_double(1));
    sw_doubles ratio = weight / (weight - 1 + barred);
    return plain * ratio * ratio + SW_IF(barred > 0, sw_every_double(INFINITY));
}

SW_KERNEL void score_lanes(const sw_panel *panel, sw_panel_cuts *cuts, size_t v, int is_crps, const double *w)
{
    const sw_node_rows *node = panel->node;
    const double *y = node->y;
    const sw_doubles threshold = sw_read_doubles(cuts->threshold + v * SW_DOUBLE_WIDTH), zero = sw_every_double(0);
    side left = {zero, zero, zero}, right = left;
    sw_doubles n_right = zero;
    double before = y[0];
    for (size_t i = 0, n = node->n; i < n; before = y[i++]) {
        sw_doubles goes_right = SW_IF(cells_of(panel, i, v) > threshold, sw_every_double(1));
        sw_doubles to_right = w ? goes_right * w[i] : goes_right, to_left = sw_weight(w, i) - to_right;
        if (w) n_right += goes_right;
        if (is_crps) {
            add_crps(&left, to_left, y[i] - before);
            add_crps(&right, to_right, y[i] - before);
        } else {
            if (w) add_squared(&left, to_left, y[i]);
            add_squared(&right, to_right, y[i]);
        }
    }
    /* Without weights no side is light, so one may be had by subtraction. */
    if (!w && !is_crps)
        left = (side){node->weight - right.weight, node->sum - right.first, node->squares - right.second};
    int leave_one_out = node->rules->loss.leave_one_out;
    sw_doubles score = loss_of(&left, is_crps, leave_one_out) + loss_of(&right, is_crps, leave_one_out);
    sw_write_doubles(cuts->n_right + v * SW_DOUBLE_WIDTH, w ? n_right : right.weight);
    sw_write_doubles(cuts->score + v * SW_DOUBLE_WIDTH, score);
}

SW_KERNEL void score(const sw_panel *panel, sw_panel_cuts *cuts)
{
    const double *w = panel->node->w;
    int is_crps = panel->node->rules->loss.criterion == SW_CRPS;
    for (size_t v = 0; v < VECTORS; v++) {
        if (w)
            score_lanes(panel, cuts, v, is_crps, w);
        else if (is_crps)
            score_lanes(panel, cuts, v, 1, NULL);
        else
            score_lanes(panel, cuts, v, 0, NULL);
    }
}
