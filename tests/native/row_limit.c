/* A tree holds exactly SW_MAX_ROWS members, and refuses one more. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "scorewood.h"

enum { COPIES = 250, RANKS = SW_MAX_ROWS / COPIES, PIECE = 1 << 22 };

/* Gigabytes of addresses over one small file. Every rank has the same target, so members may overwrite each other. */
static void *aliased(size_t bytes)
{
    int file = fileno(tmpfile());
    char *start = mmap(NULL, bytes + PIECE, PROT_NONE, MAP_SHARED, file, 0);
    CHECK(start != MAP_FAILED && ftruncate(file, PIECE) == 0);
    for (size_t at = 0; at < bytes; at += PIECE)
        CHECK(mmap(start + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    return start;
}

int main(void)
{
    static double y[RANKS];
    static uint32_t leaf_of[RANKS];
    static uint8_t counts[RANKS];
    sw_node root = {INFINITY, 0, 0};
    sw_span span;
    double mean;
    uint8_t ascending;
    sw_tree tree = {1, 0, &root, NULL, &span, &mean, aliased(sizeof(uint32_t) * SW_MAX_ROWS), NULL, &ascending};
    sw_targets targets = {RANKS, y, NULL};
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        y[rank] = 7;
        counts[rank] = COPIES;
    }
    CHECK(sw_fill(&tree, &targets, leaf_of, counts) == SW_OK && span.weight == SW_MAX_ROWS && mean == 7);
    counts[0]++;
    CHECK(sw_fill(&tree, &targets, leaf_of, counts) == SW_INVALID);
    printf("ok: %.0f members\n", (double)SW_MAX_ROWS);
    return 0;
}
