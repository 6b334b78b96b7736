/* Predictions of a kernel model. */
#include "../base/common.h"

sw_status sw_kernel_predict(const sw_kernel_model *model, const double *z, size_t n, double *out)
{
    size_t m = model->n_landmarks;
    double *restrict squares = sw_alloc(m * sizeof *squares);
    if (!squares) return SW_NO_MEMORY;
    for (size_t i = 0; i < n; i++, z += model->n_inputs) {
        memset(squares, 0, m * sizeof *squares);
        for (size_t axis = 0; axis < model->n_axes; axis++) {
            const double *map = model->map + axis * model->n_inputs, *landmarks = model->landmarks + axis * m;
            double place = 0;
            for (size_t k = 0; k < model->n_inputs; k++) place += map[k] * z[k];
            for (size_t j = 0; j < m; j++) squares[j] += (place - landmarks[j]) * (place - landmarks[j]);
        }
        double sum = 0;
        for (size_t j = 0; j < m; j++) {
            double r = sqrt(squares[j]), polynomial = model->shape == SW_MATERN ? 1 + r + squares[j] / 3 : 1;
            sum += model->coefficients[j] * polynomial * exp(-r);
        }
        out[i] = sum;
    }
    sw_free(squares);
    return SW_OK;
}
