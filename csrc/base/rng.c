/* SplitMix64, addressed by index, so that no result depends on the order in which words are drawn. */
#include "common.h"

uint64_t sw_random(uint64_t seed, uint64_t index)
{
    uint64_t z = seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

double sw_uniform(uint64_t seed, uint64_t index) { return (double)(int64_t)(sw_random(seed, index) >> 11) * 0x1p-53; }

uint32_t sw_below(uint64_t seed, uint64_t index, uint32_t n) { return (uint32_t)(sw_uniform(seed, index) * n); }

void sw_draw_rows(uint64_t seed, uint32_t n, uint32_t size, int replace, uint8_t *counts)
{
    if (replace) {
        memset(counts, 0, n);
        for (uint32_t i = 0; i < size; i++) counts[sw_below(seed, i, n)]++;
        return;
    }
    /* Take each row with probability (rows still wanted) / (rows still to come). */
    for (uint32_t i = 0; i < n; i++) {
        counts[i] = sw_below(seed, i, n - i) < size;
        size -= counts[i];
    }
}
