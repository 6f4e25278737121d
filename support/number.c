/* Common magnitudes need only a power of five that fits 64 bits, so 128-bit integers convert them exactly.
 * Other values fall back to the C library. */
#include "support/number.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 Uint128;

static const uint64_t powers_of_five[] = {1,
                                          5,
                                          25,
                                          125,
                                          625,
                                          3125,
                                          15625,
                                          78125,
                                          390625,
                                          1953125,
                                          9765625,
                                          48828125,
                                          244140625,
                                          1220703125,
                                          6103515625,
                                          30517578125,
                                          152587890625,
                                          762939453125,
                                          3814697265625,
                                          19073486328125,
                                          95367431640625,
                                          476837158203125,
                                          2384185791015625,
                                          11920928955078125,
                                          59604644775390625,
                                          298023223876953125,
                                          1490116119384765625,
                                          7450580596923828125};
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
enum {
    MAX_POWER_OF_FIVE = G_N_ELEMENTS(powers_of_five) - 1,
    MAX_POWER_OF_TEN = G_N_ELEMENTS(powers_of_ten) - 1,
    MAX_DIGITS = 19
};

#define REPEAT_BYTE(byte) (0x0101010101010101U * (byte))

static inline const char *parse_digits(const char *c, uint64_t *digits)
{
    for (unsigned digit; (digit = (unsigned char)*c - '0') < 10; c++)
        *digits = *digits * 10 + digit;
    return c;
}

/* Loads eight characters as digit values, with the first in the lowest byte. */
static inline uint64_t load_digits(const char *c)
{
    uint64_t word;
    memcpy(&word, c, sizeof word);
    return GUINT64_FROM_LE(word) ^ REPEAT_BYTE('0');
}

