/* COCO's run-length codes, which count pixels down the columns. */

#include "loops.h"

/* Writes the lengths in COCO's compressed string to `counts`, which has room for one a character.
 * Returns how many there are, -1 if the string is damaged, or -2 if a number has over 60 bits.
 *
 * Each character holds five bits of a signed number, lowest first, and a sixth that says whether
 * more follow. From the fourth on, a number is relative to the one two before it.
 */
int64_t expand_counts(const uint8_t* text, int64_t size, int64_t* counts) {
    enum { MORE_FOLLOW = 32, SIGN = 16, MOST_BITS = 60 };
    int64_t done = 0;
    uint64_t number = 0;
    int bits = 0;
    for (int64_t at = 0; at < size; at++) {
        int code = text[at] - '0';
        if (code < 0 || code > 63) return -1;
        if (bits == MOST_BITS) return -2;
        number |= (uint64_t)(code & 31) << bits;
        bits += 5;
        if (code & MORE_FOLLOW) continue;
        if (code & SIGN) number |= UINT64_MAX << bits;
        if (done > 2) number += (uint64_t)counts[done - 2];
        counts[done++] = (int64_t)number;
        number = bits = 0;
    }
    return bits ? -1 : done;
}

/* Walks through the pixels that differ from their left neighbour. Moved one column on, a mask's
 * edges are those of each pixel's left neighbour. So merged, both lists bound just those pixels. */
typedef struct {
    const int64_t* edges;
    int64_t count, height, own, moved;
} Changes;

static inline int64_t next_edge(Changes* changes) {
    int64_t moved = changes->edges[changes->moved] + changes->height;
    if (changes->own < changes->count && changes->edges[changes->own] <= moved) {
        return changes->edges[changes->own++];
    }
    changes->moved++;
    return moved;
}

/* Counts the runs along the rows of a mask that switches on or off at each of `edges`, which number
 * the pixels down the columns. Returns -1 unless those come in pairs and are in order. */
int64_t count_row_runs(const int64_t* edges, int64_t count, int64_t height) {
    if (count % 2 || height < 1 || height > INT32_MAX) return -1;
    for (int64_t at = 0; at < count; at++) {
        if (edges[at] < (at ? edges[at - 1] : 0) || edges[at] > height * INT32_MAX) return -1;
    }
    int64_t ends = 0;
    for (Changes changes = {edges, count, height, 0, 0}; changes.moved < count;) {
        int64_t start = next_edge(&changes);
        ends += next_edge(&changes) - start;
    }
    return ends / 2;
}

/* Writes the runs that were counted, as (row, start, stop). In each row the changes pair up into
 * starts and stops, so this sorts them by row. `places` is `height + 1` zeros. */
void list_row_runs(const int64_t* edges, int64_t count, int64_t height, int64_t* places,
                   int32_t* runs) {
    for (Changes changes = {edges, count, height, 0, 0}; changes.moved < count;) {
        int64_t start = next_edge(&changes), row = start % height;
        for (int64_t left = next_edge(&changes) - start; left; left--) {
            places[++row]++;
            if (row == height) row = 0;
        }
    }
    for (int64_t row = 1; row < height; row++) places[row] += places[row - 1];
    for (Changes changes = {edges, count, height, 0, 0}; changes.moved < count;) {
        int64_t start = next_edge(&changes), column = start / height, row = start % height;
        for (int64_t left = next_edge(&changes) - start; left; left--) {
            int64_t place = places[row]++;
            runs[place / 2 * 3] = (int32_t)row;
            runs[place / 2 * 3 + 1 + place % 2] = (int32_t)column;
            if (++row == height) row = 0, column++;
        }
    }
}
