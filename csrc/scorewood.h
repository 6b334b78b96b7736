/* scorewood: regression trees that forecast whole distributions.
 *
 * The library has no threads and no mutable globals, so any call may run beside any other that does not
 * write the same memory. The caller owns every array, except those inside an sw_grown.
 * This file is also the cffi declaration list: keep it to plain declarations and enums.
 */
#ifndef SCOREWOOD_H
#define SCOREWOOD_H

#include <stddef.h>
#include <stdint.h>

typedef enum { SW_OK, SW_NO_MEMORY, SW_INVALID, SW_CANCELLED } sw_status;

enum { SW_MAX_ROWS = 1000000000, SW_MAX_FEATURES = 1000000, SW_MAX_LEVELS = 1000 };

/* ---- Structures ---- */

/* A Fenwick tree is `size` doubles, all zero at first. Indices start at 0 and `stop` is excluded. */
void sw_fenwick_add(double *tree, size_t size, size_t index, double value);
double sw_fenwick_prefix(const double *tree, size_t stop);

/* A min-max heap is the first `size` entries of `heap`. Push needs room for one more; the rest need size > 0.
 * The minimum is heap[0]. The caller adjusts its own count. */
void sw_heap_push(double *heap, size_t size, double value);
double sw_heap_max(const double *heap, size_t size);
double sw_heap_pop_min(double *heap, size_t size);
double sw_heap_pop_max(double *heap, size_t size);

/* ---- Losses ---- */

typedef enum { SW_CRPS, SW_PINBALL, SW_SQUARED_ERROR } sw_criterion;

/* SW_AUTO and SW_PORTABLE give the same bits. SW_TEXTBOOK uses the two structures above. */
typedef enum { SW_AUTO, SW_PORTABLE, SW_TEXTBOOK } sw_algorithm;

typedef struct {
    sw_criterion criterion;
    sw_algorithm algorithm;
    int leave_one_out;
    uint32_t n_levels;
    const double *levels; /* pinball only: ascending, strictly between 0 and 1 */
} sw_loss;

/* out[k] is the node loss of y[0..k]. `w` is NULL or positive. */
sw_status sw_prefix_losses(const sw_loss *loss, const double *y, const double *w, uint32_t n, double *out);

/* Whether SW_AUTO runs vector code on this processor. */
int sw_has_vector_code(void);

/* ---- Random numbers ---- */

/* Word `index` of the SplitMix64 stream that starts at `seed`. */
uint64_t sw_random(uint64_t seed, uint64_t index);

/* counts[i] is how often row i is among `size` <= n draws from n rows. */
void sw_draw_rows(uint64_t seed, uint32_t n, uint32_t size, int replace, uint8_t *counts);

/* ---- Tables ---- */

enum { SW_ROW_MASK = 0x7fffffff };

/* Stable ascending order of x, NaN last. An entry's low 31 bits are a row; its top bit is set when the value
 * differs from the one before. */
sw_status sw_sort_column(const double *x, uint32_t n, uint32_t *order);

typedef struct {
    uint32_t n_rows, n_features;
    const double *x;          /* one column after another; finite, or NaN for missing */
    const uint32_t *n_labels; /* NULL, or per feature: 0 for a number, else its codes lie in [0, n_labels) */
    const uint32_t *order;    /* sw_sort_column of each numeric column, laid out like x; NULL sorts in each node */
} sw_table;

/* Feature f of row i is x[i * row_step + f * feature_step], where i is rows[k], or k if `rows` is NULL. */
typedef struct {
    const double *x;
    size_t row_step, feature_step, n;
    const uint32_t *rows;
    int complete; /* nonzero promises that no value is NaN, which is faster */
} sw_rows;

/* The rows that one tree grows on. */
typedef struct {
    uint32_t n;
    const uint32_t *rows; /* distinct rows of the table */
    const double *y;      /* their targets: ascending, unless the criterion is squared error */
    const double *w;      /* their positive weights, or NULL */
} sw_sample;

/* ---- Growth ---- */

