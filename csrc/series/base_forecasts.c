/* The base forecasts of a series, and its features. pyref/auto/series/base_forecasts.py gives the reason for each. */
#include "series.h"

#define SLOW_CYCLES 4.0      /* the half-life of the longest season's indices */
#define QUICK_CYCLES 1.0     /* and of those that adapt quickly */
#define RECENT_STEPS 6.0     /* the least half-life of the recent slope */
#define DAMPING 0.9          /* of that slope, in each step */
#define CHANGE_DISCOUNT 0.99 /* of a change over a cycle, for each later one */
#define CLOSED 0.05          /* a phase with less than this share of the level says nothing of the level */
#define LARGEST_GROWTH 7.    /* of a logarithm, beyond its level: a thousandfold */

/* The first three count the halves of the overall slope that they take. */
enum { LEVEL, HALF_SLOPE, WHOLE_SLOPE, DAMPED_SLOPE, N_TREND_FORMS };

/* A window with its seasons taken out. */
typedef struct {
    int as_ratio;
    double *indices[2], *seasonal_variance[2];
    double strength;
    double *adjusted;
} decomposition;

/* What the smoothers make of adjusted values, or of their logarithms. */
typedef struct {
    sw_line line;
    double recent_slope;
    sw_smoothed smoothed[N_TREND_FORMS];
} trend_forms;

/* A cycle's change from the one before. */
typedef struct {
    double level, error;
} cycle_change;

typedef struct {
    const sw_history *history;
    size_t n;
    double *values, *work, *spare;
    decomposition added, ratios, quick;
    const decomposition *proportional; /* `ratios`, unless a value is negative */
    trend_forms of_added, of_ratios, of_logs;
    int has_logs;
    double quick_level, slow_level, last;
    cycle_change changes[2];
    double count, zero_share, since_nonzero;
} origin;

static double index_at(const origin *state, const decomposition *parts, size_t s, uint64_t at)
{
    uint32_t season = state->history->seasons[s];
    return season ? parts->indices[s][at % season] : 0;
}

/* An adjusted value, with the seasons of its step put back. */
static double in_season(const origin *state, const decomposition *parts, uint64_t at, double value)
{
    double first = index_at(state, parts, 0, at), second = index_at(state, parts, 1, at);
    return parts->as_ratio ? value * fmax(1 + first, 0) * fmax(1 + second, 0) : value + first + second;
}

static void decompose(const origin *state, decomposition *parts, int as_ratio, int is_quick)
{
    const uint32_t *seasons = state->history->seasons;
    const double longest = fmax(seasons[0], seasons[1]);
    parts->as_ratio = as_ratio;
    parts->strength = 0;
    memcpy(parts->adjusted, state->values, state->n * sizeof(double));
    for (size_t s = 0; s < 2 && seasons[s]; s++) {
        double half_life = is_quick ? QUICK_CYCLES : SLOW_CYCLES * sqrt(longest / seasons[s]);
        double signal = sw_find_indices(parts->adjusted, state->n, seasons[s], as_ratio, half_life, parts->indices[s],
                                        parts->seasonal_variance[s], state->spare);
        if (s == 0) parts->strength = signal;
        for (size_t at = 0; at < state->n; at++) {
            double index = index_at(state, parts, s, at);
            if (as_ratio)
                parts->adjusted[at] = 1 + index > CLOSED ? parts->adjusted[at] / (1 + index) : NAN;
            else
                parts->adjusted[at] -= index;
        }
    }
}

static trend_forms follow(const origin *state, const double *values)
{
    trend_forms found;
    found.line = sw_fit_line(values, state->n, INFINITY);
    found.recent_slope = sw_fit_line(values, state->n, fmax(RECENT_STEPS, state->history->seasons[0])).slope;
    found.smoothed[LEVEL] = sw_smooth(values, state->n, 0);
    found.smoothed[HALF_SLOPE] = sw_smooth(values, state->n, found.line.slope / 2);
    found.smoothed[WHOLE_SLOPE] = sw_smooth(values, state->n, found.line.slope);
    found.smoothed[DAMPED_SLOPE] = found.smoothed[HALF_SLOPE];
    return found;
}

