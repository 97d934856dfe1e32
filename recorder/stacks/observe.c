#include "recorder/os/small_file.h"
#include "recorder/stacks/sweep_state.h"

#include <errno.h>

#define FIRST_NAP_NS 200000
#define LONGEST_NAP_NS (4 * FLR_NS_PER_MS)
/* How long a thread is watched before the fallback is used, or after perf has failed it. */
#define FALLBACK_AFTER_NS FLR_NS_PER_MS
#define PERF_PATIENCE_NS (10 * FLR_NS_PER_MS)
#define PTRACE_PATIENCE_NS (30 * FLR_NS_PER_MS)
#define STILL_USEFUL_NS FLR_NS_PER_S

static const struct flr_unwind_source *source_for(struct flr_sweep *sweep,
                                                  const struct flr_swept_thread *thread)
{
    if (!sweep->has_opened) {
        sweep->has_opened = true;
        flr_memory_reader_open(&sweep->reader, sweep->is_own ? FLR_THIS_PROCESS : sweep->pid);
        sweep->source = (struct flr_unwind_source){.reader = &sweep->reader};
        if (!sweep->is_own) {
            flr_modules_refresh(&sweep->modules, (pid_t)sweep->pid);
            sweep->source.modules = &sweep->modules;
        }
    }
    if (!sweep->is_own) {
        sweep->reader.process = thread->task; /* the main thread may have ended */
    }
    return &sweep->source;
}

void flr_end_observing(struct flr_sweep *sweep)
{
    if (sweep->has_opened) {
        flr_memory_reader_close(&sweep->reader);
    }
    sweep->has_opened = false;
}

/* The program's threads inherit its name, which may start as ours do. */
static bool is_recorders(const struct flr_sweep *sweep, const char *name)
{
    char program[FLR_THREAD_NAME_BYTES];
    if (!flr_is_recorders_name(name)) {
        return false;
    }
    flr_task_name(sweep->tasks, sweep->pid, program, sizeof program);
    return strcmp(name, program) != 0;
}

char flr_observe_name(struct flr_sweep *sweep, struct flr_swept_thread *thread)
{
    struct flr_task task = flr_task_of(sweep, thread);
    char *name = thread->latest.name;
    char letter = '\0';
    if (sweep->has_proc) {
        letter = flr_read_name_and_state(&task, name, FLR_THREAD_NAME_BYTES);
    }
    if (letter != '\0') {
        thread->is_recorders = is_recorders(sweep, name);
    }
    return letter;
}

static bool is_running_state(uint16_t state)
{
    return state == FLR_THREAD_RUNNING || state == FLR_THREAD_BUSY;
}

/* An observation of this instant, with no stack yet. */
static struct flr_observation observation_of(const struct flr_swept_thread *thread,
                                             enum flr_thread_state state)
{
    uint64_t now_ns = flr_monotonic_ns();
    struct flr_observation observation = {.thread = thread->latest.thread,
                                          .state = (uint16_t)state,
                                          .since_ns = now_ns,
                                          .taken_ns = now_ns,
                                          .seen_ns = now_ns};
    memcpy(observation.name, thread->latest.name, sizeof observation.name);
    if (state != FLR_THREAD_RUNNING) {
        observation.earliest_ns = thread->ran_after_ns;
        observation.since_ns = thread->still_since_ns;
    } else if (thread->busy_since_ns != 0) {
        observation.state = FLR_THREAD_BUSY;
        observation.earliest_ns = thread->busy_earliest_ns;
        observation.since_ns = thread->busy_since_ns;
    }
    return observation;
}

static bool continues(const struct flr_observation *old, const struct flr_observation *new)
{
    return old->taken_ns != 0 && old->state == new->state && old->since_ns == new->since_ns;
}

