/* The quantiles and the means of a blend of forests, for any number of rows. Both come from one evaluation: of the
 * quantile function at the levels that are asked, or on each of its steps. */
#include "adjust.h"
#include "mixer.h"

/* A quantile function at n levels; or, with `ends`, on the n steps that end there. */
typedef struct {
    size_t n;
    double *values;
    const double *ends;
} curve;

typedef struct {
    const sw_blend *blend;
    const sw_blend_rows *rows;
    size_t row, n_trees;
    const double *levels; /* NULL asks for the steps */
    size_t n_levels;
    sw_mixer *mixers;
    curve *of_member;
    double *arena, *next; /* a row's numbers, and the first that are still free */
    size_t *memo;
    void *memory;
} job;

static double *take(job *own, size_t n) { return (own->next += n) - n; }

static size_t n_ends(const sw_blend *blend) { return blend->lower.n_slices + 1 + blend->upper.n_slices; }

/* Returns 0 if memory ran out. Close the job in any case. A step of the work takes at most three arrays of the arena,
 * and there are these: each member, the corrections, their sum, the point masses, the tails' steps and their joining.
 */
static int open_job(job *own, const sw_blend *blend, const sw_blend_rows *rows, size_t n_levels)
{
    size_t longest = n_levels + SW_N_MARKS + blend->n_corrections + n_ends(blend);
    sw_block block = {NULL, 0};
    *own = (job){.blend = blend, .rows = rows};
    for (const sw_member *member = blend->members; member < blend->members + blend->n_members; member++) {
        longest += n_levels ? 0 : 2 * (size_t)member->forest.targets.n; /* the guide's steps are met twice */
        own->n_trees += member->forest.n_trees;
    }
    for (;;) {
        own->mixers = sw_take(&block, blend->n_members, sizeof(sw_mixer));
        own->of_member = sw_take(&block, blend->n_members, sizeof(curve));
        own->arena = sw_take(&block, 3 * (blend->n_members + 5) * longest, sizeof(double));
        own->memo = sw_take(&block, SW_MEMO_SLOTS, sizeof(size_t));
        if (block.base) break;
        if (!sw_block_open(&block)) return 0;
        own->memory = block.base;
    }
    if (rows->n > 1) memset(own->memo, 0, SW_MEMO_SLOTS * sizeof(size_t));
    int has_memory = 1;
    for (uint32_t k = 0; k < blend->n_members; k++) {
        const sw_member *member = blend->members + k;
        has_memory &= sw_open_mixer(own->mixers + k, &member->forest, member->tallies, member->mixing, rows->n);
    }
    return has_memory;
}

static sw_status close_job(job *own, int had_memory)
{
    for (uint32_t k = 0; own->memory && k < own->blend->n_members; k++) sw_close_mixer(own->mixers + k);
    sw_free(own->memory);
    return had_memory ? SW_OK : SW_NO_MEMORY;
}

/* Frees the arena for the job's row, and returns an earlier row that has the same forecast, or else itself. */
static size_t begin_row(job *own)
{
    const sw_blend_rows *rows = own->rows;
    size_t same = rows->n > 1 ? sw_recall(rows->leaves, own->n_trees, own->row, own->memo) : own->row;
    own->next = own->arena;
    return !rows->centres || rows->centres[same] == rows->centres[own->row] ? same : own->row;
}

static void read_members(job *own)
{
    const sw_blend_rows *rows = own->rows;
    const uint32_t *leaves = rows->leaves + own->row * own->n_trees;
    for (uint32_t k = 0; k < own->blend->n_members; k++) {
        const sw_member *member = own->blend->members + k;
        sw_mixer *mixer = own->mixers + k;
        curve *found = own->of_member + k;
        sw_read_row(mixer, leaves, leaves + (own->row + 1 < rows->n ? own->n_trees : 0));
        leaves += member->forest.n_trees;
        if (own->levels) {
            *found = (curve){own->n_levels, take(own, own->n_levels), NULL};
            sw_row_quantiles(mixer, own->levels, own->n_levels, found->values);
        } else {
            size_t room = mixer->row.size < member->forest.targets.n ? mixer->row.size : member->forest.targets.n;
            double *values = take(own, room), *ends = take(own, room);
            *found = (curve){sw_row_atoms(mixer, values, ends), values, ends};
        }
        if (!member->is_centred) continue;
        const double scale = rows->scales[own->row], centre = rows->centres[own->row];
        for (size_t m = 0; m < found->n; m++) found->values[m] = found->values[m] * scale + centre;
    }
}

