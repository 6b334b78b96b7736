/* The body of sw_skim, for the vector width and SW_KERNEL that the including file has chosen. */
#include "../base/vectors.h"
#include "skim.h"

enum {
    VECTORS = SW_INTERVALS / SW_WIDTH,
    BLOCKS = 32,     /* summed in single precision before the total moves to double */
    SHORT_BLOCK = 8, /* rows */
    LONG_BLOCK = 32  /* in a node of groups, whose larger sums can spare a larger r */
};

/* The side so far. */
typedef struct {
    double sum[SW_INTERVALS], share;
} side_sums;

/* [k] is at the start of block k, and [k + 1] at its end. */
typedef struct {
    float norms[BLOCKS + 1], shares[BLOCKS + 1];
    int32_t keys[BLOCKS + 1];
    float own_shares[BLOCKS];
    int32_t last_keys[BLOCKS];
} block_sums;

/* Adds a block's rows to `sums`, and returns their share. */
SW_KERNEL float add_block(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, int size, sw_floats *sums)
{
    const float *shares = size == LONG_BLOCK ? sketch->group_share : sketch->share;
    uint32_t shift = size == LONG_BLOCK ? sketch->group_shift : 0;
    float share = 0;
    for (int i = 0; i < size; i++) {
        size_t group = sw_position(next[i * step]) >> shift;
        share += shares[group];
        for (int v = 0; v < VECTORS; v++) sums[v] += sw_read(sketch->projections[group] + v * SW_WIDTH);
    }
    return share;
}

SW_KERNEL void add_blocks(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, int size, uint32_t n_blocks,
                          side_sums *restrict side, block_sums *restrict out)
{
    float before[SW_INTERVALS], added[SW_INTERVALS], share = 0, share_before = (float)side->share;
    sw_floats sums[VECTORS] = {0};
    for (int b = 0; b < SW_INTERVALS; b++) before[b] = (float)side->sum[b];
    out->norms[0] = out->norms[BLOCKS];
    out->shares[0] = share_before;
    for (size_t k = 0; k < n_blocks; k++, next += size * step) {
        share += out->own_shares[k] = add_block(sketch, next, step, size, sums);
        sw_floats squares = {0};
        for (int v = 0; v < VECTORS; v++) {
            sw_floats sum = sums[v] + sw_read(before + v * SW_WIDTH);
            squares = v ? squares + sum * sum : sum * sum;
        }
        out->norms[k + 1] = sw_total(squares);
        out->shares[k + 1] = share + share_before;
        out->keys[k] = (int32_t)sw_key(next[0]);
        out->last_keys[k] = (int32_t)sw_key(next[(size - 1) * step]);
    }
    out->keys[n_blocks] = (int32_t)sw_key(next[0]);
    memcpy(added, sums, sizeof added);
    for (int b = 0; b < SW_INTERVALS; b++) side->sum[b] += added[b];
    side->share += share;
}

/* A side of a rows adds this much of the squared norm to the gain. Times a, it is the side's leave-one-out factor. */
SW_KERNEL sw_floats per_norm(sw_floats a, float removed) { return a / ((a - removed) * (a - removed)); }

/* The two sides at one cut of each lane's block: their rows, and per_norm of those. */
typedef struct {
    sw_floats a, b, per_a, per_b;
} cut_sides;

SW_KERNEL cut_sides sides_at(const sw_sketch *sketch, sw_floats a)
{
    sw_floats b = (float)sketch->n - a;
    return (cut_sides){a, b, per_norm(a, sketch->removed), per_norm(b, sketch->removed)};
}

/* The cut at a block's end scores at most this, as in pyref.projection.left_out_score. `norm` is |S| there. */
SW_KERNEL sw_floats ceiling_at_end(const sw_sketch *sketch, cut_sides end, sw_floats norm, sw_floats share)
{
    const sw_floats none = {0};
    sw_floats least_norm = sw_greater(norm - sketch->sum_error, none);
    sw_floats far_share = (float)sketch->n - share;
    sw_floats ungained = end.per_a * end.a * share + end.per_b * end.b * far_share;
    sw_floats gain = least_norm * least_norm * (end.per_a + end.per_b);
    return ungained - gain + (end.per_b * end.b - 1) * sketch->share_error;
}

/* No cut of blocks k onwards, from `first` to `end`, scores below this: pyref.projection.block_floor. Each factor is
 * taken at whichever of the two cuts makes the score least. */
