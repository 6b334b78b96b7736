/* The scans' inner loops that have a vector form. Each form adds the same numbers in the same order. */
#ifndef SW_SCAN_KERNELS_H
#define SW_SCAN_KERNELS_H

#include "../base/sort.h"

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
    /* For each cut k in [low, high], score[k] becomes infinite if entries k - 1 and k tie. Returns the least. */
    double (*least_score)(const sw_entry *entries, uint32_t low, uint32_t high, double *score);
} sw_scan_kernels;

const sw_scan_kernels *sw_choose_scan_kernels(int has_vectors);
#ifdef SW_AVX2
extern const sw_scan_kernels sw_scan_kernels_avx2;
#endif

#endif
