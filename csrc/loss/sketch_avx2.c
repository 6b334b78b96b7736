/* The bounding kernel in AVX2: intervals lie across the lanes while rows are summed, and cuts while they are scored. */
#include "kernels.h"

#ifdef SW_AVX2
#include <immintrin.h>

#define FMA __attribute__((target("avx2,fma")))

typedef struct {
    __m256 low, high, mean, scale, base, run;
} intervals;

FMA SW_INLINE intervals open_intervals(const sw_sketch *sketch, const sw_side *side, int first)
{
    __m128 lower = _mm256_cvtpd_ps(_mm256_loadu_pd(side->sum + first));
    __m128 upper = _mm256_cvtpd_ps(_mm256_loadu_pd(side->sum + first + 4));
    return (intervals){_mm256_loadu_ps(sketch->low + first),  _mm256_loadu_ps(sketch->high + first),
                       _mm256_loadu_ps(sketch->mean + first), _mm256_loadu_ps(sketch->scale + first),
                       _mm256_set_m128(upper, lower),         _mm256_setzero_ps()};
}

FMA SW_INLINE void close_intervals(const intervals *eight, double *sum)
{
    __m256 run = _mm256_mul_ps(eight->run, eight->scale);
    _mm256_storeu_pd(sum, _mm256_add_pd(_mm256_loadu_pd(sum), _mm256_cvtps_pd(_mm256_castps256_ps128(run))));
    _mm256_storeu_pd(sum + 4, _mm256_add_pd(_mm256_loadu_pd(sum + 4), _mm256_cvtps_pd(_mm256_extractf128_ps(run, 1))));
}

FMA SW_INLINE __m256 add_row(intervals *eight, __m256 y, const float *weight)
{
    __m256 centred = _mm256_sub_ps(_mm256_min_ps(_mm256_max_ps(y, eight->low), eight->high), eight->mean);
    eight->run =
        weight ? _mm256_fmadd_ps(centred, _mm256_broadcast_ss(weight), eight->run) : _mm256_add_ps(centred, eight->run);
    return _mm256_fmadd_ps(eight->run, eight->scale, eight->base);
}

/* Lane i is the sum of the lanes of rows[i]. */
FMA SW_INLINE __m256 lane_sums(const __m256 *rows)
{
    __m256 pairs[4], fours[2];
    for (int i = 0; i < 4; i++) {
        __m256 a = rows[2 * i], b = rows[2 * i + 1];
        pairs[i] = _mm256_add_ps(_mm256_blend_ps(a, b, 0xaa), _mm256_permute_ps(_mm256_blend_ps(a, b, 0x55), 0xb1));
    }
    for (int i = 0; i < 2; i++) {
        __m256 a = pairs[2 * i], b = pairs[2 * i + 1];
        fours[i] = _mm256_add_ps(_mm256_blend_ps(a, b, 0xcc), _mm256_shuffle_ps(a, b, 0x4e));
    }
    return _mm256_add_ps(_mm256_blend_ps(fours[0], fours[1], 0xf0), _mm256_permute2f128_ps(fours[0], fours[1], 0x21));
}

/* All ones in lane i if entries next[i * step] and next[(i + 1) * step] tie. */
FMA SW_INLINE __m256 ties(const sw_entry *next, ptrdiff_t step)
{
    const sw_entry *from = step > 0 ? next : next - 8;
    __m256 equal[2];
    for (int i = 0; i < 2; i++) {
        const void *here = from + 4 * i, *after = from + 4 * i + 1;
        equal[i] = _mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_loadu_si256(here), _mm256_loadu_si256(after)));
    }
    __m256i order = step > 0 ? _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7) : _mm256_setr_epi32(7, 6, 3, 2, 5, 4, 1, 0);
    return _mm256_permutevar8x32_ps(_mm256_shuffle_ps(equal[0], equal[1], 0xdd), order);
}

FMA SW_INLINE float least_lane(__m256 values)
{
    __m128 four = _mm_min_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    __m128 two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ss(two, _mm_movehdup_ps(two)));
}

/* A run's sums after each row. The weights and shares count from the start of the run. */
typedef struct {
    float norms[SW_LINEAR_RUN], weights[SW_LINEAR_RUN], shares[SW_LINEAR_RUN];
} run_sums;

