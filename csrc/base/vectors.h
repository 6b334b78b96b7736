/* sw_floats holds SW_WIDTH floats, and takes the arithmetic operators. With the compiler's generic vectors that is
 * four, which ARM and any x86-64 have, unless the including file asks for more. In plain ISO C it is one. */
#ifndef SW_VECTORS_H
#define SW_VECTORS_H

#include "common.h"

#ifdef SW_GENERIC_VECTORS
#ifndef SW_WIDTH
#define SW_WIDTH 4
#endif
typedef float sw_floats __attribute__((vector_size(SW_WIDTH * sizeof(float))));
typedef int32_t sw_ints __attribute__((vector_size(sizeof(sw_floats))));
#define SW_WHERE(condition, a, b) ((sw_floats)(((condition) & (sw_ints)(a)) | (~(condition) & (sw_ints)(b))))
#else
#define SW_WIDTH 1
typedef float sw_floats;
typedef int32_t sw_ints;
#define SW_WHERE(condition, a, b) ((condition) ? (a) : (b))
#endif

#define SW_EVERY_LANE(number) ((number) - (sw_floats){0})
#define SW_LOAD(vector, from) memcpy(&(vector), from, sizeof(sw_floats))
#define SW_STORE(to, vector) memcpy(to, &(vector), sizeof(sw_floats))

/* A file that asks for more lanes defines SW_KERNEL, to mark the functions that need its instructions. */
#ifndef SW_KERNEL
#define SW_KERNEL SW_INLINE
#endif

SW_KERNEL sw_floats sw_read(const float *from)
{
    sw_floats vector;
    SW_LOAD(vector, from);
    return vector;
}

/* sw_lesser and sw_greater give b if either is NaN. sw_total adds up the lanes, and sw_least finds the least. */
#if SW_WIDTH >= 4 && defined(__SSE__)
#include <immintrin.h>
SW_INLINE float sw_total_of_four(__m128 four)
{
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}
SW_INLINE float sw_least_of_four(__m128 four)
{
    __m128 two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return two[0] < two[1] ? two[0] : two[1];
}
#endif

#if SW_WIDTH == 8
#define sw_lesser _mm256_min_ps
#define sw_greater _mm256_max_ps
#define sw_root _mm256_sqrt_ps
#define sw_total(eight) sw_total_of_four(_mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1))
#define sw_least(eight) sw_least_of_four(_mm_min_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1)))
#elif SW_WIDTH == 4 && defined(__SSE__)
#define sw_lesser _mm_min_ps
#define sw_greater _mm_max_ps
#define sw_root _mm_sqrt_ps
#define sw_total sw_total_of_four
#define sw_least sw_least_of_four
#else
SW_INLINE sw_floats sw_lesser(sw_floats a, sw_floats b) { return SW_WHERE(a < b, a, b); }
SW_INLINE sw_floats sw_greater(sw_floats a, sw_floats b) { return SW_WHERE(a > b, a, b); }
SW_INLINE sw_floats sw_root(sw_floats values)
{
    float lanes[SW_WIDTH];
    SW_STORE(lanes, values);
    for (int lane = 0; lane < SW_WIDTH; lane++) lanes[lane] = sqrtf(lanes[lane]);
    return sw_read(lanes);
}
SW_INLINE float sw_total(sw_floats values)
{
    float lanes[SW_WIDTH], total = 0;
    SW_STORE(lanes, values);
    for (int lane = 0; lane < SW_WIDTH; lane++) total += lanes[lane];
    return total;
}
SW_INLINE float sw_least(sw_floats values)
{
    float lanes[SW_WIDTH], least = INFINITY;
    SW_STORE(lanes, values);
    for (int lane = 0; lane < SW_WIDTH; lane++) least = lanes[lane] < least ? lanes[lane] : least;
    return least;
}
#endif

#endif
