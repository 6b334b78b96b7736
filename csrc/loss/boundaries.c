/* The estimates of boundaries.h on any processor. */
#include "boundaries.h"

#define SW_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "boundaries_kernel.h"

#define BYTE(b) {(b) & 1, (b) >> 1 & 1, (b) >> 2 & 1, (b) >> 3 & 1, (b) >> 4 & 1, (b) >> 5 & 1, (b) >> 6 & 1, (b) >> 7}
#define BYTES_4(b) BYTE(b), BYTE(b + 1), BYTE(b + 2), BYTE(b + 3)
#define BYTES_16(b) BYTES_4(b), BYTES_4(b + 4), BYTES_4(b + 8), BYTES_4(b + 12)
#define BYTES_64(b) BYTES_16(b), BYTES_16(b + 16), BYTES_16(b + 32), BYTES_16(b + 48)
const float sw_bits_of_byte[256][8] = {BYTES_64(0), BYTES_64(64), BYTES_64(128), BYTES_64(192)};

void sw_measure_gaps(const double *y, uint32_t n, sw_gaps *gaps)
{
    gaps->n = n;
    gaps->range = y[n - 1] - y[0];
    gaps->first_moment = gaps->second_moment = 0;
    for (uint32_t i = 0; i + 1 < n; i++) gaps->gaps[i] = (float)((y[i + 1] - y[i]) / gaps->range);
    gaps->gaps[n - 1] = 0;
    for (uint32_t start = 0; start < n; start += SW_RUN) {
        double sum = 0, moment = 0, second = 0, before = start;
        for (uint32_t i = 1, size = sw_min(SW_RUN, n - start); i <= size; i++) {
            double gap = gaps->gaps[start + i - 1];
            sum += gap;
            moment += gap * i;
            second += gap * i * i;
        }
        gaps->runs[start / SW_RUN] = (sw_gap_run){sum, moment};
        gaps->first_moment += before * sum + moment;
        gaps->second_moment += before * (before * sum + 2 * moment) + second;
    }
}

void sw_estimate_cuts(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out)
{
    estimate_cuts(gaps, words, out);
}
