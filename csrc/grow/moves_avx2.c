/* Dealing a list in AVX2, four entries at a time. sw_deal_from is the readable twin. */
#include "moves.h"

#ifdef SW_AVX2
#include <immintrin.h>

enum { AHEAD = 256 }; /* entries: a list too long for the cache is asked for this far ahead */

SW_TARGET SW_INLINE __m256i load(const void *from) { return _mm256_loadu_si256(from); }

/* to_front[m] moves to the front, in order, those of four entries whose bit is set in m. */
#define PICK(a, b, c, d) {2 * a, 2 * a + 1, 2 * b, 2 * b + 1, 2 * c, 2 * c + 1, 2 * d, 2 * d + 1}
static const int32_t to_front[16][8] = {PICK(0, 1, 2, 3), PICK(0, 1, 2, 3), PICK(1, 0, 2, 3), PICK(0, 1, 2, 3),
                                        PICK(2, 0, 1, 3), PICK(0, 2, 1, 3), PICK(1, 2, 0, 3), PICK(0, 1, 2, 3),
                                        PICK(3, 0, 1, 2), PICK(0, 3, 1, 2), PICK(1, 3, 0, 2), PICK(0, 1, 3, 2),
                                        PICK(2, 3, 0, 1), PICK(0, 2, 3, 1), PICK(1, 2, 3, 0), PICK(0, 1, 2, 3)};

/* The moves of four entries, each in both halves of its entry's lane. */
SW_TARGET SW_INLINE __m256i gather_moves(const sw_entry *four, const uint32_t *moves)
{
    __m256i each[4];
    for (size_t i = 0; i < 4; i++) each[i] = _mm256_set1_epi32((int)moves[sw_position(four[i])]);
    return _mm256_blend_epi32(_mm256_blend_epi32(each[0], each[1], 0x0c), _mm256_blend_epi32(each[2], each[3], 0xc0),
                              0xf0);
}

/* Deals `groups` times four entries. All are read before any is written, as a read may wait on a write's address. */
SW_TARGET SW_INLINE size_t deal_groups(sw_entry *list, size_t first, size_t groups, const uint32_t *moves,
                                       sw_entry *spare, size_t right)
{
    __m256i moved[4];
    size_t sides[4];
    for (size_t g = 0; g < groups; g++) {
        __m256i move = gather_moves(list + first + 4 * g, moves);
        moved[g] =
            _mm256_xor_si256(load(list + first + 4 * g), _mm256_and_si256(move, _mm256_set1_epi64x(SW_ROW_MASK)));
        sides[g] = (unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(move));
    }
    for (size_t g = 0; g < groups; g++) {
        _mm256_storeu_si256((void *)(list + first + 4 * g - right),
                            _mm256_permutevar8x32_epi32(moved[g], load(to_front[15 ^ sides[g]])));
        _mm256_storeu_si256((void *)(spare + right), _mm256_permutevar8x32_epi32(moved[g], load(to_front[sides[g]])));
        right += (size_t)__builtin_popcountll(sides[g]);
    }
    return right;
}

SW_TARGET size_t sw_deal_entries_avx2(sw_entry *list, size_t n, const uint32_t *moves, sw_entry *spare)
{
    size_t i = 0, right = 0;
    for (; i + 16 <= n; i += 16) {
        if (i + AHEAD + 8 < n) {
            SW_PREFETCH(list + i + AHEAD);
            SW_PREFETCH(list + i + AHEAD + 8);
            SW_PREFETCH(spare + right + 64);
        }
        right = deal_groups(list, i, 4, moves, spare, right);
    }
    for (; i + 4 <= n; i += 4) right = deal_groups(list, i, 1, moves, spare, right);
    return sw_deal_from(list, i, n, moves, spare, right);
}

#endif
