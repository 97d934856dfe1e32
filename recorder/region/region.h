/* region.h: the one mapping that holds a recording: header, tracks, sites, metadata area, rings,
 * buffer, history, sweep area, watch area, words area. It holds no pointers, and is readable at
 * every instant, since the process can die at any instruction. Its layout is a stored format. What
 * no reader can do without is checksummed, and has a spare at the far end, out of reach of a stray
 * write that hits the header. Pairs: region-clock (clock_turn), region-settled (settled_ns). */
#ifndef FLR_REGION_REGION_H
#define FLR_REGION_REGION_H

#include "recorder/format/decode/decoder.h"
#include "recorder/options/limits.h"
#include "recorder/options/tags.h"
#include "recorder/region/metadata_area.h"
#include "recorder/region/module_area.h"
#include "recorder/region/sweep_area.h"
#include "recorder/region/watch_area.h"
#include "runtime/base/clock.h"
#include "runtime/tracks/runtime.h"

#define FLR_REGION_MAGIC "\211FLREGN\n"
#define FLR_REGION_PROBLEM_BYTES 128

/* What never changes once recording has begun. Every format starts with the first two members. */
struct flr_identity {
    char magic[FLR_MAGIC_BYTES];
    uint64_t format;
    uint64_t buffer_bytes;
    uint32_t pool_units;
    uint32_t track_limit;
    uint64_t window_ns;
    struct flr_clock_pair origin; /* when recording began */
    int64_t wall_offset_ns;
    uint32_t pid;
    uint32_t thread;
    uint32_t counter; /* stamps come from the counter named below */
    uint32_t in_file;
    char clock[16];
    char host[80];
    char program[80];
    char executable[1024];
    char name[256]; /* these three are the user's, and may be empty */
    char detail[1024];
    char tags[FLR_TAGS_BYTES];
};

/* Steps that a clock took against CLOCK_MONOTONIC. */
struct flr_jumps {
    flr_word count;
    flr_word last_ns; /* when the latest was noticed */
    _Atomic int64_t last_by_ns;
};

/* A fault that the process has not recovered from. */
struct flr_last_fault {
    _Atomic uint32_t signal; /* 0: none */
    _Atomic uint32_t thread;
    flr_word time_ns;
};

/* The latest fault that went to a handler of the host's. It proves no crash, but is all that shows
 * one if that handler, or the code that it returned into, ends the process unseen. */
struct flr_handed_fault {
    _Atomic uint32_t signal; /* 0: none, or the rest is being written */
    _Atomic uint32_t thread;
    flr_word time_ns;
    flr_word returned_ns; /* 0 until the handler has returned */
    flr_word address;
    flr_word instruction;
    _Atomic uint32_t has_address;
    _Atomic uint32_t has_stack; /* in the metadata area; never in format 1 */
};

#define FLR_SENDER_NAME_WORDS 2

/* See sender.h. */
struct flr_sender {
    _Atomic uint32_t signal; /* 0: none, or the rest is being written */
    _Atomic uint32_t pid;    /* 0: one outside the host's namespace */
    _Atomic uint32_t user;
    flr_word name[FLR_SENDER_NAME_WORDS];
};

/* Whether a recording ends with threads stuck on their locks. */
enum flr_stall {
    FLR_STALL_NONE,
    FLR_STALL_HANG, /* one has waited long */
    FLR_STALL_DEADLOCK
};

struct flr_stored_pair {
    flr_word ticks;
    flr_word ns;
    flr_word checksum;
};

/* What the header's `end` can be, besides a signal such as SIGTERM that ended the process, or 0. */
enum {
    FLR_END_EXITED = 0x100,   /* a linked program called _exit; the low byte is the status */
    FLR_END_UNWATCHED = 0x200 /* such a signal or _exit would not have been noted */
};

struct flr_region_header {
    struct flr_identity identity;
    uint64_t identity_checksum;
    _Atomic uint32_t track_count;
    _Atomic uint16_t end;
    _Atomic uint16_t stall; /* an enum flr_stall, from a recovery that could write no dump */
    flr_word dumped_ns;     /* when a crash dump was finished; 0 if there is none */
    flr_word buffer_tail;   /* see buffer.h */
    flr_word buffer_head;
    flr_word buffer_capacity;
    flr_word clock_turn; /* its low bit picks the newer of the two pairs */
    struct flr_stored_pair clock_pairs[2];
    flr_word ns_per_tick; /* a double; after a jump, the origin no longer gives it */
    flr_word settled_ns;  /* all that was published before this time is in the buffer, or counted */
    flr_word dumps_written;
    flr_word dumps_failed;
    struct flr_last_fault fault;
    struct flr_jumps counter_jumps;
    struct flr_jumps wall_jumps;
    _Atomic int64_t wall_offset_ns; /* as the wall clock stood when it was last looked at */
    struct flr_shortfalls shortfalls;
    struct flr_handed_fault handed_fault;
    struct flr_epoch_counts epoch_counts;
    flr_word sweep_is_off;
    flr_word has_no_drainer; /* nonzero: the newest clock pair may be of any age */
    flr_word ancestor_ticks; /* these two: an ancestor's origin, for a longer look at the rate */
    flr_word ancestor_ns;
    /* If it ended by this time, that may well have been by _exit or exec, which nothing sees. */
    flr_word may_exit_until_ns;
    flr_word words_area_bytes; /* so much of that area has memory */
    struct flr_sender sender;
    flr_word blocks_from; /* the frames from this position on give the live blocks; 0: none yet */
    flr_word blocks_until_ns; /* all allocations and frees before this time are in the buffer */
    _Atomic uint32_t has_lost_events; /* nonzero: some of the program's never reached the buffer */
    _Atomic uint32_t history_bytes;   /* of the stored journal, plus 1; 0 if there is none */
    flr_word keeps_stderr;            /* nonzero: its dumps may have what it writes there */
    flr_word making;                  /* FLR_BEING_MADE until it takes events */
};

