/* The min-max heap. A value on an even level is the least of its subtree; on an odd level, the greatest.
 *
 *     min            1
 *     max        9       7
 *     min      2   4   3   5
 *
 * Multiplying by `sign` (+1 on min levels, -1 on max levels) lets one routine serve both.
 */
#include "common.h"

static double level_sign(size_t index) { return sw_highest_bit(index + 1) % 2 ? -1.0 : 1.0; }

static void swap(double *heap, size_t a, size_t b)
{
    double held = heap[a];
    heap[a] = heap[b];
    heap[b] = held;
}

void sw_heap_push(double *heap, size_t size, double value)
{
    size_t at = size;
    double sign = level_sign(at);
    heap[at] = value;
    if (at > 0 && sign * value > sign * heap[(at - 1) / 2]) {
        swap(heap, at, (at - 1) / 2);
        at = (at - 1) / 2;
        sign = -sign;
    }
    for (; at > 2 && sign * value < sign * heap[(at - 3) / 4]; at = (at - 3) / 4) swap(heap, at, (at - 3) / 4);
}

/* Removes heap[at]: the last value takes its place and sinks among the children and grandchildren. */
static double remove_at(double *heap, size_t size, size_t at)
{
    double removed = heap[at], sign = level_sign(at);
    heap[at] = heap[--size];
    for (;;) {
        size_t best = at;
        for (size_t k = 0; k < 6; k++) {
            size_t below = k < 2 ? 2 * at + 1 + k : 4 * at + 1 + k;
            if (below < size && sign * heap[below] < sign * heap[best]) best = below;
        }
        swap(heap, at, best);
        if (best <= 2 * at + 2) return removed;
        if (sign * heap[best] > sign * heap[(best - 1) / 2]) swap(heap, best, (best - 1) / 2);
        at = best;
    }
}

static size_t max_index(const double *heap, size_t size) { return size <= 2 ? size - 1 : heap[2] > heap[1] ? 2 : 1; }

double sw_heap_max(const double *heap, size_t size) { return heap[max_index(heap, size)]; }
double sw_heap_pop_min(double *heap, size_t size) { return remove_at(heap, size, 0); }
double sw_heap_pop_max(double *heap, size_t size) { return remove_at(heap, size, max_index(heap, size)); }
