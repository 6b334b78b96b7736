/* One feature's offer: its best threshold, or a random one. */
#include "grower.h"

static const sw_offer no_offer = {INFINITY, 0, 0, 0, SW_NO_MISSING, 0};

/* The cuts of one listing that were scored: for each end, the lowest of them and the least of their scores. */
typedef struct {
    uint32_t low[2];
    double least[2], *score;
} scored_cuts;

/* Scores those of cuts low..high that are within reach, and returns the least. */
static double score_listing(const sw_search *search, sw_lane *lane, const sw_entry *entries, uint32_t low,
                            uint32_t high, const uint32_t *reach, scored_cuts *cuts)
{
    const sw_node_rows *node = search->node;
    const sw_rules *rules = node->rules;
    uint32_t n = node->n;
    cuts->least[0] = cuts->least[1] = INFINITY;
    if (low > high || sw_key(entries[low - 1]) == sw_key(entries[high])) return INFINITY;
    if (!node->scans_from_ends) {
        sw_status status = rules->ops->scan(node, entries, &lane->space);
        if (status != SW_OK) lane->status = status;
        if (status != SW_OK) return INFINITY;
        for (size_t k = low; k <= high; k++) cuts->score[k] = lane->space.left[k] + lane->space.right[k];
        cuts->low[0] = low;
        return cuts->least[0] = rules->kernels->least_score(entries, low, high, cuts->score);
    }
    for (size_t end = 0; end < 2; end++) {
        uint32_t count = sw_min(reach[end], sw_half(n, end));
        uint32_t first = cuts->low[end] = end ? sw_max(low, n - count) : low, last = end ? high : sw_min(high, count);
        if (first > last || sw_key(entries[first - 1]) == sw_key(entries[last])) continue;
        rules->ops->scan_end(node, entries, end, count, &lane->space, cuts->score);
        cuts->least[end] = rules->kernels->least_score(entries, first, last, cuts->score);
    }
    return cuts->least[0] < cuts->least[1] ? cuts->least[0] : cuts->least[1];
}

static uint32_t first_within(const scored_cuts *cuts, double limit)
{
    uint32_t cut = cuts->low[cuts->least[0] > limit];
    while (cuts->score[cut] > limit) cut++;
    return cut;
}

/* Counts the missing rows, which are listed last. If there are any, lane->spare lists them first. */
static uint32_t list_missing_first(sw_lane *lane, const sw_entry *entries, uint32_t n)
{
    uint32_t present = n;
    while (present > 0 && sw_key(entries[present - 1]) == SW_NONE) present--;
    if (present == n) return 0;
    memcpy(lane->spare, entries + present, (n - present) * sizeof *entries);
    memcpy(lane->spare + (n - present), entries, present * sizeof *entries);
    return n - present;
}

void sw_bound_number(const sw_search *search, sw_lane *lane, uint32_t feature, sw_bounds *out)
{
    const sw_entry *entries = sw_list(search->grower, feature, search->record);
    uint32_t n = search->node->n;
    *out = SW_NO_CUTS;
    if (sw_key(entries[0]) == sw_key(entries[n - 1])) return;
    sw_bound_listing(&lane->bounder, entries, out);
    if (list_missing_first(lane, entries, n)) sw_bound_listing(&lane->bounder, lane->spare, out);
}

sw_offer sw_best_cut(const sw_search *search, sw_lane *lane, const sw_entry *entries, const uint32_t *reach, double bar)
{
    uint32_t n = search->node->n, low = search->grower->min_leaf, high = n - low;
    uint32_t missing = list_missing_first(lane, entries, n), left_low = sw_max(low, missing + 1);

    /* As listed, the missing rows go right, and the last cut sets them alone. Listed first, they go left. */
    scored_cuts right = {.score = lane->score[0]}, left = {.score = lane->score[1]};
    double going_right = score_listing(search, lane, entries, low, high, reach, &right), going_left = INFINITY;
    if (missing) going_left = score_listing(search, lane, lane->spare, left_low, high, reach, &left);
    sw_offer offer = no_offer;
    offer.score = going_left < going_right ? going_left : going_right;
    if (!(offer.score < bar)) return offer;

    double limit = offer.score + search->tolerance;
    uint32_t right_cut = going_right <= limit ? first_within(&right, limit) : n;
    uint32_t left_cut = going_left <= limit ? first_within(&left, limit) - missing : n;
    uint32_t cut = sw_min(left_cut, right_cut);
    offer.below = entries[cut - 1];
    offer.above = entries[cut];
    if (missing) offer.missing = left_cut < right_cut ? SW_MISSING_GO_LEFT : SW_MISSING_GO_RIGHT;
    return offer;
}

