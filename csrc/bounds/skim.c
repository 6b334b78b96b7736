/* The first look of skim.h on any processor. */
#include "skim.h"

#include "skim_kernel.h"

uint32_t sw_skim(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar)
{
    return skim(sketch, next, step, count, bar);
}
