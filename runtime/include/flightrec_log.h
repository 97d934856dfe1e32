/* flightrec_log.h: the workings of FLR_LOG. Include flightrec.h instead.
 * Each argument becomes a word where it is written, since walking a va_list would cost more than
 * all the rest of the event. An integer or a pointer is its value, and a real the bits of a double.
 * It is all one expression, so that a temporary string lives until it has been copied. */
#ifndef FLIGHTREC_LOG_H
#define FLIGHTREC_LOG_H

#include "flightrec.h"

__attribute__((always_inline)) static inline uint64_t flr_bits_(double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* clang-format off */
#ifdef __cplusplus
extern "C++" {
template <class Type> static inline uint64_t flr_word_(Type value) { return (uint64_t)value; }
static inline uint64_t flr_word_(float value) { return flr_bits_((double)value); }
static inline uint64_t flr_word_(double value) { return flr_bits_(value); }
static inline uint64_t flr_word_(long double value) { return flr_bits_((double)value); }
template <size_t Count> static inline void flr_log_words_(flr_site *site, const uint64_t (&words)[Count])
{
    flr_log_(site, words, Count - 1);
}
}
#define FLR_WORD_(a) flr_word_(a)
#define FLR_LOG_WORDS_(site, ...) flr_log_words_(site, {FLR_WORDS_(__VA_ARGS__) uint64_t()})
#else
#define FLR_IF_REAL_(a, then, otherwise) \
    _Generic((a), float: (then), double: (then), long double: (then), default: (otherwise))
#define FLR_WORD_(a) FLR_IF_REAL_(a, flr_bits_((double)FLR_IF_REAL_(a, a, 0)), (uint64_t)(a))
#define FLR_LOG_WORDS_(site, ...) \
    flr_log_(site, (const uint64_t[]){FLR_WORDS_(__VA_ARGS__) 0}, FLR_PICK_(__VA_ARGS__, \
             21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0))
#endif

#define FLR_FIRST_(first, ...) "" first
#define FLR_WORDS_(...) FLR_PICK_(__VA_ARGS__, FLR_LOG_takes_at_most_20_arguments_, \
    FLR_WORDS_20_, FLR_WORDS_19_, FLR_WORDS_18_, FLR_WORDS_17_, FLR_WORDS_16_, FLR_WORDS_15_, \
    FLR_WORDS_14_, FLR_WORDS_13_, FLR_WORDS_12_, FLR_WORDS_11_, FLR_WORDS_10_, FLR_WORDS_9_, \
    FLR_WORDS_8_, FLR_WORDS_7_, FLR_WORDS_6_, FLR_WORDS_5_, FLR_WORDS_4_, FLR_WORDS_3_, \
    FLR_WORDS_2_, FLR_WORDS_1_, FLR_WORDS_0_, \
    0)(__VA_ARGS__)
#define FLR_PICK_(format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, picked, ...) \
    picked
#define FLR_WORDS_0_(format)
#define FLR_WORDS_1_(format, a) FLR_WORD_(a),
#define FLR_WORDS_2_(format, a, ...) FLR_WORD_(a), FLR_WORDS_1_(format, __VA_ARGS__)
#define FLR_WORDS_3_(format, a, ...) FLR_WORD_(a), FLR_WORDS_2_(format, __VA_ARGS__)
#define FLR_WORDS_4_(format, a, ...) FLR_WORD_(a), FLR_WORDS_3_(format, __VA_ARGS__)
#define FLR_WORDS_5_(format, a, ...) FLR_WORD_(a), FLR_WORDS_4_(format, __VA_ARGS__)
#define FLR_WORDS_6_(format, a, ...) FLR_WORD_(a), FLR_WORDS_5_(format, __VA_ARGS__)
#define FLR_WORDS_7_(format, a, ...) FLR_WORD_(a), FLR_WORDS_6_(format, __VA_ARGS__)
#define FLR_WORDS_8_(format, a, ...) FLR_WORD_(a), FLR_WORDS_7_(format, __VA_ARGS__)
#define FLR_WORDS_9_(format, a, ...) FLR_WORD_(a), FLR_WORDS_8_(format, __VA_ARGS__)
#define FLR_WORDS_10_(format, a, ...) FLR_WORD_(a), FLR_WORDS_9_(format, __VA_ARGS__)
#define FLR_WORDS_11_(format, a, ...) FLR_WORD_(a), FLR_WORDS_10_(format, __VA_ARGS__)
#define FLR_WORDS_12_(format, a, ...) FLR_WORD_(a), FLR_WORDS_11_(format, __VA_ARGS__)
#define FLR_WORDS_13_(format, a, ...) FLR_WORD_(a), FLR_WORDS_12_(format, __VA_ARGS__)
#define FLR_WORDS_14_(format, a, ...) FLR_WORD_(a), FLR_WORDS_13_(format, __VA_ARGS__)
#define FLR_WORDS_15_(format, a, ...) FLR_WORD_(a), FLR_WORDS_14_(format, __VA_ARGS__)
#define FLR_WORDS_16_(format, a, ...) FLR_WORD_(a), FLR_WORDS_15_(format, __VA_ARGS__)
#define FLR_WORDS_17_(format, a, ...) FLR_WORD_(a), FLR_WORDS_16_(format, __VA_ARGS__)
#define FLR_WORDS_18_(format, a, ...) FLR_WORD_(a), FLR_WORDS_17_(format, __VA_ARGS__)
#define FLR_WORDS_19_(format, a, ...) FLR_WORD_(a), FLR_WORDS_18_(format, __VA_ARGS__)
#define FLR_WORDS_20_(format, a, ...) FLR_WORD_(a), FLR_WORDS_19_(format, __VA_ARGS__)
/* clang-format on */

#endif