/* Gives `a` values of its own, on steps that are cut at b's ends too. Returns b's values on those. */
static const double *align(job *own, curve *a, curve b)
{
    const curve given = *a;
    size_t room = own->levels ? given.n : given.n + b.n, i = 0, j = 0, n = 0;
    double *of_a = a->values = take(own, room);
    if (own->levels) {
        memcpy(of_a, given.values, room * sizeof *of_a);
        return b.values;
    }
    double *of_b = take(own, room), *ends = take(own, room);
    for (; i < given.n && j < b.n; n++) {
        double x = given.ends[i], y = b.ends[j];
        of_a[n] = given.values[i];
        of_b[n] = b.values[j];
        ends[n] = x < y ? x : y;
        i += !(x > y + SW_SAME_LEVEL);
        j += !(y > x + SW_SAME_LEVEL);
    }
    *a = (curve){n, of_a, ends};
    return of_b;
}

/* Averages some members in pairs, so that each step takes part in few merges, and returns their weight. */
static double average(job *own, uint32_t first, uint32_t stop, curve *out)
{
    *out = own->of_member[first];
    if (stop - first == 1) return own->blend->members[first].weight;
    curve other;
    double weight = average(own, first, (first + stop) / 2, out);
    double other_weight = average(own, (first + stop) / 2, stop, &other),
           share = other_weight / (weight + other_weight);
    const double *others = align(own, out, other);
    for (size_t m = 0; m < out->n; m++) out->values[m] = sw_between(out->values[m], others[m], share);
    return weight + other_weight;
}

static void widen(job *own, curve *found)
{
    const size_t count = own->blend->n_corrections, n = own->levels ? own->n_levels : count;
    double *values = take(own, n), *ends = take(own, n);
    for (size_t m = 0; m < n; m++) {
        double rank = own->levels ? fmax(1, ceil(sw_reach(own->levels[m], 1) * (double)count)) : (double)(m + 1);
        values[m] = own->rows->sizes[own->row] * own->blend->corrections[(size_t)fmin(rank, (double)count) - 1];
        ends[m] = rank / (double)count;
    }
    const double *added = align(own, found, (curve){n, values, ends});
    for (size_t m = 0; m < found->n; m++) found->values[m] += added[m];
}

/* The row's forecast before its levels are moved and its tails are put on. */
static curve body_of(job *own)
{
    const sw_blend *blend = own->blend;
    const sw_support support = blend->support;
    curve found;
    read_members(own);
    average(own, 0, blend->n_averaged, &found);
    if (blend->n_corrections) widen(own, &found);
    if (support.n_point_masses) {
        const double *guide = align(own, &found, own->of_member[blend->guide]);
        for (size_t m = 0; m < found.n; m++) found.values[m] = sw_guided(&support, found.values[m], guide[m]);
    }
    for (size_t m = 0; m < found.n; m++) found.values[m] = sw_confined(&support, found.values[m], 0);
    return found;
}

/* Which of n steps holds the quantile at a level, from step `first` on. */
static size_t step_of(const double *ends, size_t n, size_t first, double level)
{
    while (first + 1 < n && (level >= 1 || ends[first] < sw_reach(level, 1))) first++;
    return first;
}

