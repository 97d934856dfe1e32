/* locks.c: the calls that record locks. Each thread lists the locks that it holds, so that the
 * inner acquisitions of a recursive lock can be left out. So can holds past a thread's rate limit.
 * Invariant: before a thread records a wait or a hold, it records all that it holds, in order. So
 *   no deadlock lacks a hold, and no lock order is made up. A hold that outlasts its epoch is
 *   recorded after all, as of that epoch's end. So only short ones stay out. */
#include "runtime/calls/locks.h"

#include "runtime/base/hash.h"
#include "runtime/calls/inheritance.h"
#include "runtime/calls/kept_names.h"
#include "runtime/calls/rate_limit.h"
#include "runtime/sites/site_use.h"

#include <errno.h>

enum {
    STRAY_COUNTERS = 256,
    SKIPS_PER_ASKING = 256
};

static _Thread_local struct flr_held held __attribute__((tls_model("initial-exec")));

/* A lock may be released by another thread than obtained it. That makes the first one's entry
 * stale, and it would take its next acquisition for an inner one. So such releases are counted,
 * under a hash of the lock. */
static _Atomic uint16_t stray_releases[STRAY_COUNTERS];

/* Half a word, since thread-local memory is scarce. The lower half alone would take the first
 * fiber for the thread itself. */
static inline uint32_t fiber_tag(void)
{
    return (uint32_t)(flr_this_writer.fiber + (flr_this_writer.fiber >> 32));
}

/* Odd, so that none is the address of a pthread lock. */
static _Atomic uint64_t last_lock = UINT64_MAX;

static _Atomic uint16_t *strays_of(flr_lock lock)
{
    return &stray_releases[(flr_scatter(lock) >> 32) % STRAY_COUNTERS];
}

static void forget(struct flr_hold *hold)
{
    uint32_t last = (held.count - 1) % FLR_MAX_HELD;
    for (; hold < &held.holds[last]; hold++) {
        hold[0] = hold[1];
    }
    held.count = last;
}

__attribute__((noinline)) static void begin_holds(const struct flr_runtime *runtime)
{
    held.runtime = runtime;
    held.current_epoch = &runtime->memory.epochs.counts->current;
    held.left_out = held.count = held.skips = 0;
    flr_register_holds(&held);
}

FLR_ALWAYS_INLINE struct flr_hold *find_hold(const struct flr_runtime *runtime, flr_lock lock,
                                             bool shared)
{
    if (!FLR_LIKELY(held.runtime == runtime)) {
        begin_holds(runtime);
    }
    for (uint32_t index = held.count; index-- > 0;) {
        struct flr_hold *hold = &held.holds[index];
        if (hold->key == (lock << 1 | shared) && hold->fiber == fiber_tag()) {
            if (hold->strays == FLR_PEEK(strays_of(lock))) {
                return hold;
            }
            forget(hold);
        }
    }
    return NULL;
}

/* `time_ns` is 0 for now. */
FLR_ALWAYS_INLINE void record_step_at(enum flr_kind kind, flr_lock lock, struct flr_caller caller,
                                      uint64_t time_ns)
{
    FLR_DRAFT_OR_RETURN(kind, );
    draft.fenced = kind == FLR_KIND_LOCK_OBTAIN || kind == FLR_KIND_LOCK_SHARED_OBTAIN;
    draft.closes = kind != FLR_KIND_LOCK_WAIT && kind != FLR_KIND_LOCK_SHARED_WAIT;
    flr_draft_nonzero(&draft, FLR_FIELD_CALLER, caller.address);
    flr_draft_flag(&draft, FLR_FIELD_TRIED, caller.only_tries);
    flr_draft_number(&draft, FLR_FIELD_ID, lock & FLR_ID_MASK);
    if (time_ns != 0) {
        flr_draft_observed_at(&draft, time_ns);
    }
    flr_draft_record(&draft, runtime);
}

FLR_ALWAYS_INLINE void record_step(enum flr_kind kind, flr_lock lock, struct flr_caller caller)
{
    record_step_at(kind, lock, caller, 0);
}

