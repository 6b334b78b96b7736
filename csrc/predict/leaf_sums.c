/* What a mixture gives as a sum over its leaves, without listing its atoms: sizes, means, probabilities and
 * tallies. */
#include "parts.h"

void sw_mix_sizes(const sw_mixture *mixture, const uint32_t *last_tie, int64_t *out)
{
    for (size_t i = 0; i < mixture->n; i++) {
        const uint32_t *leaves = sw_leaves_of(mixture, i);
        int64_t size = 0;
        for (uint32_t t = 0; t < mixture->n_trees; t++) {
            if (leaves[t] == SW_NONE) continue;
            sw_part part = sw_part_of(mixture->trees + t, leaves[t], 1);
            if (!last_tie || part.size <= SW_FEW_MEMBERS)
                size += part.size;
            else
                for (uint32_t at = 0; at < part.size; at = sw_end_of_ties(&part, at, last_tie)) size++;
        }
        out[i] = size == 0 ? 1 : size < mixture->targets.n ? size : mixture->targets.n;
    }
}

void sw_mix_means(const sw_mixture *mixture, sw_mixing mixing, double *out)
{
    for (size_t i = 0; i < mixture->n; i++) {
        const uint32_t *leaves = sw_leaves_of(mixture, i);
        double first = NAN, sum = 0, total = 0; /* measured from the first, so that equal means average exactly */
        for (uint32_t t = 0; t < mixture->n_trees; t++) {
            if (leaves[t] == SW_NONE) continue;
            double mean = mixture->trees[t].means[leaves[t]], say = sw_say(mixture->trees + t, leaves[t], mixing);
            if (total == 0) first = mean;
            sum += say * (mean - first);
            total += say;
        }
        out[i] = total > 0 ? first + sum / total : NAN;
    }
}

/* The share of one leaf that lies in the ranks below `stop`. */
static double share_below(const sw_part *part, const double *w, uint32_t stop)
{
    uint32_t below = 0;
    double mass = 0;
    if (*part->ascending) {
        below = sw_count_below(part->members, part->size, stop);
        mass = sw_part_mass(part, below);
    } else {
        for (uint32_t k = 0; k < part->size; k++) {
            if (part->members[k] >= stop) continue;
            below++;
            mass += part->scale * sw_weight(w, part->members[k]);
        }
    }
    return below == part->size || mass > 1 ? 1 : mass;
}

void sw_mix_below(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *stops, double *out)
{
    for (size_t i = 0; i < mixture->n; i++) {
        const uint32_t *leaves = sw_leaves_of(mixture, i);
        double sum = 0, total = 0;
        for (uint32_t t = 0; t < mixture->n_trees; t++) {
            if (leaves[t] == SW_NONE) continue;
            sw_part part = sw_part_of(mixture->trees + t, leaves[t], 1);
            double say = sw_say(mixture->trees + t, leaves[t], mixing);
            sum += say * share_below(&part, mixture->targets.w, stops[i]);
            total += say;
        }
        out[i] = total > 0 ? sum / total : NAN;
    }
}

/* A leaf with more members than there are values jumps over each run of ties. */
static void tally_part(const sw_part *part, const sw_targets *targets, const uint32_t *last_tie, uint32_t n_values,
                       double *out)
{
    if (last_tie && part->size > n_values && *part->ascending) {
        for (uint32_t at = 0, stop; at < part->size; at = stop) {
            stop = sw_end_of_ties(part, at, last_tie);
            out[(uint32_t)targets->y[part->members[at]]] += fmax(sw_part_mass(part, stop) - sw_part_mass(part, at), 0);
        }
        return;
    }
    for (const uint32_t *rank = part->members; rank < part->members + part->size; rank++)
        out[(uint32_t)targets->y[*rank]] += part->scale * sw_weight(targets->w, *rank);
}

void sw_mix_tally(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *last_tie, uint32_t n_values, double *out)
{
    for (size_t i = 0; i < mixture->n; i++, out += n_values) {
        const uint32_t *leaves = sw_leaves_of(mixture, i);
        double total = sw_total_say(mixture, mixing, leaves);
        for (uint32_t value = 0; value < n_values; value++) out[value] = 0;
        for (uint32_t t = 0; t < mixture->n_trees; t++) {
            if (leaves[t] == SW_NONE) continue;
            const sw_tree *tree = mixture->trees + t;
            sw_part part = sw_part_of(tree, leaves[t], sw_say(tree, leaves[t], mixing) / total);
            tally_part(&part, &mixture->targets, last_tie, n_values, out);
        }
    }
}

void sw_mixture_sizes(const sw_mixture *mixture, int64_t *out) { sw_mix_sizes(mixture, NULL, out); }
void sw_mixture_means(const sw_mixture *mixture, double *out) { sw_mix_means(mixture, SW_EQUAL, out); }
void sw_mixture_below(const sw_mixture *mixture, const uint32_t *stops, double *out)
{
    sw_mix_below(mixture, SW_EQUAL, stops, out);
}
