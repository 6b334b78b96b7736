/* One row's quantiles under a blend of forests. */
#include "../base/common.h"

/* The point `share` of the way from a to b: exact where they are equal, and the other where one is NaN. */
static double between(double a, double b, double share)
{
    return fmin(fmax(a * (1 - share) + b * share, fmin(a, b)), fmax(a, b));
}

/* Averages the members' quantiles into the first member's, in pairs, and returns their weight. A member with no
 * forecast has none. */
static double fold(const sw_member *members, uint32_t n_members, double *quantiles, size_t n_levels)
{
    if (n_members == 1) return isnan(quantiles[0]) ? 0 : members->weight;
    uint32_t half = n_members / 2;
    double *others = quantiles + half * n_levels;
    double first_weight = fold(members, half, quantiles, n_levels);
    double other_weight = fold(members + half, n_members - half, others, n_levels);
    double weight = first_weight + other_weight;
    double share = weight > 0 ? other_weight / weight : 0;
    for (size_t m = 0; m < n_levels; m++) quantiles[m] = between(quantiles[m], others[m], share);
    return weight;
}

static sw_status member_quantiles(const sw_member *member, const sw_rows *row, const double *levels, size_t n_levels,
                                  double *out)
{
    uint32_t *leaves = sw_alloc(member->n_trees * sizeof *leaves);
    if (!leaves) return SW_NO_MEMORY;
    sw_route(member->trees, member->n_trees, row, leaves);
    sw_mixture mixture = {member->targets, member->n_trees, member->trees, 1, leaves};
    sw_status status = sw_mix_quantiles(&mixture, member->mixing, levels, n_levels, 0, out);
    sw_free(leaves);
    return status;
}

static double confined(const sw_blend *blend, double value)
{
    if (blend->step != 0) {
        double steps = rint((value * blend->denominator - blend->origin) / blend->step);
        value = (blend->origin + steps * blend->step) / blend->denominator;
    }
    if (value < blend->low) return blend->low;
    return value > blend->high ? blend->high : value;
}

sw_status sw_blend_row(const sw_blend *blend, const sw_rows *row, double centre, double scale, const double *levels,
                       size_t n_levels, double *out)
{
    const sw_member *members = blend->members;
    const uint32_t n_members = blend->n_members;
    if (!n_members || !n_levels || row->n != 1) return SW_INVALID;
    double *quantiles = sw_alloc(n_members * n_levels * sizeof *quantiles);
    sw_status status = quantiles ? SW_OK : SW_NO_MEMORY;
    for (uint32_t k = 0; status == SW_OK && k < n_members; k++) {
        double *own = quantiles + k * n_levels;
        status = member_quantiles(members + k, row, levels, n_levels, own);
        if (status != SW_OK || !members[k].is_centred) continue;
        for (size_t m = 0; m < n_levels; m++) own[m] = own[m] * scale + centre;
    }
    if (status == SW_OK) {
        fold(members, n_members, quantiles, n_levels);
        for (size_t m = 0; m < n_levels; m++) out[m] = confined(blend, quantiles[m]);
    }
    sw_free(quantiles);
    return status;
}
