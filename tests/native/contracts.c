/* What the public header promises about bad arguments, damaged trees, cancellation and lanes. */
#include "base/common.h"
#include "check.h"

enum { ROWS = 9000, FEATURES = 3 };

static double x[FEATURES * ROWS], y[ROWS], w[ROWS], levels[SW_MAX_LEVELS + 1];
static uint32_t rows[ROWS], order[FEATURES * ROWS], leaf_of[ROWS], n_labels[FEATURES];
static sw_table table = {ROWS, FEATURES, x, n_labels, order};
static sw_sample sample = {40, rows, y, w};
static sw_options options = {{SW_PINBALL, SW_AUTO, 0, 2, levels}, 0, 4, 2, 1, FEATURES, 0, 0};

static sw_status grow(const sw_host *host, double *gain)
{
    sw_grown grown;
    sw_status status = sw_grow(&table, &sample, &options, 0, host, &grown, leaf_of);
    for (uint32_t node = 0; gain && node < grown.n_nodes; node++) *gain += node * grown.gains[node];
    CHECK(status == SW_OK || (!grown.n_nodes && !grown.n_labels && (status != SW_INVALID || grown.root_loss == 0)));
    sw_grown_free(&grown);
    CHECK(!grown.nodes && !grown.n_nodes && grown.root_loss == 0);
    return status;
}

/* With `place` set to `value`, `call` gives `expected`; afterwards it succeeds again. */
#define WITH(type, place, value, call, expected)                                                                       \
    do {                                                                                                               \
        type kept = place;                                                                                             \
        place = value;                                                                                                 \
        CHECK(call == expected);                                                                                       \
        place = kept;                                                                                                  \
        CHECK(call == SW_OK);                                                                                          \
    } while (0)
#define GROWTH_REFUSES(type, place, value) WITH(type, place, value, grow(NULL, NULL), SW_INVALID)
#define GROWTH_ACCEPTS(type, place, value) WITH(type, place, value, grow(NULL, NULL), SW_OK)

static void arguments(void)
{
    GROWTH_REFUSES(sw_criterion, options.loss.criterion, (sw_criterion)3);
    GROWTH_REFUSES(sw_algorithm, options.loss.algorithm, (sw_algorithm)3);
    GROWTH_REFUSES(uint32_t, options.loss.n_levels, 0);
    GROWTH_ACCEPTS(uint32_t, options.loss.n_levels, SW_MAX_LEVELS);
    GROWTH_REFUSES(uint32_t, options.loss.n_levels, SW_MAX_LEVELS + 1);
    GROWTH_REFUSES(double, levels[0], 0);
    GROWTH_REFUSES(double, levels[0], 0.9);
    GROWTH_ACCEPTS(double, levels[0], levels[1]);
    GROWTH_REFUSES(double, levels[1], 1);
    GROWTH_REFUSES(uint32_t, options.max_features, 0);
    GROWTH_REFUSES(uint32_t, options.max_features, FEATURES + 1);
    GROWTH_REFUSES(uint32_t, options.min_samples_leaf, 0);
    GROWTH_REFUSES(uint32_t, table.n_rows, SW_MAX_ROWS + 1);
    GROWTH_REFUSES(uint32_t, table.n_features, SW_MAX_FEATURES + 1);
    GROWTH_REFUSES(uint32_t, n_labels[1], SW_MAX_ROWS + 1);
    GROWTH_ACCEPTS(const uint32_t *, table.n_labels, NULL);
    GROWTH_REFUSES(uint32_t, sample.n, 0);
    GROWTH_REFUSES(uint32_t, rows[0], ROWS);
    GROWTH_REFUSES(uint32_t, rows[0], 1);
    GROWTH_REFUSES(double, y[0], NAN);
    GROWTH_REFUSES(double, y[0], y[1] + 0.001);
    GROWTH_REFUSES(double, w[0], 0);
    GROWTH_REFUSES(double, w[39], INFINITY);
    CHECK(sw_sort_column(x, SW_MAX_ROWS + 1, NULL) == SW_INVALID);
    CHECK(sw_prefix_losses(&options.loss, y, NULL, SW_MAX_ROWS + 1, NULL) == SW_INVALID);
    CHECK(sw_prefix_losses(&options.loss, NULL, NULL, 0, NULL) == SW_OK);
    CHECK(sw_prefix_losses(&(sw_loss){SW_PINBALL, SW_AUTO, 0, 0, NULL}, y, NULL, 1, NULL) == SW_INVALID);
}

