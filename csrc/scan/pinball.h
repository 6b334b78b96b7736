/* What the ways of scanning the pinball loss share. */
#ifndef SW_PINBALL_H
#define SW_PINBALL_H

#include "criterion.h"

/* The cumulative weight at which a level's forecast sits: tau W, or tau (W - 1) under leave-one-out. */
SW_INLINE double sw_level_target(const sw_loss *loss, uint32_t m, double weight)
{
    return loss->levels[m] * (loss->leave_one_out ? weight - 1 : weight);
}

/* L(z), from the totals of all rows and of those up to z. */
SW_INLINE double sw_pinball_at(double level, double z, const sw_cursor *all, const sw_cursor *below)
{
    return level * (all->sum - all->weight * z) + (below->weight * z - below->sum);
}

enum { SW_GROUP = 4 }; /* levels that share one pass over a list */

/* A link holds three positions, each plus one, so that a step is a lookup; 0 and n + 1 are the ends. */
enum { SW_PREVIOUS, SW_SAME, SW_NEXT };
typedef struct {
    uint32_t to[4];
} sw_link;

SW_INLINE void sw_link_all(sw_link *links, size_t n)
{
    for (size_t i = 1; i <= n; i++)
        for (uint32_t j = 0; j < 4; j++) links[i].to[j] = (uint32_t)i - 1 + j;
}

SW_INLINE void sw_unlink(sw_link *links, uint32_t gone)
{
    uint32_t before = links[gone].to[SW_PREVIOUS], after = links[gone].to[SW_NEXT];
    links[before].to[SW_NEXT] = after;
    links[after].to[SW_PREVIOUS] = before;
}

/* Each writes out[k], the loss of the first k entries, for k in least..n. The weighted list returns 0 if the weights
 * are too uneven or too light for it. */
void sw_pinball_by_list(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out);
int sw_pinball_by_weighted_list(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out);
sw_status sw_pinball_by_cursors(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out);
sw_status sw_pinball_by_heaps(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out);

#endif
