#include "recorder/format/hand_overs.h"

enum {
    KEPT_HAND_OVERS = 64 /* at least; and at most twice as many */
};

static struct flr_open_state_entry *entry_of(const struct flr_open_state *open_state,
                                             enum flr_kind kind, uint64_t key)
{
    struct flr_open_state_entry *entry =
        flr_open_state_find(open_state, (struct flr_open_state_key){kind, key});
    return entry && !(entry->flags & FLR_ENTRY_CLOSED) ? entry : NULL;
}

static bool is_hand_over(const struct flr_open_state_entry *entry)
{
    return entry->kind == FLR_KIND_LOCK_RELEASE && !(entry->flags & FLR_ENTRY_CLOSED);
}

static void forget_oldest(struct flr_open_state *open_state)
{
    size_t count = 0;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        count += is_hand_over(entry);
    }
    FOR_EACH_ENTRY (entry, open_state) {
        if (count > KEPT_HAND_OVERS && is_hand_over(entry)) {
            count -= flr_open_state_drop(open_state, entry);
        }
    }
}

static struct flr_lock_sighting *sighting_of(struct flr_open_state *open_state, uint64_t key)
{
    struct flr_lock_sighting *sighting = &open_state->sightings[key % FLR_LOCK_SIGHTINGS];
    if (sighting->key != key) {
        *sighting = (struct flr_lock_sighting){.key = key};
    }
    return sighting;
}

/* Only an obtain after this time counts. A stray release that follows such a one cannot be the end
 * of a missing hold, since that hold would have kept the obtain out. */
static uint64_t known_since_ns(const struct flr_open_state *open_state,
                               const struct flr_lock_sighting *sighting)
{
    return flr_max(open_state->holds_missing_ns, flr_excess(sighting->renewed_ns, 1));
}

static void add_obtain(const struct flr_open_state *open_state, struct flr_lock_sighting *sighting,
                       uint64_t time_ns)
{
    uint64_t since_ns = known_since_ns(open_state, sighting);
    sighting->freed_ns = 0;
    if (time_ns > since_ns &&
        (sighting->first_obtain_ns <= since_ns || time_ns < sighting->first_obtain_ns)) {
        sighting->first_obtain_ns = time_ns;
    }
}

static void note_hand_over(struct flr_open_state *open_state,
                           const struct flr_lock_sighting *sighting, uint64_t lock)
{
    struct flr_event release;
    flr_event_reset(&release, FLR_KIND_LOCK_RELEASE);
    flr_event_set_u64(&release, FLR_FIELD_ID, lock);
    release.thread = sighting->stray_thread;
    release.time_ns = sighting->last_stray_ns;
    flr_open_state_put(open_state, (struct flr_open_state_key){release.kind, sighting->key},
                       sighting->stray_track, &release, false);
    if (++open_state->hand_overs % KEPT_HAND_OVERS == 0) {
        forget_oldest(open_state);
    }
}

static void judge(struct flr_open_state *open_state, const struct flr_lock_sighting *sighting,
                  uint64_t lock)
{
    if (!entry_of(open_state, FLR_KIND_LOCK_RELEASE, sighting->key)) {
        if (sighting->first_obtain_ns >= sighting->last_stray_ns ||
            sighting->first_obtain_ns <= known_since_ns(open_state, sighting) ||
            !flr_open_state_is_roomy(open_state)) {
            return;
        }
        note_hand_over(open_state, sighting, lock);
    }
    struct flr_open_state_entry *hold = entry_of(open_state, FLR_KIND_LOCK_OBTAIN, sighting->key);
    if (hold) {
        hold->flags |= FLR_ENTRY_UNCERTAIN;
    }
}

void flr_sight_obtain(struct flr_open_state *open_state, uint64_t key,
                      const struct flr_event *obtain)
{
    struct flr_lock_sighting *sighting = sighting_of(open_state, key);
    add_obtain(open_state, sighting, obtain->time_ns);
    judge(open_state, sighting, flr_event_u64(obtain, FLR_FIELD_ID));
}

void flr_sight_own_release(struct flr_open_state *open_state, uint64_t key,
                           const struct flr_event *release)
{
    struct flr_lock_sighting *sighting = sighting_of(open_state, key);
    sighting->freed_ns = release->time_ns;
    sighting->freeing_thread = (uint32_t)release->thread;
}

void flr_sight_stray_release(struct flr_open_state *open_state, uint64_t key, uint32_t track,
                             const struct flr_event *release)
{
    struct flr_lock_sighting *sighting = sighting_of(open_state, key);
    /* A second release by the last holder ends no hold. Another thread's is still taken to: the
     * packer leaves out an obtain that its own track seems to release. */
    if (sighting->freed_ns != 0 && sighting->freed_ns <= release->time_ns &&
        sighting->freeing_thread == release->thread) {
        sighting->first_obtain_ns = 0;
    }
    /* The sighting lacks a hold that is from a checkpoint, or from before it lost its slot. */
    const struct flr_open_state_entry *hold = entry_of(open_state, FLR_KIND_LOCK_OBTAIN, key);
    if (hold && !(hold->flags & FLR_ENTRY_UNCERTAIN)) {
        add_obtain(open_state, sighting, hold->time_ns);
    }
    if (release->time_ns > sighting->last_stray_ns) {
        sighting->last_stray_ns = release->time_ns;
        sighting->stray_thread = (uint32_t)release->thread;
        sighting->stray_track = track;
    }
    judge(open_state, sighting, flr_event_u64(release, FLR_FIELD_ID));
}

void flr_forget_hand_over(struct flr_open_state *open_state, uint64_t key, uint64_t time_ns)
{
    struct flr_open_state_entry *entry = entry_of(open_state, FLR_KIND_LOCK_RELEASE, key);
    flr_open_state_drop(open_state, entry && entry->time_ns <= time_ns ? entry : NULL);
    struct flr_lock_sighting *sighting = sighting_of(open_state, key);
    sighting->renewed_ns = flr_max(sighting->renewed_ns, time_ns);
}
