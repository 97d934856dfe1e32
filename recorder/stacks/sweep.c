#include "recorder/os/small_file.h"
#include "recorder/stacks/goroutines.h"
#include "recorder/stacks/python_stacks.h"
#include "recorder/stacks/sweep_state.h"
#include "recorder/text/print.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Every third look, which keeps the stack that the region has of a thread under a second old. */
#define REFRESH_NS (700 * FLR_NS_PER_MS)
#define SAMPLE_PATIENCE_NS (50 * FLR_NS_PER_MS)
#define COLD_NS (2 * FLR_NS_PER_S)
/* How much the time between the readings of two clocks varies. To wake a thread that has long been
 * blocked takes more. */
#define CLOCK_SLACK_NS 2000
#define SHORTEST_BUSY_NS (100 * FLR_NS_PER_MS)

/* What periodic looks may spend on stacks. Each credit grows by a share of the time that passes, up
 * to a limit; the last also by a share of the CPU time that the process uses. The first is large,
 * so that a thousand threads that hang at once are all taken at once. */
#define MOST_NEWS_CREDIT_NS (250 * (int64_t)FLR_NS_PER_MS)
#define MOST_OVERDUE_CREDIT_NS (100 * (int64_t)FLR_NS_PER_MS)
#define MOST_CREDIT_NS (20 * (int64_t)FLR_NS_PER_MS)
#define USUAL_SAMPLE_NS 200000

enum {
    NEWS_SHARE = 4000,
    OVERDUE_SHARE = 100,
    TIME_SHARE = 1600,
    CPU_SHARE = 500,
    PACED_SHARE = 5000,
    IDLE_LISTING_TURNS = 4,
    CROWD = 64,     /* up to this many clocks of its own threads cost a process next to nothing */
    COLD_TURNS = 32 /* every clock is read this often, whatever the process's says */
};

size_t flr_sweep_bytes(void)
{
    return sizeof(struct flr_sweep);
}

size_t flr_own_sweep_bytes(void)
{
    return offsetof(struct flr_sweep, modules);
}

struct flr_sweep *flr_sweep_init(void *memory, uint32_t pid)
{
    struct flr_sweep *sweep = memory;
    memset(sweep, 0, offsetof(struct flr_sweep, requests));
    memset(&sweep->table, 0, offsetof(struct flr_thread_table, threads));
    sweep->pid = pid;
    sweep->is_own = pid == (uint32_t)getpid();
    struct flr_bytes tasks = FLR_BYTES_OVER(sweep->tasks);
    if (sweep->is_own) {
        FLR_PUT_LITERAL(&tasks, "/proc/self/task");
    } else {
        flr_print(&tasks, "/proc/%u/task", pid);
        sweep->means = (struct flr_sweep_means){.has_perf = true, .fallback = &flr_probe_by_ptrace};
    }
    sweep->news_credit_ns = MOST_NEWS_CREDIT_NS;
    sweep->overdue_credit_ns = MOST_OVERDUE_CREDIT_NS;
    sweep->credit_ns = MOST_CREDIT_NS;
    sweep->waits.memory = &sweep->reader;
    sweep->waits.table = &sweep->table;
    sweep->waits.pid = pid;
    return sweep;
}

void flr_sweep_set_means(struct flr_sweep *sweep, const struct flr_sweep_means *means)
{
    sweep->means = *means;
    sweep->waits.sockets.access = means->sockets;
}

struct flr_thread_table *flr_sweep_table(struct flr_sweep *sweep)
{
    return &sweep->table;
}

bool flr_sweep_load(struct flr_sweep *sweep, const struct flr_region *region)
{
    return flr_table_load(&sweep->table, &region->sweep_area);
}

/* It has had a CPU for most of the time, or has only ever lost it against its will. */
static bool was_busy(const struct flr_sweep *sweep, struct flr_swept_thread *thread,
                     uint64_t used_ns, uint64_t elapsed_ns)
{
    bool had_cpu = used_ns >= elapsed_ns / 5 * 4;
    bool may_be_starved = used_ns >= elapsed_ns / 20 || thread->busy_since_ns != 0 ||
                          thread->latest.state == FLR_THREAD_RUNNING;
    if (!sweep->has_proc || !may_be_starved) {
        return had_cpu;
    }
    struct flr_task task = flr_task_of(sweep, thread);
    uint64_t before = thread->times_blocked;
    thread->times_blocked = flr_times_blocked(&task);
    return had_cpu || (thread->times_blocked == before && before != FLR_NO_NUMBER);
}

