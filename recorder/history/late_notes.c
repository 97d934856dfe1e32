#include "recorder/history/late_notes.h"

#include "recorder/history/cut.h"

enum {
    LATE_NOTE_SCORE = FLR_SCORES - 1 /* which no length has */
};

static uint32_t hash_of_zone(const struct flr_event *row)
{
    return (uint32_t)(flr_scatter(flr_event_u64(row, FLR_FIELD_ID)) >> 32);
}

struct flr_journal_head flr_head_of_late_note(const struct flr_event *note)
{
    return (struct flr_journal_head){.flags = FLR_CLASS_OTHER,
                                     .score = LATE_NOTE_SCORE,
                                     .source = hash_of_zone(note),
                                     .end_ns = note->time_ns};
}

static bool is_late_note(struct flr_journal_head head)
{
    return head.flags == FLR_CLASS_OTHER && head.score == LATE_NOTE_SCORE;
}

static bool is_zone_item(struct flr_journal_head head)
{
    return !(head.flags & FLR_IS_SERIES) &&
           flr_total_kind_of(head.flags % FLR_CLASSES) == FLR_TOTAL_ZONE;
}

/* The waiting notes, in the order of their zones' hashes. */
struct notes {
    const uint64_t *first;
    const uint64_t *end;
};

static const uint64_t *first_from(struct notes notes, uint64_t hash)
{
    while (notes.first < notes.end) {
        const uint64_t *middle = notes.first + (notes.end - notes.first) / 2;
        notes = *middle >> 32 < hash ? (struct notes){middle + 1, notes.end}
                                     : (struct notes){notes.first, middle};
    }
    return notes.first;
}

static uint64_t fingerprint_of(const struct flr_event *row)
{
    struct flr_text text =
        flr_event_text(row, row->kind == FLR_KIND_ZONE_NAME ? FLR_FIELD_NAME : FLR_FIELD_TEXT);
    uint64_t numbers[] = {row->kind, row->time_ns, row->thread,
                          flr_event_u64(row, FLR_FIELD_VALUE_U64),
                          flr_event_u64(row, FLR_FIELD_COLOR)};
    return flr_hash(text.bytes, text.length, flr_hash(numbers, sizeof numbers, 0));
}

/* A note that came ahead of its zone's begin has waited in the open state too, and so may be among
 * the first `count` rows already. */
static bool is_new(const struct flr_note_joining *joining, size_t count)
{
    uint64_t fingerprint = fingerprint_of(&joining->note);
    while (count > 0 && joining->fingerprints[count - 1] != fingerprint) {
        count--;
    }
    return count == 0;
}

/* Goes before the zone's end, which has just been read. */
static void put_notes(struct flr_history *history, struct notes notes)
{
    struct flr_note_joining *joining = &history->joining;
    struct flr_event *note = &joining->note;
    size_t rows = joining->zone_reader.count;
    for (; notes.first < notes.end && rows < FLR_MOST_ITEM_ROWS; notes.first++) {
        flr_item_open(&joining->note_reader, flr_entry_of(&history->journal, *notes.first));
        if (flr_item_next_row(&joining->note_reader, note) &&
            flr_event_u64(note, FLR_FIELD_ID) == flr_event_u64(&joining->row, FLR_FIELD_ID) &&
            note->time_ns <= joining->row.time_ns &&
            is_new(joining, joining->zone_reader.count - 1)) {
            flr_item_put_row(&joining->writer, note);
            rows++;
        }
    }
}

/* Writes the zone's item with its notes into `room`. False if it has none. */
static bool join(struct flr_history *history, const uint8_t *item, struct notes notes,
                 uint8_t *room)
{
    struct flr_note_joining *joining = &history->joining;
    struct flr_item_reader *reader = &joining->zone_reader;
    struct flr_event *row = &joining->row;
    flr_item_open(reader, item);
    if (!flr_item_next_row(reader, row)) {
        return false;
    }
    uint64_t hash = hash_of_zone(row);
    notes = (struct notes){first_from(notes, hash), first_from(notes, hash + 1)};
    if (notes.first == notes.end) {
        return false;
    }
    flr_item_begin(&joining->writer, room, flr_head_at(item), reader->thread);
    do {
        if (!flr_cursor_has_more(&reader->rows)) {
            put_notes(history, notes);
        }
        joining->fingerprints[reader->count - 1] = fingerprint_of(row);
        flr_item_put_row(&joining->writer, row);
    } while (reader->count < FLR_MOST_ITEM_ROWS && flr_item_next_row(reader, row));
    return row->kind == FLR_KIND_ZONE_END && flr_item_finish(&joining->writer);
}

void flr_join_late_notes(struct flr_history *history)
{
    struct flr_journal *journal = &history->journal;
    if (!history->may_have_late_notes) {
        return;
    }
    history->may_have_late_notes = false;
    size_t count = 0;
    size_t spare_bytes = 0; /* what the notes took, so that the journal cannot grow */
    FLR_FOR_EACH_ENTRY (entry, journal) {
        struct flr_journal_head head = flr_head_at(entry);
        if (is_late_note(head)) {
            journal->keys[count++] = flr_sort_key(journal, entry, (uint64_t)head.source << 32);
            spare_bytes += head.size;
        }
    }
    if (count == 0) {
        return;
    }
    flr_journal_sort(journal, count);
    struct notes notes = {journal->keys, journal->keys + count};
    size_t used = 0;
    FLR_FOR_EACH_ENTRY (entry, journal) {
        struct flr_journal_head head = flr_head_at(entry);
        uint8_t *room = journal->scratch + used;
        if (is_zone_item(head) && join(history, entry, notes, room) &&
            flr_head_at(room).size <= head.size + spare_bytes) {
            spare_bytes = spare_bytes + head.size - flr_head_at(room).size;
            used += flr_head_at(room).size;
        } else if (!is_late_note(head)) {
            memcpy(room, entry, head.size);
            used += head.size;
        }
    }
    memcpy(journal->entries, journal->scratch, used);
    flr_journal_adopt(journal, used);
    journal->was_rewritten = true;
}
