/* The inner loops that have a vector form. Each form adds the same numbers in the same order. */
#ifndef SW_KERNELS_H
#define SW_KERNELS_H

#include "sort.h"

enum {
    SW_PAD = 16,       /* kernels may read and write this many values past the end of a scratch array */
    SW_MAX_HEIGHT = 10 /* 8^10 > SW_MAX_ROWS */
};

/* An 8-way Fenwick tree over positions. Slot j of a group of eight holds the total of slots 0..j-1, and each
 * slot of a level stands for one group of the level below:
 *
 *     level 1   [0 | g0 | g0+g1 | ...]
 *     level 0   [0 | v0 | v0+v1 | ...] [0 | v8 | v8+v9 | ...] ...
 *
 * The total below position p is the sum over levels l of slot p >> 3l. */
typedef struct {
    uint32_t height;
    size_t start[SW_MAX_HEIGHT], slots;
    double *weights, *sums; /* `slots` each; the kernel clears them */
} sw_wide_tree;

typedef struct {
    /* out[i] = sum over j < i of w[j] |y[i] - y[j]|, pair by pair. `w` may be NULL. */
    void (*distances_direct)(const double *y, const double *w, uint32_t n, double *out);
    /* The same through a tree; the entries' positions are y ranks. */
    void (*distances_wide)(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                           const sw_wide_tree *tree, double *out);
    /* For each cut k in [low, high], score[k] = left[k] + right[k], or infinity if entries k - 1 and k tie.
     * Returns the least. */
    double (*score_cuts)(const sw_entry *entries, const double *left, const double *right, uint32_t low, uint32_t high,
                         double *score);
} sw_kernels;

const sw_kernels *sw_choose_kernels(sw_algorithm algorithm);

/* NULL unless this build and this processor both have vector code. */
const sw_kernels *sw_vector_kernels(void);

#endif