static enum flr_need note_run(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                              uint64_t used_ns, uint64_t now_ns)
{
    struct flr_observation *latest = &thread->latest;
    uint64_t elapsed_ns = flr_excess(now_ns, thread->looked_ns);
    bool was_busy_before = thread->busy_since_ns != 0;
    bool is_busy = elapsed_ns >= SHORTEST_BUSY_NS ? was_busy(sweep, thread, used_ns, elapsed_ns)
                                                  : was_busy_before;
    thread->longest_wait_ns =
        flr_max(thread->longest_wait_ns, flr_excess(thread->looked_ns, thread->still_since_ns));
    thread->ran_after_ns = thread->looked_ns;
    thread->still_since_ns = now_ns;
    sweep->last_activity_ns = now_ns;
    if (is_busy && !was_busy_before) {
        bool was_blocked = latest->state == FLR_THREAD_BLOCKED && latest->ended_ns == 0;
        bool was_running = latest->state == FLR_THREAD_RUNNING && latest->ended_ns == 0;
        thread->busy_earliest_ns = was_blocked ? thread->looked_ns : thread->looked_before_ns;
        thread->busy_since_ns =
            was_running ? thread->looked_ns : now_ns - flr_min(used_ns, elapsed_ns);
    }
    thread->busy_since_ns = is_busy ? thread->busy_since_ns : 0;
    if (is_busy && latest->state == FLR_THREAD_BUSY && latest->ended_ns == 0) {
        latest->seen_ns = now_ns;
    } else {
        flr_end_observation(latest, now_ns);
    }
    if (is_busy) {
        return was_busy_before ? FLR_NEED_STALL : FLR_NEED_NEWS;
    }
    return now_ns - latest->taken_ns >= REFRESH_NS ? FLR_NEED_REFRESH : FLR_NEED_NONE;
}

/* A thread that is starved of CPU has not run either, but its observation says that it is running.
 */
static enum flr_need note_stillness(const struct flr_sweep *sweep, struct flr_swept_thread *thread,
                                    uint64_t now_ns)
{
    struct flr_observation *latest = &thread->latest;
    bool holds = latest->ended_ns == 0 && latest->state != FLR_THREAD_RUNNING &&
                 latest->state != FLR_THREAD_BUSY;
    if (holds) {
        latest->seen_ns = now_ns;
        thread->busy_since_ns = 0;
    }
    bool wants_details = thread->lacks_details == FLR_DETAILS_AT_LONG_STALL
                             ? now_ns - thread->still_since_ns >= FLR_LONG_STALL_NS
                             : thread->lacks_details != FLR_DETAILS_KNOWN;
    if (!holds || wants_details) {
        return now_ns - thread->still_since_ns >= 2 * thread->longest_wait_ns ? FLR_NEED_NEWS
                                                                              : FLR_NEED_STALL;
    }
    bool may_have_new_owner = thread->waits_for_owner &&
                              sweep->last_activity_ns > latest->taken_ns &&
                              now_ns - latest->taken_ns >= REFRESH_NS;
    return may_have_new_owner ? FLR_NEED_REFRESH : FLR_NEED_NONE;
}

static void retire(struct flr_sweep *sweep, struct flr_swept_thread *thread, uint64_t now_ns)
{
    struct flr_observation *latest = &thread->latest;
    flr_end_observation(latest, now_ns);
    if (!thread->is_recorders) {
        flr_table_keep_stall(&sweep->table, latest);
    }
}

/* Its clock need not be read if that of the process shows that it has not run. */
static bool is_cold(const struct flr_sweep *sweep, const struct flr_swept_thread *thread)
{
    return !sweep->is_thorough && (!sweep->is_own || sweep->table.thread_count > CROWD) &&
           !thread->is_recorders && thread->latest.ended_ns == 0 &&
           thread->looked_ns - thread->still_since_ns >= COLD_NS &&
           (thread->task + sweep->turn) % COLD_TURNS != 0;
}

