/* threads.c: each group of threads, shown by what is true of every one of its members. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/stacks/wording.h"

#include <inttypes.h>

#define MOST_ZONES_SHOWN 6
#define MOST_HOLDS_SHOWN 3
#define MOST_IDS_SHOWN 4
#define MOST_IDLE_NAMED 4
#define EVENTS_SHOWN 3
#define ROOM_FOR_ONE_MORE 52 /* zone, on a line of this length */
#define WIDEST_NAME 40
#define WIDEST_MESSAGE 160

/* Each keep_common function drops from `common` whatever is not also true of `other`. */
static bool keep_common_text(struct flr_text *common, struct flr_text other)
{
    bool agree = same_known_text(*common, other);
    *common = agree ? *common : NO_TEXT;
    return agree;
}

static void keep_common_place(struct place *common, const struct place *other)
{
    if (common->source != other->source) { /* "at", "near" and "announced at" differ in meaning */
        *common = (struct place){0};
    }
    keep_common_text(&common->function, other->function);
    keep_common_text(&common->file, other->file);
    keep_common_text(&common->module, other->module);
    keep_common_text(&common->offset, other->offset);
    keep_common_text(&common->address, other->address);
    common->line = common->line == other->line ? common->line : 0;
}

/* The members of a group agree in the modes and the certainty of their details. */
static void keep_common_details(struct details *common, const struct details *other,
                                enum detail_kind kind)
{
    common->count = common->count == other->count ? common->count : 0;
    for (size_t i = 0; i < common->count; i++) {
        struct detail *ours = &common->items[i];
        const struct detail *theirs = &other->items[i];
        struct lock_label *lock = &ours->site.lock;
        if (!keep_common_text(&ours->text, theirs->text) &&
            (kind == DETAIL_MESSAGE || kind == DETAIL_EVENT)) {
            common->count = 0;
        }
        keep_common_text(&ours->name, theirs->name);
        keep_common_text(&lock->name, theirs->site.lock.name);
        keep_common_place(&ours->site.place, &theirs->site.place);
        lock->id = lock->id == theirs->site.lock.id ? lock->id : 0;
        ours->holder = ours->holder == theirs->holder ? ours->holder : NULL;
        ours->longest_ns = flr_max(flr_max(ours->longest_ns, ours->age_ns), theirs->age_ns);
        ours->age_ns = flr_min(ours->age_ns, theirs->age_ns);
    }
}

static void print_range(struct printer *out, const char *before, uint64_t shortest_ns,
                        uint64_t longest_ns)
{
    struct spelling shortest = spell_duration(shortest_ns);
    struct spelling longest = spell_duration(flr_max(shortest_ns, longest_ns));
    bool differ = strcmp(shortest.text, longest.text) != 0;
    print(out, "%s%s%s%s", before, differ ? shortest.text : "", differ ? " to " : "", longest.text);
}

static void print_age(struct printer *out, const char *before, const struct detail *detail,
                      const char *after)
{
    print_range(out, before, detail->age_ns, detail->longest_ns);
    print(out, "%s%s%s", detail->site.shared ? ", shared" : "",
          detail->uncertain ? ", uncertain" : "", after);
}

static bool has_stack(const struct thread_state *thread)
{
    return thread->episode != NULL && thread->episode->stack != NULL;
}

