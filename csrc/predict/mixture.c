/* Quantiles and atoms of a mixture of leaves. Members' probabilities are added into one array indexed by y rank, and
 * read back in order through a two-level bitmap of the touched ranks, so a row costs what its leaves hold. */
#include "mixer.h"

enum {
    SMALL_LEAF = 16,
    BATCH = 512,
    BUCKET = 32,           /* ranks */
    RANKS_PER_MEMBER = 32, /* that can be cleared in the time that it takes to list one member in order */
    MOST_BUCKETED = 4096,  /* members: they and their buckets each round a sum by 1e-16, within the rank tolerance */
    BISECT_SIZE = 24,      /* bisect when the mean leaf holds more than this many members for each level, plus two */
    TALLIED_SIZE = 128,    /* but not tallies that have fewer than this many ranks for each level, plus two */
};

/* A level this far from 0 and 1 is neither the least member nor, by rounding, beyond the greatest. */
#define INSIDE 1e-9

static size_t bucket_count(const sw_targets *targets) { return (targets->n + BUCKET - 1) / BUCKET; }

int sw_open_mixer(sw_mixer *space, const sw_mixture *mixture, const float *tallies, sw_mixing mixing, size_t n_rows)
{
    size_t n = mixture->targets.n, words = n / 64 + 1;
    sw_block zeroed = {NULL, 0}, plain = {NULL, 0};
    *space = (sw_mixer){
        .mixture = mixture, .tallies = tallies, .mixing = mixing, .is_lone = n_rows == 1, .n_top = words / 64 + 1};
    for (;;) {
        space->mass =
            sw_take(space->is_lone ? &plain : &zeroed, bucket_count(&mixture->targets), BUCKET * sizeof(double));
        space->buckets = sw_take(&zeroed, bucket_count(&mixture->targets), sizeof(double));
        space->touched = sw_take(&zeroed, words, sizeof(uint64_t));
        space->touched_words = sw_take(&zeroed, space->n_top, sizeof(uint64_t));
        space->row.parts = sw_take(&plain, mixture->n_trees, sizeof(sw_part));
        space->cuts = sw_take(&plain, mixture->n_trees, (SW_BISECT_DEPTH + 2) * sizeof(uint32_t));
        space->ranks = sw_take(&plain, n + 1, sizeof(uint32_t));
        if (plain.base) return 1;
        space->zeroed = zeroed.base = sw_alloc_zeroed(zeroed.used);
        zeroed.used = 0;
        if (!zeroed.base || !sw_block_open(&plain)) return 0;
        space->plain = plain.base;
    }
}

void sw_close_mixer(sw_mixer *space)
{
    sw_free(space->zeroed);
    sw_free(space->plain);
}

void sw_read_row(sw_mixer *space, const uint32_t *leaves, const uint32_t *next)
{
    const sw_mixture *mixture = space->mixture;
    sw_row_mixture *row = &space->row;
    double total = sw_total_say(mixture, space->mixing, leaves), per_say = total > 0 ? 1 / total : 1;
    uint32_t count = 0, largest = 0;
    uint64_t size = 0;
    for (uint32_t t = 0; t < mixture->n_trees; t++) {
        const sw_tree *tree = mixture->trees + t;
        if (next[t] != SW_NONE) SW_PREFETCH(tree->spans + next[t]);
        if (leaves[t] == SW_NONE) continue;
        sw_part part = row->parts[count++] =
            sw_part_of(tree, leaves[t], per_say * sw_say(tree, leaves[t], space->mixing));
        SW_PREFETCH(part.members);
        size += part.size;
        largest = sw_max(largest, part.size);
    }
    *row = (sw_row_mixture){row->parts, count, size, space->tallies && sw_is_tallied(largest, mixture->targets.n)};
}

static void read_row(sw_mixer *space, size_t i)
{
    const sw_mixture *mixture = space->mixture;
    sw_read_row(space, sw_leaves_of(mixture, i), sw_leaves_of(mixture, i + (i + 1 < mixture->n)));
}

static int all_ascending(const sw_row_mixture *row)
{
    for (uint32_t p = 0; p < row->count; p++)
        if (!*row->parts[p].ascending) return 0;
    return 1;
}

/* Adds members' probabilities into `mass`, and lists each rank when it first gets any. */
SW_INLINE size_t add_members(double *mass, const double *w, const uint32_t *members, const double *scales,
                             size_t scale_step, size_t size, uint32_t *found, size_t count)
{
    for (size_t i = 0; i < size; i++) {
        uint32_t rank = found[count] = members[i];
        uint64_t before;
        memcpy(&before, mass + rank, sizeof before);
        count += before == 0;
        mass[rank] += w ? scales[i * scale_step] * w[rank] + DBL_MIN : scales[i * scale_step];
    }
    return count;
}

