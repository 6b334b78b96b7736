/* Taking wild values out of a window, and moving what came before a jump to the level after it. */
#include "series.h"

enum {
    LEAST_CHANGES = 8,   /* fewer do not show what is usual */
    STEPS_PER_WILD = 100 /* and one more in any window. Each makes two large changes. */
};

#define FAR 5.0 /* times the largest usual change */

/* The k-th largest of n values, from 0, by Hoare's selection. It reorders them. */
static double kth_largest(double *values, ptrdiff_t n, ptrdiff_t k)
{
    for (ptrdiff_t low = 0, high = n - 1; low < high;) {
        double pivot = values[k];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] > pivot) i++;
            while (values[j] < pivot) j--;
            if (i > j) break;
            double held = values[i];
            values[i++] = values[j];
            values[j--] = held;
        }
        if (j < k) low = i;
        if (k < i) high = j;
    }
    return values[k];
}

/* The next step that has a value, or n. */
static size_t next_known(const double *values, size_t n, size_t at)
{
    while (at < n && isnan(values[at])) at++;
    return at;
}

/* How large a change between neighbours must be to be far, or infinity. */
static double far_change(const double *values, size_t n, double *spare)
{
    size_t count = 0;
    for (size_t at = 0, next; (next = next_known(values, n, at + 1)) < n; at = next)
        spare[count++] = fabs(values[next] - values[at]);
    if (count < LEAST_CHANGES) return INFINITY;
    double usual = kth_largest(spare, (ptrdiff_t)count, (ptrdiff_t)(2 * (1 + count / STEPS_PER_WILD)));
    return usual > 0 ? FAR * usual : INFINITY;
}

/* Whether the same phase of a neighbouring cycle comes nearer than `within`. */
static int recurs(const double *values, size_t n, size_t at, const uint32_t *seasons, double within)
{
    for (size_t s = 0; s < 2 && seasons[s]; s++) {
        if (at >= seasons[s] && fabs(values[at] - values[at - seasons[s]]) < within) return 1;
        if (at + seasons[s] < n && fabs(values[at] - values[at + seasons[s]]) < within) return 1;
    }
    return 0;
}

static void drop_wild_values(double *values, size_t n, const uint32_t *seasons, double far)
{
    double before = NAN;
    for (size_t at = 0, next; at < n; at = next) {
        next = next_known(values, n, at + 1);
        double value = values[at];
        double after = next < n ? values[next] : NAN;
        /* fmax and fmin pass over a missing neighbour. */
        double apart = fmax(value - fmax(before, after), fmin(before, after) - value);
        if (apart > far && !recurs(values, n, at, seasons, apart / 2))
            values[at] = NAN;
        else
            before = value;
    }
}

/* Going back in time, each value is moved by the jumps after it: in proportion, if none is negative and the jump is
 * between positive values. */
static void close_jumps(double *values, size_t n, const uint32_t *seasons, double far, double *raw)
{
    int is_signed = 0;
    for (size_t at = 0; at < n; at++) is_signed |= values[at] < 0;
    memcpy(raw, values, n * sizeof *raw);
    double factor = 1;
    double shift = 0;
    for (size_t at = n, later = n; at--;) {
        if (isnan(raw[at])) continue;
        double jump = later < n ? fabs(raw[later] - raw[at]) : 0;
        if (jump > far && !(recurs(raw, n, at, seasons, jump / 2) && recurs(raw, n, later, seasons, jump / 2))) {
            if (!is_signed && raw[at] > 0 && values[later] > 0 && shift == 0)
                factor = values[later] / raw[at];
            else
                shift = values[later] - factor * raw[at];
        }
        values[at] = factor * raw[at] + shift;
        later = at;
    }
}

void sw_clean(double *values, size_t n, const uint32_t *seasons, double *spare)
{
    double far = far_change(values, n, spare);
    if (far == INFINITY) return;
    drop_wild_values(values, n, seasons, far);
    close_jumps(values, n, seasons, far, spare);
}