/* The one before it is kept if it was a stall, unless this only confirms it. */
static void replace(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                    struct flr_observation observation, const struct flr_stack_row *stack,
                    const struct flr_wait *wait)
{
    struct flr_thread_table *table = &sweep->table;
    struct flr_observation *latest = &thread->latest;
    if (stack && (observation.stack = flr_table_add_stack(table, stack)) == 0) {
        observation.missing = FLR_SWEEP_LIMIT_NO_ROOM;
    }
    if (!continues(latest, &observation)) {
        flr_end_observation(latest, observation.taken_ns);
        flr_table_keep_stall(table, latest);
    } else if (observation.state == FLR_THREAD_BUSY && latest->stack != 0 &&
               latest->stack != observation.stack) {
        flr_table_keep_stall(table, latest);
    }
    *latest = observation;
    thread->lacks_details = FLR_DETAILS_KNOWN;
    latest->wait = wait ? flr_table_add_wait(table, wait) : 0;
    thread->waits_for_owner = wait && wait->owner != 0 && wait->on == FLR_WAIT_ON_FUTEX;
    /* A file may be a FIFO. */
    thread->may_await_process = wait && observation.state == FLR_THREAD_BLOCKED &&
                                (flr_waits_for_process(wait) || wait->on == FLR_WAIT_ON_FILE);
    /* A busy thread may be caught in a short wait. */
    if (!is_running_state(observation.state) && flr_is_stall(&observation)) {
        thread->busy_since_ns = 0;
    }
}

/* An earlier stack that still holds, or is recent, is better than none. Its row says its age. */
static void do_without_stack(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                             enum flr_thread_state state, enum flr_sweep_limit why)
{
    const struct flr_observation *latest = &thread->latest;
    struct flr_observation observation = observation_of(thread, state);
    observation.missing = (uint16_t)why;
    bool is_recent = observation.taken_ns - latest->taken_ns < STILL_USEFUL_NS;
    if (why == FLR_SWEEP_LIMIT_NONE || latest->stack == 0 ||
        !(continues(latest, &observation) || (is_recent && is_running_state(observation.state)))) {
        replace(sweep, thread, observation, NULL, NULL);
    }
}

enum flr_thread_state flr_state_of_letter(char letter)
{
    return letter == 'R'                    ? FLR_THREAD_RUNNING
           : letter == 'T' || letter == 't' ? FLR_THREAD_STOPPED
           : letter == 'Z' || letter == 'X' ? FLR_THREAD_EXITED
                                            : FLR_THREAD_BLOCKED;
}

/* Without /proc, only its clock tells. */
static enum flr_thread_state find_state(struct flr_sweep *sweep, struct flr_swept_thread *thread)
{
    char letter = flr_observe_name(sweep, thread);
    if (letter != '\0') {
        return flr_state_of_letter(letter);
    }
    uint64_t cpu_ns = thread->cpu_ns;
    flr_read_cpu_clock(sweep, thread, &cpu_ns);
    return cpu_ns != thread->cpu_ns || thread->busy_since_ns != 0 ? FLR_THREAD_RUNNING
                                                                  : FLR_THREAD_BLOCKED;
}

void flr_observe_nothing(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                         enum flr_sweep_limit why)
{
    do_without_stack(sweep, thread, find_state(sweep, thread), why);
}

static enum flr_sweep_limit limit_of(const struct flr_sweep *sweep, int error)
{
    if (error != EACCES && error != EPERM) {
        return error == EMFILE || error == ENFILE || error == ENOMEM ? FLR_SWEEP_LIMIT_NO_ROOM
                                                                     : FLR_SWEEP_LIMIT_NO_PROC;
    }
    if (sweep->is_own) {
        return FLR_SWEEP_LIMIT_NOT_DUMPABLE;
    }
    /* The file opens for the process's user, and Yama refuses only the reading. */
    uint64_t scope = flr_read_number("/proc/sys/kernel/yama/ptrace_scope", "");
    return error == EPERM && scope != 0 && scope != FLR_NO_NUMBER ? FLR_SWEEP_LIMIT_YAMA
                                                                  : FLR_SWEEP_LIMIT_NOT_PERMITTED;
}

/* For the caller, or a thread that a crash holds. Its stack stays as it is, so it needs no reader,
 * and therefore no descriptor. */