/* The same with tied targets as one rank. An ascending part jumps over each run of ties. */
static size_t add_distinct(double *mass, const double *w, const uint32_t *last_tie, const sw_part *part,
                           uint32_t *found, size_t count)
{
    for (uint32_t at = 0, stop; at < part->size; at = stop) {
        uint32_t rank = found[count] = last_tie[part->members[at]];
        stop = sw_end_of_ties(part, at, last_tie);
        double weight = stop - at;
        if (w)
            weight = stop == at + 1 ? w[part->members[at]]
                                    : part->cumulative[stop - 1] - (at ? part->cumulative[at - 1] : 0);
        count += mass[rank] == 0;
        mass[rank] += part->scale * fmax(weight, 0) + DBL_MIN;
    }
    return count;
}

/* Adds the row's members into `mass`, and lists the touched ranks in no order. Small leaves are first copied end to
 * end, since a loop over each would end in a mispredicted branch. */
static size_t add_row(sw_mixer *space, const double *w)
{
    uint32_t members[BATCH + SMALL_LEAF], *found = space->ranks;
    double scales[BATCH + SMALL_LEAF];
    size_t count = 0, waiting = 0;
    for (const sw_part *part = space->row.parts, *end = part + space->row.count; part < end; part++) {
        if (part->size <= SMALL_LEAF && part->readable >= SMALL_LEAF) {
            memcpy(members + waiting, part->members, SMALL_LEAF * sizeof *members);
            for (size_t i = 0; i < SMALL_LEAF; i++) scales[waiting + i] = part->scale;
            waiting += part->size;
        } else {
            count = add_members(space->mass, w, part->members, &part->scale, 0, part->size, found, count);
        }
        if (waiting < BATCH && part + 1 < end) continue;
        count = add_members(space->mass, w, members, scales, 1, waiting, found, count);
        waiting = 0;
    }
    return count;
}

/* `spread` for a row with tallies, which are added whole. */
static size_t spread_tallies(sw_mixer *space, uint32_t *ranks)
{
    const sw_mixture *mixture = space->mixture;
    const uint32_t n = mixture->targets.n;
    double *restrict mass = space->mass;
    size_t count = 0;
    if (space->is_lone) memset(mass, 0, n * sizeof *mass);
    for (const sw_part *part = space->row.parts, *end = part + space->row.count; part < end; part++) {
        const double scale = part->scale;
        if (!sw_is_tallied(part->size, n)) {
            for (uint32_t k = 0; k < part->size; k++) mass[part->members[k]] += scale;
            continue;
        }
        const float *restrict tally = space->tallies + SW_TALLY_ROOM * (part->members - mixture->trees->members);
        for (size_t rank = 0; rank < n; rank++) mass[rank] += scale * tally[rank];
    }
    for (uint32_t rank = 0; rank < n; rank++) {
        space->ranks[count] = rank;
        count += mass[rank] > 0;
    }
    for (size_t k = 0; mixture->targets.w && k < count; k++)
        mass[space->ranks[k]] = mass[space->ranks[k]] * mixture->targets.w[space->ranks[k]] + DBL_MIN;
    memmove(ranks, space->ranks, count * sizeof *ranks);
    return count;
}

/* Adds the row into `mass`, lists the touched ranks in order, and returns their number. The caller clears `mass`.
 * For a lone row only its own ranks are cleared first: all would cost more than it does, and would empty the caches. */
static size_t spread(sw_mixer *space, const uint32_t *last_tie, uint32_t *ranks)
{
    if (space->row.has_tallies && !last_tie) return spread_tallies(space, ranks);
    for (const sw_part *part = space->row.parts, *end = part + space->row.count; space->is_lone && part < end; part++)
        for (uint32_t k = 0; k < part->size; k++) space->mass[part->members[k]] = 0;
    const double *w = space->mixture->targets.w;
    uint64_t *touched = space->touched, *touched_words = space->touched_words;
    uint32_t *found = space->ranks;
    size_t count = last_tie ? 0 : add_row(space, w);
    for (uint32_t p = 0; last_tie && p < space->row.count; p++)
        count = add_distinct(space->mass, w, last_tie, space->row.parts + p, found, count);
    for (; count; count--) {
        uint32_t rank = found[count - 1];
        touched[rank / 64] |= UINT64_C(1) << rank % 64;
        touched_words[rank / 4096] |= UINT64_C(1) << rank / 64 % 64;
    }
    for (uint32_t top = 0; top < space->n_top; top++) {
        for (uint64_t words = touched_words[top]; words; words &= words - 1) {
            uint32_t word = 64 * top + sw_lowest_bit(words);
            for (uint64_t bits = touched[word]; bits; bits &= bits - 1)
                ranks[count++] = 64 * word + sw_lowest_bit(bits);
            touched[word] = 0;
        }
        touched_words[top] = 0;
    }
    return count;
}