bool flr_hold_is_current(const struct flr_hold *hold)
{
    return hold->strays == FLR_PEEK(strays_of(hold->key >> 1));
}

static void record_hold_at(const struct flr_hold *hold, uint64_t time_ns)
{
    record_step_at(hold->key & 1 ? FLR_KIND_LOCK_SHARED_OBTAIN : FLR_KIND_LOCK_OBTAIN,
                   hold->key >> 1, hold->caller, time_ns);
}

void flr_hold_record(const struct flr_hold *hold)
{
    record_hold_at(hold, 0);
}

const struct flr_held *flr_own_holds(void)
{
    return &held;
}

/* Before an order of locks is recorded. Other readers ignore a lock.name row with no name. */
__attribute__((noinline)) static void report_new_locks(void)
{
    for (struct flr_hold *hold = held.holds; held.count > 1 && hold < held.holds + held.count;
         hold++) {
        if (hold->caller.lock_is_new && !hold->is_reported) {
            hold->is_reported = true;
            record_step(FLR_KIND_LOCK_NAME, hold->key >> 1, FLR_NO_CALLER);
        }
    }
}

/* Time never runs backwards in a track, so new locks are reported after the first hold. */
__attribute__((noinline)) static void record_holds_left_out(void)
{
    held.has_left_out = false;
    held.skips = 0;
    for (struct flr_hold *hold = held.holds; hold < held.holds + held.count; hold++) {
        if (hold != held.holds) {
            report_new_locks();
        }
        if (hold->is_left_out && hold->fiber != fiber_tag()) {
            held.has_left_out = true;
        } else if (hold->is_left_out && flr_hold_is_current(hold)) {
            record_hold_at(hold, flr_epoch_end_ns(held.runtime->memory.epochs, hold->epoch));
            hold->is_left_out = false;
        }
    }
}

static bool has_epoch_ended(void)
{
    return FLR_PEEK(held.current_epoch) != held.epoch;
}

/* Asks the rate limit, and returns whether the next hold is to be left out. */
__attribute__((noinline)) static bool is_past_rate_limit(void)
{
    bool is_past = !flr_rate_limit_take();
    if (held.has_left_out && !is_past) {
        record_holds_left_out();
    }
    if (held.left_out != 0 && !is_past) {
        flr_plot_int("lock holds left out", (int64_t)held.left_out);
        held.left_out = 0;
    }
    if (is_past) {
        held.epoch = flr_epoch_join(held.runtime->memory.epochs);
        held.has_left_out = true;
    }
    held.skips = is_past ? SKIPS_PER_ASKING : 0;
    return is_past;
}

FLR_ALWAYS_INLINE void push_hold(uint32_t index, flr_lock lock, bool shared,
                                 struct flr_caller caller, bool leave_out)
{
    struct flr_hold *hold = &held.holds[index];
    hold->key = lock << 1 | shared;
    hold->fiber = fiber_tag();
    hold->depth = 1;
    hold->strays = FLR_PEEK(strays_of(lock));
    hold->caller = caller;
    hold->epoch = held.epoch;
    hold->is_left_out = leave_out;
    hold->is_reported = false;
    atomic_signal_fence(memory_order_seq_cst);
    held.count = index + 1;
}

/* Returns whether the hold is left out. */
FLR_ALWAYS_INLINE bool add_hold(flr_lock lock, bool shared, struct flr_caller caller)
{
    bool leave_out = caller.is_rate_limited && held.awaited != lock && held.count < FLR_MAX_HELD &&
                     is_past_rate_limit();
    if (held.has_left_out && !leave_out) {
        record_holds_left_out();
    }
    /* A full list's entries may be stale. The newest hold is the likeliest to recur. */
    uint32_t index = held.count < FLR_MAX_HELD ? held.count : FLR_MAX_HELD - 1;
    push_hold(index, lock, shared, caller, leave_out);
    if (index > 0 && !leave_out) {
        report_new_locks();
    }
    return leave_out;
}