static bool observe_held_thread(struct flr_sweep *sweep, struct flr_swept_thread *thread)
{
    const struct flr_sweep_means *means = &sweep->means;
    struct flr_registers registers;
    bool is_caller = means->caller && thread->task == flr_thread_id();
    if (is_caller) {
        registers = *means->caller;
    } else if (!means->holder || !means->holder->registers_of(thread->task, &registers)) {
        return false;
    }
    enum flr_thread_state state = FLR_THREAD_RUNNING;
    if (is_caller) {
        flr_observe_name(sweep, thread);
    } else if (thread->is_unreadable) {
        state = FLR_THREAD_BLOCKED;
    }
    flr_unwind(&(struct flr_unwind_source){0}, &registers, FLR_MAX_STACK_FRAMES, &sweep->stack);
    flr_stack_row_of(&sweep->stack, &sweep->room.stack);
    replace(sweep, thread, observation_of(thread, state), &sweep->room.stack, NULL);
    return true;
}

/* A thread that cannot be read. A crash can still have it stop, and hand over its registers. */
static bool observe_unreadable_thread(struct flr_sweep *sweep, struct flr_swept_thread *thread,
                                      enum flr_thread_state state, int error)
{
    thread->is_unreadable = state != FLR_THREAD_RUNNING;
    if (state != FLR_THREAD_RUNNING || !sweep->is_own) {
        do_without_stack(sweep, thread, state, limit_of(sweep, error));
        sweep->table.summary.missing =
            sweep->is_own ? sweep->table.summary.missing : limit_of(sweep, error);
        const struct flr_observation *latest = &thread->latest;
        return !sweep->means.holder || (latest->stack != 0 && latest->ended_ns == 0);
    }
    return false;
}

/* Whether the thread has kept still since its clock was `cpu_ns`. Only a clock that is read from
 * inside is exact, so otherwise the thread is asked again too. */
static bool has_kept_still(const struct flr_sweep *sweep, const struct flr_swept_thread *thread,
                           const struct flr_kernel_entry *entry, uint64_t cpu_ns)
{
    struct flr_task task = flr_task_of(sweep, thread);
    struct flr_kernel_entry again;
    uint64_t later_ns = cpu_ns;
    return (sweep->means.has_cpu_clocks || (flr_read_kernel_entry(&task, &again) == 0 &&
                                            memcmp(entry, &again, sizeof again) == 0)) &&
           flr_read_cpu_clock(sweep, thread, &later_ns) && later_ns == cpu_ns;
}

bool flr_observe_still_thread(struct flr_sweep *sweep, struct flr_swept_thread *thread)
{
    if (observe_held_thread(sweep, thread)) {
        return true;
    }
    uint64_t cpu_ns = thread->cpu_ns;
    if (!flr_read_cpu_clock(sweep, thread, &cpu_ns)) {
        thread->has_ended = true;
        return true;
    }
    enum flr_thread_state state = find_state(sweep, thread);
    if (thread->is_recorders || state == FLR_THREAD_EXITED) {
        do_without_stack(sweep, thread, state, FLR_SWEEP_LIMIT_NONE);
        return true;
    }
    struct flr_task task = flr_task_of(sweep, thread);
    struct flr_kernel_entry entry;
    int error = sweep->has_proc ? flr_read_kernel_entry(&task, &entry) : ENOTDIR;
    thread->is_unreadable = false;
    if (error == EBUSY) {
        return false;
    }
    if (error != 0 && !flr_read_cpu_clock(sweep, thread, &cpu_ns)) {
        thread->has_ended = true;
        return true;
    }
    if (error != 0) {
        return observe_unreadable_thread(sweep, thread, state, error);
    }
    if (cpu_ns != thread->cpu_ns) {
        thread->cpu_ns = cpu_ns;
        flr_end_observation(&thread->latest, flr_monotonic_ns());
        thread->ran_after_ns = thread->looked_ns;
        thread->still_since_ns = flr_monotonic_ns();
    }
    struct flr_observation observation =
        observation_of(thread, state == FLR_THREAD_RUNNING ? FLR_THREAD_BLOCKED : state);
    struct flr_registers registers = flr_registers_at(entry.program_counter, entry.stack_pointer);
    flr_unwind(source_for(sweep, thread), &registers, FLR_MAX_STACK_FRAMES, &sweep->stack);
    flr_stack_row_of(&sweep->stack, &sweep->room.stack);
    sweep->waits.sockets.may_search = sweep->is_thorough || flr_is_stall(&observation);
    sweep->waits.may_list_large_sets =
        flr_is_stall(&observation) &&
        (sweep->is_thorough || observation.seen_ns - observation.since_ns >= FLR_LONG_STALL_NS);
    struct flr_wait wait = flr_find_wait(&sweep->waits, &task, &entry);
    if (entry.number == FLR_NO_SYSTEM_CALL && state == FLR_THREAD_BLOCKED) {
        wait.call = (struct flr_text)FLR_TEXT("page fault");
    }
    if (!has_kept_still(sweep, thread, &entry, cpu_ns)) {
        return false;
    }
    /* A worker that the kernel has started, as for io_uring, has no user code. */
    replace(sweep, thread, observation, entry.program_counter != 0 ? &sweep->room.stack : NULL,
            entry.program_counter != 0 ? &wait : NULL);
    if (sweep->waits.has_left_set_out) {
        thread->lacks_details = FLR_DETAILS_AT_LONG_STALL;
    } else if (!sweep->waits.sockets.may_search &&
               (wait.on == FLR_WAIT_ON_POLL || wait.on == FLR_WAIT_ON_FILE_LOCK ||
                (wait.on == FLR_WAIT_ON_SOCKET && wait.protocol.length == 0))) {
        thread->lacks_details = FLR_DETAILS_AT_STALL;
    }
    return true;
}

