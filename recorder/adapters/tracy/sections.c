/* sections.c: Tracy's sections, as zones. A section's id has 32 bits and a zone's handle 64, so a
 * table holds the handle of each open section, in the slot that its id gives. */
#include "recorder/adapters/tracy/locations.h"

enum {
    SLOTS = 1 << 12
};

/* The program's own hand-over of an id orders the accesses to its zone. */
static struct section {
    _Atomic uint32_t id; /* 0 in a free slot */
    _Atomic flr_zone zone;
} sections[SLOTS];

static _Atomic uint32_t last_id;
static const char *_Atomic category_names[UINT16_MAX + 1];

/* A new id whose slot was free, or 0. */
static uint32_t take_id(void)
{
    uint32_t first = FLR_COUNT(&last_id, 1) + 1;
    for (uint32_t id = first; id - first < SLOTS; id++) {
        _Atomic uint32_t *slot = &sections[id % SLOTS].id;
        if (id != 0 && FLR_PEEK(slot) == 0 &&
            atomic_compare_exchange_strong(slot, &(uint32_t){0}, id)) {
            /* The ids that were passed over are spent too, so that this one is not given again. */
            FLR_COUNT(&last_id, id - first);
            return id;
        }
    }
    return 0;
}

uint32_t flr_tracy_section_enter_(uint16_t category, const char *format, ...)
{
    start_if_early();
    struct formatted name;
    va_list arguments;
    va_start(arguments, format);
    bool formatted = format_text(&name, format, arguments);
    va_end(arguments);
    if (!formatted) {
        return 0;
    }
    uint32_t id = take_id();
    if (id == 0) {
        FLR_LOG("section %s is not recorded, because %d others are open", name.text, SLOTS);
        return 0;
    }
    flr_zone zone = flr_zone_begin_named(name.text);
    const char *category_name = atomic_load(&category_names[category]);
    if (category_name) {
        flr_zone_text(zone, category_name);
    }
    if (category != 0) {
        flr_zone_value(zone, category);
    }
    FLR_POKE(&sections[id % SLOTS].zone, zone);
    return id;
}

void flr_tracy_section_leave_(uint32_t id)
{
    struct section *section = &sections[id % SLOTS];
    /* Read before the slot is given up, when another section may take it. */
    flr_zone zone = FLR_PEEK(&section->zone);
    if (id != 0 && atomic_compare_exchange_strong(&section->id, &id, 0)) {
        flr_zone_end(zone);
    }
}

void flr_tracy_section_setup_(uint16_t category, const char *format, ...)
{
    struct formatted name;
    va_list arguments;
    va_start(arguments, format);
    bool formatted = format_text(&name, format, arguments);
    va_end(arguments);
    const struct place *kept =
        formatted && *name.text ? flr_tracy_named_place(name.text, "TracySectionSetup") : NULL;
    atomic_store(&category_names[category], kept ? kept->site.name : NULL);
}
