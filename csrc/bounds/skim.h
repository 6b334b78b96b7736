/* A first, coarser look at a large listing under CRPS without weights, which finds the side's sum only after each block
 * of rows.
 *
 * Inside a block of m rows, the sum S of sketch.h strays from the straight line between its values at the two ends by
 * at most r, where r^2 is m / 4 times the block's share of the loss. So no cut in the block has |S| above the greater
 * of those two norms plus r. Most listings are thus ruled out whole, and the rest up to a short reach.
 *
 * In a node too large for the cache, each group of g neighbouring positions stands in for its rows, with the middle of
 * their projections. Every coordinate rises with the position, by the root of its interval's width in all, so no sum of
 * rows is out by more than g / 2 times the root of y's range. A group's share is the greatest of its rows', which puts
 * a sum out by at most g times that range.
 */
#ifndef SW_SKIM_H
#define SW_SKIM_H

#include "sketch.h"

/* Of the `count` cuts after next[0], next[step] and so on: how far the last one lies that might score below `bar`.
 * The bar falls if a cut between two blocks is found to be better. */
uint32_t sw_skim(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar);
#ifdef SW_AVX2
uint32_t sw_skim_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar);
#endif

#endif
