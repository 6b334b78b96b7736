/* Estimates of the CRPS scores of 64 cuts at once, from one bit per row and cut. Like the sketch's bounds they only
 * decide what is scored exactly, so their own bits need not agree between processors.
 *
 * Take the node in y order, with a gap g after each row. If k of the i rows so far go left, of K in all, that gap lies
 * between k (K - k) pairs of the left side, and m (M - m) of the right, where m = i - k. So both sides' sums of
 * distances follow from the sums of g k, g k^2 and g k i, and every cut adds up the same terms in its own vector lane.
 * Within a run of rows that is done in single precision, with k and i counted from the start of the run.
 */
#ifndef SW_BOUNDARIES_H
#define SW_BOUNDARIES_H

#include "sketch.h"

enum { SW_WORD_BITS = 64 };

/* Over one run: the sums of g, and of g i with i counted from the run's start. */
typedef struct {
    double gaps, moment;
} sw_gap_run;

typedef struct {
    uint32_t n, least; /* rows, and the fewest that a side may have */
    int leave_one_out;
    double range; /* of y; the gaps are in units of it */
    float *gaps;
    sw_gap_run *runs;
    double first_moment, second_moment; /* the sums of g i and of g i^2 */
} sw_gaps;

/* Only the `wanted` cuts are filled. One whose side is too small has infinite bounds. */
typedef struct {
    uint64_t wanted;
    int32_t n_left[SW_WORD_BITS];
    float floor[SW_WORD_BITS];        /* in units of the range */
    float least_floor, least_ceiling; /* of them all */
} sw_cut_estimates;

/* For n ascending targets that are not all equal. */
void sw_measure_gaps(const double *y, uint32_t n, sw_gaps *gaps);

/* Row b holds the bits of the byte b, lowest first, as 0 or 1. */
extern const float sw_bits_of_byte[256][8];

void sw_estimate_cuts(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out);
#ifdef SW_AVX2
void sw_estimate_cuts_avx2(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out);
#endif

#endif
