/* What the C files share. None of them allocates or keeps any state: callers own all memory. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "load() must read the low byte first");

/* Each call gets its own copy of the function, in which constant arguments unroll the loops. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* The loader picks one of two copies. AVX2 halves the time. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

/* The indices from `start` to just before `stop`. */
typedef struct {
    int64_t start, stop;
} Span;

static inline int64_t least(int64_t one, int64_t other) { return one < other ? one : other; }

static inline uint64_t load(const uint8_t* bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Returns how many of `size` bytes are left without the zeros at their end. */
static inline int64_t without_last_zeros(const uint8_t* bytes, int64_t size) {
    while (size >= 16 && !(load(bytes + size - 16) | load(bytes + size - 8))) size -= 16;
    while (size && !bytes[size - 1]) size--;
    return size;
}

bool inflate_sparse(const uint8_t* stream, int64_t stream_size, uint8_t* zeros, int64_t size,
                    Span* marked);
bool png_unfilter_image(uint8_t* rows, int64_t height, int64_t stride, int64_t step);
int64_t png_read_mask(const uint8_t* stream, int64_t stream_size, uint8_t* zeros, int64_t height,
                      int64_t width, int64_t depth, Span* band);
int64_t png_list_runs(const uint8_t* rows, int64_t width, int64_t depth, const Span* band,
                      int32_t* runs, void* values);

int64_t expand_counts(const uint8_t* text, int64_t size, int64_t* counts);
int64_t count_row_runs(const int64_t* edges, int64_t count, int64_t height);
void list_row_runs(const int64_t* edges, int64_t count, int64_t height, int64_t* places,
                   int32_t* runs);

void sum_channels(const uint8_t* values, int64_t size, int64_t channels, int64_t* sums);
void shrink_to_grey(const uint8_t* pixels, int64_t height, int64_t width, int64_t channels,
                    int64_t side, uint8_t* means);
bool drop_alpha(const uint8_t* pixels, int64_t count, uint8_t* colours);

void resample_axis(const uint8_t* values, int64_t outer, int64_t size, int64_t inner, int64_t out,
                   const Span* spans, const int32_t* weights, int64_t taps, uint8_t* target);
