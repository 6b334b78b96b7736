/* One row's mixture of leaves, as the forecast routines see it. */
#ifndef SW_PARTS_H
#define SW_PARTS_H

#include "../base/common.h"

typedef struct {
    const uint32_t *members;
    const double *cumulative; /* or NULL */
    uint32_t size;
    uint32_t readable;        /* members from here to the end of the tree */
    const uint8_t *ascending; /* whether the members are one leaf's own; read only when needed */
    double scale;             /* turns a member's weight into probability */
} sw_part;

typedef struct {
    sw_part *parts;
    uint32_t count;
    uint64_t size; /* members in all */
    int has_tallies;
} sw_row_mixture;

/* A float counts exactly up to 2^24. */
SW_INLINE int sw_is_tallied(uint32_t size, uint32_t n_ranks)
{
    return (uint64_t)SW_TALLY_ROOM * size >= n_ranks && size <= 1 << 24;
}

SW_INLINE const uint32_t *sw_leaves_of(const sw_mixture *mixture, size_t i)
{
    return mixture->leaves + i * mixture->n_trees;
}

/* A node that holds `share` of a row's probability. */
SW_INLINE sw_part sw_part_of(const sw_tree *tree, uint32_t node, double share)
{
    sw_span span = tree->spans[node];
    return (sw_part){.members = tree->members + span.start,
                     .cumulative = tree->cumulative ? tree->cumulative + span.start : NULL,
                     .size = span.stop - span.start,
                     .readable = tree->spans->stop - span.start,
                     .ascending = tree->ascending + node,
                     .scale = share / span.weight};
}

/* A node's say in a mixture: equal, or under pooling the mean weight of its members. */
SW_INLINE double sw_say(const sw_tree *tree, uint32_t node, sw_mixing mixing)
{
    return mixing == SW_POOLED ? tree->spans[node].weight / (tree->spans[node].stop - tree->spans[node].start) : 1;
}

SW_INLINE double sw_total_say(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *leaves)
{
    double total = 0;
    uint32_t count = 0;
    for (uint32_t t = 0; t < mixture->n_trees; t++) count += leaves[t] != SW_NONE;
    for (uint32_t t = 0; mixing == SW_POOLED && t < mixture->n_trees; t++)
        if (leaves[t] != SW_NONE) total += sw_say(mixture->trees + t, leaves[t], mixing);
    return mixing == SW_POOLED ? total : count;
}

enum { SW_FEW_MEMBERS = 32 }; /* too few to be worth searching for runs of ties */

/* The member after a run of tied targets that starts at `at`. A short run may be cut into single members. */
SW_INLINE uint32_t sw_end_of_ties(const sw_part *part, uint32_t at, const uint32_t *last_tie)
{
    uint32_t last = last_tie[part->members[at]];
    if (!*part->ascending || part->size <= SW_FEW_MEMBERS || at + 1 == part->size || part->members[at + 1] > last)
        return at + 1;
    return at + sw_count_below(part->members + at, part->size - at, last + 1);
}

/* The probability in the first `count` members of an ascending part. */
SW_INLINE double sw_part_mass(const sw_part *part, uint32_t count)
{
    return part->scale * (part->cumulative && count ? part->cumulative[count - 1] : count);
}

#endif
