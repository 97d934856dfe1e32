/* abi_0_14.c: stands for an object compiled against Tracy 0.14, so it declares the calls itself.
 * It is built with and without TRACY_ON_DEMAND. ABI starts each of its texts. */
#include <stddef.h>
#include <stdint.h>

struct location {
    const char *name, *function, *file;
    uint32_t line, color;
};

struct zone {
    uint32_t id;
    int32_t active;
#ifdef TRACY_ON_DEMAND
    uint64_t connection;
#endif
};

uint64_t ___tracy_alloc_srcloc(uint32_t line, const char *file, size_t file_size,
                               const char *function, size_t function_size, uint32_t color);
struct zone ___tracy_emit_zone_begin(const struct location *at, int32_t active);
struct zone ___tracy_emit_zone_begin_callstack(const struct location *at, int32_t depth,
                                               int32_t active);
struct zone ___tracy_emit_zone_begin_alloc(uint64_t at, int32_t active);
struct zone ___tracy_emit_zone_begin_alloc_callstack(uint64_t at, int32_t depth, int32_t active);
void ___tracy_emit_zone_end(struct zone zone);
void ___tracy_emit_zone_text(struct zone zone, const char *text, size_t size);
void ___tracy_emit_zone_name(struct zone zone, const char *text, size_t size);
void ___tracy_emit_zone_text_fmt(struct zone zone, const char *format, ...);
void ___tracy_emit_zone_name_fmt(struct zone zone, const char *format, ...);
void ___tracy_emit_zone_color(struct zone zone, uint32_t color);
void ___tracy_emit_zone_value(struct zone zone, uint64_t value);

void ___tracy_emit_memory_alloc(const void *block, size_t size);
void ___tracy_emit_memory_alloc_callstack(const void *block, size_t size, int32_t depth);
void ___tracy_emit_memory_alloc_named(const void *block, size_t size, const char *pool);
void ___tracy_emit_memory_alloc_callstack_named(const void *block, size_t size, int32_t depth,
                                                const char *pool);
void ___tracy_emit_memory_free(const void *block);
void ___tracy_emit_memory_free_callstack(const void *block, int32_t depth);
void ___tracy_emit_memory_free_named(const void *block, const char *pool);
void ___tracy_emit_memory_free_callstack_named(const void *block, int32_t depth, const char *pool);
void ___tracy_emit_memory_discard(const char *pool);
void ___tracy_emit_memory_discard_callstack(const char *pool, int32_t depth);

void ENTRY(void);

#define SIZED(literal) literal " and more", sizeof(literal) - 1

static void annotate_and_end(struct zone zone)
{
    ___tracy_emit_zone_text(zone, SIZED(ABI " hello"));
    ___tracy_emit_zone_name(zone, SIZED(ABI " renamed"));
    /* More arguments than there are registers for. */
    ___tracy_emit_zone_text_fmt(zone, "%s %d %.1f %d %d %d %d %d %d %s", ABI, 1, 2.5, 3, 4, 5, 6, 7,
                                8, "nine");
    ___tracy_emit_zone_name_fmt(zone, "%s job %d", ABI, 7);
    ___tracy_emit_zone_color(zone, 0x123456);
    ___tracy_emit_zone_value(zone, UINT64_MAX - 1);
    ___tracy_emit_zone_end(zone);
}

static uint64_t allocated(void)
{
    return ___tracy_alloc_srcloc(2, SIZED("abi.c"), SIZED(ABI), 0);
}

void ENTRY(void)
{
    static const struct location here = {ABI, "entry", "abi.c", 1, 0};
    for (int32_t active = 0; active <= 1; active++) {
        annotate_and_end(___tracy_emit_zone_begin(&here, active));
        annotate_and_end(___tracy_emit_zone_begin_callstack(&here, 0, active));
        annotate_and_end(___tracy_emit_zone_begin_alloc(allocated(), active));
        annotate_and_end(___tracy_emit_zone_begin_alloc_callstack(allocated(), 0, active));
    }

    static char blocks[2];
    ___tracy_emit_memory_alloc(&blocks[0], 1);
    ___tracy_emit_memory_alloc_callstack(&blocks[1], 1, 0);
    ___tracy_emit_memory_free(&blocks[0]);
    ___tracy_emit_memory_free_callstack(&blocks[1], 0);
    ___tracy_emit_memory_alloc_named(&blocks[0], 1, ABI);
    ___tracy_emit_memory_alloc_callstack_named(&blocks[1], 1, 0, ABI);
    ___tracy_emit_memory_free_named(&blocks[0], ABI);
    ___tracy_emit_memory_free_callstack_named(&blocks[1], 0, ABI);
    ___tracy_emit_memory_alloc_named(&blocks[0], 1, ABI);
    ___tracy_emit_memory_discard(ABI);
    ___tracy_emit_memory_alloc_named(&blocks[0], 1, ABI);
    ___tracy_emit_memory_discard_callstack(ABI, 0);
}
