#include "analyzer/analyses/stacks/wording.h"

#include "analyzer/input/naming/runtime_frames.h"
#include "analyzer/support/printable.h"
#include "runtime/base/hash.h"

#include <inttypes.h>

#define WIDEST_LISTED_FUNCTION 72
#define WIDEST_NAME 72
#define WIDEST_FUNCTION 60
#define WIDEST_PATH 200

/* Adds nothing for an empty text. */
static void append_text(struct buffer *to, const char *before, struct flr_text text, size_t width,
                        const char *after)
{
    if (text.length > 0) {
        char *safe = printable(text, "");
        printable_shorten(safe, width);
        buffer_print(to, "%s%s%s", before, safe, after);
        free(safe);
    }
}

char *spell_thread(struct arena *arena, uint64_t thread, struct flr_text name)
{
    struct buffer text = {.arena = arena};
    buffer_print(&text, "%" PRIu64, thread);
    append_text(&text, " \"", name, WIDEST_NAME, "\"");
    return buffer_take(&text);
}

static void append_owner(struct buffer *text, const char *before, const struct episodes *episodes,
                         const struct episode *episode)
{
    if (episode->owner != 0) {
        struct flr_text name = episodes_thread_name(episodes, episode->owner);
        buffer_print(text, "%s thread %s", before, spell_thread(text->arena, episode->owner, name));
    }
}

static void append_descriptor(struct buffer *text, const struct flr_wait *wait)
{
    if ((wait->on != FLR_WAIT_ON_POLL || wait->is_for_writing) &&
        wait->local.length + wait->peer.length > 0) {
        buffer_print(text, wait->is_for_writing ? " to write on" : " on");
        append_text(text, " ", wait->protocol, WIDEST_NAME, "");
        append_text(text, " ", wait->local, WIDEST_PATH, "");
        append_text(text, " to ", wait->peer, WIDEST_PATH, "");
    } else {
        append_text(text,
                    wait->is_for_writing && wait->on == FLR_WAIT_ON_FILE ? " to write to " : " on ",
                    wait->path, WIDEST_PATH, "");
    }
    if (wait->descriptor != FLR_NO_DESCRIPTOR && wait->on != FLR_WAIT_ON_POLL) {
        buffer_print(text, text->size > 0 ? " (fd %d)" : " on fd %d", wait->descriptor);
    }
}

char *spell_object(const struct episodes *episodes, const struct episode *episode)
{
    const struct flr_wait *wait = &episode->row.wait;
    struct buffer text = {.arena = episodes->replay->arena};
    if (wait->on == FLR_WAIT_ON_FUTEX) {
        append_text(&text, " on \"", episode->lock_name, WIDEST_NAME, "\"");
        if (episode->lock_name.length == 0 && wait->address != 0) {
            buffer_print(&text, " on 0x%" PRIx64, wait->address);
        }
        append_owner(&text, ", held by", episodes, episode);
    } else if (wait->on == FLR_WAIT_ON_THREAD) {
        append_owner(&text, ", joining", episodes, episode);
    } else if (wait->on == FLR_WAIT_ON_CHILD) {
        buffer_print(&text, wait->owner != 0 ? " for child %" PRIu32 : " for a child", wait->owner);
    } else {
        append_descriptor(&text, wait);
    }
    if (wait->on == FLR_WAIT_ON_FILE_LOCK && wait->owner != 0) {
        buffer_print(&text, ", which pid %" PRIu32 " has locked", wait->owner);
    }
    if (wait->timeout_ns != 0) {
        buffer_print(&text,
                     wait->on == FLR_WAIT_ON_SLEEP ? ", a sleep of %s" : ", with a limit of %s",
                     spell_duration(wait->timeout_ns).text);
    }
    return buffer_take(&text);
}

uint64_t episode_kind(const struct episode *episode)
{
    const struct flr_thread_row *row = &episode->row;
    uint64_t facts[] = {row->state,   row->wait.on,       row->past,
                        row->missing, row->ended_ns != 0, episode->owner};
    return flr_hash(row->wait.call.bytes, row->wait.call.length, flr_hash(facts, sizeof facts, 0));
}

void summary_add(struct episode_summary *summary, const struct episodes *episodes,
                 const struct episode *episode)
{
    const struct flr_thread_row *row = &episode->row;
    char *object = spell_object(episodes, episode);
    if (summary->count++ == 0) {
        summary->arena = episodes->replay->arena;
        summary->first = episode;
        summary->shortest_ns = episode_length(episode);
        summary->object = object;
    } else if (strcmp(summary->object, object) != 0) {
        summary->object = "";
    }
    bool is_bounded = row->past && row->earliest_ns != 0 && row->ended_ns > row->earliest_ns;
    summary->shortest_ns = flr_min(summary->shortest_ns, episode_length(episode));
    summary->longest_ns = flr_max(summary->longest_ns, is_bounded ? row->ended_ns - row->earliest_ns
                                                                  : episode_length(episode));
    summary->stale_ns = flr_max(summary->stale_ns, episode->stale_ns);
    summary->may_be_older |= row->earliest_ns == 0;
}

