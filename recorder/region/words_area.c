#include "recorder/region/words_area.h"

#include "runtime/base/hash.h"

#include <unistd.h>

#define NO_VALUE 0
#define BEING_WRITTEN 1
#define MOST_ALIKE 4
#define THREAD_BITS 22 /* as in PID_MAX_LIMIT */
#define POSITION_MASK (UINT64_MAX >> THREAD_BITS)

#define END_OF(member) \
    (offsetof(struct flr_words_area, member) + sizeof((struct flr_words_area *)0)->member)
#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool has_memory(const struct flr_region *region, size_t bytes)
{
    return region->words_area && atomic_load(&region->header->words_area_bytes) >= bytes;
}

static bool can_write(const struct flr_region *region, size_t bytes)
{
    flr_word *reserved = &region->header->words_area_bytes;
    uint64_t known = atomic_load(reserved);
    bool is_there = known >= bytes || flr_reserve(region->words_area, bytes);
    while (is_there && known < bytes && !atomic_compare_exchange_weak(reserved, &known, bytes)) {
    }
    return is_there;
}

static bool can_read(const struct flr_region *region, size_t bytes)
{
    return has_memory(region, bytes) && flr_region_can_read(region->words_area, bytes);
}

static uint64_t checksum_of(const void *value, size_t size)
{
    return flr_hash(value, size, 0) | (BEING_WRITTEN << 1);
}

static void store_words(flr_word *words, const void *value, size_t size)
{
    for (size_t index = 0; index < size / FLR_WORD_BYTES; index++) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)value + index * sizeof word, sizeof word);
        FLR_POKE(&words[index], word);
    }
}

static void post(flr_word *checksum, flr_word *words, const void *value_or_null, size_t size)
{
    if (value_or_null) {
        store_words(words, value_or_null, size);
    }
    atomic_store(checksum, value_or_null ? checksum_of(value_or_null, size) : NO_VALUE);
}

static bool read_checked(const flr_word *checksum, const flr_word *words, void *value, size_t size)
{
    uint64_t expected = atomic_load(checksum);
    for (size_t index = 0; expected != NO_VALUE && index < size / FLR_WORD_BYTES; index++) {
        uint64_t word = FLR_PEEK(&words[index]);
        memcpy((uint8_t *)value + index * sizeof word, &word, sizeof word);
    }
    return expected != NO_VALUE && expected == checksum_of(value, size);
}

#define POST(region, member, value)                                                               \
    ((value) ? can_write(region, END_OF(member)) : has_memory(region, END_OF(member)))            \
        ? post(&(region)->words_area->member.checksum, (region)->words_area->member.words, value, \
               sizeof *(value))                                                                   \
        : (void)0

#define READ(stored, value) read_checked(&(stored).checksum, (stored).words, value, sizeof *(value))

void flr_post_script(const struct flr_region *region, const struct flr_script *script)
{
    POST(region, script, script);
}

static bool read_script(const struct flr_stored_script *stored, struct flr_script *script)
{
    bool is_whole = READ(*stored, script);
    TERMINATE(script->name);
    return is_whole;
}

bool flr_read_script(const struct flr_region *region, struct flr_script *script)
{
    return can_read(region, END_OF(script)) && read_script(&region->words_area->script, script);
}

bool flr_read_script_at(int file, uint64_t area_offset, struct flr_script *script)
{
    struct flr_stored_script stored;
    return pread(file, &stored, sizeof stored, (off_t)area_offset) == sizeof stored &&
           read_script(&stored, script);
}

void flr_post_stderr_file(const struct flr_region *region, const struct flr_stderr_file *or_null)
{
    struct flr_stderr_file known;
    if (!or_null || !flr_read_stderr_file(region, &known) || known.device != or_null->device ||
        known.inode != or_null->inode) {
        POST(region, file, or_null);
    }
}

bool flr_read_stderr_file(const struct flr_region *region, struct flr_stderr_file *file)
{
    return can_read(region, END_OF(file)) && READ(region->words_area->file, file);
}