#define CHECKER_REFUSES(type, place, value) WITH(type, place, value, sw_check_tree(&tree, n_features), SW_INVALID)
#define FILLING_REFUSES(type, place, value) WITH(type, place, value, sw_fill(&tree, &one, &leaf, &copies), SW_INVALID)

static void damaged_trees(void)
{
    sw_node nodes[] = {{0.5, 1, 1}, {1, 3, SW_CATEGORICAL}, {INFINITY, 2, 0}, {INFINITY, 3, 0}, {INFINITY, 4, 0}};
    uint32_t labels[] = {9, 2, 0, 7, 8}, n_features = 2, leaf = 4, members[1];
    uint8_t copies = 1, ascending[5];
    sw_span spans[5];
    double means[5];
    sw_tree tree = {5, 4, nodes, labels, spans, means, members, NULL, ascending};
    sw_targets one = {1, y, NULL};
    CHECKER_REFUSES(uint32_t, tree.n_nodes, 4);
    CHECKER_REFUSES(uint32_t, tree.n_nodes, 3);
    CHECKER_REFUSES(uint32_t, n_features, 0);
    CHECKER_REFUSES(uint32_t, n_features, 1);
    CHECKER_REFUSES(uint32_t, n_features, SW_MAX_FEATURES + 1);
    WITH(uint32_t, n_features, SW_MAX_FEATURES, sw_check_tree(&tree, n_features), SW_OK);
    CHECKER_REFUSES(uint32_t, nodes[0].child, 2);
    CHECKER_REFUSES(uint32_t, nodes[0].child, 3);
    CHECKER_REFUSES(uint32_t, nodes[0].child, 5);
    CHECKER_REFUSES(uint32_t, nodes[1].child, 0);
    CHECKER_REFUSES(double, nodes[0].threshold, NAN);
    CHECKER_REFUSES(double, nodes[2].threshold, 0);
    CHECKER_REFUSES(uint32_t, nodes[4].test, 1);
    CHECKER_REFUSES(sw_node, nodes[1], ((sw_node){INFINITY, 1, 0}));
    CHECKER_REFUSES(double, nodes[1].threshold, -1);
    CHECKER_REFUSES(double, nodes[1].threshold, 1.5);
    CHECKER_REFUSES(double, nodes[1].threshold, 4);
    WITH(uint32_t, labels[1], 0, sw_check_tree(&tree, n_features), SW_OK); /* all its labels go the way of a new one */
    CHECKER_REFUSES(uint32_t, labels[1], 3);
    CHECKER_REFUSES(uint32_t, labels[2], 7);
    CHECKER_REFUSES(uint32_t, labels[3], SW_MAX_ROWS);
    FILLING_REFUSES(uint32_t, leaf, 5);
    FILLING_REFUSES(uint32_t, leaf, 1);
    FILLING_REFUSES(uint8_t, copies, 0);
}

#define LISTING_REFUSES(type, place, value) WITH(type, place, value, sw_fill_lists(&tree, &targets, sizes), SW_INVALID)

