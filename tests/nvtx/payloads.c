/* payloads.c: the calls of NVTX's payload extension, by its own headers. It fails if a call gives
 * the wrong level. */
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(90)))

#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define ENTRY(kind, ...)                                    \
    {                                                       \
        .type = NVTX_PAYLOAD_ENTRY_TYPE_##kind, __VA_ARGS__ \
    }
#define FIELD(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
#define SCHEMA(domain, kind, list, more_fields, ...)                                        \
    nvtxPayloadSchemaRegister(                                                              \
        domain, &(nvtxPayloadSchemaAttr_t){.fieldMask = FIELD(TYPE) | FIELD(ENTRIES) |      \
                                                        FIELD(NUM_ENTRIES) | (more_fields), \
                                           .type = NVTX_PAYLOAD_SCHEMA_TYPE_##kind,         \
                                           .entries = (list),                               \
                                           .numEntries = sizeof(list) / sizeof *(list),     \
                                           __VA_ARGS__})
#define ONE(schema, value) &(nvtxPayloadData_t){schema, sizeof(value), &(value)}, 1
#define TEXT(text) &(nvtxPayloadData_t){NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, SIZE_MAX, text}, 1

static void pairing(void)
{
    EXPECT(nvtxRangePushA("outer") == 0);
    EXPECT(nvtxRangePushPayload(NULL, TEXT("inner")) == 1);
    EXPECT(nvtxRangePop() == 1);
    EXPECT(nvtxRangePushA("plain") == 1);
    EXPECT(nvtxRangePopPayload(NULL, NULL, 0) == 1);
    EXPECT(nvtxRangePushPayload(NULL, NULL, 0) == 1);
    EXPECT(nvtxRangePopPayload(NULL, TEXT("renamed")) == 1);
    nvtxRangeEnd(nvtxRangeStartPayload(NULL, TEXT("started")));
    nvtxRangeEndPayload(NULL, nvtxRangeStartA("ended"), NULL, 0);
    nvtxMarkPayload(NULL, TEXT("mark"));
    nvtxCounterSampleInt64(NULL, 1, 1);
    EXPECT(nvtxRangePop() == 0 && nvtxRangePopPayload(NULL, NULL, 0) < 0);
    EXPECT(nvtxDomainIsEnabled(NULL));
}

static void static_schemas(nvtxDomainHandle_t net)
{
    uint64_t mode = nvtxPayloadEnumRegister(
        net,
        &(nvtxPayloadEnumAttr_t){.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE, .sizeOfEnum = 2});
    const struct {
        int8_t small;
        double ratio;
        uint16_t mode;
        int32_t skipped[3];
        const char *message;
        char fixed[3];
        uint32_t color;
        uint32_t category;
        const char *not_followed;
        size_t bytes;
    } natural = {-3, 0.5, 2, {0}, "send", {'a', 'b', 'c'}, 0xFF102030, 9, (const char *)1, 4096};
    const nvtxPayloadSchemaEntry_t entries[] = {
        ENTRY(INT8, .name = "small"),
        ENTRY(DOUBLE, .name = "ratio"),
        {.type = mode, .name = "mode"},
        ENTRY(INT32, .flags = FLAG(ARRAY_FIXED_SIZE), .arrayOrUnionDetail = 3),
        ENTRY(CSTRING, .flags = FLAG(EVENT_MESSAGE)),
        ENTRY(CSTRING, .name = "fixed", .arrayOrUnionDetail = 3),
        ENTRY(COLOR_ARGB, .name = "color"),
        ENTRY(CATEGORY, .name = "category"),
        ENTRY(CSTRING, .name = "not followed"),
        ENTRY(SIZE, .name = "bytes")};
    nvtxMarkPayload(net, ONE(SCHEMA(net, STATIC, entries, 0, .name = NULL), natural));

    const struct __attribute__((packed)) {
        uint8_t hidden;
        nvtxStringHandle_t message;
        float load;
    } packed = {1, nvtxDomainRegisterStringA(net, "packed"), 2.5F};
    const nvtxPayloadSchemaEntry_t packed_entries[] = {
        ENTRY(UINT8, .flags = FLAG(HIDE)),
        ENTRY(NVTX_REGISTERED_STRING_HANDLE, .flags = FLAG(EVENT_MESSAGE)),
        ENTRY(FLOAT, .name = "load")};
    uint64_t id = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 5;
    EXPECT(SCHEMA(net, STATIC, packed_entries, FIELD(ALIGNMENT) | FIELD(SCHEMA_ID), .packAlign = 1,
                  .schemaId = id) == id);
    nvtxMarkPayload(net, ONE(id, packed));
}

static void dynamic_schema(nvtxDomainHandle_t net)
{
    const struct {
        char peer[3];
        uint8_t length;
        uint16_t message[3];
        uint32_t port;
    } dynamic = {"db", 3, {'x', 0xD83D, 0xDE00}, 5432};
    const nvtxPayloadSchemaEntry_t entries[] = {
        ENTRY(CSTRING, .flags = FLAG(ARRAY_ZERO_TERMINATED), .name = "peer"),
        ENTRY(UINT8, .flags = FLAG(HIDE)),
        ENTRY(CSTRING_UTF16, .flags = FLAG(EVENT_MESSAGE) | FLAG(ARRAY_LENGTH_INDEX),
              .arrayOrUnionDetail = 1),
        ENTRY(UINT32, .name = "port")};
    uint64_t id = SCHEMA(net, DYNAMIC, entries, 0, .name = NULL);
    nvtxMarkPayload(net, ONE(id, dynamic));

    /* A payload that is shorter than its schema, and ends where the memory does. */
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
    for (size_t size = 0; size < sizeof dynamic; size++) {
        nvtxPayloadData_t payload = {size < 10 ? id : 77777, size,
                                     memcpy(memory + page - size, &dynamic, size)};
        /* What nvtxPayloadMark does, whose macro in CUDA 13.0 does not compile as C. */
        nvtxDomainMarkEx(net, &(nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_ASCII,
                                                       .message.ascii = size == 2 ? "cut" : "other",
                                                       .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                                                       .payload.ullValue = (uintptr_t)&payload,
                                                       .reserved0 = 1});
    }
}

/* As when two libraries choose the same id. */
static void shared_id(nvtxDomainHandle_t net)
{
    uint64_t id = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
    const nvtxPayloadSchemaEntry_t as_text[] = {ENTRY(CSTRING, .flags = FLAG(EVENT_MESSAGE))};
    const nvtxPayloadSchemaEntry_t as_number[] = {ENTRY(UINT64, .name = "count")};
    const struct {
        const char *message;
    } text = {"registered twice"};
    uint64_t number = 8;
    SCHEMA(net, STATIC, as_text, FIELD(SCHEMA_ID), .schemaId = id);
    SCHEMA(net, STATIC, as_text, FIELD(SCHEMA_ID), .schemaId = id);
    nvtxMarkPayload(net, ONE(id, text));
    SCHEMA(net, STATIC, as_number, FIELD(SCHEMA_ID), .schemaId = id);
    nvtxMarkPayload(net, ONE(id, number));
}

int main(int count, char **arguments)
{
    if (strcmp(arguments[count - 1], "pairing") == 0) {
        pairing();
    } else {
        static_schemas(nvtxDomainCreateA("net"));
        dynamic_schema(nvtxDomainCreateA("net"));
        shared_id(nvtxDomainCreateA("net"));
    }
    return 0;
}
