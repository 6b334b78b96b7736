/* Taking outliers and excursions out of a window, and moving what came before a jump to the level after it. */
#include "series.h"

enum {
    BESIDE_JUMP = 3,        /* values on each side, whose means measure it */
    LONGER_THAN_SLUMP = 4,  /* times, that the values before one must be */
    LEAST_CHANGES = 8,      /* fewer do not show what is usual */
    STEPS_PER_OUTLIER = 100 /* and one more in any window. Each makes two large changes. */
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
    double usual = kth_largest(spare, (ptrdiff_t)count, (ptrdiff_t)(2 * (1 + count / STEPS_PER_OUTLIER)));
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

static void drop_outliers(double *values, size_t n, const uint32_t *seasons, double far)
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

/* Whether the values move about as much at the same phase of a neighbouring cycle. */
static int move_recurs(const double *values, size_t n, size_t at, size_t next, const uint32_t *seasons)
{
    double move = values[next] - values[at];
    for (size_t s = 0; s < 2 && seasons[s]; s++) {
        size_t by = seasons[s];
        if (at >= by && fabs(move - (values[next - by] - values[at - by])) < fabs(move) / 2) return 1;
        if (next + by < n && fabs(move - (values[next + by] - values[at + by])) < fabs(move) / 2) return 1;
    }
    return 0;
}

/* Marks the steps after which the values move far. */
static void find_jumps(const double *values, size_t n, const uint32_t *seasons, double far, unsigned char *is_jump)
{
    memset(is_jump, 0, n * sizeof *is_jump);
    for (size_t at = next_known(values, n, 0), next; (next = next_known(values, n, at + 1)) < n; at = next)
        is_jump[at] = fabs(values[next] - values[at]) > far && !move_recurs(values, n, at, next, seasons);
}

/* Before a jump from `at`, the values since they were last near the one after it; if those are few. */
static void drop_slump(double *values, size_t at, double after, double far, size_t n_known)
{
    size_t n_away = 0;
    size_t start = at + 1;
    for (; start > 0 && !(fabs(values[start - 1] - after) <= far / 2); start--)
        if (!isnan(values[start - 1])) n_away++;
    if (LONGER_THAN_SLUMP * n_away >= n_known - n_away) return;
    while (start <= at) values[start++] = NAN;
}

/* After a jump, the values until they come back; if they do, and are fewer than those before it. */
static void drop_excursions(double *values, size_t n, double far, const unsigned char *is_jump)
{
    size_t n_before = 0;
    for (size_t at = 0; at < n; at++) {
        if (isnan(values[at])) continue;
        n_before++;
        if (!is_jump[at]) continue;
        size_t n_away = 0;
        size_t back = next_known(values, n, at + 1);
        for (; back < n && fabs(values[back] - values[at]) > far / 2; back = next_known(values, n, back + 1)) n_away++;
        if (back >= n || n_away >= n_before) continue;
        for (size_t away = at + 1; away < back; away++) values[away] = NAN;
    }
}

/* The same where the values slid away, and only came back by a jump. */
static void drop_slumps(double *values, size_t n, double far, const unsigned char *is_jump)
{
    for (size_t at = 0; at < n; at++) {
        if (!is_jump[at]) continue;
        size_t n_known = 0;
        for (size_t before = 0; before <= at; before++)
            if (!isnan(values[before])) n_known++;
        drop_slump(values, at, values[next_known(values, n, at + 1)], far, n_known);
    }
}

/* Of the first few known values from `at` on, in the direction of `stop`, which is left out. */
static double mean_beside(const double *values, ptrdiff_t at, ptrdiff_t stop)
{
    double sum = 0;
    int count = 0;
    for (; at != stop && count < BESIDE_JUMP; at += at < stop ? 1 : -1) {
        if (isnan(values[at])) continue;
        sum += values[at];
        count++;
    }
    return sum / count;
}

/* Whether there are several values after `start`, and all are the one at `end`. */
static int never_moves(const double *values, ptrdiff_t start, ptrdiff_t end)
{
    int has_others = 0;
    for (ptrdiff_t at = start + 1; at < end; at++) {
        if (!isnan(values[at]) && values[at] != values[end]) return 0;
        has_others |= !isnan(values[at]);
    }
    return has_others;
}

/* Going back in time, each piece between two jumps is moved to the level after it. */
static void close_jumps(double *values, ptrdiff_t n, const unsigned char *is_jump)
{
    int is_signed = 0;
    for (ptrdiff_t at = 0; at < n; at++) is_signed |= values[at] < 0;
    for (ptrdiff_t end = n - 1; end >= 0; end--) {
        if (!is_jump[end]) continue;
        ptrdiff_t start = end - 1;
        while (start >= 0 && !is_jump[start]) start--;
        if (never_moves(values, start, end)) {
            while (end >= 0) values[end--] = NAN;
            return;
        }
        double before = mean_beside(values, end, start);
        double after = mean_beside(values, end + 1, n);
        int in_proportion = !is_signed && before > 0 && after > 0;
        for (ptrdiff_t at = end; at > start; at--)
            values[at] = in_proportion ? values[at] * (after / before) : values[at] + after - before;
    }
}

void sw_clean(double *values, size_t n, const uint32_t *seasons, double *spare)
{
    double far = far_change(values, n, spare);
    if (far == INFINITY) return;
    drop_outliers(values, n, seasons, far);
    unsigned char *is_jump = (unsigned char *)spare;
    find_jumps(values, n, seasons, far, is_jump);
    drop_excursions(values, n, far, is_jump);
    find_jumps(values, n, seasons, far, is_jump);
    drop_slumps(values, n, far, is_jump);
    find_jumps(values, n, seasons, far, is_jump);
    close_jumps(values, (ptrdiff_t)n, is_jump);
}
