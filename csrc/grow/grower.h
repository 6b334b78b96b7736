/* The state of one tree's growth.
 *
 * A node is a range of the arrays `rows`, `y` and `w`, which stay in y order within it, and the same range of
 * each feature's list. A split partitions all of them stably, so nothing is sorted twice:
 *
 *     grow.c        which node next, and the finished tree
 *     setup.c       checking the arguments, and the memory
 *     search.c      which features to try, and which wins
 *     panels.c      random cuts of several features at once, with cuts.h
 *     categories.c  the order of one feature's labels
 *     few_values.c  features with few values, which need no list
 *     split.c       the best or a random threshold of one feature
 *     move_rows.c   moving a node's rows to its children, with moves.h
 *     lanes.c       sharing a step among threads
 *
 * A file calls only those listed after it.
 */
#ifndef SW_GROWER_H
#define SW_GROWER_H

#include "../base/sides.h"
#include "../bounds/bounds.h"
#include "../scan/scan.h"
#include "cuts.h"

/* Words of a node's random stream. Words 0 and 1 seed its children. */
enum { SW_STREAM_FEATURES = 2, SW_STREAM_THRESHOLDS = 3, SW_STREAM_UNSEEN = 4 };

/* What a node may never have seen: these index its stream SW_STREAM_UNSEEN. */
typedef enum { SW_UNSEEN_GAP, SW_UNSEEN_LABEL } sw_unseen;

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
    double gain;           /* positive if the node has a split, made or not */
    double threshold;      /* for a listed feature, sw_threshold finds it from the next two */
    uint32_t below, above; /* the table rows on each side of the cut; SW_NONE above it for missing values */
    uint32_t test;
    uint32_t last_left_key; /* in the feature's list; or for one with few values, the boundary's bit */
    int missing_is_settled; /* else moving the rows gives missing values their side */
    uint32_t *labels;       /* a count, then codes */
} sw_record;

typedef struct {
    struct {
        double sum, squares;
    } of[2]; /* of y, and of its distance from the median */
    double weight, mean;
    uint32_t rows, place; /* `place` in the order of labels */
} sw_label_totals;

/* Label lists are chained so that they can be freed together. */
typedef struct sw_label_list {
    struct sw_label_list *next;
    uint32_t codes[];
} sw_label_list;

/* A feature with few values has a bit for each boundary between them, all in one word and in ascending order. A row's
 * bit is set if it lies at or below the boundary. */
typedef struct {
    uint32_t word; /* SW_NONE for any other feature */
    uint64_t bits;
    const double *values; /* one more than the bits, ascending */
} sw_boundaries;

/* One word of those boundaries, in one node. */
typedef struct {
    int is_read;         /* into the lane's `words` */
    uint64_t dividing;   /* the boundaries with rows on both sides */
    uint64_t contenders; /* those of the round's features that could win it */
    sw_cut_estimates cuts;
} sw_node_word;

typedef struct {
    uint64_t *words; /* per word, per position */
    sw_gaps gaps;
    sw_node_word *of_word;
} sw_few_estimates;

/* One thread's memory. */
typedef struct {
    sw_status status;
    int has_run;
    sw_node_rows node;
    sw_sketch sketch;
    sw_few_estimates few;
    uint32_t *places;    /* per position: its place in the sample, and so in a panel */
    sw_panel_cuts *cuts; /* per panel */
    uint8_t *is_scored;  /* per panel, in this node */
    sw_bounder bounder;
    sw_bounds *bounds;
    sw_scan_space space;
    double *x;          /* per position: the feature being tried, or its label's place */
    double *label_keys; /* per label seen: what it is being sorted by */
    double *score[2], *side_y[2], *side_w[2];
    sw_entry *entries, *spare;
    uint32_t *moves;
    uint32_t *features, *swaps, *stack;
    sw_offer *offers;
    sw_label_totals *totals; /* by code, then one for missing; zero between uses */
    uint32_t *codes, *seen, n_seen, n_places;
    sw_label_list *label_lists;
} sw_lane;

typedef struct {
    const sw_table *table;
    const sw_options *options;
    sw_host host;
    sw_rules rules;
    const sw_bound_kernels *bound_kernels;
    const sw_cut_kernels *cut_kernels;
    uint32_t n, min_leaf, max_labels;
    double min_gain;
    sw_manner manner;
    uint32_t *rows;
    double *y, *w;
    sw_entry *lists;           /* n per feature, or NULL */
    double *panels;            /* n times SW_PANEL per panel, or NULL */
    sw_boundaries *boundaries; /* per feature, or NULL */
    uint64_t *words;           /* per word of boundaries, per table row */
    double *few_values;
    uint32_t n_words;
    sw_record *records;
    uint32_t *position_of; /* per table row: its place in the sample, or SW_NONE */
    uint32_t *made;        /* the records that were split, in order */
    uint32_t *number;      /* per record: its node in the finished tree */
    double *gains;         /* best first: a tournament over `width` nodes */
    size_t width;
    sw_lane *lanes;
    sw_workspace own_workspace; /* if the manner has none */
} sw_grower;

/* A node being searched. */
typedef struct {
    const sw_grower *grower;
    const sw_record *record;
    const sw_node_rows *node;
    double tolerance;
    sw_few_estimates *few;
} sw_search;

SW_INLINE uint32_t sw_label_count(const sw_table *table, uint32_t feature)
{
    return table->n_labels ? table->n_labels[feature] : 0;
}

SW_INLINE const double *sw_column(const sw_table *table, uint32_t feature)
{
    return table->x + (size_t)feature * table->n_rows;
}

