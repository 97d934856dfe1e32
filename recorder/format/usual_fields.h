/* usual_fields.h: the kinds of frequent events, each with the fields that it is recorded with.
 * The packer and the unpacker are written once, and compiled again for each entry, where their
 * loops over fields and their tests of kinds fold away. Other events take the general copy. */
#ifndef FLR_FORMAT_USUAL_FIELDS_H
#define FLR_FORMAT_USUAL_FIELDS_H

#include "runtime/vocabulary.h"

#define FLR_FIELD(name) FLR_BIT(FLR_FIELD_##name)
#define FLR_REQUEST_FIELDS (FLR_FIELD(CALLER) | FLR_FIELD(ID))
#define FLR_BLOCK_FIELDS (FLR_FIELD(ADDRESS) | FLR_FIELD(SIZE))
#define FLR_LOG_FIELDS (FLR_FIELD(SITE) | FLR_FIELD(TEXT))

#define FLR_USUAL_FIELDS(X)                               \
    X(ZONE_BEGIN, FLR_FIELD(NAME))                        \
    X(ZONE_TEXT, FLR_FIELD(ID) | FLR_FIELD(TEXT))         \
    X(ZONE_NAME, FLR_FIELD(ID) | FLR_FIELD(NAME))         \
    X(ZONE_VALUE, FLR_FIELD(ID) | FLR_FIELD(VALUE_U64))   \
    X(FRAME, 0)                                           \
    X(FRAME, FLR_FIELD(NAME))                             \
    X(MESSAGE, FLR_FIELD(TEXT))                           \
    X(APP_INFO, FLR_FIELD(FLOW))                          \
    X(PLOT, FLR_FIELD(NAME) | FLR_FIELD(VALUE_I64))       \
    X(PLOT, FLR_FIELD(NAME) | FLR_FIELD(VALUE_F64))       \
    X(ALLOC, FLR_BLOCK_FIELDS)                            \
    X(ALLOC, FLR_FIELD(NAME) | FLR_BLOCK_FIELDS)          \
    X(FREE, FLR_FIELD(ADDRESS))                           \
    X(FREE, FLR_FIELD(NAME) | FLR_FIELD(ADDRESS))         \
    X(FREE, FLR_FIELD(NAME) | FLR_BLOCK_FIELDS)           \
    X(FIBER_ENTER, FLR_FIELD(ID))                         \
    X(FIBER_LEAVE, FLR_FIELD(ID))                         \
    X(LOCK_WAIT, FLR_REQUEST_FIELDS)                      \
    X(LOCK_OBTAIN, FLR_REQUEST_FIELDS)                    \
    X(LOCK_OBTAIN, FLR_REQUEST_FIELDS | FLR_FIELD(TRIED)) \
    X(LOCK_RELEASE, FLR_FIELD(ID))                        \
    X(LOCK_SHARED_WAIT, FLR_REQUEST_FIELDS)               \
    X(LOCK_SHARED_OBTAIN, FLR_REQUEST_FIELDS)             \
    X(LOCK_SHARED_RELEASE, FLR_FIELD(ID))

/* One number for a kind and its fields, to switch on. */
#define FLR_KIND_AND_FIELDS(kind, fields) ((uint64_t)(fields) << 6 | (kind))
_Static_assert(FLR_FIELD_COUNT <= 58, "that number holds every field");

#define FLR_SPECIALIZED static inline __attribute__((always_inline))

/* Runs a statement with `field` as each one of `present`. No entry has more than three, and those
 * are spelt out: a compiler unrolls a loop too late to keep the event in registers. */
#define FLR_WITH_EACH_FIELD(present, statement) \
    do {                                        \
        uint64_t rest_ = (present);             \
        FLR_WITH_NEXT_FIELD_(if, statement)     \
        FLR_WITH_NEXT_FIELD_(if, statement)     \
        FLR_WITH_NEXT_FIELD_(if, statement)     \
        FLR_WITH_NEXT_FIELD_(while, statement)  \
    } while (0)
#define FLR_WITH_NEXT_FIELD_(keyword, statement)                       \
    keyword(rest_ != 0)                                                \
    {                                                                  \
        enum flr_field field = (enum flr_field)__builtin_ctzll(rest_); \
        rest_ &= rest_ - 1;                                            \
        statement;                                                     \
    }

#endif
