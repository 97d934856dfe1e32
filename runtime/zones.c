/* zones.c: the calls that record zones. The first two are the fast path. */
#include "runtime/record.h"

#include <errno.h>

#undef flr_zone_end

#define SITE_GENERATION_SHIFT 32

FLR_ALWAYS_INLINE uint64_t commit_short(struct flr_writer *writer, uint64_t first_word,
                                        uint64_t ticks, uint32_t resting_key)
{
    flr_word *record = flr_writer_record(writer);
    FLR_POKE(&record[0], first_word);
    FLR_POKE(&record[1], ticks);
    return flr_writer_commit(writer, FLR_SHORT_RECORD_WORDS, resting_key);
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

/* A site's state is the generation that it was copied in, above the first word of its record. */
__attribute__((noinline)) static flr_zone begin_slowly(flr_site *site)
{
    struct flr_runtime *runtime = flr_active_runtime();
    if (!runtime) {
        return 0;
    }
    /* ORDER(site-state) acquire: whoever reads this event can read the site. */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    if (state >> SITE_GENERATION_SHIFT != runtime->generation) {
        int saved_errno = errno;
        struct flr_site_content content = flr_site_content_of(site);
        uint64_t id = flr_sites_add(runtime->memory.sites, &content);
        errno = saved_errno;
        if (id == 0) {
            return begin_spelled_out(runtime, &content);
        }
        state = (uint64_t)runtime->generation << SITE_GENERATION_SHIFT | id << FLR_TAG_BITS |
                FLR_TAG_BEGIN;
        /* ORDER(site-state) release */
        __atomic_store_n(&site->state_, state, __ATOMIC_RELEASE);
    }
    struct flr_writer *writer = &flr_this_writer;
    if (!flr_writer_enter_slowly(writer, runtime, FLR_SHORT_RECORD_WORDS)) {
        return flr_refused_handle(runtime);
    }
    return commit_short(writer, (uint32_t)state, flr_ticks(runtime->counter), writer->resting_key);
}

flr_zone flr_zone_begin_at(flr_site *site)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    /* ORDER(site-state) acquire */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    if (FLR_LIKELY(state >> SITE_GENERATION_SHIFT == generation &&
                   flr_writer_enter(writer, generation, FLR_SHORT_RECORD_WORDS))) {
        return commit_short(writer, (uint32_t)state, flr_counter(), generation);
    }
    return begin_slowly(site);
}

static uint64_t end_word(flr_zone zone)
{
    return (zone & ~FLR_TAG_MASK) | FLR_TAG_END;
}

/* Whether the zone began in this writer's recording, on its track. */
static bool began_here(const struct flr_writer *writer, flr_zone zone)
{
    return ((zone ^ writer->next_handle) & (FLR_HANDLE_STEP - 1)) == 0;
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
        commit_short(writer, end_word(zone), flr_ticks(runtime->counter), writer->resting_key);
    }
}

void flr_zone_end(flr_zone zone)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    if (FLR_LIKELY(began_here(writer, zone) &&
                   flr_writer_enter(writer, generation, FLR_SHORT_RECORD_WORDS))) {
        commit_short(writer, end_word(zone), flr_counter(), generation);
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
