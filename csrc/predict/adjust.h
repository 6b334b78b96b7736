/* A blend's formulas. Each maps a quantile function point by point, so it serves quantiles and atoms alike. */
#ifndef SW_ADJUST_H
#define SW_ADJUST_H

#include "../base/common.h"

enum {
    SW_LOW_SCALE,
    SW_LOW_START,
    SW_LOW_QUARTILE,
    SW_MEDIAN,
    SW_HIGH_QUARTILE,
    SW_HIGH_START,
    SW_HIGH_SCALE,
    SW_N_MARKS
};

#define SW_USUAL_TAIL 0.05 /* beyond each end of a 90% interval */

SW_INLINE double sw_within(double value, double low, double high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* The point `share` of the way from a to b, which is exact where they are equal. */
SW_INLINE double sw_between(double a, double b, double share)
{
    return sw_within(a * (1 - share) + b * share, a < b ? a : b, a > b ? a : b);
}

/* The value stays on its guide's side of each point mass. */
SW_INLINE double sw_guided(const sw_support *support, double value, double guide)
{
    for (const double *at = support->point_masses;
         support->n_point_masses && at < support->point_masses + support->n_point_masses; at++)
        value = sw_within(value, guide >= *at ? *at : -INFINITY, guide <= *at ? *at : INFINITY);
    return value;
}

/* The value rounded to any lattice, moved by whole steps that reach at least `by`, and held within the limits. */
SW_INLINE double sw_confined(const sw_support *support, double value, double by)
{
    if (support->step == 0) return sw_within(value + by, support->low, support->high);
    double steps = rint((value * support->denominator - support->origin) / support->step);
    if (by != 0) steps += copysign(ceil(fabs(by / (support->step / support->denominator))), by);
    return sw_within((support->origin + steps * support->step) / support->denominator, support->low, support->high);
}

/* The level `from` goes to `to`, and so does its mirror image. The median and the ends stay, and the rest is linear. */
SW_INLINE double sw_moved_level(double level, double from, double to)
{
    const double x[] = {0, from, 0.5, 1 - from, 1}, y[] = {0, to, 0.5, 1 - to, 1};
    size_t k = 0;
    while (k < 4 && level >= x[k + 1]) k++;
    return k == 4 ? 1 : (y[k + 1] - y[k]) / (x[k + 1] - x[k]) * (level - x[k]) + y[k];
}

/* How far a slice of an upper tail lies beyond its start, for a row with these quantiles. */
SW_INLINE double sw_excess(const sw_tail *tail, size_t slice, double outer, double quartile, double median)
{
    double spread = outer - (isnan(tail->middle) ? median : tail->middle);
    int is_heavy = tail->edge != 0 && quartile - median < tail->edge * (outer - median);
    return (tail->offset + (spread > 0 ? spread : 0)) * (is_heavy ? tail->heavy : tail->excesses)[slice];
}

/* The value of one of the steps that end at the blend's `ends`, from the quantiles at its marks. The body's is NaN. */
SW_INLINE double sw_tail_step(const sw_blend *blend, const double *marked, size_t step)
{
    const size_t body = blend->lower.n_slices;
    if (step == body) return NAN;
    double by = step < body ? -sw_excess(&blend->lower, body - 1 - step, -marked[SW_LOW_SCALE],
                                         -marked[SW_LOW_QUARTILE], -marked[SW_MEDIAN])
                            : sw_excess(&blend->upper, step - body - 1, marked[SW_HIGH_SCALE], marked[SW_HIGH_QUARTILE],
                                        marked[SW_MEDIAN]);
    return sw_confined(&blend->tail_support, marked[step < body ? SW_LOW_START : SW_HIGH_START], by);
}

/* A tail's value, or in the body the base's. */
SW_INLINE double sw_tailed(const sw_blend *blend, double of_step, double of_base)
{
    return isnan(of_step) ? of_base : sw_guided(&blend->tail_support, of_step, of_base);
}

#endif
