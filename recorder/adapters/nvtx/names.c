/* names.c: two fixed tables, whose slots are claimed once and never given back. With no lock in
 * them, a fork may come at any moment. */
#include "recorder/adapters/nvtx/names.h"

#include "recorder/text/print.h"
#include "runtime/base/hash.h"
#include "runtime/log_format.h"

#include <stdatomic.h>
#include <wchar.h>

#define OVERFLOW_DOMAIN (FLR_NVTX_DOMAINS - 1)
#define CATEGORIES 1024U
#define MAX_UTF8_BYTES 4

static const char *_Atomic domain_names[FLR_NVTX_DOMAINS] = {[OVERFLOW_DOMAIN] =
                                                                 "(too many domains)"};

static struct category {
    _Atomic uint64_t key; /* 0 while free, which no category's is */
    const char *_Atomic name;
} categories[CATEGORIES];

const char *flr_nvtx_keep(const char *text)
{
    return flr_site_intern(text ? text : "(null)", NULL, NULL, 0)->name;
}

nvtxDomainHandle_t flr_nvtx_create_domain(const char *name)
{
    const char *kept = flr_nvtx_keep(name);
    uintptr_t number = 1;
    for (; number < OVERFLOW_DOMAIN; number++) {
        const char *found = NULL;
        if (atomic_compare_exchange_strong(&domain_names[number], &found, kept) || found == kept) {
            break;
        }
    }
    return (nvtxDomainHandle_t)number;
}

static const char *domain_name(nvtxDomainHandle_t domain)
{
    return atomic_load(&domain_names[flr_nvtx_domain_number(domain)]);
}

size_t flr_nvtx_qualified_length(nvtxDomainHandle_t domain, const char *text)
{
    const char *prefix = domain_name(domain);
    return prefix ? strlen(prefix) + 1 + strnlen(text, FLR_NVTX_TEXT_BYTES) : 0;
}

const char *flr_nvtx_qualify(nvtxDomainHandle_t domain, const char *text, struct flr_bytes *room)
{
    const char *prefix = domain_name(domain);
    if (!prefix) {
        return text;
    }
    flr_put_most(room, prefix, strlen(prefix));
    flr_put_byte(room, '.');
    flr_put_most(room, text, strnlen(text, FLR_NVTX_TEXT_BYTES));
    return flr_bytes_string(room);
}

nvtxStringHandle_t flr_nvtx_register(nvtxDomainHandle_t domain, const char *text)
{
    text = text ? text : "(null)";
    FLR_NVTX_ROOM(room, flr_nvtx_qualified_length(domain, text));
    const char *name = flr_nvtx_qualify(domain, text, &room);
    return (nvtxStringHandle_t)flr_site_intern(name, NULL, NULL, 0);
}

const char *flr_nvtx_registered_text(nvtxDomainHandle_t domain, nvtxStringHandle_t string)
{
    const char *name = ((const flr_site *)string)->name;
    const char *prefix = domain_name(domain);
    size_t length = prefix ? strlen(prefix) : 0;
    return prefix && strncmp(name, prefix, length) == 0 && name[length] == '.' ? name + length + 1
                                                                               : name;
}

static struct category *find_category(nvtxDomainHandle_t domain, uint32_t number, bool claims)
{
    uint64_t key = (uint64_t)(flr_nvtx_domain_number(domain) + 1) << 32 | number;
    uint64_t first = flr_scatter(key) >> 32;
    for (uint64_t slot = first; slot < first + CATEGORIES; slot++) {
        struct category *category = &categories[slot % CATEGORIES];
        uint64_t found = atomic_load(&category->key);
        if (found == 0 && !claims) {
            break;
        }
        if ((found == 0 && atomic_compare_exchange_strong(&category->key, &found, key)) ||
            found == key) {
            return category;
        }
    }
    return NULL;
}

void flr_nvtx_name_category(nvtxDomainHandle_t domain, uint32_t category, const char *name)
{
    struct category *slot = find_category(domain, category, true);
    if (slot) {
        atomic_store(&slot->name, flr_nvtx_keep(name));
    }
}

const char *flr_nvtx_category_name(nvtxDomainHandle_t domain, uint32_t category)
{
    struct category *slot = find_category(domain, category, false);
    return slot ? atomic_load(&slot->name) : NULL;
}

size_t flr_nvtx_narrowed_length(const wchar_t *text)
{
    return text ? MAX_UTF8_BYTES * wcsnlen(text, FLR_NVTX_TEXT_BYTES) : 0;
}

const char *flr_nvtx_narrow(const wchar_t *text, struct flr_bytes *room)
{
    if (!text) {
        return NULL;
    }
    for (char bytes[MAX_UTF8_BYTES]; *text && flr_bytes_fit(room, sizeof bytes + 1); text++) {
        flr_put(room, bytes, flr_utf8_encode(bytes, (uint32_t)*text));
    }
    return flr_bytes_string(room);
}
