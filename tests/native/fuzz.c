/* Holds the C code to zlib and to plain loops, on libFuzzer's inputs. Every buffer has its exact
 * size, so the address sanitizer sees any access past it. An input's first byte chooses the check,
 * and the next three are that check's settings. */

#include <assert.h>
#include <stdlib.h>
#include <zlib.h>

#include "loops.h"

enum { MOST_BYTES = 1 << 17 };

static uint8_t* copy_of(const uint8_t* data, size_t size) {
    return memcpy(malloc(size), data, size);
}

/* Random changes seldom leave the checksum right, so half of the inputs are given the right one. */
static void check_inflating(const uint8_t* settings, const uint8_t* data, size_t size) {
    static uint8_t expected[MOST_BYTES];
    uint8_t* stream = copy_of(data, size);
    if (settings[0] % 2 && size > 6) {
        z_stream raw = {.next_in = stream + 2,
                        .avail_in = size - 6,
                        .next_out = expected,
                        .avail_out = MOST_BYTES};
        inflateInit2(&raw, -15);
        inflate(&raw, Z_FINISH);
        uint32_t checksum = __builtin_bswap32(adler32(1, expected, raw.total_out));
        size = 2 + raw.total_in + 4;
        stream = realloc(stream, size);
        memcpy(stream + size - 4, &checksum, 4);
        inflateEnd(&raw);
    }
    uLong length = MOST_BYTES, used = size;
    bool is_valid = uncompress2(expected, &length, stream, &used) == Z_OK && used == size;
    int64_t room = llabs((int64_t)length + (int8_t)settings[1]);
    uint8_t* zeros = calloc(room, 1);
    Span marked;
    if (inflate_sparse(stream, size, zeros, room, &marked)) {
        assert(is_valid && room == (int64_t)length && !memcmp(zeros, expected, length));
        for (int64_t at = 0; at < room; at++) {
            assert(!zeros[at] || (marked.start <= at && at < marked.stop));
        }
    } else {
        /* zlib takes a match from beyond the window that the header states, and we do not. */
        assert(!is_valid || room != (int64_t)length || stream[0] >> 4 < 7 || length == MOST_BYTES);
    }
    free(zeros);
    free(stream);
}

static bool unfilter_plainly(uint8_t* rows, int height, int stride, int step) {
    for (int y = 0; y < height; y++) {
        uint8_t* row = rows + y * stride;
        if (row[0] > 4) return false;
        for (int x = 1; x < stride; x++) {
            int left = x > step ? row[x - step] : 0, up = y ? row[x - stride] : 0;
            int corner = y && x > step ? row[x - stride - step] : 0;
            int guess = left + up - corner, nearest = left;
            if (abs(guess - up) < abs(guess - nearest)) nearest = up;
            if (abs(guess - corner) < abs(guess - nearest)) nearest = corner;
            row[x] += (int[]){0, left, up, (left + up) / 2, nearest}[row[0]];
        }
    }
    return true;
}

static void check_image(const uint8_t* settings, const uint8_t* data, size_t size) {
    int step = (int[]){1, 2, 3, 4, 6, 8}[settings[0] % 6];
    int stride = 1 + step * (1 + settings[1]), height = size / stride;
    uint8_t *own = copy_of(data, height * stride), *plain = copy_of(data, height * stride);
    bool is_valid = unfilter_plainly(plain, height, stride, step);
    assert(png_unfilter_image(own, height, stride, step) == is_valid);
    for (int y = 0; is_valid && y < height; y++) {
        assert(!memcmp(own + y * (stride - 1), plain + y * stride + 1, stride - 1));
    }
    free(own);
    free(plain);
}

static int value_of(const uint8_t* row, int x, int depth) {
    int value = 0;
    for (int bit = x * depth; bit < (x + 1) * depth; bit++) {
        value = value << 1 | (row[1 + bit / 8] >> (7 - bit % 8) & 1);
    }
    return value;
}

