/* locks.c: waits and holds of each lock, and those unfinished at the end.
 * They are counted as the rest of the replay sees them, but for programs the summary has the counts
 * that the format mandates.
 * A lock can be renamed, so names are selected at the end. */
#include "analyzer/analyses/engine/figures.h"
#include "analyzer/support/containers/catalog.h"

struct lock {
    uint32_t number;
    bool known;
    bool has_found_name; /* from its address or its caller */
    bool selected;       /* by a row or an interval, whatever its name */
    uint32_t name;       /* in `words`, or NO_NAME */
    uint32_t kind;
    struct source source;
    struct distribution intervals[PHASE_COUNT];
    struct distribution mandated[PHASE_COUNT]; /* only in the summary */
    uint64_t duplicates[PHASE_COUNT];
    uint64_t unmatched_releases;
    uint64_t threads;
    uint64_t last_thread; /* to be counted */
    uint64_t marks;
    uint64_t last_row_ns;
    uint64_t latest_end_ns;
};

struct life {
    uint32_t number; /* of the latest lock with that id */
    bool has_ended;
};

struct locks {
    struct catalog by_id; /* and by 0; or for a later lock at that address, by its name plus 1 */
    struct id_map lives;  /* by an id that was terminated */
    struct catalog users; /* by the lock's number and the thread, whether that was counted */
    struct name_table words;
};

struct lock_totals {
    uint64_t locks;
    struct durations intervals[PHASE_COUNT];
    uint64_t pending[PHASE_COUNT];
    uint64_t duplicates[PHASE_COUNT];
    uint64_t unmatched_releases;
};

static const struct column lock_columns[] = {
    {"name", "name", UNIT_TEXT},
    {"id", "id", UNIT_ID},
    {"threads", "threads", UNIT_COUNT},
    {"waits", "waits", UNIT_COUNT},
    {"wait_total_ns", "waited", UNIT_NANOSECONDS},
    {"wait_p99_ns", "wait p99", UNIT_NANOSECONDS},
    {"wait_max_ns", "wait max", UNIT_NANOSECONDS},
    {"holds", "holds", UNIT_COUNT},
    {"hold_total_ns", "held", UNIT_NANOSECONDS},
    {"hold_p99_ns", "hold p99", UNIT_NANOSECONDS},
    {"hold_max_ns", "hold max", UNIT_NANOSECONDS},
    {"file", "source", UNIT_SOURCE},
    {0},
};
static const struct column pending_columns[] = {
    {"name", "lock", UNIT_TEXT},
    {"id", "id", UNIT_ID},
    {"state", "state", UNIT_TEXT},
    {"shared", "shared", UNIT_FLAG},
    {"thread", "thread", UNIT_ID},
    {"thread_name", "name", UNIT_TEXT},
    {"duration_ns", "for", UNIT_NANOSECONDS},
    {"age_ns", NULL, UNIT_NANOSECONDS},
    {"uncertain", "uncertain", UNIT_FLAG},
    {0},
};
static const struct table_layout mandated_layout = {
    .kind = "lock", .order = "-wait_total_ns -wait_max_ns +name +id"};
static const struct table_layout lock_layout = {.kind = "lock",
                                                .title = "Locks",
                                                .columns = lock_columns,
                                                .order = "-wait_total_ns -wait_max_ns +name +id"};
static const struct table_layout pending_layout = {.kind = "pending_lock",
                                                   .beyond_summary = true,
                                                   .title = "Locks held or awaited at the end",
                                                   .columns = pending_columns,
                                                   .order = "+id -state -age_ns +thread"};

static void locks_init(void *state, const struct analysis_context *context)
{
    struct locks *locks = state;
    locks->by_id = CATALOG_IN(context->arena, struct lock, "locks");
    locks->lives = ID_MAP_IN(context->arena, struct life);
    locks->users = CATALOG_IN(context->arena, bool, "pairs of lock and thread");
    locks->words = NAME_TABLE_IN(context->arena, "names and files of locks");
}

static bool is_summary(const struct analysis_context *context)
{
    return context->options.depth != DEPTH_FULL && context->tap == NULL;
}

static inline void count_thread(struct locks *locks, struct lock *lock, uint64_t thread)
{
    lock->selected = true;
    if (lock->threads == 0 || lock->last_thread != thread) {
        bool *counted = catalog_put(&locks->users, PAIR_KEY(lock->number, thread));
        lock->threads += !*counted;
        lock->last_thread = thread;
        *counted = true;
    }
}

struct interval {
    enum lock_phase phase;
    uint64_t actor;
    uint64_t since_ns;
    uint64_t end_ns;
};