/* Whether any thread has run since its clock in the table was read. The caller's own clock runs all
 * the time, so that is read at the last moment. */
static bool has_unlisted_time(struct flr_sweep *sweep, uint64_t *process_ns)
{
    struct flr_thread_table *table = &sweep->table;
    uint32_t caller = sweep->is_own ? flr_thread_id() : 0;
    struct flr_swept_thread *own = NULL;
    uint64_t listed_ns = 0;
    for (uint32_t index = 0; index < table->thread_count; index++) {
        if (caller != 0 && table->threads[index].task == caller) {
            own = &table->threads[index];
        } else {
            listed_ns += table->threads[index].cpu_ns;
        }
    }
    if ((own && !flr_read_cpu_clock(sweep, own, &own->cpu_ns)) ||
        !flr_read_process_clock(sweep, process_ns)) {
        return true;
    }
    listed_ns += own ? own->cpu_ns : 0;
    uint64_t slack_ns = own ? CLOCK_SLACK_NS : 0;
    return *process_ns - listed_ns - sweep->unlisted_cpu_ns + slack_ns > 2 * slack_ns;
}

/* The cheap first look. Returns what the thread needs, and adds what it has used to `*used_ns`.
 * Unless `still_at_ns` is 0, its clock is known not to have moved by then. */
static enum flr_need read_clock(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                                uint64_t still_at_ns, uint64_t *used_ns)
{
    uint64_t cpu_ns = thread->cpu_ns;
    thread->has_ended = still_at_ns == 0 && !flr_read_cpu_clock(sweep, thread, &cpu_ns);
    uint64_t now_ns = still_at_ns != 0 ? still_at_ns : flr_monotonic_ns();
    if (!thread->has_ended && cpu_ns < thread->cpu_ns) {
        retire(sweep, thread, now_ns); /* the id is a new thread's */
        *thread =
            (struct flr_swept_thread){.latest.thread = thread->latest.thread, .task = thread->task};
    }
    enum flr_need need = FLR_NEED_NEWS;
    if (thread->has_ended || (thread->is_recorders && !sweep->is_thorough)) {
        thread->cpu_ns = cpu_ns;
        return FLR_NEED_NONE;
    }
    if (thread->looked_ns == 0) {
        thread->still_since_ns = now_ns;
        thread->times_blocked = FLR_NO_NUMBER;
    } else if (cpu_ns != thread->cpu_ns) {
        *used_ns += cpu_ns - thread->cpu_ns;
        need = note_run(sweep, thread, cpu_ns - thread->cpu_ns, now_ns);
    } else {
        need = note_stillness(sweep, thread, now_ns);
    }
    /* A new thread is often named a moment later, by the one that started it. */
    if (need == FLR_NEED_NONE && thread->looked_before_ns == 0) {
        flr_observe_name(sweep, thread);
    }
    thread->cpu_ns = cpu_ns;
    thread->looked_before_ns = thread->looked_ns;
    thread->looked_ns = now_ns;
    return sweep->is_thorough || thread->latest.taken_ns == 0 ? FLR_NEED_NEWS : need;
}

static void drop_ended_threads(struct flr_sweep *sweep)
{
    struct flr_thread_table *table = &sweep->table;
    uint32_t kept = 0;
    for (uint32_t index = 0; index < table->thread_count; index++) {
        if (table->threads[index].has_ended) {
            retire(sweep, &table->threads[index], flr_monotonic_ns());
        } else if (kept++ != index) {
            table->threads[kept - 1] = table->threads[index];
            sweep->needs[kept - 1] = sweep->needs[index];
        }
    }
    table->thread_count = kept;
}

/* Returns the CPU time that the threads from `first` on have used since they were last looked at.
 */
