/* The random streams of common.h, for callers, and draws of rows. */
#include "common.h"

uint64_t sw_random(uint64_t seed, uint64_t index) { return sw_word(seed, index); }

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
