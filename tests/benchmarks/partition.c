/* Prints the nanoseconds per row and feature of partitioning alone, which every level of a presorted tree must do. */
#include <stdio.h>
#include <time.h>

#include "grow/moves.h"
#include "scan/kernels.h"

enum { ROWS = 4096, FEATURES = 20, PASSES = 2000 };

int main(void)
{
    static sw_entry lists[FEATURES][ROWS], spare[ROWS + SW_PAD];
    static uint32_t moves[ROWS];
    const int has_vectors = sw_has_vector_code();
    for (uint32_t i = 0; i < ROWS; i++) {
        moves[i] = sw_make_move(i, sw_below(0, i, ROWS), sw_below(~0u, i, 2));
        for (uint32_t f = 0; f < FEATURES; f++) lists[f][i] = sw_make_entry(i, sw_below(f + 1, i, ROWS));
    }
    clock_t start = clock();
    for (int pass = 0; pass < PASSES; pass++) {
        moves[sw_below(0, (uint64_t)pass, ROWS)] ^= sw_make_move(0, 0, 1);
        for (int f = 0; f < FEATURES; f++) {
            size_t right = sw_deal_entries(lists[f], ROWS, moves, spare, has_vectors);
            memcpy(lists[f] + ROWS - right, spare, right * sizeof *spare);
        }
    }
    printf("%f\n", 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / PASSES / FEATURES / ROWS);
    return 0;
}
