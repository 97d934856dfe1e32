/* numbers.h: arithmetic that saturates, and numbers spelled for people. */
#ifndef FLR_ANALYZER_SUPPORT_NUMBERS_H
#define FLR_ANALYZER_SUPPORT_NUMBERS_H

#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <stdbool.h>
#include <stdint.h>

/* For sums and products of 64-bit numbers that must come out exact. */
__extension__ typedef __int128 wide_int;

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    uint64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t shifted(uint64_t time_ns, wide_int shift_ns)
{
    wide_int sum = time_ns + shift_ns;
    return sum < 0 ? 0 : sum > UINT64_MAX ? UINT64_MAX : (uint64_t)sum;
}

static inline int64_t clamped(wide_int value)
{
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int compare_i64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Returned by value, so that `spell_count(n).text` can be an argument of printf. */
struct spelling {
    char text[32];
};

struct spelling spell_count(uint64_t count);          /* 1,234,567 */
struct spelling spell_duration(uint64_t nanoseconds); /* 1.23 ms */
struct spelling spell_bytes(uint64_t bytes);          /* 16.0 MiB */
struct spelling spell_whole_number(uint64_t number);  /* 1234567 */
struct spelling spell_address(uint64_t address);      /* 0x7f3a10 */
struct spelling spell_exactly(double finite);         /* in the fewest digits that read back */

/* Takes a number and a unit, as in 16.7ms: ns, us, ms, s, m or min, h. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* Takes decimal digits and nothing else: no sign, space or overflow. */
bool parse_u64(const char *digits, uint64_t *value);

#endif