char *spell_lengths(const struct episode_summary *summary)
{
    struct spelling shortest = spell_duration(summary->shortest_ns);
    struct spelling longest = spell_duration(summary->longest_ns);
    return summary->may_be_older ? format_in(summary->arena, "at least %s", shortest.text)
           : strcmp(shortest.text, longest.text) != 0
               ? format_in(summary->arena, "%s to %s", shortest.text, longest.text)
               : format_in(summary->arena, "%s", shortest.text);
}

char *spell_summary(const struct episode_summary *summary)
{
    const struct episode *first = summary->first;
    const struct flr_thread_row *row = &first->row;
    bool has_moved = !row->past && row->ended_ns != 0;
    struct buffer text = {.arena = summary->arena};
    buffer_print(&text, "%s%s", has_moved ? "was " : "", flr_thread_state_names[row->state]);
    /* A state that was observed only once has no measured length. */
    if (summary->shortest_ns >= FLR_NS_PER_MS && row->state != FLR_THREAD_RUNNING) {
        buffer_print(&text, " for %s", spell_lengths(summary));
    }
    append_text(&text, " in ", row->wait.call, WIDEST_NAME, "");
    buffer_print(&text, "%s", summary->object);
    if (summary->count == 1 && first->usual_function != NULL) {
        buffer_print(&text, ", with %" PRIu32 " of %" PRIu32 " samples", first->usual_samples,
                     first->samples);
        append_text(&text, " in ", flr_text_of(first->usual_function), WIDEST_FUNCTION, "");
    }
    if (summary->stale_ns > 0) {
        buffer_print(&text, " (seen %s%s before the end)", summary->count > 1 ? "up to " : "",
                     spell_duration(summary->stale_ns).text);
    }
    buffer_print(&text, "%s", has_moved ? ", and has run since" : "");
    return buffer_take(&text);
}

char *spell_episode(const struct episodes *episodes, const struct episode *episode)
{
    struct episode_summary summary = {0};
    summary_add(&summary, episodes, episode);
    return spell_summary(&summary);
}

char *spell_function(struct arena *arena, const struct named_frame *frame)
{
    char *text = printable_in(arena, flr_text_of(frame->function != NULL ? frame->function : "?"));
    printable_shorten(text, WIDEST_LISTED_FUNCTION);
    return text;
}

char *spell_frame_source(struct arena *arena, const struct named_frame *frame)
{
    const char *file = record_get_string(frame->place, "file");
    const char *module = record_get_string(frame->place, "module");
    uint64_t line = 0;
    struct buffer text = {.arena = arena};
    if (file != NULL) {
        append_text(&text, "", flr_text_of(basename(file)), WIDEST_NAME, "");
        if (record_get_u64(frame->place, "line", &line) && line != 0) {
            buffer_print(&text, ":%" PRIu64, line);
        }
    } else if (module != NULL) {
        append_text(&text, "", flr_text_of(basename(module)), WIDEST_NAME, "+");
        buffer_print(&text, "%s", record_get_string(frame->place, "offset"));
    } else {
        buffer_print(&text, "%s", record_get_string(frame->place, "address"));
    }
    return buffer_take(&text);
}

/* glibc's debug files call nanosleep `__GI___nanosleep`, read `__libc_read`, and
 * sem_wait `__new_sem_wait_slow64`. The wrappers of `flightrec run` have a prefix too. */
static struct flr_text public_name(const char *function)
{
    static const char *const prefixes[] = {"in_place_of_", "__GI_", "__libc_", "__new_", "_"};
    static const char *const suffixes[] = {"64", "_slow"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        while (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0) {
            function += strlen(prefixes[i]);
        }
    }
    struct flr_text name = flr_text_of(function);
    for (size_t i = 0;
         i < COUNT_OF(suffixes) && matches_any(function, "sem_* pthread_* open* pread* pwrite*");
         i++) {
        uint32_t length = (uint32_t)strlen(suffixes[i]);
        if (name.length > length &&
            memcmp(name.bytes + name.length - length, suffixes[i], length) == 0) {
            name.length -= length;
        }
    }
    return name;
}

static void append_step(struct buffer *text, const struct named_frame *frame, bool with_line)
{
    char *source = spell_frame_source(text->arena, frame);
    buffer_print(text, "%s", text->size > 0 ? " > " : "");
    if (frame->function == NULL) {
        buffer_print(text, "%s", source);
    } else {
        append_text(text, "",
                    frame->is_own ? flr_text_of(frame->function) : public_name(frame->function),
                    WIDEST_FUNCTION, "");
        if (with_line && record_get_string(frame->place, "file") != NULL) {
            buffer_print(text, " (%s)", source);
        }
    }
}

