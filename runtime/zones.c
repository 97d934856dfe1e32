/* zones.c: the calls that record zones. The first two are the fast path. */
#include "runtime/record.h"

#include <errno.h>

#undef flr_zone_end

#define SITE_WORD_SHIFT 32
#define FAST_PATH __attribute__((hot, aligned(64)))

/* A zone's cost is the two clock reads and the instructions around them, so each one counts. This
 * is flr_writer_commit for a short record, with nothing read twice and the clock read last. */
FLR_ALWAYS_INLINE uint64_t commit_short(struct flr_writer *writer, uint64_t first_word,
                                        bool counter, uint32_t resting_key)
{
    uint64_t position = writer->position;
    uint64_t next = position + FLR_SHORT_RECORD_WORDS * FLR_WORD_BYTES;
    flr_word *record = (flr_word *)(writer->bias + position);
    uint64_t handle = position * FLR_HANDLE_STEP_PER_BYTE + writer->handle_bias;
    flr_word *head = &writer->track->head;
    FLR_POKE(&record[0], first_word);
    writer->position = next;
    atomic_signal_fence(memory_order_seq_cst);
    FLR_POKE(&record[1], flr_ticks(counter));
    /* ORDER(track-publish) release */
    atomic_store_explicit(head, next, memory_order_release);
    flr_writer_set_key(writer, resting_key);
    return handle;
}

/* For when the table of sites is full: the event carries what the site says. */
static flr_zone begin_spelled_out(struct flr_runtime *runtime,
                                  const struct flr_site_content *content)
{
    struct flr_draft draft;
    flr_draft_init(&draft, FLR_KIND_ZONE_BEGIN);
    draft.cut = content->cut;
    flr_draft_text(&draft, FLR_FIELD_NAME, content->name);
    if (content->function.length != 0) {
        flr_draft_text(&draft, FLR_FIELD_FUNCTION, content->function);
    }
    if (content->file.length != 0) {
        flr_draft_text(&draft, FLR_FIELD_FILE, content->file);
    }
    flr_draft_number(&draft, FLR_FIELD_LINE, content->line);
    if (content->color != 0) {
        flr_draft_number(&draft, FLR_FIELD_COLOR, content->color);
    }
    return flr_draft_record(&draft, runtime);
}

/* A site's state is the first word of its record, above the generation that it was copied in. */
__attribute__((noinline)) static flr_zone begin_slowly(flr_site *site)
{
    struct flr_runtime *runtime = flr_active_runtime();
    if (!runtime) {
        return 0;
    }
    /* ORDER(site-state) acquire: whoever reads this event can read the site. */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    if ((uint32_t)state != runtime->generation) {
        int saved_errno = errno;
        struct flr_site_content content = flr_site_content_of(site);
        uint64_t id = flr_sites_add(runtime->memory.sites, &content);
        errno = saved_errno;
        if (id == 0) {
            return begin_spelled_out(runtime, &content);
        }
        state = (id << FLR_TAG_BITS | FLR_TAG_BEGIN) << SITE_WORD_SHIFT | runtime->generation;
        /* ORDER(site-state) release */
        __atomic_store_n(&site->state_, state, __ATOMIC_RELEASE);
    }
    struct flr_writer *writer = &flr_this_writer;
    if (!flr_writer_enter_slowly(writer, runtime, FLR_SHORT_RECORD_WORDS)) {
        flr_writer_refuse(writer, runtime);
        return flr_refused_handle(runtime);
    }
    return commit_short(writer, state >> SITE_WORD_SHIFT, runtime->counter, writer->resting_key);
}

FAST_PATH flr_zone flr_zone_begin_at(flr_site *site)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    /* ORDER(site-state) acquire */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    if (FLR_LIKELY((uint32_t)state == generation &&
                   flr_writer_enter(writer, generation, FLR_SHORT_RECORD_WORDS))) {
        return commit_short(writer, state >> SITE_WORD_SHIFT, true, generation);
    }
    return begin_slowly(site);
}

