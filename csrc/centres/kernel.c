/* A Gaussian process's kernels: their covariances, the slopes of its likelihood, and its predictions. The loops are
 * plain, so that the compiler can make vectors of them. Any width gives the same bits. */
#include "../base/common.h"

#define FARTHEST 100.0 /* distance: nothing counts from there on, and no product becomes subnormal */

/* e^-r for r from 0 to FARTHEST, within a few units of the last place. It is 2^-k times a series in k ln 2 - r. */
SW_INLINE double decay(double r)
{
    static const double inverse_factorials[] = {
        1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040, 1. / 720,
        1. / 120,       1. / 24,       1. / 6,       1. / 2,      1,          1};
    /* The sum rounds r / ln 2, which is left in its low bits. */
    double shifted = r * 0x1.71547652b82fep0 + 0x1.8p52, k = shifted - 0x1.8p52, power;
    double rest = (k * 0x1.62e42feep-1 - r) + k * 0x1.a39ef35793c76p-33, series = inverse_factorials[0];
    for (size_t i = 1; i < sizeof inverse_factorials / sizeof *inverse_factorials; i++)
        series = series * rest + inverse_factorials[i];
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (1023 - bits) << 52;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

SW_INLINE double correlation(sw_kernel_shape shape, double r, double decayed)
{
    return shape == SW_MATERN ? ((r * (1. / 3) + 1) * r + 1) * decayed : decayed;
}

SW_INLINE void add_correlations(sw_kernel_shape shape, double variance, size_t n, double *restrict r,
                                double *restrict decays, double *restrict out)
{
    for (size_t j = 0; j < n; j++) {
        double distance = sqrt(fabs(r[j]));
        r[j] = distance < FARTHEST ? distance : FARTHEST;
    }
    for (size_t j = 0; j < n; j++) decays[j] = decay(r[j]);
    for (size_t j = 0; j < n; j++) out[j] += variance * correlation(shape, r[j], decays[j]);
}

#ifdef SW_AVX2
SW_TARGET static void add_correlations_avx2(sw_kernel_shape shape, double variance, size_t n, double *r, double *decays,
                                            double *out)
{
    add_correlations(shape, variance, n, r, decays, out);
}
#endif

void sw_add_covariances(sw_kernel_shape shape, double variance, size_t n, double *r, double *decays, double *out)
{
#ifdef SW_AVX2
    if (sw_has_vector_code()) {
        add_correlations_avx2(shape, variance, n, r, decays, out);
        return;
    }
#endif
    add_correlations(shape, variance, n, r, decays, out);
}

void sw_add_own_covariances(sw_kernel_shape shape, double variance, size_t n, double *r, double *decays, double *out)
{
    for (size_t i = 0; i < n; i++) decays[(n - 1) * n + i] = r[i * n + i]; /* the last row is the last to be needed */
    for (size_t i = 0; i < n; i++) {
        const double *lengths = decays + (n - 1) * n;
        double *row = r + i * n;
        for (size_t j = i; j < n; j++) row[j] = lengths[i] + lengths[j] - 2 * row[j];
        sw_add_covariances(shape, variance, n - i, row + i, decays + i * n + i, out + i * n + i);
    }
}

double sw_kernel_pulls(sw_kernel_shape shape, double cusp, size_t n, const double *weights, double *r, double *decays)
{
    double *totals = r, total = 0; /* by column, in the first row once that has been read */
    for (size_t i = 0; i < n; i++) {
        const double *restrict w = weights + i * n;
        double *restrict pulls = decays + i * n;
        total += w[i];
        pulls[i] = 0;
        for (size_t j = i + 1; j < n; j++) {
            double distance = r[i * n + j], pull = w[j] * pulls[j];
            totals[j] = (i ? totals[j] : 0) + correlation(shape, distance, pull);
            pulls[j] =
                shape == SW_MATERN ? pull * (distance + 1) * (1. / 3) : pull / (distance > cusp ? distance : cusp);
        }
    }
    for (size_t j = 1; j < n; j++) total += 2 * totals[j];
    return total;
}

sw_status sw_kernel_predict(const sw_kernel_model *model, const double *z, size_t n, double *out)
{
    size_t m = model->n_landmarks;
    double *squares = sw_alloc(3 * m * sizeof *squares);
    if (!squares) return SW_NO_MEMORY;
    double *correlations = squares + m;
    for (size_t i = 0; i < n; i++, z += model->n_inputs) {
        memset(squares, 0, 2 * m * sizeof *squares);
        for (size_t axis = 0; axis < model->n_axes; axis++) {
            const double *map = model->map + axis * model->n_inputs, *landmarks = model->landmarks + axis * m;
            double place = 0;
            for (size_t k = 0; k < model->n_inputs; k++) place += map[k] * z[k];
            for (size_t j = 0; j < m; j++) squares[j] += (place - landmarks[j]) * (place - landmarks[j]);
        }
        sw_add_covariances(model->shape, 1, m, squares, correlations + m, correlations);
        double sum = 0;
        for (size_t j = 0; j < m; j++) sum += model->coefficients[j] * correlations[j];
        out[i] = sum;
    }
    sw_free(squares);
    return SW_OK;
}
