#include "recorder/dump/stall.h"

#include "recorder/host/memory.h"
#include "recorder/live/live.h"

#include <sys/mman.h>

#define HANG_NS FLR_NS_PER_S
/* A thread that takes a recursive lock again seems for an instant to wait for itself. */
#define SELF_DEADLOCK_NS (100 * FLR_NS_PER_MS)

enum {
    MAX_LINKS = 512
};

struct claim {
    uint64_t lock;
    bool is_shared;
};

/* A lock that a waiting thread holds. Only such holds can be part of a deadlock. */
struct link {
    uint64_t thread;
    uint64_t waited_ns;
    struct claim held;
    struct claim awaited;
};

struct search {
    struct flr_live live;
    struct flr_zone_run zones;
    uint64_t end_ns;
    size_t link_count;
    struct link links[MAX_LINKS];
};

static bool is_open(const struct flr_live_entry *entry, uint64_t kinds)
{
    return FLR_BIT(entry->kind) & kinds && !(entry->flags & FLR_ENTRY_CLOSED);
}

/* The events that a thread lost may have ended any of its holds and waits. */
static void forget_thread(struct flr_live *live, uint64_t thread)
{
    struct flr_live_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (entry->thread == thread) {
            flr_live_drop(live, entry);
        }
    }
}

static void replay_locks(struct search *search, struct flr_decoder *decoder)
{
    for (struct flr_item item; (item = flr_decoder_next(decoder)).type != FLR_ITEM_END;) {
        if (item.type != FLR_ITEM_EVENT) {
            continue;
        }
        const struct flr_event *event = item.event;
        search->end_ns = flr_max(search->end_ns, event->time_ns);
        if (event->gap.count != 0) {
            forget_thread(&search->live, event->gap.thread);
        }
        if (FLR_BIT(event->kind) & LOCK_KINDS && !event->uncertain) {
            flr_live_apply(&search->live, 0, event);
        }
        do {
            flr_decoder_take_zones(decoder, &search->zones);
        } while (search->zones.count > 0);
    }
}

static struct claim claim_of(struct flr_live *live, const struct flr_live_entry *entry)
{
    flr_live_unpack(live, entry, &live->event);
    return (struct claim){flr_event_u64(&live->event, FLR_FIELD_ID),
                          (FLR_BIT(entry->kind) & SHARED_LOCK_KINDS) != 0};
}

static void add_links(struct search *search, const struct flr_live_entry *wait)
{
    struct flr_live *live = &search->live;
    struct flr_live_entry *hold = NULL;
    FOR_EACH_ENTRY (hold, live) {
        if (hold->thread == wait->thread && is_open(hold, OBTAIN_KINDS) &&
            search->link_count < MAX_LINKS) {
            struct link *link = &search->links[search->link_count++];
            link->thread = wait->thread;
            link->waited_ns = search->end_ns - wait->time_ns;
            link->held = claim_of(live, hold);
            link->awaited = claim_of(live, wait);
        }
    }
}

static bool is_blocked(const struct search *search, const struct link *waiter)
{
    for (const struct link *other = search->links; other < search->links + search->link_count;
         other++) {
        if (other->held.lock == waiter->awaited.lock &&
            !(other->held.is_shared && waiter->awaited.is_shared) &&
            (other->thread != waiter->thread || waiter->waited_ns >= SELF_DEADLOCK_NS)) {
            return true;
        }
    }
    return false;
}

/* Takes out each thread that no waiting thread blocks. Any that remain wait in a cycle. */
static bool has_cycle(struct search *search)
{
    for (size_t index = 0; index < search->link_count;) {
        if (is_blocked(search, &search->links[index])) {
            index++;
        } else {
            search->links[index] = search->links[--search->link_count];
            index = 0;
        }
    }
    return search->link_count != 0;
}

enum flr_stall flr_find_stall(const struct flr_region_image *image)
{
    struct search *search = flr_map_untouched(sizeof *search);
    if (!search) {
        return FLR_STALL_NONE;
    }
    flr_live_init(&search->live, FLR_MAX_BUFFER_BYTES, true);
    replay_locks(search, flr_decoder_open(image->bytes, image->size, image->workspace));
    bool hangs = false;
    struct flr_live_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, &search->live) {
        if (is_open(entry, WAIT_KINDS)) {
            hangs |= search->end_ns - entry->time_ns >= HANG_NS;
            add_links(search, entry);
        }
    }
    bool is_deadlock = has_cycle(search);
    munmap(search, sizeof *search);
    return is_deadlock ? FLR_STALL_DEADLOCK : hangs ? FLR_STALL_HANG : FLR_STALL_NONE;
}