SW_INLINE double sw_cell(const sw_grower *grower, uint32_t row, uint32_t feature)
{
    const sw_rows *cells = grower->manner.cells;
    if (!cells) return sw_column(grower->table, feature)[row];
    return cells->x[(cells->rows ? cells->rows[row] : row) * cells->row_step + feature * cells->feature_step];
}

SW_INLINE size_t sw_panel_count(const sw_table *table) { return ((size_t)table->n_features + SW_PANEL - 1) / SW_PANEL; }

SW_INLINE int sw_has_few_values(const sw_grower *grower, uint32_t feature)
{
    return grower->boundaries && grower->boundaries[feature].word != SW_NONE;
}

SW_INLINE int sw_is_listed(const sw_grower *grower, uint32_t feature)
{
    return grower->lists && !sw_label_count(grower->table, feature) && !sw_has_few_values(grower, feature);
}

SW_INLINE sw_entry *sw_list(const sw_grower *grower, uint32_t feature, const sw_record *record)
{
    return grower->lists + (size_t)feature * grower->n + record->start;
}

/* Halving first cannot overflow. Between neighbouring doubles the middle may round up, and then the lower one serves.
 */
SW_INLINE double sw_midpoint(double below, double above)
{
    double middle = below / 2 + above / 2;
    return middle >= below && middle < above ? middle : below;
}

/* Uniform between the least and the greatest of a node's values. */
SW_INLINE double sw_draw_threshold(const sw_record *record, uint32_t feature, double low, double high)
{
    double u = sw_uniform(sw_word(record->seed, SW_STREAM_THRESHOLDS), feature);
    double threshold = (1 - u) * low + u * high;
    return threshold >= low && threshold < high ? threshold : low;
}

SW_INLINE int sw_may_split(const sw_grower *grower, const sw_record *record)
{
    return record->depth < grower->options->max_depth && record->n >= grower->options->min_samples_split &&
           record->n / 2 >= grower->min_leaf;
}

/* The side of a value that the node never saw, given the weights of its children. */
SW_INLINE int sw_unseen_goes_right(const sw_grower *grower, const sw_record *record, sw_unseen what, double left,
                                   double right)
{
    if (!grower->manner.in_ensemble) return sw_reach(right, left + right) > left;
    return sw_uniform(sw_word(record->seed, SW_STREAM_UNSEEN), what) * (left + right) < right;
}

/* lanes.c: calls work(context, lane, first, step) on every lane if `shared`, else on `own` alone. Each call takes items
 * first, first + step, ... */
typedef void sw_work(void *context, sw_lane *lane, uint32_t first, uint32_t step);
void sw_share(const sw_grower *grower, sw_lane *own, int shared, sw_work *work, void *context);

/* setup.c */
sw_status sw_grower_open(sw_grower *grower, const sw_table *table, const sw_sample *sample, const sw_options *options,
                         const sw_manner *manner, const sw_host *host);
void sw_grower_close(sw_grower *grower);

/* search.c: writes the node's best split and its gain into the record, if it has one. */
void sw_search_node(sw_grower *grower, sw_lane *lane, sw_record *record, int shared);

/* split.c. An offer that does not beat `bar` cannot win, and may come back with only its score. */
sw_offer sw_offer_number(const sw_search *search, sw_lane *lane, uint32_t feature, double bar);
void sw_bound_number(const sw_search *search, sw_lane *lane, uint32_t feature, sw_bounds *out);
/* Only the cuts within reach[0] rows of the front or reach[1] of the back need be tried. */
sw_offer sw_best_cut(const sw_search *search, sw_lane *lane, const sw_entry *entries, const uint32_t *reach,
                     double bar);
sw_offer sw_cut_at(const sw_search *search, sw_lane *lane, double threshold, int has_cut, int has_missing);
void sw_record_cut(const sw_search *search, uint32_t feature, const sw_offer *offer, sw_record *record);
/* Growth does not wait for the two cells beside a cut in a list, which are rarely in the cache. */
double sw_threshold(const sw_grower *grower, const sw_record *record);

/* few_values.c. One lane opens a node, bounds a round's features and picks their contenders. Then any lane may ask the
 * offer of a feature that has one. */
enum { SW_FEW_VALUES = 64, SW_MOST_WORDS = 32 };
void sw_find_few_values(sw_grower *grower);
void sw_open_few(const sw_search *search);
/* A score that some cut of these features surely reaches, or infinity. */
double sw_bound_few(const sw_search *search, const uint32_t *features, uint32_t count);
void sw_pick_contenders(const sw_search *search, double ceiling);
SW_INLINE uint64_t sw_contenders(const sw_search *search, uint32_t feature)
{
    const sw_boundaries *own = search->grower->boundaries + feature;
    return own->bits ? own->bits & search->few->of_word[own->word].contenders : 0;
}
sw_offer sw_offer_few(const sw_search *search, sw_lane *lane, uint32_t feature);
/* The offer of a listing of labels. One with few cuts in this node is given bits for them, and the rest are scanned. */
sw_offer sw_offer_places(const sw_search *search, sw_lane *lane, const sw_entry *entries, double bar);

/* panels.c. The lane that opens a node's panels must be the one that asks their offers. */
void sw_build_panels(sw_grower *grower);
void sw_open_panels(const sw_search *search, sw_lane *lane);
sw_offer sw_offer_from_panel(const sw_search *search, sw_lane *lane, uint32_t feature, double bar);

/* categories.c */
sw_offer sw_offer_labels(const sw_search *search, sw_lane *lane, uint32_t feature, double bar);
void sw_record_labels(const sw_search *search, sw_lane *lane, uint32_t feature, const sw_offer *offer,
                      sw_record *record);

/* move_rows.c */
void sw_build_lists(sw_grower *grower, int shared);
void sw_partition(sw_grower *grower, sw_lane *lane, sw_record *record, int shared);

#endif
