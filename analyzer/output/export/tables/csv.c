/* csv.c: the columns, which docs/fleet.md describes. New ones go at the end of their table. */
#include "analyzer/output/export/tables/csv.h"

#include "analyzer/analyses/engine/placement.h"
#include "analyzer/output/export/tables/self_time.h"
#include "analyzer/output/render/render.h"
#include "analyzer/support/memory.h"
#include "analyzer/timeline/nesting.h"
#include "recorder/text/store.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define COMMON_COLUMNS "capture,host,pid,program,tags,time_utc,time_ns,"

#define KNOWN_CELLS 256

/* A word as a cell. Most rows have the same few, but a message's text may never come again. */
struct known_cell {
    uint32_t word; /* plus 1 */
    struct buffer text;
};

struct sheet {
    const struct timeline *timeline;
    struct flr_output *output;
    struct buffer row;
    struct known_cell known[KNOWN_CELLS];
    const struct process *process; /* of the row */
    size_t process_bytes;          /* of its cells, which stay in `row` for the next */
    time_t second;                 /* that `date` spells, or -1 */
    char date[32];
    size_t date_length;
    struct flr_recent_number recent_ns;
    bool of_history; /* its events have tables of their own, where they bias no count or average */
};

/* Returns where a cell of up to `size` bytes goes, after its comma. */
static inline char *begin_cell(struct sheet *sheet, size_t size)
{
    char *comma = buffer_room(&sheet->row, 1 + size + FLR_STORE_SLACK);
    *comma = ',';
    return comma + 1;
}

static inline void end_cell(struct sheet *sheet, const void *end)
{
    sheet->row.size = (size_t)((const char *)end - sheet->row.bytes);
}

/* These each add a cell to the row. The first two are for text that needs no more quotes. */
static inline void put_text(struct sheet *sheet, struct flr_text text)
{
    end_cell(sheet, copy_bytes(begin_cell(sheet, text.length), text.bytes, text.length));
}

static inline void put_plain(struct sheet *sheet, const char *text)
{
    put_text(sheet, flr_text_of(text));
}

static inline void put_word(struct sheet *sheet, uint32_t word)
{
    if (word == NO_NAME) {
        put_plain(sheet, "");
        return;
    }
    struct known_cell *known = &sheet->known[word % KNOWN_CELLS];
    if (known->word != word + 1) {
        known->word = word + 1;
        known->text.arena = sheet->row.arena;
        known->text.size = 0;
        add_csv_cell(&known->text, timeline_word(sheet->timeline, word));
    }
    put_text(sheet, buffer_text(&known->text));
}

static inline void put_number_if(struct sheet *sheet, bool known, uint64_t value)
{
    uint8_t *at = (uint8_t *)begin_cell(sheet, FLR_MAX_DIGITS);
    *at = (uint8_t)('0' + value);
    end_cell(sheet, !known ? at : value < 10 ? at + 1 : flr_store_decimal(at, value));
}

static inline void put_number(struct sheet *sheet, uint64_t value)
{
    put_number_if(sheet, true, value);
}

static void put_string(struct sheet *sheet, const char *text_or_null)
{
    buffer_add_string(&sheet->row, ",");
    add_csv_cell(&sheet->row, flr_text_of(text_or_null != NULL ? text_or_null : ""));
}

