/* stacks.c: where the sweep saw the threads, in a line or two each. `show stacks` has it all. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/stacks/wording.h"

#define MOST_STALLS 3
#define MOST_GOROUTINE_GROUPS 6
#define INTERPRETER_FUNCTIONS 2
#define LEADING_PATH_FUNCTIONS 8 /* of the thread that matters most */

static bool print_script(struct printer *out, const struct episode *episode_or_null, size_t most)
{
    const struct named_stack *script = episode_or_null != NULL ? episode_or_null->script : NULL;
    if (script != NULL) {
        print_line(out, "  script %s", spell_call_path(out->target->arena, script, most, true));
    }
    return script != NULL;
}

/* The members of a group agree in the kind of their episodes, and in the path that is shown. */
void print_native_state(struct printer *out, const struct thread_state *threads, size_t count)
{
    const struct episode *first = threads->episode;
    bool has_backtrace = threads->role == ROLE_FAILING && is_crash(out->target->capture) &&
                         json_object_array_length(out->diagnosis->crash.frames) > 0;
    if (first == NULL || has_backtrace) {
        print_script(out, first, LEADING_PATH_FUNCTIONS);
        return;
    }
    if (count == 1 && first->row.thread == out->start->pid && first->stack != NULL &&
        stack_has_left_main(first->stack)) {
        print_line(out, "  state  exiting, since main has returned");
        return;
    }
    struct episode_summary summary = {0};
    for (size_t i = 0; i < count; i++) {
        summary_add(&summary, &out->diagnosis->episodes, threads[i].episode);
    }
    print_line(out, "  state  %s", spell_summary(&summary));
    size_t most = count == 1 && first == out->diagnosis->hang.thread ? LEADING_PATH_FUNCTIONS
                                                                     : PATH_FUNCTIONS;
    if (print_script(out, first, most)) {
        most = INTERPRETER_FUNCTIONS;
    }
    if (first->stack != NULL) {
        print_line(out, "  stack  %s", spell_call_path(summary.arena, first->stack, most, true));
    }
}

void print_earlier_stalls(struct printer *out)
{
    static const struct table_layout layout = {.title = "Stalls that are over"};
    const struct episodes *episodes = &out->diagnosis->episodes;
    uint64_t count = 0;
    begin_section(out, &layout);
    for (size_t i = 0; i < episodes->stalls.count; i++) {
        const struct episode *stall = &episodes->stalls.items[i];
        if (is_routine_stall(episodes, stall) || count++ >= MOST_STALLS) {
            continue;
        }
        print(out, "thread %s",
              spell_thread(episodes->replay->arena, stall->row.thread, stall->name));
        print(out, ", until %s before the end,",
              spell_duration(
                  flr_excess(capture_last_look_ns(out->target->capture), stall->row.seen_ns))
                  .text);
        print_line(out, " was %s", spell_episode(episodes, stall));
        if (stall->stack != NULL) {
            size_t most =
                stall == out->diagnosis->hang.thread ? LEADING_PATH_FUNCTIONS : PATH_FUNCTIONS;
            print_line(out, "  stack  %s",
                       spell_call_path(episodes->replay->arena, stall->stack, most, true));
        }
    }
    if (count > MOST_STALLS) {
        print_line(out, "And %s more, which `flightrec show stacks` lists.",
                   spell_count(count - MOST_STALLS).text);
    }
}

/* Goroutines that began in different places may wait in one. */
void print_chief_goroutines(struct printer *out)
{
    static const char *const objects[] = {"for a lock", "for others", "on a channel"};
    const struct goroutine_groups *groups = &out->diagnosis->episodes.goroutines;
    if (groups->count == 0 || groups->items->wait == GOROUTINE_IDLES) {
        return;
    }
    const char *place = spell_call_path(out->target->arena, groups->items->stack, 1, true);
    uint64_t count = 0;
    for (size_t i = 0; i < groups->count; i++) {
        const struct goroutine_group *group = &groups->items[i];
        count += strcmp(spell_call_path(out->target->arena, group->stack, 1, true), place) == 0
                     ? group->count
                     : 0;
    }
    print(out, "%s goroutine%s wait%s %s, in %s. ", spell_count(count).text, plural(count),
          count == 1 ? "s" : "", objects[groups->items->wait], place);
}

void print_goroutines(struct printer *out)
{
    static const struct table_layout layout = {.title = "Goroutines that wait"};
    const struct goroutine_groups *groups = &out->diagnosis->episodes.goroutines;
    begin_section(out, &layout);
    for (size_t i = 0; i < flr_min(groups->count, MOST_GOROUTINE_GROUPS); i++) {
        print_line(
            out, "%s in %s", spell_count(groups->items[i].count).text,
            spell_call_path(out->target->arena, groups->items[i].stack, PATH_FUNCTIONS, true));
    }
    if (groups->count > MOST_GOROUTINE_GROUPS) {
        print_line(out, "And others, which `flightrec show stacks` lists.");
    }
}
