/* Categorical features. In each node the labels are put in order, and a row's place in that order is then
 * split like a number. The order is by mean y or, `by_spread`, by mean distance from the node's median.
 */
#include "grower.h"

enum { LABELS_PER_ROW = 8 }; /* up to here, looking at every label is quicker than sorting a node's own */

/* Copies of the totals fit the first cache up to this many labels, and repay their adding up from this many rows. */
enum { STRANDS = 4, STRANDED_LABELS = 32, ROWS_PER_STRANDED_LABEL = 16 };

SW_INLINE double quantity(const sw_search *search, uint32_t i, int by_spread)
{
    const double *raw = search->grower->y + search->record->start;
    return by_spread ? fabs(search->node->y[i]) : raw[i] - raw[0];
}

static int n_orders(const sw_search *search)
{
    return search->grower->rules.loss.criterion == SW_SQUARED_ERROR ? 1 : 2;
}

/* Missing is any cell that is no label. */
static void fetch_codes(const sw_search *search, sw_lane *lane, uint32_t feature)
{
    const double *column = sw_column(search->grower->table, feature);
    const double n_labels = sw_label_count(search->grower->table, feature), missing = search->grower->max_labels;
    const uint32_t *rows = search->grower->rows + search->record->start;
    uint32_t *codes = lane->codes;
    for (size_t i = 0, n = search->node->n; i < n; i++) {
        double x = column[rows[i]];
        codes[i] =
            (uint32_t)(int32_t)(((x >= 0) & (x < n_labels)) ? x : missing); /* processors convert only to signed */
    }
}

SW_INLINE void add_row(sw_label_totals *totals, double y, double centred, const double *weight, int orders)
{
    double z[2] = {y, fabs(centred)};
    totals->rows++;
    if (weight) totals->weight += *weight;
    for (int order = 0; order < orders; order++) {
        totals->of[order].sum += sw_weight(weight, 0) * z[order];
        if (!weight) totals->of[order].squares += z[order] * z[order];
    }
}

SW_INLINE void add_rows(const sw_search *search, sw_lane *lane, const double *w, int orders)
{
    const double *raw = search->grower->y + search->record->start, *centred = search->node->y, first = raw[0];
    const uint32_t *codes = lane->codes;
    sw_label_totals *by_code = lane->totals;
    for (size_t i = 0, n = search->node->n; i < n; i++)
        add_row(by_code + codes[i], raw[i] - first, centred[i], w ? w + i : NULL, orders);
}

/* The same for few labels, without weights. Neighbouring rows often share a label, and each would wait for the last
 * one's totals to be stored. So they take turns among several copies, which are then added up. */
SW_INLINE void add_rows_in_strands(const sw_search *search, sw_lane *lane, uint32_t n_labels, int orders)
{
    const double *raw = search->grower->y + search->record->start, *centred = search->node->y, first = raw[0];
    const uint32_t *codes = lane->codes;
    sw_label_totals strands[STRANDED_LABELS + 1][STRANDS]; /* missing follows the last label */
    memset(strands, 0, (n_labels + 1) * sizeof *strands);
    for (size_t i = 0, n = search->node->n; i < n; i++)
        add_row(&strands[sw_min(codes[i], n_labels)][i % STRANDS], raw[i] - first, centred[i], NULL, orders);
    for (uint32_t code = 0; code <= n_labels; code++) {
        sw_label_totals sum = {0};
        for (const sw_label_totals *strand = strands[code]; strand < strands[code] + STRANDS; strand++) {
            sum.rows += strand->rows;
            for (int order = 0; order < orders; order++) {
                sum.of[order].sum += strand->of[order].sum;
                sum.of[order].squares += strand->of[order].squares;
            }
        }
        lane->totals[code < n_labels ? code : search->grower->max_labels] = sum;
    }
}

SW_INLINE void add_unweighted_rows(const sw_search *search, sw_lane *lane, uint32_t n_labels, int orders)
{
    if (n_labels <= STRANDED_LABELS && search->node->n >= ROWS_PER_STRANDED_LABEL * n_labels)
        add_rows_in_strands(search, lane, n_labels, orders);
    else
        add_rows(search, lane, NULL, orders);
}

