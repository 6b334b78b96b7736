/* Base forecasts of one series from one origin. A window holds a value for each step up to the origin, or NaN. Its
 * first and last steps have one, until cleaning takes them away.
 *
 *     base_forecasts.c  the requests, and the forecasts
 *     window.c          the window, and its lags
 *     clean.c           outliers, and jumps of level
 *     seasons.c         seasonal indices
 *     smooth.c          exponential smoothers
 */
#ifndef SW_SERIES_H
#define SW_SERIES_H

#include "../base/common.h"

/* window.c. `values` holds the history's window. sw_open_window returns the steps that it spans, or 0 if the request
 * is out of range or its observations are out of order. */
int sw_is_readable(const sw_history *history);
int sw_has_new_origin(const sw_questions *requests, size_t i);
size_t sw_open_window(const sw_history *history, int64_t first, int64_t stop, double *values);

/* clean.c. `spare` holds n values. */
void sw_clean(double *values, size_t n, const uint32_t *seasons, double *spare);

/* seasons.c. An index is what its phase adds; or if `as_ratio`, the share of the level that it adds. Phase 0 is the
 * window's first step. Returns the share of the indices' variance that is signal, by which they have been shrunk.
 * `seasonal_variance` is how far each phase's variance passes what is usual. `spare` holds 2 (n + 1) + 3 season values.
 */
double sw_find_indices(const double *values, size_t n, uint32_t season, int as_ratio, double half_life, double *indices,
                       double *seasonal_variance, double *spare);

/* smooth.c. The level is at the window's last step, and the errors are mean absolute one-step ones: of the latest
 * steps, and of all. */
typedef struct {
    double level, error, usual_error, alpha;
} sw_smoothed;
sw_smoothed sw_smooth(const double *values, size_t n, double drift);

/* A weighted least-squares line: its value at the last step, its slope, and the values' mean. */
typedef struct {
    double end, slope, mean;
} sw_line;
sw_line sw_fit_line(const double *values, size_t n, double half_life);

#endif
