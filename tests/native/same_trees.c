/* Prints a checksum of many trees. It must be the same on every processor and any number of
 * threads. Each tree is grown on one lane and on three, and two threads do all of it at once on shared data. */
#include <pthread.h>

#include "base/common.h"
#include "check.h"

enum { ROWS = 20000, FEATURES = 6, LANES = 3 };

static double x[FEATURES * ROWS], y[ROWS], w[ROWS];
static uint32_t rows[ROWS], order[FEATURES * ROWS], n_labels[FEATURES] = {[FEATURES - 1] = 7};
static const double levels[] = {0.2, 0.7};

typedef struct {
    sw_job *job;
    uint32_t lane;
} lane_call;

static void *run_lane(void *given)
{
    sw_run_lane(((lane_call *)given)->job, ((lane_call *)given)->lane);
    return NULL;
}

static void run_lanes(void *shared_steps, sw_job *job)
{
    pthread_t threads[LANES];
    lane_call calls[LANES];
    ++*(long *)shared_steps;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        calls[lane] = (lane_call){job, lane};
        CHECK(!pthread_create(threads + lane, NULL, run_lane, calls + lane));
    }
    for (uint32_t lane = 0; lane < LANES; lane++) pthread_join(threads[lane], NULL);
}

static uint64_t digest(uint64_t sum, const void *bytes, size_t count)
{
    for (size_t k = 0; k < count; k++) sum = (sum ^ ((const unsigned char *)bytes)[k]) * 1099511628211u;
    return sum;
}

static uint64_t one_tree(const sw_options *options, const double *weights, const sw_host *host)
{
    uint32_t *leaf_of = malloc(ROWS * sizeof *leaf_of);
    sw_grown grown;
    CHECK(sw_grow(&(sw_table){ROWS, FEATURES, x, n_labels, order}, &(sw_sample){ROWS, rows, y, weights}, options, 1,
                  host, &grown, leaf_of) == SW_OK);
    uint64_t sum = digest(0, grown.nodes, grown.n_nodes * sizeof *grown.nodes);
    sum = digest(sum, grown.gains, grown.n_nodes * sizeof *grown.gains);
    sum = digest(digest(sum, grown.labels, grown.n_labels * sizeof *grown.labels), leaf_of, ROWS * sizeof *leaf_of);
    sw_grown_free(&grown);
    free(leaf_of);
    return sum;
}

static void *all_trees(void *out)
{
    long shared_steps = 0;
    for (int criterion = SW_CRPS; criterion <= SW_SQUARED_ERROR; criterion++)
        for (int mix = 0; mix < 4; mix++) {
            sw_options options = {.loss = {(sw_criterion)criterion, SW_AUTO, mix % 2, 2, levels},
                                  .max_depth = 12,
                                  .min_samples_split = 2,
                                  .min_samples_leaf = 3,
                                  .max_features = FEATURES};
            uint64_t alone = one_tree(&options, mix / 2 ? w : NULL, NULL);
            CHECK(one_tree(&options, mix / 2 ? w : NULL, &(sw_host){NULL, LANES, run_lanes, &shared_steps}) == alone);
            *(uint64_t *)out = digest(*(uint64_t *)out, &alone, sizeof alone);
        }
    CHECK(shared_steps > 0);
    return NULL;
}

int main(void)
{
    uint64_t sums[2] = {0, 0};
    pthread_t other;
    for (uint32_t i = 0; i < ROWS; i++) {
        rows[i] = i;
        y[i] = (double)i * i / ROWS;
        w[i] = 1 + sw_uniform(9, i);
        for (uint32_t f = 0; f < FEATURES; f++) x[f * ROWS + i] = sw_uniform(f, i) + (double)i / ROWS / (1 + f);
        x[ROWS + i] = i % 11 ? floor(5 * x[ROWS + i]) : NAN;
        x[(FEATURES - 1) * ROWS + i] = floor(5 * x[(FEATURES - 1) * ROWS + i]);
    }
    for (uint32_t f = 0; f + 1 < FEATURES; f++) CHECK(sw_sort_column(x + f * ROWS, ROWS, order + f * ROWS) == SW_OK);
    CHECK(!pthread_create(&other, NULL, all_trees, sums + 1));
    all_trees(sums);
    pthread_join(other, NULL);
    CHECK(sums[0] == sums[1]);
    printf("ok: %016llx\n", (unsigned long long)sums[0]);
    return 0;
}