/* Two cells: the date, to the microsecond that databases keep, and the capture's own time_ns. */
static void put_time(struct sheet *sheet, uint64_t time_ns)
{
    wide_int unix_ns = (wide_int)time_ns + sheet->process->wall_offset_ns;
    if (sheet->process->has_wall_time && unix_ns >= 0) {
        wide_int within_ns = unix_ns - (wide_int)sheet->second * FLR_NS_PER_S;
        if (within_ns < 0 || within_ns >= FLR_NS_PER_S) {
            sheet->second = (time_t)(unix_ns / FLR_NS_PER_S);
            within_ns = unix_ns % FLR_NS_PER_S;
            struct tm utc;
            sheet->date_length =
                strftime(sheet->date, sizeof sheet->date, "%F %T.", gmtime_r(&sheet->second, &utc));
        }
        char *at = copy_bytes(begin_cell(sheet, sizeof sheet->date + FLR_MAX_DIGITS), sheet->date,
                              sheet->date_length);
        end_cell(sheet,
                 flr_store_digits((uint8_t *)at, flr_eight_digits((uint64_t)within_ns / 1000), 2));
    } else {
        put_plain(sheet, "");
    }
    end_cell(sheet, flr_store_next_of_series((uint8_t *)begin_cell(sheet, FLR_MAX_DIGITS),
                                             shifted(time_ns, -(wide_int)sheet->process->shift_ns),
                                             &sheet->recent_ns));
}

static void begin_row(struct sheet *sheet, uint32_t number, uint64_t time_ns)
{
    const struct process *process = &sheet->timeline->processes.items[number];
    if (sheet->process == NULL || process != sheet->process) {
        sheet->process = process;
        add_csv_cell(&sheet->row, timeline_word(sheet->timeline, process->path));
        put_word(sheet, process->host);
        put_number_if(sheet, process->pid != 0, process->pid);
        put_word(sheet, process->name);
        put_word(sheet, process->tags);
        sheet->process_bytes = sheet->row.size;
    }
    put_time(sheet, time_ns);
}

/* Two cells: the id and the name. */
static void put_lane(struct sheet *sheet, uint32_t number)
{
    const struct lane *lane = number != NO_INDEX ? &sheet->timeline->lanes.items[number] : NULL;
    put_number_if(sheet, lane != NULL, lane != NULL ? lane->id : 0);
    put_word(sheet, lane != NULL ? lane->name : NO_NAME);
}

static void begin_row_on(struct sheet *sheet, uint32_t lane, uint64_t time_ns)
{
    begin_row(sheet, sheet->timeline->lanes.items[lane].process, time_ns);
    put_lane(sheet, lane);
}

static void put_real_if(struct sheet *sheet, bool known, double value)
{
    put_plain(sheet, known && isfinite(value) ? spell_exactly(value).text : "");
}

static void put_bool(struct sheet *sheet, bool value)
{
    put_plain(sheet, value ? "true" : "false");
}

static void end_row(struct sheet *sheet)
{
    buffer_add_string(&sheet->row, "\n");
    flr_output_write(sheet->output, sheet->row.bytes, sheet->row.size);
    sheet->row.size = sheet->process_bytes;
}

static const char *state_of(uint8_t flags, const char *if_ended)
{
    return flags & SPAN_UNCERTAIN ? "uncertain"
           : flags & SPAN_OPEN    ? "open"
           : flags & SPAN_GAVE_UP ? "gave_up"
                                  : if_ended;
}

static bool is_wanted(const struct sheet *sheet, uint8_t flags)
{
    return ((flags & SPAN_HISTORY) != 0) == sheet->of_history && !(flags & SPAN_UNSELECTED);
}

/* Two cells, which are empty without shares. */
static void put_shares(struct sheet *sheet, const struct shares *shares, size_t span)
{
    bool known = shares->lost_ns != NULL;
    put_number_if(sheet, known, known ? self_ns_of(shares, span) : 0);
    put_number_if(sheet, known, known ? shares->lost_ns[span] : 0);
}

