/* Features with few values, under CRPS without weights. They need no list: each row has one bit per boundary, and one
 * pass over the node in y order estimates every boundary at once (boundaries.h). Only those that could win are then
 * scored exactly.
 */
#include "../base/vectors.h"
#include "grower.h"

enum { SLOT_BITS = 9, SLOTS = 1 << SLOT_BITS, EMPTY = 0xff };

/* A listing of labels gets bits if it has at most this many cuts, in a node of more than this many rows. */
enum { MOST_CUTS = 64, LEAST_ROWS = 96, ROWS_PER_CUT = 2 };

/* Numbers each row's value in order of first appearance. Returns how many there are, or 0 if too many or a gap. */
static uint32_t number_values(const sw_grower *grower, uint32_t feature, double *values, uint32_t *codes)
{
    uint8_t slots[SLOTS];
    uint32_t count = 0;
    memset(slots, EMPTY, sizeof slots);
    for (uint32_t i = 0; i < grower->n; i++) {
        double x = sw_cell(grower, grower->rows[i], feature) + 0.0; /* so that both zeros hash alike */
        uint64_t bits;
        memcpy(&bits, &x, sizeof bits);
        size_t slot = (size_t)((bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS));
        while (slots[slot] != EMPTY && values[slots[slot]] != x) slot = (slot + 1) % SLOTS;
        if (slots[slot] == EMPTY) {
            if (count == SW_FEW_VALUES || isnan(x)) return 0;
            values[count] = x;
            slots[slot] = (uint8_t)count++;
        }
        codes[i] = slots[slot];
    }
    return count;
}

/* The number of values in a sorted column, or 0 if they are too many or one is missing. The sample may lack some. */
static uint32_t count_sorted_values(const sw_grower *grower, uint32_t feature)
{
    enum { BLOCK = 1024 };
    const uint32_t n_rows = grower->table->n_rows, *order = grower->table->order + (size_t)feature * n_rows;
    uint32_t count = 1;
    for (uint32_t first = 1; first < n_rows && count <= SW_FEW_VALUES; first += BLOCK)
        for (uint32_t i = first, stop = sw_min(first + BLOCK, n_rows); i < stop; i++) count += order[i] >> 31;
    return count > SW_FEW_VALUES || isnan(sw_cell(grower, order[n_rows - 1] & SW_ROW_MASK, feature)) ? 0 : count;
}

/* Counts a feature's distinct values, and unless the table is sorted numbers them. Returns 0 unless they are few. */
static uint32_t few_values_of(const sw_grower *grower, uint32_t feature, double *values, uint32_t *codes)
{
    if (sw_label_count(grower->table, feature) || sw_cancelled(&grower->rules)) return 0;
    if (grower->table->order) return count_sorted_values(grower, feature);
    return number_values(grower, feature, values, codes);
}

/* Where `count` bits can start, from `next` on, so that they lie in one word. */
static uint32_t first_free_bit(uint32_t next, uint32_t count)
{
    uint32_t used = next % SW_WORD_BITS;
    return used + count <= SW_WORD_BITS ? next : next - used + SW_WORD_BITS;
}

/* Sorts the values that were `found` into `ascending`, and sets each row's bits for the boundaries at or above it. */
static void set_bits(const sw_grower *grower, const sw_boundaries *own, const double *found, uint32_t n_values,
                     const uint32_t *codes, double *ascending, uint64_t *words)
{
    uint64_t bits_of[SW_FEW_VALUES];
    for (uint32_t code = 0; code < n_values; code++) {
        uint32_t place = 0;
        for (uint32_t other = 0; other < n_values; other++) place += found[other] < found[code];
        ascending[place] = found[code];
        bits_of[code] = own->bits & own->bits << place;
    }
    for (uint32_t i = 0; i < grower->n; i++) words[grower->rows[i]] |= bits_of[codes[i]];
}

/* The same for a sorted table, in which each next value loses the lowest bit. */
static void set_sorted_bits(const sw_grower *grower, uint32_t feature, double *ascending, uint64_t *words)
{
    const uint32_t n_rows = grower->table->n_rows, *order = grower->table->order + (size_t)feature * n_rows;
    uint64_t bits = grower->boundaries[feature].bits;
    for (uint32_t i = 0; i < n_rows; bits &= bits - 1) {
        *ascending++ = sw_cell(grower, order[i] & SW_ROW_MASK, feature);
        do words[order[i] & SW_ROW_MASK] |= bits;
        while (++i < n_rows && order[i] <= SW_ROW_MASK);
    }
}