/* The score of one split of lane->x. Dealing the rows out in order leaves each side in y order. */
static double score_split(const sw_search *search, sw_lane *lane, double threshold, uint32_t test)
{
    const sw_node_rows *node = search->node;
    const double *x = lane->x, *y = node->y, *w = node->w;
    double *left_y = lane->side_y[0], *right_y = lane->side_y[1], *left_w = lane->side_w[0], *right_w = lane->side_w[1];
    const sw_rules *rules = node->rules;
    size_t n = node->n, right = 0, least = search->grower->min_leaf;
    if (rules->ops->split_loss) {
        double score = rules->ops->split_loss(node, x, threshold, test != 0, &right);
        return right < least || n - right < least ? INFINITY : score;
    }
    for (size_t i = 0; i < n; i++) {
        left_y[i - right] = right_y[right] = y[i];
        if (w) left_w[i - right] = right_w[right] = w[i];
        right += test ? !(x[i] <= threshold) : x[i] > threshold;
    }
    if (right < least || n - right < least) return INFINITY;
    return rules->ops->loss(&rules->loss, left_y, w ? left_w : NULL, (uint32_t)(n - right)) +
           rules->ops->loss(&rules->loss, right_y, w ? right_w : NULL, (uint32_t)right);
}

sw_offer sw_cut_at(const sw_search *search, sw_lane *lane, double threshold, int has_cut, int has_missing)
{
    sw_offer offer = no_offer;
    double right = has_cut ? score_split(search, lane, threshold, SW_MISSING_RIGHT) : INFINITY;
    offer.score = right;
    offer.threshold = threshold;
    if (!has_missing) return offer;
    double left = has_cut ? score_split(search, lane, threshold, 0) : INFINITY;
    double alone = score_split(search, lane, DBL_MAX, SW_MISSING_RIGHT);
    offer.score = fmin(right, fmin(left, alone));
    offer.missing = SW_MISSING_GO_RIGHT;
    if (right <= offer.score + search->tolerance) return offer;
    if (left <= offer.score + search->tolerance)
        offer.missing = SW_MISSING_GO_LEFT;
    else
        offer.threshold = DBL_MAX;
    return offer;
}

sw_offer sw_offer_number(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    const sw_grower *grower = search->grower;
    uint32_t n = search->node->n, start = search->record->start;
    const double *column = sw_column(grower->table, feature);
    const uint32_t *rows = grower->rows + start;
    double low = INFINITY, high = -INFINITY;
    int has_missing = 0;
    for (uint32_t i = 0; i < n; i++) {
        double x = lane->x[i] = column[rows[i]];
        low = x < low ? x : low;
        high = x > high ? x : high;
        has_missing |= isnan(x) != 0;
    }
    if (low > high || (low == high && !has_missing)) return no_offer;
    if (!grower->options->random_splitter) {
        sw_sort(lane->x, n, lane->entries, lane->spare);
        return sw_best_cut(search, lane, lane->entries, SW_UNBOUNDED.reach, bar);
    }
    return sw_cut_at(search, lane, sw_draw_threshold(search->record, feature, low, high), low < high, has_missing);
}

static double between_rows(const sw_grower *grower, const sw_record *record)
{
    uint32_t feature = record->test & SW_FEATURE_MASK;
    if (record->above == SW_NONE) return DBL_MAX;
    return sw_midpoint(sw_cell(grower, record->below, feature), sw_cell(grower, record->above, feature));
}

void sw_record_cut(const sw_search *search, uint32_t feature, const sw_offer *offer, sw_record *record)
{
    const sw_grower *grower = search->grower;
    const uint32_t *rows = grower->rows + record->start;
    record->test = feature | (offer->missing == SW_MISSING_GO_RIGHT ? SW_MISSING_RIGHT : 0);
    record->missing_is_settled = offer->missing != SW_NO_MISSING;
    record->last_left_key = sw_key(offer->below);
    record->threshold = offer->threshold;
    if (grower->options->random_splitter || sw_has_few_values(grower, feature)) return;
    record->below = rows[sw_position(offer->below)];
    record->above = sw_key(offer->above) == SW_NONE ? SW_NONE : rows[sw_position(offer->above)];
    if (!grower->lists) record->threshold = between_rows(grower, record);
}

double sw_threshold(const sw_grower *grower, const sw_record *record)
{
    return sw_is_listed(grower, record->test & SW_FEATURE_MASK) ? between_rows(grower, record) : record->threshold;
}
