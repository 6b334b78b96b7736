/* Dealing a feature's list to a node's two children. */
#ifndef SW_MOVES_H
#define SW_MOVES_H

#include "../base/sort.h"

/* A move says where a split sends a row: the bits in which its position changes, below a top bit for its side.
 * One XOR then renumbers an entry and leaves its key alone. */
SW_INLINE uint32_t sw_make_move(uint32_t from, uint32_t to, uint32_t goes_right)
{
    return (from ^ to) | goes_right << 31;
}
SW_INLINE uint32_t sw_move_side(uint32_t move) { return move >> 31; }
SW_INLINE sw_entry sw_moved(sw_entry entry, uint32_t move) { return entry ^ (move & SW_ROW_MASK); }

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

/* Renumbers the entries, keeps the left ones in `list`, moves the others to `spare` and counts them. */
#ifdef SW_AVX2
size_t sw_deal_entries_avx2(sw_entry *list, size_t n, const uint32_t *moves, sw_entry *spare);
#endif
SW_INLINE size_t sw_deal_entries(sw_entry *list, size_t n, const uint32_t *moves, sw_entry *spare, int has_vectors)
{
#ifdef SW_AVX2
    if (has_vectors) return sw_deal_entries_avx2(list, n, moves, spare);
#endif
    (void)has_vectors;
    return sw_deal_from(list, 0, n, moves, spare, 0);
}

#endif
