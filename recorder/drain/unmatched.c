#include "recorder/drain/unmatched.h"

#include "recorder/drain/records.h"

void flr_unmatched_reset(struct flr_unmatched *unmatched)
{
    for (size_t family = 0; family < FLR_UNMATCHED_FAMILIES; family++) {
        unmatched->lists[family].end = unmatched->lists[family].words;
    }
    unmatched->floor = unmatched->lists[FLR_UNMATCHED_ZONES].words;
    unmatched->last_flow = NULL;
    unmatched->pending_places = 0;
    memset(unmatched->locks, 0, sizeof unmatched->locks);
}

_Static_assert(FLR_STEP_WAIT == 0 && FLR_STEP_OBTAIN == 1 && 2 * FLR_UNMATCHED_LOCKS <= 64,
               "each pending step has a bit");

static unsigned earliest_pending(const struct flr_unmatched *unmatched)
{
    unsigned first = (unsigned)__builtin_ctzll(unmatched->pending_places);
    for (uint64_t rest = unmatched->pending_places; rest != 0; rest &= rest - 1) {
        unsigned place = (unsigned)__builtin_ctzll(rest);
        if (unmatched->pending[place][FLR_UNMATCHED_SEQ] <
            unmatched->pending[first][FLR_UNMATCHED_SEQ]) {
            first = place;
        }
    }
    return first;
}

void flr_unmatched_list_pending(struct flr_unmatched *unmatched)
{
    struct flr_unmatched_list *list = &unmatched->lists[FLR_UNMATCHED_LOCK_STEPS];
    while (unmatched->pending_places != 0) {
        unsigned place = earliest_pending(unmatched);
        const uint64_t *entry = unmatched->pending[place];
        unmatched->pending_places &= ~FLR_BIT(place);
        memcpy(list->end, entry, sizeof unmatched->pending[place]);
        list->end +=
            FLR_UNMATCHED_RECORD + flr_record_words(entry + FLR_UNMATCHED_RECORD, FLR_BLOCK_WORDS);
        uint64_t *known = &unmatched->locks[place / 2];
        *known = *known & (FLR_LOCK_HELD | FLR_LOCK_AT_REST)
                     ? (*known & ~(uint64_t)FLR_LOCK_PROGRESS_MASK) | FLR_LOCK_AT_REST
                     : 0;
    }
}

static size_t words_in(const struct flr_unmatched_list *list)
{
    return (size_t)(list->end - list->words);
}

bool flr_unmatched_is_full(const struct flr_unmatched *unmatched)
{
    size_t most_words = 0;
    for (size_t family = 0; family < FLR_UNMATCHED_FAMILIES; family++) {
        most_words = flr_max(most_words, words_in(&unmatched->lists[family]));
    }
    return most_words >= FLR_UNMATCHED_WORDS;
}

const uint64_t *flr_unmatched_read(const uint64_t *entry, uint32_t track, struct flr_event *event)
{
    const uint64_t *record = entry + FLR_UNMATCHED_RECORD;
    size_t size = flr_record_words(record, FLR_BLOCK_WORDS);
    flr_record_read(record, size, event);
    event->time_ns = entry[FLR_UNMATCHED_NS];
    event->thread = entry[FLR_UNMATCHED_THREAD];
    if (event->kind == FLR_KIND_ZONE_BEGIN) {
        flr_event_set_u64(event, FLR_FIELD_ID, flr_zone_id(track, entry[FLR_UNMATCHED_SEQ]));
    }
    return record + size;
}

bool flr_unmatched_next(const struct flr_unmatched *unmatched, const struct flr_chunk *chunk,
                        struct flr_unmatched_walk *walk, struct flr_event *event)
{
    const uint64_t *first = NULL;
    size_t *its_place = NULL;
    for (size_t family = 0; family < FLR_UNMATCHED_FAMILIES; family++) {
        const struct flr_unmatched_list *list = &unmatched->lists[family];
        const uint64_t *entry = &list->words[walk->at[family]];
        if (entry < list->end && (!first || entry[FLR_UNMATCHED_SEQ] < first[FLR_UNMATCHED_SEQ])) {
            first = entry;
            its_place = &walk->at[family];
        }
    }
    if (first) {
        *its_place += (size_t)(flr_unmatched_read(first, chunk->track, event) - first);
    }
    return first != NULL;
}
