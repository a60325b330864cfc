#include "base/quantity.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define FRACTION_DIGITS_MAX 6 /* times the largest unit, such a fraction still fits in 64 bits */

struct unit {
    const char *written;
    const char *spellings;
    uint64_t scale;
};

/* From the largest to the smallest. */
static const struct unit size_units[] = {
    {"T", "t,tb,ti,tib", UINT64_C(1) << 40},
    {"G", "g,gb,gi,gib", UINT64_C(1) << 30},
    {"M", "m,mb,mi,mib", MIB},
    {"K", "k,kb,ki,kib", KIB},
    {"", ",b,byte,bytes", 1},
};

static const struct unit time_units[] = {
    {"h", "h,hr,hrs,hour,hours", 3600 * SECOND},
    {"min", "m,min,mins,minute,minutes", 60 * SECOND},
    {"s", "s,sec,secs,second,seconds", SECOND},
    {"ms", "ms,msec,millisecond,milliseconds", MILLISECOND},
    {"us", "us,usec,microsecond,microseconds,\u00b5s,\u03bcs", MICROSECOND},
    {"ns", "ns,nsec,nanosecond,nanoseconds", 1},
};

bool quantity_read_truth(const char *text, bool *truth)
{
    *truth = text_is_among(text, "true,yes,y,on,1");
    return *truth || text_is_among(text, "false,no,n,off,0");
}

/* Returns the number of digits, or 0 if their value exceeds 64 bits. */
static size_t read_digits(const char *text, uint64_t *value)
{
    size_t count = strspn(text, TEXT_DIGITS);
    *value = 0;
    for (size_t i = 0; i < count; i++) {
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, text[i] - '0', value)) {
            return 0;
        }
    }
    return count;
}

bool quantity_read_count(const char *text, uint64_t *count)
{
    size_t length = read_digits(text, count);
    return length > 0 && text[length] == '\0';
}

/* Not strtod, whose decimal point follows the locale. */
static bool read_with_unit(const char *text, const struct unit *units, size_t unit_count, uint64_t *value)
{
    uint64_t whole;
    uint64_t fraction = 0;
    uint64_t denominator = 1;
    size_t length = read_digits(text, &whole);
    if (text[length] == '.') {
        size_t digits = read_digits(text + length + 1, &fraction);
        if (digits == 0 || digits > FRACTION_DIGITS_MAX) {
            return false;
        }
        length += 1 + digits;
        while (digits-- > 0) {
            denominator *= 10;
        }
    }
    const char *unit = text + length + strspn(text + length, TEXT_SPACES);
    for (size_t i = 0; i < unit_count && length > 0; i++) {
        if (text_is_among(unit, units[i].spellings)) {
            uint64_t part = (fraction * units[i].scale + denominator - 1) / denominator;
            return !__builtin_mul_overflow(whole, units[i].scale, value) &&
                   !__builtin_add_overflow(*value, part, value);
        }
    }
    return false;
}

bool quantity_read_size(const char *text, uint64_t *bytes)
{
    return read_with_unit(text, size_units, COUNT_OF(size_units), bytes);
}

bool quantity_read_time(const char *text, uint64_t *nanoseconds)
{
    return read_with_unit(text, time_units, COUNT_OF(time_units), nanoseconds) ||
           (quantity_read_count(text, nanoseconds) && *nanoseconds == 0);
}

static void write_with_unit(uint64_t value, const struct unit *unit, char text[QUANTITY_TEXT_MAX])
{
    while (unit->scale > 1 && (value == 0 || value % unit->scale != 0)) {
        unit++;
    }
    snprintf(text, QUANTITY_TEXT_MAX, "%" PRIu64 "%s", value / unit->scale, unit->written);
}

void quantity_write_size(uint64_t bytes, char text[QUANTITY_TEXT_MAX])
{
    write_with_unit(bytes, size_units, text);
}

void quantity_write_time(uint64_t nanoseconds, char text[QUANTITY_TEXT_MAX])
{
    write_with_unit(nanoseconds, time_units, text);
}