__attribute__((always_inline)) static inline void
count_interval(struct locks *locks, const struct analysis_context *context, struct lock *lock,
               struct interval interval, bool is_mandated)
{
    if (selects_thread(&context->selection, interval.actor) &&
        selects_interval(&context->selection, interval.since_ns, interval.end_ns)) {
        struct distribution *phases = is_mandated ? lock->mandated : lock->intervals;
        distribution_add(&phases[interval.phase], context, interval.since_ns, interval.end_ns);
        if (is_mandated == is_summary(context)) {
            lock->latest_end_ns = flr_max(
                lock->latest_end_ns, interval.end_ns >= interval.since_ns ? interval.end_ns : 0);
            count_thread(locks, lock, interval.actor);
        }
    }
}

static inline uint32_t latest_number(struct locks *locks, uint64_t id)
{
    const struct life *life = id_map_find(&locks->lives, id);
    return life != NULL ? life->number : catalog_number(&locks->by_id, PAIR_KEY(id, 0));
}

static inline struct lock *lock_numbered(struct locks *locks, uint32_t number)
{
    struct lock *lock = catalog_at(&locks->by_id, number);
    lock->number = number;
    return lock;
}

/* Waits that were given up are left out, and so is whatever may have ended among lost events. */
static inline void count_claims(struct locks *locks, const struct analysis_context *context,
                                const struct ended_claims *claims, bool with_cut_holds)
{
    for (size_t at = 0; at < claims->count && context->options.depth != DEPTH_VERDICT; at++) {
        const struct ended_claim *ended = &claims->items[at];
        if ((with_cut_holds || !ended->is_inferred) &&
            !claim_ending(context->replay, ended).is_open) {
            count_interval(
                locks, context, lock_numbered(locks, latest_number(locks, ended->claim.lock)),
                (struct interval){ended->is_hold ? PHASE_HOLD : PHASE_WAIT, ended->claim.actor,
                                  ended->claim.since_ns, ended->end_ns},
                false);
        }
    }
}

static inline void count_step(struct locks *locks, const struct analysis_context *context,
                              const struct flr_event *event, struct lock *lock, bool selected)
{
    const struct format_locks *format = &context->replay->format_locks;
    uint64_t kind = FLR_BIT(event->kind);
    if (selected) {
        lock->duplicates[kind & WAIT_KINDS ? PHASE_WAIT : PHASE_HOLD] += format->was_duplicate;
        lock->unmatched_releases += kind & RELEASE_KINDS && !format->ended.is_pending;
        lock->marks += event->kind == FLR_KIND_LOCK_MARK;
        count_thread(locks, lock, event->thread);
    }
    if (format->ended.is_pending && is_summary(context)) {
        count_interval(locks, context, lock,
                       (struct interval){kind & RELEASE_KINDS ? PHASE_HOLD : PHASE_WAIT,
                                         event->thread, format->ended.since_ns, event->time_ns},
                       true);
    }
}

/* The format's summary has one row for an id. Elsewhere, a lock that had to be named for the
 * program does not share a row with one of another name that had its address. */
static uint32_t number_of_lock(struct locks *locks, const struct analysis_context *context,
                               const struct flr_event *event, uint64_t id)
{
    uint32_t number = latest_number(locks, id);
    if (is_summary(context)) {
        return number;
    }
    if (event_names_another_lock(event)) {
        *(struct life *)id_map_put(&locks->lives, id) = (struct life){number, true};
    }
    struct life *life = id_map_find(&locks->lives, id);
    if (event->kind == FLR_KIND_LOCK_TERMINATE) {
        *(struct life *)id_map_put(&locks->lives, id) = (struct life){number, true};
    } else if (life != NULL && life->has_ended && flr_event_has(event, FLR_FIELD_NAME)) {
        const struct lock *earlier = catalog_at(&locks->by_id, number);
        if (earlier->has_found_name || (event_was_named(event) && earlier->name != NO_NAME)) {
            uint32_t name = event_intern(event, FLR_FIELD_NAME, &locks->words);
            number = catalog_number(&locks->by_id, PAIR_KEY(id, 0));
            if (((const struct lock *)catalog_at(&locks->by_id, number))->name != name) {
                number = catalog_number(&locks->by_id, PAIR_KEY(id, (uint64_t)name + 1));
            }
        }
        *life = (struct life){number, false};
    }
    return number;
}

