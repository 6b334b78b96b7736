/* Keeping each node's rows, and each feature's list of them, together and in order. */
#include "grower.h"
#include "moves.h"

enum { AHEAD = 32 }; /* rows, from asking for a position to reading it */

static void fill_root_lists(void *context, sw_lane *lane, uint32_t first, uint32_t step)
{
    const sw_grower *grower = context;
    const sw_table *table = grower->table;
    const uint32_t *position_of = grower->position_of;
    size_t n = grower->n;
    for (uint32_t feature = first; feature < table->n_features && !sw_cancelled(&grower->rules); feature += step) {
        if (!sw_is_listed(grower, feature)) continue;
        sw_entry *list = grower->lists + feature * n;
        if (!table->order) {
            for (size_t i = 0; i < n; i++) lane->x[i] = sw_cell(grower, grower->rows[i], feature);
            sw_sort(lane->x, grower->n, list, lane->spare);
            continue;
        }
        const uint32_t *order = table->order + (size_t)feature * table->n_rows;
        uint32_t key = 0;
        for (size_t i = 0, kept = 0; kept < n; i++) {
            if (i + AHEAD < table->n_rows) SW_PREFETCH(position_of + (order[i + AHEAD] & SW_ROW_MASK));
            uint32_t position = position_of[order[i] & SW_ROW_MASK];
            key += order[i] >> 31;
            list[kept] = sw_make_entry(key, position);
            kept += position != SW_NONE;
        }
        if (!isnan(sw_cell(grower, grower->rows[sw_position(list[n - 1])], feature))) continue;
        for (size_t i = n; i-- && sw_key(list[i]) == key;) list[i] = sw_make_entry(SW_NONE, sw_position(list[i]));
    }
}

void sw_build_lists(sw_grower *grower, int shared) { sw_share(grower, grower->lanes, shared, fill_root_lists, grower); }

typedef struct {
    const sw_grower *grower;
    const sw_record *record;
    const uint32_t *moves;
} node_lists;

static void partition_lists(void *context, sw_lane *lane, uint32_t first, uint32_t step)
{
    const node_lists *node = context;
    const sw_grower *grower = node->grower;
    const uint32_t *moves = node->moves;
    size_t n = node->record->n;
    for (uint32_t feature = first; feature < grower->table->n_features; feature += step) {
        sw_entry *list = sw_list(grower, feature, node->record), *spare = lane->spare;
        /* A constant list stays constant in every part, and its positions are never read again. */
        if (!sw_is_listed(grower, feature) || sw_key(list[0]) == sw_key(list[n - 1])) continue;
        size_t right = sw_deal_entries(list, n, moves, spare, grower->rules.has_vectors);
        memcpy(list + n - right, spare, right * sizeof *list);
    }
}

static void partition_doubles(double *values, double *spare, const uint32_t *moves, size_t n)
{
    size_t right = 0;
    for (size_t i = 0; i < n; i++) {
        values[i - right] = spare[right] = values[i];
        right += sw_move_side(moves[i]);
    }
    memcpy(values + n - right, spare, right * sizeof *values);
}

/* moves[position] = 1 if that row goes right. The feature's list says so without a visit to the table. */
static void mark_sides(const sw_grower *grower, const sw_record *record, uint32_t *moves)
{
    const uint32_t *labels = record->labels, *rows = grower->rows + record->start, test = record->test, n = record->n;
    const uint32_t feature = test & SW_FEATURE_MASK;
    const double *column = grower->manner.cells ? NULL : sw_column(grower->table, feature),
                 threshold = record->threshold;
    if (labels) {
        for (uint32_t i = 0; i < n; i++) moves[i] = sw_label_goes_right(column[rows[i]], labels, test);
    } else if (sw_has_few_values(grower, feature)) {
        const uint64_t *words = grower->words + (size_t)(record->last_left_key / SW_WORD_BITS) * grower->table->n_rows;
        for (uint32_t i = 0, bit = record->last_left_key % SW_WORD_BITS; i < n; i++)
            moves[i] = ~words[rows[i]] >> bit & 1;
    } else if (grower->lists) {
        const sw_entry *list = sw_list(grower, feature, record);
        /* The missing key is the greatest. Adding one to every key wraps it round to be the least. */
        uint32_t wrap = !(test & SW_MISSING_RIGHT), last = record->last_left_key + wrap;
        for (uint32_t i = 0; i < n; i++) moves[sw_position(list[i])] = sw_key(list[i]) + wrap > last;
    } else if (test & SW_MISSING_RIGHT) {
        for (uint32_t i = 0; i < n; i++) moves[i] = !(column[rows[i]] <= threshold);
    } else {
        for (uint32_t i = 0; i < n; i++) moves[i] = column[rows[i]] > threshold;
    }
}

void sw_partition(sw_grower *grower, sw_lane *lane, sw_record *record, int shared)
{
    const uint32_t n = record->n, start = record->start;
    uint32_t *rows = grower->rows + start, *moves = lane->moves, *spare = lane->codes, right = 0;
    double *y = grower->y + start, *spare_y = lane->x;
    mark_sides(grower, record, moves);
    for (uint32_t i = 0; i < n; i++) {
        /* The row is written to both sides, and only its own side's count advances, so nothing branches. */
        uint32_t side = moves[i], left = i - right;
        uint32_t new_position = side ? right : left;
        rows[left] = spare[right] = rows[i];
        y[left] = spare_y[right] = y[i];
        moves[i] = sw_make_move(i, new_position, side);
        right += side;
    }
    uint32_t left = n - right;
    memcpy(rows + left, spare, right * sizeof *rows);
    memcpy(y + left, spare_y, right * sizeof *y);
    double *w = grower->w ? grower->w + start : NULL;
    if (w) partition_doubles(w, lane->x, moves, n);
    if (!record->missing_is_settled && sw_unseen_goes_right(grower, record, SW_UNSEEN_GAP, sw_total_weight(w, left),
                                                            sw_total_weight(w ? w + left : NULL, right)))
        record->test |= SW_MISSING_RIGHT;

    /* Cuts are at least min_leaf rows apart, so a cut names its own pair of records, whichever lane makes it. */
    record->children = 2 * ((start + left) / grower->min_leaf) - 1;
    sw_record *children = grower->records + record->children;
    for (uint32_t side = 0; side < 2; side++)
        children[side] = (sw_record){.start = start + side * left,
                                     .n = side ? right : left,
                                     .depth = record->depth + 1,
                                     .seed = sw_word(record->seed, side)};
    if (grower->lists && (sw_may_split(grower, children) || sw_may_split(grower, children + 1))) {
        node_lists node = {grower, record, moves};
        sw_share(grower, lane, shared, partition_lists, &node);
    }
}