/* The first of the threads has been silent longest. */
static void print_heading(struct printer *out, const struct thread_state *threads, size_t count)
{
    struct thread_state common = threads[0];
    print_actor(out, common.actors[0]->id);
    if (count > 1) {
        print(out, " and %s like it", spell_count(count - 1).text);
    }
    for (size_t i = 1; i < count; i++) {
        common.flow = common.flow == threads[i].flow ? common.flow : 0;
        common.flow_uncertain |= threads[i].flow_uncertain;
        if (count <= MOST_IDS_SHOWN) {
            print(out, "%s%" PRIu64 "%s", i == 1 ? " (" : ", ", threads[i].actors[0]->id,
                  i + 1 == count ? ")" : "");
        }
    }
    if (common.role == ROLE_FAILING && is_crash(out->target->capture)) {
        print(out, ", crashed");
    }
    if (common.running != common.actors[0] && count == 1) { /* no two threads are in one fiber */
        const struct flr_text *name = capture_fiber_name(out->target->capture, common.running->id);
        print(out, ", in fiber %" PRIu64, common.running->id);
        print_quoted(out, " ", name != NULL ? *name : NO_TEXT);
        print(out, "%s", common.fiber_uncertain ? " (uncertain)" : "");
    }
    if (common.flow != 0) {
        print(out, ", flow %" PRIu64 "%s", common.flow,
              common.flow_uncertain ? " (uncertain)" : "");
    }
    uint64_t silent_ns = common.last_ns != 0 ? target_age(out->target, common.last_ns) : 0;
    if (common.actors[0]->ended) {
        print(out, ", ended");
    } else if (silent_ns > 0 && !has_stack(threads)) {
        print_range(out, ", silent for ", target_age(out->target, threads[count - 1].last_ns),
                    silent_ns);
    }
    end_line(out);
}

/* Zones that may have ended need not have enclosed anything, so they are a list and not a path. */
static void print_zones(struct printer *out, const struct details *zones, bool uncertain)
{
    const char *separator = uncertain ? " or " : " > ";
    size_t left = 0;
    for (size_t i = 0; i < zones->count; i++) {
        left += zones->items[i].uncertain == uncertain;
    }
    for (size_t i = 0, before = 0; left > 0; i++) {
        const struct detail *zone = &zones->items[i];
        if (zone->uncertain != uncertain) {
            continue;
        }
        if (before == 0 || left < MOST_ZONES_SHOWN) {
            if (before > 0 && (out->line.size > ROOM_FOR_ONE_MORE || zone->text.bytes != NULL)) {
                end_line(out);
                print(out, "%8s", "");
            }
            print_text(out,
                       before > 0  ? separator
                       : uncertain ? "  maybe  "
                                   : "  in     ",
                       zone->name, WIDEST_NAME);
            print_quoted(out, " ", zone->text);
            print_age(out, " (", zone, ")");
        } else if (before == 1) {
            print(out, "%s...", separator);
        }
        before++;
        if (--left == 0) {
            print_place(out, &zone->site.place);
        }
    }
    end_line(out);
}

static void print_claims(struct printer *out, const char *verb, const struct details *claims)
{
    for (size_t i = 0; i < claims->count && i < MOST_HOLDS_SHOWN; i++) {
        const struct detail *claim = &claims->items[i];
        print(out, "  %-7s", verb);
        if (claim->site.lock.id != 0) {
            print_lock(out, claim->site.lock);
        } else if (!print_quoted(out, "", claim->site.lock.name)) {
            print(out, "a lock");
        }
        print_age(out, " (", claim, ")");
        print_place(out, &claim->site.place);
        if (claim->holder != NULL) {
            print(out, ", held by ");
            print_actor(out, claim->holder->id);
        }
        if (i + 1 == MOST_HOLDS_SHOWN && claims->count > MOST_HOLDS_SHOWN) {
            print(out, ", and %zu more", claims->count - MOST_HOLDS_SHOWN);
        }
        end_line(out);
    }
}

static void print_sample(struct printer *out, const struct detail *sample)
{
    const struct place *place = &sample->site.place;
    if (place->function.bytes != NULL || place->address.bytes != NULL) {
        print(out, "  ran   ");
        print_text(out, " in ", place->function, WIDEST_FUNCTION);
        print_place(out, place);
        print_age(out, " (sampled ", sample, " ago)");
        end_line(out);
    }
}

/* Whether print_claims has shown a lock's whole name. */
static bool shows_lock(const struct details *claims, uint64_t lock)
{
    bool shows = false;
    for (size_t i = 0; i < claims->count && i < MOST_HOLDS_SHOWN; i++) {
        shows |= lock != 0 && claims->items[i].site.lock.id == lock;
    }
    return shows;
}