SW_KERNEL sw_floats floor_in_block(const sw_sketch *sketch, const block_sums *blocks, uint32_t k, int size,
                                   cut_sides first, cut_sides end, sw_floats norm)
{
    const sw_floats none = {0};
    const float n = (float)sketch->n;
    sw_floats near_share = sw_greater(sw_read(blocks->shares + k) - sketch->share_error, none);
    sw_floats far_share = sw_greater(n - sw_read(blocks->shares + k + 1), none);
    sw_floats ungained = n + (end.per_a * end.a - 1) * near_share + (first.per_b * first.b - 1) * far_share;

    sw_floats stray = sw_root(sw_greater(sw_read(blocks->own_shares + k), none) * ((float)size / 4));
    sw_floats farthest = sw_greater(norm, sw_root(sw_read(blocks->norms + k))) + stray + sketch->sum_error;
    sw_floats remainder = sketch->remainder / n * end.a * first.b;
    return ungained - (farthest * farthest + remainder) * (first.per_a + end.per_b);
}

/* Returns the number of blocks up to the last that might hold a cut below the bar. Each lane takes one block. */
SW_KERNEL uint32_t judge_blocks(const sw_sketch *sketch, const block_sums *blocks, uint32_t start, int size,
                                uint32_t n_blocks, float *bar)
{
    static const float numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    const float least = (float)sketch->least;
    sw_floats bars = SW_EVERY_LANE(*bar);
    sw_floats last = {0};
    for (uint32_t k = 0; k < n_blocks; k += SW_WIDTH) {
        sw_floats number = sw_read(numbers) + (float)k;
        cut_sides end = sides_at(sketch, (float)start + number * (float)size);
        cut_sides first = sides_at(sketch, sw_greater(end.a - (float)(size - 1), SW_EVERY_LANE(least)));
        sw_floats norm = sw_root(sw_read(blocks->norms + k + 1));

        sw_ints first_key, last_key, next_key;
        SW_LOAD(first_key, blocks->keys + k);
        SW_LOAD(last_key, blocks->last_keys + k);
        SW_LOAD(next_key, blocks->keys + k + 1);
        sw_ints has_cut = (number <= (float)n_blocks) & (first_key != next_key);
        sw_ints ends_in_cut = has_cut & (last_key != next_key) & (sw_lesser(end.a, end.b) > least);

        sw_floats ceiling = ceiling_at_end(sketch, end, norm, sw_read(blocks->shares + k + 1));
        bars = sw_lesser(SW_WHERE(ends_in_cut, ceiling + sketch->margin, bars), bars);
        sw_floats floor = floor_in_block(sketch, blocks, k, size, first, end, norm);
        last = SW_WHERE(has_cut, SW_WHERE(floor > bars, last, number), last);
    }
    float lanes[2][SW_WIDTH], reach = 0;
    SW_STORE(lanes[0], bars);
    SW_STORE(lanes[1], last);
    for (int lane = 0; lane < SW_WIDTH; lane++) {
        *bar = lanes[0][lane] < *bar ? lanes[0][lane] : *bar;
        reach = lanes[1][lane] > reach ? lanes[1][lane] : reach;
    }
    return (uint32_t)reach;
}

SW_KERNEL uint32_t skim_blocks(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, int size,
                               float *bar)
{
    side_sums side = {0};
    block_sums blocks = {0};
    uint32_t reach = 0, rows = (uint32_t)size;
    for (uint32_t start = 0; start < count; start += BLOCKS * rows) {
        uint32_t n_blocks = sw_min(BLOCKS, (count - start + rows - 1) / rows);
        add_blocks(sketch, next + start * step, step, size, n_blocks, &side, &blocks);
        uint32_t needed = judge_blocks(sketch, &blocks, start, size, n_blocks, bar);
        if (needed) reach = start + needed * rows;
    }
    return sw_min(reach, count);
}

SW_KERNEL uint32_t skim_towards(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count,
                                float *bar)
{
    if (sketch->group_shift) return skim_blocks(sketch, next, step, count, LONG_BLOCK, bar);
    return skim_blocks(sketch, next, step, count, SHORT_BLOCK, bar);
}

SW_KERNEL uint32_t skim(const sw_sketch *sketch, const sw_entry *next, ptrdiff_t step, uint32_t count, float *bar)
{
    return step > 0 ? skim_towards(sketch, next, 1, count, bar) : skim_towards(sketch, next, -1, count, bar);
}