static void listed_leaves(void)
{
    uint32_t members[] = {0, 1, 1}, sizes[] = {0, 2, 1};
    uint8_t ascending[3];
    sw_span spans[3];
    double means[3], cumulative[3], points[] = {2, 6}, weights[] = {3, 1};
    sw_tree tree = {3, 0, NULL, NULL, spans, means, members, cumulative, ascending};
    sw_targets targets = {2, points, weights};
    CHECK(sw_fill_lists(&tree, &targets, sizes) == SW_OK);
    CHECK(spans[0].weight == 0 && spans[1].weight == 4 && means[1] == 3 && means[2] == 6);
    LISTING_REFUSES(uint32_t, members[2], 2);
    LISTING_REFUSES(uint32_t, sizes[0], SW_NONE);
    members[0] = 1;
    LISTING_REFUSES(uint32_t, members[1], 0);
}

/* Inputs whose only risk is undefined behaviour, which the sanitizers watch for. */
static void extremes(void)
{
    enum { TALL = 32769 };
    static double values[TALL], losses[TALL];
    static uint32_t sorted[TALL];
    for (uint32_t i = 0; i < TALL; i++) values[i] = i % 2;
    CHECK(sw_prefix_losses(&(sw_loss){SW_CRPS, SW_AUTO, 0, 0, NULL}, values, NULL, TALL, losses) == SW_OK);
    CHECK(losses[TALL - 2] == (TALL - 1) / 4);
    for (uint32_t i = 0; i < TALL; i++) values[i] = (1 - 2.0 * i / TALL) * DBL_MAX;
    CHECK(sw_sort_column(values, TALL, sorted) == SW_OK && sorted[0] == TALL - 1);
}

static int cancel, calls_before_cancel;

/* Runs only the last lane, and leaves the others to the library. */
static void run_last_lane(void *lanes, sw_job *job)
{
    cancel = calls_before_cancel-- == 0 || cancel;
    sw_run_lane(job, *(uint32_t *)lanes - 1);
}

static void hosts(void)
{
    sw_host host = {&cancel, 3, run_last_lane, &host.lanes};
    sample.n = ROWS;
    for (int mix = 0; mix < 12; mix++) {
        double alone = 0, shared = 0, idle = 0;
        options.loss.criterion = mix < 4 ? SW_CRPS : SW_PINBALL;
        options.loss.algorithm = mix < 8 ? SW_AUTO : SW_TEXTBOOK;
        options.max_depth = 3;
        options.max_leaf_nodes = mix % 2 ? 4 : 0;
        sample.w = mix / 2 % 2 ? w : NULL;
        cancel = 0, calls_before_cancel = 1000;
        CHECK(grow(NULL, &alone) == SW_OK && grow(&host, &shared) == SW_OK && alone == shared && alone > 0);
        CHECK(grow(&(sw_host){NULL, mix % 2 ? 0 : 3, mix % 2 ? run_last_lane : NULL, NULL}, &idle) == SW_OK &&
              idle == alone);
        for (int call = 0, calls = 1000 - calls_before_cancel; call < calls; call++) {
            cancel = 0, calls_before_cancel = call;
            CHECK(grow(&host, NULL) == SW_CANCELLED);
        }
        CHECK(cancel && grow(&host, NULL) == SW_CANCELLED);
    }
}

int main(void)
{
    for (uint32_t m = 0; m < COUNT(levels); m++) levels[m] = 0.3 + m / 2000.0;
    for (uint32_t i = 0; i < ROWS; i++) {
        rows[i] = i;
        y[i] = sqrt(i);
        w[i] = 1 + i % 2;
        for (uint32_t f = 0; f < FEATURES; f++) x[f * ROWS + i] = i + ROWS * sw_uniform(f, i);
    }
    for (uint32_t f = 0; f < FEATURES; f++) CHECK(sw_sort_column(x + f * ROWS, ROWS, order + f * ROWS) == SW_OK);
    arguments();
    damaged_trees();
    listed_leaves();
    extremes();
    hosts();
    printf("ok: vector code %s\n", sw_has_vector_code() ? "on" : "off");
    return 0;
}
