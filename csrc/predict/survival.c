/* Curves of durations that have not all ended, and the pairs of them whose order is known. */
#include "../base/common.h"

#define STAND_IN 0.1 /* of the weight that has yet to enter, which follows Cox's curve meanwhile */

static void one_curve(const sw_curve_rows *rows, size_t row, double *out)
{
    size_t n_times = rows->n_times;
    const double *tally = rows->tallies + row * (2 * n_times + 1), *ratios = rows->ratios + row * rows->n_periods;
    const double *entries = rows->entries ? rows->entries + row * (n_times + 1) : NULL;
    /* `out` first holds the weight that passes each time. Summed from the end, it is exactly 0 where no
     * neighbour is left. */
    double later = 0, waiting = 0;
    size_t last_entry = 0;
    for (size_t k = n_times; k--;) {
        later += tally[2 * k + 2];
        waiting += entries ? entries[k + 1] : 0;
        if (waiting > 0 && !last_entry) last_entry = k + 1;
        out[k] = later > waiting ? later - waiting : 0;
        later += tally[2 * k + 1];
    }
    double near = (1 - rows->aft_share) * (1 - rows->share), cox = (1 - rows->aft_share) * rows->share;
    double aft = rows->aft_share, left = 1;
    for (size_t k = 0; k < n_times; k++) {
        double cox_passes = exp(-ratios[rows->periods[k]] * rows->baseline[k]);
        double aft_passing = rows->aft ? aft * exp(-rows->aft[row * n_times + k]) : 0;
        double stand_ins = cox + (k < last_entry && waiting > 0 ? STAND_IN * near * waiting : 0);
        double passing = near * out[k], at_risk = passing + near * tally[2 * k + 1] + aft;
        if (!rows->starts || k >= rows->starts[row])
            left *= at_risk > 0 ? (passing + aft_passing + stand_ins * cox_passes) / (at_risk + stand_ins) : cox_passes;
        cox *= cox_passes;
        aft = aft_passing;
        waiting -= entries ? entries[k + 1] : 0;
        out[k] = left;
    }
}

void sw_curves(const sw_curve_rows *rows, double *out)
{
    for (size_t row = 0; row < rows->n; row++) one_curve(rows, row, out + row * rows->n_times);
}

/* From the last place down. The Fenwick tree holds the weight of the longer lives, by rank. */
sw_status sw_count_pairs(const uint32_t *places, const uint32_t *ranks, const double *w, size_t n, uint32_t n_ranks,
                         double *out)
{
    double *longer = sw_alloc_zeroed(((size_t)n_ranks + 1) * sizeof *longer);
    if (!longer) return SW_NO_MEMORY;
    out[0] = out[1] = out[2] = 0;
    for (size_t stop = n, start = n; stop; stop = start) {
        uint32_t place = places[stop - 1];
        while (start && places[start - 1] == place) start--;
        double all = sw_fenwick_prefix(longer, n_ranks);
        for (size_t i = start; place % 2 && i < stop; i++) {
            double below = sw_fenwick_prefix(longer, ranks[i]), through = sw_fenwick_prefix(longer, ranks[i] + 1);
            out[0] += sw_weight(w, i) * (all - through);
            out[1] += sw_weight(w, i) * (through - below);
            out[2] += sw_weight(w, i) * below;
        }
        for (size_t i = start; i < stop; i++) sw_fenwick_add(longer, n_ranks, ranks[i], sw_weight(w, i));
    }
    sw_free(longer);
    return SW_OK;
}
