/* Resamples 8-bit values along one axis. The weights are whole numbers that add up to 2**22. */

#include "loops.h"

enum { WEIGHT_BITS = 22, HALF = 1 << (WEIGHT_BITS - 1), BLOCK = 256 };

typedef uint8_t Bytes __attribute__((vector_size(4)));
typedef int32_t Sums __attribute__((vector_size(16)));

static inline uint8_t rounded(int32_t sum) {
    int32_t value = (sum + HALF) >> WEIGHT_BITS;
    return (uint8_t)(value < 255 ? value : 255);
}

/* Blends neighbouring pixels of up to four channels, reading `loaded` bytes for each. */
SPECIALIZED void blend_pixels(const uint8_t* source, int64_t count, int channels, int loaded,
                              const int32_t* weights, uint8_t* target) {
    Sums sums = {0};
    for (int64_t tap = 0; tap < count; tap++) {
        Bytes pixel = {0};
        memcpy(&pixel, source + tap * channels, loaded);
        sums += __builtin_convertvector(pixel, Sums) * weights[tap];
    }
    Sums values =
        __builtin_elementwise_min((sums + HALF) >> WEIGHT_BITS, (Sums){255, 255, 255, 255});
    Bytes pixel = __builtin_convertvector(values, Bytes);
    memcpy(target, &pixel, channels);
}

SPECIALIZED void blend_rows(const uint8_t* source, int64_t count, int64_t length,
                            const int32_t* weights, uint8_t* target) {
    for (int64_t start = 0; start < length; start += BLOCK) {
        int64_t size = least(BLOCK, length - start);
        int32_t sums[BLOCK] = {0};
        for (int64_t tap = 0; tap < count; tap++) {
            const uint8_t* values = source + tap * length + start;
            for (int64_t at = 0; at < size; at++) sums[at] += values[at] * weights[tap];
        }
        for (int64_t at = 0; at < size; at++) target[start + at] = rounded(sums[at]);
    }
}

/* Turns `[outer, size, inner]` into `[outer, out, inner]`. Each new place blends the old ones in
 * its span, by the first of its `taps` weights. */
VECTORIZED
void resample_axis(const uint8_t* values, int64_t outer, int64_t size, int64_t inner, int64_t out,
                   const Span* spans, const int32_t* weights, int64_t taps, uint8_t* target) {
    for (int64_t line = 0; line < outer; line++) {
        for (int64_t place = 0; place < out; place++, target += inner) {
            const uint8_t* source = values + (line * size + spans[place].start) * inner;
            const int32_t* own = weights + place * taps;
            int64_t count = spans[place].stop - spans[place].start;
            /* Four bytes load faster than three, but the last line has no byte after it. */
            if (inner == 3 && line < outer - 1) {
                blend_pixels(source, count, 3, 4, own, target);
            } else if (inner == 1) {
                int32_t sum = 0;
#pragma clang loop vectorize(disable) unroll(disable)
                for (int64_t tap = 0; tap < count; tap++) sum += source[tap] * own[tap];
                *target = rounded(sum);
            } else if (inner == 2) {
                blend_pixels(source, count, 2, 2, own, target);
            } else if (inner == 3) {
                blend_pixels(source, count, 3, 3, own, target);
            } else if (inner == 4) {
                blend_pixels(source, count, 4, 4, own, target);
            } else {
                blend_rows(source, count, inner, own, target);
            }
        }
    }
}
