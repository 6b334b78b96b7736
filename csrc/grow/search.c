/* Which features a node tries, and which of their offers wins. */
#include "grower.h"

enum { LEAST_TO_SKETCH = 3 }; /* features in a round */

typedef struct {
    sw_search search;
    const uint32_t *features;
    uint32_t count;
    sw_offer *offers;
    const sw_sketch *sketch;
    sw_bounds *bounds; /* per feature of the round */
    double ceiling;    /* a cut whose floor is above this cannot affect which one wins */
} round_of_offers;

static void collect_bounds(void *context, sw_lane *lane, uint32_t first, uint32_t step)
{
    const round_of_offers *round = context;
    const sw_grower *grower = round->search.grower;
    sw_open_bounds(&lane->bounder, grower->bound_kernels, round->sketch, round->ceiling);
    for (uint32_t j = first; j < round->count && !sw_cancelled(&grower->rules); j += step)
        if (sw_is_listed(grower, round->features[j]))
            sw_bound_number(&round->search, lane, round->features[j], round->bounds + j);
    sw_close_bounds(&lane->bounder);
}

static void lower_ceiling(round_of_offers *round)
{
    double ceiling = round->ceiling;
    for (uint32_t j = 0; j < round->count; j++)
        ceiling = round->bounds[j].ceiling < ceiling ? round->bounds[j].ceiling : ceiling;
    round->ceiling = ceiling;
}

/* Each feature can pass a tie on by one tolerance, and its own cuts by one more, so no cut further from the best
 * matters. */
static void bound_round(round_of_offers *round, sw_lane *lane, int shared)
{
    const sw_grower *grower = round->search.grower;
    uint32_t n_listed = 0;
    for (uint32_t j = 0; j < round->count; j++) {
        n_listed += (uint32_t)sw_is_listed(grower, round->features[j]);
        round->bounds[j] = SW_UNBOUNDED;
    }
    double of_few = grower->n_words ? sw_bound_few(&round->search, round->features, round->count) : INFINITY;
    round->ceiling = of_few < lane->node.loss ? of_few : lane->node.loss;
    if (n_listed && round->count >= LEAST_TO_SKETCH &&
        sw_sketch_node(&lane->node, grower->min_leaf, n_listed, &lane->sketch)) {
        sw_share(grower, lane, shared, collect_bounds, round);
        lower_ceiling(round);
    }
    round->ceiling += (round->count + 2) * round->search.tolerance;
    sw_pick_contenders(&round->search, round->ceiling);
}

static void collect_offers(void *context, sw_lane *lane, uint32_t first, uint32_t step)
{
    const round_of_offers *round = context;
    const sw_grower *grower = round->search.grower;
    double bar = round->search.node->loss; /* an offer no better than an earlier one can never win */
    for (uint32_t j = first; j < round->count; j += step) {
        uint32_t feature = round->features[j], reach[2];
        round->offers[j].score = INFINITY;
        if (sw_has_few_values(grower, feature) && !sw_contenders(&round->search, feature)) continue;
        double ceiling = bar + round->search.tolerance;
        ceiling = ceiling < round->ceiling ? ceiling : round->ceiling;
        for (size_t end = 0; end < 2; end++)
            reach[end] = round->bounds[j].floor[end] > ceiling ? 0 : round->bounds[j].reach[end];
        if (!(reach[0] | reach[1])) continue;
        if (sw_cancelled(&grower->rules)) lane->status = SW_CANCELLED;
        if (lane->status != SW_OK) continue;
        if (sw_has_few_values(grower, feature))
            round->offers[j] = sw_offer_few(&round->search, lane, feature);
        else if (sw_label_count(grower->table, feature))
            round->offers[j] = sw_offer_labels(&round->search, lane, feature, bar);
        else if (grower->lists)
            round->offers[j] =
                sw_best_cut(&round->search, lane, sw_list(grower, feature, round->search.record), reach, bar);
        else
            round->offers[j] = sw_offer_number(&round->search, lane, feature, bar);
        if (round->offers[j].score < bar) bar = round->offers[j].score;
    }
}

/* These need no bounds. Nothing beats a score of 0, which the smallest nodes reach with their first feature. */
static void collect_from_panels(const round_of_offers *round, sw_lane *lane)
{
    double bar = round->search.node->loss;
    if (sw_cancelled(&round->search.grower->rules)) lane->status = SW_CANCELLED;
    for (uint32_t j = 0; j < round->count; j++) {
        round->offers[j].score = INFINITY;
        if (bar <= 0 || lane->status != SW_OK) continue;
        round->offers[j] = sw_offer_from_panel(&round->search, lane, round->features[j], bar);
        bar = round->offers[j].score < bar ? round->offers[j].score : bar;
    }
}

static void swap_features(sw_lane *lane, uint32_t a, uint32_t b)
{
    uint32_t held = lane->features[a];
    lane->features[a] = lane->features[b];
    lane->features[b] = held;
}

static void write_split(const sw_search *search, sw_lane *lane, uint32_t feature, const sw_offer *offer,
                        sw_record *record)
{
    record->gain = search->node->loss - offer->score;
    if (sw_label_count(search->grower->table, feature))
        sw_record_labels(search, lane, feature, offer, record);
    else
        sw_record_cut(search, feature, offer, record);
}

void sw_search_node(sw_grower *grower, sw_lane *lane, sw_record *record, int shared)
{
    if (!sw_may_split(grower, record)) return;
    sw_prepare(&lane->node, grower->y + record->start, grower->w ? grower->w + record->start : NULL, record->n);
    double loss = lane->node.loss, tolerance = SW_SCORE_TOLERANCE * loss, best = loss;
    if (!(loss > 0 && loss < INFINITY)) return;

    uint32_t n_features = grower->table->n_features, drawn = 0, winner = SW_NONE;
    int shuffled = grower->options->max_features < n_features;
    uint64_t stream = sw_word(record->seed, SW_STREAM_FEATURES);
    round_of_offers round = {.search = {grower, record, &lane->node, tolerance, &lane->few},
                             .count = grower->options->max_features,
                             .sketch = &lane->sketch,
                             .bounds = lane->bounds};
    if (grower->boundaries) sw_open_few(&round.search);
    if (grower->panels) sw_open_panels(&round.search, lane);
    /* The first round draws max_features; each later one draws a single feature. */
    for (; winner == SW_NONE && drawn < n_features; drawn += round.count, round.count = 1) {
        for (uint32_t j = drawn; shuffled && j < drawn + round.count; j++) {
            lane->swaps[j] = j + sw_below(stream, j, n_features - j);
            swap_features(lane, j, lane->swaps[j]);
        }
        round.features = lane->features + drawn;
        round.offers = lane->offers + drawn;
        if (grower->panels) {
            collect_from_panels(&round, lane);
        } else {
            bound_round(&round, lane, shared);
            sw_share(grower, lane, shared && round.count > 1, collect_offers, &round);
        }
        for (uint32_t j = drawn; j < drawn + round.count; j++) {
            if (lane->offers[j].score < best - tolerance) {
                best = lane->offers[j].score;
                winner = j;
            }
        }
    }
    if (winner != SW_NONE && loss - best + tolerance >= grower->min_gain)
        write_split(&round.search, lane, lane->features[winner], lane->offers + winner, record);
    while (shuffled && drawn--) swap_features(lane, drawn, lane->swaps[drawn]);
}