static void print_recent(struct printer *out, const struct details *lists, size_t most_messages)
{
    const struct details *messages = &lists[DETAIL_MESSAGE];
    for (size_t i = flr_excess(messages->count, most_messages); i < messages->count; i++) {
        print_text(out, "  said   \"", messages->items[i].text, WIDEST_MESSAGE);
        print_age(out, "\" (", &messages->items[i], " ago)");
        end_line(out);
    }
    size_t first = flr_excess(lists[DETAIL_EVENT].count, EVENTS_SHOWN);
    for (size_t i = first; i < lists[DETAIL_EVENT].count; i++) {
        const struct detail *event = &lists[DETAIL_EVENT].items[i];
        struct lock_label lock = event->site.lock;
        print_text(out, i == first ? "  last   " : ", ", event->text, WIDEST_NAME);
        if (lock.name_is_shared && (shows_lock(&lists[DETAIL_HOLD], lock.id) ||
                                    shows_lock(&lists[DETAIL_WAIT], lock.id))) {
            print(out, " ");
            print_lock_id(out, lock.id);
        } else if (!print_text(out, " ", event->name, WIDEST_NAME)) {
            print_text(out, " ", lock.name, WIDEST_NAME);
        }
    }
    end_line(out);
}

/* Beside a thread's state, which lock or block a thread touched last tells nothing. */
static bool is_chatter(const struct details *events)
{
    bool has_news = false;
    for (size_t i = flr_excess(events->count, EVENTS_SHOWN); i < events->count; i++) {
        has_news |= !text_starts_with(events->items[i].text, flr_text_of("lock.")) &&
                    !flr_text_equal(events->items[i].text, flr_kind_names[FLR_KIND_ALLOC]) &&
                    !flr_text_equal(events->items[i].text, flr_kind_names[FLR_KIND_FREE]);
    }
    return !has_news;
}

/* Programs hold some locks all their lives. One with no source line tells nothing until another
 * thread waits for its holder. */
static void drop_idle_holds(const struct printer *out, const struct thread_state *thread,
                            struct details *holds)
{
    const struct episode_list *threads = &out->diagnosis->episodes.threads;
    bool is_awaited = thread->role == ROLE_DEADLOCKED || thread->role == ROLE_BLOCKING;
    for (size_t i = 0; !is_awaited && holds->count > 0 && i < threads->count; i++) {
        is_awaited = threads->items[i].owner == thread->actors[0]->id &&
                     threads->items[i].row.wait.on == FLR_WAIT_ON_FUTEX;
    }
    size_t kept = 0;
    for (size_t i = 0; i < holds->count; i++) {
        const struct detail *hold = &holds->items[i];
        struct flr_text name = hold->site.lock.name;
        bool is_anonymous = hold->site.place.module.bytes != NULL &&
                            hold->site.place.file.bytes == NULL &&
                            (name.bytes == NULL || text_starts_with(name, flr_text_of(LOCK_IN)) ||
                             text_contains(name, "+0x"));
        if (is_awaited || !is_anonymous) {
            holds->items[kept++] = *hold;
        }
    }
    holds->count = kept;
}

static void print_group(struct printer *out, const struct thread_state *threads, size_t count,
                        struct details common[DETAIL_KINDS])
{
    struct details other[DETAIL_KINDS] = {0};
    for (size_t i = 1; i < count; i++) {
        list_details(out->target, &threads[i], other);
        for (enum detail_kind kind = 0; kind < DETAIL_KINDS; kind++) {
            keep_common_details(&common[kind], &other[kind], kind);
        }
    }
    print_heading(out, threads, count);
    print_native_state(out, threads, count);
    print_zones(out, &common[DETAIL_ZONE], true);
    print_zones(out, &common[DETAIL_ZONE], false);
    if (threads->episode != NULL) {
        drop_idle_holds(out, threads, &common[DETAIL_HOLD]);
    }
    print_claims(out, "holds", &common[DETAIL_HOLD]);
    print_claims(out, "awaits", &common[DETAIL_WAIT]);
    if (common[DETAIL_SAMPLE].count > 0) {
        print_sample(out, common[DETAIL_SAMPLE].items);
    }
    if (out->target->capture->thread_states.has_sweep && is_chatter(&common[DETAIL_EVENT])) {
        common[DETAIL_EVENT].count = 0;
    }
    print_recent(out, common, threads->role == ROLE_FAILING ? RECENT_MESSAGES : 1);
}

