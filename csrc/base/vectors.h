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
#else
#define SW_WIDTH 1
typedef float sw_floats;
#endif

#define SW_LOAD(vector, from) memcpy(&(vector), from, sizeof(sw_floats))
#define SW_STORE(to, vector) memcpy(to, &(vector), sizeof(sw_floats))

#if SW_WIDTH == 1
SW_INLINE sw_floats sw_lesser(sw_floats a, sw_floats b) { return a < b ? a : b; }
SW_INLINE sw_floats sw_greater(sw_floats a, sw_floats b) { return a > b ? a : b; }
#elif SW_WIDTH == 4 && defined(__SSE__)
#include <xmmintrin.h>
SW_INLINE sw_floats sw_lesser(sw_floats a, sw_floats b) { return _mm_min_ps(a, b); }
SW_INLINE sw_floats sw_greater(sw_floats a, sw_floats b) { return _mm_max_ps(a, b); }
#elif SW_WIDTH == 4
typedef int32_t sw_mask __attribute__((vector_size(sizeof(sw_floats))));
SW_INLINE sw_floats sw_choose(sw_mask first, sw_floats a, sw_floats b)
{
    return (sw_floats)((first & (sw_mask)a) | (~first & (sw_mask)b));
}
SW_INLINE sw_floats sw_lesser(sw_floats a, sw_floats b) { return sw_choose(a < b, a, b); }
SW_INLINE sw_floats sw_greater(sw_floats a, sw_floats b) { return sw_choose(a > b, a, b); }
#endif

#endif