/* Lists the codes that the node has, other than missing, in ascending order. */
static void list_seen(const sw_search *search, sw_lane *lane, uint32_t n_labels)
{
    uint32_t n = search->node->n, count = 0;
    if (n_labels / LABELS_PER_ROW < n) {
        for (uint32_t code = 0; code < n_labels; code++) {
            lane->seen[count] = code;
            count += lane->totals[code].rows > 0;
        }
    } else {
        double *codes = lane->label_keys;
        for (uint32_t i = 0; i < n; i++) codes[i] = lane->codes[i];
        sw_sort(codes, n, lane->entries, lane->spare);
        for (uint32_t i = 0; i < n; i++) {
            uint32_t code = lane->seen[count] = lane->codes[sw_position(lane->entries[i])];
            count += code < n_labels && (i == 0 || sw_key(lane->entries[i]) != sw_key(lane->entries[i - 1]));
        }
    }
    lane->n_seen = count;
}

/* Reads the node's codes into lane->codes, and totals each label. lane->seen lists them, and after them missing. */
static void read_codes(const sw_search *search, sw_lane *lane, uint32_t feature)
{
    const double *w = search->node->w;
    const uint32_t n_labels = sw_label_count(search->grower->table, feature);
    fetch_codes(search, lane, feature);
    if (w)
        add_rows(search, lane, w, 2);
    else if (n_orders(search) == 2)
        add_unweighted_rows(search, lane, n_labels, 2);
    else
        add_unweighted_rows(search, lane, n_labels, 1);
    list_seen(search, lane, n_labels);
    lane->seen[lane->n_seen] = search->grower->max_labels;
    for (uint32_t k = 0; !w && k <= lane->n_seen; k++)
        lane->totals[lane->seen[k]].weight = lane->totals[lane->seen[k]].rows;
}

static void forget_codes(sw_lane *lane)
{
    for (uint32_t k = 0; k <= lane->n_seen; k++) lane->totals[lane->seen[k]] = (sw_label_totals){0};
}

/* The gate: over the rows whose label has others, the label's mean without that whole row must beat the node's mean.
 * Missing counts as a label. Without weights, each label's totals give both sums of squared errors. */
static int labels_inform(const sw_search *search, sw_lane *lane, int by_spread)
{
    const sw_node_rows *node = search->node;
    double sum = 0, by_node = 0, by_label = 0;
    for (uint32_t k = 0; k <= lane->n_seen; k++) sum += lane->totals[lane->seen[k]].of[by_spread].sum;
    double mean = sum / node->weight;
    for (uint32_t k = 0; k <= lane->n_seen; k++) {
        sw_label_totals *totals = lane->totals + lane->seen[k];
        if (totals->rows < 2) continue;
        totals->mean = totals->of[by_spread].sum / totals->weight;
        if (node->w) continue;
        double within = totals->of[by_spread].squares - totals->of[by_spread].sum * totals->mean;
        within = within > 0 ? within : 0;
        by_node += within + totals->weight * (totals->mean - mean) * (totals->mean - mean);
        by_label += sw_inflate(within, totals->weight, 1);
    }
    for (uint32_t i = 0; node->w && i < node->n; i++) {
        const sw_label_totals *totals = lane->totals + lane->codes[i];
        if (totals->rows < 2) continue;
        double z = quantity(search, i, by_spread), weight = node->w[i];
        double left_out = (z - totals->mean) * (totals->weight / (totals->weight - weight));
        by_node += weight * (z - mean) * (z - mean);
        by_label += weight * left_out * left_out;
    }
    return by_label < by_node - SW_SCORE_TOLERANCE * by_node;
}

/* Gives each label its place by mean, ties by code. Labels of one row share one place, at their pooled mean and the
 * first of their codes: a lone row must not be sorted by its own target. */
static void place_labels(const sw_search *search, sw_lane *lane, int by_spread)
{
    double lone_weight = 0, lone_sum = 0;
    for (uint32_t k = 0; k < lane->n_seen; k++) {
        const sw_label_totals *totals = lane->totals + lane->seen[k];
        if (totals->rows > 1) continue;
        lone_weight += totals->weight;
        lone_sum += totals->of[by_spread].sum;
    }
    for (uint32_t k = 0; k < lane->n_seen; k++) {
        const sw_label_totals *totals = lane->totals + lane->seen[k];
        lane->label_keys[k] = totals->rows > 1 ? totals->mean : lone_sum / lone_weight;
    }
    sw_sort(lane->label_keys, lane->n_seen, lane->entries, lane->spare);
    uint32_t lone_place = SW_NONE;
    lane->n_places = 0;
    for (uint32_t k = 0; k < lane->n_seen; k++) {
        sw_label_totals *totals = lane->totals + lane->seen[sw_position(lane->entries[k])];
        if (totals->rows == 1 && lone_place == SW_NONE) lone_place = lane->n_places++;
        totals->place = totals->rows == 1 ? lone_place : lane->n_places++;
    }
    lane->totals[search->grower->max_labels].place = lane->n_places;
}

