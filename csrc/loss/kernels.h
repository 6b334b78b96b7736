/* The inner loops that have a vector form. Apart from the bounds, each form adds the same numbers in the same order. */
#ifndef SW_KERNELS_H
#define SW_KERNELS_H

#include "batch.h"
#include "boundaries.h"
#include "skim.h"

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

/* A move says where a split sends a row: the bits in which its position changes, below a top bit for its side.
 * One XOR then renumbers an entry and leaves its key alone. */
SW_INLINE uint32_t sw_make_move(uint32_t from, uint32_t to, uint32_t goes_right)
{
    return (from ^ to) | goes_right << 31;
}
SW_INLINE uint32_t sw_move_side(uint32_t move) { return move >> 31; }
SW_INLINE sw_entry sw_moved(sw_entry entry, uint32_t move) { return entry ^ (move & SW_ROW_MASK); }

typedef struct {
    /* out[i] = sum over j < i of w[j] |y[i] - y[j]|, pair by pair. `w` may be NULL. */
    void (*distances_direct)(const double *y, const double *w, uint32_t n, double *out);
    /* The same through a tree; the entries' positions are y ranks. */
    void (*distances_wide)(const sw_entry *entries, const double *y, const double *w, uint32_t n,
                           const sw_wide_tree *tree, double *out);
    /* For each cut k in [low, high], score[k] becomes infinite if entries k - 1 and k tie. Returns the least. */
    double (*least_score)(const sw_entry *entries, uint32_t low, uint32_t high, double *score);
    /* Moves `count` rows to an empty side, from next[0], next[step] and so on, and bounds the cut after each.
     * `count` is a multiple of 8. Only the AVX2 form takes a linear sketch. */
    void (*extend_side)(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
    uint32_t (*skim)(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar);
    void (*bound_batch)(const sw_sketch *sketch, sw_batch *batch);
    /* Renumbers the entries, keeps the left ones in `list`, moves the others to `spare` and counts them. */
    size_t (*deal_entries)(sw_entry *list, size_t n, const uint32_t *moves, sw_entry *spare);
    void (*estimate_cuts)(const sw_gaps *gaps, const uint64_t *words, sw_cut_estimates *out);
} sw_kernels;

/* Deals entries first..n-1, when `right` of those before went right. */
SW_INLINE size_t sw_deal_from(sw_entry *list, size_t first, size_t n, const uint32_t *moves, sw_entry *spare,
                              size_t right)
{
    for (size_t i = first; i < n; i++) {
        uint32_t move = moves[sw_position(list[i])];
        list[i - right] = spare[right] = sw_moved(list[i], move);
        right += sw_move_side(move);
    }
    return right;
}

const sw_kernels *sw_choose_kernels(sw_algorithm algorithm);

/* NULL unless this build and this processor both have vector code. */
const sw_kernels *sw_vector_kernels(void);

void sw_extend_side(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
#ifdef SW_AVX2
void sw_extend_side_avx2(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, sw_side *side);
#endif

#endif
