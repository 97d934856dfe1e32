#include "recorder/snapshot/preamble.h"

#include "recorder/format/rows.h"
#include "recorder/region/sender.h"
#include "recorder/region/words_area.h"
#include "recorder/text/print.h"
#include "runtime/base/text.h"

#define SITE_FRAME_BYTES (16 * FLR_KIB)
#define MAX_MISSING_SITES 1024U
#define START_EXTRA_BYTES (20 * FLR_KIB)

void flr_put_start_row(struct flr_bytes *preamble, const struct flr_region *region,
                       const struct flr_dump_cause *cause)
{
    const struct flr_identity *identity = &region->identity;
    char room[START_EXTRA_BYTES];
    struct flr_bytes extra = FLR_BYTES_OVER(room);
    /* A region of format 1 gives the rows that it always has. */
    flr_print(&extra, "\"format\":%d,\"pid\":%u", identity->format == 1 ? 1 : FLR_FORMAT_VERSION,
              identity->pid);
    flr_put_json_member(&extra, "host", identity->host);
    flr_put_json_member(&extra, "executable", identity->executable);
    flr_put_json_member(&extra, "program", identity->program);
    struct flr_script script;
    if (flr_read_script(region, &script)) {
        flr_put_json_member(&extra, "script", script.name);
    }
    flr_print(&extra, ",\"wall_offset_ns\":%ld", flr_region_wall_offset_ns(region));
    flr_put_json_member(&extra, "cause", cause->name);
    flr_put_json_member(&extra, "clock", identity->clock);
    flr_print(&extra, ",\"window_ns\":%lu", flr_min(identity->window_ns, INT64_MAX));
    flr_put_json_member(&extra, "region", identity->in_file ? "file" : "private");
    flr_put_tags(&extra, identity->tags);
    if (cause->signal != 0) {
        flr_print(&extra, ",\"signal\":%d", cause->signal);
        flr_put_json_member(&extra, "signal_name", cause->signal_name);
    }
    if (cause->thread != 0) {
        flr_print(&extra, ",\"cause_thread\":%lu", cause->thread);
    }
    if (cause->time_ns != 0) {
        flr_print(&extra, ",\"cause_time_ns\":%lu", cause->time_ns);
    }
    if (cause->reason) {
        flr_put_json_member(&extra, "reason", cause->reason);
    }
    if (cause->slow) {
        flr_print(&extra, ",\"slow\":%s", cause->slow);
    }
    if (cause->repeats != 0) {
        flr_print(&extra, ",\"repeats\":%lu", cause->repeats);
    }
    if (cause->stop_signal != 0) {
        flr_print(&extra, ",\"stop_signal\":%d", cause->stop_signal);
    }
    flr_put_sender(&extra, region, cause->signal != 0 ? cause->signal : cause->stop_signal);
    if (cause->end_unwatched) {
        FLR_PUT_LITERAL(&extra, ",\"end_unwatched\":true");
    }
    if (cause->may_have_exited) {
        FLR_PUT_LITERAL(&extra, ",\"may_have_exited\":true");
    }
    if (cause->has_exit_status) {
        flr_print(&extra, ",\"exit_status\":%d", cause->exit_status);
    }
    if (cause->has_died) {
        FLR_PUT_LITERAL(&extra, ",\"by_watcher\":true");
    }
    if (cause->is_oom_kill) {
        FLR_PUT_LITERAL(&extra, ",\"oom_kill\":true");
    }
    if (cause->stall == FLR_STALL_HANG || cause->stall == FLR_STALL_DEADLOCK) {
        flr_put_json_member(&extra, "keep_as",
                            cause->stall == FLR_STALL_HANG ? "hang" : "deadlock");
    }
    struct flr_event start;
    flr_event_reset(&start, FLR_KIND_START);
    start.time_ns = identity->origin.ns;
    start.thread = identity->thread;
    start.extra = flr_bytes_text(&extra);
    flr_event_set_text(&start, FLR_FIELD_NAME,
                       flr_text_of(identity->name[0] != '\0' ? identity->name : identity->program));
    if (identity->detail[0] != '\0') {
        flr_event_set_text(&start, FLR_FIELD_TEXT, flr_text_of(identity->detail));
    }
    flr_put_row_frame(preamble, FLR_FRAME_START, &start);
}

