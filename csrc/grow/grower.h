/* The state of one tree's growth.
 *
 * A node is a range of the arrays `rows`, `y` and `w`, which stay in y order within it, and the same range of
 * each feature's list. A split partitions all of them stably, so nothing is sorted twice:
 *
 *     grow.c        which node next, and the finished tree
 *     setup.c       checking the arguments, and the memory
 *     search.c      which features to try, and which wins
 *     categories.c  the order of one feature's labels
 *     split.c       the best or a random threshold of one feature
 *     move_rows.c   moving a node's rows to its children
 *     lanes.c       sharing a step among threads
 *
 * A file calls only those listed after it.
 */
#ifndef SW_GROWER_H
#define SW_GROWER_H

#include "../base/sides.h"
#include "../loss/scan.h"

/* Words of a node's random stream. Words 0 and 1 seed its children. */
enum { SW_STREAM_FEATURES = 2, SW_STREAM_THRESHOLDS = 3 };

typedef enum { SW_NO_MISSING, SW_MISSING_GO_LEFT, SW_MISSING_GO_RIGHT } sw_missing;

/* One feature's offer. */
typedef struct {
    double score;          /* infinite if it has none */
    double threshold;      /* random splitter; for labels, the last place in their order that goes left */
    sw_entry below, above; /* best splitter: the entries on each side of the cut */
    sw_missing missing;
    int by_spread; /* which order of the labels */
} sw_offer;

typedef struct {
    uint32_t start, n, depth;
    uint32_t children; /* where its two children's records are, or 0 */
    uint64_t seed;
    double gain; /* positive if the node has a split, made or not */
    double threshold;
    uint32_t test;
    uint32_t last_left_key; /* in the feature's list, if it has one */
    int missing_is_settled; /* else the partition sends missing values to the heavier child */
    uint32_t *labels;       /* a count, then codes */
} sw_record;

typedef struct {
    double weight, sum, mean, inflation;
    uint32_t rows, place; /* `place` in the order of labels */
} sw_label_totals;

/* Label lists are chained so that they can be freed together. */
typedef struct sw_label_list {
    struct sw_label_list *next;
    uint32_t codes[];
} sw_label_list;

/* One thread's memory. */
typedef struct {
    sw_status status;
    int has_run;
    sw_node_rows node;
    sw_sketch sketch;
    sw_bounds *bounds;
    sw_scan_space space;
    double *x;          /* per position: the feature being tried, or its label's place */
    double *quantity;   /* per position: what the labels are ordered by */
    double *label_keys; /* per label seen: what it is being sorted by */
    double *score[2], *side_y[2], *side_w[2];
    sw_entry *entries, *spare;
    uint32_t *moves;
    uint32_t *features, *swaps, *stack;
    sw_offer *offers;
    sw_label_totals *totals; /* by code, then one for missing; `rows` is zero between uses */
    uint32_t *codes, *seen, n_seen;
    sw_label_list *label_lists;
} sw_lane;

typedef struct {
    const sw_table *table;
    const sw_options *options;
    sw_host host;
    sw_rules rules;
    uint32_t n, min_leaf, max_labels;
    double min_gain;
    uint32_t *rows;
    double *y, *w;
    sw_entry *lists; /* n per feature, or NULL */
    sw_record *records;
    uint32_t *position_of; /* per table row: its place in the sample, or SW_NONE */
    uint32_t *made;        /* the records that were split, in order */
    uint32_t *number;      /* per record: its node in the finished tree */
    double *gains;         /* best first: a tournament over `width` nodes */
    size_t width;
    sw_lane *lanes;
    void *memory;
} sw_grower;

/* A node being searched. */
typedef struct {
    const sw_grower *grower;
    const sw_record *record;
    const sw_node_rows *node;
    double tolerance;
} sw_search;

SW_INLINE uint32_t sw_label_count(const sw_table *table, uint32_t feature)
{
    return table->n_labels ? table->n_labels[feature] : 0;
}

SW_INLINE const double *sw_column(const sw_table *table, uint32_t feature)
{
    return table->x + (size_t)feature * table->n_rows;
}

SW_INLINE sw_entry *sw_list(const sw_grower *grower, uint32_t feature, const sw_record *record)
{
    return grower->lists + (size_t)feature * grower->n + record->start;
}

SW_INLINE int sw_may_split(const sw_grower *grower, const sw_record *record)
{
    return record->depth < grower->options->max_depth && record->n >= grower->options->min_samples_split &&
           record->n / 2 >= grower->min_leaf;
}

SW_INLINE int sw_right_is_heavier(double left, double right) { return sw_reach(right, left + right) > left; }

/* lanes.c: calls work(context, lane, first, step) on every lane if `shared`, else on `own` alone. Each call takes items
 * first, first + step, ... */
typedef void sw_work(void *context, sw_lane *lane, uint32_t first, uint32_t step);
void sw_share(const sw_grower *grower, sw_lane *own, int shared, sw_work *work, void *context);

/* setup.c */
sw_status sw_grower_open(sw_grower *grower, const sw_table *table, const sw_sample *sample, const sw_options *options,
                         const sw_host *host);
void sw_grower_close(sw_grower *grower);

/* search.c: writes the node's best split and its gain into the record, if it has one. */
void sw_search_node(sw_grower *grower, sw_lane *lane, sw_record *record, int shared);

/* split.c. An offer that does not beat `bar` cannot win, and may come back with only its score. */
sw_offer sw_offer_number(const sw_search *search, sw_lane *lane, uint32_t feature, double bar);
sw_bounds sw_bound_number(const sw_search *search, sw_lane *lane, const sw_sketch *sketch, uint32_t feature);
sw_offer sw_best_cut(const sw_search *search, sw_lane *lane, const sw_entry *entries, double bar);
sw_offer sw_cut_at(const sw_search *search, sw_lane *lane, double threshold, int has_cut, int has_missing);
double sw_offer_threshold(const sw_search *search, uint32_t feature, const sw_offer *offer);

/* categories.c */
sw_offer sw_offer_labels(const sw_search *search, sw_lane *lane, uint32_t feature, double bar);
void sw_record_labels(const sw_search *search, sw_lane *lane, uint32_t feature, const sw_offer *offer,
                      sw_record *record);

/* move_rows.c */
void sw_build_lists(sw_grower *grower, int shared);
void sw_partition(sw_grower *grower, sw_lane *lane, sw_record *record, int shared);

#endif
