/* Quantile functions as steps: aligning two of them so that they combine pointwise, reading one, and scoring it. */
#include "../base/common.h"

void sw_align_steps(const sw_steps *a, const sw_steps *b, size_t n, const sw_steps *out, int64_t *in_a, int64_t *in_b)
{
    int64_t at = 0;
    out->offsets[0] = 0;
    for (size_t row = 0; row < n; row++) {
        int64_t i = a->offsets[row], j = b->offsets[row], last_a = a->offsets[row + 1] - 1,
                last_b = b->offsets[row + 1] - 1;
        while (i <= last_a && j <= last_b) {
            double x = a->cumulative[i], y = b->cumulative[j];
            int ends = i == last_a && j == last_b;
            int next_a = i < last_a && (j == last_b || x <= y + SW_SAME_LEVEL);
            int next_b = j < last_b && (i == last_a || y <= x + SW_SAME_LEVEL);
            out->cumulative[at] = x < y ? x : y;
            in_a[at] = i;
            in_b[at++] = j;
            i += next_a | ends;
            j += next_b;
        }
        out->offsets[row + 1] = at;
    }
}

/* How many of n ascending values are below y or, if `closed`, at most y. */
static size_t count_up_to(const double *values, size_t n, double y, int closed)
{
    size_t low = 0;
    while (low < n) {
        size_t middle = low + (n - low) / 2;
        if (closed ? values[middle] <= y : values[middle] < y)
            low = middle + 1;
        else
            n = middle;
    }
    return low;
}

void sw_accumulate_steps(const sw_steps *steps, const double *mass, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        sw_sum sum = {0, 0};
        for (int64_t at = steps->offsets[i], stop = steps->offsets[i + 1]; at < stop; at++)
            steps->cumulative[at] = at + 1 < stop && sw_accumulate(&sum, mass[at]) < 1 ? sum.value : 1;
    }
}

void sw_step_quantiles(const sw_steps *steps, const double *values, size_t n, const double *levels, size_t n_levels,
                       size_t level_step, double *out)
{
    for (size_t i = 0; i < n; i++) {
        int64_t start = steps->offsets[i];
        size_t last = (size_t)(steps->offsets[i + 1] - start) - 1;
        for (size_t m = 0; m < n_levels; m++) {
            double level = levels[i * level_step + m];
            size_t step = level < 1 ? count_up_to(steps->cumulative + start, last, sw_reach(level, 1), 0) : last;
            out[i * n_levels + m] = (values + start)[step];
        }
    }
}

/* The CRPS is the integral of F^2 up to y plus that of (1 - F)^2 beyond it: positive terms, so nothing cancels. */
sw_status sw_judge_steps(const sw_steps *steps, const double *values, size_t n, const int64_t *starts, const double *y,
                         double *out)
{
    size_t room = (size_t)steps->offsets[n];
    double *before = sw_alloc(2 * room * sizeof *before);
    if (!before) return SW_NO_MEMORY;
    double *after = before + room;
    for (size_t i = 0; i < n; i++) {
        const double *v = values + steps->offsets[i], *f = steps->cumulative + steps->offsets[i];
        size_t size = (size_t)(steps->offsets[i + 1] - steps->offsets[i]);
        before[0] = after[size - 1] = 0;
        for (size_t j = 1, back = size - 1; j < size; j++, back--) {
            before[j] = before[j - 1] + f[j - 1] * f[j - 1] * (v[j] - v[j - 1]);
            after[back - 1] = after[back] + (1 - f[back - 1]) * (1 - f[back - 1]) * (v[back] - v[back - 1]);
        }
        for (int64_t k = starts[i]; k < starts[i + 1]; k++) {
            size_t below = count_up_to(v, size, y[k], 0), through = count_up_to(v, size, y[k], 1);
            double level = through ? f[through - 1] : 0, score = 0, *answer = out + 3 * k;
            if (through) score += before[through - 1] + level * level * (y[k] - v[through - 1]);
            if (through < size) score += after[through] + (1 - level) * (1 - level) * (v[through] - y[k]);
            answer[0] = below ? f[below - 1] : 0;
            answer[1] = level;
            answer[2] = score;
            if (isnan(v[0])) answer[0] = answer[1] = answer[2] = NAN;
        }
    }
    sw_free(before);
    return SW_OK;
}