static void write_zones(struct sheet *sheet)
{
    static const char *const kinds[] = {[LANE_THREAD] = "thread",
                                        [LANE_FIBER] = "fiber",
                                        [LANE_ASYNC] = "async",
                                        [LANE_GPU] = "gpu"};
    const struct timeline *timeline = sheet->timeline;
    struct shares shares =
        sheet->of_history ? (struct shares){0} : share_out_time(sheet->row.arena, timeline, false);
    struct nesting nesting = {0};
    for (size_t at = 0; at < timeline->spans.count; at++) {
        struct span span = span_at(timeline, at);
        size_t depth = depth_of_next(&nesting, &span);
        const struct site *site = &timeline->sites.items[span.site];
        enum lane_kind kind = timeline->lanes.items[span.lane].kind;
        if (kind == LANE_FRAMES || !is_wanted(sheet, span.flags)) {
            continue;
        }
        begin_row_on(sheet, span.lane, span.begin_ns);
        put_plain(sheet, kinds[kind]);
        put_word(sheet, site->name);
        put_plain(sheet, state_of(span.flags, "ended"));
        put_number(sheet, span.end_ns - span.begin_ns);
        put_shares(sheet, &shares, at);
        put_number(sheet, depth);
        put_word(sheet, span.text);
        put_number_if(sheet, span.has_value, span.value);
        put_word(sheet, site->function);
        put_word(sheet, site->file);
        put_number_if(sheet, site->line != 0, site->line);
        end_row(sheet);
    }
    free(nesting.items);
}

static void write_messages(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->messages.count; at++) {
        const struct message *message = &sheet->timeline->messages.items[at];
        if (message->history != sheet->of_history) {
            continue;
        }
        begin_row_on(sheet, message->lane, message->time_ns);
        put_word(sheet, message->text);
        end_row(sheet);
    }
}

static void write_points(struct sheet *sheet, const struct plot *plot)
{
    for (size_t at = 0; at < plot->points.count; at++) {
        const struct plot_point *point = &plot->points.items[at];
        if (point->history) {
            continue;
        }
        struct spelling value;
        if (point->is_integer && point->integer >= 0) {
            value = spell_whole_number((uint64_t)point->integer);
        } else if (point->is_integer) {
            snprintf(value.text, sizeof value.text, "%" PRId64, point->integer);
        } else {
            value = spell_exactly(point->real);
        }
        begin_row(sheet, plot->process, point->time_ns);
        put_lane(sheet, point->lane);
        put_word(sheet, plot->name);
        put_plain(sheet, value.text);
        put_word(sheet, plot->unit);
        end_row(sheet);
    }
}

static void write_plots(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->plots.count; at++) {
        write_points(sheet, &sheet->timeline->plots.items[at]);
    }
}

static void write_allocations(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->allocations.count; at++) {
        const struct allocation *block = &sheet->timeline->allocations.items[at];
        begin_row_on(sheet, block->lane, block->time_ns);
        put_word(sheet, block->pool);
        put_plain(sheet, spell_address(block->address).text);
        put_number(sheet, block->size);
        put_plain(sheet, block->freed_ns != 0 ? "freed" : block->uncertain ? "uncertain" : "live");
        put_number_if(sheet, block->freed_ns != 0, block->freed_ns - block->time_ns);
        end_row(sheet);
    }
}

static void write_waits(struct sheet *sheet)
{
    const struct timeline *timeline = sheet->timeline;
    for (size_t at = 0; at < timeline->waits.count; at++) {
        struct lock_span wait = lock_span_at(&timeline->waits, at);
        if (!is_wanted(sheet, wait.flags)) {
            continue;
        }
        begin_row_on(sheet, wait.lane, wait.begin_ns);
        put_word(sheet, wait.name);
        put_number(sheet, wait.lock);
        put_bool(sheet, wait.flags & SPAN_SHARED);
        put_plain(sheet, state_of(wait.flags, "obtained"));
        put_number(sheet, wait.end_ns - wait.begin_ns);
        put_lane(sheet, wait.holder);
        put_word(sheet, wait.holder_zone);
        put_number_if(sheet, wait.held_ns != 0, wait.held_ns);
        end_row(sheet);
    }
}

static void write_frames(struct sheet *sheet)
{
    const struct timeline *timeline = sheet->timeline;
    for (size_t at = 0; at < timeline->spans.count; at++) {
        struct span span = span_at(timeline, at);
        const struct lane *lane = &timeline->lanes.items[span.lane];
        if (lane->kind == LANE_FRAMES && is_wanted(sheet, span.flags)) {
            begin_row(sheet, lane->process, span.begin_ns);
            put_word(sheet, lane->name);
            put_number(sheet, span.end_ns - span.begin_ns);
            end_row(sheet);
        }
    }
}