/* How far a trend form moves in h steps. */
static double trend_move(const trend_forms *own, int form, double h)
{
    if (form == DAMPED_SLOPE) return own->recent_slope * DAMPING * (1 - pow(DAMPING, h)) / (1 - DAMPING);
    return own->line.slope * h * form / 2;
}

static cycle_change change_over(const origin *state, uint32_t season)
{
    size_t lag = season ? season : 1;
    double sum = 0, count = 0;
    for (size_t at = 0; at < state->n; at++) {
        state->work[at] = at < lag ? NAN : state->values[at] - state->values[at - lag];
        if (isnan(state->work[at])) continue;
        sum = CHANGE_DISCOUNT * sum + fabs(state->work[at]);
        count = CHANGE_DISCOUNT * count + 1;
    }
    return (cycle_change){sw_smooth(state->work, state->n, 0).level, count > 0 ? sum / count : 0};
}

static double last_known(const double *values, size_t n)
{
    while (n > 1 && isnan(values[n - 1])) n--;
    return isnan(values[n - 1]) ? 0 : values[n - 1];
}

/* The latest value in the phase of step `at`, at least `skipped` cycles before the latest; or else the last value. */
static double same_phase(const origin *state, uint32_t season, uint64_t at, uint64_t skipped, double *cycles)
{
    uint64_t lag = season ? season : 1;
    for (uint64_t back = (at + lag - state->n) / lag + skipped; back * lag <= at; back++) {
        *cycles = (double)back;
        if (!isnan(state->values[at - back * lag])) return state->values[at - back * lag];
    }
    *cycles = 0;
    return last_known(state->values, state->n);
}

static void study(origin *state)
{
    const size_t n = state->n;
    sw_clean(state->values, n, state->history->seasons, state->spare);
    int is_signed = 0;
    double zeros = 0;
    state->count = state->since_nonzero = 0;
    for (size_t at = 0; at < n; at++) {
        if (isnan(state->values[at])) continue;
        is_signed |= state->values[at] < 0;
        state->count += 1;
        zeros += state->values[at] == 0;
        state->since_nonzero = state->values[at] == 0 ? state->since_nonzero + 1 : 0;
    }
    state->zero_share = zeros / fmax(state->count, 1);

    decompose(state, &state->added, 0, 0);
    state->of_added = follow(state, state->added.adjusted);
    if (!is_signed) decompose(state, &state->ratios, 1, 0);
    state->proportional = is_signed ? &state->added : &state->ratios;
    const double *adjusted = state->proportional->adjusted;
    state->of_ratios = is_signed ? state->of_added : follow(state, adjusted);

    state->has_logs = !is_signed;
    for (size_t at = 0; at < n; at++) state->has_logs &= !(adjusted[at] <= 0);
    for (size_t at = 0; state->has_logs && at < n; at++) state->work[at] = log(adjusted[at]);
    if (state->has_logs) state->of_logs = follow(state, state->work);

    state->last = last_known(adjusted, n);
    state->slow_level = sw_fit_line(adjusted, n, RECENT_STEPS).mean;
    decompose(state, &state->quick, !is_signed, 1);
    state->quick_level = sw_smooth(state->quick.adjusted, n, state->of_ratios.line.slope / 2).level;
    for (size_t s = 0; s < 2; s++) state->changes[s] = change_over(state, state->history->seasons[s]);
}

static double *write_base_forecasts(const origin *state, uint64_t at, double h, double *out)
{
    const decomposition *parts = state->proportional;
    const trend_forms *own = &state->of_ratios;
    for (int form = 0; form < N_TREND_FORMS; form++) {
        double added = state->of_added.smoothed[form].level + trend_move(&state->of_added, form, h);
        double plain = own->smoothed[form].level + trend_move(own, form, h);
        double compound = plain;
        if (state->has_logs)
            compound =
                exp(state->of_logs.smoothed[form].level + fmin(trend_move(&state->of_logs, form, h), LARGEST_GROWTH));
        *out++ = in_season(state, &state->added, at, added);
        *out++ = in_season(state, parts, at, plain);
        *out++ = in_season(state, parts, at, compound);
    }
    *out++ = in_season(state, parts, at, state->last);
    *out++ = in_season(state, parts, at, state->slow_level);
    *out++ = in_season(state, parts, at, own->line.mean);
    *out++ = in_season(state, parts, at, own->line.end + own->line.slope * h);
    *out++ = in_season(state, &state->quick, at, state->quick_level + trend_move(own, HALF_SLOPE, h));

    const uint32_t *seasons = state->history->seasons;
    double cycles, earlier_cycles;
    double naive = same_phase(state, seasons[0], at, 0, &cycles);
    double earlier = same_phase(state, seasons[0], at, 1, &earlier_cycles);
    *out++ = naive;
    *out++ = naive + cycles * state->changes[0].level;
    *out++ = earlier_cycles > cycles ? naive + (naive - earlier) * cycles / (earlier_cycles - cycles) : naive;
    size_t longest = seasons[1] != 0;
    naive = same_phase(state, seasons[longest], at, 0, &cycles);
    *out++ = naive + cycles * state->changes[longest].level;
    return out;
}

