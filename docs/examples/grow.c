/* Grows one CRPS tree and prints three quantiles for each of two new rows. */
#include <stdio.h>
#include <string.h>

#include "scorewood.h"

enum { ROWS = 8, NODES = 2 * ROWS - 1 };

int main(void)
{
    /* With the rows in ascending order of y, a row's number is also its rank. */
    const double x[ROWS] = {2, 1, 4, 3, 8, 6, 5, 7}, y[ROWS] = {1, 2, 3, 4, 20, 25, 30, 50};
    const uint32_t rows[ROWS] = {0, 1, 2, 3, 4, 5, 6, 7};
    sw_table table = {.n_rows = ROWS, .n_features = 1, .x = x};
    sw_sample sample = {.n = ROWS, .rows = rows, .y = y};
    sw_options options = {.loss = {.criterion = SW_CRPS, .leave_one_out = 1},
                          .max_depth = UINT32_MAX,
                          .min_samples_leaf = 3,
                          .max_features = 1};
    sw_grown grown;
    uint32_t leaf_of[ROWS];
    sw_status status = sw_grow(&table, &sample, &options, 0, NULL, &grown, leaf_of);

    /* Fill the leaves with one copy of each row. */
    sw_span spans[NODES];
    double means[NODES];
    uint32_t members[ROWS];
    uint8_t ascending[NODES], counts[ROWS];
    sw_tree tree = {grown.n_nodes, grown.n_labels, grown.nodes, grown.labels, spans, means, members, NULL, ascending};
    sw_targets targets = {.n = ROWS, .y = y};
    memset(counts, 1, sizeof counts);
    if (status == SW_OK) status = sw_fill(&tree, &targets, leaf_of, counts);

    const double new_x[] = {2.5, 7.5}, levels[] = {0.1, 0.5, 0.9};
    double quantiles[6];
    uint32_t leaves[2];
    if (status == SW_OK) {
        sw_route(&tree, 1, &(sw_rows){.x = new_x, .row_step = 1, .feature_step = 1, .n = 2}, leaves);
        status = sw_mixture_quantiles(&(sw_mixture){targets, 1, &tree, 2, leaves}, levels, 3, 0, quantiles);
    }
    for (int i = 0; status == SW_OK && i < 6; i++) printf("%g%c", quantiles[i], i % 3 < 2 ? ' ' : '\n');
    sw_grown_free(&grown);
    return (int)status;
}