typedef struct {
    sw_loss loss;
    int random_splitter;
    uint32_t max_depth, min_samples_split, min_samples_leaf;
    uint32_t max_features;   /* 1 to n_features */
    uint32_t max_leaf_nodes; /* 0 grows depth first; more grows best first */
    double min_impurity_decrease;
} sw_options;

/* What the caller lends to one growth. With lanes > 1, `run` calls sw_run_lane(job, lane) at most once for
 * each lane, on any threads, and returns when those calls have. Lanes that it skips run afterwards on the
 * calling thread. The tree does not depend on the number of lanes. */
typedef struct sw_job sw_job;
typedef struct {
    const volatile int *cancel; /* NULL, or polled: nonzero ends growth with SW_CANCELLED */
    uint32_t lanes;
    void (*run)(void *context, sw_job *job);
    void *context;
} sw_host;
void sw_run_lane(sw_job *job, uint32_t lane);

enum {
    SW_FEATURE_MASK = 0x0fffffff,
    SW_UNSEEN_APART = 0x10000000, /* labels that the node never saw go to the side that missing values do not */
    SW_CATEGORICAL = 0x20000000,
    SW_MISSING_RIGHT = 0x40000000
};

/* The children of a split are `child` and `child + 1`, and follow it. A row goes left if x <= threshold.
 * A categorical threshold is an offset into the tree's labels: a count, then the ascending codes that go to
 * the side that unseen labels do not. A leaf is its own child, with test 0 and an infinite threshold. */
typedef struct {
    double threshold;
    uint32_t child;
    uint32_t test; /* the feature and the flags above */
} sw_node;

/* Split j made nodes 2j + 1 and 2j + 2. */
typedef struct {
    uint32_t n_nodes;
    size_t n_labels;
    double root_loss;
    sw_node *nodes;
    double *gains; /* per node: its loss less its children's, or 0 */
    uint32_t *labels;
} sw_grown;

/* Grows one partition. leaf_of (one entry per table row) receives the leaf of each row of the sample.
 * `host` may be NULL. Release `out` with sw_grown_free, whatever the status. */
sw_status sw_grow(const sw_table *table, const sw_sample *sample, const sw_options *options, uint64_t seed,
                  const sw_host *host, sw_grown *out, uint32_t *leaf_of);
void sw_grown_free(sw_grown *grown);

/* Memory that one growth leaves for the next, so that the system need not clear it again for each large tree. It starts
 * as all zero, serves one growth at a time, and is enlarged as needed. */
typedef struct {
    void *memory;
    size_t bytes;
} sw_workspace;

void sw_workspace_free(sw_workspace *workspace);

/* Further choices about one growth. All zero is what sw_grow does. */
typedef struct {
    /* A gap or a label that a node never saw follows its heavier child. In an ensemble each node instead draws their
     * sides in proportion to its children's weights, so that the trees average over them. */
    int in_ensemble;
    /* With no `order`, sort each feature once at the root, and not in each node. */
    int sorts_once;
    /* NULL, or the table's cells where they lie, in place of its `x`: table row k is the k-th of these rows. It needs
     * the best splitter, no labels, and `order` or `sorts_once`. */
    const sw_rows *cells;
    /* NULL, or the memory to use and to keep. */
    sw_workspace *workspace;
} sw_manner;

sw_status sw_grow_with(const sw_table *table, const sw_sample *sample, const sw_options *options,
                       const sw_manner *manner, uint64_t seed, const sw_host *host, sw_grown *out, uint32_t *leaf_of);

/* ---- Routing and leaves ---- */

/* The rows that a node forecasts from: members[start..stop). */
typedef struct {
    uint32_t start, stop;
    double weight;
} sw_span;

typedef struct {
    uint32_t n_nodes;
    size_t n_labels;
    const sw_node *nodes;
    const uint32_t *labels;
    /* Written by sw_fill. Routing needs none of these, and sw_add_trees and sw_mixture_means only `means`. */
    sw_span *spans;     /* per node */
    double *means;      /* per node */
    uint32_t *members;  /* y ranks, leaf by leaf, ascending within a leaf */
    double *cumulative; /* per member, the weight so far in its leaf; NULL without weights */
    uint8_t *ascending; /* per node: whether its span is one leaf's own rows */
} sw_tree;