FMA SW_INLINE void sum_run(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side,
                           int weighted, int left_out, run_sums *restrict out)
{
    intervals lower = open_intervals(sketch, side, 0), upper = open_intervals(sketch, side, 8);
    const float *y = sketch->y, *w = sketch->w, *shares = sketch->share;
    float weight = 0, share = 0;
    for (uint32_t first = 0; first < count; first += 8) {
        __m256 squares[8];
        if (!weighted && sw_key(next[0]) == sw_key(next[8 * step])) { /* no cut here, so no norm is needed */
            for (uint32_t i = 0; i < 8; i++, next += step) {
                __m256 value = _mm256_broadcast_ss(y + sw_position(*next));
                add_row(&lower, value, NULL);
                add_row(&upper, value, NULL);
                if (left_out) out->shares[first + i] = share += shares[sw_position(*next)];
            }
            continue;
        }
        for (uint32_t i = 0; i < 8; i++, next += step) {
            uint32_t position = sw_position(*next);
            __m256 value = _mm256_broadcast_ss(y + position);
            __m256 a = add_row(&lower, value, weighted ? w + position : NULL),
                   b = add_row(&upper, value, weighted ? w + position : NULL);
            squares[i] = _mm256_fmadd_ps(a, a, _mm256_mul_ps(b, b));
            if (weighted) out->weights[first + i] = weight += w[position];
            if (left_out) out->shares[first + i] = share += shares[position];
        }
        _mm256_storeu_ps(out->norms + first, lane_sums(squares));
    }
    close_intervals(&lower, side->sum);
    close_intervals(&upper, side->sum + 8);
}

/* The same from projections that are ready. So few rows can be summed in single precision from end to end. */
FMA SW_INLINE void sum_projected_run(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                     sw_side *side, int weighted, int left_out, run_sums *restrict out)
{
    __m256 lower = open_intervals(sketch, side, 0).base, upper = open_intervals(sketch, side, 8).base;
    float (*projections)[SW_INTERVALS] = sketch->projections;
    const float *w = sketch->w, *shares = sketch->share;
    float weight = 0, share = 0, sums[SW_INTERVALS];
    for (uint32_t first = 0; first < count; first += 8) {
        __m256 squares[8];
        for (uint32_t i = 0; i < 8; i++, next += step) {
            uint32_t position = sw_position(*next);
            lower += _mm256_loadu_ps(projections[position]);
            upper += _mm256_loadu_ps(projections[position] + 8);
            squares[i] = _mm256_fmadd_ps(lower, lower, upper * upper);
            if (weighted) out->weights[first + i] = weight += w[position];
            if (left_out) out->shares[first + i] = share += shares[position];
        }
        _mm256_storeu_ps(out->norms + first, lane_sums(squares));
    }
    _mm256_storeu_ps(sums, lower);
    _mm256_storeu_ps(sums + 8, upper);
    for (int b = 0; b < SW_INTERVALS; b++) side->sum[b] = sums[b];
}

/* The running totals of eight values, after the last lane of `before`. */
FMA SW_INLINE __m256 running(__m256 values, __m256 before)
{
    values = _mm256_add_ps(values, _mm256_castsi256_ps(_mm256_slli_si256(_mm256_castps_si256(values), 4)));
    values = _mm256_add_ps(values, _mm256_castsi256_ps(_mm256_slli_si256(_mm256_castps_si256(values), 8)));
    values = _mm256_add_ps(values, _mm256_permute_ps(_mm256_permute2f128_ps(values, values, 0x08), 0xff));
    return _mm256_add_ps(values, _mm256_permutevar8x32_ps(before, _mm256_set1_epi32(7)));
}

/* Plain loads: the gather instruction is slower on many processors. */
FMA SW_INLINE __m256 gather(const float *from, const sw_entry *next, ptrdiff_t step)
{
    float lanes[8];
    for (int i = 0; i < 8; i++) lanes[i] = from[sw_position(next[i * step])];
    return _mm256_setr_ps(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7]);
}