void sw_find_few_values(sw_grower *grower)
{
    if (!grower->boundaries) return;
    uint32_t *codes = grower->lanes->codes;
    uint32_t next_bit = 0;
    double *next_values = grower->few_values;
    for (uint32_t feature = 0; feature < grower->table->n_features; feature++) {
        sw_boundaries *own = grower->boundaries + feature;
        *own = (sw_boundaries){SW_NONE, 0, NULL};

        double found[SW_FEW_VALUES];
        uint32_t n_values = few_values_of(grower, feature, found, codes);
        if (n_values == 0) continue;
        uint32_t count = n_values - 1;
        uint32_t first = first_free_bit(next_bit, count);
        if (first + count > grower->n_words * SW_WORD_BITS) continue;

        uint64_t bits = ((UINT64_C(1) << count) - 1) << first % SW_WORD_BITS;
        *own = (sw_boundaries){first / SW_WORD_BITS, bits, next_values};
        if (count == 0) continue; /* a constant has no boundary, and needs no list either */
        uint64_t *words = grower->words + (size_t)own->word * grower->table->n_rows;
        if (bits & 1) memset(words, 0, grower->table->n_rows * sizeof *words);
        if (grower->table->order)
            set_sorted_bits(grower, feature, next_values, words);
        else
            set_bits(grower, own, found, n_values, codes, next_values, words);
        next_bit = first + count;
        next_values += n_values;
    }
    grower->n_words = (next_bit + SW_WORD_BITS - 1) / SW_WORD_BITS;
}

void sw_open_few(const sw_search *search)
{
    const sw_grower *grower = search->grower;
    if (!grower->n_words && !(grower->max_labels && search->node->n > LEAST_ROWS)) return;
    for (uint32_t word = 0; word < grower->n_words; word++) search->few->of_word[word].is_read = 0;
    sw_measure_gaps(search->node->y, search->node->n, &search->few->gaps);
    search->few->gaps.least = grower->min_leaf;
    search->few->gaps.leave_one_out = grower->rules.loss.leave_one_out;
}

static void read_word(const sw_search *search, uint32_t word)
{
    const sw_grower *grower = search->grower;
    const uint64_t *of_table = grower->words + (size_t)word * grower->table->n_rows;
    const uint32_t *rows = grower->rows + search->record->start, n = search->node->n;
    uint64_t *words = search->few->words + (size_t)word * n, in_any = 0, in_all = ~in_any;
    for (uint32_t i = 0; i < n; i++) {
        uint64_t bits = words[i] = of_table[rows[i]];
        in_any |= bits;
        in_all &= bits;
    }
    search->few->of_word[word].dividing = in_any & ~in_all;
    search->few->of_word[word].is_read = 1;
}

double sw_bound_few(const sw_search *search, const uint32_t *features, uint32_t count)
{
    const sw_grower *grower = search->grower;
    sw_few_estimates *few = search->few;
    for (uint32_t word = 0; word < grower->n_words; word++) few->of_word[word].cuts.wanted = 0;
    for (uint32_t j = 0; j < count; j++) {
        const sw_boundaries *own = grower->boundaries + features[j];
        if (own->bits) few->of_word[own->word].cuts.wanted |= own->bits;
    }
    float ceiling = INFINITY;
    for (uint32_t word = 0; word < grower->n_words; word++) {
        sw_cut_estimates *cuts = &few->of_word[word].cuts;
        if (!cuts->wanted) continue;
        if (!few->of_word[word].is_read) read_word(search, word);
        cuts->wanted &= few->of_word[word].dividing;
        grower->bound_kernels->estimate_cuts(&few->gaps, few->words + (size_t)word * search->node->n, cuts);
        ceiling = cuts->least_ceiling < ceiling ? cuts->least_ceiling : ceiling;
    }
    return ceiling * few->gaps.range;
}

/* The wanted cuts whose floor is at most `ceiling`. */
static uint64_t cuts_below(const sw_gaps *gaps, const sw_cut_estimates *cuts, double ceiling)
{
    if (!cuts->wanted || cuts->least_floor * gaps->range > ceiling) return 0;
    uint64_t below = 0;
    for (uint64_t waiting = cuts->wanted; waiting; waiting &= waiting - 1) {
        uint32_t bit = sw_lowest_bit(waiting);
        below |= (uint64_t)(cuts->floor[bit] * gaps->range <= ceiling) << bit;
    }
    return below;
}

void sw_pick_contenders(const sw_search *search, double ceiling)
{
    for (uint32_t word = 0; word < search->grower->n_words; word++) {
        sw_node_word *own = search->few->of_word + word;
        own->contenders = cuts_below(&search->few->gaps, &own->cuts, ceiling);
    }
}

/* Only the smaller side is summed. The k-th of its K rows lies above k - 1 of them and below K - k, and the other side
 * follows by subtraction, as in scan_crps.c. */
