/* hang.c: where the threads were and what they waited for, as sentences. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/stacks/wording.h"

#include <ctype.h>
#include <inttypes.h>

#define MOST_LINKS_TOLD 4
#define MOST_PROCESSES_LISTED 4
#define WRAPPING_FUNCTIONS 3 /* programs wrap a poll or a futex in layers that say little */
#define CALLERS "... > "

static const char *by_tense(const struct printer *out, const char *present, const char *past)
{
    return !is_after_death(out->start) && stop_signal_of(out->start) == 0 ? present : past;
}

/* The kernel names a main thread after its program, and new threads inherit that. */
static void print_thread(struct printer *out, uint64_t thread)
{
    if (thread == out->start->pid && actor_label(out->target, thread).name_is_shared) {
        print(out, "the main thread");
    } else {
        print_actor_briefly(out, thread);
    }
}

static void print_process(struct printer *out, uint32_t pid)
{
    const struct thread_states *states = &out->target->capture->thread_states;
    if (pid == out->start->pid) {
        print(out, "this process");
        return;
    }
    print(out, "pid %" PRIu32, pid);
    for (size_t i = 0; i < states->other_count; i++) {
        if (states->others[i].pid == pid) {
            print_quoted(out, " ", states->others[i].thread.name);
        }
    }
}

/* Begins a sentence, unless a colon has. */
static void print_subject(struct printer *out, const struct wait_link *link)
{
    size_t start = out->line.size;
    if (link->process != NULL) {
        print(out, "pid %" PRIu32, link->process->pid);
    } else {
        print_thread(out, link->row->thread);
    }
    if (start < 2 || out->line.bytes[start - 2] != ':') {
        out->line.bytes[start] = (char)toupper((unsigned char)out->line.bytes[start]);
    }
}

static void print_path(struct printer *out, const char *before, const struct named_stack *stack,
                       size_t most, bool with_line)
{
    if (stack != NULL) {
        const char *path = spell_call_path(out->target->arena, stack, most, with_line);
        print(out, "%s%s", before,
              path + (strncmp(path, CALLERS, strlen(CALLERS)) == 0 ? strlen(CALLERS) : 0));
    }
}

void print_script_place(struct printer *out, const char *before, const struct episode *episode)
{
    print_path(out, before, episode->script, 1, true);
}

static bool awaits_lock(const struct episode *episode)
{
    const struct flr_wait *wait = &episode->row.wait;
    return episode->activity == ACTIVITY_STUCK && episode->row.state == FLR_THREAD_BLOCKED &&
           (wait->on == FLR_WAIT_ON_FUTEX ||
            (wait->on == FLR_WAIT_ON_POLL && wait->peer.length == 0));
}

/* What follows the subject. */
static void print_doing(struct printer *out, const struct episode *episode)
{
    struct episode_summary summary = {0};
    const struct flr_thread_row *row = &episode->row;
    /* One that has just woken to look at its lock again has waited far longer than it seems. */
    bool has_length =
        episode->activity != ACTIVITY_MOVING &&
        episode_length(episode) >= (awaits_lock(episode) ? SHORTEST_STALL_NS : FLR_NS_PER_MS);
    summary_add(&summary, &out->diagnosis->episodes, episode);
    if (episode->script != NULL) { /* which is of one instant, so the length is told apart */
        print_script_place(out, by_tense(out, " is in ", " was in "), episode);
        print(out, ", and");
    }
    print(out, " %s",
          row->past     ? "was earlier"
          : !has_length ? by_tense(out, "is", "was")
                        : by_tense(out, "has been", "had been"));
    if (row->state != FLR_THREAD_BLOCKED || episode->stack == NULL || episode->script != NULL) {
        print(out, " %s", flr_thread_state_names[row->state]);
    }
    if (episode->script != NULL) {
        print_text(out, " in ", row->wait.call.length > 0 ? row->wait.call : NO_TEXT,
                   WIDEST_FUNCTION);
    } else if (episode->usual_stack != NULL) {
        print_path(out, episode->usual_samples == episode->samples ? " inside " : " mostly inside ",
                   episode->usual_stack, 2, false);
    } else {
        bool is_wrapped = row->wait.on == FLR_WAIT_ON_POLL || row->wait.on == FLR_WAIT_ON_FUTEX;
        size_t lock_depth = episode->stack != NULL ? stack_lock_depth(episode->stack) : 0;
        print_path(out, " in ", episode->stack,
                   is_wrapped ? flr_max(WRAPPING_FUNCTIONS, lock_depth) : 1, false);
    }
    if (has_length) {
        print(out, " for %s", spell_lengths(&summary));
    }
    bool is_named = episode->lock_name.length > 0;
    if (summary.object[0] != '\0' && row->state == FLR_THREAD_BLOCKED &&
        (row->wait.on == FLR_WAIT_ON_FUTEX || awaits_lock(episode)
             ? is_named
             : episode->activity == ACTIVITY_STUCK)) {
        print(out, "%s%s", summary.object[0] == ',' ? "" : ",", summary.object);
    }
    if (row->past) {
        print(out, ", until %s before the end",
              spell_duration(flr_excess(capture_last_look_ns(out->target->capture), row->seen_ns))
                  .text);
    }
}