FLR_ALWAYS_INLINE void count_left_out(void)
{
    if (held.left_out++ == 0) {
        flr_note_shortfall(held.runtime->memory.shortfalls, FLR_FACILITY_EVERY_HOLD, EAGAIN);
    }
}

/* No step of a hold, but it ends one whatever its depth. */
#define TERMINATE FLR_LOCK_STEPS

/* Returns whether the step goes unrecorded, or for a wait whether the lock is held already. */
FLR_ALWAYS_INLINE bool update_holds(const struct flr_runtime *runtime, enum flr_lock_step step,
                                    flr_lock lock, bool shared, struct flr_caller caller)
{
    struct flr_hold *hold = find_hold(runtime, lock, shared);
    if (held.has_left_out && (step == FLR_STEP_WAIT || has_epoch_ended())) {
        record_holds_left_out();
    }
    if (step == FLR_STEP_WAIT) {
        return hold != NULL;
    }
    if (hold && step == FLR_STEP_OBTAIN && hold->depth < UINT16_MAX) {
        hold->depth++;
        return true;
    }
    if (hold && step == FLR_STEP_RELEASE && --hold->depth > 0) {
        return true;
    }
    if (step == FLR_STEP_OBTAIN) {
        return add_hold(lock, shared, caller);
    }
    bool was_left_out = hold && hold->is_left_out;
    if (was_left_out) {
        count_left_out();
    }
    if (hold) {
        held.owes_stamp = hold->is_reported;
        forget(hold);
    } else if (step == FLR_STEP_RELEASE) {
        FLR_COUNT(strays_of(lock), 1);
    }
    return was_left_out;
}

