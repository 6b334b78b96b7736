/* Totals, quantiles and orders of a node's rows, which every criterion needs. */
#include "criterion.h"

enum { LIGHT = 16 }; /* a row is light if it weighs less than one part in this many of the mean */

double sw_total_weight(const double *w, uint32_t n)
{
    sw_sum total = {0, 0};
    if (!w) return n;
    for (uint32_t i = 0; i < n; i++) sw_accumulate(&total, w[i]);
    return total.value;
}

uint32_t sw_quantile_position(const double *w, uint32_t n, double target, double total)
{
    double reach = sw_reach(target, total);
    if (!w) return reach <= 1 ? 0 : (uint32_t)ceil(reach) - 1;
    sw_sum cumulative = {0, 0};
    uint32_t at = 0;
    while (at + 1 < n && sw_accumulate(&cumulative, w[at]) < reach) at++;
    return at;
}

void sw_centre_on_median(sw_node_rows *node, const double *y)
{
    double median = y[sw_quantile_position(node->w, node->n, node->weight / 2, node->weight)];
    for (uint32_t i = 0; i < node->n; i++) node->y[i] = y[i] - median;
}

const sw_entry *sw_reverse(const sw_entry *entries, uint32_t n, sw_scan_space *space)
{
    sw_entry *reversed = space->reversed;
    for (size_t i = 0; i < n; i++) reversed[i] = entries[n - 1 - i];
    return reversed;
}

/* If at most a quarter of the rows are light, any half has a 64th of the weight. */
int sw_halves_are_heavy(const sw_node_rows *node)
{
    if (!node->w) return 1;
    double light = node->weight / node->n / (double)LIGHT;
    uint32_t count = 0;
    for (uint32_t i = 0; i < node->n; i++) count += node->w[i] < light;
    return count <= node->n / 4;
}
