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

const sw_kernels *sw_choose_kernels(sw_algorithm algorithm)
{
    static const sw_kernels portable = {distances_direct, distances_wide, score_cuts};
    const sw_kernels *vector = algorithm == SW_AUTO ? sw_vector_kernels() : NULL;
    return vector ? vector : &portable;
}

int sw_has_vector_code(void) { return sw_vector_kernels() != NULL; }
