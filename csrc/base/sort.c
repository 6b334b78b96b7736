/* A stable sort of doubles: two radix passes on a short key, then the same again inside each run of equal keys.
 *
 * The first key spreads the values linearly, which separates most real columns at once. Later keys are the
 * leading bits in which the values differ, so that no input goes more than five runs deep.
 */
#include "sort.h"

enum { INSERTION_LIMIT = 16, NARROW_LIMIT = 2048, NARROW_DIGIT = 7, WIDE_DIGIT = 11 };

/* An integer that orders as x does, with both zeros equal. */
static uint64_t ordered_bits(double x)
{
    uint64_t bits;
    x += 0.0;
    memcpy(&bits, &x, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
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

static void radix_sort(sw_entry *entries, sw_entry *spare, uint32_t n, uint32_t digit)
{
    uint32_t low[1 << WIDE_DIGIT], high[1 << WIDE_DIGIT], mask = (1u << digit) - 1, low_sum = 0, high_sum = 0;
    memset(low, 0, sizeof *low << digit);
    memset(high, 0, sizeof *high << digit);
    for (uint32_t i = 0; i < n; i++) {
        low[sw_key(entries[i]) & mask]++;
        high[sw_key(entries[i]) >> digit]++;
    }
    for (uint32_t d = 0; d <= mask; d++) {
        low[d] = low_sum += low[d];
        high[d] = high_sum += high[d];
    }
    for (uint32_t i = n; i--;) spare[--low[sw_key(entries[i]) & mask]] = entries[i];
    for (uint32_t i = n; i--;) entries[--high[sw_key(spare[i]) >> digit]] = spare[i];
}

/* Sorts a run, and gives each value the key first_key + (the number of smaller values in the run). */
static void sort_run(const double *x, sw_entry *entries, sw_entry *spare, uint32_t n, uint32_t first_key, int linear)
{
    if (n <= INSERTION_LIMIT) {
        insertion_sort(x, entries, n, first_key);
        return;
    }
    double low = INFINITY, high = -INFINITY;
    for (uint32_t i = 0; i < n; i++) {
        double value = x[sw_position(entries[i])];
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    if (low == high) {
        for (uint32_t i = 0; i < n; i++) entries[i] = sw_make_entry(first_key, sw_position(entries[i]));
        return;
    }
    uint32_t digit = n <= NARROW_LIMIT ? NARROW_DIGIT : WIDE_DIGIT;
    double scale = ((1u << 2 * digit) - 1) / (high - low);
    uint64_t base = ordered_bits(low);
    uint32_t shift = sw_max(sw_highest_bit(ordered_bits(high) - base) + 1, 2 * digit) - 2 * digit;
    linear = linear && scale > 0 && scale < INFINITY;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t position = sw_position(entries[i]);
        double value = x[position];
        uint32_t key = linear ? (uint32_t)((value - low) * scale) : (uint32_t)((ordered_bits(value) - base) >> shift);
        entries[i] = sw_make_entry(key, position);
    }
    radix_sort(entries, spare, n, digit);
    /* Most runs hold one value, however often, and pass without a branch on their length. */
    for (uint32_t i = 0, start = 0, last = SW_NONE; i < n; i++) {
        uint32_t key = sw_key(entries[i]), position = sw_position(entries[i]);
        start = key == last ? start : i;
        last = key;
        if (x[position] == x[sw_position(entries[start])]) {
            entries[i] = sw_make_entry(first_key + start, position);
            continue;
        }
        while (i + 1 < n && sw_key(entries[i + 1]) == key) i++;
        sort_run(x, entries + start, spare, i + 1 - start, first_key + start, 0);
    }
}

void sw_sort(const double *x, uint32_t n, sw_entry *entries, sw_entry *spare)
{
    uint32_t present = 0;
    for (uint32_t i = 0; i < n; i++) {
        entries[present] = i;
        present += isnan(x[i]) ? 0 : 1;
    }
    for (uint32_t i = 0, at = present; at < n; i++)
        if (isnan(x[i])) entries[at++] = sw_make_entry(SW_NONE, i);
    sort_run(x, entries, spare, present, 0, 1);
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