static void end_method(struct flr_request *request)
{
    if (request->method) {
        request->method->end(&request->probe);
    }
    request->method = NULL;
}

static bool begin_method(struct flr_request *request, const struct flr_probe_method *method)
{
    end_method(request);
    request->probe.task = request->thread->task;
    request->probe.copy = (struct flr_memory_window){0};
    request->method = method->begin(&request->probe) ? method : NULL;
    return request->method != NULL;
}

static void begin_request(struct flr_sweep *sweep, struct flr_request *request,
                          struct flr_swept_thread *thread)
{
    request->thread = thread;
    request->has_tried_fallback = !sweep->means.fallback;
    request->waited_ns = 0;
    request->cpu_ns = thread->cpu_ns;
    flr_read_cpu_clock(sweep, thread, &request->cpu_ns);
    if (thread->busy_since_ns == 0 && sweep->has_proc) {
        struct flr_task task = flr_task_of(sweep, thread);
        thread->times_blocked = flr_times_blocked(&task); /* so that the next look can judge it */
    }
    if (sweep->means.has_perf && !sweep->is_perf_denied &&
        !begin_method(request, &flr_probe_by_perf)) {
        sweep->is_perf_denied = errno != ESRCH && errno != ENOMEM && errno != EMFILE;
    }
}

/* A thread that has had no CPU yet may just have been woken in a call, and be about to block again.
 * Perf has failed if the thread has had a CPU for long, and never left the kernel. */
static bool is_time_for_fallback(const struct flr_sweep *sweep, const struct flr_request *request)
{
    uint64_t cpu_ns = request->cpu_ns;
    if (request->has_tried_fallback ||
        request->waited_ns <
            (sweep->means.fallback->can_interrupt ? PTRACE_PATIENCE_NS : FALLBACK_AFTER_NS)) {
        return false;
    }
    return flr_read_cpu_clock(sweep, request->thread, &cpu_ns) &&
           cpu_ns - request->cpu_ns >= (request->method ? PERF_PATIENCE_NS : FIRST_NAP_NS);
}

static bool has_sample(struct flr_sweep *sweep, struct flr_request *request)
{
    const struct flr_unwind_source *source = source_for(sweep, request->thread);
    if (!request->method || !request->method->poll(&request->probe, source)) {
        return false;
    }
    struct flr_observation observation = observation_of(request->thread, FLR_THREAD_RUNNING);
    flr_probe_stack(&request->probe, source, &sweep->stack, &sweep->room.stack);
    replace(sweep, request->thread, observation, &sweep->room.stack, NULL);
    /* A ptrace stop counts as one time blocked, which must not end a busy spell. */
    request->thread->times_blocked += !sweep->is_own && request->method == sweep->means.fallback &&
                                      request->thread->times_blocked != FLR_NO_NUMBER;
    return true;
}

