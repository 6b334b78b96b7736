/* Averaging quantile functions: two step functions are cut at each other's levels, and then combine pointwise. */
#include "common.h"

#define SAME_LEVEL 1e-14 /* two roundings of one level, far inside the rank tolerance */

void sw_align_steps(const sw_steps *a, const sw_steps *b, size_t n, const sw_steps *out, int64_t *in_a, int64_t *in_b)
{
    int64_t at = 0;
    out->offsets[0] = 0;
    for (size_t row = 0; row < n; row++) {
        int64_t i = a->offsets[row], j = b->offsets[row], last_a = a->offsets[row + 1] - 1, last_b = b->offsets[row + 1] - 1;
        while (i <= last_a && j <= last_b) {
            double x = a->cumulative[i], y = b->cumulative[j];
            int ends = i == last_a && j == last_b;
            int next_a = i < last_a && (j == last_b || x <= y + SAME_LEVEL);
            int next_b = j < last_b && (i == last_a || y <= x + SAME_LEVEL);
            out->cumulative[at] = x < y ? x : y;
            in_a[at] = i;
            in_b[at++] = j;
            i += next_a | ends;
            j += next_b;
        }
        out->offsets[row + 1] = at;
    }
}