FLR_ALWAYS_INLINE void set_busy(bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    held.busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

/* In a flood, nearly every hold is left out. These two do just that, and call nothing. */
FLR_ALWAYS_INLINE bool is_in_flood(void)
{
    return FLR_LIKELY(held.skips != 0 && !held.busy &&
                      held.runtime == FLR_PEEK(&flr_attached.runtime) && !has_epoch_ended());
}

FLR_ALWAYS_INLINE bool skip_obtain(flr_lock lock, bool shared, struct flr_caller caller)
{
    if (!caller.is_rate_limited || !is_in_flood()) {
        return false;
    }
    set_busy(true);
    uint32_t unchecked = held.count;
    while (unchecked > 0 && held.holds[unchecked - 1].key != (lock << 1 | shared)) {
        unchecked--;
    }
    bool may_skip = unchecked == 0 && held.skips != 0 && held.count < FLR_MAX_HELD;
    if (FLR_LIKELY(may_skip)) {
        held.skips--;
        push_hold(held.count, lock, shared, caller, true);
    }
    set_busy(false);
    return may_skip;
}

FLR_ALWAYS_INLINE bool skip_release(flr_lock lock, bool shared)
{
    if (!is_in_flood()) {
        return false;
    }
    set_busy(true);
    const struct flr_hold *hold = &held.holds[(held.count - 1) % FLR_MAX_HELD];
    bool may_skip = held.count != 0 && hold->key == (lock << 1 | shared) && hold->is_left_out &&
                    hold->depth == 1 && hold->strays == FLR_PEEK(strays_of(lock));
    if (may_skip) {
        held.count--;
        count_left_out();
    }
    set_busy(false);
    return may_skip;
}

FLR_ALWAYS_INLINE bool goes_unrecorded(enum flr_lock_step step, flr_lock lock, bool shared,
                                       struct flr_caller caller)
{
    const struct flr_runtime *runtime = flr_active_runtime();
    if (!runtime || held.busy) {
        return false;
    }
    set_busy(true);
    bool unrecorded = update_holds(runtime, step, lock, shared, caller);
    set_busy(false);
    return unrecorded;
}

FLR_ALWAYS_INLINE void take_step(enum flr_lock_step step, flr_lock lock, bool shared,
                                 struct flr_caller caller)
{
    if (lock != 0 && !goes_unrecorded(step, lock, shared, caller)) {
        held.awaited = step == FLR_STEP_WAIT ? lock : 0;
        record_step(
            (enum flr_kind)((shared ? FLR_KIND_LOCK_SHARED_WAIT : FLR_KIND_LOCK_WAIT) + step), lock,
            caller);
    }
}

/* The format cannot say that a wait was given up. A mark with no source line stands for it. */
__attribute__((noinline)) static void conclude_try(flr_lock lock, bool shared, bool obtained,
                                                   struct flr_caller caller)
{
    if (obtained) {
        take_step(FLR_STEP_OBTAIN, lock, shared, caller);
    }
    /* An inner obtain is not recorded, and so has not ended the wait. */
    if (lock != 0 && held.awaited == lock) {
        held.awaited = 0;
        record_step(FLR_KIND_LOCK_MARK, lock, FLR_NO_CALLER);
    }
}

void flr_lock_conclude_try_(flr_lock lock, bool shared, bool obtained, struct flr_caller caller)
{
    if (!obtained || !skip_obtain(lock, shared, caller)) {
        conclude_try(lock, shared, obtained, caller);
    }
}

bool flr_mutex_skip_obtain_(pthread_mutex_t *mutex, uintptr_t caller)
{
    bool is_new = flr_stamp_is_missing(&mutex->__data.__list);
    return skip_obtain(
        FLR_LOCK_AT(mutex), false,
        (struct flr_caller){.address = caller, .is_rate_limited = true, .lock_is_new = is_new});
}

bool flr_mutex_skip_release_(const pthread_mutex_t *mutex)
{
    return skip_release(FLR_LOCK_AT(mutex), false);
}

bool flr_lock_is_own(flr_lock lock)
{
    return goes_unrecorded(FLR_STEP_WAIT, lock, false, FLR_NO_CALLER);
}

void flr_lock_reveal_holds_(void)
{
    if (held.has_left_out) {
        goes_unrecorded(FLR_STEP_WAIT, 0, false, FLR_NO_CALLER);
    }
}

/* After a condition wait the mutex is taken again, which can close a cycle with the other holds. */
__attribute__((noinline)) static bool release(flr_lock lock, bool shared, struct flr_caller caller)
{
    if (caller.address != 0 && held.count > 1) {
        flr_lock_reveal_holds_();
    }
    held.owes_stamp = false;
    take_step(FLR_STEP_RELEASE, lock, shared, caller);
    return held.owes_stamp;
}

bool flr_lock_release_(flr_lock lock, bool shared, struct flr_caller caller)
{
    return (caller.address != 0 || !skip_release(lock, shared)) && release(lock, shared, caller);
}

/* Other readers ignore a lock.mark row with no id. */
void flr_lock_order_threads_(const char *step, const void *launch, pthread_t thread)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_LOCK_MARK, );
    draft.fenced = true;
    flr_draft_string(&draft, FLR_FIELD_TEXT, step, FLR_WORD_BYTES);
    flr_draft_nonzero(&draft, FLR_FIELD_VALUE_U64, (uint64_t)thread);
    flr_draft_nonzero(&draft, FLR_FIELD_ADDRESS, (uintptr_t)launch);
    flr_draft_record(&draft, runtime);
}

void flr_lock_blocking_(flr_lock lock, bool shared, struct flr_caller caller)
{
    flr_lock_reveal_holds_();
    held.awaited = lock;
    record_step(shared ? FLR_KIND_LOCK_SHARED_WAIT : FLR_KIND_LOCK_WAIT, lock, caller);
}

void flr_lock_waiting(flr_lock lock)
{
    take_step(FLR_STEP_WAIT, lock, false, FLR_CALLER());
}

void flr_lock_obtained(flr_lock lock)
{
    take_step(FLR_STEP_OBTAIN, lock, false, FLR_CALLER());
}

void flr_lock_released(flr_lock lock)
{
    take_step(FLR_STEP_RELEASE, lock, false, FLR_NO_CALLER);
}

void flr_lock_tried(flr_lock lock, bool obtained)
{
    flr_lock_conclude_try_(lock, false, obtained, FLR_TRYING_CALLER());
}