static void print_episode(struct printer *out, const struct episode *episode)
{
    print_subject(out, &(struct wait_link){.row = &episode->row});
    print_doing(out, episode);
}

static uint64_t owner_of(const struct wait_link *link)
{
    return link->row->state != FLR_THREAD_BLOCKED ? 0
           : link->thread != NULL                 ? link->thread->owner
                                                  : link->row->wait.owner;
}

static void print_pipe(struct printer *out, const struct flr_wait *wait)
{
    bool writes = flr_wait_writes(wait);
    bool is_fifo = !text_starts_with(wait->path, flr_text_of("pipe:"));
    print(out, " to %s %s", writes ? "write to the full" : "read from", is_fifo ? "FIFO " : "");
    print_text(out, "", wait->path, WIDEST_PATH);
    print(out, " (fd %d), whose %s%s %s ", wait->descriptor, wait->holders == 1 ? "only " : "",
          writes ? "reader" : "writer", by_tense(out, "is", "was"));
    print_process(out, wait->owner);
    if (wait->holders > 1) {
        print(out, ", with %" PRIu32 " more", wait->holders - 1);
    }
}

/* Of a link that has an owner. */
static void print_awaited(struct printer *out, const struct wait_link *link)
{
    const struct flr_wait *wait = &link->row->wait;
    if (wait->on == FLR_WAIT_ON_PIPE) {
        print_pipe(out, wait);
    } else if (wait->on == FLR_WAIT_ON_CHILD) {
        print(out, " for its child, ");
        print_process(out, wait->owner);
    } else if (wait->on == FLR_WAIT_ON_FILE_LOCK) {
        print_text(out, " to lock ", wait->path, WIDEST_PATH);
        print(out, ", which ");
        print_process(out, wait->owner);
        print(out, " %s", by_tense(out, "holds", "held"));
    } else if (wait->on == FLR_WAIT_ON_THREAD) {
        print(out, " to join ");
        print_thread(out, owner_of(link));
    } else {
        struct flr_text name = link->thread->lock_name;
        print(out, " for ");
        print_lock(out,
                   (struct lock_label){wait->address, name.length > 0 ? name : NO_TEXT, false});
        print(out, ", which ");
        if (owner_of(link) == link->row->thread) {
            print(out, "it");
        } else {
            print_thread(out, owner_of(link));
        }
        print(out, " %s", by_tense(out, "holds", "held"));
    }
}

static bool awaits_owner(const struct wait_link *link)
{
    const struct flr_wait *wait = &link->row->wait;
    return owner_of(link) != 0 &&
           (flr_waits_for_process(wait) ||
            (link->thread != NULL &&
             (wait->on == FLR_WAIT_ON_FUTEX || wait->on == FLR_WAIT_ON_THREAD))) &&
           (link->thread == NULL || link->thread->activity != ACTIVITY_MOVING);
}

/* What follows the subject. */
static void print_process_state(struct printer *out, const struct flr_process_row *process)
{
    struct wait_link link = {.row = &process->thread, .process = process};
    struct episode episode = {.row = process->thread};
    episode.row.since_ns = episode.row.seen_ns = 0; /* it was seen at one instant */
    if (awaits_owner(&link)) {
        print(out, " %s", by_tense(out, "waits", "waited"));
        print_awaited(out, &link);
    } else if (process->thread.state == FLR_THREAD_EXITED) {
        print(out, " %s exited", by_tense(out, "has", "had"));
    } else {
        print(out, " %s %s", by_tense(out, "is", "was"),
              spell_episode(&out->diagnosis->episodes, &episode));
    }
}

static void print_link(struct printer *out, const struct wait_link *link)
{
    if (link->thread == NULL) {
        print_subject(out, link);
        print_process_state(out, link->process);
    } else if (awaits_owner(link)) {
        struct episode_summary summary = {0};
        summary_add(&summary, &out->diagnosis->episodes, link->thread);
        print_subject(out, link);
        if (link->thread->script != NULL) {
            print_script_place(out, ", in ", link->thread);
        } else {
            print_path(out, ", in ", link->thread->stack, 1, false);
        }
        print(out, "%s %s waited %s", link->thread->stack != NULL ? "," : "",
              by_tense(out, "has", "had"), spell_lengths(&summary));
        print_awaited(out, link);
    } else {
        print_episode(out, link->thread);
    }
}

