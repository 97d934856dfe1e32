#include "recorder/adapters/nvtx/ranges.h"

#include "recorder/adapters/nvtx/names.h"
#include "recorder/adapters/nvtx/payload_abi.h"
#include "recorder/adapters/nvtx/payloads.h"
#include "recorder/text/print.h"

#include <inttypes.h>
#include <limits.h>

#define MAX_PUSHED 512U
#define KEYS_AND_NUMBERS_BYTES 128 /* enough for those of a category and a payload */
#define PAYLOAD_TEXT_BYTES 1000

struct pushed {
    flr_zone zone;
    uint32_t domain;
    uint32_t level;
};

/* One stack serves all domains. A range that finds it full has a level, but no entry or zone. */
static _Thread_local struct stack {
    uint32_t depths[FLR_NVTX_DOMAINS];
    uint32_t count;
    uint64_t left_out; /* since the stack last had room */
    struct pushed entries[MAX_PUSHED];
} this_stack;

/* PyTorch adds to an operator's name what differs with each call, as in "aten::mm, seq = 3, op_id =
 * 7". Left in the name, it would keep any two calls from being totalled. */
static const char *find_call_details(const char *message)
{
    static const struct flr_text keys[] = {FLR_TEXT(", seq = "), FLR_TEXT(", op_id = "),
                                           FLR_TEXT(", sizes = ")};
    for (const char *at = message; (at = strchr(at, ',')) != NULL; at++) {
        for (size_t key = 0; key < sizeof keys / sizeof keys[0]; key++) {
            if (strncmp(at, keys[key].bytes, keys[key].length) == 0) {
                return at;
            }
        }
    }
    return NULL;
}

/* A zone's text is a list, in which each item starts with ", ". */
static void add_integer(flr_zone zone, int64_t value, struct flr_bytes *text)
{
    if (value >= 0) {
        flr_zone_value(zone, (uint64_t)value);
    } else {
        flr_print(text, ", payload = %ld", value);
    }
}

static void add_real(double value, struct flr_bytes *text)
{
    FLR_PUT_LITERAL(text, ", payload = ");
    flr_nvtx_put_real(text, value);
}

/* A zone's value is unsigned, so any other payload goes in its text. */
static void add_payload(flr_zone zone, const nvtxEventAttributes_t *attributes,
                        struct flr_bytes *text)
{
    switch (attributes->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        flr_zone_value(zone, attributes->payload.ullValue);
        break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        flr_zone_value(zone, attributes->payload.uiValue);
        break;
    case NVTX_PAYLOAD_TYPE_INT64:
        add_integer(zone, attributes->payload.llValue, text);
        break;
    case NVTX_PAYLOAD_TYPE_INT32:
        add_integer(zone, attributes->payload.iValue, text);
        break;
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        add_real(attributes->payload.dValue, text);
        break;
    case NVTX_PAYLOAD_TYPE_FLOAT:
        add_real(attributes->payload.fValue, text);
        break;
    default:
        break;
    }
}

static void add_notes(flr_zone zone, nvtxDomainHandle_t domain,
                      const nvtxEventAttributes_t *attributes, const char *details,
                      const char *entries)
{
    if (zone == 0) {
        return;
    }
    if (attributes->colorType == NVTX_COLOR_ARGB) {
        flr_zone_color(zone, attributes->color & 0xFFFFFF);
    }
    uint32_t number = attributes->category;
    const char *category = number != 0 ? flr_nvtx_category_name(domain, number) : NULL;
    size_t length = strlen(details);
    FLR_NVTX_ROOM(text, length + strlen(entries) + (category ? strlen(category) : 0) +
                            KEYS_AND_NUMBERS_BYTES);
    flr_put_most(&text, details, length);
    if (category) {
        flr_print(&text, ", category = %s", category);
    } else if (number != 0) {
        flr_print(&text, ", category = %u", number);
    }
    add_payload(zone, attributes, &text);
    flr_put_most(&text, entries, strlen(entries));
    if (flr_bytes_text(&text).length != 0) {
        flr_zone_text(zone, flr_bytes_string(&text) + strlen(", "));
    }
}

/* Begins a zone, or with `zone` renames that one. */
static flr_zone give_name(flr_zone zone, nvtxDomainHandle_t domain, const char *message,
                          const char *details)
{
    size_t length = details ? (size_t)(details - message) : 0;
    FLR_NVTX_ROOM(bare, length);
    if (details) {
        flr_put_most(&bare, message, length);
        message = flr_bytes_string(&bare);
    }
    FLR_NVTX_ROOM(qualified, flr_nvtx_qualified_length(domain, message));
    const char *name = flr_nvtx_qualify(domain, message, &qualified);
    if (zone == 0) {
        return flr_zone_begin_named(name);
    }
    flr_zone_rename(zone, name);
    return zone;
}

