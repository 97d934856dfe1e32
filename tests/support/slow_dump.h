/* slow_dump.h: reads the dump that a SLOW limit asked for. */
#ifndef FLR_TESTS_SLOW_DUMP_H
#define FLR_TESTS_SLOW_DUMP_H

#include "runtime/base/clock.h"
#include "tests/support/dump.h"

static inline const char *slow_text(const char *key)
{
    char pointer[64];
    snprintf(pointer, sizeof pointer, "/flightrec/slow/%s", key);
    return text_at(&dump.rows[0], pointer);
}

static inline uint64_t slow_number(const char *key)
{
    return strtoull(slow_text(key), NULL, 10);
}

/* There must be only one. */
static inline void load_slow_dump(const char *kind, const char *name, uint64_t limit_ms)
{
    load_dump("*-slow.jsonl");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "slow");
    assert_string_equal(slow_text("kind"), kind);
    assert_string_equal(slow_text("name"), name);
    assert_int_equal(slow_number("limit_ns"), limit_ms * FLR_NS_PER_MS);
    assert_true(slow_number("duration_ns") > slow_number("limit_ns"));
}

#endif