static void print_chain(struct printer *out, const struct hang *hang)
{
    size_t count = hang->chain.count;
    for (size_t i = 0; i < count; i++) {
        print(out, "%s", i > 0 ? ". " : "");
        if (count > MOST_LINKS_TOLD && i == 1) {
            print(out, "Then come %zu more waits. ", count - 3);
            i = count - 2;
        }
        print_link(out, &hang->chain.items[i]);
    }
}

static void print_other_threads(struct printer *out, const struct episode *notable)
{
    const struct episode_list *threads = &out->diagnosis->episodes.threads;
    const char *are = by_tense(out, "are", "were");
    const char *is = by_tense(out, "is", "was");
    enum {
        BUSY,
        BLOCKED,
        ASLEEP,
        JOINING,
        ACTIVE,
        IDLE,
        GONE,
        CLASSES
    };
    static const char *const words[CLASSES] = {"busy",   "blocked", "asleep", "joining",
                                               "active", "idle",    "gone"};
    static const int classes[] = {
        [ACTIVITY_BUSY] = BUSY,       [ACTIVITY_STUCK] = BLOCKED, [ACTIVITY_SLEEPING] = ASLEEP,
        [ACTIVITY_JOINING] = JOINING, [ACTIVITY_MOVING] = ACTIVE, [ACTIVITY_IDLE] = IDLE,
        [ACTIVITY_UNKNOWN] = GONE};
    uint64_t counts[CLASSES] = {0};
    uint64_t last[CLASSES] = {0};
    uint64_t others = threads->count - 1;
    for (const struct episode *each = threads->items; each <= threads->items + others; each++) {
        bool is_only_blocked =
            each->activity == ACTIVITY_UNKNOWN && each->row.state == FLR_THREAD_BLOCKED;
        int class = is_only_blocked ? BLOCKED : classes[each->activity];
        counts[class] += each != notable;
        last[class] = each != notable ? each->row.thread : last[class];
    }
    uint64_t told = 0;
    for (int class = 0; class < CLASSES && others > 0; class ++) {
        uint64_t count = counts[class];
        if (count == others && count == 1) {
            print(out, "; the other thread %s %s", is, words[class]);
        } else if (count == others) {
            print(out, "; the %s other threads %s %s", spell_count(count).text, are, words[class]);
        } else if (count > 0 && told == 0) {
            print(out, "; of the other threads, %s %s %s", spell_count(count).text,
                  count == 1 ? is : are, words[class]);
        } else if (count > 0) {
            print(out, "%s%s %s", told + count == others ? " and " : ", ", spell_count(count).text,
                  words[class]);
        }
        if (count == 1 && class <= BLOCKED) {
            print(out, " (");
            print_thread(out, last[class]);
            print(out, ")");
        }
        told += count;
    }
}

static bool is_all_stopped(const struct episode_list *threads)
{
    bool is_stopped = true;
    for (size_t i = 0; i < threads->count; i++) {
        enum flr_thread_state state = threads->items[i].row.state;
        is_stopped &= state == FLR_THREAD_STOPPED || state == FLR_THREAD_EXITED;
    }
    return is_stopped;
}

bool is_sweep_deadlock(const struct hang *hang)
{
    return hang->shape == HANG_DEADLOCK ||
           (hang->shape == HANG_ALL_WAIT && hang->thread->activity == ACTIVITY_STUCK);
}

static bool awaits_condition(const struct episode *episode)
{
    return episode->activity != ACTIVITY_STUCK && episode->stack != NULL &&
           stack_awaits_condition(episode->stack);
}

static void print_heading(struct printer *out, const struct hang *hang)
{
    const struct episode_list *threads = &out->diagnosis->episodes.threads;
    print(out, "%s: ", is_sweep_deadlock(hang) ? "Deadlock" : "Stuck");
    if (hang->shape == HANG_ALL_WAIT) {
        print(out, "%s %s to be woken, and no thread %s left to do it%s. ",
              threads->count > 1 ? "every thread" : "the only thread",
              by_tense(out, "waits", "waited"), by_tense(out, "is", "was"),
              awaits_condition(hang->thread) ? ", as after a lost wake-up" : "");
    } else if (is_all_stopped(threads)) {
        print(out, "the process %s stopped, by a signal such as SIGSTOP or by a debugger. ",
              by_tense(out, "is", "was"));
    } else if (blocks_event_loop(hang->chain.items[0].thread)) {
        print(out, "a call blocks asyncio's event loop. ");
    }
}

