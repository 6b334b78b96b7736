/* The columns of the additive centre. */
#include "../base/common.h"

static double ramp_at(const sw_basis *basis, size_t k, double x)
{
    if (isnan(x)) return 0;
    double above_start = x < basis->starts[k] ? basis->starts[k] : x;
    double held = above_start > basis->stops[k] ? basis->stops[k] : above_start;
    return (held - basis->middles[k]) / basis->lengths[k];
}

static int has_code(double x, double code) { return isnan(code) ? isnan(x) != 0 : x == code; }

void sw_design(const sw_basis *basis, const sw_rows *rows, double *out)
{
    const int64_t *indicated = basis->features + basis->n_ramps;
    for (size_t i = 0; i < rows->n; i++) {
        const double *row = rows->x + (rows->rows ? rows->rows[i] : i) * rows->row_step;
        for (size_t k = 0; k < basis->n_ramps; k++)
            *out++ = ramp_at(basis, k, row[(size_t)basis->features[k] * rows->feature_step]);
        for (size_t k = 0; k < basis->n_indicators; k++)
            *out++ = has_code(row[(size_t)indicated[k] * rows->feature_step], basis->codes[k]);
    }
}
