/* A column is its first value and the steps from each value to the next, over their common divisor.
 * Of the steps' running sum, the steps and their differences, whichever packs smallest is kept. */
#include "schema/column.h"

#include "schema/decimal.h"
#include "schema/kernels.h"

enum {
    BLOCK = 16,         /* Values that share a bit width. */
    SAMPLED_BLOCKS = 48 /* How many of them the choice of form looks at. */
};

/* The low bits of a packed column's head are its order of differences, 0 to 2. */
enum {
    HEAD_LINEAR = 3,
    HEAD_ORDER = 3,
    HEAD_ZIGZAG = 4
};

typedef struct {
    unsigned head;
    int64_t bias;
} packing;

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static uint64_t common_divisor(const int64_t *steps, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        for (uint64_t rest = magnitude(steps[i]); rest != 0 && rest != divisor;) {
            uint64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
    }
    return divisor;
}

static void divide(int64_t *steps, size_t count, uint64_t divisor)
{
    for (size_t i = 0; i < count && divisor > 1; i++) {
        if (steps[i] != 0) {
            int64_t quotient = (int64_t)(magnitude(steps[i]) / divisor);
            steps[i] = steps[i] < 0 ? -quotient : quotient;
        }
    }
}

static uint64_t residual(int64_t value, packing form)
{
    int64_t offset = tmk_wrapping_sub(value, form.bias);
    return form.head & HEAD_ZIGZAG ? tmk_zigzag(offset) : (uint64_t)offset;
}

static unsigned bit_width(uint64_t value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

static size_t sampled_cost(const int64_t *values, size_t count, packing form)
{
    size_t stride = BLOCK * (count / ((size_t)BLOCK * SAMPLED_BLOCKS) + 1);
    size_t cost = 0;
    for (size_t start = 0; start < count; start += stride) {
        uint64_t any = 0;
        for (size_t i = start; i < MIN(start + BLOCK, count); i++) {
            any |= residual(values[i], form);
        }
        cost += bit_width(any);
    }
    return cost;
}

static int64_t middle_of(int64_t a, int64_t b, int64_t c)
{
    return MAX(MIN(a, b), MIN(MAX(a, b), c));
}

/* The median of three medians of three: a typical value, without a sort. */
static int64_t typical(const int64_t *values, size_t count)
{
    int64_t picks[9];
    for (size_t i = 0; i < 9; i++) {
        picks[i] = values[(2 * i + 1) * count / 18];
    }
    return middle_of(middle_of(picks[0], picks[3], picks[6]),
                     middle_of(picks[1], picks[4], picks[7]),
                     middle_of(picks[2], picks[5], picks[8]));
}

static int64_t smallest(const int64_t *values, size_t count)
{
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
    }
    return least;
}

static packing best_packing(int64_t *const by_order[3], size_t count)
{
    const packing forms[] = {
        {1, smallest(by_order[1], count)},
        {1 | HEAD_ZIGZAG, typical(by_order[1], count)},
        {0, smallest(by_order[0], count)},
        {2 | HEAD_ZIGZAG, 0},
    };
    packing best = forms[0];
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        size_t cost = sampled_cost(by_order[forms[i].head & HEAD_ORDER], count, forms[i]);
        if (cost < least) {
            least = cost;
            best = forms[i];
        }
    }
    return best;
}

/* Writes 2 * width bytes, and may scribble on the 8 after them. */
static uint8_t *pack_block(uint8_t *at, const uint64_t residuals[BLOCK], unsigned width)
{
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; i < BLOCK; i++) {
        word |= residuals[i] << used;
        used += width;
        if (used >= 64) {
            word = GUINT64_TO_LE(word);
            memcpy(at, &word, sizeof word);
            at += sizeof word;
            used -= 64;
            word = used > 0 ? residuals[i] >> (width - used) : 0;
        }
    }
    word = GUINT64_TO_LE(word);
    memcpy(at, &word, sizeof word);
    return at + used / 8;
}

