/* Reading the rows of one mixture, one at a time. */
#ifndef SW_MIXER_H
#define SW_MIXER_H

#include "bisect.h"

typedef struct {
    const sw_mixture *mixture;
    const float *tallies;
    sw_mixing mixing;
    int is_lone; /* whether there is one row only, for which `mass` is not cleared beforehand */
    sw_row_mixture row;
    double *mass, *buckets;
    uint64_t *touched, *touched_words;
    size_t n_top;
    uint32_t *cuts, *ranks;
    void *zeroed, *plain;
} sw_mixer;

/* Returns 0 if memory ran out. Close the mixer in any case. */
int sw_open_mixer(sw_mixer *mixer, const sw_mixture *mixture, const float *tallies, sw_mixing mixing, size_t n_rows);
void sw_close_mixer(sw_mixer *mixer);

/* Takes up the row that has these leaves. The `next` row's are only asked of memory. */
void sw_read_row(sw_mixer *mixer, const uint32_t *leaves, const uint32_t *next);

/* Of that row, which must have a leaf: its quantiles at ascending levels; and its atoms, whose number is returned. */
void sw_row_quantiles(sw_mixer *mixer, const double *levels, size_t n_levels, double *out);
size_t sw_row_atoms(sw_mixer *mixer, double *values, double *cumulative);

/* Discrete features give many rows the same leaves. A memo starts as so many zeros, and holds rows, plus one. */
enum { SW_MEMO_SLOTS = 4096 };

/* An earlier row with the same leaves as row i, or i itself. */
SW_INLINE size_t sw_recall(const uint32_t *leaves, size_t n_trees, size_t i, size_t *memo)
{
    const uint32_t *own = leaves + i * n_trees;
    uint64_t hash = 0;
    for (size_t t = 0; t < n_trees; t++) hash = hash * 1000003 + own[t];
    size_t *slot = memo + sw_word(hash, 0) % SW_MEMO_SLOTS, earlier = *slot;
    *slot = i + 1;
    return earlier && !memcmp(own, leaves + (earlier - 1) * n_trees, n_trees * sizeof *own) ? earlier - 1 : i;
}

#endif