static inline uint64_t combine_digits(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* Parses the 1 to 16 digits from `c` to `end` without branching on their count, which is unpredictable. At
 * least eight bytes must be readable before `end`. */
static inline bool parse_trailing_digits(const char *c, const char *end, uint64_t *digits)
{
    size_t count = (size_t)(end - c), low_count = MIN(count, 8), high_shift = 4 * (8 - (count - low_count));
    uint64_t low = load_digits(end - 8) & UINT64_MAX << (64 - 8 * low_count);
    uint64_t high = load_digits(MIN(c, end - 8)) << high_shift << high_shift;
    *digits =
        *digits * (powers_of_five[count] << count) + combine_digits(high) * 100000000 + combine_digits(low);
    return !((low | (low + REPEAT_BYTE(0x76)) | high | (high + REPEAT_BYTE(0x76))) & REPEAT_BYTE(0x80));
}

/* The quotient has at least 62 bits, so its lowest bit can be a sticky bit for the remainder. */
static double divide_by_power_of_ten(uint64_t digits, int decimal_places)
{
    int dividend_shift = __builtin_clzll(digits),
        divisor_shift = __builtin_clzll(powers_of_five[decimal_places]);
    Uint128 dividend = (Uint128)(digits << dividend_shift) << 62;
    uint64_t divisor = powers_of_five[decimal_places] << divisor_shift,
             quotient = (uint64_t)(dividend / divisor);
    quotient |= (Uint128)quotient * divisor != dividend;
    uint64_t bits = (uint64_t)(1023 + divisor_shift - dividend_shift - 62 - decimal_places) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return (double)(int64_t)quotient * scale;
}

static G_GNUC_NO_INLINE bool parse_with_strtod(const char *text, size_t length, double *value)
{
    if (length == 0 || strspn(text, "0123456789+-.eE") != length)
        return false;
    char *end = NULL;
    *value = g_ascii_strtod(text, &end);
    return end == text + length && isfinite(*value);
}

bool number_parse_double(const char *text, size_t length, double *value)
{
    bool is_negative = *text == '-';
    const char *first = text + is_negative, *end = text + length;
    uint64_t digits = 0;
    const char *c = parse_digits(first, &digits);
    if (c == end && length - 1 < 15 && !is_negative) {
        *value = (double)(int64_t)digits;
        return true;
    }
    size_t integer_digit_count = (size_t)(c - first), decimal_places = *c == '.' ? (size_t)(end - ++c) : 0;
    for (; decimal_places > 16 && end - c > 16 && g_ascii_isdigit(*c) && digits < 100; c++)
        digits = digits * 10 + (uint64_t)(*c - '0');
    /* Appending 16 digits to a value below 1000 cannot overflow, regardless of leading zeros. */
    bool fits = integer_digit_count + decimal_places <= MAX_DIGITS ||
                (integer_digit_count <= 3 && digits < 1000 && end - c <= 16);
    bool is_simple = decimal_places > 0 && length >= 8 && end - c <= 16
                         ? parse_trailing_digits(c, end, &digits)
                         : (decimal_places > 0 ? parse_digits(c, &digits) : c) == end;
    if (!fits || !is_simple || decimal_places > MAX_POWER_OF_FIVE ||
        integer_digit_count + decimal_places == 0)
        return parse_with_strtod(text, length, value);
    if (digits <= 1ULL << 53 && decimal_places <= MAX_POWER_OF_TEN)
        *value = (double)(int64_t)digits / powers_of_ten[decimal_places];
    else
        *value = digits ? divide_by_power_of_ten(digits, (int)decimal_places) : 0;
    *value = copysign(*value, 0.5 - is_negative);
    return true;
}

/* Writes the last `count` (1 to 8) of the eight digits of `value`, with one store of eight bytes. */
static inline char *write_digit_word(char *out, uint64_t value, int count)
{
    uint64_t word = value / 10000 | value % 10000 << 32;
    uint64_t high = (word * 10486 >> 20) & 0x0000007f0000007fU;
    word = high | (word - high * 100) << 16;
    high = (word * 103 >> 10) & 0x000f000f000f000fU;
    word = GUINT64_TO_LE(((high | (word - high * 10) << 8) | REPEAT_BYTE('0')) >> (64 - 8 * count));
    memcpy(out, &word, 8);
    return out + count;
}

/* Writes `count` digits, padded with leading zeros. */
static inline char *write_digits(char *out, uint64_t value, int count)
{
    const uint64_t word = 100000000;
    if (count > 24)
        out = write_digit_word(out, 0, count - 24);
    if (count > 16)
        out = write_digit_word(out, value / word / word, MIN(count - 16, 8));
    if (count > 8)
        out = write_digit_word(out, value / word % word, MIN(count - 8, 8));
    return write_digit_word(out, value % word, MIN(count, 8));
}

static inline char *write_integer(char *out, bool is_negative, uint64_t value)
{
    *out = '-';
    out += is_negative;
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    int log10_estimate = (64 - __builtin_clzll(value)) * 1233 >> 12;
    return write_digits(out, value,
                        log10_estimate + (value >= powers_of_five[log10_estimate] << log10_estimate));
}

char *number_format_int(char *out, int64_t value)
{
    return write_integer(out, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The decimals that round-trip to one binary value are low + 1 to high, in units of 10^-decimal_places. */
typedef struct {
    uint64_t low, high;
    uint64_t doubled; /* the number itself, doubled and rounded down */
    int decimal_places;
} Interval;

static inline bool drop_digits(Interval *range, int count, uint64_t unit)
{
    if (range->low / unit == range->high / unit)
        return false;
    *range = (Interval){range->low / unit, range->high / unit, range->doubled / unit,
                        range->decimal_places - count};
    return true;
}

/* Writes a non-integer `value` of `precision` bits. Returns NULL if it is outside this algorithm's range. */
static inline __attribute__((always_inline)) char *write_shortest_decimal(char *out, double value,
                                                                          int precision, int digits)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    uint64_t fraction = bits << 12 >> 12, mantissa = (fraction | 1ULL << 52) >> (53 - precision);
    int decimal_places = digits - 1 - (exponent * 1233 >> 12),
        shift = precision + 1 - exponent - decimal_places;
    if (exponent < -30 || decimal_places < 0 || decimal_places > MAX_POWER_OF_FIVE || shift < 1)
        return NULL;
    Uint128 step = powers_of_five[decimal_places],
            middle = (Uint128)(4 * mantissa) * powers_of_five[decimal_places];
    Interval range = {(uint64_t)((middle - (fraction ? 2 * step : step)) >> shift),
                      (uint64_t)((middle + 2 * step - 1) >> shift), (uint64_t)(middle >> (shift - 1)),
                      decimal_places};
    while (drop_digits(&range, 4, 10000))
        continue;
    drop_digits(&range, 2, 100);
    drop_digits(&range, 1, 10);
    uint64_t nearest = CLAMP((range.doubled + 1) / 2, range.low + 1, range.high),
             integer_part = (uint64_t)(int64_t)fabs(value);
    out = write_integer(out, value < 0, integer_part);
    *out = '.';
    return write_digits(
        out + 1, nearest - (integer_part * powers_of_five[range.decimal_places] << range.decimal_places),
        range.decimal_places);
}

static inline bool is_small_integer(double value)
{
    return fabs(value) < 0x1p53 && value == (double)(int64_t)value;
}

char *number_format_double(char *out, double value)
{
    char *end = is_small_integer(value) ? number_format_int(out, (int64_t)value)
                                        : write_shortest_decimal(out, value, 53, 17);
    for (int digits = 15; !end; digits++) {
        int length = snprintf(out, NUMBER_BUFFER_BYTES, "%.*g", digits, value);
        if (digits == 17 || strtod(out, NULL) == value)
            end = out + length;
    }
    return end;
}

char *number_format_float(char *out, float value)
{
    char *end = is_small_integer(value) ? number_format_int(out, (int64_t)value)
                                        : write_shortest_decimal(out, value, 24, 9);
    return end ? end : out + snprintf(out, NUMBER_BUFFER_BYTES, "%.9g", value);
}