static void locks_add(void *state, const struct analysis_context *context,
                      const struct flr_event *event)
{
    struct locks *locks = state;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (id == 0 || is_new_lock_row(event)) {
        return;
    }
    uint32_t number = number_of_lock(locks, context, event, id);
    struct lock *lock = lock_numbered(locks, number);
    if (!lock->known) {
        lock->known = true;
        lock->name = lock->kind = lock->source.file = NO_NAME;
    }
    bool selected = selects_row(&context->selection, event);
    if (selected) {
        lock->selected = true;
        lock->last_row_ns = event->time_ns;
    }
    if (event_was_named(event) && (lock->name == NO_NAME || lock->has_found_name)) {
        lock->name = event_intern(event, FLR_FIELD_NAME, &locks->words);
        lock->has_found_name = true;
    }
    lock->has_found_name &=
        event->kind != FLR_KIND_LOCK_ANNOUNCE && event->kind != FLR_KIND_LOCK_NAME;
    if (event->kind == FLR_KIND_LOCK_ANNOUNCE) {
        lock->name = event_intern(event, FLR_FIELD_NAME, &locks->words);
        lock->kind = event_intern(event, FLR_FIELD_LOCK_KIND, &locks->words);
        lock->source = source_of(event, &locks->words);
    } else if (event->kind == FLR_KIND_LOCK_NAME) {
        lock->name = event_intern(event, FLR_FIELD_NAME, &locks->words);
    } else if (event->kind != FLR_KIND_LOCK_TERMINATE) {
        count_step(locks, context, event, lock, selected);
    }
    count_claims(locks, context, &context->replay->locks.ended, false);
}

static uint64_t locks_unbalanced(const void *state, const struct replay *replay)
{
    (void)state;
    const struct format_locks *format = &replay->format_locks;
    return format->pending[PHASE_WAIT] + format->pending[PHASE_HOLD] + format->unmatched_releases;
}

static struct flr_text name_of(const struct locks *locks, uint32_t number)
{
    const struct lock *lock = catalog_at(&locks->by_id, number);
    return lock->name != NO_NAME ? locks->words.names[lock->name] : flr_text_of(UNNAMED_LOCK);
}

static json_object *add_lock_row(const struct locks *locks, uint32_t number, struct table *table)
{
    json_object *row = table_add_row(table);
    record_put_u64(row, "id", catalog_id(&locks->by_id, number, 0));
    record_put_text(row, "name", name_of(locks, number));
    return row;
}

static void put_lock(const struct locks *locks, const struct lock *lock,
                     const struct distribution *phases, const struct analysis_context *context,
                     json_object *row)
{
    static const char *const keys[PHASE_COUNT][3] = {{"waits", "wait_total_ns", "wait_"},
                                                     {"holds", "hold_total_ns", "hold_"}};
    for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
        record_put_u64(row, keys[phase][0], phases[phase].totals.samples);
        record_put_u64(row, keys[phase][1], phases[phase].totals.total_ns);
        distribution_put(&phases[phase], context->tap, row, keys[phase][2]);
    }
    record_put_u64(row, "threads", lock->threads);
    record_put_u64(row, "marks", lock->marks);
    record_put_u64(row, "last_event_ns", flr_max(lock->last_row_ns, lock->latest_end_ns));
    if (context->options.depth == DEPTH_FULL) {
        put_name(row, "lock_kind", &locks->words, lock->kind);
        source_put(lock->source, &locks->words, row);
    }
}

static void tabulate_locks(const struct locks *locks, const struct analysis_context *context,
                           struct table *table, struct lock_totals *totals)
{
    for (uint32_t number = 0; number < catalog_count(&locks->by_id); number++) {
        const struct lock *lock = catalog_at(&locks->by_id, number);
        if (!lock->selected || !selects_name(&context->selection, name_of(locks, number))) {
            continue;
        }
        const struct distribution *phases =
            table->layout == &mandated_layout ? lock->mandated : lock->intervals;
        uint64_t samples = 0;
        for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
            durations_merge(&totals->intervals[phase], &phases[phase].totals);
            totals->duplicates[phase] += lock->duplicates[phase];
            samples += phases[phase].totals.samples;
        }
        totals->locks++;
        totals->unmatched_releases += lock->unmatched_releases;
        if (samples > 0) {
            put_lock(locks, lock, phases, context, add_lock_row(locks, number, table));
        }
    }
}

