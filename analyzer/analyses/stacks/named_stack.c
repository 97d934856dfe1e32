#include "analyzer/analyses/stacks/named_stack.h"

#include "analyzer/input/naming/runtime_frames.h"
#include "runtime/base/hash.h"
#include "runtime/base/system.h"

#define OWN_LOCK_FRAMES 6

static uint64_t mixed_with_text(uint64_t hash, const char *text_or_null)
{
    return text_or_null != NULL ? flr_hash(text_or_null, strlen(text_or_null), hash) : hash;
}

/* The same addresses can be in other modules at another time. */
static uint64_t hash_of_modules(struct symbols *symbols, const struct flr_stack_row *row,
                                uint64_t time_ns)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < row->count; i++) {
        json_object *location =
            symbols_locate(symbols, row->frames[i], !flr_stack_row_is_exact(row, i), time_ns);
        uint64_t offset = json_object_get_uint64(record_get(location, "offset", json_type_int));
        hash = mixed_with_text(flr_hash(&offset, sizeof offset, hash),
                               record_get_string(location, "build"));
        json_object_put(location);
    }
    return hash;
}

static void add_frames(struct named_stacks *stacks, struct named_stack *stack,
                       const struct flr_stack_row *row, uint32_t index, uint64_t time_ns)
{
    bool is_exact = flr_stack_row_is_exact(row, index);
    json_object *places = value_keep(
        stacks->arena, symbols_describe(stacks->symbols, row->frames[index], !is_exact, time_ns));
    for (size_t i = 0; i < json_object_array_length(places); i++) {
        json_object *place = json_object_array_get_idx(places, i);
        struct named_frame *frame = ARRAY_ADD_IN(stacks->arena, stack->frames);
        *frame = (struct named_frame){
            .place = place,
            .function = record_get_string(place, "function"),
            .index = index + (index >= row->left_out_at ? row->left_out : 0),
            .left_out = index == row->left_out_at && i == 0 ? row->left_out : 0,
            .is_exact = is_exact,
            .is_guessed = index >= row->guessed_from,
            .is_own = !is_runtime_place(place)};
    }
}

const struct named_stack *name_stack(struct named_stacks *stacks, const struct flr_stack_row *row,
                                     uint64_t time_ns)
{
    uint64_t modules = hash_of_modules(stacks->symbols, row, time_ns);
    void **slot = catalog_put(&stacks->distinct, PAIR_KEY(row->id, modules));
    if (*slot != NULL) {
        return *slot;
    }
    struct named_stack *stack = *slot = arena_allocate(stacks->arena, 1, sizeof *stack);
    stack->number = catalog_count(&stacks->distinct);
    stack->is_whole = row->whole;
    for (uint32_t index = 0; index < row->count; index++) {
        add_frames(stacks, stack, row, index, time_ns);
    }
    uint64_t path = 0;
    for (size_t i = stack->frames.count; i-- > 0;) {
        struct named_frame *frame = &stack->frames.items[i];
        frame->path = path = mixed_with_text(
            path,
            frame->function != NULL ? frame->function : record_get_string(frame->place, "address"));
    }
    return stack;
}

enum script_origin {
    ORIGIN_SCRIPT,
    ORIGIN_PACKAGE, /* or the few lines, in a command's own file, that start one */
    ORIGIN_LIBRARY
};

static enum script_origin origin_of(const struct named_frame *frame)
{
    const char *file = record_get_string(frame->place, "file");
    if (is_python_library(file)) {
        return matches_any(file, "*-packages/*") ? ORIGIN_PACKAGE : ORIGIN_LIBRARY;
    }
    return strcmp(frame->function, "<module>") == 0 && !matches_any(file, "*.py") ? ORIGIN_PACKAGE
                                                                                  : ORIGIN_SCRIPT;
}

/* The whole program may be an installed package, or a module of the standard library. */
static void mark_own_script_frames(struct named_stack *stack)
{
    enum script_origin nearest = ORIGIN_LIBRARY;
    for (size_t i = 0; i < stack->frames.count; i++) {
        enum script_origin origin = origin_of(&stack->frames.items[i]);
        nearest = origin < nearest ? origin : nearest;
    }
    for (size_t i = 0; i < stack->frames.count; i++) {
        stack->frames.items[i].is_own = origin_of(&stack->frames.items[i]) == nearest;
    }
}