/* Lists the node's rows in lane->entries by the places of their labels, missing last. */
static void list_by_place(const sw_search *search, sw_lane *lane)
{
    uint64_t *next = lane->spare;
    memset(next, 0, (lane->n_places + 1) * sizeof *next);
    for (uint32_t k = 0; k < lane->n_seen; k++)
        next[lane->totals[lane->seen[k]].place + 1] += lane->totals[lane->seen[k]].rows;
    for (uint32_t place = 0; place < lane->n_places; place++) next[place + 1] += next[place];
    for (uint32_t i = 0; i < search->node->n; i++) {
        uint32_t place = lane->totals[lane->codes[i]].place;
        lane->entries[next[place]++] = sw_make_entry(place == lane->n_places ? SW_NONE : place, i);
    }
}

static sw_offer offer_order(const sw_search *search, sw_lane *lane, uint32_t feature, int by_spread, double bar)
{
    uint32_t missing = search->grower->max_labels;
    place_labels(search, lane, by_spread);
    if (search->grower->options->random_splitter) {
        for (uint32_t i = 0; i < search->node->n; i++)
            lane->x[i] = lane->codes[i] == missing ? NAN : (double)lane->totals[lane->codes[i]].place;
        uint64_t stream = sw_word(search->record->seed, SW_STREAM_THRESHOLDS);
        uint32_t last_left = sw_below(stream, feature, lane->n_places - 1);
        return sw_cut_at(search, lane, last_left, lane->n_places > 1, lane->totals[missing].rows > 0);
    }
    list_by_place(search, lane);
    sw_offer offer = sw_offer_places(search, lane, lane->entries, bar);
    offer.threshold = sw_key(offer.below);
    return offer;
}

sw_offer sw_offer_labels(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    sw_offer best = {INFINITY, 0, 0, 0, SW_NO_MISSING, 0};
    int orders = n_orders(search);
    read_codes(search, lane, feature);
    if (lane->n_seen + (lane->totals[search->grower->max_labels].rows > 0) < 2) orders = 0;
    for (int by_spread = 0; by_spread < orders; by_spread++) {
        if (!labels_inform(search, lane, by_spread)) continue;
        sw_offer offer = offer_order(search, lane, feature, by_spread, bar);
        offer.by_spread = by_spread;
        if (offer.score < best.score - search->tolerance) best = offer;
    }
    forget_codes(lane);
    return best;
}

void sw_record_labels(const sw_search *search, sw_lane *lane, uint32_t feature, const sw_offer *offer,
                      sw_record *record)
{
    double weight[2] = {0, 0};
    read_codes(search, lane, feature);
    labels_inform(search, lane, offer->by_spread);
    place_labels(search, lane, offer->by_spread);
    for (uint32_t k = 0; k < lane->n_seen; k++) {
        const sw_label_totals *totals = lane->totals + lane->seen[k];
        weight[totals->place > offer->threshold] += totals->weight;
    }
    const sw_grower *grower = search->grower;
    int missing_right = offer->missing == SW_MISSING_GO_RIGHT;
    if (offer->missing == SW_NO_MISSING)
        missing_right = sw_unseen_goes_right(grower, record, SW_UNSEEN_GAP, weight[0], weight[1]);
    else
        weight[missing_right] += lane->totals[grower->max_labels].weight;
    int unseen_right = sw_unseen_goes_right(grower, record, SW_UNSEEN_LABEL, weight[0], weight[1]);
    sw_label_list *list = sw_alloc(sizeof *list + (lane->n_seen + 1) * sizeof(uint32_t));
    if (list) {
        list->next = lane->label_lists;
        lane->label_lists = list;
        list->codes[0] = 0;
        for (uint32_t k = 0; k < lane->n_seen; k++)
            if ((lane->totals[lane->seen[k]].place > offer->threshold) != unseen_right)
                list->codes[++list->codes[0]] = lane->seen[k];
        record->labels = list->codes;
        record->test = feature | SW_CATEGORICAL | (missing_right ? SW_MISSING_RIGHT : 0);
        if (unseen_right != missing_right) record->test |= SW_UNSEEN_APART;
        record->missing_is_settled = 1;
    } else {
        lane->status = SW_NO_MEMORY;
        record->gain = 0;
    }
    forget_codes(lane);
}
