/* Quantiles of large leaves. */
#ifndef SW_BISECT_H
#define SW_BISECT_H

#include "parts.h"

/* A rank range can be halved at most this many times. */
enum { SW_BISECT_DEPTH = 31 };

/* Quantiles by bisecting the ranks, for ascending parts. `cuts` holds (SW_BISECT_DEPTH + 2) words per part. */
void sw_bisect_quantiles(const sw_row_mixture *row, const sw_targets *targets, const double *levels, size_t n_levels,
                         uint32_t *cuts, double *out);

#endif
