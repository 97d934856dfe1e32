/* mixed.c: makes Tracy 0.13's calls in between those of two objects built for 0.14. */
#include "tracy/TracyC.h"

void record_plain(void);
void record_on_demand(void);

static void record_0_13(void)
{
    static const struct ___tracy_source_location_data here = {"0.13", "entry", "mixed.c", 1, 0};
    static char blocks[2];
    TracyCZoneCtx zone = ___tracy_emit_zone_begin(&here, 1);
    ___tracy_emit_zone_text(zone, "0.13 hello and more", 10);
    ___tracy_emit_zone_color(zone, 0x123456);
    ___tracy_emit_zone_value(zone, UINT64_MAX - 1);
    ___tracy_emit_zone_end(zone);
    ___tracy_emit_memory_alloc_named(&blocks[0], 1, 0, "0.13");
    ___tracy_emit_memory_alloc_callstack_named(&blocks[1], 1, 0, 1, "0.13");
    ___tracy_emit_memory_free_named(&blocks[0], 1, "0.13");
    ___tracy_emit_memory_free_callstack_named(&blocks[1], 0, 0, "0.13");
}

int main(void)
{
    record_0_13();
    record_on_demand();
    record_0_13();
    record_plain();
    return 0;
}
