/* Pinball prefixes as in the textbook: a chain of M + 1 min-max heaps, of which the first m hold the rows up
 * to quantile m. Leave-one-out needs a second quantile per level, and so a second chain.
 * The heaps store positions, which order as y does and also name the row's weight.
 */
#include "pinball.h"

typedef struct {
    double *items;
    size_t size, capacity;
    sw_cursor upto; /* this heap's quantile, and the totals of this heap and those before it */
} heap;

static int push(heap *h, double position)
{
    if (h->size == h->capacity) {
        double *items = sw_alloc((2 * h->capacity + 8) * sizeof *items);
        if (!items) return 0;
        if (h->items) memcpy(items, h->items, h->size * sizeof *items);
        sw_free(h->items);
        h->items = items;
        h->capacity = 2 * h->capacity + 8;
    }
    sw_heap_push(h->items, h->size++, position);
    return 1;
}

/* Adds sign times a row to the totals of heaps first..stop-1. */
static void tally(const sw_node_rows *node, heap *chain, uint32_t first, uint32_t stop, double position, double sign)
{
    double weight = sign * sw_weight(node->w, (size_t)position);
    for (uint32_t m = first; m < stop; m++) {
        chain[m].upto.weight += weight;
        chain[m].upto.sum += weight * node->y[(size_t)position];
    }
}

/* Adds a row, then restores each boundary from the lowest up. `extra` is added to every target. */
static int insert(const sw_node_rows *node, heap *chain, double position, double extra)
{
    const sw_loss *loss = &node->rules->loss;
    uint32_t last = loss->n_levels, m = 0;
    while (m < last && !(chain[m].size && position < sw_heap_max(chain[m].items, chain[m].size))) m++;
    if (!push(chain + m, position)) return 0;
    tally(node, chain, m, last + 1, position, 1);

    for (m = 0; m < last; m++) {
        heap *h = chain + m;
        double weight = chain[last].upto.weight, reach = sw_reach(sw_level_target(loss, m, weight) + extra, weight);
        /* Too large: pass the maximum up. The first heap always keeps a row. */
        while (h->size > (m == 0) &&
               h->upto.weight - sw_weight(node->w, (size_t)sw_heap_max(h->items, h->size)) >= reach) {
            double moved = sw_heap_pop_max(h->items, h->size--);
            if (!push(h + 1, moved)) return 0;
            tally(node, chain, m, m + 1, moved, -1);
        }
        /* Too small: take the minimum of the next heap that has one. */
        for (uint32_t from = m + 1; from <= last && (h->upto.weight < reach || !chain[0].size);) {
            if (!chain[from].size) {
                from++;
                continue;
            }
            double moved = sw_heap_pop_min(chain[from].items, chain[from].size--);
            if (!push(h, moved)) return 0;
            tally(node, chain, m, from, moved, 1);
        }
        h->upto.at = h->size ? (uint32_t)sw_heap_max(h->items, h->size) : h[-1].upto.at;
    }
    return 1;
}

static sw_status run(const sw_node_rows *node, const sw_entry *entries, heap *low, heap *high, double *weights,
                     double *out)
{
    const sw_loss *loss = &node->rules->loss;
    const sw_cursor *all = &low[loss->n_levels].upto;
    for (uint32_t i = 0; i < node->n; i++) {
        uint32_t position = sw_position(entries[i]);
        double total = 0;
        if (sw_cancelled(node->rules)) return SW_CANCELLED;
        if (!insert(node, low, position, 0) || (loss->leave_one_out && !insert(node, high, position, 1)))
            return SW_NO_MEMORY;
        if (loss->leave_one_out) sw_fenwick_add(weights, node->n, position, sw_weight(node->w, position));
        for (uint32_t m = 0; m < loss->n_levels; m++) {
            double z = node->y[low[m].upto.at];
            total += sw_pinball_at(loss->levels[m], z, all, &low[m].upto);
            if (!loss->leave_one_out) continue;
            /* Rows that tie with z may lie in later heaps, so their weight comes from a Fenwick tree. */
            double at_or_below = sw_fenwick_prefix(weights, node->last_tie[low[m].upto.at] + 1);
            total += (1 - loss->levels[m]) * at_or_below * (node->y[high[m].upto.at] - z);
        }
        out[i + 1] = loss->leave_one_out && all->weight < SW_TWO_UNITS ? INFINITY : total;
    }
    return SW_OK;
}

sw_status sw_pinball_by_heaps(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    size_t length = node->rules->loss.n_levels + 1;
    heap *heaps = sw_alloc(2 * length * sizeof *heaps);
    if (!heaps) return SW_NO_MEMORY;
    for (size_t h = 0; h < 2 * length; h++) heaps[h] = (heap){NULL, 0, 0, {0, 0, 0}};
    memset(space->cells[0], 0, node->n * sizeof(double));
    sw_status status = run(node, entries, heaps, heaps + length, space->cells[0], out);
    for (size_t h = 0; h < 2 * length; h++) sw_free(heaps[h].items);
    sw_free(heaps);
    return status;
}