/* All the widths come before all the bits, where zstd makes more of them. */
static void pack(GString *out, const int64_t *values, size_t count, packing form)
{
    size_t blocks = (count + BLOCK - 1) / BLOCK;
    uint8_t *widths = tmk_put_begin(out, blocks * (1 + BLOCK * sizeof(uint64_t)) + 8);
    uint8_t *at = widths + blocks;
    for (size_t start = 0; start < count; start += BLOCK) {
        uint64_t residuals[BLOCK] = {0};
        uint64_t any = 0;
        for (size_t i = 0; i < MIN(BLOCK, count - start); i++) {
            residuals[i] = residual(values[start + i], form);
            any |= residuals[i];
        }
        unsigned width = bit_width(any);
        *widths++ = (uint8_t)width;
        at = width > 0 ? pack_block(at, residuals, width) : at;
    }
    tmk_put_end(out, at);
}

static bool is_linear(const int64_t *values, size_t count, int64_t step)
{
    if (step == 0) {
        return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
    }
    for (size_t i = 1; i < count; i++) {
        if (tmk_wrapping_sub(values[i], values[i - 1]) != step) {
            return false;
        }
    }
    return true;
}

static void encode_steps(GString *out, const int64_t *values, size_t step_count)
{
    g_autofree int64_t *scratch = g_new(int64_t, 3 * step_count);
    int64_t *const by_order[3] = {scratch, scratch + step_count, scratch + 2 * step_count};
    int64_t *steps = by_order[1];
    for (size_t i = 0; i < step_count; i++) {
        steps[i] = tmk_wrapping_sub(values[i + 1], values[i]);
    }
    uint64_t divisor = common_divisor(steps, step_count);
    divide(steps, step_count, divisor);
    int64_t sum = 0;
    int64_t previous = 0;
    for (size_t i = 0; i < step_count; i++) {
        by_order[0][i] = sum = tmk_wrapping_add(sum, steps[i]);
        by_order[2][i] = tmk_wrapping_sub(steps[i], previous);
        previous = steps[i];
    }
    packing form = best_packing(by_order, step_count);
    tmk_put_varint(out, form.head);
    tmk_put_signed(out, values[0]);
    tmk_put_varint(out, divisor);
    tmk_put_signed(out, form.bias);
    pack(out, by_order[form.head & HEAD_ORDER], step_count, form);
}

static void put_line(GString *out, int64_t first, int64_t step)
{
    tmk_put_varint(out, HEAD_LINEAR);
    tmk_put_signed(out, first);
    tmk_put_signed(out, step);
}

void tmk_column_encode(GString *out, const int64_t *values, size_t count)
{
    if (count == 0) {
        return;
    }
    int64_t step = count > 1 ? tmk_wrapping_sub(values[1], values[0]) : 0;
    if (count == 1 || is_linear(values, count, step)) {
        put_line(out, values[0], step);
    } else {
        encode_steps(out, values, count - 1);
    }
}

/* There are 8 more bytes to read after the block's. */
static inline void unpack_block(const uint8_t *bytes, unsigned width, uint64_t residuals[BLOCK])
{
    uint64_t mask = UINT64_MAX >> (64 - width);
    if (width <= 8) { /* Each half of the block is within one word. */
        uint64_t words[2];
        memcpy(&words[0], bytes, sizeof *words);
        memcpy(&words[1], bytes + width, sizeof *words);
        uint64_t low = GUINT64_FROM_LE(words[0]);
        uint64_t high = GUINT64_FROM_LE(words[1]);
#pragma GCC unroll 8
        for (unsigned i = 0; i < BLOCK / 2; i++, low >>= width, high >>= width) {
            residuals[i] = low & mask;
            residuals[BLOCK / 2 + i] = high & mask;
        }
        return;
    }
    for (unsigned i = 0, bit = 0; i < BLOCK; i++, bit += width) {
        uint64_t word;
        memcpy(&word, bytes + bit / 8, sizeof word);
        residuals[i] = GUINT64_FROM_LE(word) >> bit % 8 & mask;
    }
    for (unsigned i = 0, bit = 0; width > 57 && i < BLOCK; i++, bit += width) {
        residuals[i] |= (uint64_t)bytes[bit / 8 + 8] << 1 << (63 - bit % 8) & mask;
    }
}

