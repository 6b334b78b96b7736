/* The one rule that sends a row left or right, in growth and in prediction. */
#ifndef SW_SIDES_H
#define SW_SIDES_H

#include "common.h"

SW_INLINE uint32_t sw_number_goes_right(double x, double threshold, uint32_t test)
{
    return (uint32_t)((x > threshold) | ((isnan(x) != 0) & ((test & SW_MISSING_RIGHT) != 0)));
}

/* `labels` is a count, then the codes that do not follow the missing values. */
SW_INLINE uint32_t sw_label_goes_right(double x, const uint32_t *labels, uint32_t test)
{
    uint32_t code = x >= 0 && x < SW_MAX_ROWS ? (uint32_t)x : SW_NONE;
    uint32_t at = sw_min(sw_count_below(labels + 1, labels[0], code) + 1, labels[0]);
    return (labels[at] == code) != ((test & SW_MISSING_RIGHT) != 0);
}

#endif