/* Whether the zone began in this writer's recording, on its track. */
static bool began_here(const struct flr_writer *writer, flr_zone zone)
{
    return (uint32_t)(zone % FLR_HANDLE_STEP) == writer->handle_tag;
}

/* The recording that the zone belongs to, or NULL if there is nothing to record about it. */
static struct flr_runtime *recording_of(flr_zone zone)
{
    struct flr_runtime *runtime = flr_active_runtime();
    if (!runtime || (zone & FLR_TAG_MASK) != flr_refused_handle(runtime)) {
        return NULL;
    }
    if (zone == flr_refused_handle(runtime)) {
        flr_writer_refuse(&flr_this_writer, runtime);
        return NULL;
    }
    return runtime;
}

__attribute__((noinline)) static void end_slowly(flr_zone zone)
{
    struct flr_runtime *runtime = recording_of(zone);
    if (!runtime) {
        return;
    }
    struct flr_writer *writer = &flr_this_writer;
    bool entered = flr_writer_enter_slowly(writer, runtime, FLR_SHORT_RECORD_WORDS);
    if (!entered || !began_here(writer, zone)) {
        FLR_POKE(&flr_writer_track(writer, runtime)->ends_strays, 1);
        /* Unfenced, the stamp could be taken before the hand-over that brought the handle here. */
        flr_counter_fence();
    }
    if (entered) {
        commit_short(writer, zone, runtime->counter, writer->resting_key);
    } else {
        flr_writer_refuse(writer, runtime);
    }
}

FAST_PATH void flr_zone_end(flr_zone zone)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    if (FLR_LIKELY(began_here(writer, zone) &&
                   flr_writer_enter(writer, generation, FLR_SHORT_RECORD_WORDS))) {
        commit_short(writer, zone, true, generation);
        return;
    }
    end_slowly(zone);
}

flr_zone flr_zone_begin_named(const char *name)
{
    struct flr_runtime *runtime = flr_active_runtime();
    if (!runtime) {
        return 0;
    }
    struct flr_draft draft;
    flr_draft_init(&draft, FLR_KIND_ZONE_BEGIN);
    flr_draft_string(&draft, FLR_FIELD_NAME, name, FLR_MAX_TEXT_BYTES);
    return flr_draft_record(&draft, runtime);
}

FLR_ALWAYS_INLINE void annotate(flr_zone zone, enum flr_kind kind, enum flr_field field,
                                const char *string, uint64_t number)
{
    struct flr_runtime *runtime = recording_of(zone);
    if (!runtime) {
        return;
    }
    struct flr_draft draft;
    flr_draft_init(&draft, kind);
    draft.fenced = !began_here(&flr_this_writer, zone);
    flr_draft_number(&draft, FLR_FIELD_ID, zone >> FLR_TAG_BITS);
    if (field == FLR_FIELD_NAME || field == FLR_FIELD_TEXT) {
        flr_draft_string(&draft, field, string, FLR_MAX_TEXT_BYTES);
    } else {
        flr_draft_number(&draft, field, number);
    }
    flr_draft_record(&draft, runtime);
}

void flr_zone_text(flr_zone zone, const char *text)
{
    annotate(zone, FLR_KIND_ZONE_TEXT, FLR_FIELD_TEXT, text, 0);
}

void flr_zone_rename(flr_zone zone, const char *name)
{
    annotate(zone, FLR_KIND_ZONE_NAME, FLR_FIELD_NAME, name, 0);
}

void flr_zone_value(flr_zone zone, uint64_t value)
{
    annotate(zone, FLR_KIND_ZONE_VALUE, FLR_FIELD_VALUE_U64, NULL, value);
}

void flr_zone_color(flr_zone zone, uint32_t rgb)
{
    annotate(zone, FLR_KIND_ZONE_COLOR, FLR_FIELD_COLOR, NULL, rgb);
}
