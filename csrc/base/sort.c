/* A stable sort of doubles: two or three radix passes on a short key, then the same again inside each run of equal
 * keys.
 *
 * The first key spreads the values linearly, which separates most real columns at once. Later keys are the
 * leading bits in which the values differ, so that no input goes more than five runs deep.
 */
#include "sort.h"

enum { INSERTION_LIMIT = 16, NARROW_LIMIT = 2048, WIDE_LIMIT = 1 << 18, ENTRIES_PER_LINE = 8 };
enum { NARROW_DIGIT = 7, WIDE_DIGIT = 11, LONG_DIGIT = 9 }; /* bits */

/* An integer that orders as x does, with both zeros equal. */
static uint64_t ordered_bits(double x)
{
    uint64_t bits;
    x += 0.0;
    memcpy(&bits, &x, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

typedef struct {
    double low, high;
} range;

/* NaN changes nothing. */
SW_INLINE void widen(range *values, double x)
{
    values->low = x < values->low ? x : values->low;
    values->high = x > values->high ? x : values->high;
}

static void insertion_sort(const double *x, sw_entry *entries, uint32_t n, uint32_t first_key)
{
    double values[INSERTION_LIMIT];
    uint32_t positions[INSERTION_LIMIT], key = first_key;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t position = sw_position(entries[i]), at = i;
        for (; at > 0 && values[at - 1] > x[position]; at--) {
            values[at] = values[at - 1];
            positions[at] = positions[at - 1];
        }
        values[at] = x[position];
        positions[at] = position;
    }
    for (uint32_t i = 0; i < n; i++) {
        if (i > 0 && values[i] != values[i - 1]) key = first_key + i;
        entries[i] = sw_make_entry(key, positions[i]);
    }
}

/* A stable pass on one digit of the keys. `ends` holds its counts. */
SW_INLINE void radix_pass(const sw_entry *from, sw_entry *to, size_t n, uint32_t *ends, uint32_t shift, uint32_t mask,
                          int is_long)
{
    for (uint32_t digit = 1; digit <= mask; digit++) ends[digit] += ends[digit - 1];
    for (size_t i = n; i--;) {
        size_t place = --ends[sw_key(from[i]) >> shift & mask];
        if (is_long && place >= ENTRIES_PER_LINE) SW_PREFETCH(to + place - ENTRIES_PER_LINE);
        to[place] = from[i];
    }
}

/* Sorts by a key of two or three digits that ascends with the values. */
SW_INLINE void radix_sort(const double *x, sw_entry *entries, sw_entry *spare, size_t n, range values, int linear,
                          uint32_t n_digits, uint32_t bits)
{
    uint32_t counts[2 << WIDE_DIGIT], mask = (1u << bits) - 1, key_bits = n_digits * bits;
    memset(counts, 0, n_digits * sizeof *counts << bits);
    double scale = ((1u << key_bits) - 1) / (values.high - values.low);
    uint64_t base = ordered_bits(values.low);
    uint32_t shift = sw_max(sw_highest_bit(ordered_bits(values.high) - base) + 1, key_bits) - key_bits;
    sw_entry *turns[2] = {entries, spare}; /* the last pass must end in `entries` */
    linear = linear && scale > 0 && scale < INFINITY;
    for (size_t i = 0; i < n; i++) {
        uint32_t position = sw_position(entries[i]);
        double value = x[position];
        uint32_t key =
            linear ? (uint32_t)((value - values.low) * scale) : (uint32_t)((ordered_bits(value) - base) >> shift);
        for (uint32_t d = 0; d < n_digits; d++) counts[(d << bits) + (key >> d * bits & mask)]++;
        turns[n_digits % 2][i] = sw_make_entry(key, position);
    }
    for (uint32_t d = 0, left = n_digits; left; d++, left--)
        radix_pass(turns[left % 2], turns[1 - left % 2], n, counts + (d << bits), d * bits, mask, n > WIDE_LIMIT);
}

static void sort_by_short_key(const double *x, sw_entry *entries, sw_entry *spare, size_t n, range values, int linear)
{
    if (n <= NARROW_LIMIT)
        radix_sort(x, entries, spare, n, values, linear, 2, NARROW_DIGIT);
    else if (n <= WIDE_LIMIT)
        radix_sort(x, entries, spare, n, values, linear, 2, WIDE_DIGIT);
    else
        radix_sort(x, entries, spare, n, values, linear, 3, LONG_DIGIT);
}

/* Gives each entry the key first_key + (the start of its run of equal keys), and lists those that continue a run. */
static size_t number_runs(sw_entry *entries, size_t n, uint32_t first_key, uint64_t *followers)
{
    size_t count = 0;
    for (uint32_t i = 0, key = 0, last = SW_NONE; i < n; i++) {
        uint32_t follows = sw_key(entries[i]) == last;
        last = sw_key(entries[i]);
        key = follows ? key : first_key + i;
        entries[i] = sw_make_entry(key, sw_position(entries[i]));
        followers[count] = i;
        count += follows;
    }
    return count;
}

static range range_of_run(const double *x, const sw_entry *entries, uint32_t n)
{
    range values = {INFINITY, -INFINITY};
    for (uint32_t i = 0; i < n; i++) widen(&values, x[sw_position(entries[i])]);
    return values;
}

/* Sorts a run, and gives each value the key first_key + (the number of smaller values in the run). The range is `known`
 * only for the whole column. */
static void sort_run(const double *x, sw_entry *entries, sw_entry *spare, uint32_t n, uint32_t first_key,
                     const range *known)
{
    if (n <= INSERTION_LIMIT) {
        insertion_sort(x, entries, n, first_key);
        return;
    }
    range values = known ? *known : range_of_run(x, entries, n);
    if (values.low == values.high) {
        for (uint32_t i = 0; i < n; i++) entries[i] = sw_make_entry(first_key, sw_position(entries[i]));
        return;
    }
    sort_by_short_key(x, entries, spare, n, values, known != NULL);

    /* Most runs hold one value, however often. The others are listed, and sorted from the last back: each then needs
     * no more of `spare` than its own places, which lie past the listing of the runs before it. */
    size_t n_followers = number_runs(entries, n, first_key, spare), n_mixed = 0;
    for (size_t k = 0; k < n_followers; k++) {
        const sw_entry *entry = entries + spare[k];
        spare[n_mixed] = spare[k];
        n_mixed += x[sw_position(entry[0])] != x[sw_position(entry[-1])];
    }
    while (n_mixed) {
        uint32_t stop = (uint32_t)spare[n_mixed - 1], key = sw_key(entries[stop]), start = key - first_key;
        while (n_mixed && spare[n_mixed - 1] > start) n_mixed--;
        while (stop < n && sw_key(entries[stop]) == key) stop++;
        sort_run(x, entries + start, spare + start, stop - start, key, NULL);
    }
}

void sw_sort(const double *x, uint32_t n, sw_entry *entries, sw_entry *spare)
{
    range halves[2] = {{INFINITY, -INFINITY}, {INFINITY, -INFINITY}}; /* two, so that neither comparison waits */
    uint32_t present = 0;
    for (uint32_t i = 0; i < n; i++) {
        range other = halves[1];
        halves[1] = halves[0];
        halves[0] = other;
        widen(halves, x[i]);
        entries[present] = i;
        present += isnan(x[i]) ? 0 : 1;
    }
    range values = {fmin(halves[0].low, halves[1].low), fmax(halves[0].high, halves[1].high)};
    for (uint32_t i = 0, at = present; at < n; i++)
        if (isnan(x[i])) entries[at++] = sw_make_entry(SW_NONE, i);
    sort_run(x, entries, spare, present, 0, &values);
}

sw_status sw_sort_column(const double *x, uint32_t n, uint32_t *order)
{
    if (n > SW_MAX_ROWS) return SW_INVALID;
    sw_entry *entries = sw_alloc(2 * (size_t)n * sizeof *entries);
    if (!entries) return SW_NO_MEMORY;
    sw_sort(x, n, entries, entries + n);
    for (uint32_t i = 0; i < n; i++)
        order[i] = sw_position(entries[i]) | (uint32_t)(i > 0 && sw_key(entries[i]) != sw_key(entries[i - 1])) << 31;
    sw_free(entries);
    return SW_OK;
}
