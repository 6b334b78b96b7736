/* The random splitter, where a node tries most features. The sample's cells are copied side by side, in panels of a
 * few features, so that cuts.h can score a whole panel in one pass. */
#include "grower.h"

void sw_build_panels(sw_grower *grower)
{
    const size_t n = grower->n, n_features = grower->table->n_features;
    for (size_t first = 0; first < n_features && !sw_cancelled(&grower->rules); first += SW_PANEL) {
        const double *columns[SW_PANEL]; /* the last panel is filled up with its last feature */
        for (size_t k = 0; k < SW_PANEL; k++)
            columns[k] = sw_column(grower->table, sw_min((uint32_t)(first + k), (uint32_t)n_features - 1));
        double *cells = grower->panels + first * n;
        for (size_t i = 0; i < n; i++)
            for (size_t k = 0; k < SW_PANEL; k++) cells[i * SW_PANEL + k] = columns[k][grower->rows[i]];
    }
}

void sw_open_panels(const sw_search *search, sw_lane *lane)
{
    const sw_grower *grower = search->grower;
    const uint32_t *rows = grower->rows + search->record->start;
    for (uint32_t i = 0, n = search->node->n; i < n; i++) lane->places[i] = grower->position_of[rows[i]];
    memset(lane->is_scored, 0, sw_panel_count(grower->table));
}

static void score_panel(const sw_search *search, sw_lane *lane, uint32_t number)
{
    const sw_grower *grower = search->grower;
    const sw_panel panel = {search->node, grower->panels + (size_t)number * SW_PANEL * grower->n, lane->places};
    sw_panel_cuts *cuts = lane->cuts + number;
    int is_needed = 0;
    grower->cut_kernels->measure(&panel, cuts);
    for (uint32_t k = 0; k < SW_PANEL; k++) {
        uint32_t feature = number * SW_PANEL + k;
        cuts->threshold[k] = 0;
        if (feature >= grower->table->n_features || sw_label_count(grower->table, feature)) continue;
        cuts->threshold[k] = sw_draw_threshold(search->record, feature, cuts->low[k], cuts->high[k]);
        is_needed |= cuts->low[k] < cuts->high[k];
    }
    if (is_needed) grower->cut_kernels->score(&panel, cuts);
    lane->is_scored[number] = 1;
}

sw_offer sw_offer_from_panel(const sw_search *search, sw_lane *lane, uint32_t feature, double bar)
{
    const uint32_t k = feature % SW_PANEL, least = search->grower->min_leaf;
    const sw_panel_cuts *cuts = lane->cuts + feature / SW_PANEL;
    sw_offer offer = {.score = INFINITY};
    if (!lane->is_scored[feature / SW_PANEL]) score_panel(search, lane, feature / SW_PANEL);
    if (cuts->gaps[k] == 0 && cuts->low[k] == cuts->high[k]) return offer;
    if (sw_label_count(search->grower->table, feature)) return sw_offer_labels(search, lane, feature, bar);
    if (cuts->gaps[k] > 0) return sw_offer_number(search, lane, feature, bar);
    if (cuts->n_right[k] >= least && search->node->n - cuts->n_right[k] >= least) offer.score = cuts->score[k];
    offer.threshold = cuts->threshold[k];
    return offer;
}