void flr_post_abort_reason(const struct flr_region *region, const struct flr_abort_reason *or_null)
{
    POST(region, abort, or_null);
}

void flr_reserve_abort_reason(const struct flr_region *region)
{
    can_write(region, END_OF(abort));
}

bool flr_read_abort_reason(const struct flr_region *region, struct flr_abort_reason *reason)
{
    bool is_whole = can_read(region, END_OF(abort)) && READ(region->words_area->abort, reason);
    TERMINATE(reason->message);
    TERMINATE(reason->exception);
    TERMINATE(reason->what);
    return is_whole;
}

static struct flr_stored_failure *older_of(struct flr_stored_failure *one,
                                           struct flr_stored_failure *other)
{
    return FLR_PEEK(&other->last_ns) < FLR_PEEK(&one->last_ns) ? other : one;
}

/* Whether the same call failed in the same way, for whatever path or address. */
static bool is_alike(const struct flr_stored_failure *stored, const struct flr_failed_call *call)
{
    uint64_t words[offsetof(struct flr_failed_call, subject) / FLR_WORD_BYTES];
    flr_peek_words(words, stored->words, sizeof words / sizeof *words);
    return memcmp(words, call, sizeof words) == 0;
}

void flr_post_failure(const struct flr_region *region, const struct flr_failed_call *call,
                      uint32_t thread, uint64_t time_ns)
{
    if (!can_write(region, END_OF(failures))) {
        return;
    }
    struct flr_stored_failure *all = region->words_area->failures;
    struct flr_stored_failure *oldest = all;
    struct flr_stored_failure *oldest_alike = all;
    size_t alike = 0;
    uint64_t checksum = checksum_of(call, sizeof *call);
    for (struct flr_stored_failure *stored = all; stored < all + FLR_FAILED_CALLS; stored++) {
        if (atomic_load(&stored->checksum) == checksum) {
            FLR_POKE(&stored->last_ns, time_ns);
            FLR_POKE(&stored->thread, thread);
            FLR_COUNT(&stored->count, 1);
            return;
        }
        oldest = older_of(oldest, stored);
        if (is_alike(stored, call)) {
            oldest_alike = alike++ == 0 ? stored : older_of(oldest_alike, stored);
        }
    }
    oldest = alike >= MOST_ALIKE ? oldest_alike : oldest;
    FLR_POKE(&oldest->last_ns, time_ns); /* so that the next writer looks elsewhere */
    if (atomic_exchange(&oldest->checksum, BEING_WRITTEN) != BEING_WRITTEN) {
        FLR_POKE(&oldest->first_ns, time_ns);
        FLR_POKE(&oldest->thread, thread);
        FLR_POKE(&oldest->count, 1);
        post(&oldest->checksum, oldest->words, call, sizeof *call);
    }
}

bool flr_read_failure(const struct flr_region *region, size_t index, struct flr_failure *failure)
{
    if (!can_read(region, END_OF(failures))) {
        return false;
    }
    const struct flr_stored_failure *stored = &region->words_area->failures[index];
    bool is_whole = READ(*stored, &failure->call);
    TERMINATE(failure->call.name);
    TERMINATE(failure->call.subject);
    failure->count = FLR_PEEK(&stored->count);
    failure->first_ns = FLR_PEEK(&stored->first_ns);
    failure->last_ns = FLR_PEEK(&stored->last_ns);
    failure->thread = FLR_PEEK(&stored->thread);
    return is_whole;
}

/* As the subject, the status leaves all children alike, so that they take few places. */
void flr_post_child_failure(const struct flr_region *region, uint32_t pid, int status,
                            uint64_t time_ns)
{
    struct flr_failed_call call = {.descriptor = -1};
    memcpy(call.subject, &status, sizeof status);
    flr_post_failure(region, &call, pid, time_ns);
}

