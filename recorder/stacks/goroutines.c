#include "recorder/stacks/goroutines.h"

#include "recorder/stacks/go_variables.h"
#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/hash.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_GOROUTINES = 10000,
    MOST_STACKS = 128,
    MOST_FRAMES = 64
};

/* Go's slice. */
struct slice {
    uint64_t items;
    uint64_t count;
    uint64_t capacity;
};

/* How the runtime's structure for a goroutine begins. */
struct goroutine {
    uint64_t stack_start;
    uint64_t stack_end;
    uint64_t before_registers[5];
    uint64_t stack_pointer; /* 0 while it runs */
    uint64_t program_counter;
    uint64_t other_registers[3];
    uint64_t frame_pointers[2]; /* Go 1.25 moved it from the second to the first */
};

/* Its address in the process, or 0. `room` is for the executable's path. */
static uint64_t locate_list(uint32_t thread, const struct flr_modules *modules,
                            struct flr_row_room *room)
{
    char link[32];
    struct flr_bytes text = FLR_BYTES_OVER(link);
    flr_print(&text, "/proc/%u/exe", thread);
    ssize_t length = readlink(flr_bytes_string(&text), room->extra, sizeof room->extra - 1);
    int file = length > 0 ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return 0;
    }
    room->extra[length] = '\0';
    struct flr_go_variable list = {"runtime.allgs", sizeof(struct slice), 0};
    bool is_found = flr_find_go_variables(file, &list, 1);
    close(file);
    for (size_t index = 0; is_found && index < modules->count; index++) {
        if (strcmp(modules->modules[index].path, room->extra) == 0) {
            return modules->modules[index].bias + list.address;
        }
    }
    return 0;
}

static bool is_on_stack(const struct goroutine *goroutine, uint64_t address)
{
    return address >= goroutine->stack_start && address < goroutine->stack_end;
}

static bool is_code(const struct flr_modules *modules, uint64_t address)
{
    const struct flr_module *module = flr_modules_find(modules, address);
    return module && address >= module->code_start && address < module->code_end;
}

/* One that is in a system call has a stale frame pointer, which may lead to any of its variables.
 * So a word that is no address of code ends the walk. False if it runs, has ended, or has moved
 * meanwhile. */
static bool walk(struct flr_memory_reader *reader, const struct flr_modules *modules,
                 uint64_t address, struct flr_stack_row *stack)
{
    struct goroutine goroutine;
    struct goroutine again;
    if (!flr_memory_read(reader, &goroutine, address, sizeof goroutine) ||
        !is_on_stack(&goroutine, goroutine.stack_pointer) ||
        !is_code(modules, goroutine.program_counter)) {
        return false;
    }
    memset(stack, 0, offsetof(struct flr_stack_row, frames));
    stack->frames[stack->count++] = goroutine.program_counter;
    struct {
        uint64_t caller;
        uint64_t return_address;
    } frame = {goroutine.frame_pointers[is_on_stack(&goroutine, goroutine.frame_pointers[1])], 0};
    while (stack->count < MOST_FRAMES && is_on_stack(&goroutine, frame.caller) &&
           flr_memory_read(reader, &frame, frame.caller, sizeof frame) &&
           is_code(modules, frame.return_address)) {
        stack->frames[stack->count++] = frame.return_address;
        stack->whole = frame.caller == 0;
    }
    stack->guessed_from = stack->count;
    stack->id = flr_stack_id(flr_hash(stack->frames, stack->count * sizeof *stack->frames, 0));
    return stack->count > 1 && flr_memory_read(reader, &again, address, sizeof again) &&
           memcmp(&goroutine, &again, sizeof again) == 0;
}

void flr_goroutine_rows(struct flr_memory_reader *reader, const struct flr_modules *modules,
                        struct flr_row_room *room, flr_sweep_sink *sink, void *state)
{
    struct slice list;
    uint64_t list_address = locate_list(reader->process, modules, room);
    if (list_address == 0 || !flr_memory_read(reader, &list, list_address, sizeof list)) {
        return;
    }
    struct group {
        uint64_t stack;
        uint64_t count;
    } groups[MOST_STACKS];
    size_t group_count = 0;
    for (uint64_t index = 0; index < flr_min(list.count, MOST_GOROUTINES); index++) {
        uint64_t address = 0;
        if (!flr_memory_read(reader, &address, list.items + index * sizeof address,
                             sizeof address) ||
            !walk(reader, modules, address, &room->stack)) {
            continue;
        }
        size_t place = 0;
        while (place < group_count && groups[place].stack != room->stack.id) {
            place++;
        }
        if (place < group_count) {
            groups[place].count++;
        } else if (group_count < MOST_STACKS) {
            groups[group_count++] = (struct group){room->stack.id, 1};
            struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
            struct flr_text text = flr_put_stack_row(&extra, &room->stack);
            sink(state, text, flr_bytes_text(&extra));
        }
    }
    for (size_t place = 0; place < group_count; place++) {
        struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
        flr_print(&extra, "\"goroutines\":{\"stack\":%lu,\"count\":%lu,\"taken_ns\":%lu}",
                  groups[place].stack, groups[place].count, flr_monotonic_ns());
        sink(state, flr_text_of("flightrec: where goroutines were"), flr_bytes_text(&extra));
    }
}