static uint64_t read_clocks(struct flr_sweep *sweep, uint32_t first)
{
    struct flr_thread_table *table = &sweep->table;
    uint64_t used_ns = 0;
    bool has_cold = false;
    for (uint32_t index = first; index < table->thread_count; index++) {
        struct flr_swept_thread *thread = &table->threads[index];
        sweep->needs[index] =
            (uint8_t)(is_cold(sweep, thread) ? FLR_NEED_CLOCK
                                             : read_clock(sweep, thread, 0, &used_ns));
        has_cold |= sweep->needs[index] == FLR_NEED_CLOCK;
    }
    if (has_cold) {
        uint64_t process_ns = 0;
        uint64_t now_ns = flr_monotonic_ns();
        uint64_t still_at_ns = has_unlisted_time(sweep, &process_ns) ? 0 : now_ns;
        for (uint32_t index = first; index < table->thread_count; index++) {
            struct flr_swept_thread *thread = &table->threads[index];
            if (sweep->needs[index] == FLR_NEED_CLOCK) {
                sweep->needs[index] = (uint8_t)read_clock(sweep, thread, still_at_ns, &used_ns);
            }
            process_ns -= thread->has_ended ? 0 : thread->cpu_ns;
        }
        sweep->unlisted_cpu_ns = still_at_ns != 0 ? sweep->unlisted_cpu_ns : process_ns;
    }
    drop_ended_threads(sweep);
    return used_ns;
}

static void end_look(struct flr_sweep *sweep)
{
    flr_end_observing(sweep);
    drop_ended_threads(sweep);
    sweep->table.summary.time_ns = flr_monotonic_ns();
}

/* Threads that run take the CPUs from the look, so they are stopped before anything else is done.
 * One that is blocked by now is better read than woken. */
static void hold_running_threads(struct flr_sweep *sweep)
{
    for (uint32_t index = 0; index < sweep->table.thread_count; index++) {
        struct flr_swept_thread *thread = &sweep->table.threads[index];
        bool may_run = thread->still_since_ns == thread->looked_ns || thread->busy_since_ns != 0;
        if (may_run && thread->task != flr_thread_id() && flr_observe_name(sweep, thread) == 'R' &&
            !thread->is_recorders) {
            sweep->needs[index] = FLR_NEED_SAMPLE;
            thread->is_unreadable = false;
            sweep->means.holder->ask(thread->task);
        }
    }
}

enum flr_sweep_limit flr_sweep_look(struct flr_sweep *sweep, uint64_t deadline_ns)
{
    struct flr_thread_table *table = &sweep->table;
    const struct flr_thread_holder *holder = sweep->means.holder;
    sweep->is_thorough = true;
    table->summary.missing = FLR_SWEEP_LIMIT_NONE;
    flr_list_threads(sweep);
    if (!sweep->has_proc && !sweep->means.has_cpu_clocks && !sweep->means.caller) {
        return (enum flr_sweep_limit)table->summary.missing;
    }
    read_clocks(sweep, 0);
    if (holder) {
        hold_running_threads(sweep);
    }
    for (uint32_t index = 0; index < table->thread_count; index++) {
        struct flr_swept_thread *thread = &table->threads[index];
        if (sweep->needs[index] == FLR_NEED_SAMPLE) {
            continue;
        }
        if (flr_monotonic_ns() >= deadline_ns) {
            flr_observe_nothing(sweep, thread, FLR_SWEEP_LIMIT_NO_TIME);
        } else if (!flr_observe_still_thread(sweep, thread)) {
            sweep->needs[index] = FLR_NEED_SAMPLE;
            if (holder) {
                holder->ask(thread->task);
            }
        }
    }
    if (holder) {
        holder->await(deadline_ns);
    }
    flr_observe_running_threads(sweep, flr_excess(deadline_ns, flr_monotonic_ns()));
    end_look(sweep);
    return flr_table_summary_row(table).missing;
}

int64_t flr_own_cpu_ns(void)
{
    struct timespec used = {0};
    syscall(SYS_clock_gettime, (long)CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)flr_timespec_ns(used);
}

void flr_pace(struct flr_pacing *pacing, int64_t began_ns, uint64_t least_period_ns)
{
    uint64_t cost_ns = (uint64_t)(flr_own_cpu_ns() - began_ns);
    pacing->done_ns = flr_monotonic_ns();
    pacing->allowed_ns = pacing->done_ns + flr_max(least_period_ns, cost_ns * PACED_SHARE);
}

static void earn(int64_t *credit_ns, uint64_t earned_ns, int64_t most_ns)
{
    *credit_ns += (int64_t)flr_min(earned_ns, (uint64_t)(most_ns - *credit_ns));
}