void flr_lock_shared_waiting(flr_lock lock)
{
    take_step(FLR_STEP_WAIT, lock, true, FLR_CALLER());
}

void flr_lock_shared_obtained(flr_lock lock)
{
    take_step(FLR_STEP_OBTAIN, lock, true, FLR_CALLER());
}

void flr_lock_shared_released(flr_lock lock)
{
    take_step(FLR_STEP_RELEASE, lock, true, FLR_NO_CALLER);
}

void flr_lock_shared_tried(flr_lock lock, bool obtained)
{
    flr_lock_conclude_try_(lock, true, obtained, FLR_TRYING_CALLER());
}

void flr_lock_timed_waiting(flr_lock lock)
{
    take_step(FLR_STEP_WAIT, lock, false, FLR_TRYING_CALLER());
}

void flr_lock_shared_timed_waiting(flr_lock lock)
{
    take_step(FLR_STEP_WAIT, lock, true, FLR_TRYING_CALLER());
}

static void record_at_site(enum flr_kind kind, flr_site *site, flr_lock lock, const char *lock_kind)
{
    FLR_DRAFT_OR_RETURN(kind, );
    bool has_site = flr_draft_site(&draft, site, runtime);
    flr_draft_number(&draft, FLR_FIELD_ID, lock & FLR_ID_MASK);
    if (!has_site) {
        flr_draft_site_text(&draft, site);
    }
    flr_draft_optional_string(&draft, FLR_FIELD_LOCK_KIND, lock_kind, FLR_WORD_BYTES);
    flr_draft_record(&draft, runtime);
}

/* With the site's text, since a forked child's table of sites starts empty. */
static void keep_announcement(const flr_site *site, flr_lock lock, const char *lock_kind)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_LOCK_ANNOUNCE, );
    flr_draft_number(&draft, FLR_FIELD_ID, lock & FLR_ID_MASK);
    flr_draft_site_text(&draft, site);
    flr_draft_string(&draft, FLR_FIELD_LOCK_KIND, lock_kind, FLR_WORD_BYTES);
    flr_drop_name(FLR_KIND_LOCK_NAME, lock);
    flr_keep_name(&draft, lock);
}

flr_lock flr_lock_announce_(flr_site *site, flr_lock lock, bool shared)
{
    /* An id from here always means the same lock, which an address does not. */
    if (lock % 2 == 1 && flr_name_is_inherited(FLR_KIND_LOCK_ANNOUNCE, lock)) {
        return lock;
    }
    lock = lock != 0 ? lock : FLR_COUNT(&last_lock, 2) + 2;
    const char *lock_kind = shared ? "shared" : "lock";
    record_at_site(FLR_KIND_LOCK_ANNOUNCE, site, lock, lock_kind);
    keep_announcement(site, lock, lock_kind);
    return lock;
}

void flr_lock_mark_(flr_site *site, flr_lock lock)
{
    if (lock != 0) {
        record_at_site(FLR_KIND_LOCK_MARK, site, lock, NULL);
    }
}

void flr_lock_name(flr_lock lock, const char *name)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_LOCK_NAME, );
    if (lock != 0) {
        flr_draft_number(&draft, FLR_FIELD_ID, lock & FLR_ID_MASK);
        flr_draft_string(&draft, FLR_FIELD_NAME, name, FLR_SHORT_TEXT_BYTES);
        flr_draft_record(&draft, runtime);
        flr_keep_name(&draft, lock);
    }
}

void flr_lock_terminate(flr_lock lock)
{
    if (lock != 0) {
        /* Another lock may get its address. */
        goes_unrecorded(TERMINATE, lock, false, FLR_NO_CALLER);
        goes_unrecorded(TERMINATE, lock, true, FLR_NO_CALLER);
        record_step(FLR_KIND_LOCK_TERMINATE, lock, FLR_NO_CALLER);
        flr_drop_name(FLR_KIND_LOCK_ANNOUNCE, lock);
        flr_drop_name(FLR_KIND_LOCK_NAME, lock);
    }
}