static inline void get_block(tmk_reader *in, unsigned width, uint64_t residuals[BLOCK])
{
    uint8_t padded[BLOCK * sizeof(uint64_t) + 8];
    tmk_reader bits = tmk_get_bytes(in, 2 * (uint64_t)width);
    if (width > 64 || bits.failed) {
        tmk_reader_fail(in);
        memset(residuals, 0, BLOCK * sizeof *residuals);
        return;
    }
    if (in->left < 8) {
        memset(mempcpy(padded, bits.at, bits.left), 0, 8);
        bits.at = padded;
    }
    unpack_block(bits.at, width, residuals);
}

/* Inlined for each head, which is then a constant. `values` has the first, and gets `count` more.
 */
static inline __attribute__((always_inline)) void add_steps(tmk_reader *in, unsigned head,
                                                            uint64_t *values, size_t count)
{
    uint64_t divisor = tmk_get_varint(in);
    uint64_t bias = (uint64_t)tmk_get_signed(in) * divisor;
    tmk_reader widths = tmk_get_bytes(in, (count + BLOCK - 1) / BLOCK);
    uint64_t first = *values++;
    uint64_t value = first;
    uint64_t step = 0;
    static const uint64_t zeros[BLOCK] = {0};
    for (size_t start = 0; start < count; start += BLOCK) {
        uint64_t unpacked[BLOCK];
        unsigned width = widths.failed ? 0 : widths.at[start / BLOCK];
        if (width == 0 && bias == 0 && step == 0 && (head & HEAD_ORDER) != 0 &&
            start + BLOCK <= count) {
            for (size_t i = 0; i < BLOCK; i++) { /* As in most blocks of most counters. */
                values[start + i] = value;
            }
            continue;
        }
        if (width > 0) {
            get_block(in, width, unpacked);
        }
        const uint64_t *residuals = width > 0 ? unpacked : zeros;
        uint64_t last_block[BLOCK];
        uint64_t *out = start + BLOCK <= count ? values + start : last_block;
#pragma GCC unroll 16
        for (size_t i = 0; i < BLOCK; i++) {
            uint64_t part =
                head & HEAD_ZIGZAG ? (uint64_t)tmk_unzigzag(residuals[i]) : residuals[i];
            part = part * divisor + bias;
            step += (head & HEAD_ORDER) == 2 ? part : 0;
            value = (head & HEAD_ORDER) == 0 ? first + part
                                             : value + ((head & HEAD_ORDER) == 1 ? part : step);
            out[i] = value;
        }
        if (out == last_block) {
            memcpy(values + start, last_block, (count - start) * sizeof *values);
        }
    }
}

static void decode_steps(tmk_reader *in, unsigned head, uint64_t *values, size_t count)
{
    switch (head) {
    case 0:
        add_steps(in, 0, values, count);
        break;
    case 1:
        add_steps(in, 1, values, count);
        break;
    case 1 | HEAD_ZIGZAG:
        add_steps(in, 1 | HEAD_ZIGZAG, values, count);
        break;
    default:
        add_steps(in, head, values, count);
    }
}

static void fill_line(int64_t *values, size_t count, int64_t first, int64_t step)
{
    size_t i = 0;
    for (; step == 0 && i + BLOCK <= count; i += BLOCK) {
        for (size_t j = 0; j < BLOCK; j++) { /* Of a fixed length, which the compiler vectorises. */
            values[i + j] = first;
        }
    }
    for (; i < count; i++, first = tmk_wrapping_add(first, step)) {
        values[i] = first;
    }
}

void tmk_column_decode(tmk_reader *in, int64_t *values, size_t count)
{
    if (count == 0) {
        return;
    }
    unsigned head = (unsigned)tmk_get_count(in, 2 | HEAD_ZIGZAG);
    values[0] = tmk_get_signed(in);
    if (head != HEAD_LINEAR) {
        decode_steps(in, head, (uint64_t *)values, count - 1);
    } else {
        fill_line(values, count, values[0], tmk_get_signed(in));
    }
}

/* Reads the column only if it has one value throughout. */
static bool take_constant(tmk_reader *in, int64_t *value)
{
    tmk_reader ahead = *in;
    if (tmk_get_varint(&ahead) != HEAD_LINEAR) {
        return false;
    }
    *value = tmk_get_signed(&ahead);
    if (tmk_get_varint(&ahead) != 0 || ahead.failed) {
        return false;
    }
    *in = ahead;
    return true;
}