/* A call path leaves out nameless frames, and shows a recursive function once. */
static bool adds_to_path(const struct named_frame *frame, const struct named_frame *inner_or_null)
{
    return frame->is_own && frame->function != NULL &&
           (inner_or_null == NULL || strcmp(frame->function, inner_or_null->function) != 0);
}

/* Whether frames of the program's own are left out, or have no name, from `inner` up to `outer`. */
static bool hides_frames(const struct named_frame *inner, const struct named_frame *outer)
{
    bool hides = false;
    for (; inner < outer; inner++) {
        hides |= inner[1].left_out > 0 || (inner->is_own && inner->function == NULL);
    }
    return hides;
}

/* The named function by which the stack entered its innermost module; or else its first frame. */
static const struct named_frame *entry_of_module(const struct named_stack *stack)
{
    const struct named_frame *frames = stack->frames.items;
    const struct named_frame *entry = frames;
    json_object *module = json_object_object_get(frames->place, "module");
    for (size_t i = 1; i < stack->frames.count; i++) {
        if (!json_object_equal(module, json_object_object_get(frames[i].place, "module"))) {
            return entry;
        }
        entry = frames[i].function != NULL ? &frames[i] : entry;
    }
    return frames;
}

char *spell_call_path(struct arena *arena, const struct named_stack *stack, size_t most,
                      bool with_line)
{
    const struct named_frame *frames = stack->frames.items;
    size_t own = first_own_frame(stack);
    struct buffer text = {.arena = arena};
    if (own == stack->frames.count) {
        append_step(&text, entry_of_module(stack), false);
        return buffer_take(&text);
    }
    ARRAY_OF(size_t) chosen = {0};
    bool goes_on = !stack->is_whole;
    for (size_t i = own; i < stack->frames.count; i++) {
        bool adds = adds_to_path(&frames[i],
                                 chosen.count > 0 ? &frames[chosen.items[chosen.count - 1]] : NULL);
        goes_on |= adds && chosen.count == most;
        if (adds && chosen.count < most) {
            *ARRAY_ADD_IN(arena, chosen) = i;
        }
    }
    if (chosen.count == 0) {
        *ARRAY_ADD_IN(arena, chosen) = own;
    }
    buffer_print(&text, "%s", goes_on && most > 1 ? "..." : "");
    for (size_t i = chosen.count; i-- > 0;) {
        const struct named_frame *frame = &frames[chosen.items[i]];
        append_step(&text, frame, with_line && i == 0);
        buffer_print(&text, "%s",
                     hides_frames(&frames[i > 0 ? chosen.items[i - 1] : own], frame) ? " > ..."
                                                                                     : "");
    }
    size_t called = own;
    while (called > 0 && frames[called - 1].function == NULL) {
        called--;
    }
    if (called > 0) {
        append_step(&text, &frames[called - 1], false);
    }
    if (frames[chosen.items[chosen.count - 1]].is_guessed) {
        buffer_print(&text,
                     frames[chosen.items[0]].is_guessed ? " (guessed)" : " (callers guessed)");
    }
    return buffer_take(&text);
}

void add_sweep_notes(const struct episodes *episodes, json_object *notes)
{
    const struct flr_sweep_row *sweep = &episodes->replay->capture->thread_states.sweep;
    uint64_t lacking[FLR_SWEEP_LIMIT_COUNT] = {0};
    for (size_t i = 0; i < episodes->threads.count; i++) {
        lacking[episodes->threads.items[i].row.missing] += episodes->threads.items[i].stack == NULL;
    }
    for (enum flr_sweep_limit limit = 1; limit < FLR_SWEEP_LIMIT_COUNT; limit++) {
        if (lacking[limit] > 0) {
            list_add_string(notes, "No stack for %s thread%s: %s.",
                            spell_count(lacking[limit]).text, plural(lacking[limit]),
                            flr_sweep_limit_text(limit));
        } else if (limit == sweep->missing) {
            list_add_string(notes, "Stacks may be old or missing: %s.",
                            flr_sweep_limit_text(limit));
        }
    }
    if (sweep->threads_left_out > 0) {
        list_add_string(notes, "There was no room for %s more thread%s.",
                        spell_count(sweep->threads_left_out).text, plural(sweep->threads_left_out));
    }
    if (sweep->stalls_left_out > 0) {
        list_add_string(notes, "There was no room for %s earlier stall%s.",
                        spell_count(sweep->stalls_left_out).text, plural(sweep->stalls_left_out));
    }
}