static void tabulate_claim(struct locks *locks, const struct analysis_context *context,
                           const struct lock_claim *claim, enum lock_phase phase,
                           struct table *table, struct lock_totals *totals)
{
    const struct selection *selection = &context->selection;
    struct ending ending = open_claim_ending(context->replay, claim);
    uint32_t number = latest_number(locks, claim->lock);
    if (selects_thread(selection, claim->actor) &&
        selects_interval(selection, claim->since_ns, ending.end_ns) &&
        selects_name(selection, name_of(locks, number))) {
        totals->pending[phase]++;
        json_object *row = add_lock_row(locks, number, table);
        record_put_string(row, "state", phase == PHASE_HOLD ? "held" : "awaited");
        record_put_bool(row, "shared", claim->shared);
        capture_put_thread(&context->capture, row, claim->actor);
        record_put_u64(row, "since_ns", claim->since_ns);
        record_put_u64(row, "age_ns", flr_excess(context->capture.latest_ns, claim->since_ns));
        record_put_bool(row, "uncertain", ending.is_uncertain);
        record_put_u64(row, "duration_ns", ending.end_ns - claim->since_ns);
    }
}

static void tabulate_pending(struct locks *locks, const struct analysis_context *context,
                             struct table *table, struct lock_totals *totals)
{
    size_t cursor = 0;
    for (struct claimant **each;
         (each = id_map_next(&context->replay->locks.claimants, &cursor)) != NULL;) {
        if ((*each)->wait.lock != 0) {
            tabulate_claim(locks, context, &(*each)->wait, PHASE_WAIT, table, totals);
        }
        for (size_t i = 0; i < (*each)->hold_count; i++) {
            tabulate_claim(locks, context, &(*each)->holds[i], PHASE_HOLD, table, totals);
        }
    }
    if (is_summary(context)) {
        memcpy(totals->pending, context->replay->format_locks.pending, sizeof totals->pending);
    }
}

static void locks_tabulate(void *state, const struct analysis_context *context,
                           struct results *results)
{
    struct lock_totals totals = {0};
    struct table *table = results_add_table(results, &lock_layout);
    count_claims(state, context, &context->replay->locks.cut_holds, true);
    tabulate_locks(state, context, table, &totals);
    if (is_summary(context)) {
        table->for_programs = false;
        totals = (struct lock_totals){0};
        tabulate_locks(state, context, results_add_table(results, &mandated_layout), &totals);
    }
    tabulate_pending(state, context, results_add_table(results, &pending_layout), &totals);

    const struct durations *waits = &totals.intervals[PHASE_WAIT];
    const struct durations *holds = &totals.intervals[PHASE_HOLD];
    uint64_t backwards = durations_backwards(waits) + durations_backwards(holds);
    if (context->capture.lacks_holds) {
        list_add_string(table->notes,
                        "The rate limit left out holds of under 10 ms, so the count and total of "
                        "holds are too low. flightrec run --locks all records every one.");
    }
    note_unmatched(table, totals.unmatched_releases, "lock release", "obtain");
    note_count(table, totals.duplicates[PHASE_WAIT], "wait", "began while the thread was waiting");
    note_count(table, totals.duplicates[PHASE_HOLD], "obtain",
               "came while the thread held the lock");
    note_count(table, backwards, "lock interval", "ended before beginning, and added no time");

    json_object *head = results->head;
    record_put_u64(head, "locks", totals.locks);
    record_put_u64(head, "lock_waits", waits->count);
    record_put_u64(head, "lock_holds", holds->count);
    record_put_u64(head, "lock_wait_samples", waits->samples);
    record_put_u64(head, "lock_hold_samples", holds->samples);
    record_put_u64(head, "lock_pending_waits", totals.pending[PHASE_WAIT]);
    record_put_u64(head, "lock_pending_holds", totals.pending[PHASE_HOLD]);
    record_put_u64(head, "lock_duplicate_waits", totals.duplicates[PHASE_WAIT]);
    record_put_u64(head, "lock_duplicate_obtains", totals.duplicates[PHASE_HOLD]);
    record_put_u64(head, "lock_timestamp_regressions", backwards);
    record_put_u64(head, "lock_unmatched_releases", totals.unmatched_releases);
    record_put_flag(head, "lock_holds_left_out", context->capture.lacks_holds);
    put_evidence(context, head, "lock_duration_evidence", 0,
                 backwards + totals.duplicates[PHASE_WAIT] + totals.duplicates[PHASE_HOLD] +
                     locks_unbalanced(state, context->replay));
}

const struct analysis locks_analysis = {
    .kinds = LOCK_KINDS,
    .replays = REPLAY_LOCKS | REPLAY_FORMAT_LOCKS,
    .state_bytes = sizeof(struct locks),
    .sortable = {&lock_layout, &pending_layout},
    .init = locks_init,
    .add = locks_add,
    .unbalanced = locks_unbalanced,
    .tabulate = locks_tabulate,
};