static double exact_score(const sw_node_rows *node, const uint64_t *words, uint32_t bit, uint32_t n_left,
                          uint32_t *side)
{
    const double *y = node->y, *distance = node->distance, *inverse = node->rules->inverse,
                 *inflation = node->rules->inflation;
    uint64_t flip = n_left > node->n / 2;
    size_t count = 0;
    for (uint32_t i = 0, n = node->n; i < n; i++) {
        side[count] = i;
        count += (words[i] >> bit & 1) ^ flip;
    }
    double near = 0, lost = 0, below_less_above = 1 - (double)count;
    for (size_t k = 0; k < count; k++, below_less_above += 2) {
        near += below_less_above * y[side[k]];
        lost += distance[side[k]];
    }
    size_t rest = node->n - count;
    return near * inverse[count] * inflation[count] + (node->pairs - (lost - near)) * inverse[rest] * inflation[rest];
}

/* Scores the contenders of one feature, and returns the first within the tolerance of the best. */
static uint32_t best_bit(const sw_search *search, sw_lane *lane, const uint64_t *words, const sw_cut_estimates *cuts,
                         uint64_t contenders, double *best)
{
    double scores[SW_WORD_BITS];
    int32_t n_left = 0;
    *best = INFINITY;
    for (uint64_t waiting = contenders; waiting; waiting &= waiting - 1) {
        uint32_t bit = sw_lowest_bit(waiting);
        int is_absent = cuts->n_left[bit] == n_left; /* no row here has this value */
        n_left = cuts->n_left[bit];
        scores[bit] = is_absent ? INFINITY : exact_score(search->node, words, bit, (uint32_t)n_left, lane->moves);
        if (scores[bit] < *best) *best = scores[bit];
    }
    while (scores[sw_lowest_bit(contenders)] > *best + search->tolerance) contenders &= contenders - 1;
    return sw_lowest_bit(contenders);
}

sw_offer sw_offer_few(const sw_search *search, sw_lane *lane, uint32_t feature)
{
    const sw_boundaries *own = search->grower->boundaries + feature;
    const sw_cut_estimates *cuts = &search->few->of_word[own->word].cuts;
    const uint64_t *words = search->few->words + (size_t)own->word * search->node->n;
    const uint32_t start = sw_lowest_bit(own->bits), last = sw_highest_bit(own->bits & cuts->wanted);
    sw_offer offer = {.score = INFINITY};
    uint32_t below = best_bit(search, lane, words, cuts, sw_contenders(search, feature), &offer.score);
    uint32_t above = below + 1;
    while (above <= last && cuts->n_left[above] == cuts->n_left[below]) above++;
    offer.threshold = sw_midpoint(own->values[below - start], own->values[above - start]);
    offer.below = sw_make_entry(own->word * SW_WORD_BITS + below, 0);
    return offer;
}

/* How many cuts of a listing leave enough rows on each side; or more than `most`, if that is so. */
static uint32_t find_cuts(const sw_entry *entries, uint32_t n, uint32_t least, uint32_t most, uint32_t *places)
{
    uint32_t count = 0;
    for (uint32_t k = least; k <= n - least && count <= most; k++) {
        places[count] = k;
        count += sw_key(entries[k - 1]) != sw_key(entries[k]);
    }
    return count;
}

sw_offer sw_offer_places(const sw_search *search, sw_lane *lane, const sw_entry *entries, double bar)
{
    uint32_t n = search->node->n, places[MOST_CUTS + 1], most = sw_min(MOST_CUTS, n / ROWS_PER_CUT);
    int may_have_bits = search->grower->boundaries && n > LEAST_ROWS && sw_key(entries[n - 1]) != SW_NONE;
    uint32_t count = may_have_bits ? find_cuts(entries, n, search->grower->min_leaf, most, places) : SW_NONE;
    if (count > most) return sw_best_cut(search, lane, entries, SW_UNBOUNDED.reach, bar);

    sw_offer offer = {.score = INFINITY};
    if (count == 0) return offer;
    sw_cut_estimates cuts;
    uint64_t *words = lane->spare, bits = cuts.wanted = UINT64_MAX >> (SW_WORD_BITS - count);
    places[count] = n;
    for (uint32_t cut = 0, k = 0; cut <= count; cut++, bits &= bits - 1)
        for (; k < places[cut]; k++) words[sw_position(entries[k])] = bits;
    const sw_gaps *gaps = &search->few->gaps;
    search->grower->bound_kernels->estimate_cuts(gaps, words, &cuts);
    if (!(cuts.least_floor * gaps->range < bar)) return offer;
    uint64_t contenders = cuts_below(gaps, &cuts, cuts.least_ceiling * gaps->range + search->tolerance);
    uint32_t cut = best_bit(search, lane, words, &cuts, contenders, &offer.score);
    offer.below = entries[places[cut] - 1];
    offer.above = entries[places[cut]];
    return offer;
}
