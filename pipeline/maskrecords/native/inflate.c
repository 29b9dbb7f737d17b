/* Inflates a zlib stream (RFC 1950 and 1951) that is mostly zeros, without writing the zeros.
 *
 * The output starts out as zeros, and we track where its last non-zero byte lies. A match whose
 * source starts after that byte would copy only zeros, so it just moves the position on. Nearly
 * every match in a mask is of that kind.
 */

#include "loops.h"

enum {
    LONGEST_CODE = 15,
    TABLE_BITS = 9,
    END_OF_BLOCK = 256,
    LITERALS = 286,
    DISTANCES = 30,
    FIXED_LITERALS = 288, /* The fixed codes each have two symbols that must not be used. */
    FIXED_DISTANCES = 32,
    NO_SYMBOL = 511,
    ADLER_PRIME = 65521,
};

/* Reading past the end gives zeros, and callers check `is_past_end` before they trust them. */
typedef struct {
    const uint8_t* data;
    int64_t size;
    int64_t bit;
} Input;

typedef struct {
    uint8_t* data;
    int64_t size;
    int64_t position;
    int64_t window;
    Span marked; /* It holds every non-zero byte so far. */
} Output;

typedef struct {
    uint16_t table[1 << TABLE_BITS]; /* By the next bits: symbol << 4 | length, or 0 if longer. */
    uint16_t counts[LONGEST_CODE + 1];
    uint16_t symbols[FIXED_LITERALS]; /* In the order of their codes. */
} Huffman;

static inline bool is_past_end(const Input* input) { return input->bit > 8 * input->size; }

/* Returns at least the next 57 bits. */
static inline uint64_t peek(const Input* input) {
    int64_t at = input->bit >> 3;
    uint64_t word = 0;
    if (at + 8 <= input->size) {
        word = load(input->data + at);
    } else {
        for (int64_t last = input->size - 1; last >= at; last--)
            word = word << 8 | input->data[last];
    }
    return word >> (input->bit & 7);
}

/* Takes `count` of the `bits` that were peeked. */
static inline int consume(Input* input, uint64_t* bits, int count) {
    int value = (int)(*bits & ((1u << count) - 1));
    *bits >>= count;
    input->bit += count;
    return value;
}

static int take(Input* input, int count) {
    uint64_t bits = peek(input);
    return consume(input, &bits, count);
}

static void skip_to_byte(Input* input) { input->bit = (input->bit + 7) & ~(int64_t)7; }

/* Fails unless the codes use up all patterns of bits. As in zlib, one code of one bit, or none,
 * may stand alone. */
static bool make_huffman(Huffman* code, const uint8_t* lengths, int count) {
    memset(code->counts, 0, sizeof code->counts);
    for (int symbol = 0; symbol < count; symbol++) {
        if (lengths[symbol]) code->counts[lengths[symbol]]++;
    }
    int places[LONGEST_CODE + 1], used = 0, patterns_left = 1;
    for (int length = 1; length <= LONGEST_CODE; length++) {
        places[length] = used;
        used += code->counts[length];
        patterns_left = 2 * patterns_left - code->counts[length];
        if (patterns_left < 0) return false;
    }
    if (patterns_left && used != code->counts[1]) return false;
    for (int symbol = 0; symbol < count; symbol++) {
        if (lengths[symbol]) code->symbols[places[lengths[symbol]]++] = (uint16_t)symbol;
    }

    /* The table doubles with each length, since a code's entry does not depend on later bits. */
    code->table[0] = 0;
    const uint16_t* symbol = code->symbols;
    for (int length = 1, pattern = 0; length <= TABLE_BITS; length++, pattern <<= 1) {
        int half = 1 << (length - 1);
        memcpy(code->table + half, code->table, half * sizeof *code->table);
        for (int left = code->counts[length]; left; left--, pattern++) {
            int first_bit_lowest = __builtin_bitreverse16((uint16_t)pattern) >> (16 - length);
            code->table[first_bit_lowest] = (uint16_t)(*symbol++ << 4 | length);
        }
    }
    return true;
}

