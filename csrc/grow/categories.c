/* Categorical features. In each node the labels are put in order, and a row's place in that order is then
 * split like a number. The order is by mean y or, `by_spread`, by mean distance from the node's median.
 */
#include "grower.h"

/* Reads the node's codes into lane->codes, and the distinct ones other than missing into lane->seen. */
static void read_codes(const sw_search *search, sw_lane *lane, uint32_t feature)
{
    const double *column = sw_column(search->grower->table, feature);
    const uint32_t *rows = search->grower->rows + search->record->start;
    uint32_t n_labels = sw_label_count(search->grower->table, feature), missing = search->grower->max_labels,
             n_seen = 0;
    for (uint32_t i = 0; i < search->node->n; i++) {
        double x = column[rows[i]];
        uint32_t code = lane->codes[i] = x >= 0 && x < n_labels ? (uint32_t)x : missing;
        lane->seen[n_seen] = code;
        n_seen += (lane->totals[code].rows++ == 0) & (code != missing);
    }
    lane->n_seen = n_seen;
}

static void forget_codes(const sw_search *search, sw_lane *lane)
{
    for (uint32_t k = 0; k < lane->n_seen; k++) lane->totals[lane->seen[k]].rows = 0;
    lane->totals[search->grower->max_labels].rows = 0;
}

static void sort_seen(sw_lane *lane)
{
    double *codes = lane->label_keys;
    for (uint32_t k = 0; k < lane->n_seen; k++) codes[k] = lane->seen[k];
    sw_sort(codes, lane->n_seen, lane->entries, lane->spare);
    for (uint32_t k = 0; k < lane->n_seen; k++) lane->seen[k] = (uint32_t)codes[sw_position(lane->entries[k])];
}

/* Totals each label, and says whether leave-one-out label means beat the node's mean. Missing counts as a label. */
static int labels_inform(const sw_search *search, sw_lane *lane, int by_spread)
{
    const sw_node_rows *node = search->node;
    const double *raw = search->grower->y + search->record->start;
    double *z = lane->quantity, sum = 0;
    uint32_t missing = search->grower->max_labels, groups = lane->n_seen;
    if (lane->totals[missing].rows) lane->seen[groups++] = missing;
    for (uint32_t k = 0; k < groups; k++) lane->totals[lane->seen[k]].weight = lane->totals[lane->seen[k]].sum = 0;
    for (uint32_t i = 0; i < node->n; i++) {
        sw_label_totals *totals = lane->totals + lane->codes[i];
        double weight = sw_weight(node->w, i);
        z[i] = by_spread ? fabs(node->y[i]) : raw[i] - raw[0];
        totals->weight += weight;
        totals->sum += weight * z[i];
        sum += weight * z[i];
    }
    double mean = sum / node->weight, by_node = 0, by_label = 0;
    for (uint32_t k = 0; k < groups; k++) {
        sw_label_totals *totals = lane->totals + lane->seen[k];
        int lone = totals->weight < SW_TWO_UNITS;
        totals->mean = lone ? mean : totals->sum / totals->weight;
        totals->inflation = sw_inflate(1, totals->weight, !lone);
    }
    for (uint32_t i = 0; i < node->n; i++) {
        const sw_label_totals *totals = lane->totals + lane->codes[i];
        double weight = sw_weight(node->w, i);
        by_node += weight * (z[i] - mean) * (z[i] - mean);
        by_label += weight * (z[i] - totals->mean) * (z[i] - totals->mean) * totals->inflation;
    }
    return by_label < by_node - SW_SCORE_TOLERANCE * by_node;
}

/* Gives each label its place by mean, ties by code, and lists the labels in that order in lane->entries. */
static void place_labels(const sw_search *search, sw_lane *lane)
{
    sort_seen(lane);
    for (uint32_t k = 0; k < lane->n_seen; k++)
        lane->label_keys[k] = lane->totals[lane->seen[k]].sum / lane->totals[lane->seen[k]].weight;
    sw_sort(lane->label_keys, lane->n_seen, lane->entries, lane->spare);
    for (uint32_t k = 0; k < lane->n_seen; k++) lane->totals[lane->seen[sw_position(lane->entries[k])]].place = k;
    lane->totals[search->grower->max_labels].place = lane->n_seen;
}

static sw_offer offer_order(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    uint32_t n = search->node->n, n_seen = lane->n_seen, missing = search->grower->max_labels;
    place_labels(search, lane);
    if (search->grower->options->random_splitter) {
        for (uint32_t i = 0; i < n; i++)
            lane->x[i] = lane->codes[i] == missing ? NAN : (double)lane->totals[lane->codes[i]].place;
        uint32_t last_left = sw_below(sw_random(search->record->seed, SW_STREAM_THRESHOLDS), feature, n_seen - 1);
        return sw_cut_at(search, lane, last_left, n_seen > 1, lane->totals[missing].rows > 0);
    }
    uint64_t *next = lane->spare, at = 0;
    for (uint32_t k = 0; k < n_seen; k++) {
        next[k] = at;
        at += lane->totals[lane->seen[sw_position(lane->entries[k])]].rows;
    }
    next[n_seen] = at;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t place = lane->totals[lane->codes[i]].place;
        lane->entries[next[place]++] = sw_make_entry(place == n_seen ? SW_NONE : place, i);
    }
    sw_offer offer = sw_best_cut(search, lane, lane->entries, bar);
    offer.threshold = sw_key(offer.below);
    return offer;
}

sw_offer sw_offer_labels(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    sw_offer best = {INFINITY, 0, 0, 0, SW_NO_MISSING, 0};
    int orders = search->grower->rules.loss.criterion == SW_SQUARED_ERROR ? 1 : 2;
    read_codes(search, lane, feature);
    if (lane->n_seen + (lane->totals[search->grower->max_labels].rows > 0) < 2) orders = 0;
    for (int by_spread = 0; by_spread < orders; by_spread++) {
        if (!labels_inform(search, lane, by_spread)) continue;
        sw_offer offer = offer_order(search, lane, feature, bar);
        offer.by_spread = by_spread;
        if (offer.score < best.score - search->tolerance) best = offer;
    }
    forget_codes(search, lane);
    return best;
}

void sw_record_labels(const sw_search *search, sw_lane *lane, uint32_t feature, const sw_offer *offer,
                      sw_record *record)
{
    double weight[2] = {0, 0};
    read_codes(search, lane, feature);
    labels_inform(search, lane, offer->by_spread);
    place_labels(search, lane);
    for (uint32_t k = 0; k < lane->n_seen; k++) {
        const sw_label_totals *totals = lane->totals + lane->seen[k];
        weight[totals->place > offer->threshold] += totals->weight;
    }
    int missing_right = offer->missing == SW_NO_MISSING ? sw_right_is_heavier(weight[0], weight[1])
                                                        : offer->missing == SW_MISSING_GO_RIGHT;
    sw_label_list *list = sw_alloc(sizeof *list + (lane->n_seen + 1) * sizeof(uint32_t));
    if (list) {
        list->next = lane->label_lists;
        lane->label_lists = list;
        list->codes[0] = 0;
        for (uint32_t k = 0; k < lane->n_seen; k++)
            if ((lane->totals[lane->seen[k]].place > offer->threshold) != missing_right)
                list->codes[++list->codes[0]] = lane->seen[k];
        record->labels = list->codes;
        record->test = feature | SW_CATEGORICAL | (missing_right ? SW_MISSING_RIGHT : 0);
        record->missing_is_settled = 1;
    } else {
        lane->status = SW_NO_MEMORY;
        record->gain = 0;
    }
    forget_codes(search, lane);
}
