/* Constants and helpers that every part of the library shares. */
#ifndef SW_COMMON_H
#define SW_COMMON_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "../scorewood.h"

/* The one guard around everything that is not ISO C99. Define SW_NO_VECTOR to build without it. */
#if defined(__GNUC__) && !defined(SW_NO_VECTOR)
#define SW_GENERIC_VECTORS
#if defined(__x86_64__)
#define SW_AVX2
#define SW_TARGET __attribute__((target("avx2,fma,bmi,bmi2"))) /* sw_has_vector_code checks for each */
#endif
#define SW_PREFETCH(address) __builtin_prefetch(address)
#define SW_INLINE static inline __attribute__((always_inline))
SW_INLINE uint32_t sw_lowest_bit(uint64_t word) { return (uint32_t)__builtin_ctzll(word); }
SW_INLINE uint32_t sw_highest_bit(uint64_t word) { return 63 - (uint32_t)__builtin_clzll(word); }
#else
#define SW_PREFETCH(address) ((void)(address))
#define SW_INLINE static inline
SW_INLINE uint32_t sw_highest_bit(uint64_t word)
{
    uint32_t bit = 0;
    for (uint32_t step = 32; step; step /= 2)
        if (word >> (bit + step)) bit += step;
    return bit;
}
SW_INLINE uint32_t sw_lowest_bit(uint64_t word) { return sw_highest_bit(word & (~word + 1)); }
#endif

#define SW_RANK_TOLERANCE 1e-12  /* of the total weight */
#define SW_SAME_LEVEL 1e-14      /* two roundings of one level, far inside that */
#define SW_SCORE_TOLERANCE 1e-10 /* of the node's loss */
#define SW_TWO_UNITS (2 - 1e-9)  /* the least weight that has a leave-one-out loss */
#define SW_NONE UINT32_MAX

/* The cumulative weight that a value must reach to be the quantile at `target`, out of `total`. */
SW_INLINE double sw_reach(double target, double total) { return target - SW_RANK_TOLERANCE * total; }

SW_INLINE double sw_weight(const double *w, size_t i) { return w ? w[i] : 1.0; }
SW_INLINE uint32_t sw_min(uint32_t a, uint32_t b) { return a < b ? a : b; }
SW_INLINE uint32_t sw_max(uint32_t a, uint32_t b) { return a > b ? a : b; }

/* How many of n ascending values are below `stop`. */
SW_INLINE uint32_t sw_count_below(const uint32_t *values, uint32_t n, uint32_t stop)
{
    uint32_t base = 0;
    for (; n > 1; n -= n / 2) base += values[base + n / 2 - 1] < stop ? n / 2 : 0;
    return base + (n && values[base] < stop);
}

/* Kahan's compensated sum: a million equal weights must add up within the rank tolerance. */
typedef struct {
    double value, error;
} sw_sum;

SW_INLINE double sw_accumulate(sw_sum *sum, double term)
{
    double corrected = term - sum->error, next = sum->value + corrected;
    sum->error = (next - sum->value) - corrected;
    return sum->value = next;
}

/* SplitMix64, addressed by index, so that no result depends on the order in which words are drawn. */
SW_INLINE uint64_t sw_word(uint64_t seed, uint64_t index)
{
    uint64_t z = seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* A uniform number in [0, 1), and a whole one in [0, n), from word `index` of a stream. */
SW_INLINE double sw_uniform(uint64_t seed, uint64_t index)
{
    return (double)(int64_t)(sw_word(seed, index) >> 11) * 0x1p-53;
}
SW_INLINE uint32_t sw_below(uint64_t seed, uint64_t index, uint32_t n)
{
    return (uint32_t)(sw_uniform(seed, index) * n);
}

/* The allocation seam: the failure tests link their own alloc.c. */
void *sw_alloc(size_t bytes);
void *sw_alloc_zeroed(size_t bytes);
void sw_free(void *memory);

/* Under AddressSanitizer, the gaps between a block's arrays are out of bounds too. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define SW_FORBID(address, bytes) ASAN_POISON_MEMORY_REGION(address, bytes)
#define SW_ALLOW(address, bytes) ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#else
#define SW_FORBID(address, bytes) ((void)0)
#define SW_ALLOW(address, bytes) ((void)0)
#endif

/* Many arrays in one allocation. Run the same sw_take calls twice: with base NULL to measure, then to carve. */
typedef struct {
    char *base;
    size_t used;
} sw_block;

SW_INLINE void *sw_take(sw_block *block, size_t count, size_t size)
{
    size_t at = block->used;
    block->used += (count * size + 63) / 64 * 64 + 64;
    if (!block->base) return NULL;
    at += (64 - (uintptr_t)block->base % 64) % 64;
    SW_FORBID(block->base + at + count * size, block->used - at - count * size);
    return block->base + at;
}

/* Allocates what was measured and rewinds; 0 if memory ran out. */
SW_INLINE int sw_block_open(sw_block *block)
{
    block->base = sw_alloc(block->used);
    block->used = 0;
    return block->base != NULL;
}

#endif
