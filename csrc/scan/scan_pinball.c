/* The pinball loss summed over levels: a node's own loss, and the choice among four ways to scan it. */
#include "pinball.h"

/* The lists take every target to be positive, which fails for a level near the rank tolerance. */
#define LEAST_LIST_LEVEL 1e-9

/* A list starts from the node's own quantiles, which a node too light to leave a row out does not have. */
static int uses_list(const sw_node_rows *node)
{
    const sw_loss *loss = &node->rules->loss;
    return loss->algorithm != SW_TEXTBOOK && loss->levels[0] >= LEAST_LIST_LEVEL && node->loss < INFINITY;
}

static void fill_rank_steps(sw_rules *rules)
{
    const sw_loss *loss = &rules->loss;
    for (uint32_t m = 0; m < loss->n_levels && !sw_cancelled(rules); m++) {
        uint32_t rank = 1;
        for (uint32_t k = 1; k <= rules->capacity; k++) {
            uint8_t step = rank < sw_reach(sw_level_target(loss, m, k), k);
            rules->rank_steps[(size_t)k * loss->n_levels + m] = step;
            rank += step;
        }
    }
}

/* L(y[at]) for one level. */
static double plain_loss(double level, const double *y, const double *w, uint32_t n, uint32_t at)
{
    double below = 0, above = 0;
    for (uint32_t i = 0; i < at; i++) below += sw_weight(w, i) * (y[at] - y[i]);
    for (uint32_t i = at + 1; i < n; i++) above += sw_weight(w, i) * (y[i] - y[at]);
    return level * above + (1 - level) * below;
}

/* The loss of n rows. If `node` is not NULL, it records where the list scan starts. */
static double summed_loss(const sw_loss *settings, const double *y, const double *w, uint32_t n, sw_node_rows *node)
{
    double weight = sw_total_weight(w, n), total = 0;
    if (settings->leave_one_out && weight < SW_TWO_UNITS) return INFINITY;
    for (uint32_t m = 0; m < settings->n_levels; m++) {
        double level = settings->levels[m], target = sw_level_target(settings, m, weight);
        uint32_t low = sw_quantile_position(w, n, target, weight);
        double plain = plain_loss(level, y, w, n, low);
        total += plain;
        if (node) {
            node->level_loss[m] = plain;
            node->level_rank[m] = low + 1;
        }
        double gap = settings->leave_one_out ? y[sw_quantile_position(w, n, target + 1, weight)] - y[low] : 0;
        if (gap > 0) {
            while (y[low + 1] == y[low]) low++;
            total += (1 - level) * sw_total_weight(w, low + 1) * gap;
        }
    }
    return total;
}

static double loss(const sw_loss *settings, const double *y, const double *w, uint32_t n)
{
    return summed_loss(settings, y, w, n, NULL);
}

static void prepare(sw_node_rows *node, const double *y)
{
    sw_centre_on_median(node, y);
    node->loss = summed_loss(&node->rules->loss, node->y, node->w, node->n, node);
    if (uses_list(node) && !node->w) return;
    node->lightest = INFINITY;
    for (uint32_t i = 0; node->w && i < node->n; i++)
        if (node->w[i] < node->lightest) node->lightest = node->w[i];
    for (uint32_t i = node->n; i--;)
        node->last_tie[i] = i + 1 < node->n && node->y[i] == node->y[i + 1] ? node->last_tie[i + 1] : i;
}

static sw_status prefixes(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space, double *out)
{
    if (node->rules->loss.algorithm == SW_TEXTBOOK) return sw_pinball_by_heaps(node, entries, space, out);
    if (uses_list(node) && !node->w)
        sw_pinball_by_list(node, entries, space, out);
    else if (!uses_list(node) || !sw_pinball_by_weighted_list(node, entries, space, out))
        return sw_pinball_by_cursors(node, entries, space, out);
    return sw_cancelled(node->rules) ? SW_CANCELLED : SW_OK;
}

static sw_status scan(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space)
{
    sw_status status = prefixes(node, entries, space, space->left);
    if (status == SW_OK) status = prefixes(node, sw_reverse(entries, node->n, space), space, space->b);
    if (status != SW_OK) return status;
    for (size_t k = 0; k < node->n; k++) space->right[k] = space->b[node->n - k];
    return SW_OK;
}

const sw_criterion_ops sw_pinball = {fill_rank_steps, loss, prepare, scan, NULL, NULL};
