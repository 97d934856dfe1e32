#include "recorder/stacks/python_stacks.h"

#include "recorder/stacks/exports.h"
#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/text.h"

enum {
    MOST_THREADS = 256, /* the oldest */
    MOST_LISTED_THREADS = 65536,
    MOST_FRAMES = 40, /* the innermost; with the next two, a row has room for them */
    WIDEST_FUNCTION = 80,
    WIDEST_FILE = 240,
    MOST_LINE_TABLE_BYTES = 64 * 1024,
    PASSES = 4
};

/* Offsets that are the same in each of these versions, on a 64-bit processor. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_NAME = 24,
    STRING_STATE = 32,
    BYTES_DATA = 32,
    THREAD_NEXT = 8,
    THREAD_INTERPRETER = 16,
    FRAME_INSTRUCTION = 56,
    CODE_FILE = 112,
    CODE_QUALIFIED_NAME = 128,
    CODE_LINE_TABLE = 136
};

#define PATIENCE_NS (500 * FLR_NS_PER_MS) /* other dumps may be waiting */
#define FIRST_MINOR_VERSION 11
#define NO_C_FRAME UINT16_MAX
#define FIRST_SHIM_OWNER 3 /* such a frame only marks where C called the interpreter */
#define REFERENCE_TAGS UINT64_C(3)

static const struct layout {
    uint16_t first_interpreter;
    uint16_t first_thread;
    uint16_t thread_id;
    uint16_t thread_frame;
    uint16_t c_frame_frame; /* before 3.13, the thread points to a structure that has the frame */
    uint16_t frame_code;
    uint16_t frame_caller;
    uint16_t frame_owner;
    uint16_t code_first_line;
    uint16_t code_instructions;
    uint16_t ascii_data;
    uint16_t wide_data;
} layouts[] = {{40, 16, 160, 56, 8, 32, 48, 69, 72, 184, 48, 72},
               {40, 72, 144, 56, 0, 0, 8, 70, 68, 192, 40, 56},
               {632, 7344, 160, 72, NO_C_FRAME, 0, 8, 70, 68, 200, 40, 56},
               {808, 7344, 160, 72, NO_C_FRAME, 0, 8, 74, 68, 208, 40, 56}};

struct python {
    struct flr_memory_reader *reader;
    const struct layout *layout;
};

struct frames {
    uint32_t count;
    bool is_whole;
    struct frame {
        uint64_t address;
        uint64_t code;
        uint64_t instruction;
    } items[MOST_FRAMES]; /* the innermost first */
};

/* 0 if it cannot be read. Every supported processor is little-endian. */
static uint64_t number_at(const struct python *python, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return flr_memory_read(python->reader, &number, address, size) ? number : 0;
}

static uint64_t word_at(const struct python *python, uint64_t address)
{
    return number_at(python, address, sizeof(uint64_t));
}

static bool has_type(const struct python *python, uint64_t object, const char *name)
{
    char found[sizeof "bytes"];
    uint64_t address = word_at(python, word_at(python, object + OBJECT_TYPE) + TYPE_NAME);
    return flr_memory_read(python->reader, found, address, strlen(name) + 1) &&
           memcmp(found, name, strlen(name) + 1) == 0;
}

/* False if the chain leads to something that is no frame. */
static bool walk(const struct python *python, uint64_t thread, struct frames *frames)
{
    const struct layout *layout = python->layout;
    uint64_t frame = word_at(python, thread + layout->thread_frame);
    frame = layout->c_frame_frame != NO_C_FRAME ? word_at(python, frame + layout->c_frame_frame)
                                                : frame;
    frames->count = 0;
    for (int step = 0; frame != 0 && frames->count < MOST_FRAMES && step < 2 * MOST_FRAMES;
         step++) {
        uint64_t words[10];
        if (!flr_memory_read(python->reader, words, frame, sizeof words)) {
            return false;
        }
        if (((const uint8_t *)words)[layout->frame_owner] < FIRST_SHIM_OWNER) {
            frames->items[frames->count++] =
                (struct frame){frame, words[layout->frame_code / sizeof *words] & ~REFERENCE_TAGS,
                               words[FRAME_INSTRUCTION / sizeof *words]};
        }
        frame = words[layout->frame_caller / sizeof *words];
    }
    frames->is_whole = frame == 0;
    return true;
}

static bool has_frame(const struct frames *frames, const struct frame *frame)
{
    bool is_found = false;
    for (uint32_t index = 0; index < frames->count; index++) {
        is_found |= frames->items[index].address == frame->address &&
                    frames->items[index].code == frame->code;
    }
    return is_found;
}

/* A thread that runs calls and returns as it is read. So the stack is walked several times, and a
 * frame is kept only if it and all its callers were there each time. */
