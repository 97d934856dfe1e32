/* listing.c: `show stacks`. Episodes that have the same stack are listed together above it. */
#include "analyzer/analyses/engine/analysis.h"
#include "analyzer/analyses/stacks/wording.h"
#include "analyzer/support/printable.h"
#include "runtime/base/hash.h"

#include <inttypes.h>

#define USUAL_STALL_STACKS 20
#define USUAL_STALLS 5 /* of one stack */

/* An episode, and the indexes of the first episodes that share its stack and its printed line. */
struct entry {
    const struct episode *episode;
    size_t stack_place;
    size_t line_place;
};

struct entries ARRAY_MEMBERS(struct entry);

struct listing {
    struct episodes episodes;
    struct entries entries;
};

static bool selects_episode(const struct selection *selection, const struct episode *episode)
{
    const struct flr_thread_row *row = &episode->row;
    bool is_named = selects_name(selection, row->wait.call);
    for (size_t i = 0; !is_named && episode->stack != NULL && i < episode->stack->frames.count;
         i++) {
        const char *function = episode->stack->frames.items[i].function;
        is_named = function != NULL && selects_name(selection, flr_text_of(function));
    }
    return is_named && selects_thread(selection, row->thread) &&
           selects_interval(selection, row->since_ns, row->past ? row->seen_ns : UINT64_MAX);
}

static size_t first_place(struct id_map *places, uint64_t key, size_t place)
{
    size_t *known = id_map_put(places, key);
    return (*known = *known != 0 ? *known : place + 1) - 1;
}

static int by_place(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return a->stack_place != b->stack_place ? compare_u64(a->stack_place, b->stack_place)
           : a->line_place != b->line_place ? compare_u64(a->line_place, b->line_place)
                                            : (a->episode > b->episode) - (a->episode < b->episode);
}

/* Threads share a line if all but their times are the same. Each stall has its own. */
static void arrange(struct listing *listing, const struct episode_list *all,
                    const struct selection *selection)
{
    struct arena *arena = listing->episodes.replay->arena;
    struct id_map stacks = ID_MAP_IN(arena, size_t);
    struct id_map lines = ID_MAP_IN(arena, size_t);
    listing->entries.count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct episode *episode = &all->items[i];
        if (selects_episode(selection, episode)) {
            uint64_t stack =
                (episode->stack != NULL ? episode->stack->number : 0) + episode_script_key(episode);
            char *object = spell_object(&listing->episodes, episode);
            uint64_t line = flr_hash(object, strlen(object), episode_kind(episode) + stack);
            *ARRAY_ADD_IN(arena, listing->entries) =
                (struct entry){episode, first_place(&stacks, stack, i),
                               episode->row.past ? i : first_place(&lines, line, i)};
        }
    }
    ARRAY_SORT(listing->entries, by_place);
}

static void print_line_of(json_object *notes, const struct episodes *episodes,
                          const struct entry *entries, size_t count)
{
    struct episode_summary summary = {0};
    struct buffer list = {.arena = episodes->replay->arena};
    for (size_t i = 0; i < count; i++) {
        char *thread =
            spell_thread(list.arena, entries[i].episode->row.thread, entries[i].episode->name);
        buffer_print(&list, "%s%s", i > 0 ? ", " : "", thread);
        summary_add(&summary, episodes, entries[i].episode);
    }
    char *threads = buffer_take(&list);
    char *state = spell_summary(&summary);
    const struct flr_thread_row *row = &summary.first->row;
    if (count > 1) {
        list_add_string(notes, "%s threads, each %s: %s", spell_count(count).text, state, threads);
    } else if (row->past) {
        uint64_t start_ns = episodes->replay->capture->first_ns;
        list_add_string(notes, "thread %s, %s after the start: %s", threads,
                        spell_duration(flr_excess(row->since_ns, start_ns)).text, state);
    } else {
        list_add_string(notes, "thread %s: %s", threads, state);
    }
}

static bool repeats(const struct named_frame *frame, const struct named_frame *first)
{
    return frame->left_out == 0 && frame->is_guessed == first->is_guessed &&
           frame->is_exact == first->is_exact && json_object_equal(frame->place, first->place);
}

static void print_frames(struct arena *arena, json_object *notes, const struct named_stack *stack)
{
    const struct named_frame *end = stack->frames.items + stack->frames.count;
    size_t width = 0;
    for (const struct named_frame *frame = stack->frames.items; frame < end; frame++) {
        width = flr_max(width, printable_width(spell_function(arena, frame)));
    }
    for (const struct named_frame *frame = stack->frames.items, *next; frame < end; frame = next) {
        for (next = frame + 1; next < end && repeats(next, frame);) {
            next++;
        }
        if (frame->left_out > 0) {
            list_add_string(notes, "  ... %s frame%s left out", spell_count(frame->left_out).text,
                            plural(frame->left_out));
        }
        char *function = spell_function(arena, frame);
        char *source = spell_frame_source(arena, frame);
        struct spelling times = {""};
        if (next - frame > 1) {
            snprintf(times.text, sizeof times.text, " (%td times)", next - frame);
        }
        list_add_string(notes, "  #%-2" PRIu32 " %s%*s  %s%s%s%s%s", frame->index, function,
                        (int)(width - printable_width(function)), "", source,
                        record_get(frame->place, "inlined", json_type_boolean) ? " (inlined)" : "",
                        frame->is_exact && frame->index > 0 ? " (interrupted by a signal)" : "",
                        frame->is_guessed ? " (guessed)" : "", times.text);
    }
    if (!stack->is_whole) {
        list_add_string(notes, "  The stack could not be followed further.");
    }
}