/* SW_OK only if the nodes form a tree that is safe to route through. Check any tree read from outside. */
sw_status sw_check_tree(const sw_tree *tree, uint32_t n_features);

/* leaves[k * n_trees + t] receives the leaf of the k-th row in tree t. */
void sw_route(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, uint32_t *leaves);

/* Adds to out[k] the `means` of the k-th row's leaves, in the order of the trees. */
void sw_add_trees(const sw_tree *trees, uint32_t n_trees, const sw_rows *rows, double *out);

/* Many trees, end to end. Each one's children and label offsets count from its own start. */
typedef struct {
    uint32_t n_trees;
    const int64_t *node_ends, *label_ends;
    const sw_node *nodes;
    const uint32_t *labels;
    double *values; /* per node */
} sw_packed;

/* Checks each tree as sw_check_tree does, and describes it in out[t] for sw_add_trees. The ends must ascend. */
sw_status sw_unpack(const sw_packed *packed, uint32_t n_features, sw_tree *out);

/* The training targets, indexed by rank. Only sw_fill's means tolerate a y that is not ascending. */
typedef struct {
    uint32_t n;
    const double *y;
    const double *w; /* positive, or NULL */
} sw_targets;

/* Puts counts[r] copies of rank r in leaf leaf_of[r]; `members` holds the sum of the counts. An empty node
 * takes the span of its nearest non-empty ancestor. */
sw_status sw_fill(const sw_tree *tree, const sw_targets *targets, const uint32_t *leaf_of, const uint8_t *counts);

/* Totals leaves whose `members` are given: node k holds the next sizes[k] of them, which must ascend. It needs no
 * `nodes`, so one call may serve many trees end to end. A node of size 0 spans all the members, and is no forecast. */
sw_status sw_fill_lists(const sw_tree *tree, const sw_targets *targets, const uint32_t *sizes);

/* A list with at least one member for every SW_TALLY_ROOM ranks is quicker to read as a count of each rank. `tallies`
 * starts as so many zeros for each member. A list whose members start at i has its counts at SW_TALLY_ROOM * i. */
enum { SW_TALLY_ROOM = 4 };
void sw_tally_lists(const sw_tree *tree, uint32_t n_ranks, const uint32_t *sizes, float *tallies);

/* ---- Centres ---- */

/* Gradient boosting of squared error. Round r draws each unit with probability `share`, grows a tree of the residuals
 * by rotation[r % n_options], and adds `rate` times its leaf means. */
typedef struct {
    const sw_table *table;
    int complete;          /* as in sw_rows */
    sw_sample kept, held;  /* the rows that are fitted, and those whose error is reported */
    const uint32_t *units; /* per kept row */
    const sw_options *rotation;
    uint32_t n_options;
    double share, rate;
    const int *signs; /* NULL, or per feature: 1 or -1 makes every tree monotone in it */
    uint64_t seed;
} sw_booster;

/* Runs n rounds from `first`, given and updating the predictions of every table row. Each round writes one tree, whose
 * `gains` hold its nodes' values, and the summed squared error of the held rows. `gains` is increased by each feature's
 * gain in the splits that change a value. Free every tree, whatever the status. */
sw_status sw_boost(const sw_booster *booster, uint32_t first, uint32_t n, const sw_host *host, double *predicted,
                   double *gains, double *errors, sw_grown *trees);

/* The same for a rate, which is not negative and is weighed by its exposure. `predicted` is its logarithm, the trees
 * take Newton's steps, and the errors are Poisson deviances. */
sw_status sw_boost_rates(const sw_booster *booster, uint32_t first, uint32_t n, const sw_host *host, double *predicted,
                         double *gains, double *errors, sw_grown *trees);

