/* The bounding kernel in AVX2: intervals lie across the lanes while rows are summed, and cuts while they are scored. */
#include "sketch.h"

#ifdef SW_AVX2
#include <immintrin.h>

typedef struct {
    __m256 low, high, mean, scale, base, run;
} intervals;

SW_TARGET SW_INLINE intervals open_intervals(const sw_sketch *sketch, const sw_side *side, int first)
{
    __m128 lower = _mm256_cvtpd_ps(_mm256_loadu_pd(side->sum + first));
    __m128 upper = _mm256_cvtpd_ps(_mm256_loadu_pd(side->sum + first + 4));
    return (intervals){_mm256_loadu_ps(sketch->low + first),  _mm256_loadu_ps(sketch->high + first),
                       _mm256_loadu_ps(sketch->mean + first), _mm256_loadu_ps(sketch->scale + first),
                       _mm256_set_m128(upper, lower),         _mm256_setzero_ps()};
}

SW_TARGET SW_INLINE void close_intervals(const intervals *eight, double *sum)
{
    __m256 run = _mm256_mul_ps(eight->run, eight->scale);
    _mm256_storeu_pd(sum, _mm256_add_pd(_mm256_loadu_pd(sum), _mm256_cvtps_pd(_mm256_castps256_ps128(run))));
    _mm256_storeu_pd(sum + 4, _mm256_add_pd(_mm256_loadu_pd(sum + 4), _mm256_cvtps_pd(_mm256_extractf128_ps(run, 1))));
}

SW_TARGET SW_INLINE __m256 add_row(intervals *eight, __m256 y, const float *weight)
{
    __m256 centred = _mm256_sub_ps(_mm256_min_ps(_mm256_max_ps(y, eight->low), eight->high), eight->mean);
    eight->run =
        weight ? _mm256_fmadd_ps(centred, _mm256_broadcast_ss(weight), eight->run) : _mm256_add_ps(centred, eight->run);
    return _mm256_fmadd_ps(eight->run, eight->scale, eight->base);
}

/* Lane i is the sum of the lanes of rows[i]. */
SW_TARGET SW_INLINE __m256 lane_sums(const __m256 *rows)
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
SW_TARGET SW_INLINE __m256 ties(const sw_entry *next, ptrdiff_t step)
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

SW_TARGET SW_INLINE float least_lane(__m256 values)
{
    __m128 four = _mm_min_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    __m128 two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ss(two, _mm_movehdup_ps(two)));
}

/* Lane i sums from[] over the next i + 1 rows, after the last lane of `before`. Plain loads serve: the gather
 * instruction is slower on many processors. */
