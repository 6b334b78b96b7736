/* A criterion: ordered rows in, the loss of every prefix and suffix out. */
#ifndef SW_CRITERION_H
#define SW_CRITERION_H

#include "kernels.h"

typedef struct sw_criterion_ops sw_criterion_ops;

/* What stays fixed while one tree grows. */
typedef struct {
    sw_loss loss;
    const sw_criterion_ops *ops;
    int has_vectors; /* whether the AVX2 kernels serve */
    const sw_scan_kernels *kernels;
    const volatile int *cancel;
    uint32_t capacity;
    uint32_t least;      /* a scan need not give the loss of fewer rows than this */
    double *inverse;     /* [k] = 1 / k */
    double *inflation;   /* [k] = (k / (k - 1))^2 under leave-one-out, else 1 */
    uint8_t *rank_steps; /* [k * n_levels + m]: whether level m's rank among k equal rows exceeds that among k - 1 */
} sw_rules;

/* One node's rows, prepared once and then only read. Positions are y ranks, except under squared error. */
typedef struct {
    const sw_rules *rules;
    uint32_t n;
    double *y;       /* centred */
    const double *w; /* or NULL */
    double weight, loss;
    int scans_from_ends;  /* whether `scan_end` serves */
    double plain;         /* CRPS and squared error: the loss without leave-one-out */
    double sum, squares;  /* squared error: of w y and of w y^2 */
    double pairs;         /* CRPS: G */
    double *distance;     /* CRPS: each row's weighted distance to all the others */
    double *level_loss;   /* pinball: each level's plain loss at its own rank */
    uint32_t *level_rank; /* and that rank */
    double lightest;      /* pinball with weights: the least */
    uint32_t *last_tie;   /* and the last position that has the same y */
} sw_node_rows;

/* Memory that one scan may overwrite. */
typedef struct {
    double *left, *right; /* [k]: the loss of the first k rows (k >= 1), and of the rest (k < n) */
    double *y, *w, *a, *b;
    double *cells[2]; /* two Fenwick trees, or the linked list */
    sw_entry *reversed;
    uint64_t *present;
    struct sw_cursor *cursors;
} sw_scan_space;

/* A quantile of the rows seen so far: its position, and the weight and weighted sum up to it. */
typedef struct sw_cursor {
    uint32_t at;
    double weight, sum;
} sw_cursor;

struct sw_criterion_ops {
    /* NULL, or fills the tables of the rules that only this criterion reads. */
    void (*fill_tables)(sw_rules *rules);
    /* The loss of n > 0 rows in node order. */
    double (*loss)(const sw_loss *loss, const double *y, const double *w, uint32_t n);
    /* Fills the node's y, loss and own fields from the raw targets. */
    void (*prepare)(sw_node_rows *node, const double *y);
    /* Fills space->left and space->right. Without weights, one row's leave-one-out loss is left undefined. */
    sw_status (*scan)(const sw_node_rows *node, const sw_entry *entries, sw_scan_space *space);
    /* NULL, or a shortcut that scans only the `count` cuts nearest one end, at most sw_half of them. It writes
     * score[k] for each of those cuts k, with bits that do not depend on `count`, and takes no notice of ties. The far
     * side's loss comes by subtraction from the node's. */
    void (*scan_end)(const sw_node_rows *node, const sw_entry *entries, size_t end, uint32_t count,
                     sw_scan_space *space, double *score);
    /* NULL, or a shortcut for the summed losses of the rows with x <= threshold and of the rest, which it counts.
     * NaN goes right if `missing_right`. */
    double (*split_loss)(const sw_node_rows *node, const double *x, double threshold, int missing_right, size_t *right);
};

extern const sw_criterion_ops sw_crps, sw_pinball, sw_squared_error;

/* node_rows.c */

double sw_total_weight(const double *w, uint32_t n);

/* The first of n rows at which the cumulative weight reaches `target` out of `total`. */
uint32_t sw_quantile_position(const double *w, uint32_t n, double target, double total);

/* Writes the node's y less its median. */
void sw_centre_on_median(sw_node_rows *node, const double *y);

/* Lists the entries backwards in space->reversed. */
const sw_entry *sw_reverse(const sw_entry *entries, uint32_t n, sw_scan_space *space);

/* Whether any half of the rows holds enough of the weight to be found by subtraction. */
int sw_halves_are_heavy(const sw_node_rows *node);

/* How many of the cuts of n rows are reached from the front (0) or the back (1). */
SW_INLINE uint32_t sw_half(uint32_t n, size_t end) { return end ? (n - 1) / 2 : n / 2; }

SW_INLINE int sw_cancelled(const sw_rules *rules) { return rules->cancel && *rules->cancel; }

/* The loss of CRPS or squared error from its plain form, for rows of total weight W. */
SW_INLINE double sw_inflate(double plain, double weight, int leave_one_out)
{
    if (!leave_one_out) return plain;
    double ratio = weight / (weight - 1);
    return weight < SW_TWO_UNITS ? INFINITY : plain * ratio * ratio;
}

#endif
