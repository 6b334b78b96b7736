/* Runs the whole library with its n-th allocation failing, for every n. Each run must end in SW_NO_MEMORY with
 * nothing leaked. This file stands in for alloc.c, and fills fresh memory with rubbish. */
#include "base/common.h"
#include "check.h"

enum { ROWS = 150, FEATURES = 3, LABELS = 5, QUERIES = 6 };

static long made, failing, live;

void *sw_alloc(size_t bytes)
{
    if (++made == failing) return NULL;
    live++;
    return memset(malloc(bytes + !bytes), failing % 2 ? 0xff : 0x5a, bytes);
}

void *sw_alloc_zeroed(size_t bytes)
{
    void *memory = sw_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void sw_free(void *memory)
{
    live -= memory != NULL;
    free(memory);
}

static double x[FEATURES * ROWS], y[ROWS], w[ROWS];
static uint32_t rows[ROWS];
static const double levels[] = {0.2, 0.7};

static sw_status forecast(const sw_grown *grown, const uint32_t *leaf_of, const double *weights, double *checksum)
{
    sw_span spans[2 * ROWS];
    double means[2 * ROWS], running[ROWS], out[3 * QUERIES], mass[QUERIES * ROWS], cumulative[QUERIES * ROWS];
    uint32_t members[ROWS], leaves[QUERIES], ranks[QUERIES * ROWS];
    uint8_t ascending[2 * ROWS], counts[ROWS];
    int64_t offsets[QUERIES + 1], starts[] = {0, 1};
    sw_tree tree = {grown->n_nodes, grown->n_labels,          grown->nodes, grown->labels, spans, means,
                    members,        weights ? running : NULL, ascending};
    sw_mixture mixture = {{ROWS, y, weights}, 1, &tree, QUERIES, leaves};
    sw_status status;
    memset(counts, 1, sizeof counts);
    if ((status = sw_check_tree(&tree, FEATURES))) return status;
    CHECK(sw_fill(&tree, &mixture.targets, leaf_of, counts) == SW_OK);
    sw_route(&tree, 1, &(sw_rows){x, 1, ROWS, QUERIES, NULL, 0}, leaves);
    CHECK(!memcmp(leaves, leaf_of, sizeof leaves));
    if ((status = sw_mixture_quantiles(&mixture, levels, 2, 0, out))) return status;
    for (int i = 0; i < 2 * QUERIES; i++) *checksum += out[i];
    sw_member pair[] = {{mixture, NULL, SW_EQUAL, 3, 0}, {mixture, NULL, SW_EQUAL, 1, 1}};
    sw_blend blend = {2, 2, pair, .support = {.low = -INFINITY, .high = INFINITY}};
    sw_blend_rows row = {1, (uint32_t[]){leaves[0], leaves[0]}, &(double){8}, &(double){5}, NULL};
    double blended[2];
    if ((status = sw_blend_quantiles(&blend, &row, levels, 2, 0, blended))) return status;
    for (int m = 0; m < 2; m++) CHECK(blended[m] == 2 * out[m] + 2);
    if ((status = sw_blend_means(&blend, &row, blended))) return status;
    CHECK(fabs(blended[0] - (2 * means[leaves[0]] + 2)) < 1e-9);
    if ((status = sw_mix_trimmed(&mixture, SW_EQUAL, levels, 2, levels[0], levels[1], out))) return status;
    for (int i = 0; i < QUERIES; i++) CHECK(out[3 * i] <= out[3 * i + 2] && out[3 * i + 2] <= out[3 * i + 1]);
    if ((status = sw_mixture_atoms(&mixture, offsets, ranks, mass, cumulative))) return status;
    return sw_judge_steps(&(sw_steps){offsets, cumulative}, y, 1, starts, y, out);
}

static sw_status run(sw_loss loss, const double *weights, int variant, double *checksum)
{
    uint32_t order[FEATURES * ROWS], leaf_of[ROWS], n_labels[] = {0, 0, LABELS};
    double prefixes[ROWS];
    sw_table table = {ROWS, FEATURES, x, n_labels, variant == 1 ? NULL : order};
    sw_options options = {loss, variant == 2, 3, 2, 2, FEATURES, variant == 1 ? 5 : 0, 0};
    sw_grown grown;
    sw_status status;
    if ((status = sw_prefix_losses(&loss, y, weights, ROWS, prefixes))) return status;
    for (int f = 0; f < 2; f++)
        if ((status = sw_sort_column(x + f * ROWS, ROWS, order + f * ROWS))) return status;
    status = sw_grow(&table, &(sw_sample){ROWS, rows, y, weights}, &options, 1, NULL, &grown, leaf_of);
    *checksum = prefixes[ROWS - 1];
    for (uint32_t node = 0; status == SW_OK && node < grown.n_nodes; node++) *checksum += grown.gains[node];
    CHECK(status != SW_OK || grown.n_labels > 0);
    if (status == SW_OK) status = forecast(&grown, leaf_of, weights, checksum);
    sw_grown_free(&grown);
    return status;
}

/* A run must leak nothing, and fail exactly when one of its allocations did. */
static int succeeded(sw_status status)
{
    CHECK(live == 0);
    CHECK(status == (made < failing ? SW_OK : SW_NO_MEMORY));
    return status == SW_OK;
}

static long fail_each(sw_loss loss, const double *weights, int variant)
{
    double checksum, again;
    for (failing = 1;; failing++) {
        made = 0;
        if (succeeded(run(loss, weights, variant, &checksum))) break;
    }
    long count = made;
    made = 0, failing++; /* other rubbish: nothing may depend on memory that was never written */
    CHECK(run(loss, weights, variant, &again) == SW_OK && again == checksum);
    return count;
}

/* A split of all the labels from the missing rows has the longest list of labels. */
static long fail_with_every_label_listed(void)
{
    double codes[ROWS];
    uint32_t leaf_of[ROWS], n_labels = 3;
    sw_options options = {{SW_CRPS, SW_AUTO, 0, 0, NULL}, 0, 1, 2, 2, 1, 0, 0};
    for (uint32_t i = 0; i < ROWS; i++) codes[i] = i < ROWS / 2 ? 1 + i % 2 : n_labels;
    for (failing = 1;; failing++) {
        sw_grown grown;
        made = 0;
        sw_status status = sw_grow(&(sw_table){ROWS, 1, codes, &n_labels, NULL}, &(sw_sample){ROWS, rows, y, NULL},
                                   &options, 1, NULL, &grown, leaf_of);
        CHECK(status != SW_OK || grown.labels[0] == (grown.nodes[0].test & SW_UNSEEN_APART ? 0 : 2));
        sw_grown_free(&grown);
        if (succeeded(status)) return made;
    }
}

/* A workspace is enlarged for a larger tree only, and what the last tree left in it changes nothing. */
static long fail_with_a_workspace(void)
{
    const uint32_t sizes[] = {ROWS / 2, ROWS, ROWS, ROWS / 2}, n_labels[] = {0, 0, LABELS};
    const sw_table table = {ROWS, FEATURES, x, n_labels, NULL};
    const sw_options options = {{SW_CRPS, SW_AUTO, 0, 0, NULL}, 0, 3, 2, 2, FEATURES, 0, 0};
    for (failing = 1;; failing++) {
        sw_workspace workspace = {0};
        sw_status status = SW_OK;
        uint32_t leaf_of[4][ROWS] = {{0}};
        long allocations[4];
        made = 0;
        for (int k = 0; k < 4 && status == SW_OK; k++) {
            sw_grown grown;
            long before = made;
            status = sw_grow_with(&table, &(sw_sample){sizes[k], rows, y, NULL}, &options,
                                  &(sw_manner){.workspace = &workspace}, 1, NULL, &grown, leaf_of[k]);
            allocations[k] = made - before;
            sw_grown_free(&grown);
        }
        sw_workspace_free(&workspace);
        if (!succeeded(status)) continue;
        CHECK(allocations[2] == allocations[1] - 1 && allocations[3] == allocations[0] - 1);
        CHECK(!memcmp(leaf_of[0], leaf_of[3], sizeof *leaf_of) && !memcmp(leaf_of[1], leaf_of[2], sizeof *leaf_of));
        return made;
    }
}

/* Boosting, and then the contributions of its last tree. */
static long fail_in_boosting(int of_rates)
{
    double rates[ROWS];
    for (int i = 0; i < ROWS; i++) rates[i] = y[i] - y[0];
    const double *targets = of_rates ? rates : y;
    uint32_t n_labels[] = {0, 0, LABELS};
    int signs[] = {1, 0, 0};
    sw_table table = {ROWS, FEATURES, x, n_labels, NULL};
    sw_options options = {{SW_SQUARED_ERROR, SW_AUTO, 0, 0, NULL}, 0, 3, 2, 2, FEATURES, 0, 0};
    sw_booster booster = {.table = &table,
                          .kept = {ROWS - 9, rows, targets, w},
                          .held = {9, rows + ROWS - 9, targets + ROWS - 9, w},
                          .units = rows,
                          .rotation = &options,
                          .n_options = 1,
                          .share = 0.7,
                          .rate = 0.5,
                          .signs = signs};
    for (failing = 1;; failing++) {
        double predicted[ROWS] = {0}, gains[FEATURES] = {0}, errors[2], shares[FEATURES] = {0};
        sw_grown trees[2];
        made = 0;
        sw_status status =
            (of_rates ? sw_boost_rates : sw_boost)(&booster, 0, 2, NULL, predicted, gains, errors, trees);
        if (status == SW_OK) {
            sw_tree last = {.n_nodes = trees[1].n_nodes,
                            .n_labels = trees[1].n_labels,
                            .nodes = trees[1].nodes,
                            .labels = trees[1].labels,
                            .means = trees[1].gains};
            CHECK(errors[1] < errors[0]);
            status = sw_add_contributions(&last, FEATURES, (double[]){9, 0, 1}, 1, (double[]){250, 1, 2}, 1, shares);
        }
        for (int k = 0; k < 2; k++) sw_grown_free(trees + k);
        if (succeeded(status)) return made;
    }
}

static long fail_in_guessing(void)
{
    enum { WIDTH = SW_N_GUESSES + SW_N_FACTS };
    int64_t steps[ROWS], firsts[] = {0, 0, 140}, stops[] = {ROWS - 1, 1, ROWS}, horizons[] = {1, 9, 400};
    for (int i = 0; i < ROWS; i++) steps[i] = i + i / 7;
    sw_history history = {ROWS, steps, y, {4, 12}, 60};
    sw_questions questions = {3, firsts, stops, horizons};
    double out[3 * WIDTH], again[3 * WIDTH];
    for (failing = 1;; failing++) {
        made = 0;
        if (succeeded(sw_guess(&history, &questions, out))) break;
    }
    long count = made;
    made = 0, failing++; /* other rubbish */
    CHECK(sw_guess(&history, &questions, again) == SW_OK && !memcmp(out, again, sizeof out));

    uint64_t ages[] = {0, 500, 0, 1, 0, 59}, spans[] = {1, 30};
    sw_lags lags = {2, 2, ages, spans, 1};
    for (failing = 1;; failing++) {
        made = 0;
        if (succeeded(sw_read_lags(&history, &questions, &lags, out))) break;
    }
    CHECK(out[6] == y[0] && out[1] != out[1] && out[7] != out[7]);
    return count + made;
}

/* An end at the first time, one at the second beside a life that passes it, and one that was censored between. */
static long fail_in_counting_pairs(void)
{
    uint32_t places[] = {1, 2, 3, 4}, ranks[] = {1, 0, 1, 2};
    double out[3];
    for (failing = 1;; failing++) {
        made = 0;
        if (succeeded(sw_count_pairs(places, ranks, NULL, 4, 3, out))) break;
    }
    CHECK(out[0] == 2 && out[1] == 1 && out[2] == 1);
    return made;
}

int main(void)
{
    long failures = 0;
    for (uint32_t i = 0; i < ROWS; i++) {
        rows[i] = i;
        y[i] = i / 2;
        w[i] = 1 + i % 3;
        x[i] = i % 11 ? i + 150 * sw_uniform(0, i) : NAN;
        x[ROWS + i] = sw_uniform(1, i);
        x[2 * ROWS + i] = i * LABELS / ROWS * 2 % LABELS;
    }
    for (int criterion = SW_CRPS; criterion <= SW_SQUARED_ERROR; criterion++)
        for (int algorithm = SW_AUTO; algorithm <= SW_TEXTBOOK; algorithm++)
            for (int mix = 0; mix < 12; mix++) {
                sw_loss loss = {(sw_criterion)criterion, (sw_algorithm)algorithm, mix % 2, 2, levels};
                failures += fail_each(loss, mix / 2 % 2 ? w : NULL, mix / 4);
            }
    failures += fail_with_every_label_listed() + fail_in_boosting(0) + fail_in_boosting(1) + fail_in_guessing();
    failures += fail_in_counting_pairs() + fail_with_a_workspace();
    printf("ok: %ld allocations failed in turn\n", failures);
    return 0;
}