SW_TARGET SW_INLINE __m256 running(const float *from, const sw_entry *next, ptrdiff_t step, __m256 before)
{
    static const float onwards[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    __m256 sum = _mm256_broadcast_ss(from + sw_position(*next));
    for (int i = 1; i < 8; i++)
        sum = _mm256_fmadd_ps(_mm256_broadcast_ss(from + sw_position(next[i * step])), _mm256_loadu_ps(onwards + 8 - i),
                              sum);
    return sum + _mm256_permutevar8x32_ps(before, _mm256_set1_epi32(7));
}

/* Each of these moves eight rows, and returns the squared norm of the side's sum after each. */
SW_TARGET SW_INLINE __m256 add_rows(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, intervals *halves,
                                    int weighted)
{
    __m256 squares[8];
    for (int i = 0; i < 8; i++) {
        uint32_t position = sw_position(next[i * step]);
        __m256 value = _mm256_broadcast_ss(sketch->y + position);
        __m256 lower = add_row(halves, value, weighted ? sketch->w + position : NULL);
        __m256 upper = add_row(halves + 1, value, weighted ? sketch->w + position : NULL);
        squares[i] = _mm256_fmadd_ps(lower, lower, upper * upper);
    }
    return lane_sums(squares);
}

/* So few rows can be summed in single precision from end to end. */
SW_TARGET SW_INLINE __m256 add_projected_rows(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step,
                                              __m256 *halves)
{
    __m256 squares[8];
    for (int i = 0; i < 8; i++) {
        const float *projection = sketch->projections[sw_position(next[i * step])];
        halves[0] += _mm256_loadu_ps(projection);
        halves[1] += _mm256_loadu_ps(projection + 8);
        squares[i] = _mm256_fmadd_ps(halves[0], halves[0], halves[1] * halves[1]);
    }
    return lane_sums(squares);
}

typedef struct {
    __m256 floor, ceiling;
} eight_bounds;

/* `a` and `share` are the side's. A cut is `closed` if it is none, or leaves too few rows. */
SW_TARGET SW_INLINE eight_bounds bound_cuts(const sw_sketch *sketch, __m256 a, __m256 share, __m256 norm, __m256 closed,
                                            int linear, int weighted, int left_out)
{
    const __m256 n = _mm256_set1_ps((float)sketch->n), removed = _mm256_set1_ps(sketch->removed), b = n - a;
    eight_bounds cuts;
    if (left_out) {
        __m256 per_a = a / ((a - removed) * (a - removed)), per_b = b / ((b - removed) * (b - removed)),
               both = per_a + per_b;
        cuts.ceiling = _mm256_fnmadd_ps(norm, both, _mm256_fmadd_ps(per_a * a, share, per_b * b * (n - share)));
        cuts.floor =
            linear ? cuts.ceiling : _mm256_fnmadd_ps(sketch->remainder / (float)sketch->n * a * b, both, cuts.ceiling);
    } else {
        cuts.ceiling = _mm256_fnmadd_ps(norm / (a * b), n, n);
        cuts.floor = linear ? cuts.ceiling : _mm256_sub_ps(cuts.ceiling, _mm256_set1_ps(sketch->remainder));
    }
    /* All ones is NaN, which a minimum passes over. */
    if (!(weighted && left_out))
        return (eight_bounds){_mm256_or_ps(cuts.floor, closed), _mm256_or_ps(cuts.ceiling, closed)};
    __m256 light = _mm256_cmp_ps(_mm256_min_ps(a, b), SW_SURELY_LIGHT * removed, _CMP_LE_OQ);
    __m256 doubtful = _mm256_cmp_ps(_mm256_min_ps(a, b), SW_SURELY_HEAVY * removed, _CMP_LE_OQ);
    return (eight_bounds){_mm256_or_ps(cuts.floor, _mm256_or_ps(closed, light)),
                          _mm256_or_ps(cuts.ceiling, _mm256_or_ps(closed, doubtful))};
}

/* All ones in the lanes whose cut parts a tie, or leaves a side too few rows. `rows` counts the near side's. */
SW_TARGET SW_INLINE __m256 closed_cuts(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, __m256i rows)
{
    __m256i too_few = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)sketch->least), rows);
    __m256i too_many = _mm256_cmpgt_epi32(rows, _mm256_set1_epi32((int)(sketch->n - sketch->least)));
    return _mm256_or_ps(ties(next, step), _mm256_castsi256_ps(_mm256_or_si256(too_few, too_many)));
}

/* What a run of rows has added to its side, in single precision. Lane i is after the i-th of the latest eight. */
typedef struct {
    intervals halves[2]; /* SW_CLAMPED: S */
    __m256 sum;          /* SW_LINEAR: S */
    __m256 weight, share;
    eight_bounds least; /* over the run */
} run_totals;

SW_TARGET SW_INLINE run_totals open_run(const sw_sketch *sketch, const sw_side *side)
{
    const __m256 zero = _mm256_setzero_ps();
    const __m256 none = _mm256_set1_ps(INFINITY);
    return (run_totals){.halves = {open_intervals(sketch, side, 0), open_intervals(sketch, side, 8)},
                        .sum = zero,
                        .weight = zero,
                        .share = zero,
                        .least = {none, none}};
}