/* Of the row that was spread over `count` ranks. */
static void read_quantiles(const sw_mixer *space, size_t count, const double *y, const double *levels, size_t n_levels,
                           double *out)
{
    const uint32_t *ranks = space->ranks;
    size_t at = 0;
    sw_sum cumulative = {space->mass[ranks[0]], 0};
    for (size_t m = 0; m < n_levels; m++) {
        double reach = levels[m] < 1 ? sw_reach(levels[m], 1) : INFINITY;
        while (cumulative.value < reach && at + 1 < count) sw_accumulate(&cumulative, space->mass[ranks[++at]]);
        out[m] = y[ranks[at]];
    }
}

/* It is measured from the first value inside, so that equal values average exactly. */
static double read_mean(const sw_mixer *space, size_t count, const double *y, double start, double stop)
{
    const uint32_t *ranks = space->ranks;
    size_t at = 0;
    double level = space->mass[ranks[0]], sum = 0;
    while (level <= start && at + 1 < count) level += space->mass[ranks[++at]];
    double first = y[ranks[at]];
    while (level < stop && ++at < count) {
        double mass = space->mass[ranks[at]];
        sum += (level + mass < stop ? mass : stop - level) * (y[ranks[at]] - first);
        level += mass;
    }
    return first + sum / (stop - start);
}

static void clear(sw_mixer *space, size_t count)
{
    for (size_t k = 0; k < count; k++) space->mass[space->ranks[k]] = 0;
}

/* The quantiles of a row that has many members beside the number of ranks. The probabilities are also added into
 * buckets of ranks, and only a bucket that holds a level is opened. The levels lie well inside (0, 1). */
static void bucket_quantiles(sw_mixer *space, const sw_targets *targets, const double *levels, size_t n_levels,
                             double *out)
{
    double *restrict mass = space->mass, *restrict buckets = space->buckets, before = 0;
    const double *w = targets->w;
    const size_t n_buckets = bucket_count(targets);
    for (const sw_part *part = space->row.parts, *end = part + space->row.count; part < end; part++) {
        const double scale = part->scale;
        for (const uint32_t *rank = part->members, *stop = rank + part->size; rank < stop; rank++) {
            double own = scale * sw_weight(w, *rank);
            mass[*rank] += own;
            buckets[*rank / BUCKET] += own;
        }
    }
    for (size_t m = 0, bucket = 0; m < n_levels; m++) {
        double reach = sw_reach(levels[m], 1);
        while (bucket + 1 < n_buckets && before + buckets[bucket] < reach) before += buckets[bucket++];
        size_t rank = bucket * BUCKET, last = sw_min((uint32_t)rank + BUCKET, targets->n) - 1;
        for (double sum = before + mass[rank]; sum < reach && rank < last;) sum += mass[++rank];
        while (mass[rank] == 0 && rank > bucket * BUCKET)
            rank--; /* rounding may have passed the bucket's last member */
        out[m] = targets->y[rank];
    }
    memset(mass, 0, n_buckets * BUCKET * sizeof *mass);
    memset(buckets, 0, n_buckets * sizeof *buckets);
}

static int suits_buckets(const sw_row_mixture *row, const sw_targets *targets, const double *levels, size_t n_levels)
{
    int are_inside = n_levels && levels[0] > INSIDE && levels[n_levels - 1] < 1 - INSIDE;
    return are_inside && row->size <= MOST_BUCKETED && targets->n + BUCKET * n_levels <= RANKS_PER_MEMBER * row->size;
}

static int suits_bisection(const sw_row_mixture *row, const sw_targets *targets, size_t n_levels)
{
    if (row->has_tallies && targets->n < TALLIED_SIZE * (n_levels + 2)) return 0;
    return row->size > (uint64_t)BISECT_SIZE * row->count * (n_levels + 2) && all_ascending(row);
}

void sw_row_quantiles(sw_mixer *space, const double *levels, size_t n_levels, double *out)
{
    const sw_targets *targets = &space->mixture->targets;
    if (suits_bisection(&space->row, targets, n_levels)) {
        sw_bisect_quantiles(&space->row, targets, levels, n_levels, space->cuts, out);
    } else if (!space->is_lone && !space->row.has_tallies && suits_buckets(&space->row, targets, levels, n_levels)) {
        bucket_quantiles(space, targets, levels, n_levels, out);
    } else {
        size_t count = spread(space, NULL, space->ranks);
        read_quantiles(space, count, targets->y, levels, n_levels, out);
        clear(space, count);
    }
}

size_t sw_row_atoms(sw_mixer *space, double *values, double *cumulative)
{
    size_t count = spread(space, NULL, space->ranks);
    double sum = 0;
    for (size_t k = 0; k < count; k++) {
        uint32_t rank = space->ranks[k];
        values[k] = space->mixture->targets.y[rank];
        cumulative[k] = sum += space->mass[rank];
        space->mass[rank] = 0;
    }
    cumulative[count - 1] = 1;
    return count;
}

