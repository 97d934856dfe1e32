/* zones.c: Tracy's zones. A context is a zone's handle, with the low half, which is never 0 in a
 * zone that is recorded, in `active`.
 * Under TRACY_ON_DEMAND, Tracy 0.14 adds a second word to the context, which moves every later
 * argument along by one register. Each begin therefore returns a second word, the zone's mark, in a
 * register that other callers ignore. A call whose second word is that mark has the wide context.
 */
#include "recorder/adapters/tracy/locations.h"

#include "runtime/base/hash.h"

#define SAME_PLACE(member) (offsetof(flr_site, member) == offsetof(flr_tracy_location_, member))
_Static_assert(SAME_PLACE(name) && SAME_PLACE(function) && SAME_PLACE(file) && SAME_PLACE(line) &&
                   SAME_PLACE(color) && sizeof(struct flr_tracy_site_) == sizeof(flr_site),
               "a site of the headers is an flr_site, and both start as a location does");

struct wide_context {
    TracyCZoneCtx zone;
    uint64_t mark;
};

/* clang-format off */
struct wide_context begin_zone(const flr_tracy_location_ *location, int32_t active)
    EXPORTED_AS(___tracy_emit_zone_begin);
struct wide_context begin_zone_with_stack(const flr_tracy_location_ *location, int32_t depth,
                                          int32_t active)
    EXPORTED_AS(___tracy_emit_zone_begin_callstack);
struct wide_context begin_allocated(uint64_t location, int32_t active)
    EXPORTED_AS(___tracy_emit_zone_begin_alloc);
struct wide_context begin_allocated_with_stack(uint64_t location, int32_t depth, int32_t active)
    EXPORTED_AS(___tracy_emit_zone_begin_alloc_callstack);

void zone_text(TracyCZoneCtx zone, uint64_t second, uint64_t third, uint64_t fourth)
    EXPORTED_AS(___tracy_emit_zone_text);
void zone_name(TracyCZoneCtx zone, uint64_t second, uint64_t third, uint64_t fourth)
    EXPORTED_AS(___tracy_emit_zone_name);
void zone_text_format(TracyCZoneCtx zone, uint64_t second, ...)
    EXPORTED_AS(___tracy_emit_zone_text_fmt);
void zone_name_format(TracyCZoneCtx zone, uint64_t second, ...)
    EXPORTED_AS(___tracy_emit_zone_name_fmt);
void zone_color(TracyCZoneCtx zone, uint64_t second, uint64_t third)
    EXPORTED_AS(___tracy_emit_zone_color);
void zone_value(TracyCZoneCtx zone, uint64_t second, uint64_t third)
    EXPORTED_AS(___tracy_emit_zone_value);
/* clang-format on */

/* No text has this address: bit 63 on x86-64, and bit 55 on AArch64, select the kernel's half. It
 * depends on the zone, so that no constant of a program's is taken for it as a value. */
static uint64_t mark_of(flr_zone zone)
{
    return flr_scatter(zone) | FLR_BIT(63) | FLR_BIT(55);
}

static TracyCZoneCtx context_of(flr_zone zone)
{
    return (TracyCZoneCtx){.id = (uint32_t)(zone >> 32), .active = (int32_t)(uint32_t)zone};
}

static flr_zone zone_of(TracyCZoneCtx context)
{
    return context.active ? (uint64_t)context.id << 32 | (uint32_t)context.active : 0;
}

static bool is_wide(TracyCZoneCtx context, uint64_t second)
{
    return second == mark_of(zone_of(context));
}

static struct wide_context begin(const flr_tracy_location_ *location, int32_t depth, int32_t active,
                                 uintptr_t caller)
{
    flr_zone zone = 0;
    if (active) {
        start_if_early();
        flr_site spare;
        flr_site *site = flr_tracy_site(location, &spare);
        zone = site == &spare ? flr_zone_begin_unlisted_(site) : flr_zone_begin_if_on_(site);
    }
    flr_tracy_finish_with(location);
    add_stack(zone ? depth : 0, caller);
    return (struct wide_context){context_of(zone), mark_of(zone)};
}

TracyCZoneCtx flr_tracy_zone_begin_(struct flr_tracy_site_ *site, int32_t depth, int32_t active)
{
    if (__builtin_expect(active && depth <= 0 && site->location.name &&
                             FLR_PEEK(&flr_tracy_tried_to_start),
                         1)) {
        return context_of(flr_zone_begin_if_on_((flr_site *)site));
    }
    return begin(&site->location, depth, active, CALLER).zone;
}

struct wide_context begin_zone(const flr_tracy_location_ *location, int32_t active)
{
    return begin(location, 0, active, 0);
}

struct wide_context begin_zone_with_stack(const flr_tracy_location_ *location, int32_t depth,
                                          int32_t active)
{
    return begin(location, depth, active, CALLER);
}

struct wide_context begin_allocated(uint64_t location, int32_t active)
{
    return begin((const flr_tracy_location_ *)location, 0, active, 0);
}

struct wide_context begin_allocated_with_stack(uint64_t location, int32_t depth, int32_t active)
{
    return begin((const flr_tracy_location_ *)location, depth, active, CALLER);
}

void ___tracy_emit_zone_end(TracyCZoneCtx zone)
{
    flr_zone_end(zone_of(zone));
}

typedef void text_call(flr_zone zone, const char *text);

static void add_text(text_call *record, TracyCZoneCtx zone, uint64_t second, uint64_t third,
                     uint64_t fourth)
{
    if (!zone.active) {
        return;
    }
    bool wide = is_wide(zone, second);
    const char *text = (const char *)(wide ? third : second);
    size_t size = wide ? fourth : third;
    /* A size without a text is a wide context that a binding rebuilt without its mark. */
    if (text || size == 0) {
        TERMINATED(copy, text, size);
        record(zone_of(zone), copy);
    }
}

void zone_text(TracyCZoneCtx zone, uint64_t second, uint64_t third, uint64_t fourth)
{
    add_text(flr_zone_text, zone, second, third, fourth);
}

void zone_name(TracyCZoneCtx zone, uint64_t second, uint64_t third, uint64_t fourth)
{
    add_text(flr_zone_rename, zone, second, third, fourth);
}

/* On Linux, both processors pass an unnamed argument just as they do a named one. So the format
 * that follows a wide context can be taken as the first of the unnamed ones. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void add_formatted(text_call *record, TracyCZoneCtx zone, uint64_t second, va_list rest)
{
    if (!zone.active) {
        return;
    }
    const char *format = is_wide(zone, second) ? va_arg(rest, const char *) : (const char *)second;
    struct formatted formatted;
    if (format_text(&formatted, format, rest)) {
        record(zone_of(zone), formatted.text);
    }
}
#pragma GCC diagnostic pop

void zone_text_format(TracyCZoneCtx zone, uint64_t second, ...)
{
    va_list rest;
    va_start(rest, second);
    add_formatted(flr_zone_text, zone, second, rest);
    va_end(rest);
}

void zone_name_format(TracyCZoneCtx zone, uint64_t second, ...)
{
    va_list rest;
    va_start(rest, second);
    add_formatted(flr_zone_rename, zone, second, rest);
    va_end(rest);
}

void zone_color(TracyCZoneCtx zone, uint64_t second, uint64_t third)
{
    flr_zone_color(zone_of(zone), (uint32_t)(is_wide(zone, second) ? third : second));
}

void zone_value(TracyCZoneCtx zone, uint64_t second, uint64_t third)
{
    flr_zone_value(zone_of(zone), is_wide(zone, second) ? third : second);
}
