/* One row's mixture of leaves, as the forecast routines see it. */
#ifndef SW_PARTS_H
#define SW_PARTS_H

#include "../base/common.h"

typedef struct {
    const uint32_t *members;
    const double *cumulative; /* or NULL */
    uint32_t size;
    uint32_t readable; /* members from here to the end of the tree */
    double scale;      /* turns a member's weight into probability */
} sw_part;

typedef struct {
    sw_part *parts;
    uint32_t count;
    uint64_t size; /* members in all */
} sw_row_mixture;

/* The probability in the first `count` members of an ascending part. */
SW_INLINE double sw_part_mass(const sw_part *part, uint32_t count)
{
    return part->scale * (part->cumulative && count ? part->cumulative[count - 1] : count);
}

#endif
