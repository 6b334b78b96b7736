/* Results at the edges of double precision, which a comparison within a tolerance would not see. */
#include "base/common.h"
#include "check.h"

enum { MOST = 200 };

/* Losses scale exactly with y, even near underflow. The weights swing the median, to reach every pinball scan. */
static void tiny_targets(const sw_loss *loss, uint32_t n, int weighted)
{
    const double scale = 0x1p-1000;
    double y[MOST], tiny[MOST], w[MOST], plain[MOST], scaled[MOST];
    for (uint32_t i = 0; i < n; i++) {
        y[i] = i < n / 2 ? sw_below(n, i, 1000) : i % 2 ? -1.0 : 1000.0;
        w[i] = i < n / 2 ? 1 : i == n / 2 ? 1e7 : 2e7;
        tiny[i] = y[i] * scale;
    }
    CHECK(sw_prefix_losses(loss, y, weighted ? w : NULL, n, plain) == SW_OK);
    CHECK(sw_prefix_losses(loss, tiny, weighted ? w : NULL, n, scaled) == SW_OK);
    for (uint32_t i = 0; i < n; i++) CHECK(scaled[i] / scale == plain[i]);
}

/* Nine ninths add up to more than one. The empty right leaf forecasts from the root, whose members are unordered. */
static void no_probability_exceeds_one(void)
{
    enum { ROWS = 10 };
    sw_node nodes[] = {{0.5, 1, 0}, {0.2, 3, 0}, {INFINITY, 2, 0}, {INFINITY, 3, 0}, {INFINITY, 4, 0}};
    double y[ROWS], w[ROWS], cumulative[ROWS], means[COUNT(nodes)], below;
    uint32_t leaf_of[ROWS], members[ROWS], empty = 2, stop = ROWS - 1;
    uint8_t counts[ROWS], ascending[COUNT(nodes)];
    sw_span spans[COUNT(nodes)];
    sw_tree tree = {COUNT(nodes), 0, nodes, NULL, spans, means, members, cumulative, ascending};
    sw_mixture mixture = {{ROWS, y, w}, 1, &tree, 1, &empty};
    for (uint32_t i = 0; i < ROWS; i++) {
        y[i] = i;
        w[i] = i < stop ? 1 : 1e-30;
        leaf_of[i] = 3 + i % 2;
        counts[i] = 1;
    }
    CHECK(sw_fill(&tree, &mixture.targets, leaf_of, counts) == SW_OK);
    sw_mixture_below(&mixture, &stop, &below);
    CHECK(below == 1);
}

/* An empty leaf forecasts from its parent, whatever its memory held. */
static void an_empty_leaf_adds_nothing(uint32_t filled)
{
    sw_node nodes[] = {{0.5, 1, 0}, {INFINITY, 1, 0}, {INFINITY, 2, 0}};
    double y[] = {1, 2}, means[] = {NAN, NAN, NAN};
    uint32_t leaf_of[] = {filled, filled}, members[2];
    uint8_t counts[] = {1, 1}, ascending[3];
    sw_span spans[3];
    sw_tree tree = {3, 0, nodes, NULL, spans, means, members, NULL, ascending};
    CHECK(sw_fill(&tree, &(sw_targets){2, y, NULL}, leaf_of, counts) == SW_OK);
    CHECK(means[0] == 1.5 && means[1] == 1.5 && means[2] == 1.5);
}

int main(void)
{
    const double levels[] = {0.01, 0.5};
    for (uint32_t n = 2; n <= MOST; n++)
        for (int algorithm = SW_AUTO; algorithm <= SW_TEXTBOOK; algorithm++)
            for (int mix = 0; mix < 8; mix++)
                tiny_targets(&(sw_loss){mix < 4 ? SW_CRPS : SW_PINBALL, (sw_algorithm)algorithm, mix % 2, 2, levels}, n,
                             mix / 2 % 2);
    no_probability_exceeds_one();
    an_empty_leaf_adds_nothing(1);
    an_empty_leaf_adds_nothing(2);
    printf("ok: up to %d rows\n", MOST);
    return 0;
}
