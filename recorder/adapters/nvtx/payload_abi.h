/* payload_abi.h: what a program hands over through NVTX's payload extension, in its versions 0x0103
 * and 0x0104. The headers of older toolkits lack the extension, and a library that is built with
 * those still has to pair the ranges of a program that is built with newer ones. */
#ifndef FLR_ADAPTERS_NVTX_PAYLOAD_ABI_H
#define FLR_ADAPTERS_NVTX_PAYLOAD_ABI_H

#include <stddef.h>
#include <stdint.h>

struct flr_nvtx_extension {
    uint16_t nvtx_version;
    uint16_t struct_bytes;
    uint16_t module;
    uint16_t version;
    size_t segment_count;
    const struct {
        size_t id;
        size_t slot_count;
        intptr_t *slots;
    } * segments;
};

enum {
    FLR_NVTX_PAYLOAD_MODULE = 2
};

enum flr_nvtx_payload_slot {
    FLR_NVTX_SLOT_REGISTER_SCHEMA,
    FLR_NVTX_SLOT_REGISTER_ENUM,
    FLR_NVTX_SLOT_MARK,
    FLR_NVTX_SLOT_PUSH,
    FLR_NVTX_SLOT_POP,
    FLR_NVTX_SLOT_START,
    FLR_NVTX_SLOT_END,
    FLR_NVTX_SLOT_COUNT
};

/* As an event's payloadType: its value is the address of payloads, and reserved0 their number. */
#define FLR_NVTX_EXTENDED_PAYLOAD ((int32_t)0xDFBD0009)

struct flr_nvtx_payload {
    uint64_t type; /* a schema's id, or the type of a single entry */
    size_t size;   /* SIZE_MAX if it is not given */
    const void *bytes;
};

struct flr_nvtx_entry {
    uint64_t flags;
    uint64_t type;
    const char *name;
    const char *description;
    uint64_t length; /* of an array or a string; or the index of the entry that has it */
    uint64_t offset; /* 0: it follows the entry before it */
    const void *unused[2];
};

enum flr_nvtx_entry_flag {
    FLR_NVTX_POINTER = 1 << 1,
    FLR_NVTX_RELATIVE = 3 << 2,
    FLR_NVTX_ARRAY_KINDS = 7 << 4,
    FLR_NVTX_FIXED_LENGTH = 1 << 4,
    FLR_NVTX_ZERO_TERMINATED = 2 << 4,
    FLR_NVTX_LENGTH_IN_ENTRY = 3 << 4,
    FLR_NVTX_DEEP_COPY = 1 << 8,
    FLR_NVTX_HIDDEN = 1 << 9,
    FLR_NVTX_MESSAGE = 1 << 10
};

struct flr_nvtx_schema_attributes {
    uint64_t given; /* which of the optional members are */
    const char *name;
    uint64_t kind;
    uint64_t flags;
    const struct flr_nvtx_entry *entries;
    size_t entry_count;
    size_t size;
    size_t packing;
    uint64_t id;
};

struct flr_nvtx_enum_attributes {
    uint64_t given;
    const char *name;
    const void *values;
    size_t value_count;
    size_t size;
    uint64_t id;
};

enum {
    FLR_NVTX_SCHEMA_HAS_SIZE = 1 << 6,
    FLR_NVTX_SCHEMA_HAS_PACKING = 1 << 7,
    FLR_NVTX_SCHEMA_HAS_ID = 1 << 8,
    FLR_NVTX_ENUM_HAS_SIZE = 1 << 4,
    FLR_NVTX_ENUM_HAS_ID = 1 << 5,
    FLR_NVTX_STATIC_SCHEMA = 1, /* these two are kinds. The others are unions */
    FLR_NVTX_DYNAMIC_SCHEMA = 2
};

/* The program chooses ids from the first of these, and the tool from the second. */
#define FLR_NVTX_FIRST_CHOSEN_ID (UINT64_C(1) << 24)
#define FLR_NVTX_FIRST_GIVEN_ID (UINT64_C(1) << 32)

#endif