static void take_steady_frames(const struct python *python, uint64_t thread, struct frames *steady)
{
    int passes = 0;
    for (int attempt = 0; attempt < 2 * PASSES && passes < PASSES; attempt++) {
        struct frames latest;
        if (!walk(python, thread, &latest)) {
            continue;
        }
        if (passes++ == 0) {
            *steady = latest;
        }
        /* A walk that is cut short may end at any depth, so it cannot tell of the outer frames. */
        uint32_t first = steady->count;
        while (!latest.is_whole && first > 0 && !has_frame(&latest, &steady->items[first - 1])) {
            first--;
        }
        while (first > 0 && has_frame(&latest, &steady->items[first - 1])) {
            first--;
        }
        steady->count -= first;
        memmove(steady->items, steady->items + first, steady->count * sizeof *steady->items);
    }
    steady->count = passes == PASSES ? steady->count : 0;
}

static void put_code_point(struct flr_bytes *text, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    flr_put_byte(text, (uint8_t)(leads[more] | point >> 6 * more));
    while (more-- > 0) {
        flr_put_byte(text, (uint8_t)(0x80 | (point >> 6 * more & 0x3F)));
    }
}

/* Of a long name or path, the end says most. */
static bool read_string(const struct python *python, uint64_t string, uint64_t width,
                        struct flr_bytes *text)
{
    uint64_t state = number_at(python, string + STRING_STATE, 1);
    uint64_t unit = state >> 2 & 7;
    bool is_compact = state >> 5 & 1;
    bool is_ascii = state >> 6 & 1;
    uint64_t length = word_at(python, string + OBJECT_LENGTH);
    uint64_t kept = flr_min(length, width);
    uint64_t data = string + (is_ascii ? python->layout->ascii_data : python->layout->wide_data);
    uint8_t units[WIDEST_FILE * sizeof(uint32_t)];
    if (!has_type(python, string, "str") || !is_compact || unit > sizeof(uint32_t) ||
        !flr_memory_read(python->reader, units, data + (length - kept) * unit, kept * unit)) {
        return false;
    }
    for (uint64_t index = 0; index < kept; index++) {
        uint32_t point = 0;
        memcpy(&point, units + index * unit, unit);
        put_code_point(text, point);
    }
    return true;
}

/* A code object that has been freed keeps its type and its pointers. Its count of references is
 * then 0, or the allocator's link to the next free block. From 3.14 the top two bytes are flags. */
static bool is_live_code(const struct python *python, uint64_t code)
{
    uint64_t references = number_at(python, code, 6);
    return references != 0 && references <= UINT32_MAX && has_type(python, code, "code");
}

/* The string may be freed as it is read, and its memory hold any text of the program's. A loop may
 * even make the same objects again. So it must read the same twice, with its owner alive around
 * each. */
static bool put_string(const struct python *python, uint64_t code, uint64_t member, uint64_t width,
                       struct flr_bytes *extra)
{
    char rooms[2][WIDEST_FILE * sizeof(uint32_t)];
    struct flr_bytes texts[] = {FLR_BYTES_OVER(rooms[0]), FLR_BYTES_OVER(rooms[1])};
    uint64_t string = word_at(python, code + member);
    bool is_read = is_live_code(python, code);
    for (int turn = 0; is_read && turn < 2; turn++) {
        is_read = read_string(python, string, width, &texts[turn]) && is_live_code(python, code) &&
                  word_at(python, code + member) == string;
    }
    if (!is_read || texts[0].used != texts[1].used ||
        memcmp(rooms[0], rooms[1], texts[0].used) != 0) {
        return false;
    }
    flr_put_json_text(extra, flr_bytes_text(&texts[0]), width);
    return true;
}

/* The table of locations is a series of entries, each for 1 to 8 instructions of two bytes. Only an
 * entry's first byte has the top bit set. Its next four bits are the form, and the last three count
 * the instructions. */
enum location_form {
    FORM_SAME_LINE = 10,  /* as are those below; the next two are one and two lines on */
    FORM_NO_COLUMNS = 13, /* in these two the line's change follows, six bits to a byte */
    FORM_LONG = 14,
    FORM_NO_LINE = 15
};

struct line_search {
    uint64_t instruction; /* the one that is looked for */
    uint64_t passed;      /* instructions, with those of this entry */
    uint64_t line;
    uint32_t form;
    uint32_t change;
    uint32_t shift;
    bool awaits_change;
};

/* False once the entry of the instruction has been read. */
static bool take_table_byte(struct line_search *search, uint8_t byte)
{
    if (byte & 0x80) {
        if (search->passed > search->instruction) {
            return false;
        }
        search->passed += (byte & 7U) + 1;
        search->form = byte >> 3 & 15U;
        search->line +=
            search->form < FORM_NO_COLUMNS ? flr_excess(search->form, FORM_SAME_LINE) : 0;
        search->awaits_change = search->form == FORM_NO_COLUMNS || search->form == FORM_LONG;
        search->change = search->shift = 0;
    } else if (search->awaits_change && search->shift < 32) {
        search->change |= (byte & 0x3FU) << search->shift;
        search->shift += 6;
        search->awaits_change = byte & 0x40;
        uint64_t size = search->awaits_change ? 0 : search->change >> 1;
        search->line = search->change & 1 ? search->line - size : search->line + size;
    }
    return true;
}