static void write_samples(struct sheet *sheet)
{
    const struct timeline *timeline = sheet->timeline;
    ARRAY_OF(uint32_t) names = {0}; /* from the innermost out */
    struct buffer stack = {.arena = sheet->row.arena};
    for (size_t at = 0; at < timeline->samples.count; at++) {
        const struct stack_sample *sample = &timeline->samples.items[at];
        const struct stack_frame *frames = timeline->frames.items;
        const struct site *site = &timeline->sites.items[frames[sample->frame].site];
        for (uint32_t frame = sample->frame; frame != NO_INDEX; frame = frames[frame].caller) {
            *ARRAY_ADD_IN(sheet->row.arena, names) = timeline->sites.items[frames[frame].site].name;
        }
        for (stack.size = 0; names.count > 0;) {
            buffer_add_text(&stack, timeline_word(timeline, names.items[--names.count]));
            buffer_add_string(&stack, names.count > 0 ? ";" : "");
        }
        uint64_t cpu_ns = 0;
        bool is_timed = sample->period_ns != 0 &&
                        !__builtin_mul_overflow(sample->weight, sample->period_ns, &cpu_ns);
        begin_row_on(sheet, sample->lane, sample->time_ns);
        put_word(sheet, sample->kind);
        put_number(sheet, sample->weight);
        put_number_if(sheet, is_timed, cpu_ns);
        put_word(sheet, site->name);
        put_word(sheet, site->file);
        put_number_if(sheet, site->line != 0, site->line);
        buffer_add_string(&sheet->row, ",");
        add_csv_cell(&sheet->row, buffer_text(&stack));
        end_row(sheet);
    }
}

static void begin_capture_row(struct sheet *sheet, const struct capture_facts *capture)
{
    begin_row(sheet, capture->process,
              capture->cause_ns != 0 ? capture->cause_ns : capture->end_ns);
    put_word(sheet, capture->path);
    put_plain(sheet, grade_names[capture->grade]);
}

void csv_add_capture_cells(const struct timeline *timeline, const struct capture_facts *capture,
                           struct buffer *row)
{
    struct sheet sheet = {.timeline = timeline, .row.arena = arena_new(), .second = -1};
    begin_capture_row(&sheet, capture);
    buffer_add_text(row, buffer_text(&sheet.row));
    arena_release(sheet.row.arena);
}

static void write_captures(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->captures.count; at++) {
        const struct capture_facts *capture = &sheet->timeline->captures.items[at];
        begin_capture_row(sheet, capture);
        put_string(sheet, capture->start.cause);
        put_string(sheet, capture->start.signal_name);
        put_string(sheet, capture->start.reason);
        put_number_if(sheet, capture->start.cause_thread != 0, capture->start.cause_thread);
        put_time(sheet, capture->begin_ns);
        put_time(sheet, capture->end_ns);
        put_number(sheet, capture->events);
        put_number(sheet, capture->lost_before_window);
        put_number(sheet, capture->lost_in_window);
        put_number(sheet, capture->unreadable);
        put_word(sheet, capture->damage);
        end_row(sheet);
    }
}

static void write_losses(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->losses.count; at++) {
        const struct lost_interval *loss = &sheet->timeline->losses.items[at];
        begin_row(sheet, loss->process, loss->begin_ns);
        put_lane(sheet, loss->lane);
        put_word(sheet, loss->cause);
        put_number(sheet, loss->end_ns - loss->begin_ns);
        put_number_if(sheet, loss->count != 0, loss->count);
        end_row(sheet);
    }
}

static void write_past_zones(struct sheet *sheet)
{
    sheet->of_history = true;
    write_zones(sheet);
}