/* Finds a table's entry bit by bit. The codes of one length are consecutive numbers. */
static int search(const Huffman* code, uint64_t bits) {
    int rank = 0, place = 0;
    for (int length = 1; length <= LONGEST_CODE; length++, bits >>= 1) {
        rank = rank << 1 | (int)(bits & 1);
        if (rank < code->counts[length]) return code->symbols[place + rank] << 4 | length;
        rank -= code->counts[length];
        place += code->counts[length];
    }
    return NO_SYMBOL << 4;
}

static inline int decode(Input* input, uint64_t* bits, const Huffman* code) {
    int entry = code->table[*bits & ((1 << TABLE_BITS) - 1)];
    if (!entry) entry = search(code, *bits);
    consume(input, bits, entry & 15);
    return entry >> 4;
}

static bool make_fixed_codes(Huffman* literals, Huffman* distances) {
    uint8_t lengths[FIXED_LITERALS + FIXED_DISTANCES];
    memset(lengths, 8, FIXED_LITERALS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + FIXED_LITERALS, 5, FIXED_DISTANCES);
    return make_huffman(literals, lengths, FIXED_LITERALS) &&
           make_huffman(distances, lengths + FIXED_LITERALS, FIXED_DISTANCES);
}

static bool read_codes(Input* input, Huffman* literals, Huffman* distances) {
    static const uint8_t ORDER[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                    11, 4,  12, 3, 13, 2, 14, 1, 15};
    int literal_count = 257 + take(input, 5);
    int distance_count = 1 + take(input, 5);
    int listed = 4 + take(input, 4);
    if (literal_count > LITERALS || distance_count > DISTANCES) return false;

    uint8_t own_lengths[sizeof ORDER] = {0};
    for (int index = 0; index < listed; index++)
        own_lengths[ORDER[index]] = (uint8_t)take(input, 3);
    Huffman own;
    if (!make_huffman(&own, own_lengths, sizeof ORDER)) return false;

    uint8_t lengths[LITERALS + DISTANCES];
    for (int done = 0, total = literal_count + distance_count; done < total;) {
        uint64_t bits = peek(input);
        int symbol = decode(input, &bits, &own), length = 0, times;
        if (symbol < 16) {
            length = symbol;
            times = 1;
        } else if (symbol == 16 && done) {
            length = lengths[done - 1];
            times = 3 + consume(input, &bits, 2);
        } else if (symbol == 17) {
            times = 3 + consume(input, &bits, 3);
        } else if (symbol == 18) {
            times = 11 + consume(input, &bits, 7);
        } else {
            return false;
        }
        if (times > total - done) return false;
        while (times--) lengths[done++] = (uint8_t)length;
    }
    return lengths[END_OF_BLOCK] && make_huffman(literals, lengths, literal_count) &&
           make_huffman(distances, lengths + literal_count, distance_count);
}

/* Moves past `count` bytes that were just written. */
static inline void advance(Output* output, int64_t count) {
    int64_t kept = without_last_zeros(output->data + output->position, count);
    if (kept) {
        if (!output->marked.stop) output->marked.start = output->position;
        output->marked.stop = output->position + kept;
    }
    output->position += count;
}

/* A match may overlap its own source, and then repeats it. */
static void copy_match(uint8_t* target, int64_t distance, int64_t length) {
    if (distance == 1) {
        memset(target, target[-1], length);
        return;
    }
    const uint8_t* source = target - distance;
    for (int64_t done = 0, piece; done < length; done += piece) {
        piece = least(distance + done, length - done);
        memcpy(target + done, source, piece);
    }
}

static inline int length_of(int symbol, Input* input, uint64_t* bits) {
    int rank = symbol - END_OF_BLOCK - 1;
    if (symbol == LITERALS - 1) return 258;
    if (rank < 8) return 3 + rank;
    int extra = rank / 4 - 1;
    return 3 + ((4 + rank % 4) << extra) + consume(input, bits, extra);
}

static inline int distance_of(int symbol, Input* input, uint64_t* bits) {
    if (symbol < 4) return 1 + symbol;
    int extra = symbol / 2 - 1;
    return 1 + ((2 + symbol % 2) << extra) + consume(input, bits, extra);
}

