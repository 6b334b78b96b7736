/* The kernels in AVX2, chosen at run time. kernels_portable.c is the readable twin. */
#include "kernels.h"

#ifdef SW_AVX2
#include <immintrin.h>

/* Read from offset 7 - j, each table selects the lanes after lane j. */
static const int64_t after64[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
static const int32_t after32[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};

SW_TARGET SW_INLINE __m256i load(const void *from) { return _mm256_loadu_si256(from); }
SW_TARGET SW_INLINE __m256d mask_at(const int64_t *from) { return _mm256_castsi256_pd(load(from)); }

SW_TARGET SW_INLINE __m256d distance(__m256d rows, const double *y, const double *w, size_t j)
{
    __m256d gap = _mm256_andnot_pd(_mm256_set1_pd(-0.0), _mm256_sub_pd(rows, _mm256_broadcast_sd(y + j)));
    return w ? _mm256_mul_pd(gap, _mm256_broadcast_sd(w + j)) : gap;
}

/* Finishes `vectors` groups of four rows, from row `first`. */
SW_TARGET SW_INLINE void direct_block(const double *y, const double *w, size_t first, size_t vectors, double *out)
{
    __m256d rows[4], sum[4];
    for (size_t v = 0; v < vectors; v++) {
        rows[v] = _mm256_loadu_pd(y + first + 4 * v);
        sum[v] = _mm256_setzero_pd();
    }
    for (size_t j = 0; j < first; j++)
        for (size_t v = 0; v < vectors; v++) sum[v] = _mm256_add_pd(sum[v], distance(rows[v], y, w, j));
    for (size_t v = 0; v < vectors; v++) {
        for (size_t j = 0; j < 4 * v; j++) sum[v] = _mm256_add_pd(sum[v], distance(rows[v], y, w, first + j));
        for (size_t j = 0; j < 3; j++) {
            __m256d term = distance(rows[v], y, w, first + 4 * v + j);
            sum[v] = _mm256_add_pd(sum[v], _mm256_and_pd(term, mask_at(after64 + 7 - j)));
        }
        _mm256_storeu_pd(out + first + 4 * v, sum[v]);
    }
}

SW_TARGET SW_INLINE void direct(const double *y, const double *w, uint32_t n, double *out)
{
    size_t first = 0;
    for (; first + 12 < n; first += 16) direct_block(y, w, first, 4, out);
    if (first + 8 < n)
        direct_block(y, w, first, 3, out);
    else if (first + 4 < n)
        direct_block(y, w, first, 2, out);
    else if (first < n)
        direct_block(y, w, first, 1, out);
}

SW_TARGET static void distances_direct(const double *y, const double *w, uint32_t n, double *out)
{
    if (w)
        direct(y, w, n, out);
    else
        direct(y, NULL, n, out);
}

SW_TARGET SW_INLINE void add_after(double *group, size_t lane, __m256d value)
{
    for (size_t half = 0; half < 8; half += 4) {
        __m256d term = _mm256_and_pd(value, mask_at(after64 + 7 - lane + half));
        _mm256_storeu_pd(group + half, _mm256_add_pd(_mm256_loadu_pd(group + half), term));
    }
}

/* Without weights the weight slots hold 32-bit counts, so that one vector updates a whole group. */
SW_TARGET SW_INLINE void wide(const sw_entry *entries, const double *y, const double *w, uint32_t n, sw_wide_tree tree,
                              uint32_t height, double *out)
{
    int32_t *counts = (void *)tree.weights;
    double total_weight = 0, total_sum = 0;
    /* Every row changes the top group, so it stays in registers, and no row waits to read the last one's store. */
    const size_t top = tree.start[height - 1];
    __m256d top_sums[2] = {_mm256_setzero_pd(), _mm256_setzero_pd()};
    __m256i top_counts = _mm256_setzero_si256();
    memset(tree.weights, 0, tree.slots * (w ? sizeof(double) : sizeof(int32_t)));
    memset(tree.sums, 0, tree.slots * sizeof(double));
    for (size_t i = 0; i < n; i++) {
        double weight = sw_weight(w, i), term = weight * y[i], weight_below = 0, sum_below = 0;
        int32_t count_below = 0;
        size_t slot = sw_position(entries[i]);
        if (height > 5 && i + 16 < n) {
            size_t ahead = sw_position(entries[i + 16]);
            SW_PREFETCH(tree.sums + ahead);
            SW_PREFETCH(w ? (void *)(tree.weights + ahead) : (void *)(counts + ahead));
            SW_PREFETCH(tree.sums + tree.start[1] + ahead / 8);
            SW_PREFETCH(w ? (void *)(tree.weights + tree.start[1] + ahead / 8)
                          : (void *)(counts + tree.start[1] + ahead / 8));
        }
        for (uint32_t level = 0; level < height; level++, slot /= 8) {
            size_t lane = slot % 8, at = tree.start[level] + slot, group = at - lane;
            sum_below += tree.sums[at];
            if (!w && level == height - 1) {
                count_below += counts[at];
                for (size_t half = 0; half < 2; half++) {
                    top_sums[half] += _mm256_and_pd(_mm256_set1_pd(term), mask_at(after64 + 7 - lane + 4 * half));
                    _mm256_storeu_pd(tree.sums + top + 4 * half, top_sums[half]);
                }
                top_counts = _mm256_sub_epi32(top_counts, load(after32 + 7 - lane));
                _mm256_storeu_si256((void *)(counts + top), top_counts);
                continue;
            }
            add_after(tree.sums + group, lane, _mm256_set1_pd(term));
            if (w) {
                weight_below += tree.weights[at];
                add_after(tree.weights + group, lane, _mm256_set1_pd(weight));
            } else {
                count_below += counts[at];
                _mm256_storeu_si256((void *)(counts + group),
                                    _mm256_sub_epi32(load(counts + group), load(after32 + 7 - lane)));
            }
        }
        out[i] = y[i] * (2 * (w ? weight_below : count_below) - total_weight) + (total_sum - 2 * sum_below);
        total_weight += weight;
        total_sum += term;
    }
}

SW_TARGET SW_INLINE void wide_unrolled(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                                       const sw_wide_tree *tree, double *out)
{
    switch (tree->height) {
    case 3: wide(entries, y, w, n, *tree, 3, out); break;
    case 4: wide(entries, y, w, n, *tree, 4, out); break;
    case 5: wide(entries, y, w, n, *tree, 5, out); break;
    default: wide(entries, y, w, n, *tree, tree->height, out);
    }
}

SW_TARGET static void distances_wide(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                                     const sw_wide_tree *tree, double *out)
{
    if (w)
        wide_unrolled(entries, y, w, n, tree, out);
    else
        wide_unrolled(entries, y, NULL, n, tree, out);
}

SW_TARGET static double least_score(const sw_entry *entries, uint32_t low, uint32_t high, double *score)
{
    const __m256d infinity = _mm256_set1_pd(INFINITY);
    __m256d least = infinity;
    double rest = INFINITY;
    if (high - low < 3) {
        for (uint32_t k = low; k <= high; k++) {
            score[k] = sw_key(entries[k - 1]) == sw_key(entries[k]) ? INFINITY : score[k];
            rest = score[k] < rest ? score[k] : rest;
        }
        return rest;
    }
    for (uint32_t next = low; next <= high; next += 4) {
        size_t k = sw_min(next, high - 3); /* the last group overlaps the one before */
        /* The blend reads each lane's top bit, which here says that the keys are equal. */
        __m256d tied = _mm256_castsi256_pd(_mm256_cmpeq_epi32(load(entries + k - 1), load(entries + k)));
        __m256d sum = _mm256_loadu_pd(score + k);
        sum = _mm256_blendv_pd(sum, infinity, tied);
        _mm256_storeu_pd(score + k, sum);
        least = _mm256_min_pd(least, sum);
    }
    __m128d pair = _mm_min_pd(_mm256_castpd256_pd128(least), _mm256_extractf128_pd(least, 1));
    return _mm_cvtsd_f64(_mm_min_sd(pair, _mm_unpackhi_pd(pair, pair)));
}

const sw_scan_kernels sw_scan_kernels_avx2 = {distances_direct, distances_wide, least_score};

#endif