static void write_past_messages(struct sheet *sheet)
{
    sheet->of_history = true;
    write_messages(sheet);
}

static void write_past_waits(struct sheet *sheet)
{
    sheet->of_history = true;
    write_waits(sheet);
}

static void write_past_frames(struct sheet *sheet)
{
    sheet->of_history = true;
    write_frames(sheet);
}

static void write_totals(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->timeline->totals.count; at++) {
        const struct total *total = &sheet->timeline->totals.items[at];
        const struct period_totals *period = &total->period;
        bool has_lengths = total->of < FLR_TOTAL_PLOT;
        begin_row(sheet, total->process, period->since_ns);
        put_number(sheet, period->until_ns - period->since_ns);
        put_plain(sheet, flr_total_kind_names[total->of]);
        put_word(sheet, total->name);
        put_number_if(sheet, total->lock != 0, total->lock);
        put_number(sheet, period->count);
        put_number_if(sheet, has_lengths, period->total_ns);
        put_number_if(sheet, has_lengths, period->max_ns);
        put_real_if(sheet, !has_lengths, period->least);
        put_real_if(sheet, !has_lengths, period->most);
        put_real_if(sheet, !has_lengths, period->last);
        put_bool(sheet, period->partial);
        end_row(sheet);
    }
}

#define ZONE_COLUMNS                                                                          \
    "thread,thread_name,thread_kind,name,state,duration_ns,self_ns,lost_ns,depth,text,value," \
    "function,file,line"
#define FRAME_COLUMNS "name,duration_ns"
#define MESSAGE_COLUMNS "thread,thread_name,text"
#define WAIT_COLUMNS                                                               \
    "thread,thread_name,name,lock_id,shared,state,duration_ns,holder,holder_name," \
    "holder_zone,held_ns"

const struct csv_table csv_tables[CSV_TABLE_COUNT] = {
    {"zones", 0, ZONE_COLUMNS, write_zones},
    {"messages", 0, MESSAGE_COLUMNS, write_messages},
    {"plots", 0, "thread,thread_name,name,value,unit", write_plots},
    {"allocations", WITH_ALLOCATIONS, "thread,thread_name,pool,address,size,state,lifetime_ns",
     write_allocations},
    {"waits", 0, WAIT_COLUMNS, write_waits},
    {"captures", 0,
     "file,grade,cause,signal_name,reason,cause_thread,begin_utc,begin_ns,end_utc,end_ns,events,"
     "lost_before_window,lost_in_window,unreadable,damage",
     write_captures},
    {"losses", 0, "thread,thread_name,cause,duration_ns,events", write_losses},
    {"totals", 0, "period_ns,kind,name,lock_id,count,total_ns,max_ns,least,most,last,partial",
     write_totals},
    {"history_zones", 0, ZONE_COLUMNS, write_past_zones},
    {"history_messages", 0, MESSAGE_COLUMNS, write_past_messages},
    {"history_waits", 0, WAIT_COLUMNS, write_past_waits},
    {"history_frames", 0, FRAME_COLUMNS, write_past_frames},
    {"frames", 0, FRAME_COLUMNS, write_frames},
    {"samples", WITH_SAMPLES, "thread,thread_name,kind,weight,cpu_ns,function,file,line,stack",
     write_samples},
    {"incidents", 0, "file,grade,verdict,cause,summary,group_id", NULL},
};

void csv_write_header(const struct csv_table *table, struct flr_output *output)
{
    flr_output_write(output, COMMON_COLUMNS, strlen(COMMON_COLUMNS));
    flr_output_write(output, table->columns, strlen(table->columns));
    flr_output_write(output, "\n", 1);
}

void csv_write_rows(const struct csv_table *table, const struct timeline *timeline,
                    struct flr_output *output)
{
    struct sheet sheet = {
        .timeline = timeline, .output = output, .row.arena = arena_new(), .second = -1};
    table->write(&sheet);
    arena_release(sheet.row.arena);
}
