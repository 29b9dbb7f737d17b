/* Passes over the pixels of an 8-bit image, written so that the compiler can vectorize them. */

#include "loops.h"

/* Adds each channel's values to `sums`, and their squares behind those. `channels` is 1 to 4. */
VECTORIZED
void sum_channels(const uint8_t* values, int64_t size, int64_t channels, int64_t* sums) {
    int64_t* squares = sums + channels;
    /* Each lane sees just one channel, and a block's squares fit its 32 bits. */
    enum { LANES = 48, BLOCK = LANES << 16 };
    int64_t at = 0;
    while (at + LANES <= size) {
        uint32_t lane_sums[LANES] = {0}, lane_squares[LANES] = {0};
        for (int64_t stop = least(at + BLOCK, size); at + LANES <= stop; at += LANES) {
            for (int lane = 0; lane < LANES; lane++) {
                uint16_t value = values[at + lane];
                lane_sums[lane] += value;
                lane_squares[lane] += (uint16_t)(value * value);
            }
        }
        for (int lane = 0; lane < LANES; lane++) {
            sums[lane % channels] += lane_sums[lane];
            squares[lane % channels] += lane_squares[lane];
        }
    }
    for (; at < size; at++) {
        sums[at % channels] += values[at];
        squares[at % channels] += values[at] * values[at];
    }
}

/* Returns where a part starts, if `length` is cut into `parts`. */
static inline int64_t edge(int64_t part, int64_t parts, int64_t length) {
    return (2 * part * length + parts) / (2 * parts);
}

/* Pillow's weights have 22 bits. */
static inline uint8_t mean_of(int64_t sum, int64_t count) {
    int64_t weight = ((2 << 22) / count + 1) / 2;
    return (uint8_t)least((sum * weight + (1 << 21)) >> 22, 255);
}

SPECIALIZED uint32_t sum_of_greys(const uint8_t* pixels, int64_t count, int channels) {
    uint32_t sum = 0;
    for (int64_t at = 0; at < count; at++) {
        const uint8_t* pixel = pixels + channels * at;
        sum += channels == 1
                   ? pixel[0]
                   : (pixel[0] * 19595u + pixel[1] * 38470u + pixel[2] * 7471u + 0x8000) >> 16;
    }
    return sum;
}

/* Gives `[side, side]`, the mean grey of each part of an image that is at least that large and has
 * 1 or 3 channels. It rounds as Pillow's convert("L") does, and its box filter across, then down.
 */
VECTORIZED
void shrink_to_grey(const uint8_t* pixels, int64_t height, int64_t width, int64_t channels,
                    int64_t side, uint8_t* means) {
    for (int64_t part = 0; part < side * side; part++) {
        int64_t top = edge(part / side, side, height), bottom = edge(part / side + 1, side, height);
        int64_t left = edge(part % side, side, width), right = edge(part % side + 1, side, width);
        int64_t sum = 0;
        for (int64_t y = top; y < bottom; y++) {
            const uint8_t* row = pixels + channels * (y * width + left);
            sum += mean_of(channels == 1 ? sum_of_greys(row, right - left, 1)
                                         : sum_of_greys(row, right - left, 3),
                           right - left);
        }
        means[part] = mean_of(sum, bottom - top);
    }
}

/* Copies RGBA pixels as RGB, and returns whether all of them are opaque. */
bool drop_alpha(const uint8_t* restrict pixels, int64_t count, uint8_t* restrict colours) {
    uint8_t opacity = 255;
    for (int64_t at = 0; at < count; at++) {
        for (int channel = 0; channel < 3; channel++) {
            colours[3 * at + channel] = pixels[4 * at + channel];
        }
        opacity &= pixels[4 * at + 3];
    }
    return opacity == 255;
}