/* Ramp k follows its feature from starts[k] to stops[k], less middles[k] and over lengths[k]; at a gap it is 0.
 * Indicator k is 1 where its feature is codes[k], or is missing if that is NaN. */
typedef struct {
    size_t n_ramps, n_indicators;
    const int64_t *features; /* of the ramps, and then of the indicators */
    const double *starts, *stops, *middles, *lengths, *codes;
} sw_basis;

/* For each row, its ramps and then its indicators. */
void sw_design(const sw_basis *basis, const sw_rows *rows, double *out);

typedef enum { SW_LAPLACE, SW_MATERN } sw_kernel_shape;

/* Adds the kernel at n squared distances `r` to `out`. It leaves the distances there, and e^-r in `decays`. */
void sw_add_covariances(sw_kernel_shape shape, double variance, size_t n, double *r, double *decays, double *out);

/* The same among n points, where `r` starts as their inner products. All three are n by n, from the diagonal on. */
void sw_add_own_covariances(sw_kernel_shape shape, double variance, size_t n, double *r, double *decays, double *out);

/* After that, returns the sum of the correlations times some symmetric `weights`. Each of the `decays` becomes its
 * weight times minus the correlation's slope over its distance, which counts as at least `cusp`. It uses up `r`. */
double sw_kernel_pulls(sw_kernel_shape shape, double cusp, size_t n, const double *weights, double *r, double *decays);

/* The sum over landmarks j of coefficients[j] * k(|map z - landmark j|), where k(r) is exp(-r) or
 * (1 + r + r^2 / 3) exp(-r). */
typedef struct {
    sw_kernel_shape shape;
    uint32_t n_inputs, n_axes, n_landmarks;
    const double *map;       /* n_axes by n_inputs */
    const double *landmarks; /* n_axes by n_landmarks, mapped already */
    const double *coefficients;
} sw_kernel_model;

/* z is n by n_inputs. Each row is summed in one fixed order, so its bits do not depend on its batch. */
sw_status sw_kernel_predict(const sw_kernel_model *model, const double *z, size_t n, double *out);

/* ---- Series ---- */

/* The observations of some series, end to end: the step of each, ascending within its series, and its value. A season
 * is a number of steps, or 0; the second is the longer. Only the last `window` steps before an origin are read. */
typedef struct {
    size_t n;
    const int64_t *steps;
    const double *values;
    uint32_t seasons[2], window;
} sw_history;

/* Request i asks for the value horizons[i] >= 0 steps after observation stops[i] - 1, from the observations that start
 * at firsts[i]. Neighbouring requests with the same observations share their work. */
typedef struct {
    size_t n;
    const int64_t *firsts, *stops, *horizons;
} sw_questions;

enum { SW_N_GUESSES = 21, SW_N_FACTS = 12, SW_MAX_WINDOW = 1048576 };

/* For each request, the base forecasts of pyref/auto/series/base_forecasts.py, and then its series features. */
sw_status sw_guess(const sw_history *history, const sw_questions *questions, double *out);

/* Each request reads the values at its own n_ages `ages`, which are steps before its origin; and summaries of each of
 * the ascending `spans` of its latest steps. If it `cleans`, outliers and level shifts are first taken out. */
typedef struct {
    size_t n_ages, n_spans;
    const uint64_t *ages, *spans;
    int cleans;
} sw_lags;

/* For each request: the value at each age, the mean of each span, and the mean absolute change over the first season
 * in each span. Any that is not known is NaN. The horizons are not read. */
sw_status sw_read_lags(const sw_history *history, const sw_questions *requests, const sw_lags *lags, double *out);

/* ---- Forecasts ---- */

/* n distributions, each the equal mixture of one node per tree. A node of UINT32_MAX leaves that tree out;
 * a row with no tree gives NaN, and one atom whose mass is NaN. */
typedef struct {
    sw_targets targets;
    uint32_t n_trees;
    const sw_tree *trees;
    size_t n;
    const uint32_t *leaves; /* as sw_route writes them */
} sw_mixture;

void sw_mixture_means(const sw_mixture *mixture, double *out);