/* A try of a lock that fails shows only as the sleep after it. */
static const struct flr_process_row *rival_of_sleeper(const struct printer *out,
                                                      const struct episode *episode)
{
    const struct thread_states *states = &out->target->capture->thread_states;
    for (size_t i = 0; episode->row.wait.on == FLR_WAIT_ON_SLEEP && i < states->other_count; i++) {
        if (states->others[i].locked.length > 0) {
            return &states->others[i];
        }
    }
    return NULL;
}

/* Whether it does something other than wait for work. */
static bool stands_out(const struct flr_process_row *process)
{
    enum flr_wait_kind on = process->thread.wait.on;
    return process->thread.state != FLR_THREAD_BLOCKED || process->locked.length > 0 ||
           (on != FLR_WAIT_ON_POLL && on != FLR_WAIT_ON_SIGNAL && on != FLR_WAIT_ON_FUTEX);
}

/* A wait for a child may be a poll, a wait for a signal, or a wait for any of several. Returns the
 * first child that is stopped, or else the only one that stands out; or NULL. */
static const struct flr_process_row *notable_child(const struct printer *out,
                                                   const struct episode *episode)
{
    const struct thread_states *states = &out->target->capture->thread_states;
    const struct flr_process_row *notable = NULL;
    const struct failed_child *failed = out->diagnosis->explanation.child;
    bool has_lost_child = failed != NULL && failed->signal != 0; /* which says more */
    size_t count = 0;
    for (size_t i = 0; episode_length(episode) >= SHORTEST_STALL_NS && i < states->other_count;
         i++) {
        const struct flr_process_row *process = &states->others[i];
        if (process->is_child && process->thread.state == FLR_THREAD_STOPPED) {
            return process;
        }
        if (process->is_child && stands_out(process) && !has_lost_child) {
            notable = process;
            count++;
        }
    }
    return count == 1 ? notable : NULL;
}

static void print_locked_file(struct printer *out, const struct flr_process_row *process)
{
    print(out, " %s a lock on", by_tense(out, "holds", "held"));
    print_text(out, " ", process->locked, WIDEST_PATH);
    print(out, ", which this process %s open", by_tense(out, "has", "had"));
}

/* A program may idle on a semaphore, as on a condition. */
static bool awaits_ownerless_lock(const struct episode *episode)
{
    return awaits_lock(episode) && episode->owner == 0 && episode->row.wait.address != 0 &&
           episode->stack != NULL && !stack_awaits_semaphore(episode->stack);
}

/* Locks that name no holder can show no cycle. A thread that is stalled in any other way may be the
 * holder. */
static void print_possible_deadlock(struct printer *out, const struct episode *first)
{
    const struct episode_list *threads = &out->diagnosis->episodes.threads;
    const struct episode *other = NULL;
    for (size_t i = 0; i < threads->count && threads->items[i].activity <= ACTIVITY_SLEEPING; i++) {
        const struct episode *each = &threads->items[i];
        if (!awaits_ownerless_lock(each)) {
            return;
        }
        other = other == NULL && each->row.wait.address != first->row.wait.address ? each : other;
    }
    if (other != NULL && awaits_ownerless_lock(first)) {
        print(out, ". It may be a deadlock: ");
        print_thread(out, first->row.thread);
        print(out, " and ");
        print_thread(out, other->row.thread);
        print(out, " %s for locks, and no thread %s busy", by_tense(out, "wait", "waited"),
              by_tense(out, "is", "was"));
    }
}

