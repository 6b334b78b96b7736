/* Pinball prefixes without weights. Start from the whole node as a linked list in y order, and delete rows
 * from the last entry back. Each level's quantile then moves by at most one link per deletion:
 *
 *     L(k - 1 rows, z') = L(k rows, z) + (rank' - tau k)(z' - z) - rho(deleted y - z')
 */
#include "pinball.h"

SW_INLINE void add_group(const sw_node_rows *node, const sw_entry *entries, sw_link *links, uint32_t first,
                         uint32_t count, int leave_one_out, double *restrict out)
{
    const double *y = node->y;
    size_t n = node->n, n_levels = node->rules->loss.n_levels;
    const uint8_t *steps = node->rules->rank_steps + first;
    double level[SW_GROUP], z[SW_GROUP], plain = 0, level_sum = 0;
    uint32_t at[SW_GROUP], rank[SW_GROUP];
    sw_link_all(links, n);
    for (uint32_t m = 0; m < count; m++) {
        level[m] = node->rules->loss.levels[first + m];
        at[m] = rank[m] = node->level_rank[first + m];
        z[m] = y[at[m] - 1];
        plain += node->level_loss[first + m];
        level_sum += level[m];
    }
    for (size_t k = n, least = sw_max(2, node->rules->least); k >= least; k--) {
        double total = plain, size = (double)(int64_t)k;
        for (uint32_t m = 0; leave_one_out && m < count; m++)
            total += (1 - level[m]) * rank[m] * (y[links[at[m]].to[SW_NEXT] - 1] - z[m]);
        out[k] += total;

        uint32_t gone = sw_position(entries[k - 1]) + 1;
        double value = y[gone - 1], change = (count - level_sum) * value;
        sw_unlink(links, gone);
        for (uint32_t m = 0; m < count; m++) {
            uint32_t stays = 1u - steps[k * n_levels + m];
            at[m] = links[at[m]].to[stays + (gone < at[m] + stays)];
            rank[m] -= 1 - stays;
            double moved = y[at[m] - 1];
            /* rho(value - moved) = max(value, moved) - tau moved - (1 - tau) value */
            change += (rank[m] - level[m] * size) * (moved - z[m]) + level[m] * moved - (value > moved ? value : moved);
            z[m] = moved;
        }
        plain += change;
    }
}

SW_INLINE void add_levels(const sw_node_rows *node, const sw_entry *entries, sw_link *links, int leave_one_out,
                          double *out)
{
    uint32_t n_levels = node->rules->loss.n_levels;
    for (uint32_t first = 0; first < n_levels && !sw_cancelled(node->rules); first += SW_GROUP) {
        switch (n_levels - first) {
        case 1: add_group(node, entries, links, first, 1, leave_one_out, out); break;
        case 2: add_group(node, entries, links, first, 2, leave_one_out, out); break;
        case 3: add_group(node, entries, links, first, 3, leave_one_out, out); break;
        default: add_group(node, entries, links, first, SW_GROUP, leave_one_out, out);
        }
    }
}

void sw_pinball_by_list(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    sw_link *links = (void *)space->cells[0];
    memset(out, 0, (node->n + 1) * sizeof *out);
    if (node->rules->loss.leave_one_out)
        add_levels(node, entries, links, 1, out);
    else
        add_levels(node, entries, links, 0, out);
}
