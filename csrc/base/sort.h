/* Entries: rows listed in the order of one feature. */
#ifndef SW_SORT_H
#define SW_SORT_H

#include "common.h"

/* The high half is a key, equal exactly for equal values and SW_NONE for missing ones.
 * The low half is the row's position in its node. */
typedef uint64_t sw_entry;

SW_INLINE sw_entry sw_make_entry(uint32_t key, uint32_t position) { return (uint64_t)key << 32 | position; }
SW_INLINE uint32_t sw_key(sw_entry entry) { return (uint32_t)(entry >> 32); }
SW_INLINE uint32_t sw_position(sw_entry entry) { return (uint32_t)entry; }

/* Lists positions 0..n-1 by ascending x, stably, NaN last. `spare` holds n entries. */
void sw_sort(const double *x, uint32_t n, sw_entry *entries, sw_entry *spare);

#endif