/* Row i's ascending levels start at levels[i * level_step]; out is n by n_levels. */
sw_status sw_mixture_quantiles(const sw_mixture *mixture, const double *levels, size_t n_levels, size_t level_step,
                               double *out);

/* out[i] is the probability of the ranks below stops[i]. */
void sw_mixture_below(const sw_mixture *mixture, const uint32_t *stops, double *out);

/* out[i] is at least the number of atoms of row i. */
void sw_mixture_sizes(const sw_mixture *mixture, int64_t *out);

/* Row i's atoms are entries offsets[i] to offsets[i + 1] of the other three arrays, by ascending rank. */
sw_status sw_mixture_atoms(const sw_mixture *mixture, int64_t *offsets, uint32_t *ranks, double *mass,
                           double *cumulative);

/* How the leaves of a row are combined. The sw_mixture functions above are these with SW_EQUAL. Under SW_POOLED, a
 * training row's probability is its unweighted share of the leaves times its weight, normalised once. */
typedef enum { SW_EQUAL, SW_POOLED } sw_mixing;

void sw_mix_means(const sw_mixture *mixture, sw_mixing mixing, double *out);
sw_status sw_mix_quantiles(const sw_mixture *mixture, sw_mixing mixing, const double *levels, size_t n_levels,
                           size_t level_step, double *out);
void sw_mix_below(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *stops, double *out);

/* out is n by n_levels + 1: each row's quantiles at the ascending levels, and then the mean of its quantile function
 * from `start` to `stop`, which is greater. */
sw_status sw_mix_trimmed(const sw_mixture *mixture, sw_mixing mixing, const double *levels, size_t n_levels,
                         double start, double stop, double *out);

/* last_tie is NULL, or gives for each rank the last one with the same y. Tied targets are then one atom, at that rank,
 * and a large leaf costs only its distinct values. */
void sw_mix_sizes(const sw_mixture *mixture, const uint32_t *last_tie, int64_t *out);
sw_status sw_mix_atoms(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *last_tie, int64_t *offsets,
                       uint32_t *ranks, double *mass, double *cumulative);

/* sw_mix_quantiles and sw_mix_atoms with `tallies`, which are NULL or from sw_tally_lists. The trees must share the one
 * array of members that those were made from. */
sw_status sw_tallied_quantiles(const sw_mixture *mixture, const float *tallies, sw_mixing mixing, const double *levels,
                               size_t n_levels, size_t level_step, double *out);
sw_status sw_tallied_atoms(const sw_mixture *mixture, const float *tallies, sw_mixing mixing, const uint32_t *last_tie,
                           int64_t *offsets, uint32_t *ranks, double *mass, double *cumulative);

/* For targets that are whole numbers from 0 to n_values - 1: out[i * n_values + v] is the probability of v in row i. A
 * row with no tree has none of any. */
void sw_mix_tally(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *last_tie, uint32_t n_values,
                  double *out);

/* A forest in a blend. It has no rows of its own. A centred one forecasts scaled residuals. */
typedef struct {
    sw_mixture forest;
    const float *tallies;
    sw_mixing mixing;
    double weight;
    int is_centred;
} sw_member;

/* Unless `step` is 0, values lie on the lattice (origin + k * step) / denominator. */
typedef struct {
    double origin, step, denominator;
    double low, high;
    size_t n_point_masses;
    const double *point_masses;
} sw_support;

/* A far tail, as in pyref/auto/adjust/tails.py. A `middle` of NaN is each row's own median. */
typedef struct {
    size_t n_slices;
    const double *excesses, *heavy;
    double offset, middle, edge;
} sw_tail;

/* The weighted average of the first members' quantile functions, with these adjustments in turn. An adjustment whose
 * first field is 0 or NULL is left out; but the support always applies. */
typedef struct {
    uint32_t n_members, n_averaged;
    const sw_member *members;
    size_t n_corrections;
    const double *corrections; /* equally likely values, which are added in each row's own size */
    uint32_t guide;            /* the member that places the support's point masses */
    sw_support support;
    double moved_tail;   /* the level that becomes 0.05 */
    const double *marks; /* the seven levels from which the tails are made */
    const double *ends;  /* the levels at which the lower tail's slices, the body and the upper tail's slices end */
    sw_tail lower, upper;
    sw_support tail_support;
} sw_blend;