struct limits {
    uint64_t stacks;
    uint64_t lines; /* of one stack */
};

/* The entries all have the same stack. */
static void print_group(struct results *results, const struct episodes *episodes,
                        const struct entry *entries, size_t count, uint64_t most_lines)
{
    struct table *heading = results_add_notes(results);
    heading->wraps = true;
    size_t first = 0;
    for (size_t end = 0, lines = 0; first < count && lines < most_lines; first = end, lines++) {
        while (end < count && entries[end].line_place == entries[first].line_place) {
            end++;
        }
        print_line_of(heading->notes, episodes, &entries[first], end - first);
    }
    if (first < count) {
        list_add_string(heading->notes, "and %s more, which --top all shows",
                        spell_count(count - first).text);
    }
    struct table *frames = results_add_notes(results);
    frames->joined = true;
    if (entries->episode->script != NULL) {
        list_add_string(frames->notes, "  In the script:");
        print_frames(episodes->replay->arena, frames->notes, entries->episode->script);
        list_add_string(frames->notes, "  In the interpreter:");
    }
    if (entries->episode->stack != NULL) {
        print_frames(episodes->replay->arena, frames->notes, entries->episode->stack);
    } else if (entries->episode->row.state != FLR_THREAD_EXITED) {
        list_add_string(frames->notes, "  No stack.");
    }
}

static void print_list(struct listing *listing, struct results *results, const char *title,
                       struct limits limits)
{
    const struct entries *entries = &listing->entries;
    if (entries->count > 0) {
        list_add_string(results_add_notes(results)->notes, "%s: %s", title,
                        spell_count(entries->count).text);
    }
    size_t first = 0;
    for (size_t end = 0, stacks = 0; first < entries->count && stacks < limits.stacks;
         first = end, stacks++) {
        while (end < entries->count &&
               entries->items[end].stack_place == entries->items[first].stack_place) {
            end++;
        }
        print_group(results, &listing->episodes, &entries->items[first], end - first, limits.lines);
    }
    if (first < entries->count) {
        list_add_string(results_add_notes(results)->notes,
                        "And %s more, with other stacks, which --top all shows.",
                        spell_count(entries->count - first).text);
    }
}

static void print_goroutines(const struct episodes *episodes, struct results *results)
{
    for (size_t i = 0; i < episodes->goroutines.count; i++) {
        const struct goroutine_group *group = &episodes->goroutines.items[i];
        json_object *notes = results_add_notes(results)->notes;
        list_add_string(notes, "%s goroutine%s that wait%s", spell_count(group->count).text,
                        plural(group->count), group->count == 1 ? "s" : "");
        print_frames(episodes->replay->arena, notes, group->stack);
    }
}

/* A goroutine is on no thread, and is known only as of the end. */
static void select_goroutines(struct goroutine_groups *groups, const struct selection *selection)
{
    size_t kept = 0;
    for (size_t i = 0; i < groups->count; i++) {
        struct episode episode = {
            .row = {.since_ns = groups->items[i].taken_ns, .wait.call = flr_text_of("")},
            .stack = groups->items[i].stack};
        if (selects_episode(selection, &episode)) {
            groups->items[kept++] = groups->items[i];
        }
    }
    groups->count = kept;
}

static struct episode_list chosen_episodes(const struct listing *listing, uint64_t most_stacks)
{
    const struct entries *entries = &listing->entries;
    struct episode_list kept = {0};
    uint64_t stacks = 0;
    for (size_t i = 0; i < entries->count; i++) {
        stacks += i == 0 || entries->items[i].stack_place != entries->items[i - 1].stack_place;
        if (stacks <= most_stacks) {
            *ARRAY_ADD_IN(listing->episodes.replay->arena, kept) = *entries->items[i].episode;
        }
    }
    return kept;
}

static void stacks_tabulate(void *state, const struct analysis_context *context,
                            struct results *results)
{
    struct listing *listing = state;
    struct episodes *episodes = &listing->episodes;
    const struct ranking *ranking = &context->options.ranking;
    struct limits chosen = {ranking->has_top ? ranking->top : UINT64_MAX, UINT64_MAX};
    episodes_find(episodes, context->replay, context->symbols);

    struct table *notes = results_add_notes(results);
    notes->wraps = true;
    add_sweep_notes(episodes, notes->notes);
    if (!context->capture.thread_states.has_sweep &&
        thread_state_count(&context->capture.thread_states) == 0) {
        list_add_string(notes->notes,
                        "The capture has no stacks of threads. `flightrec show stacks "
                        "PID` takes those of a live process.");
    }
    record_put(results->head, "stack_notes", json_object_get(notes->notes));

    arrange(listing, &episodes->threads, &context->selection);
    print_list(listing, results, "Threads", chosen);
    struct episode_list threads = chosen_episodes(listing, chosen.stacks);
    select_goroutines(&episodes->goroutines, &context->selection);
    episodes->goroutines.count = flr_min(episodes->goroutines.count, chosen.stacks);
    print_goroutines(episodes, results);
    arrange(listing, &episodes->stalls, &context->selection);
    print_list(listing, results, "Stalls that are over",
               ranking->has_top ? chosen : (struct limits){USUAL_STALL_STACKS, USUAL_STALLS});
    struct episode_list stalls = chosen_episodes(listing, chosen.stacks);
    add_episode_rows(episodes, &threads, &stalls, results);
}

const struct analysis stacks_analysis = {
    .replays = REPLAY_THREADS,
    .state_bytes = sizeof(struct listing),
    .tabulate = stacks_tabulate,
};