/* The thread that the verdict tells of is shown in full, and so is one that has said something. */
static bool is_folded(const struct printer *out, const struct thread_state *threads, size_t count,
                      const struct details *lists)
{
    const struct hang *hang = &out->diagnosis->hang;
    bool is_idle =
        has_stack(threads) && lists[DETAIL_MESSAGE].count == 0 && hang->shape != HANG_ALL_WAIT &&
        ((threads->role == ROLE_IDLE && threads->episode->activity == ACTIVITY_IDLE) ||
         (threads->role == ROLE_BUSY && threads->episode->row.state == FLR_THREAD_STOPPED &&
          hang->thread->row.state == FLR_THREAD_STOPPED));
    for (size_t i = 0; is_idle && failing_thread_of(out->diagnosis) == NULL && i < count; i++) {
        is_idle = threads[i].place_in_chain == 0 && threads[i].episode != hang->chain.items->thread;
    }
    return is_idle;
}

struct idle_threads {
    struct idle_group {
        const struct thread_state *first;
        size_t count;
    } named[MOST_IDLE_NAMED];
    size_t groups;
    size_t unnamed;
};

static void print_idle(struct printer *out, const struct idle_threads *idle)
{
    for (size_t i = 0; i < idle->groups; i++) {
        const struct episode *episode = idle->named[i].first->episode;
        print(out, i > 0 ? "; " : episode->activity == ACTIVITY_IDLE ? "Idle: " : "Also stopped: ");
        print_actor_briefly(out, episode->row.thread);
        if (idle->named[i].count > 1) {
            print(out, " and %s like it", spell_count(idle->named[i].count - 1).text);
        }
        print(out, " in %s",
              spell_call_path(out->target->arena,
                              episode->script != NULL ? episode->script : episode->stack, 1,
                              false));
    }
    if (idle->unnamed > 0) {
        print(out, "; and %s more, which `flightrec show stacks` lists",
              spell_count(idle->unnamed).text);
    }
    if (idle->groups > 0) {
        print_line(out, ".");
    }
}

void print_threads(struct printer *out)
{
    static const struct table_layout layout = {.title = "Threads"};
    const struct thread_state *threads = out->diagnosis->threads.items;
    size_t total = out->diagnosis->threads.count;
    struct details lists[DETAIL_KINDS] = {0};
    struct idle_threads idle = {0};
    uint64_t groups = 0;
    uint64_t unshown = 0;
    uint64_t ended = 0;
    begin_section(out, &layout);
    for (size_t first = 0, count; first < total; first += count) {
        for (count = 1;
             first + count < total && threads[first + count].group == threads[first].group;) {
            count++;
        }
        list_details(out->target, &threads[first], lists);
        if (threads[first].role == ROLE_ENDED &&
            lists[DETAIL_HOLD].count + lists[DETAIL_ZONE].count == 0) {
            ended += count;
        } else if (is_folded(out, &threads[first], count, lists)) {
            if (idle.groups < MOST_IDLE_NAMED) {
                idle.named[idle.groups++] = (struct idle_group){&threads[first], count};
            } else {
                idle.unnamed += count;
            }
        } else if (groups++ >= out->top) {
            unshown += count;
        } else {
            print_group(out, &threads[first], count, lists);
        }
    }
    if (unshown > 0) {
        print_line(out, "And %s more, which --top %" PRIu64 " shows.", spell_count(unshown).text,
                   groups);
    }
    print_idle(out, &idle);
    if (ended > 0) {
        print_line(out, "%s thread%s ended with nothing open.", spell_count(ended).text,
                   plural(ended));
    }
}