sw_status sw_tallied_quantiles(const sw_mixture *mixture, const float *tallies, sw_mixing mixing, const double *levels,
                               size_t n_levels, size_t level_step, double *out)
{
    sw_mixer space;
    size_t *memo = sw_alloc_zeroed((mixture->n > 1 ? SW_MEMO_SLOTS : 1) * sizeof *memo);
    int has_memory = sw_open_mixer(&space, mixture, tallies, mixing, mixture->n) && memo;
    for (size_t i = 0; has_memory && i < mixture->n; i++) {
        const double *asked = levels + i * level_step;
        double *answers = out + i * n_levels;
        read_row(&space, i);
        uint64_t large = (uint64_t)BISECT_SIZE * space.row.count;
        size_t same =
            space.row.size > large && !space.is_lone ? sw_recall(mixture->leaves, mixture->n_trees, i, memo) : i;
        if (space.row.count == 0)
            for (size_t m = 0; m < n_levels; m++) answers[m] = NAN;
        else if (same != i && !memcmp(asked, levels + same * level_step, n_levels * sizeof *asked))
            memcpy(answers, out + same * n_levels, n_levels * sizeof *answers);
        else
            sw_row_quantiles(&space, asked, n_levels, answers);
    }
    sw_close_mixer(&space);
    sw_free(memo);
    return has_memory ? SW_OK : SW_NO_MEMORY;
}

sw_status sw_mix_trimmed(const sw_mixture *mixture, sw_mixing mixing, const double *levels, size_t n_levels,
                         double start, double stop, double *out)
{
    sw_mixer space;
    int has_memory = sw_open_mixer(&space, mixture, NULL, mixing, mixture->n);
    for (size_t i = 0; has_memory && i < mixture->n; i++, out += n_levels + 1) {
        read_row(&space, i);
        if (space.row.count == 0) {
            for (size_t m = 0; m <= n_levels; m++) out[m] = NAN;
            continue;
        }
        size_t count = spread(&space, NULL, space.ranks);
        read_quantiles(&space, count, mixture->targets.y, levels, n_levels, out);
        out[n_levels] = read_mean(&space, count, mixture->targets.y, start, stop);
        clear(&space, count);
    }
    sw_close_mixer(&space);
    return has_memory ? SW_OK : SW_NO_MEMORY;
}

sw_status sw_tallied_atoms(const sw_mixture *mixture, const float *tallies, sw_mixing mixing, const uint32_t *last_tie,
                           int64_t *offsets, uint32_t *ranks, double *mass, double *cumulative)
{
    sw_mixer space;
    size_t at = 0;
    int has_memory = sw_open_mixer(&space, mixture, tallies, mixing, 0); /* no row is lone, since ties move its mass */
    offsets[0] = 0;
    for (size_t i = 0; has_memory && i < mixture->n; i++) {
        sw_sum sum = {0, 0};
        read_row(&space, i);
        if (space.row.count == 0) {
            ranks[at] = 0;
            mass[at] = NAN;
            cumulative[at++] = 1;
        }
        for (size_t stop = at + spread(&space, last_tie, ranks + at); at < stop; at++) {
            mass[at] = space.mass[ranks[at]];
            space.mass[ranks[at]] = 0;
            cumulative[at] = at + 1 < stop && sw_accumulate(&sum, mass[at]) < 1 ? sum.value : 1;
        }
        offsets[i + 1] = (int64_t)at;
    }
    sw_close_mixer(&space);
    return has_memory ? SW_OK : SW_NO_MEMORY;
}

sw_status sw_mix_quantiles(const sw_mixture *mixture, sw_mixing mixing, const double *levels, size_t n_levels,
                           size_t level_step, double *out)
{
    return sw_tallied_quantiles(mixture, NULL, mixing, levels, n_levels, level_step, out);
}

sw_status sw_mix_atoms(const sw_mixture *mixture, sw_mixing mixing, const uint32_t *last_tie, int64_t *offsets,
                       uint32_t *ranks, double *mass, double *cumulative)
{
    return sw_tallied_atoms(mixture, NULL, mixing, last_tie, offsets, ranks, mass, cumulative);
}

sw_status sw_mixture_quantiles(const sw_mixture *mixture, const double *levels, size_t n_levels, size_t level_step,
                               double *out)
{
    return sw_mix_quantiles(mixture, SW_EQUAL, levels, n_levels, level_step, out);
}

sw_status sw_mixture_atoms(const sw_mixture *mixture, int64_t *offsets, uint32_t *ranks, double *mass,
                           double *cumulative)
{
    return sw_mix_atoms(mixture, SW_EQUAL, NULL, offsets, ranks, mass, cumulative);
}