FMA SW_INLINE void sum_linear_run(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                  sw_side *side, int weighted, int left_out, run_sums *restrict out)
{
    __m256 base = _mm256_set1_ps((float)side->sum[0]), sum = _mm256_setzero_ps(), weight = sum, share = sum;
    for (uint32_t first = 0; first < count; first += 8, next += 8 * step) {
        __m256 y = gather(sketch->y, next, step), w = weighted ? gather(sketch->w, next, step) : _mm256_set1_ps(1);
        sum = running(w * y, sum);
        _mm256_storeu_ps(out->norms + first, (base + sum) * (base + sum));
        if (weighted) _mm256_storeu_ps(out->weights + first, weight = running(w, weight));
        if (left_out) _mm256_storeu_ps(out->shares + first, share = running(w * y * y, share));
    }
    side->sum[0] += sum[7];
}

FMA SW_INLINE void extend(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side,
                          int weighted, int left_out)
{
    run_sums run;
    if (sketch->linear)
        sum_linear_run(sketch, next, step, count, side, weighted, left_out, &run);
    else if (sketch->is_projected)
        sum_projected_run(sketch, next, step, count, side, weighted, left_out, &run);
    else
        sum_run(sketch, next, step, count, side, weighted, left_out, &run);

    const __m256 n = _mm256_set1_ps((float)sketch->n), unit = _mm256_set1_ps(sketch->unit),
                 none = _mm256_set1_ps(INFINITY);
    const __m256i least = _mm256_set1_epi32((int)sketch->least),
                  most = _mm256_set1_epi32((int)(sketch->n - sketch->least));
    __m256i rows = _mm256_add_epi32(_mm256_set1_epi32((int)side->count), _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8));
    const __m256 before = _mm256_set1_ps((float)side->weight);
    __m256 floor = _mm256_set1_ps(side->floor), ceiling = _mm256_set1_ps(side->ceiling);
    for (uint32_t first = 0; first < count; first += 8, rows = _mm256_add_epi32(rows, _mm256_set1_epi32(8))) {
        if (sw_key(next[first * step]) == sw_key(next[(first + 8) * step])) continue;
        __m256i outside = _mm256_or_si256(_mm256_cmpgt_epi32(least, rows), _mm256_cmpgt_epi32(rows, most));
        __m256 closed = _mm256_or_ps(ties(next + first * step, step), _mm256_castsi256_ps(outside));
        __m256 a = weighted ? _mm256_add_ps(_mm256_loadu_ps(run.weights + first), before) : _mm256_cvtepi32_ps(rows);
        __m256 b = n - a, norm = _mm256_loadu_ps(run.norms + first);
        if (!left_out) {
            ceiling = _mm256_min_ps(ceiling, _mm256_blendv_ps(n - norm * n / (a * b), none, closed));
            continue;
        }
        __m256 share = _mm256_loadu_ps(run.shares + first) + (float)side->share, lighter = _mm256_min_ps(a, b);
        __m256 per_a = a / ((a - unit) * (a - unit)), per_b = b / ((b - unit) * (b - unit));
        __m256 above = per_a * a * share + per_b * b * (n - share) - norm * (per_a + per_b);
        __m256 below = above - sketch->remainder / (float)sketch->n * a * b * (per_a + per_b);
        __m256 light = _mm256_cmp_ps(lighter, SW_SURELY_LIGHT * unit, _CMP_LE_OQ);
        __m256 doubtful = _mm256_cmp_ps(lighter, SW_SURELY_HEAVY * unit, _CMP_LE_OQ);
        floor = _mm256_min_ps(floor, _mm256_blendv_ps(below, none, _mm256_or_ps(closed, light)));
        ceiling = _mm256_min_ps(ceiling, _mm256_blendv_ps(above, none, _mm256_or_ps(closed, doubtful)));
    }
    side->ceiling = least_lane(ceiling);
    side->floor = left_out ? least_lane(floor) : side->ceiling - sketch->remainder;
    side->count += count;
    side->weight += weighted ? run.weights[count - 1] : (float)count;
    if (left_out) side->share += run.shares[count - 1];
}

FMA SW_INLINE void extend_towards(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                  sw_side *side)
{
    switch (2 * sketch->weighted + (sketch->unit > 0)) {
    case 0: extend(sketch, next, step, count, side, 0, 0); break;
    case 1: extend(sketch, next, step, count, side, 0, 1); break;
    case 2: extend(sketch, next, step, count, side, 1, 0); break;
    default: extend(sketch, next, step, count, side, 1, 1);
    }
}

FMA void sw_extend_side_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                             sw_side *side)
{
    if (step > 0)
        extend_towards(sketch, next, 1, count, side);
    else
        extend_towards(sketch, next, -1, count, side);
}

#endif
