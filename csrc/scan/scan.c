/* Choosing a criterion, laying out its memory and tables, and the public prefix losses. */
#include "scan.h"

int sw_loss_is_valid(const sw_loss *loss)
{
    if ((unsigned)loss->criterion > SW_SQUARED_ERROR || (unsigned)loss->algorithm > SW_TEXTBOOK) return 0;
    if (loss->criterion != SW_PINBALL) return 1;
    if (loss->n_levels < 1 || loss->n_levels > SW_MAX_LEVELS) return 0;
    for (uint32_t m = 0; m < loss->n_levels; m++) {
        double level = loss->levels[m];
        if (!(level > 0 && level < 1) || (m > 0 && level < loss->levels[m - 1])) return 0;
    }
    return 1;
}

void sw_rules_layout(sw_rules *rules, sw_block *block, const sw_loss *loss, uint32_t capacity)
{
    static const sw_criterion_ops *const criteria[] = {&sw_crps, &sw_pinball, &sw_squared_error};
    rules->loss = *loss;
    if (loss->criterion != SW_PINBALL) rules->loss.n_levels = 0;
    rules->ops = criteria[loss->criterion];
    rules->has_vectors = loss->algorithm == SW_AUTO && sw_has_vector_code();
    rules->kernels = sw_choose_scan_kernels(rules->has_vectors);
    rules->capacity = capacity;
    rules->least = 1;
    rules->inverse = sw_take(block, capacity + 1, sizeof(double));
    rules->inflation = sw_take(block, capacity + 1, sizeof(double));
    rules->rank_steps = sw_take(block, capacity + 1, rules->loss.n_levels);
}

void sw_rules_fill(sw_rules *rules, const volatile int *cancel)
{
    rules->cancel = cancel;
    rules->inverse[0] = rules->inflation[0] = 0;
    for (uint32_t k = 1; k <= rules->capacity; k++) {
        rules->inverse[k] = 1.0 / k;
        rules->inflation[k] = sw_inflate(1, k, rules->loss.leave_one_out && k > 1);
    }
    if (rules->ops->fill_tables) rules->ops->fill_tables(rules);
}

void sw_node_layout(sw_node_rows *node, sw_block *block, const sw_rules *rules)
{
    node->rules = rules;
    node->y = sw_take(block, rules->capacity, sizeof(double));
    node->distance = sw_take(block, rules->capacity, sizeof(double));
    node->last_tie = sw_take(block, rules->capacity, sizeof(uint32_t));
    node->level_loss = sw_take(block, rules->loss.n_levels, sizeof(double));
    node->level_rank = sw_take(block, rules->loss.n_levels, sizeof(uint32_t));
}

void sw_space_layout(sw_scan_space *space, sw_block *block, const sw_rules *rules)
{
    size_t padded = (size_t)rules->capacity + SW_PAD;
    double **arrays[] = {&space->left, &space->right, &space->y, &space->w, &space->a, &space->b};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) *arrays[i] = sw_take(block, padded, sizeof(double));
    for (size_t i = 0; i < 2; i++) space->cells[i] = sw_take(block, 2 * padded + 8 * SW_MAX_HEIGHT, sizeof(double));
    space->reversed = sw_take(block, padded, sizeof(sw_entry));
    space->present = sw_take(block, padded / 64 + 1, sizeof(uint64_t));
    space->cursors = sw_take(block, 2 * rules->loss.n_levels, sizeof(sw_cursor));
}

void sw_prepare(sw_node_rows *node, const double *y, const double *w, uint32_t n)
{
    node->n = n;
    node->w = w;
    node->weight = sw_total_weight(w, n);
    node->rules->ops->prepare(node, y);
    node->scans_from_ends =
        node->rules->ops->scan_end && node->rules->loss.algorithm != SW_TEXTBOOK && sw_halves_are_heavy(node);
}

sw_status sw_prefix_losses(const sw_loss *loss, const double *y, const double *w, uint32_t n, double *out)
{
    if (!sw_loss_is_valid(loss) || n > SW_MAX_ROWS) return SW_INVALID;
    if (n == 0) return SW_OK;
    sw_block block = {NULL, 0};
    sw_rules rules;
    sw_node_rows node;
    sw_scan_space space;
    sw_entry *by_y, *entries;
    double *sorted_y, *sorted_w;
    for (;;) {
        sw_rules_layout(&rules, &block, loss, n);
        sw_node_layout(&node, &block, &rules);
        sw_space_layout(&space, &block, &rules);
        by_y = sw_take(&block, n, sizeof *by_y);
        entries = sw_take(&block, n, sizeof *entries);
        sorted_y = sw_take(&block, n, sizeof *sorted_y);
        sorted_w = sw_take(&block, n, sizeof *sorted_w);
        if (block.base) break;
        if (!sw_block_open(&block)) return SW_NO_MEMORY;
    }
    sw_rules_fill(&rules, NULL);
    sw_sort(y, n, by_y, entries);
    for (uint32_t rank = 0; rank < n; rank++) {
        uint32_t row = sw_position(by_y[rank]);
        entries[row] = sw_make_entry(row, rank);
        sorted_y[rank] = y[row];
        sorted_w[rank] = sw_weight(w, row);
    }
    sw_prepare(&node, sorted_y, w ? sorted_w : NULL, n);
    sw_status status = rules.ops->scan(&node, entries, &space);
    if (status == SW_OK) {
        if (!w) space.left[1] = loss->leave_one_out ? INFINITY : 0;
        for (uint32_t k = 0; k < n; k++) out[k] = space.left[k + 1] < 0 ? 0 : space.left[k + 1];
    }
    sw_free(block.base);
    return status;
}
