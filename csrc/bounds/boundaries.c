/* The estimates of boundaries.h on any processor. */
#include "boundaries.h"

#define SW_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "boundaries_kernel.h"

#define BYTE(b) {(b) & 1, (b) >> 1 & 1, (b) >> 2 & 1, (b) >> 3 & 1, (b) >> 4 & 1, (b) >> 5 & 1, (b) >> 6 & 1, (b) >> 7}
#define BYTES_4(b) BYTE(b), BYTE(b + 1), BYTE(b + 2), BYTE(b + 3)
#define BYTES_16(b) BYTES_4(b), BYTES_4(b + 4), BYTES_4(b + 8), BYTES_4(b + 12)
#define BYTES_64(b) BYTES_16(b), BYTES_16(b + 16), BYTES_16(b + 32), BYTES_16(b + 48)
const float sw_bits_of_byte[256][8] = {BYTES_64(0), BYTES_64(64), BYTES_64(128), BYTES_64(192)};

enum { STRANDS = 4 }; /* sums that do not wait for each other */

/* The sums of g, g i and g i^2 over a run, where i counts from 1. Up to three gaps past its end are read, and are 0. */
static void sum_gaps(const float *gaps, uint32_t size, double *moments)
{
    double sums[3][STRANDS] = {{0}}, place[STRANDS] = {1, 2, 3, 4};
    for (size_t first = 0; first < size; first += STRANDS) {
        for (size_t strand = 0; strand < STRANDS; strand++) {
            double gap = gaps[first + strand], moment = gap * place[strand];
            sums[0][strand] += gap;
            sums[1][strand] += moment;
            sums[2][strand] += moment * place[strand];
            place[strand] += (double)STRANDS;
        }
    }
    for (size_t power = 0; power < 3; power++)
        moments[power] = (sums[power][0] + sums[power][2]) + (sums[power][1] + sums[power][3]);
}

void sw_measure_gaps(const double *y, uint32_t n, sw_gaps *gaps)
{
    double range = y[n - 1] - y[0] + DBL_MIN, per_range = 1 / range; /* the addition keeps the reciprocal finite */
    float *out = gaps->gaps;
    gaps->n = n;
    gaps->range = range;
    gaps->first_moment = gaps->second_moment = 0;
    for (size_t i = 0; i + 1 < n; i++) out[i] = (float)((y[i + 1] - y[i]) * per_range);
    memset(out + n - 1, 0, STRANDS * sizeof *out);
    for (uint32_t start = 0; start < n; start += SW_RUN) {
        double moments[3], before = start;
        sum_gaps(out + start, sw_min(SW_RUN, n - start), moments);
        gaps->runs[start / SW_RUN] = (sw_gap_run){moments[0], moments[1]};
        gaps->first_moment += before * moments[0] + moments[1];
        gaps->second_moment += before * (before * moments[0] + 2 * moments[1]) + moments[2];
    }
}

void sw_estimate_cuts(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out)
{
    estimate_cuts(gaps, words, out);
}