int flr_status_of_child(const struct flr_failure *failure)
{
    int status = 0;
    memcpy(&status, failure->call.subject, sizeof status);
    return failure->call.error == 0 ? status : 0;
}

/* A reader drops what was overwritten as it copied, so only ThreadSanitizer needs atomic stores. */
static void store_bytes(_Atomic char *to, const char *from, size_t size)
{
#ifdef __SANITIZE_THREAD__
    for (size_t index = 0; index < size; index++) {
        FLR_POKE(&to[index], from[index]);
    }
#else
    memcpy((void *)to, from, size);
#endif
}

void flr_post_stderr(const struct flr_region *region, const char *text, size_t size,
                     uint32_t thread, uint64_t time_ns)
{
    if (size == 0 || !can_write(region, END_OF(text))) {
        return;
    }
    struct flr_words_area *area = region->words_area;
    uint64_t end = atomic_fetch_add(&area->claimed_bytes, size) + size;
    /* ORDER(words-lap) release: a reader that copies these bytes sees the claim. */
    atomic_thread_fence(memory_order_release);
    size_t kept = flr_min(size, FLR_STDERR_BYTES);
    size_t at = (end - kept) % FLR_STDERR_BYTES;
    size_t first = flr_min(kept, FLR_STDERR_BYTES - at);
    text += size - kept;
    store_bytes((_Atomic char *)area->text + at, text, first);
    store_bytes((_Atomic char *)area->text, text + first, kept - first);
    struct flr_stored_mark *mark =
        &area->marks[memrchr(text, '\n', kept) ? FLR_COUNT(&area->mark_count, 1) % FLR_STDERR_MARKS
                                               : FLR_STDERR_MARKS];
    FLR_POKE(&mark->time_ns, time_ns);
    atomic_store(&mark->end_and_thread, end << THREAD_BITS | thread % (1U << THREAD_BITS));
}

/* A mark has only the low bits of its position, so places are counted back from `claimed`. */
void flr_read_stderr(const struct flr_region *region, struct flr_stderr_copy *copy)
{
    copy->size = copy->mark_count = 0;
    copy->starts_a_line = true;
    if (!can_read(region, END_OF(text))) {
        return;
    }
    const struct flr_words_area *area = region->words_area;
    uint64_t stored[FLR_STDERR_MARKS + 1];
    for (size_t index = 0; index <= FLR_STDERR_MARKS; index++) {
        stored[index] = atomic_load(&area->marks[index].end_and_thread);
        copy->marks[index].time_ns = FLR_PEEK(&area->marks[index].time_ns);
    }
    flr_peek_words(copy->ring, area->text, FLR_STDERR_BYTES / FLR_WORD_BYTES);
    /* ORDER(words-lap) acquire: the claim of whatever overwrote the copied text is seen. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t claimed = atomic_load(&area->claimed_bytes);
    size_t room = flr_min(claimed, FLR_STDERR_BYTES);
    if (FLR_PEEK(&area->mark_count) > FLR_STDERR_MARKS) { /* older lines have lost their times */
        uint64_t oldest = stored[FLR_PEEK(&area->mark_count) % FLR_STDERR_MARKS] >> THREAD_BITS;
        room = flr_min(room, ((claimed - oldest) & POSITION_MASK) + 1);
    }
    for (size_t index = 0; index <= FLR_STDERR_MARKS; index++) {
        uint64_t behind = (claimed - (stored[index] >> THREAD_BITS)) & POSITION_MASK;
        if (stored[index] != 0 && behind < room) {
            copy->marks[copy->mark_count++] = (struct flr_stderr_mark){
                room - behind, stored[index] % (1U << THREAD_BITS), copy->marks[index].time_ns};
            copy->size = flr_max(copy->size, room - behind);
        }
    }
    for (size_t index = 0; index < copy->size; index++) {
        copy->text[index] = ((const char *)copy->ring)[(claimed - room + index) % FLR_STDERR_BYTES];
    }
    copy->starts_a_line = room == claimed;
}
