/* A series' observations up to an origin, laid out by step; and the lags that an autoregression reads of them. */
#include "series.h"

int sw_is_readable(const sw_history *history)
{
    const uint32_t *seasons = history->seasons;
    if (!history->window || history->window > SW_MAX_WINDOW) return 0;
    return sw_max(seasons[0], seasons[1]) <= history->window && (seasons[0] || !seasons[1]);
}

int sw_has_new_origin(const sw_questions *requests, size_t i)
{
    return i == 0 || requests->firsts[i] != requests->firsts[i - 1] || requests->stops[i] != requests->stops[i - 1];
}

size_t sw_open_window(const sw_history *history, int64_t first, int64_t stop, double *values)
{
    if (first < 0 || first >= stop || (uint64_t)stop > history->n) return 0;
    const int64_t *steps = history->steps;
    const uint64_t last = (uint64_t)steps[stop - 1];
    int64_t start = stop - 1;
    while (start > first && last - (uint64_t)steps[start - 1] < history->window) start--;
    size_t n = (size_t)(last - (uint64_t)steps[start]) + 1;
    for (size_t at = 0; at < n; at++) values[at] = NAN;
    for (int64_t k = start; k < stop; k++) {
        if ((k > start && steps[k] <= steps[k - 1]) || !isfinite(history->values[k])) return 0;
        values[steps[k] - steps[start]] = history->values[k];
    }
    return n;
}

/* For each ascending span of the latest steps: the mean value, and then the mean size of a change over a cycle. */
static void summarise(const double *values, size_t n, size_t cycle, const sw_lags *lags, double *out)
{
    double sum = 0, count = 0, changes = 0, n_changes = 0;
    size_t age = 0;
    for (size_t s = 0; s < lags->n_spans; s++) {
        for (; age < n && age < lags->spans[s]; age++) {
            size_t at = n - 1 - age;
            if (isnan(values[at])) continue;
            sum += values[at];
            count += 1;
            if (at < cycle || isnan(values[at - cycle])) continue;
            changes += fabs(values[at] - values[at - cycle]);
            n_changes += 1;
        }
        out[s] = count > 0 ? sum / count : NAN;
        out[lags->n_spans + s] = n_changes > 0 ? changes / n_changes : NAN;
    }
}

sw_status sw_read_lags(const sw_history *history, const sw_questions *requests, const sw_lags *lags, double *out)
{
    if (!sw_is_readable(history)) return SW_INVALID;
    double *values = sw_alloc(2 * (size_t)history->window * sizeof *values);
    if (!values) return SW_NO_MEMORY;
    const size_t width = lags->n_ages + 2 * lags->n_spans;
    sw_status status = SW_OK;
    for (size_t i = 0, n = 0; i < requests->n; i++) {
        double *row = out + i * width;
        if (sw_has_new_origin(requests, i)) {
            n = sw_open_window(history, requests->firsts[i], requests->stops[i], values);
            if (!n) {
                status = SW_INVALID;
                break;
            }
            if (lags->cleans) sw_clean(values, n, history->seasons, values + history->window);
            summarise(values, n, sw_max(history->seasons[0], 1), lags, row + lags->n_ages);
        } else {
            memcpy(row + lags->n_ages, row + lags->n_ages - width, 2 * lags->n_spans * sizeof *row);
        }
        const uint64_t *ages = lags->ages + i * lags->n_ages;
        for (size_t k = 0; k < lags->n_ages; k++) row[k] = ages[k] < n ? values[n - 1 - ages[k]] : NAN;
    }
    sw_free(values);
    return status;
}
