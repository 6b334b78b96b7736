/* The binary Fenwick tree. Counting from 1, cell i holds the sum of the (i & -i) values that end at i:
 *
 *     cell 8   [1 2 3 4 5 6 7 8]
 *     cell 4   [1 2 3 4]
 *     2 and 6  [1 2]   [5 6]
 *     odd      [1] [3] [5] [7]
 */
#include "common.h"

void sw_fenwick_add(double *tree, size_t size, size_t index, double value)
{
    for (; index < size; index |= index + 1) tree[index] += value;
}

double sw_fenwick_prefix(const double *tree, size_t stop)
{
    double sum = 0;
    for (; stop; stop &= stop - 1) sum += tree[stop - 1];
    return sum;
}
