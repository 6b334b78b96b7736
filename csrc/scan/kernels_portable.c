/* The kernels in ISO C. */
#include "kernels.h"

/* Eight rows at a time, each with its own sum, which a compiler keeps in vector registers. */
SW_INLINE void direct(const double *y, const double *w, size_t n, double *out)
{
    for (size_t first = 0; first < n; first += 8) {
        double sums[8] = {0};
        for (size_t j = 0; j < first; j++)
            for (size_t i = 0; i < 8; i++) sums[i] += sw_weight(w, j) * fabs(y[first + i] - y[j]);
        for (size_t j = 0; j < 7; j++)
            for (size_t i = j + 1; i < 8; i++) sums[i] += sw_weight(w, first + j) * fabs(y[first + i] - y[first + j]);
        memcpy(out + first, sums, sizeof sums);
    }
}

static void distances_direct(const double *y, const double *w, uint32_t n, double *out)
{
    if (w)
        direct(y, w, n, out);
    else
        direct(y, NULL, n, out);
}

/* Read from offset 7 - j, each table is 1 in the slots after slot j. */
static const double after[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
static const int32_t count_after[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};

SW_INLINE void add_after(double *group, size_t slot, double value)
{
    double sums[8];
    for (size_t j = 0; j < 8; j++) sums[j] = group[j] + (after + 7 - slot)[j] * value;
    memcpy(group, sums, sizeof sums);
}

SW_INLINE void count_one_after(int32_t *group, size_t slot)
{
    int32_t counts[8];
    for (size_t j = 0; j < 8; j++) counts[j] = group[j] + (count_after + 7 - slot)[j];
    memcpy(group, counts, sizeof counts);
}

/* Without weights the weight slots hold 32-bit counts. */
SW_INLINE void wide(const sw_entry *entries, const double *y, const double *w, uint32_t n, sw_wide_tree tree,
                    double *out)
{
    int32_t *counts = (void *)tree.weights;
    double total_weight = 0, total_sum = 0;
    memset(tree.weights, 0, tree.slots * (w ? sizeof(double) : sizeof(int32_t)));
    memset(tree.sums, 0, tree.slots * sizeof(double));
    for (size_t i = 0; i < n; i++) {
        double weight = sw_weight(w, i), term = weight * y[i], weight_below = 0, sum_below = 0;
        int32_t count_below = 0;
        for (size_t level = 0, slot = sw_position(entries[i]); level < tree.height; level++, slot /= 8) {
            size_t at = tree.start[level] + slot, group = at - slot % 8;
            sum_below += tree.sums[at];
            add_after(tree.sums + group, slot % 8, term);
            if (w) {
                weight_below += tree.weights[at];
                add_after(tree.weights + group, slot % 8, weight);
            } else {
                count_below += counts[at];
                count_one_after(counts + group, slot % 8);
            }
        }
        out[i] = y[i] * (2 * (w ? weight_below : count_below) - total_weight) + (total_sum - 2 * sum_below);
        total_weight += weight;
        total_sum += term;
    }
}

static void distances_wide(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                           const sw_wide_tree *tree, double *out)
{
    if (w)
        wide(entries, y, w, n, *tree, out);
    else
        wide(entries, y, NULL, n, *tree, out);
}

static double least_score(const sw_entry *entries, uint32_t low, uint32_t high, double *score)
{
    static const double penalty[2] = {0, INFINITY};
    double least = INFINITY;
    for (uint32_t k = low; k <= high; k++) {
        score[k] = score[k] + penalty[sw_key(entries[k - 1]) == sw_key(entries[k])];
        least = score[k] < least ? score[k] : least;
    }
    return least;
}

const sw_scan_kernels *sw_choose_scan_kernels(int has_vectors)
{
    static const sw_scan_kernels portable = {distances_direct, distances_wide, least_score};
#ifdef SW_AVX2
    if (has_vectors) return &sw_scan_kernels_avx2;
#endif
    (void)has_vectors;
    return &portable;
}