/* Returns whether the request is over. */
static bool tend_request(struct flr_sweep *sweep, struct flr_request *request)
{
    struct flr_swept_thread *thread = request->thread;
    if (has_sample(sweep, request) || flr_observe_still_thread(sweep, thread) ||
        thread->is_unreadable) {
        return true;
    }
    if (is_time_for_fallback(sweep, request)) {
        request->has_tried_fallback = true;
        /* One that can interrupt acts when it is polled, so do that while the thread still runs. */
        if (begin_method(request, sweep->means.fallback) && request->method->can_interrupt &&
            has_sample(sweep, request)) {
            return true;
        }
    }
    if (request->has_tried_fallback && request->waited_ns >= PERF_PATIENCE_NS &&
        (!request->method || request->method->can_interrupt)) {
        do_without_stack(sweep, thread, FLR_THREAD_RUNNING, FLR_SWEEP_LIMIT_NOT_SAMPLED);
        return true;
    }
    return false;
}

/* Goes through the table once, from the thread whose turn it is. NULL at the end. */
static struct flr_swept_thread *next_to_sample(struct flr_sweep *sweep, uint32_t *visited)
{
    struct flr_thread_table *table = &sweep->table;
    while (*visited < table->thread_count) {
        uint32_t index = (sweep->first_in_turn + (*visited)++) % table->thread_count;
        if (sweep->needs[index] == FLR_NEED_SAMPLE) {
            return &table->threads[index];
        }
    }
    return NULL;
}

/* Gives each request a turn, and those that are free a new thread. Returns how many are open. */
static uint32_t tend_requests(struct flr_sweep *sweep, uint32_t *visited, uint64_t nap_ns)
{
    uint32_t open = 0;
    for (struct flr_request *request = sweep->requests;
         request < sweep->requests + FLR_SWEEP_PROBES; request++) {
        request->waited_ns += nap_ns;
        if (request->thread && tend_request(sweep, request)) {
            end_method(request);
            request->thread = NULL;
        }
        for (struct flr_swept_thread *thread = NULL;
             !request->thread && (thread = next_to_sample(sweep, visited)) != NULL;) {
            if (!observe_held_thread(sweep, thread) && !thread->is_unreadable) {
                begin_request(sweep, request, thread);
            }
        }
        open += request->thread != NULL;
    }
    return open;
}

void flr_observe_running_threads(struct flr_sweep *sweep, uint64_t patience_ns)
{
    uint64_t deadline_ns = flr_monotonic_ns() + patience_ns;
    uint32_t visited = 0;
    uint64_t nap_ns = 0;
    for (int index = 0; index < FLR_SWEEP_PROBES; index++) {
        sweep->requests[index].thread = NULL;
        sweep->requests[index].method = NULL;
    }
    /* The naps are counted too, so that this ends even if the clock stands still. */
    for (uint64_t napped_ns = 0; tend_requests(sweep, &visited, nap_ns) != 0 &&
                                 napped_ns < patience_ns && flr_monotonic_ns() < deadline_ns;
         napped_ns += nap_ns) {
        nap_ns = flr_min(flr_max(napped_ns, FIRST_NAP_NS), LONGEST_NAP_NS);
        flr_sleep(nap_ns);
    }
    for (struct flr_request *request = sweep->requests;
         request < sweep->requests + FLR_SWEEP_PROBES; request++) {
        if (request->thread) {
            end_method(request);
            do_without_stack(sweep, request->thread, FLR_THREAD_RUNNING, FLR_SWEEP_LIMIT_NO_TIME);
            request->thread = NULL;
        }
    }
    for (struct flr_swept_thread *thread; (thread = next_to_sample(sweep, &visited)) != NULL;) {
        if (!observe_held_thread(sweep, thread) && !thread->is_unreadable) {
            do_without_stack(sweep, thread, FLR_THREAD_RUNNING, FLR_SWEEP_LIMIT_NO_TIME);
        }
    }
}
