/* Pinball prefixes with weights, by the deletions of pinball_list.c. A quantile may now move several links at once,
 * and each link changes its loss by (weight below the link - tau W) times the link's length.
 *
 * Weights are held as whole numbers of a tiny unit, so that taking them away again leaves no rounding behind.
 */
#include "pinball.h"

enum { EXTRA_STEPS = 4 }; /* per row and level, before the scan gives up */

/* Of the node's weight: a lighter row would be rounded by more than half the rank tolerance. */
#define LIGHTEST_SHARE 0x1p-20

typedef struct {
    double y;
    int64_t weight;
} row;

typedef struct {
    sw_link *links;
    row *rows;  /* numbered as the links are */
    double one; /* a weight of 1 */
    int64_t budget;
} list;

/* The weight if the condition (0 or 1) holds, else 0. A branch here would be mispredicted half of the time. */
SW_INLINE int64_t weight_if(int64_t condition, int64_t weight) { return weight & -condition; }

/* Whether a row of this weight, with `below` up to and including it, is the first to reach the target. */
SW_INLINE int is_quantile(int64_t below, int64_t weight, int64_t reach)
{
    return (uint64_t)(below - reach) < (uint64_t)weight; /* reach <= below < reach + weight, in one comparison */
}

/* Cum(lo) (hi - lo), for the quantile lo at `at` with weight `below` up to it. */
SW_INLINE double left_out_term(list *s, uint32_t at, int64_t below, int64_t reach)
{
    double low = s->rows[at].y;
    for (int64_t tied = below;; s->budget--) {
        int64_t further = below < reach;
        at = s->links[at].to[SW_SAME + further];
        double high = s->rows[at].y;
        below += weight_if(further, s->rows[at].weight);
        tied += weight_if(further & (high == low), s->rows[at].weight);
        if (below >= reach) return (double)tied * (high - low);
    }
}

SW_INLINE void add_group(const sw_node_rows *node, const sw_entry *entries, list *shared, uint32_t first,
                         uint32_t count, int leave_one_out, double *restrict out)
{
    list s = *shared;
    row *rows = s.rows;
    double level[SW_GROUP], plain = 0, per_one = 1 / s.one;
    int64_t below[SW_GROUP] = {0}, total = 0, one = (int64_t)s.one;
    uint32_t at[SW_GROUP];
    for (uint32_t m = 0; m < count; m++) {
        level[m] = node->rules->loss.levels[first + m];
        at[m] = node->level_rank[first + m];
        plain += node->level_loss[first + m] * s.one;
    }
    sw_link_all(s.links, node->n);
    for (uint32_t i = 1; i <= node->n; i++) {
        rows[i] = (row){node->y[i - 1], (int64_t)(node->w[i - 1] * s.one + 0.5)};
        total += rows[i].weight;
        for (uint32_t m = 0; m < count; m++) below[m] += i <= at[m] ? rows[i].weight : 0;
    }
    for (size_t k = node->n, least = node->rules->least; k >= least && s.budget > 0; k--) {
        double weight = (double)total, extra = 0;
        if (leave_one_out && weight < SW_TWO_UNITS * s.one) {
            out[k] = INFINITY;
            continue;
        }
        uint32_t gone = sw_position(entries[k - 1]) + 1;
        row deleted = rows[gone];
        double change = 0, removed = 0;
        for (uint32_t m = 0; m < count; m++) {
            int64_t reach = (int64_t)sw_reach(level[m] * (leave_one_out ? weight - s.one : weight), weight) + 1;
            for (;; s.budget--) {
                row here = rows[at[m]];
                int64_t up = below[m] < reach, down = below[m] - here.weight >= reach;
                at[m] = s.links[at[m]].to[SW_SAME + up - down];
                row there = rows[at[m]];
                below[m] -= weight_if(down, here.weight);
                change += ((double)below[m] - level[m] * weight) * (there.y - here.y);
                below[m] += weight_if(up, there.weight);
                if (is_quantile(below[m], there.weight, reach)) break;
            }
            if (leave_one_out) extra += (1 - level[m]) * left_out_term(&s, at[m], below[m], reach + one);
            double error = deleted.y - rows[at[m]].y;
            removed += (level[m] - 0.5) * error + 0.5 * fabs(error);
            below[m] -= weight_if(gone <= at[m], deleted.weight);
        }
        out[k] += (plain + change + extra) * per_one;
        plain += change - (double)deleted.weight * removed;
        /* A quantile that stays on the deleted row finds it weightless, and steps off by its old links. */
        total -= deleted.weight;
        rows[gone].weight = 0;
        sw_unlink(s.links, gone);
    }
    *shared = s;
}

SW_INLINE void add_levels(const sw_node_rows *node, const sw_entry *entries, list *s, int leave_one_out, double *out)
{
    uint32_t n_levels = node->rules->loss.n_levels;
    for (uint32_t first = 0; first < n_levels && s->budget > 0 && !sw_cancelled(node->rules); first += SW_GROUP) {
        switch (n_levels - first) {
        case 1: add_group(node, entries, s, first, 1, leave_one_out, out); break;
        case 2: add_group(node, entries, s, first, 2, leave_one_out, out); break;
        case 3: add_group(node, entries, s, first, 3, leave_one_out, out); break;
        default: add_group(node, entries, s, first, SW_GROUP, leave_one_out, out);
        }
    }
}

int sw_pinball_by_weighted_list(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    if (!(node->lightest >= LIGHTEST_SHARE * node->weight && node->weight >= 1)) return 0;
    list s = {(void *)space->cells[0], (void *)space->cells[1], ldexp(1, 60 - ilogb(node->weight)),
              (int64_t)EXTRA_STEPS * node->n * node->rules->loss.n_levels};
    memset(out, 0, (node->n + 1) * sizeof *out);
    if (node->rules->loss.leave_one_out)
        add_levels(node, entries, &s, 1, out);
    else
        add_levels(node, entries, &s, 0, out);
    return s.budget > 0;
}
