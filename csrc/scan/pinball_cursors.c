/* Pinball prefixes with any weights. Rows are added to one slot per distinct y, and a cursor per quantile walks
 * over the occupied slots. Very uneven weights can swing a cursor across the node at every row, so once the
 * walks exceed a linear budget the scan descends a Fenwick tree instead.
 */
#include "pinball.h"

enum { STEPS_PER_ROW = 8 };

typedef struct {
    uint32_t n;
    const double *y;
    double *mass;           /* per slot */
    uint64_t *present;      /* a bit per slot */
    double *weights, *sums; /* Fenwick trees, once `descending` */
    int descending;
    int64_t budget;
    sw_cursor all;
} slots;

/* The first occupied slot after `at`, or SW_NONE. */
static uint32_t next_slot(slots *s, uint32_t at)
{
    uint32_t word = at / 64;
    uint64_t bits = s->present[word] & (~UINT64_C(1) << at % 64);
    for (; !bits; bits = s->present[word], s->budget--)
        if (++word > s->n / 64) return SW_NONE;
    return 64 * word + sw_lowest_bit(bits);
}

static uint32_t previous_slot(slots *s, uint32_t at)
{
    uint32_t word = at / 64;
    uint64_t bits = s->present[word] & ((UINT64_C(1) << at % 64) - 1);
    for (; !bits; bits = s->present[word], s->budget--)
        if (word-- == 0) return SW_NONE;
    return 64 * word + sw_highest_bit(bits);
}

static void walk(slots *s, sw_cursor *cursor, double reach)
{
    uint32_t to;
    for (; cursor->weight < reach && (to = next_slot(s, cursor->at)) != SW_NONE; s->budget--) {
        cursor->at = to;
        cursor->weight += s->mass[to];
        cursor->sum += s->mass[to] * s->y[to];
    }
    for (; cursor->weight - s->mass[cursor->at] >= reach && (to = previous_slot(s, cursor->at)) != SW_NONE;
         s->budget--) {
        cursor->weight -= s->mass[cursor->at];
        cursor->sum -= s->mass[cursor->at] * s->y[cursor->at];
        cursor->at = to;
    }
}

static void descend(const slots *s, sw_cursor *cursor, double reach)
{
    uint32_t at = 0;
    double weight = 0, sum = 0;
    for (uint32_t step = 1u << sw_highest_bit(s->n); step; step /= 2) {
        if (at + step >= s->n) continue;
        double more = weight + s->weights[at + step - 1];
        if (more < reach || more == 0) {
            at += step;
            weight = more;
            sum += s->sums[at - 1];
        }
    }
    *cursor = (sw_cursor){at, weight + s->mass[at], sum + s->mass[at] * s->y[at]};
}

static void add_to_trees(slots *s, uint32_t slot, double weight)
{
    sw_fenwick_add(s->weights, s->n, slot, weight);
    sw_fenwick_add(s->sums, s->n, slot, weight * s->y[slot]);
}

static void seek(slots *s, sw_cursor *cursor, double target)
{
    if (s->budget < 0 && !s->descending) {
        s->descending = 1;
        memset(s->weights, 0, s->n * sizeof(double));
        memset(s->sums, 0, s->n * sizeof(double));
        for (uint32_t slot = 0; slot < s->n; slot++) add_to_trees(s, slot, s->mass[slot]);
    }
    if (s->descending)
        descend(s, cursor, sw_reach(target, s->all.weight));
    else
        walk(s, cursor, sw_reach(target, s->all.weight));
}

sw_status sw_pinball_by_cursors(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    const sw_loss *loss = &node->rules->loss;
    uint32_t n = node->n, n_cursors = loss->leave_one_out ? 2 * loss->n_levels : loss->n_levels;
    slots s = {n, node->y, space->a, space->present, space->cells[0], space->cells[1], 0, 0, {0, 0, 0}};
    sw_cursor *cursors = space->cursors;
    s.budget = (int64_t)STEPS_PER_ROW * n * n_cursors;
    memset(s.mass, 0, n * sizeof *s.mass);
    memset(s.present, 0, (n / 64 + 1) * sizeof *s.present);
    for (uint32_t c = 0; c < n_cursors; c++) cursors[c] = (sw_cursor){node->last_tie[sw_position(entries[0])], 0, 0};

    for (uint32_t i = 0; i < n; i++) {
        uint32_t slot = node->last_tie[sw_position(entries[i])];
        double weight = sw_weight(node->w, sw_position(entries[i])), total = 0;
        if (sw_cancelled(node->rules)) return SW_CANCELLED;
        s.mass[slot] += weight;
        s.present[slot / 64] |= UINT64_C(1) << slot % 64;
        s.all.weight += weight;
        s.all.sum += weight * s.y[slot];
        if (s.descending) add_to_trees(&s, slot, weight);
        for (uint32_t c = 0; c < n_cursors; c++) {
            double share = weight * (slot <= cursors[c].at);
            cursors[c].weight += share;
            cursors[c].sum += share * s.y[slot];
        }
        if (loss->leave_one_out && s.all.weight < SW_TWO_UNITS) {
            out[i + 1] = INFINITY;
            continue;
        }
        for (uint32_t m = 0; m < loss->n_levels; m++) {
            double target = sw_level_target(loss, m, s.all.weight);
            sw_cursor *low = cursors + m;
            seek(&s, low, target);
            total += sw_pinball_at(loss->levels[m], s.y[low->at], &s.all, low);
            if (loss->leave_one_out) {
                sw_cursor *high = low + loss->n_levels;
                seek(&s, high, target + 1);
                total += (1 - loss->levels[m]) * low->weight * (s.y[high->at] - s.y[low->at]);
            }
        }
        out[i + 1] = total;
    }
    return SW_OK;
}