/* NULL if none that the thread may draw on has anything left. */
static int64_t *credit_for(struct flr_sweep *sweep, const struct flr_swept_thread *thread,
                           enum flr_need need)
{
    if (need == FLR_NEED_NEWS && sweep->news_credit_ns > 0) {
        return &sweep->news_credit_ns;
    }
    const struct flr_observation *latest = &thread->latest;
    bool has_moved = latest->ended_ns != 0 || latest->state != FLR_THREAD_BLOCKED;
    /* Most threads that come and go are gone by the second look. */
    bool is_overdue =
        latest->taken_ns == 0
            ? thread->looked_before_ns != 0
            : has_moved && flr_excess(thread->looked_ns, latest->taken_ns) >= REFRESH_NS;
    if (is_overdue && sweep->overdue_credit_ns > 0) {
        return &sweep->overdue_credit_ns;
    }
    return sweep->credit_ns > 0 ? &sweep->credit_ns : NULL;
}

/* Takes the threads with this need, in turn, while there is credit. A sample is paid for in
 * advance. Returns how much of that there was. */
static int64_t serve(struct flr_sweep *sweep, enum flr_need need)
{
    struct flr_thread_table *table = &sweep->table;
    int64_t advance_ns = 0;
    uint32_t first = sweep->first_in_turn;
    bool has_passed_over = false;
    for (uint32_t visited = 0; visited < table->thread_count; visited++) {
        uint32_t index = (first + visited) % table->thread_count;
        if (sweep->needs[index] != need) {
            continue;
        }
        int64_t *credit_ns = credit_for(sweep, &table->threads[index], need);
        if (!credit_ns) {
            sweep->first_in_turn = has_passed_over ? sweep->first_in_turn : index;
            has_passed_over = true;
            continue;
        }
        int64_t before_ns = flr_own_cpu_ns();
        bool runs = !flr_observe_still_thread(sweep, &table->threads[index]);
        sweep->needs[index] = runs ? FLR_NEED_SAMPLE : FLR_NEED_NONE;
        advance_ns += runs ? USUAL_SAMPLE_NS : 0;
        *credit_ns -= flr_own_cpu_ns() - before_ns + (runs ? USUAL_SAMPLE_NS : 0);
    }
    return advance_ns;
}

/* Only a thread that runs can start another. But the first reading of a clock shows no run, so an
 * idle process is still listed now and then. */
static bool may_have_new_threads(const struct flr_sweep *sweep, uint64_t now_ns)
{
    return !sweep->has_proc || sweep->turn % IDLE_LISTING_TURNS == 1 ||
           flr_excess(now_ns, sweep->last_activity_ns) < COLD_NS;
}

void flr_sweep_round(struct flr_sweep *sweep, uint64_t window_ns)
{
    struct flr_thread_table *table = &sweep->table;
    uint64_t now_ns = flr_monotonic_ns();
    uint64_t elapsed_ns = flr_excess(now_ns, table->summary.time_ns);
    sweep->is_thorough = false;
    sweep->turn++;
    table->summary.missing = FLR_SWEEP_LIMIT_NONE;
    /* The clocks come first, so that the threads which have ended are not counted as known. */
    uint64_t used_ns = read_clocks(sweep, 0);
    uint32_t known = table->thread_count;
    if (may_have_new_threads(sweep, now_ns)) {
        flr_list_threads(sweep);
    }
    read_clocks(sweep, known);
    earn(&sweep->news_credit_ns, elapsed_ns / NEWS_SHARE, MOST_NEWS_CREDIT_NS);
    earn(&sweep->overdue_credit_ns, elapsed_ns / OVERDUE_SHARE, MOST_OVERDUE_CREDIT_NS);
    earn(&sweep->credit_ns, elapsed_ns / TIME_SHARE + used_ns / CPU_SHARE, MOST_CREDIT_NS);
    int64_t advance_ns = 0;
    for (enum flr_need need = FLR_NEED_NEWS; need > FLR_NEED_SAMPLE; need--) {
        advance_ns += serve(sweep, need);
    }
    if (advance_ns != 0) {
        int64_t before_ns = flr_own_cpu_ns();
        flr_observe_running_threads(sweep, SAMPLE_PATIENCE_NS);
        sweep->credit_ns -= flr_own_cpu_ns() - before_ns - advance_ns;
        sweep->credit_ns = sweep->credit_ns < MOST_CREDIT_NS ? sweep->credit_ns : MOST_CREDIT_NS;
        if (sweep->credit_ns < 0) { /* a debt would take this small credit long to pay off */
            sweep->overdue_credit_ns += sweep->credit_ns;
            sweep->credit_ns = 0;
        }
    }
    end_look(sweep);
    flr_sweep_read_usage(sweep);
    /* A dump's window counts back from the program's last event, so a silent one keeps its past. */
    flr_table_expire_stalls(table, flr_excess(sweep->last_activity_ns, window_ns + window_ns / 8));
}

