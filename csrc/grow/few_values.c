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

/* The same for a table that is sorted already, with no hashing. Its values may include some that the sample lacks. */
static uint32_t number_sorted_values(const sw_grower *grower, uint32_t feature, double *values, uint32_t *codes)
{
    const uint32_t n_rows = grower->table->n_rows, *order = grower->table->order + (size_t)feature * n_rows;
    const uint32_t *position_of = grower->position_of, n = grower->n;
    uint32_t count = 0;
    for (uint32_t i = 0; i < n_rows; count++) {
        if (count == SW_FEW_VALUES) return 0;
        values[count] = sw_cell(grower, order[i] & SW_ROW_MASK, feature);
        if (isnan(values[count])) return 0;
        do {
            codes[sw_min(position_of[order[i] & SW_ROW_MASK], n)] = count; /* rows outside the sample go past its end */
        } while (++i < n_rows && order[i] <= SW_ROW_MASK);
    }
    return count;
}

/* Finds a feature's distinct values, and each row's number among them. Returns 0 unless they are few. */
static uint32_t few_values_of(const sw_grower *grower, uint32_t feature, double *values, uint32_t *codes)
{
    if (sw_label_count(grower->table, feature) || sw_cancelled(&grower->rules)) return 0;
    if (grower->table->order) return number_sorted_values(grower, feature, values, codes);
    return number_values(grower, feature, values, codes);
}

/* Where `count` bits can start, from `next` on, so that they lie in one word. */
static uint32_t first_free_bit(uint32_t next, uint32_t count)
{
    uint32_t used = next % SW_WORD_BITS;
    return used + count <= SW_WORD_BITS ? next : next - used + SW_WORD_BITS;
}

/* Sorts the values that were `found` into `ascending`, and sets each row's bits for the boundaries at or above it. */
static void set_bits(sw_grower *grower, const sw_boundaries *own, const double *found, const uint32_t *codes,
                     double *ascending)
{
    const uint32_t n_values = own->count + 1;
    const uint32_t offset = own->first % SW_WORD_BITS;
    const uint64_t all = (UINT64_C(1) << own->count) - 1;
    uint64_t bits_of[SW_FEW_VALUES];
    for (uint32_t code = 0; code < n_values; code++) {
        uint32_t place = 0;
        for (uint32_t other = 0; other < n_values; other++) place += found[other] < found[code];
        ascending[place] = found[code];
        uint64_t from_place = all >> place << place;
        bits_of[code] = from_place << offset;
    }
    uint64_t *words = grower->words + (size_t)(own->first / SW_WORD_BITS) * grower->table->n_rows;
    if (offset == 0) memset(words, 0, grower->table->n_rows * sizeof *words);
    for (uint32_t i = 0; i < grower->n; i++) words[grower->rows[i]] |= bits_of[codes[i]];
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

        *own = (sw_boundaries){first, count, next_values};
        if (count == 0) continue; /* a constant has no boundary, and needs no list either */
        set_bits(grower, own, found, codes, next_values);
        next_bit = first + count;
        next_values += n_values;
    }
    grower->n_words = (next_bit + SW_WORD_BITS - 1) / SW_WORD_BITS;
}

void sw_open_few(const sw_search *search)
{
    const sw_grower *grower = search->grower;
    if (!grower->n_words && !(grower->max_labels && search->node->n > LEAST_ROWS)) return;
    memset(search->few->is_ready, 0, grower->n_words);
    sw_measure_gaps(search->node->y, search->node->n, &search->few->gaps);
    search->few->gaps.least = grower->min_leaf;
    search->few->gaps.leave_one_out = grower->rules.loss.leave_one_out;
}

static void estimate_word(const sw_search *search, uint32_t word)
{
    const sw_grower *grower = search->grower;
    const uint64_t *of_table = grower->words + (size_t)word * grower->table->n_rows;
    const uint32_t *rows = grower->rows + search->record->start, n = search->node->n;
    uint64_t *words = search->few->words + (size_t)word * n, in_any = 0, in_all = ~in_any;
    for (uint32_t i = 0; i < n; i++) {
        words[i] = of_table[rows[i]];
        in_any |= words[i];
        in_all &= words[i];
    }
    search->few->cuts[word].dividing = in_any & ~in_all;
    grower->bound_kernels->estimate_cuts(&search->few->gaps, words, search->few->cuts + word);
    search->few->is_ready[word] = 1;
}

/* The feature's boundaries that divide this node. They are consecutive. */
static uint64_t dividing_bits(const sw_boundaries *own, const sw_cut_estimates *cuts)
{
    return cuts->dividing & ((UINT64_C(1) << own->count) - 1) << own->first % SW_WORD_BITS;
}