/* Gives the attributes to `zone`, or with 0 to a new one. `entries` end its text. */
static flr_zone describe(flr_zone zone, nvtxDomainHandle_t domain,
                         const nvtxEventAttributes_t *attributes, const char *entries)
{
    int32_t type = attributes->messageType;
    if (type == NVTX_MESSAGE_TYPE_REGISTERED && attributes->message.registered) {
        flr_site *site = (flr_site *)attributes->message.registered;
        if (zone == 0) {
            zone = flr_zone_begin_at(site);
        } else {
            flr_zone_rename(zone, site->name);
        }
        add_notes(zone, domain, attributes, "", entries);
        return zone;
    }
    const wchar_t *wide = type == NVTX_MESSAGE_TYPE_UNICODE ? attributes->message.unicode : NULL;
    FLR_NVTX_ROOM(narrowed, flr_nvtx_narrowed_length(wide));
    const char *message = type == NVTX_MESSAGE_TYPE_ASCII ? attributes->message.ascii
                                                          : flr_nvtx_narrow(wide, &narrowed);
    const char *details = message ? find_call_details(message) : NULL;
    if (message || zone == 0) {
        zone = give_name(zone, domain, message ? message : "(unnamed)", details);
    }
    add_notes(zone, domain, attributes, details ? details : "", entries);
    return zone;
}

/* Not inlined, so that the other calls do not need its stack. */
__attribute__((noinline)) static flr_zone
describe_by_payloads(flr_zone zone, nvtxDomainHandle_t domain,
                     const nvtxEventAttributes_t *attributes)
{
    FLR_NVTX_ROOM(message, PAYLOAD_TEXT_BYTES);
    FLR_NVTX_ROOM(entries, PAYLOAD_TEXT_BYTES);
    nvtxEventAttributes_t read = flr_nvtx_read_payloads(domain, attributes, &message, &entries);
    return describe(zone, domain, &read, flr_bytes_string(&entries));
}

nvtxRangeId_t flr_nvtx_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    /* Every version of the struct has had all of these members. Programs forget to set its size. */
    static const nvtxEventAttributes_t none;
    attributes = attributes ? attributes : &none;
    return attributes->payloadType == FLR_NVTX_EXTENDED_PAYLOAD
               ? describe_by_payloads(0, domain, attributes)
               : describe(0, domain, attributes, "");
}

void flr_nvtx_amend(nvtxDomainHandle_t domain, nvtxRangeId_t range,
                    const nvtxEventAttributes_t *attributes)
{
    if (range != 0) {
        describe_by_payloads(range, domain, attributes);
    }
}

void flr_nvtx_mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    flr_zone_end(flr_nvtx_start(domain, attributes));
}

int flr_nvtx_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    struct stack *stack = &this_stack;
    uint32_t number = flr_nvtx_domain_number(domain);
    uint32_t level = stack->depths[number];
    if (level == INT_MAX) {
        return -1;
    }
    stack->depths[number]++;
    if (stack->count < MAX_PUSHED) {
        flr_zone zone = flr_nvtx_start(domain, attributes);
        stack->entries[stack->count++] = (struct pushed){zone, number, level};
    } else if (__builtin_popcountll(++stack->left_out) == 1) {
        /* At each doubling, for a program that never pops. */
        FLR_LOG("nvtx: %u ranges are pushed, so deeper ones are not recorded: %" PRIu64 " so far",
                MAX_PUSHED, stack->left_out);
    }
    return (int)level;
}

static void end_entry(struct stack *stack, uint32_t index)
{
    flr_zone_end(stack->entries[index].zone);
    stack->count--;
    memmove(&stack->entries[index], &stack->entries[index + 1],
            (stack->count - index) * sizeof stack->entries[0]);
    if (stack->left_out != 0) {
        FLR_LOG("nvtx: %" PRIu64 " ranges were too deep to be recorded", stack->left_out);
        stack->left_out = 0;
    }
}

/* The entry of the domain's innermost range; NULL if there is none, or it had no room. */
static struct pushed *find_innermost(struct stack *stack, uint32_t domain)
{
    for (uint32_t index = stack->count; index-- > 0;) {
        struct pushed *entry = &stack->entries[index];
        if (entry->domain == domain) {
            return entry->level + 1 == stack->depths[domain] ? entry : NULL;
        }
    }
    return NULL;
}

nvtxRangeId_t flr_nvtx_innermost(nvtxDomainHandle_t domain)
{
    const struct pushed *entry = find_innermost(&this_stack, flr_nvtx_domain_number(domain));
    return entry ? entry->zone : 0;
}

int flr_nvtx_pop(nvtxDomainHandle_t domain)
{
    struct stack *stack = &this_stack;
    uint32_t number = flr_nvtx_domain_number(domain);
    if (stack->depths[number] == 0) {
        return -1;
    }
    const struct pushed *entry = find_innermost(stack, number);
    if (entry) {
        end_entry(stack, (uint32_t)(entry - stack->entries));
    }
    return (int)--stack->depths[number];
}
