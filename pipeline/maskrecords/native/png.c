/* Undoes PNG's filters, and finds the runs in a mask's rows.
 *
 * A row is `stride` bytes: its filter, then its pixels. `step` is the bytes of a pixel, at least 1.
 */

#include "loops.h"

enum { NONE, SUB, UP, AVERAGE, PAETH };
enum { LARGEST_STEP = 8 };

/* Returns the neighbour nearest to left + up - corner. Comparing with where the nearest changes
 * needs no branch, unlike comparing the three distances. */
static inline int paeth(int left, int up, int corner) {
    int low = left < up ? left : up, high = left < up ? up : left;
    int turn = 3 * corner - up - left;
    int lower = high <= turn ? low : corner;
    return turn <= low ? high : lower;
}

/* `above` may be NULL for SUB. */
SPECIALIZED void add_predictions(uint8_t* restrict row, const uint8_t* restrict above, int64_t size,
                                 int filter, int step) {
    int left[LARGEST_STEP] = {0}, corner[LARGEST_STEP] = {0};
    for (int64_t at = 0; at < size; at += step) {
        for (int byte = 0; byte < step; byte++) {
            int up = above ? above[at + byte] : 0;
            int predicted = filter == SUB       ? left[byte]
                            : filter == AVERAGE ? (left[byte] + up) / 2
                                                : paeth(left[byte], up, corner[byte]);
            left[byte] = row[at + byte] = (uint8_t)(row[at + byte] + predicted);
            corner[byte] = up;
        }
    }
}

/* `above` is NULL for a row of zeros. */
SPECIALIZED void unfilter_by(uint8_t* restrict row, const uint8_t* restrict above, int64_t size,
                             int filter, int step) {
    if (filter == UP && above) {
        for (int64_t at = 0; at < size; at++) row[at] += above[at];
    } else if (filter == SUB || (filter == PAETH && !above)) {
        add_predictions(row, NULL, size, SUB, step);
    } else if (filter == PAETH) {
        add_predictions(row, above, size, PAETH, step);
    } else if (filter == AVERAGE) {
        add_predictions(row, above, size, AVERAGE, step);
    }
}

static bool unfilter(uint8_t* row, const uint8_t* above, int64_t size, int filter, int64_t step) {
    switch (step) {
        case 1: unfilter_by(row, above, size, filter, 1); break;
        case 2: unfilter_by(row, above, size, filter, 2); break;
        case 3: unfilter_by(row, above, size, filter, 3); break;
        case 4: unfilter_by(row, above, size, filter, 4); break;
        case 6: unfilter_by(row, above, size, filter, 6); break;
        case 8: unfilter_by(row, above, size, filter, 8); break;
        default: return false;
    }
    return filter <= PAETH;
}

/* Leaves the pixels at the start of `rows`, without the filters between them. */
bool png_unfilter_image(uint8_t* rows, int64_t height, int64_t stride, int64_t step) {
    int64_t size = stride - 1;
    for (int64_t y = 0; y < height; y++) {
        int filter = rows[y * stride];
        uint8_t* row = memmove(rows + y * size, rows + y * stride + 1, size);
        if (!unfilter(row, y ? row - size : NULL, size, filter, step)) return false;
    }
    return true;
}

static inline int64_t stride_of(int64_t width, int64_t depth) {
    return 1 + (width * depth + 7) / 8;
}

SPECIALIZED int value_at(const uint8_t* row, int64_t x, int depth) {
    if (depth == 16) return row[2 * x] << 8 | row[2 * x + 1];
    int64_t bit = x * depth;
    return row[bit >> 3] >> (8 - depth - (bit & 7)) & ((1 << depth) - 1);
}

/* Returns where the stretch of `value` that starts at `x` ends. */
SPECIALIZED int64_t end_of_stretch(const uint8_t* row, int64_t x, int64_t width, int value,
                                   int depth) {
    uint64_t as_stored = depth == 16 ? __builtin_bswap16((uint16_t)value) : (uint64_t)value;
    uint64_t repeated = UINT64_MAX / ((1u << depth) - 1) * as_stored;
    while (x < width && x * depth % 8 && value_at(row, x, depth) == value) x++;
    if (x * depth % 8 == 0) {
        while (x + 64 / depth <= width && load(row + x * depth / 8) == repeated) x += 64 / depth;
    }
    while (x < width && value_at(row, x, depth) == value) x++;
    return x;
}

SPECIALIZED int64_t list_runs(const uint8_t* rows, int64_t width, int depth, Span band,
                              int32_t* runs, void* values) {
    int64_t count = 0;
    for (int64_t y = band.start; y < band.stop; y++) {
        const uint8_t* row = rows + y * stride_of(width, depth) + 1;
        for (int64_t start = 0, stop; start < width; start = stop) {
            int value = value_at(row, start, depth);
            stop = end_of_stretch(row, start, width, value, depth);
            if (value && runs) {
                runs[3 * count] = (int32_t)y;
                runs[3 * count + 1] = (int32_t)start;
                runs[3 * count + 2] = (int32_t)stop;
                if (depth == 16)
                    ((uint16_t*)values)[count] = (uint16_t)value;
                else
                    ((uint8_t*)values)[count] = (uint8_t)value;
            }
            count += value != 0;
        }
    }
    return count;
}

/* Counts the stretches of equal, non-zero values in a band of unfiltered rows. Unless `runs` is
 * NULL, it also writes each one's (row, start, stop), and its value in one byte or two. */
int64_t png_list_runs(const uint8_t* rows, int64_t width, int64_t depth, const Span* band,
                      int32_t* runs, void* values) {
    switch (depth) {
        case 1: return list_runs(rows, width, 1, *band, runs, values);
        case 2: return list_runs(rows, width, 2, *band, runs, values);
        case 4: return list_runs(rows, width, 4, *band, runs, values);
        case 8: return list_runs(rows, width, 8, *band, runs, values);
        case 16: return list_runs(rows, width, 16, *band, runs, values);
        default: return -1;
    }
}

/* Decodes the pixel data of a PNG with one channel into `height * stride` zeros, and sets `band` to
 * the rows that hold its non-zero pixels. Returns the number of runs, or -1 for any fault.
 *
 * A row of zeros stays one, unless its filter looks at a row above that is not. The rows outside of
 * what inflating has marked have the filter NONE too, so they need no look at all.
 */
int64_t png_read_mask(const uint8_t* stream, int64_t stream_size, uint8_t* zeros, int64_t height,
                      int64_t width, int64_t depth, Span* band) {
    int64_t stride = stride_of(width, depth), size = stride - 1;
    Span marked;
    if (!inflate_sparse(stream, stream_size, zeros, height * stride, &marked)) return -1;

    *band = (Span){0, 0};
    const uint8_t* above = NULL;
    for (int64_t y = marked.start / stride; y * stride < marked.stop; y++) {
        int filter = zeros[y * stride];
        uint8_t* row = zeros + y * stride + 1;
        if (filter > PAETH) return -1;
        if ((above && filter >= UP) || without_last_zeros(row, size)) {
            unfilter(row, above, size, filter, depth == 16 ? 2 : 1);
            above = without_last_zeros(row, size) ? row : NULL;
        } else {
            above = NULL;
        }
        if (above) *band = (Span){band->stop ? band->start : y, y + 1};
    }
    return png_list_runs(zeros, width, depth, band, NULL, NULL);
}