const struct named_stack *name_script_stack(struct arena *arena, json_object *record_or_null)
{
    json_object *places = record_get(record_or_null, "frames", json_type_array);
    if (places == NULL || json_object_array_length(places) == 0) {
        return NULL;
    }
    struct named_stack *stack = arena_allocate(arena, 1, sizeof *stack);
    stack->is_whole =
        json_object_get_boolean(record_get(record_or_null, "whole", json_type_boolean));
    uint64_t path = 0;
    for (uint32_t i = 0; i < json_object_array_length(places); i++) {
        json_object *place = json_object_array_get_idx(places, i);
        const char *file = record_get_string(place, "file");
        const char *function = record_get_string(place, "function");
        if (file == NULL || function == NULL) {
            return NULL;
        }
        path = mixed_with_text(path, value_to_json(place));
        *ARRAY_ADD_IN(arena, stack->frames) =
            (struct named_frame){.place = place, .function = function, .index = i};
    }
    mark_own_script_frames(stack);
    stack->frames.items[0].path = path;
    return stack;
}

size_t first_own_frame(const struct named_stack *stack)
{
    size_t first = 0;
    while (first < stack->frames.count && !stack->frames.items[first].is_own) {
        first++;
    }
    return first;
}

bool has_runtime_frame(const struct named_stack *stack, const char *patterns)
{
    bool has_one = false;
    for (size_t i = first_own_frame(stack); !has_one && i-- > 0;) {
        has_one = matches_any(stack->frames.items[i].function, patterns);
    }
    return has_one;
}

/* One that has been signalled goes on to take its mutex again. */
bool stack_awaits_condition(const struct named_stack *stack)
{
    return has_runtime_frame(stack, "*_cond_* *cond[iv]* *Condvar*") &&
           !has_runtime_frame(stack, "*lll_lock* *mutex_cond_lock*");
}

/* An interpreter, a virtual machine or a database builds its own locks on conditions, semaphores
 * and polls. */
size_t stack_lock_depth(const struct named_stack *stack)
{
    size_t own = first_own_frame(stack);
    for (size_t i = own; i < flr_min(own + OWN_LOCK_FRAMES, stack->frames.count); i++) {
        if (matches_any(stack->frames.items[i].function,
                        "*[Mm]onitor*[Ee]nter* *acquire_lock* *[Ll]ock_slow* *[Ll]ockSlow* "
                        "*LockAcquire* *AcquireLock* *WaitOnLock* *WaitForLock* *wait_for_lock*")) {
            return i - own + 1;
        }
    }
    return 0;
}

bool stack_takes_lock(const struct named_stack *stack)
{
    return stack_lock_depth(stack) > 0 ||
           (!stack_awaits_condition(stack) &&
            has_runtime_frame(stack, "*[Mm]utex* *[Rr]w[Ll]ock* *lll_lock*"));
}

bool stack_awaits_future(const struct named_stack *stack)
{
    return has_runtime_frame(stack, "std::__atomic_futex* std::*future<*");
}

bool stack_awaits_semaphore(const struct named_stack *stack)
{
    return has_runtime_frame(stack, "*sem_*wait*");
}

/* Nothing of the program's lies between its entry point and exit. */
bool stack_has_left_main(const struct named_stack *stack)
{
    return stack->is_whole && first_own_frame(stack) + 1 >= stack->frames.count &&
           has_runtime_frame(stack, "exit __GI_exit");
}

/* Python joins a thread by taking a lock. */
static bool has_threading_frame(const struct named_stack *script, size_t count,
                                const char *functions)
{
    bool has_one = false;
    for (size_t i = 0; i < flr_min(count, script->frames.count); i++) {
        const struct named_frame *frame = &script->frames.items[i];
        has_one |= matches_any(frame->function, functions) &&
                   matches_any(record_get_string(frame->place, "file"), "*/threading.py");
    }
    return has_one;
}

/* A callback may run a loop of its own, so the innermost counts. */
bool script_is_in_callback(const struct named_stack *script)
{
    for (size_t i = 0; i < script->frames.count; i++) {
        const struct named_frame *frame = &script->frames.items[i];
        if (matches_any(frame->function, "Handle._run *._run_once")) {
            return matches_any(record_get_string(frame->place, "file"), "*/asyncio/events.py");
        }
    }
    return false;
}

bool script_joins(const struct named_stack *script)
{
    return has_threading_frame(script, 2, "Thread.join _shutdown");
}

bool script_has_ended(const struct named_stack *script)
{
    return has_threading_frame(script, SIZE_MAX, "_shutdown");
}

bool stack_is_of_go_scheduler(const struct named_stack *stack)
{
    return has_runtime_frame(stack, "runtime.*");
}