void print_whereabouts(struct printer *out)
{
    const struct hang *hang = &out->diagnosis->hang;
    const struct episode *first = hang->chain.items[0].thread;
    if (hang->shape != HANG_UNPROVEN) {
        print_heading(out, hang);
    } else if (hang->thread == hang->stall) {
        print_episode(out, hang->stall);
        print(out, ". ");
    }
    if (first->activity > ACTIVITY_STUCK) { /* Go's idle threads say nothing of the program */
        print_chief_goroutines(out);
    }
    if (hang->thread == hang->stall && first->row.thread == hang->stall->row.thread &&
        !awaits_owner(hang->chain.items)) {
        print(out, "%s", by_tense(out, "Now it", "At the end it"));
        print_doing(out, first);
    } else {
        print_chain(out, hang);
    }
    if (hang->chain.count == 1 && hang->shape <= HANG_OBSTRUCTED &&
        !is_all_stopped(&out->diagnosis->episodes.threads)) {
        print_other_threads(out, first);
    }
    const struct episode *main_thread =
        episode_of_thread(&out->diagnosis->episodes, out->start->pid);
    if (main_thread != NULL && main_thread->script != NULL &&
        script_has_ended(main_thread->script)) {
        print(out, ". The script has ended, and Python waits for its threads that are no daemons");
    }
    if (hang->shape == HANG_UNPROVEN) {
        print_possible_deadlock(out, first);
    }
    const struct flr_process_row *rival = rival_of_sleeper(out, first);
    if (rival != NULL) {
        print(out, ". Pid %" PRIu32, rival->pid);
        print_quoted(out, " ", rival->thread.name);
        print_locked_file(out, rival);
    }
    const struct flr_process_row *child =
        hang->chain.count == 1 && hang->shape == HANG_UNPROVEN ? notable_child(out, first) : NULL;
    if (child != NULL) {
        print(out, ". Its child, ");
        print_process(out, child->pid);
        print(out, ",");
        print_process_state(out, child);
    }
    if (hang->stall != NULL && hang->thread != hang->stall) {
        print(out, ". ");
        print_episode(out, hang->stall);
    }
    print_outlived_words(out);
}

void print_unseen(struct printer *out)
{
    const struct hang *hang = &out->diagnosis->hang;
    if (out->finding_count > 0 || !leads_with_threads(out) ||
        hang->chain.items[hang->chain.count - 1].process != NULL) {
        return;
    }
    const struct episode *thread = hang->thread;
    const char *unseen =
        thread->row.past || notable_child(out, thread) != NULL ? NULL
        : thread->activity == ACTIVITY_BUSY ? "whether a busy thread makes progress"
        : out->diagnosis->episodes.goroutines.count > 0
            ? "how long the goroutines have waited, or for whom"
        : thread->stack != NULL && stack_is_of_go_scheduler(thread->stack)
            ? "what the goroutines wait for"
        : thread->activity == ACTIVITY_IDLE
            ? "whether a thread in a poll or on a condition waits for work, or for an answer"
        : awaits_lock(thread)              ? "who holds a lock that is no pthread mutex"
        : thread->row.wait.peer.length > 0 ? "what the other end of the socket does"
                                           : NULL;
    if (unseen != NULL) {
        print(out, "Not seen: %s", unseen);
        print_text(out, "; nor the functions of ",
                   thread->script == NULL ? text_or_none(out->start->script) : NO_TEXT,
                   WIDEST_PATH);
        print_line(out, ".");
    }
}

static bool is_in_chain(const struct hang *hang, const struct flr_process_row *process)
{
    for (size_t i = 0; i < hang->chain.count; i++) {
        if (hang->chain.items[i].process == process) {
            return true;
        }
    }
    return false;
}

static void list_process(struct printer *out, const struct flr_process_row *process)
{
    print_process(out, process->pid);
    print(out, "%s", process->is_child ? ", a child," : "");
    print_process_state(out, process);
    if (process->locked.length > 0) {
        print(out, ", and");
        print_locked_file(out, process);
    }
    end_line(out);
}

void print_other_processes(struct printer *out)
{
    static const struct table_layout layout = {.title = "Other processes"};
    const struct thread_states *states = &out->target->capture->thread_states;
    const struct hang *hang = &out->diagnosis->hang;
    if (hang->chain.count == 0 || is_crash(out->target->capture)) {
        return;
    }
    begin_section(out, &layout);
    const struct flr_process_row *last = hang->chain.items[hang->chain.count - 1].process;
    size_t listed = 0;
    size_t waiting = 0;
    for (size_t i = 0; i < states->other_count; i++) {
        const struct flr_process_row *process = &states->others[i];
        bool is_news =
            !is_in_chain(hang, process) && (process->is_child || process->locked.length > 0);
        if (is_news && !stands_out(process)) {
            waiting++;
        } else if (is_news && listed++ < MOST_PROCESSES_LISTED) {
            list_process(out, process);
        }
    }
    if (listed > MOST_PROCESSES_LISTED) {
        print_line(out, "And %zu more, which --format jsonl lists.",
                   listed - MOST_PROCESSES_LISTED);
    }
    if (waiting > 0) {
        print_line(out, "%zu %s in a poll, on a futex or for a signal.", waiting,
                   waiting == 1 ? "child waits" : "children wait");
    }
    if (last != NULL && !is_after_death(out->start)) {
        print_line(out,
                   "`flightrec postmortem %" PRIu32 "` has the stacks of the last in the chain.",
                   last->pid);
    }
}