static void check_mask(const uint8_t* settings, const uint8_t* data, size_t size) {
    int depth = 1 << settings[0] % 5, width = 1 + settings[1];
    int stride = 1 + (width * depth + 7) / 8, height = size / stride;
    uint8_t *plain = copy_of(data, height * stride), *zeros = calloc(height, stride);
    uLong length = compressBound(size);
    uint8_t* stream = malloc(length);
    compress2(stream, &length, plain, height * stride, settings[2] % 10);
    Span band;
    int64_t count = png_read_mask(stream, length, zeros, height, width, depth, &band);
    assert((count >= 0) == unfilter_plainly(plain, height, stride, depth == 16 ? 2 : 1));
    if (count >= 0) {
        int32_t *runs = malloc(count * 3 * sizeof *runs), *run = runs;
        uint8_t* values = malloc(count * (depth == 16 ? 2 : 1));
        assert(png_list_runs(zeros, width, depth, &band, runs, values) == count);
        for (int y = 0; y < height; y++) {
            for (int start = 0, stop; start < width; start = stop) {
                int value = value_of(plain + y * stride, start, depth);
                for (stop = start;
                     stop < width && value_of(plain + y * stride, stop, depth) == value;)
                    stop++;
                if (!value) continue;
                int64_t index = (run - runs) / 3;
                assert(run[0] == y && run[1] == start && run[2] == stop);
                assert(value == (depth == 16 ? ((uint16_t*)values)[index] : values[index]));
                run += 3;
            }
        }
        assert(run == runs + 3 * count);
        free(runs);
        free(values);
    }
    free(stream);
    free(plain);
    free(zeros);
}

static void check_run_lengths(const uint8_t* settings, const uint8_t* data, size_t size) {
    int64_t *edges = malloc(size * sizeof *edges), height = settings[0];
    int64_t count = expand_counts(data, size, edges), area = 0;
    for (int64_t at = 1; at < count; at++) edges[at] = (uint64_t)edges[at] + edges[at - 1];
    int64_t found = count < 0 ? -1 : count_row_runs(edges, count, height);
    if (found >= 0) {
        int32_t* runs = malloc(found * 3 * sizeof *runs);
        int64_t* places = calloc(height + 1, sizeof *places);
        list_row_runs(edges, count, height, places, runs);
        for (int32_t* run = runs; run < runs + 3 * found; run += 3) {
            assert(0 <= run[0] && run[0] < height && 0 <= run[1] && run[1] < run[2]);
            area += run[2] - run[1];
        }
        for (int64_t at = 0; at < count; at += 2) area -= edges[at + 1] - edges[at];
        assert(!area);
        free(runs);
        free(places);
    }
    free(edges);
}

static void check_pixels(const uint8_t* settings, const uint8_t* data, size_t size) {
    int channels = 1 + settings[0] % 4, width = 8 + settings[1], height = size / channels / width;
    int count = height * width;
    uint8_t *pixels = copy_of(data, count * channels), *colours = malloc(3 * count), means[64];
    int64_t* sums = calloc(2 * channels, sizeof *sums);
    sum_channels(pixels, count * channels, channels, sums);
    for (int at = 0; at < count * channels; at++) {
        sums[at % channels] -= pixels[at];
        sums[channels + at % channels] -= pixels[at] * pixels[at];
    }
    for (int at = 0; at < 2 * channels; at++) assert(!sums[at]);
    if (channels == 4) drop_alpha(pixels, count, colours);
    if (channels % 2 && height >= 8) shrink_to_grey(pixels, height, width, channels, 8, means);
    free(sums);
    free(pixels);
    free(colours);
}

static void check_resampling(const uint8_t* settings, const uint8_t* data, size_t size) {
    int inner = 1 + settings[0] * settings[0] / 200, length = 2 + settings[1] % 8;
    int outer = size / inner / length, out = length - 1;
    uint8_t *values = copy_of(data, outer * length * inner), *means = malloc(outer * out * inner);
    Span spans[8];
    int32_t weights[2 * 8];
    for (int place = 0; place < out; place++) {
        spans[place] = (Span){place, place + 2};
        weights[2 * place] = weights[2 * place + 1] = 1 << 21;
    }
    resample_axis(values, outer, length, inner, out, spans, weights, 2, means);
    for (int at = 0; at < outer * out * inner; at++) {
        const uint8_t* first = values + at + at / (out * inner) * inner;
        assert(means[at] == (first[0] + first[inner] + 1) / 2);
    }
    free(values);
    free(means);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    void (*checks[])(const uint8_t*, const uint8_t*, size_t) = {check_inflating, check_mask,
                                                                check_image,     check_run_lengths,
                                                                check_pixels,    check_resampling};
    if (size >= 4) checks[data[0] % 6](data + 1, data + 4, size - 4);
    return 0;
}