typedef struct {
    double floor, ceiling;
} score_range;

/* The least of some consecutive values. A vector may be read twice, which does no harm. */
SW_INLINE float least_of(const float *values, uint32_t count)
{
    float least = INFINITY, lanes[SW_WIDTH];
    if (count >= SW_WIDTH) {
        sw_floats so_far = sw_read(values + count - SW_WIDTH);
        for (uint32_t k = 0; k + SW_WIDTH < count; k += SW_WIDTH) so_far = sw_lesser(sw_read(values + k), so_far);
        SW_STORE(lanes, so_far);
        values = lanes;
        count = SW_WIDTH;
    }
    for (uint32_t k = 0; k < count; k++) least = values[k] < least ? values[k] : least;
    return least;
}

/* Of consecutive bits. */
static score_range least_bounds(const sw_search *search, const sw_cut_estimates *cuts, uint64_t bits)
{
    if (!bits) return (score_range){INFINITY, INFINITY};
    uint32_t low = sw_lowest_bit(bits), count = sw_highest_bit(bits) - low + 1;
    double range = search->few->gaps.range;
    return (score_range){least_of(cuts->floor + low, count) * range, least_of(cuts->ceiling + low, count) * range};
}

sw_bounds sw_bound_few(const sw_search *search, uint32_t feature)
{
    const sw_boundaries *own = search->grower->boundaries + feature;
    if (own->count == 0) return SW_NO_CUTS;
    uint32_t word = own->first / SW_WORD_BITS;
    if (!search->few->is_ready[word]) estimate_word(search, word);
    const sw_cut_estimates *cuts = search->few->cuts + word;
    score_range least = least_bounds(search, cuts, dividing_bits(own, cuts));
    return (sw_bounds){{least.floor, least.floor}, least.ceiling, {SW_NONE, SW_NONE}};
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

/* Among consecutive bits, scores those that could be the best. Returns the first within the tolerance of the best
 * score, or SW_NONE if none can beat `bar`. */
static uint32_t best_bit(const sw_search *search, sw_lane *lane, const uint64_t *words, const sw_cut_estimates *cuts,
                         uint64_t bits, double bar, double *best)
{
    score_range least = least_bounds(search, cuts, bits);
    *best = INFINITY;
    if (!(least.floor < bar)) return SW_NONE;
    double scores[SW_WORD_BITS], worth_scoring = least.ceiling + search->tolerance;
    uint32_t low = sw_lowest_bit(bits), high = sw_highest_bit(bits);
    for (uint32_t bit = low; bit <= high; bit++) {
        int is_absent = bit > low && cuts->n_left[bit] == cuts->n_left[bit - 1]; /* no row here has this value */
        int is_scored = !is_absent && cuts->floor[bit] * search->few->gaps.range <= worth_scoring;
        scores[bit] =
            is_scored ? exact_score(search->node, words, bit, (uint32_t)cuts->n_left[bit], lane->moves) : INFINITY;
        if (scores[bit] < *best) *best = scores[bit];
    }
    while (scores[low] > *best + search->tolerance) low++;
    return low;
}

sw_offer sw_offer_few(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    const sw_boundaries *own = search->grower->boundaries + feature;
    sw_offer offer = {.score = INFINITY};
    if (own->count == 0) return offer;
    uint32_t word = own->first / SW_WORD_BITS, start = own->first % SW_WORD_BITS;
    const sw_cut_estimates *cuts = search->few->cuts + word;
    const uint64_t *words = search->few->words + (size_t)word * search->node->n, bits = dividing_bits(own, cuts);
    uint32_t below = best_bit(search, lane, words, cuts, bits, bar, &offer.score), above = below + 1;
    if (below == SW_NONE) return offer;
    while (above <= sw_highest_bit(bits) && cuts->n_left[above] == cuts->n_left[below]) above++;
    offer.threshold = sw_midpoint(own->values[below - start], own->values[above - start]);
    offer.below = sw_make_entry(word * SW_WORD_BITS + below, 0);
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
    uint64_t *words = lane->spare, bits = cuts.dividing = UINT64_MAX >> (SW_WORD_BITS - count);
    places[count] = n;
    for (uint32_t cut = 0, k = 0; cut <= count; cut++, bits &= bits - 1)
        for (; k < places[cut]; k++) words[sw_position(entries[k])] = bits;
    search->grower->bound_kernels->estimate_cuts(&search->few->gaps, words, &cuts);
    uint32_t cut = best_bit(search, lane, words, &cuts, cuts.dividing, bar, &offer.score);
    if (cut == SW_NONE) return offer;
    offer.below = entries[places[cut] - 1];
    offer.above = entries[places[cut]];
    return offer;
}
