/* The one rule that sends a row left or right, in growth and in prediction. */
#ifndef SW_SIDES_H
#define SW_SIDES_H

#include "common.h"

SW_INLINE uint32_t sw_number_goes_right(double x, double threshold, uint32_t test)
{
    return (uint32_t)((x > threshold) | ((isnan(x) != 0) & ((test & SW_MISSING_RIGHT) != 0)));
}

/* `labels` is a count, then the codes that do not follow the unseen labels. Any negative x is an unseen label. */
SW_INLINE uint32_t sw_label_goes_right(double x, const uint32_t *labels, uint32_t test)
{
    uint32_t missing_right = (test & SW_MISSING_RIGHT) != 0;
    if (isnan(x)) return missing_right;
    uint32_t code = x >= 0 && x < (double)SW_MAX_ROWS ? (uint32_t)x : SW_NONE;
    uint32_t below = sw_count_below(labels + 1, labels[0], code);
    uint32_t is_listed = (below < labels[0]) & (labels[sw_min(below + 1, labels[0])] == code);
    uint32_t unseen_right = missing_right ^ ((test & SW_UNSEEN_APART) != 0);
    return is_listed ^ unseen_right;
}

SW_INLINE uint32_t sw_goes_right(const sw_tree *tree, const sw_node *node, double x)
{
    if (node->test & SW_CATEGORICAL) return sw_label_goes_right(x, tree->labels + (size_t)node->threshold, node->test);
    return sw_number_goes_right(x, node->threshold, node->test);
}

#endif
