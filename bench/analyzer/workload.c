#include "bench/analyzer/workload.h"

#include "analyzer/support/containers/hash.h"
#include "analyzer/support/text.h"
#include "recorder/format/decode/jsonl.h"

#include <stdio.h>

/* These are times the variety. */
#define THREADS 8
#define NAMES 200
#define LOCKS 16
#define FIBERS 64
#define PLACES 512

struct writer {
    struct flr_output output;
    struct flr_event event;
    struct workload totals;
    uint64_t now_ns;
    uint64_t thread;
    uint64_t variety;
};

struct number {
    enum flr_field field; /* FLR_FIELD_SITE, which is 0, ends a list */
    uint64_t value;
};

static void write_row(struct writer *writer, enum flr_kind kind, const char *name,
                      const struct number *numbers)
{
    struct flr_event *event = &writer->event;
    flr_event_reset(event, kind);
    event->seq = ++writer->totals.rows;
    event->time_ns = writer->now_ns += 1 + hash_bytes(&event->seq, sizeof event->seq) % 5000;
    event->thread = writer->thread;
    if (name != NULL) {
        flr_event_set_text(event, kind == FLR_KIND_MESSAGE ? FLR_FIELD_TEXT : FLR_FIELD_NAME,
                           flr_text_of(name));
    }
    for (; numbers->field != FLR_FIELD_SITE; numbers++) {
        flr_event_set_u64(event, numbers->field, numbers->value);
    }
    if (flr_event_has(event, FLR_FIELD_LINE)) {
        flr_event_set_text(event, FLR_FIELD_FILE, flr_text_of("src/server.c"));
    }
    if (kind == FLR_KIND_SAMPLE) {
        flr_event_set_text(event, FLR_FIELD_SAMPLE_KIND, flr_text_of("cpu"));
    }
    flr_jsonl_event(&writer->output, event);
}

#define WITH(field, value)       \
    {                            \
        FLR_FIELD_##field, value \
    }
#define ROW(kind, name, ...) \
    write_row(writer, FLR_KIND_##kind, name, (const struct number[]){__VA_ARGS__, {0}})

/* No id, address or query comes twice, so whatever an analysis keeps for one shows as growth. */
static void write_round(struct writer *writer, uint64_t round)
{
    char name[48];
    unsigned step = (unsigned)(round % (NAMES * writer->variety));
    snprintf(name, sizeof name, "module%u.step%u", step / 10, step % 10);
    uint64_t lock = 1 + round % (LOCKS * writer->variety);
    uint64_t fiber = FLR_FIRST_FIBER + round % (FIBERS * writer->variety);
    uint64_t place = 8192 + round % (PLACES * writer->variety);
    uint64_t query = 2 * round;
    writer->thread = 100 + round % (THREADS * writer->variety);

    ROW(THREAD_WAKEUP, NULL, WITH(TARGET_THREAD, writer->thread));
    ROW(CONTEXT_SWITCH, NULL, WITH(CPU, round % 3), WITH(NEXT_THREAD, writer->thread));
    ROW(FIBER_ENTER, "task", WITH(ID, fiber));
    ROW(ZONE_BEGIN, "request", WITH(ID, 4 * round), WITH(LINE, 10));
    ROW(APP_INFO, NULL, WITH(FLOW, round));
    ROW(ALLOC, "heap", WITH(ADDRESS, 64 * round), WITH(SIZE, 16 + round % 4096));
    for (uint64_t child = 1; child <= 3; child++) {
        ROW(ZONE_BEGIN, name, WITH(ID, 4 * round + child), WITH(LINE, 20));
        ROW(ZONE_END, NULL, WITH(ID, 4 * round + child));
    }
    ROW(LOCK_WAIT, NULL, WITH(ID, lock));
    ROW(LOCK_OBTAIN, NULL, WITH(ID, lock));
    ROW(PLOT, "queue depth", WITH(VALUE_I64, round % 100));
    ROW(LOCK_RELEASE, NULL, WITH(ID, lock));
    ROW(SAMPLE, "timer", WITH(ID, round));
    ROW(SAMPLE_FRAME, "main", WITH(ID, round), WITH(ADDRESS, 4096));
    ROW(SAMPLE_FRAME, name, WITH(ID, round), WITH(ADDRESS, place), WITH(DEPTH, 1));
    ROW(GPU_ZONE_BEGIN, name, WITH(GPU_QUERY, query));
    ROW(GPU_ZONE_END, NULL, WITH(GPU_QUERY, query + 1));
    ROW(GPU_TIME, NULL, WITH(GPU_QUERY, query), WITH(GPU_TIME, writer->now_ns));
    ROW(GPU_TIME, NULL, WITH(GPU_QUERY, query + 1), WITH(GPU_TIME, writer->now_ns));
    ROW(HW_SAMPLE, NULL, WITH(ADDRESS, place));
    ROW(MESSAGE, "request served", {0});
    ROW(FREE, "heap", WITH(ADDRESS, 64 * round));
    ROW(ZONE_END, NULL, WITH(ID, 4 * round));
    ROW(FIBER_LEAVE, NULL, WITH(ID, fiber));
    ROW(CONTEXT_SWITCH, NULL, WITH(CPU, round % 3), WITH(PREV_THREAD, writer->thread));
    ROW(FRAME, NULL, {0});
}

struct workload write_workload(int descriptor, uint64_t bytes, uint64_t variety)
{
    static struct writer the_writer;
    struct writer *writer = &the_writer;
    writer->totals = (struct workload){0};
    writer->now_ns = UINT64_C(1000000000000);
    writer->variety = variety;
    flr_output_init(&writer->output, descriptor);
    ROW(START, "bench", {0});
    while (writer->output.flushed_bytes < bytes && writer->output.error == 0) {
        write_round(writer, ++writer->totals.rounds);
    }
    ROW(STOP, NULL, {0});
    writer->totals.error = -flr_output_flush(&writer->output);
    writer->totals.bytes = writer->output.flushed_bytes;
    return writer->totals;
}