/* The fewest decimal places that suit the column, or -1 if too many of its values have no short
 * decimal form. */
static int decimal_places(const int64_t *bits, size_t count)
{
    int places = 0;
    size_t changes = 0;
    size_t misfits = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && bits[i] == bits[i - 1]) {
            continue;
        }
        changes++;
        int needed = tmk_decimal_places(bits[i], places, 1);
        if (needed >= 0) {
            places = needed;
        } else if (++misfits > 8 && misfits > changes / 4) {
            return -1;
        }
    }
    return misfits > changes / 2 ? -1 : places;
}

/* The usual case: every value is exactly a decimal, of no more places than a few of them have. */
static bool encode_exact_decimals(GString *out, const int64_t *bits, size_t count)
{
    count = memcmp(bits, bits + 1, (count - 1) * sizeof *bits) == 0 ? 1 : count;
    int places = 0;
    for (size_t i = 0; i < count && places >= 0; i += count / 4 + 1) {
        places = tmk_decimal_places(bits[i], places, 0);
    }
    g_autofree int64_t *digits = g_new(int64_t, count);
    if (places < 0 || !tmk_kernels_here()->bits_to_decimals(bits, digits, count, places)) {
        return false;
    }
    tmk_put_varint(out, (unsigned)(places + 1));
    tmk_column_encode(out, digits, count);
    put_line(out, 0, 0);
    return true;
}

/* Each double is a decimal, plus a correction to its bits that is 0 or 1 for most and makes the
 * rest exact. */
void tmk_column_encode_reals(GString *out, const int64_t *bits, size_t count)
{
    if (count == 0 || encode_exact_decimals(out, bits, count)) {
        return;
    }
    int places = decimal_places(bits, count);
    tmk_put_varint(out, (unsigned)(places + 1));
    if (places < 0) {
        tmk_column_encode(out, bits, count);
        return;
    }
    g_autofree int64_t *digits = g_new(int64_t, 2 * count);
    int64_t *corrections = digits + count;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && bits[i] == bits[i - 1]) {
            digits[i] = digits[i - 1];
            corrections[i] = corrections[i - 1];
            continue;
        }
        if (!tmk_decimal_digits(bits[i], places, &digits[i])) {
            digits[i] = i > 0 ? digits[i - 1] : 0;
        }
        corrections[i] = tmk_wrapping_sub(bits[i], tmk_decimal_bits(digits[i], places));
    }
    tmk_column_encode(out, digits, count);
    tmk_column_encode(out, corrections, count);
}

void tmk_column_decode_reals(tmk_reader *in, int64_t *bits, size_t count)
{
    if (count == 0) {
        return;
    }
    int places = (int)tmk_get_count(in, TMK_DECIMAL_MAX_PLACES + 1) - 1;
    int64_t constant;
    if (places >= 0 && take_constant(in, &constant)) {
        fill_line(bits, count, tmk_decimal_bits(constant, places), 0);
    } else {
        tmk_column_decode(in, bits, count);
        if (places < 0) {
            return;
        }
        tmk_kernels_here()->decimals_to_bits(bits, count, places);
    }
    tmk_reader ahead = *in;
    if (take_constant(&ahead, &constant) && constant == 0) {
        *in = ahead;
        return;
    }
    g_autofree int64_t *corrections = g_new(int64_t, count);
    tmk_column_decode(in, corrections, count);
    for (size_t i = 0; i < count; i++) {
        bits[i] = tmk_wrapping_add(bits[i], corrections[i]);
    }
}

void tmk_column_encode_runs(GString *out, const uint8_t *values, size_t count)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        end = start == 0 && memcmp(values, values + 1, count - 1) == 0 ? count : end;
        while (end < count && values[end] == values[start]) {
            end++;
        }
        tmk_put_varint(out, values[start]);
        tmk_put_varint(out, end < count ? end - start : 0); /* 0: all the rest. */
    }
}

void tmk_column_decode_runs(tmk_reader *in, uint8_t *values, size_t count)
{
    for (size_t start = 0; start < count;) {
        int value = (int)tmk_get_count(in, UINT8_MAX);
        size_t length = tmk_get_count(in, count - start);
        length = length > 0 ? length : count - start;
        memset(values + start, value, length);
        start += length;
    }
}