void flr_sweep_rows(struct flr_sweep *sweep, uint64_t window_start_ns, flr_sweep_sink *sink,
                    void *state)
{
    flr_table_rows(&sweep->table, (struct flr_row_choice){.after_ns = window_start_ns},
                   &sweep->room, sink, state);
}

struct notes {
    struct flr_snapshot *snapshot;
    bool is_cut;
};

/* Keeps room for a row that says that others found none, and for the few that close a snapshot. */
static void add_note(void *state, struct flr_text text, struct flr_text extra)
{
    struct notes *notes = state;
    const struct flr_bytes *image = &notes->snapshot->image;
    notes->is_cut |= image->capacity - image->used < 4 * (size_t)FLR_THREAD_ROWS_BYTES;
    if (!notes->is_cut) {
        flr_snapshot_note(notes->snapshot, text, extra);
    }
}

void flr_sweep_note_no_room(struct flr_snapshot *snapshot, struct flr_sweep_row row)
{
    char room[512];
    struct flr_bytes extra = FLR_BYTES_OVER(room);
    row.missing = FLR_SWEEP_LIMIT_NO_ROOM;
    struct flr_text text = flr_put_sweep_row(&extra, &row);
    flr_snapshot_note(snapshot, text, flr_bytes_text(&extra));
}

/* Only a look from outside has listed the modules. */
static void note_runtimes_stacks(struct flr_sweep *sweep, struct notes *notes)
{
    const struct flr_swept_thread *thread = flr_living_swept_thread(&sweep->table);
    if (sweep->is_thorough && sweep->source.modules && thread) {
        flr_memory_reader_open(&sweep->reader, thread->task);
        flr_python_stack_rows(&sweep->reader, &sweep->modules, &sweep->room, add_note, notes);
        flr_goroutine_rows(&sweep->reader, &sweep->modules, &sweep->room, add_note, notes);
        flr_memory_reader_close(&sweep->reader);
    }
}

void flr_sweep_note(struct flr_sweep *sweep, struct flr_snapshot *snapshot)
{
    struct notes notes = {snapshot, false};
    if (sweep) {
        flr_sweep_rows(sweep, 0, add_note, &notes);
        note_runtimes_stacks(sweep, &notes);
    }
    if (notes.is_cut) {
        flr_sweep_note_no_room(snapshot, flr_table_summary_row(&sweep->table));
    }
}

void flr_sweep_note_own_script(struct flr_sweep *sweep, const struct flr_modules *modules,
                               struct flr_snapshot *snapshot)
{
    bool has_python = false; /* which spares other programs a search of every module's exports */
    for (size_t index = 0; index < modules->count; index++) {
        has_python |= strstr(modules->modules[index].path, "python") != NULL;
    }
    if (has_python) {
        flr_memory_reader_open(&sweep->reader, FLR_THIS_PROCESS);
        flr_python_stack_rows(&sweep->reader, modules, &sweep->room, add_note,
                              &(struct notes){snapshot, false});
        flr_memory_reader_close(&sweep->reader);
    }
}

void flr_sweep_note_news(struct flr_sweep *sweep, uint64_t *after_ns, struct flr_snapshot *snapshot)
{
    flr_table_rows(&sweep->table, (struct flr_row_choice){*after_ns, .news_only = true},
                   &sweep->room, add_note, &(struct notes){snapshot, false});
    *after_ns = flr_max(*after_ns, sweep->table.summary.time_ns);
}