/* Each row's leaves in the trees of one member after another, none of which is left out; and what the blend needs of
 * the rest, or NULL. Rows with the same leaves and centre must have the same scale and size. */
typedef struct {
    size_t n;
    const uint32_t *leaves;
    const double *centres, *scales, *sizes;
} sw_blend_rows;

/* Levels as in sw_mixture_quantiles. */
sw_status sw_blend_quantiles(const sw_blend *blend, const sw_blend_rows *rows, const double *levels, size_t n_levels,
                             size_t level_step, double *out);
sw_status sw_blend_means(const sw_blend *blend, const sw_blend_rows *rows, double *out);

/* Adds to out[i * n_features + f] the Shapley contribution of feature f to the tree's value at row i of x, summed over
 * the background rows. A leaf's value is its entry of `means`. Both tables are n_features wide, row after row. */
sw_status sw_add_contributions(const sw_tree *tree, uint32_t n_features, const double *x, size_t n,
                               const double *background, size_t n_background, double *out);

/* n step functions on [0, 1]: the steps of row i end at the levels cumulative[offsets[i]..offsets[i + 1]). */
typedef struct {
    int64_t *offsets;
    double *cumulative;
} sw_steps;

/* The common refinement of a and b, with the step of each that covers every new step. */
void sw_align_steps(const sw_steps *a, const sw_steps *b, size_t n, const sw_steps *out, int64_t *in_a, int64_t *in_b);

/* Fills the cumulative levels of n step functions from the mass of each step. The last of a row is exactly 1. */
void sw_accumulate_steps(const sw_steps *steps, const double *mass, size_t n);

/* The quantiles of n distributions whose steps have these ascending values; levels as in sw_mixture_quantiles. */
void sw_step_quantiles(const sw_steps *steps, const double *values, size_t n, const double *levels, size_t n_levels,
                       size_t level_step, double *out);

/* Judges distribution i, whose steps have these ascending values, at outcomes y[starts[i]..starts[i + 1]).
 * Outcome k writes P(Y < y), P(Y <= y) and the CRPS to out[3k..3k + 3); NaN if the first value is. */
sw_status sw_judge_steps(const sw_steps *steps, const double *values, size_t n, const int64_t *starts, const double *y,
                         double *out);

/* ---- Survival ---- */

/* A subject's place, or event-time code, is 2k + 1 if it ended at time k, and 2k if it was censored after k of them. */

/* n rows. Each has the weight of its neighbours at each of the 2 * n_times + 1 places, adding up to 1 or to 0; and a
 * curve of Cox's, which passes time k with the chance exp(-ratios[periods[k]] * baseline[k]). `blended` in
 * pyref/auto/survival/fit.py says how they are put together. */
typedef struct {
    size_t n;
    uint32_t n_times, n_periods;
    const double *tallies, *ratios, *baseline;
    const uint32_t *periods;
    const double *entries;   /* NULL, or per row: the neighbours' weight that missed 0, 1, ... n_times of the times */
    const double *aft;       /* NULL, or per row: an AFT model's hazard at each time */
    double share, aft_share; /* Cox's against the neighbours, and the AFT model's against both */
    const uint32_t *starts;  /* NULL, or per row: how many times it is known to have passed */
} sw_curve_rows;

/* The product limit: out[i * n_times + k] is the chance that row i outlasts time k. */
void sw_curves(const sw_curve_rows *rows, double *out);

/* Of n subjects in the order of their places, the weight of the pairs in which one is known to be the shorter. It goes
 * to out[0], out[1] or out[2] as that one's rank, which is below n_ranks, is the lower, the same or the higher. */
sw_status sw_count_pairs(const uint32_t *places, const uint32_t *ranks, const double *w, size_t n, uint32_t n_ranks,
                         double *out);

#endif