/* Each round gives a byte or more, so this ends with the output even if the input has run out. */
static inline bool read_tokens(Input* input, Output* output, const Huffman* literals,
                               const Huffman* distances) {
    for (;;) {
        uint64_t bits = peek(input); /* A match takes at most 48 of them. */
        int symbol = decode(input, &bits, literals);
        if (symbol < END_OF_BLOCK) {
            if (output->position == output->size) return false;
            output->data[output->position] = (uint8_t)symbol;
            advance(output, 1);
            continue;
        }
        if (symbol == END_OF_BLOCK) return true;
        if (symbol >= LITERALS) return false;
        int length = length_of(symbol, input, &bits);
        symbol = decode(input, &bits, distances);
        if (symbol >= DISTANCES) return false;
        int distance = distance_of(symbol, input, &bits);
        if (distance > output->position || distance > output->window) return false;
        if (length > output->size - output->position) return false;
        if (output->position - distance >= output->marked.stop) {
            output->position += length;
        } else {
            copy_match(output->data + output->position, distance, length);
            advance(output, length);
        }
    }
}

static bool read_stored(Input* input, Output* output) {
    skip_to_byte(input);
    int length = take(input, 16);
    if (take(input, 16) != (length ^ 0xFFFF)) return false;
    int64_t start = input->bit / 8;
    input->bit += 8 * length;
    if (is_past_end(input) || length > output->size - output->position) return false;
    memcpy(output->data + output->position, input->data + start, length);
    advance(output, length);
    return true;
}

/* A zero leaves Adler-32's first sum as it is, and adds that to the second. */
static uint32_t adler32(const uint8_t* data, int64_t size, Span marked) {
    enum { BLOCK = 32, BETWEEN_REDUCTIONS = 1 << 20 };
    uint64_t first = 1, second = (uint64_t)marked.start;
    for (int64_t at = marked.start; at < marked.stop;) {
        int64_t stop = least(at + BETWEEN_REDUCTIONS, marked.stop);
        for (; at + BLOCK <= stop; at += BLOCK) {
            const uint8_t* block = data + at;
            second += BLOCK * first;
            if (!(load(block) | load(block + 8) | load(block + 16) | load(block + 24))) continue;
            uint32_t sum = 0, weighted = 0;
            for (int index = 0; index < BLOCK; index++) {
                sum += block[index];
                weighted += (BLOCK - index) * block[index];
            }
            first += sum;
            second += weighted;
        }
        for (; at < stop; at++) {
            first += data[at];
            second += first;
        }
        first %= ADLER_PRIME;
        second %= ADLER_PRIME;
    }
    second += first * (uint64_t)((size - marked.stop) % ADLER_PRIME);
    return (uint32_t)(second % ADLER_PRIME << 16 | first);
}

/* Inflates into `size` zeros, and sets `marked` to a span outside of which they stay zeros. Fails
 * unless the stream is valid, fills them exactly, matches its checksum, and ends with that. */
bool inflate_sparse(const uint8_t* stream, int64_t stream_size, uint8_t* zeros, int64_t size,
                    Span* marked) {
    enum { DEFLATE = 8, HAS_DICTIONARY = 32, STORED = 0, FIXED = 1, DYNAMIC = 2 };
    Input input = {stream, stream_size, 0};
    int method = take(&input, 8), flags = take(&input, 8);
    if ((method & 15) != DEFLATE || method >> 4 > 7) return false;
    if ((method << 8 | flags) % 31 || flags & HAS_DICTIONARY) return false;

    Output output = {zeros, size, 0, 256 << (method >> 4), {0, 0}};
    Huffman literals, distances;
    for (bool is_last = false; !is_last;) {
        is_last = take(&input, 1);
        int kind = take(&input, 2);
        bool is_read = false;
        if (kind == STORED) {
            is_read = read_stored(&input, &output);
        } else if (kind == FIXED || kind == DYNAMIC) {
            is_read = kind == FIXED ? make_fixed_codes(&literals, &distances)
                                    : read_codes(&input, &literals, &distances);
            is_read = is_read && read_tokens(&input, &output, &literals, &distances);
        }
        if (!is_read || is_past_end(&input)) return false;
    }

    skip_to_byte(&input);
    uint32_t checksum = 0;
    for (int index = 0; index < 4; index++) checksum = checksum << 8 | (uint32_t)take(&input, 8);
    *marked = output.marked;
    return input.bit == 8 * stream_size && output.position == size &&
           checksum == adler32(zeros, size, output.marked);
}