/* Takes in the floors of the run's `size` cuts, and moves its totals to double precision. */
SW_TARGET SW_INLINE void close_run(const sw_sketch *sketch, const run_totals *run, const float *floors, uint32_t size,
                                   sw_side *side, sw_form form, int weighted)
{
    if (_mm256_movemask_ps(_mm256_cmp_ps(run->least.floor, _mm256_set1_ps(side->bar), _CMP_LT_OQ)))
        sw_note_run(sketch, side, floors, size, least_lane(run->least.floor), least_lane(run->least.ceiling));
    if (form == SW_LINEAR) side->sum[0] += run->sum[7];
    if (form == SW_CLAMPED) {
        close_intervals(run->halves, side->sum);
        close_intervals(run->halves + 1, side->sum + 8);
    }
    side->count += size;
    side->weight += weighted ? run->weight[7] : (float)size;
    side->share += run->share[7];
}

/* The last three arguments are constants at each call, so the compiler keeps only the branches that they choose. */
SW_TARGET SW_INLINE void extend(const sw_sketch *restrict sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                sw_side *restrict side, sw_form form, int weighted, int left_out)
{
    __m256i rows = _mm256_setr_epi32(-7, -6, -5, -4, -3, -2, -1, 0);
    __m256 projected[2] = {_mm256_setzero_ps(), _mm256_setzero_ps()};
    float floors[SW_LINEAR_RUN];
    while (side->count < count) {
        const uint32_t size = sw_min(form == SW_LINEAR ? SW_LINEAR_RUN : SW_RUN, count - side->count);
        const float sum_before = (float)side->sum[0];
        const float weight_before = (float)side->weight;
        const float share_before = (float)side->share;
        run_totals run = open_run(sketch, side);
        for (uint32_t first = 0; first < size; first += 8, next += 8 * step) {
            rows = _mm256_add_epi32(rows, _mm256_set1_epi32(8));
            if (weighted) run.weight = running(sketch->w, next, step, run.weight);
            if (left_out) run.share = running(sketch->share, next, step, run.share);

            __m256 norm;
            if (form == SW_LINEAR) {
                run.sum = running(sketch->y, next, step, run.sum);
                norm = (run.sum + sum_before) * (run.sum + sum_before);
            } else if (form == SW_PROJECTED) {
                norm = add_projected_rows(sketch, next, step, projected);
            } else if (sw_key(next[0]) != sw_key(next[8 * step])) {
                norm = add_rows(sketch, next, step, run.halves, weighted);
            } else {
                add_rows(sketch, next, step, run.halves, weighted); /* no cut here, so no norm is worked out */
                _mm256_storeu_ps(floors + first, _mm256_set1_ps(INFINITY));
                continue;
            }

            __m256 a = weighted ? _mm256_add_ps(run.weight, _mm256_set1_ps(weight_before)) : _mm256_cvtepi32_ps(rows);
            __m256 closed = closed_cuts(sketch, next, step, rows);
            eight_bounds cuts =
                bound_cuts(sketch, a, run.share + share_before, norm, closed, form == SW_LINEAR, weighted, left_out);
            _mm256_storeu_ps(floors + first, cuts.floor);
            run.least.floor = _mm256_min_ps(cuts.floor, run.least.floor);
            run.least.ceiling = _mm256_min_ps(cuts.ceiling, run.least.ceiling);
        }
        close_run(sketch, &run, floors, size, side, form, weighted);
    }
}

SW_TARGET SW_INLINE void extend_as(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                   sw_side *side, sw_form form)
{
    if (sketch->weighted)
        extend(sketch, next, step, count, side, form, 1, sketch->removed > 0);
    else if (sketch->removed > 0)
        extend(sketch, next, step, count, side, form, 0, 1);
    else
        extend(sketch, next, step, count, side, form, 0, 0);
}

SW_TARGET SW_INLINE void extend_towards(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                        sw_side *side)
{
    if (sketch->form == SW_LINEAR)
        extend_as(sketch, next, step, count, side, SW_LINEAR);
    else if (sketch->form == SW_PROJECTED)
        extend_as(sketch, next, step, count, side, SW_PROJECTED);
    else
        extend_as(sketch, next, step, count, side, SW_CLAMPED);
}

SW_TARGET void sw_extend_side_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                   sw_side *side)
{
    if (step > 0)
        extend_towards(sketch, next, 1, count, side);
    else
        extend_towards(sketch, next, -1, count, side);
}

#endif
