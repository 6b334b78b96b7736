/* sw_doubles holds SW_DOUBLE_WIDTH doubles, as sw_floats in vectors.h holds floats. */
#ifndef SW_DOUBLES_H
#define SW_DOUBLES_H

#include "common.h"

/* SW_IF gives the value where the condition holds, and 0 elsewhere. */
#ifdef SW_GENERIC_VECTORS
#ifndef SW_DOUBLE_WIDTH
#define SW_DOUBLE_WIDTH 2
#endif
typedef double sw_doubles __attribute__((vector_size(SW_DOUBLE_WIDTH * sizeof(double))));
typedef int64_t sw_longs __attribute__((vector_size(sizeof(sw_doubles))));
#define SW_IF(condition, value) ((sw_doubles)((sw_longs)(condition) & (sw_longs)(value)))
#else
#define SW_DOUBLE_WIDTH 1
typedef double sw_doubles;
#define SW_IF(condition, value) ((condition) ? (value) : 0)
#endif

#ifndef SW_KERNEL
#define SW_KERNEL SW_INLINE
#endif

SW_KERNEL sw_doubles sw_every_double(double number) { return number - (sw_doubles){0}; }
SW_KERNEL void sw_write_doubles(double *to, sw_doubles vector) { memcpy(to, &vector, sizeof vector); }

SW_KERNEL sw_doubles sw_read_doubles(const double *from)
{
    sw_doubles vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

/* sw_least and sw_most give b if either is NaN. */
#if SW_DOUBLE_WIDTH == 4
#include <immintrin.h>
#define sw_least _mm256_min_pd
#define sw_most _mm256_max_pd
#elif SW_DOUBLE_WIDTH == 2 && defined(__SSE2__)
#include <immintrin.h>
#define sw_least _mm_min_pd
#define sw_most _mm_max_pd
#else
SW_INLINE sw_doubles sw_least(sw_doubles a, sw_doubles b) { return SW_IF(a < b, a) + SW_IF((a < b) == 0, b); }
SW_INLINE sw_doubles sw_most(sw_doubles a, sw_doubles b) { return SW_IF(a > b, a) + SW_IF((a > b) == 0, b); }
#endif

#endif