static void write_features(const origin *state, uint64_t at, double h, double *out)
{
    const decomposition *parts = state->proportional;
    const trend_forms *own = state->has_logs ? &state->of_logs : &state->of_ratios;
    const sw_smoothed *half = own->smoothed + HALF_SLOPE;
    const sw_smoothed *whole = own->smoothed + WHOLE_SLOPE;
    const sw_smoothed *better = whole->error < half->error ? whole : half;
    double level = fabs(half->level);
    if (state->has_logs) level = exp(half->level + fmin(trend_move(own, HALF_SLOPE, h), LARGEST_GROWTH));
    *out++ = better->error * (state->has_logs ? level : 1);
    *out++ = better->error > 0 ? better->usual_error / better->error : 1;
    *out++ = level;
    *out++ = state->count;
    *out++ = parts->as_ratio ? in_season(state, parts, at, 1) : 1;
    *out++ = state->of_ratios.smoothed[HALF_SLOPE].alpha;
    *out++ = parts->strength;
    *out++ = state->zero_share;
    *out++ = state->since_nonzero;
    *out++ = state->changes[0].error;
    *out++ = state->changes[1].error;
    double seasonal_variance = 0;
    for (size_t s = 0; s < 2 && state->history->seasons[s]; s++)
        seasonal_variance += state->added.seasonal_variance[s][at % state->history->seasons[s]];
    *out++ = sqrt(seasonal_variance);
}

static void lay_out(origin *state, sw_block *block)
{
    const sw_history *history = state->history;
    size_t longest = sw_max(history->seasons[0], history->seasons[1]);
    state->values = sw_take(block, history->window, sizeof(double));
    state->work = sw_take(block, history->window, sizeof(double));
    state->spare = sw_take(block, 2 * ((size_t)history->window + 1) + 3 * longest, sizeof(double));
    decomposition *each[] = {&state->added, &state->ratios, &state->quick};
    for (size_t k = 0; k < 3; k++) {
        each[k]->adjusted = sw_take(block, history->window, sizeof(double));
        for (size_t s = 0; s < 2; s++) {
            each[k]->indices[s] = sw_take(block, history->seasons[s], sizeof(double));
            each[k]->seasonal_variance[s] = sw_take(block, history->seasons[s], sizeof(double));
        }
    }
}

sw_status sw_guess(const sw_history *history, const sw_questions *requests, double *out)
{
    if (!sw_is_readable(history)) return SW_INVALID;
    origin state = {.history = history};
    sw_block block = {NULL, 0};
    lay_out(&state, &block);
    if (!sw_block_open(&block)) return SW_NO_MEMORY;
    lay_out(&state, &block);

    sw_status status = SW_OK;
    for (size_t i = 0; i < requests->n && status == SW_OK; i++) {
        int64_t horizon = requests->horizons[i];
        int is_new = sw_has_new_origin(requests, i);
        if (is_new) state.n = sw_open_window(history, requests->firsts[i], requests->stops[i], state.values);
        if (!state.n || horizon < 0) {
            status = SW_INVALID;
            break;
        }
        if (is_new) study(&state);
        uint64_t at = state.n - 1 + (uint64_t)horizon;
        double *row = out + i * (SW_N_GUESSES + SW_N_FACTS);
        write_features(&state, at, (double)horizon, write_base_forecasts(&state, at, (double)horizon, row));
    }
    sw_free(block.base);
    return status;
}