static void row_quantiles(job *own, const double *levels, size_t n_levels, double *out)
{
    const sw_blend *blend = own->blend;
    const double *marks = blend->marks;
    int is_body = !marks || (levels[0] >= marks[SW_LOW_START] - SW_RANK_TOLERANCE &&
                             levels[n_levels - 1] <= marks[SW_HIGH_START] + SW_RANK_TOLERANCE);
    /* The members are asked once, for the levels and the marks together. */
    size_t n_marks = is_body ? 0 : SW_N_MARKS, place_of[SW_N_MARKS];
    double *asked = take(own, n_levels + n_marks), marked[SW_N_MARKS];
    for (size_t k = 0, m = 0; k < n_marks || m < n_levels;) {
        int is_mark = k < n_marks && (m == n_levels || marks[k] <= levels[m]);
        double level = is_mark ? marks[k] : levels[m];
        asked[k + m] = blend->moved_tail != 0 ? sw_moved_level(level, SW_USUAL_TAIL, blend->moved_tail) : level;
        if (is_mark) place_of[k] = k + m;
        is_mark ? k++ : m++;
    }
    own->levels = asked;
    own->n_levels = n_levels + n_marks;
    const double *found = body_of(own).values;
    for (size_t k = 0; k < n_marks; k++) marked[k] = found[place_of[k]];
    for (size_t m = 0, k = 0, step = 0; m < n_levels; m++) {
        while (k < n_marks && place_of[k] == k + m) k++;
        out[m] = found[k + m];
        if (is_body) continue;
        step = step_of(blend->ends, n_ends(blend), step, levels[m]);
        out[m] = sw_tailed(blend, sw_tail_step(blend, marked, step), out[m]);
    }
}

static void add_tails(job *own, curve *found)
{
    const sw_blend *blend = own->blend;
    curve steps = {n_ends(blend), take(own, n_ends(blend)), blend->ends};
    double marked[SW_N_MARKS];
    for (size_t k = 0, step = 0; k < SW_N_MARKS; k++)
        marked[k] = found->values[step = step_of(found->ends, found->n, step, blend->marks[k])];
    for (size_t step = 0; step < steps.n; step++) steps.values[step] = sw_tail_step(blend, marked, step);
    const double *of_steps = align(own, found, steps);
    for (size_t m = 0; m < found->n; m++) found->values[m] = sw_tailed(blend, of_steps[m], found->values[m]);
}

/* It is measured from a value in the middle, so that equal values average exactly. */
static double row_mean(job *own)
{
    const sw_blend *blend = own->blend;
    curve found = body_of(own);
    if (blend->moved_tail != 0) {
        double *ends = take(own, found.n);
        for (size_t m = 0; m < found.n; m++) ends[m] = sw_moved_level(found.ends[m], blend->moved_tail, SW_USUAL_TAIL);
        found.ends = ends;
    }
    if (blend->marks) add_tails(own, &found);
    double middle = found.values[found.n / 2], sum = 0, before = 0;
    for (size_t m = 0; m < found.n; before = found.ends[m++])
        sum += (found.ends[m] - before) * (found.values[m] - middle);
    return middle + sum;
}

sw_status sw_blend_quantiles(const sw_blend *blend, const sw_blend_rows *rows, const double *levels, size_t n_levels,
                             size_t level_step, double *out)
{
    job own;
    int has_memory = open_job(&own, blend, rows, n_levels);
    for (; has_memory && n_levels && own.row < rows->n; own.row++) {
        size_t same = begin_row(&own);
        if (same != own.row && !level_step)
            memcpy(out + own.row * n_levels, out + same * n_levels, n_levels * sizeof *out);
        else
            row_quantiles(&own, levels + own.row * level_step, n_levels, out + own.row * n_levels);
    }
    return close_job(&own, has_memory);
}

sw_status sw_blend_means(const sw_blend *blend, const sw_blend_rows *rows, double *out)
{
    job own;
    int has_memory = open_job(&own, blend, rows, 0);
    for (; has_memory && own.row < rows->n; own.row++) {
        size_t same = begin_row(&own);
        out[own.row] = same != own.row ? out[same] : row_mean(&own);
    }
    return close_job(&own, has_memory);
}
