/* The kernels in ISO C. */
#include "kernels.h"

static void distances_direct(const double *y, const double *w, uint32_t n, double *out)
{
    memset(out, 0, n * sizeof *out);
    for (uint32_t j = 0; j < n; j++) {
        double value = y[j], weight = sw_weight(w, j);
        for (uint32_t i = j + 1; i < n; i++) out[i] += weight * fabs(y[i] - value);
    }
}

static void distances_wide(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                           const sw_wide_tree *tree, double *out)
{
    static const double after[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    double total_weight = 0, total_sum = 0;
    memset(tree->weights, 0, tree->slots * sizeof(double));
    memset(tree->sums, 0, tree->slots * sizeof(double));
    for (uint32_t i = 0; i < n; i++) {
        double weight = sw_weight(w, i), term = weight * y[i], weight_below = 0, sum_below = 0;
        for (uint32_t level = 0, slot = sw_position(entries[i]); level < tree->height; level++, slot /= 8) {
            double *weights = tree->weights + tree->start[level] + slot / 8 * 8;
            double *sums = tree->sums + tree->start[level] + slot / 8 * 8;
            const double *mask = after + 7 - slot % 8;
            weight_below += weights[slot % 8];
            sum_below += sums[slot % 8];
            for (int j = 0; j < 8; j++) weights[j] += mask[j] * weight;
            for (int j = 0; j < 8; j++) sums[j] += mask[j] * term;
        }
        out[i] = y[i] * (2 * weight_below - total_weight) + (total_sum - 2 * sum_below);
        total_weight += weight;
        total_sum += term;
    }
}

static double score_cuts(const sw_entry *entries, const double *left, const double *right, uint32_t low, uint32_t high,
                         double *score)
{
    static const double penalty[2] = {0, INFINITY};
    double least = INFINITY;
    for (uint32_t k = low; k <= high; k++) {
        score[k] = left[k] + right[k] + penalty[sw_key(entries[k - 1]) == sw_key(entries[k])];
        least = score[k] < least ? score[k] : least;
    }
    return least;
}

static void bound_cut(const sw_sketch *sketch, float norm, float a, float share, sw_side *side)
{
    float n = (float)sketch->n, b = n - a, unit = sketch->unit, lighter = a < b ? a : b;
    if (!(lighter > SW_SURELY_LIGHT * unit)) return;
    float fa = a / (a - unit), fb = b / (b - unit), per_norm = fa * fa / a + fb * fb / b;
    float ceiling = fa * fa * share + fb * fb * (n - share) - norm * per_norm;
    float floor = ceiling - sketch->remainder / n * a * b * per_norm;
    if (floor < side->floor) side->floor = floor;
    if (ceiling < side->ceiling && lighter > SW_SURELY_HEAVY * unit) side->ceiling = ceiling;
}

/* Adds a row to the run, and returns the squared norm of the side's sum. */
SW_INLINE float add_to_intervals(const sw_sketch *sketch, float y, float weight, const float *base, float *run)
{
    float squares[SW_INTERVALS];
    for (int b = 0; b < SW_INTERVALS; b++) {
        float raised = y > sketch->low[b] ? y : sketch->low[b];
        run[b] += weight * ((raised < sketch->high[b] ? raised : sketch->high[b]) - sketch->mean[b]) * sketch->scale[b];
        squares[b] = (base[b] + run[b]) * (base[b] + run[b]);
    }
    for (int b = 0; b < 4; b++) squares[b] = (squares[b] + squares[b + 4]) + (squares[b + 8] + squares[b + 12]);
    return (squares[0] + squares[1]) + (squares[2] + squares[3]);
}

static void extend_side(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side)
{
    float base[SW_INTERVALS], run[SW_INTERVALS] = {0};
    for (int b = 0; b < SW_INTERVALS; b++) base[b] = (float)side->sum[b];
    for (; count--; next += step) {
        uint32_t position = sw_position(*next);
        float y = sketch->y[position], weight = sketch->weighted ? sketch->w[position] : 1;
        float norm = add_to_intervals(sketch, y, weight, base, run);
        side->count++;
        side->weight += weight;
        if (sketch->unit > 0) side->share += sketch->share[position];
        if (side->count >= sketch->least && side->count <= sketch->n - sketch->least &&
            sw_key(*next) != sw_key(next[step]))
            bound_cut(sketch, norm, (float)side->weight, (float)side->share, side);
    }
    for (int b = 0; b < SW_INTERVALS; b++) side->sum[b] += run[b];
}

static size_t deal_entries(sw_entry *list, size_t n, const uint32_t *moves, sw_entry *spare)
{
    return sw_deal_from(list, 0, n, moves, spare, 0);
}

const sw_kernels *sw_choose_kernels(sw_algorithm algorithm)
{
    static const sw_kernels portable = {distances_direct, distances_wide, score_cuts, extend_side, deal_entries};
    const sw_kernels *vector = algorithm == SW_AUTO ? sw_vector_kernels() : NULL;
    return vector ? vector : &portable;
}

int sw_has_vector_code(void) { return sw_vector_kernels() != NULL; }