/* Walks the sites from entry to entry, and uses the directory only to get past a damaged one. It
 * reads entries that may be unfinished, so it is for a dead or dying host. */
struct site_walk {
    const struct flr_site_table *table;
    size_t offset;   /* of the next entry, or SIZE_MAX */
    size_t readable; /* bytes of entries that are known not to be holes */
    size_t bytes_left;
    uint32_t misses; /* in a row */
};

static bool can_read_entries(struct site_walk *walk, size_t offset, size_t size)
{
    if (offset + size <= walk->readable) {
        return true;
    }
    if (offset + size > FLR_SITE_TEXT_BYTES ||
        !flr_region_can_read(&walk->table->entries[offset], size)) {
        return false;
    }
    if (offset <= walk->readable) {
        uintptr_t start = (uintptr_t)walk->table->entries;
        walk->readable =
            flr_min(flr_round_up(start + offset + size, 4 * FLR_KIB) - start, FLR_SITE_TEXT_BYTES);
    }
    return true;
}

static bool take_entry(struct site_walk *walk, size_t offset, struct flr_site_content *site)
{
    size_t bytes =
        offset < FLR_SITE_TEXT_BYTES && can_read_entries(walk, offset, FLR_SITE_HEADER_BYTES)
            ? flr_sites_entry_bytes(walk->table, offset)
            : 0;
    bool found = bytes != 0 && bytes <= walk->bytes_left && can_read_entries(walk, offset, bytes) &&
                 flr_sites_read_at(walk->table, offset, bytes, site);
    walk->offset = found ? offset + bytes : SIZE_MAX;
    walk->bytes_left -= found ? bytes : 0;
    return found;
}

static bool walk_to_site(struct site_walk *walk, uint32_t id, struct flr_site_content *site)
{
    const _Atomic uint32_t *listed = &walk->table->directory[id];
    bool found = take_entry(walk, walk->offset, site) ||
                 (flr_region_can_read((const void *)listed, sizeof *listed) &&
                  take_entry(walk, FLR_PEEK(listed) - 1U, site));
    walk->misses = found ? 0 : walk->misses + 1;
    return found;
}

static void put_sites(struct flr_bytes *preamble, const struct flr_site_table *table,
                      bool may_be_damaged)
{
    struct site_walk walk = {.table = table, .bytes_left = FLR_SITE_TEXT_BYTES};
    uint32_t end = flr_sites_end(table);
    for (uint32_t id = 1; id < end || (may_be_damaged && id == 1);) {
        size_t start = flr_frame_open(preamble);
        do {
            struct flr_site_content site;
            if (may_be_damaged ? walk_to_site(&walk, id, &site)
                               : flr_sites_read(table, id, &site)) {
                flr_put_site(preamble, id, &site);
                end = may_be_damaged ? (uint32_t)flr_min(flr_max(end, id + 2), FLR_MAX_SITES) : end;
            }
            end = walk.misses > MAX_MISSING_SITES ? id : end;
        } while (++id < end && preamble->used - start < SITE_FRAME_BYTES);
        flr_frame_close(preamble, start, FLR_FRAME_SITES);
    }
}

void flr_put_preamble(struct flr_bytes *preamble, const struct flr_region *region,
                      const struct flr_facts *facts, const struct flr_dump_cause *cause,
                      bool may_be_damaged)
{
    flr_put_file_header(preamble);
    flr_put_facts(preamble, facts);
    flr_put_start_row(preamble, region, cause);
    put_sites(preamble, region->memory.sites, may_be_damaged);
}