/* 0 if it has none. */
static uint64_t line_of(const struct python *python, const struct frame *frame)
{
    const struct layout *layout = python->layout;
    uint64_t table = word_at(python, frame->code + CODE_LINE_TABLE);
    uint64_t size = has_type(python, table, "bytes") ? word_at(python, table + OBJECT_LENGTH) : 0;
    struct line_search search = {
        .instruction = flr_excess(frame->instruction, frame->code + layout->code_instructions) / 2,
        .line = number_at(python, frame->code + layout->code_first_line, sizeof(uint32_t))};
    bool goes_on = true;
    for (uint64_t at = 0; goes_on && at < size;) {
        uint8_t part[1024];
        size_t count = flr_min(sizeof part, size - at);
        if (at >= MOST_LINE_TABLE_BYTES ||
            !flr_memory_read(python->reader, part, table + BYTES_DATA + at, count)) {
            return 0;
        }
        for (size_t index = 0; goes_on && index < count; index++) {
            goes_on = take_table_byte(&search, part[index]);
        }
        at += count;
    }
    return search.passed > search.instruction && search.form != FORM_NO_LINE ? search.line : 0;
}

static bool put_frame(const struct python *python, const struct frame *frame,
                      struct flr_bytes *extra)
{
    FLR_PUT_LITERAL(extra, "{\"function\":");
    bool is_read = put_string(python, frame->code, CODE_QUALIFIED_NAME, WIDEST_FUNCTION, extra);
    FLR_PUT_LITERAL(extra, ",\"file\":");
    if (!is_read || !put_string(python, frame->code, CODE_FILE, WIDEST_FILE, extra)) {
        return false;
    }
    uint64_t line = line_of(python, frame);
    if (line != 0 && line <= INT32_MAX) {
        flr_put_json_number(extra, "line", line);
    }
    flr_put_byte(extra, '}');
    return true;
}

static bool put_stack(const struct python *python, uint64_t thread, struct flr_bytes *extra)
{
    struct frames frames = {.count = 0};
    take_steady_frames(python, thread, &frames);
    flr_print(extra, "\"script_stack\":{\"whole\":%s", frames.is_whole ? "true" : "false");
    flr_put_json_number(extra, "thread", word_at(python, thread + python->layout->thread_id));
    flr_put_json_number(extra, "taken_ns", flr_monotonic_ns());
    bool is_read = frames.count > 0;
    for (uint32_t index = 0; is_read && index < frames.count; index++) {
        flr_print(extra, "%s", index == 0 ? ",\"frames\":[" : ",");
        is_read = put_frame(python, &frames.items[index], extra);
    }
    FLR_PUT_LITERAL(extra, "]}");
    return is_read && !extra->full;
}

/* The newest interpreter, which as a rule is the only one; or 0. */
static uint64_t find_interpreter(struct python *python, const struct flr_modules *modules)
{
    for (size_t index = 0; index < modules->count; index++) {
        const struct flr_module *module = &modules->modules[index];
        uint64_t runtime = flr_find_export(python->reader, module, "_PyRuntime");
        if (runtime != 0) {
            uint64_t version =
                word_at(python, flr_find_export(python->reader, module, "Py_Version"));
            uint64_t known = (version >> 16) - (3 << 8 | FIRST_MINOR_VERSION);
            python->layout = known < sizeof layouts / sizeof *layouts ? &layouts[known] : NULL;
            return python->layout ? word_at(python, runtime + python->layout->first_interpreter)
                                  : 0;
        }
    }
    return 0;
}

void flr_python_stack_rows(struct flr_memory_reader *reader, const struct flr_modules *modules,
                           struct flr_row_room *room, flr_sweep_sink *sink, void *state)
{
    struct python python = {.reader = reader};
    uint64_t interpreter = find_interpreter(&python, modules);
    if (interpreter == 0) {
        return;
    }
    /* The list begins with the newest thread, and ends with the main one. */
    uint64_t threads[MOST_THREADS];
    size_t count = 0;
    for (uint64_t thread = word_at(&python, interpreter + python.layout->first_thread);
         count < MOST_LISTED_THREADS &&
         word_at(&python, thread + THREAD_INTERPRETER) == interpreter;
         thread = word_at(&python, thread + THREAD_NEXT)) {
        threads[count++ % MOST_THREADS] = thread;
    }
    uint64_t deadline_ns = flr_monotonic_ns() + PATIENCE_NS;
    for (size_t age = 1; age <= flr_min(count, MOST_THREADS) && flr_monotonic_ns() < deadline_ns;
         age++) {
        struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
        if (put_stack(&python, threads[(count - age) % MOST_THREADS], &extra)) {
            sink(state, flr_text_of("flightrec: where a thread was in its script"),
                 flr_bytes_text(&extra));
        }
    }
}