#define FLR_BEING_MADE 0x676E696B616DU /* no value that a stray write is likely to leave */

_Static_assert(sizeof(struct flr_region_header) <= 4 * FLR_KIB, "the tracks begin there");

/* The region's last bytes. */
struct flr_region_spare {
    struct flr_identity identity;
    uint64_t identity_checksum;
    struct flr_stored_pair clock_pair;
};

struct flr_region {
    struct flr_identity identity;     /* a private copy, checked against `bytes` */
    struct flr_region_header *header; /* also the start of the mapping */
    size_t bytes;
    struct flr_runtime_memory memory;
    struct flr_metadata_area *metadata_area;
    struct flr_module_area *module_area; /* NULL in format 1 */
    flr_word *buffer;
    struct flr_double_buffer sweep_area; /* format 1 has none */
    struct flr_words_area *words_area;   /* see words_area.h; NULL in format 1 */
    struct flr_watch_area *watch_area;   /* NULL in format 1 */
    bool is_watched; /* in the recording process: that area has memory, and may be in use */
    struct flr_region_spare *spare;
    bool opened_by_spare;  /* the header's identity had been overwritten */
    uint64_t newer_format; /* 0, unless it could not be opened for being of this one */
};

/* A checkpoint lists every track, so a small buffer allows fewer. */
uint32_t flr_region_track_limit(uint64_t buffer_bytes);

/* BUFFER is the flight buffer and then the history's area. A small one has no such area, nor has
 * format 1. The area holds two journals of the last size, and their notes. */
uint64_t flr_flight_buffer_bytes(const struct flr_identity *identity);
uint64_t flr_history_area_bytes(const struct flr_identity *identity);
uint64_t flr_history_journal_bytes(const struct flr_identity *identity);

/* How far back a dump goes: an eighth more than the window, so that its rows span that at least. */
static inline uint64_t flr_dumped_span_ns(const struct flr_identity *identity)
{
    return flr_min(identity->window_ns, INT64_MAX / 2) +
           flr_min(identity->window_ns, INT64_MAX / 2) / 8;
}

size_t flr_region_bytes(const struct flr_identity *identity);

/* Sets the pointers of a region whose identity is set. */
void flr_region_place(struct flr_region *region, void *mapping);

/* Stores the identity in a region that has been placed. False if there is no memory for it. */
bool flr_region_write_identity(const struct flr_region *region);

/* For memory that is untrusted. Returns NULL, or why it is not a usable region. */
const char *flr_region_open(struct flr_region *region, const void *mapping, size_t bytes);

/* Copies what flr_region_open returned, with the number of a format that is too new. */
void flr_region_explain(const struct flr_region *region, const char *problem,
                        char to[FLR_REGION_PROBLEM_BYTES]);

/* Whether a range can be read without SIGBUS, which a hole in a file on a full tmpfs gives. Ask
 * before following a word of the region that may have been overwritten. May change errno. */
bool flr_region_can_read(const void *start, size_t size);

/* Whether a track past the first can be read, given that the one before it can. */
bool flr_region_can_read_track(const struct flr_region *region, uint32_t index);

/* Whether its dumps are to say where each thread was. */
static inline bool flr_region_is_swept(const struct flr_region *region)
{
    return FLR_PEEK(&region->header->sweep_is_off) != 1;
}

/* Whether its drainer follows the live blocks, which that of format 1 did not. */
static inline bool flr_region_saves_blocks(const struct flr_region *region)
{
    return region->identity.format > 1;
}

/* Every track in use is below this. */
uint32_t flr_region_tracks(const struct flr_region *region);

/* For a dead region: whether its end is as likely to have been an orderly one as a kill. */
static inline bool flr_region_may_have_exited(const struct flr_region_header *header)
{
    uint64_t until_ns = FLR_PEEK(&header->may_exit_until_ns);
    const struct flr_stored_pair *newest = &header->clock_pairs[FLR_PEEK(&header->clock_turn) % 2];
    return (FLR_PEEK(&header->end) & ~FLR_END_UNWATCHED) == 0 && until_ns != 0 &&
           FLR_PEEK(&newest->ns) <= until_ns;
}

/* The newest clock pair. Only one thread at a time stores one. */
void flr_region_store_pair(const struct flr_region *region, struct flr_clock_pair pair);
struct flr_clock_pair flr_region_pair(const struct flr_region *region);

/* Has a runtime stamp its events as the region needs. */
void flr_region_set_clock_of(const struct flr_region *region, struct flr_runtime *runtime);

/* What to add to CLOCK_MONOTONIC for Unix time. */
int64_t flr_region_wall_offset_ns(const struct flr_region *region);

#endif
