/* Quantiles of a mixture of large leaves, without visiting their members. Halve the range of ranks, find the
 * middle in every leaf by binary search, and send each level to the half that holds it. */
#include "bisect.h"

typedef struct {
    const sw_row_mixture *row;
    const double *y, *levels;
    double *out;
} search;

/* Settles levels first..stop-1, whose quantiles lie in members low[p]..high[p]-1 of the parts. */
static void settle(const search *s, size_t first, size_t stop, const uint32_t *low, const uint32_t *high,
                   uint32_t *middle)
{
    const sw_part *parts = s->row->parts;
    uint32_t count = s->row->count, least = SW_NONE, most = 0;
    for (uint32_t p = 0; p < count; p++) {
        if (low[p] == high[p]) continue;
        least = sw_min(least, parts[p].members[low[p]]);
        most = sw_max(most, parts[p].members[high[p] - 1]);
    }
    for (; first < stop && s->levels[first] <= 0; first++) s->out[first] = s->y[least];
    for (; first < stop && (s->levels[stop - 1] >= 1 || s->y[least] == s->y[most]); stop--)
        s->out[stop - 1] = s->y[most];
    if (first == stop) return;

    uint32_t pivot = least + (most - least) / 2 + 1;
    double mass = 0;
    for (uint32_t p = 0; p < count; p++) {
        middle[p] = low[p] + sw_count_below(parts[p].members + low[p], high[p] - low[p], pivot);
        mass += sw_part_mass(parts + p, middle[p]);
    }
    size_t split = first;
    while (split < stop && mass >= sw_reach(s->levels[split], 1)) split++;
    if (first < split) settle(s, first, split, low, middle, middle + count);
    if (split < stop) settle(s, split, stop, middle, high, middle + count);
}

void sw_bisect_quantiles(const sw_row_mixture *row, const sw_targets *targets, const double *levels, size_t n_levels,
                         uint32_t *cuts, double *out)
{
    search s = {row, targets->y, levels, out};
    for (uint32_t p = 0; p < row->count; p++) {
        cuts[p] = 0;
        cuts[row->count + p] = row->parts[p].size;
    }
    settle(&s, 0, n_levels, cuts, cuts + row->count, cuts + 2 * (size_t)row->count);
}
