#include "analyzer/input/metadata/metadata.h"

#include "analyzer/support/strict_json.h"
#include "recorder/text/print.h"
#include "runtime/base/system.h"

/* Each initializes the member of that name from the key of that name in `record`. */
#include <signal.h>

#define NUMBER(key) .key = number_at(record, #key)
#define SMALL(key) .key = small_number_at(record, #key)
#define COUNTED(key) .key = text_or_empty(record, #key)
#define SIGNED(key) .key = json_object_get_int64(record_get(record, #key, json_type_int))
#define FLAG(key) .key = json_object_get_boolean(record_get(record, #key, json_type_boolean))
#define TEXT(key) .key = record_get_string(record, #key)
#define OBJECT(key) .key = record_get(record, #key, json_type_object)
#define PART(key) .key = key##_of(record_get(record, #key, json_type_object))

static uint64_t number_at(json_object *record, const char *key)
{
    uint64_t number = 0;
    record_get_u64(record, key, &number);
    return number;
}

static bool parse_address(const char *text, uint64_t *address)
{
    if (text == NULL || strncmp(text, "0x", 2) != 0) {
        return false;
    }
    text += 2;
    size_t digits = strlen(text);
    *address = flr_take_hex(&text);
    return *text == '\0' && digits > 0 && digits <= 2 * sizeof *address;
}

bool record_get_address(json_object *record, const char *key, uint64_t *address)
{
    return parse_address(record_get_string(record, key), address);
}

static struct slow slow_of(json_object *record)
{
    return (struct slow){.record = record,
                         TEXT(kind),
                         TEXT(name),
                         NUMBER(id),
                         NUMBER(begin_ns),
                         NUMBER(limit_ns),
                         NUMBER(duration_ns),
                         FLAG(open)};
}

static struct sender sender_of(json_object *record)
{
    return (struct sender){.record = record, NUMBER(pid), NUMBER(uid), TEXT(name)};
}

struct start start_of(json_object *record_or_null)
{
    json_object *record = record_or_null;
    struct start start = {.record = record,
                          NUMBER(format),
                          NUMBER(pid),
                          NUMBER(window_ns),
                          TEXT(host),
                          TEXT(program),
                          TEXT(script),
                          TEXT(region),
                          OBJECT(tags),
                          SIGNED(wall_offset_ns),
                          TEXT(cause),
                          NUMBER(cause_thread),
                          NUMBER(cause_time_ns),
                          NUMBER(signal),
                          TEXT(signal_name),
                          NUMBER(stop_signal),
                          FLAG(may_have_exited),
                          FLAG(end_unwatched),
                          NUMBER(exit_status),
                          FLAG(oom_kill),
                          FLAG(by_watcher),
                          TEXT(reason),
                          NUMBER(repeats),
                          PART(slow),
                          PART(sender)};
    start.has_wall_offset = record_get(record, "wall_offset_ns", json_type_int) != NULL;
    start.has_exit_status = record_get(record, "exit_status", json_type_int) != NULL;
    start.is_of_import = record_get_string(record, "format") != NULL;
    return start;
}

bool unix_time_of(const struct start *start, uint64_t time_ns, int64_t *unix_ns)
{
    return start->has_wall_offset &&
           !__builtin_add_overflow(time_ns, start->wall_offset_ns, unix_ns);
}

struct module module_of(json_object *record_or_null)
{
    json_object *record = record_or_null;
    struct module module = {TEXT(path), TEXT(path_hex), TEXT(build_id), NUMBER(from_ns),
                            .until_ns = AT_THE_END};
    record_get_u64(record, "until_ns", &module.until_ns);
    bool is_placed = record_get_address(record, "start", &module.start) &&
                     record_get_address(record, "end", &module.end) &&
                     record_get_address(record, "bias", &module.bias);
    return is_placed ? module : (struct module){0};
}

static struct mapping mapping_of(json_object *record)
{
    struct mapping mapping = {.record = record, TEXT(permissions), TEXT(path), NUMBER(offset)};
    record_get_address(record, "start", &mapping.start);
    record_get_address(record, "end", &mapping.end);
    mapping.has_file_bytes = record_get_u64(record, "file_bytes", &mapping.file_bytes);
    return mapping;
}

struct crash crash_of(json_object *record_or_null)
{
    json_object *record = record_or_null;
    json_object *frames = record_get(record, "backtrace", json_type_array);
    struct crash crash = {.record = record,
                          NUMBER(signal),
                          SIGNED(code),
                          TEXT(access),
                          PART(mapping),
                          NUMBER(stack_bytes),
                          NUMBER(largest_frame),
                          NUMBER(largest_frame_bytes),
                          TEXT(pointer_use),
                          FLAG(is_trap),
                          NUMBER(system_call),
                          FLAG(backtrace_is_whole),
                          FLAG(backtrace_has_end)};
    crash.has_address = record_get_address(record, "address", &crash.address);
    crash.frame_count = frames != NULL ? json_object_array_length(frames) : 0;
    crash.has_code = record_get(record, "code", json_type_int) != NULL;
    record_get_address(record, "stack_pointer", &crash.stack_pointer);
    record_get_address(record, "pointer", &crash.pointer);
    const char *outcome = record_get_string(record, "outcome");
    crash.outcome_is_unknown = outcome != NULL && strcmp(outcome, "unknown") == 0;
    return crash;
}

struct crash_frame crash_frame(const struct crash *crash, size_t index)
{
    json_object *record =
        json_object_array_get_idx(record_get(crash->record, "backtrace", json_type_array), index);
    struct crash_frame frame = {FLAG(guessed), NUMBER(left_out)};
    frame.is_return_address =
        index > 0 && !json_object_get_boolean(record_get(record, "exact", json_type_boolean));
    frame.left_out = (uint32_t)frame.left_out; /* so that no sum of them overflows */
    frame.has_address = record_get_address(record, "address", &frame.address);
    if (record_get_address(record, "offset", &frame.offset)) {
        frame.module = record_get_string(record, "module");
    }
    return frame;
}

static struct handed_fault handed_fault_of(json_object *record)
{
    struct handed_fault fault = {.record = record,
                                 TEXT(signal_name),
                                 TEXT(address),
                                 NUMBER(thread),
                                 NUMBER(time_ns),
                                 FLAG(returned)};
    record_get_address(record, "instruction", &fault.instruction);
    return fault;
}

static struct shortfall unavailable_of(json_object *record)
{
    return (struct shortfall){.record = record, TEXT(what), TEXT(reason), TEXT(effect)};
}

static struct clock_jump clock_jump_of(json_object *record)
{
    const char *clock = record_get_string(record, "clock");
    return (struct clock_jump){.record = record,
                               .is_wall = clock != NULL && strcmp(clock, "wall") == 0,
                               NUMBER(count),
                               NUMBER(last_time_ns),
                               SIGNED(last_by_ns)};
}

static struct thread_ledger ledger_of(json_object *record)
{
    return (struct thread_ledger){.record = record,
                                  NUMBER(thread),
                                  NUMBER(recorded),
                                  NUMBER(in_window),
                                  NUMBER(last_event_ns),
                                  FLAG(ended)};
}

static struct recorder_state recorder_of(json_object *record)
{
    return (struct recorder_state){
        .record = record, NUMBER(complete_until_ns), NUMBER(left_out_of_checkpoints)};
}

static struct slice slice_of(json_object *record)
{
    return (struct slice){.record = record,
                          NUMBER(left_out),
                          NUMBER(left_out_after),
                          TEXT(source_cause),
                          TEXT(selection)};
}

static struct history_span history_span_of(json_object *record)
{
    return (struct history_span){.record = record,
                                 NUMBER(events_since_ns),
                                 NUMBER(totals_since_ns),
                                 NUMBER(buffer_needed_bytes),
                                 FLAG(has_others),
                                 NUMBER(totals_buffer_bytes)};
}

static struct import import_of(json_object *record)
{
    return (struct import){
        .record = record, NUMBER(events), NUMBER(shift_ns), OBJECT(skipped), FLAG(unclosed)};
}

static struct abort_reason abort_of(json_object *record)
{
    return (struct abort_reason){.record = record, TEXT(message), TEXT(exception), TEXT(what)};
}

static struct failed_call failed_call_of(json_object *record)
{
    struct failed_call call = {.record = record,
                               TEXT(call),
                               TEXT(subject),
                               NUMBER(error),
                               NUMBER(bytes),
                               NUMBER(count),
                               NUMBER(first_ns),
                               NUMBER(time_ns),
                               NUMBER(thread)};
    return call.call != NULL ? call : (struct failed_call){0};
}

static struct failed_child failed_child_of(json_object *record)
{
    struct failed_child child = {.record = record,
                                 NUMBER(signal),
                                 NUMBER(exit_status),
                                 NUMBER(count),
                                 NUMBER(pid),
                                 NUMBER(time_ns)};
    return child.pid != 0 && child.signal < NSIG ? child : (struct failed_child){0};
}

static struct stderr_line stderr_line_of(json_object *record)
{
    struct stderr_line line = {
        .record = record, TEXT(text), NUMBER(time_ns), NUMBER(thread), FLAG(from_file)};
    return line.text != NULL ? line : (struct stderr_line){0};
}

static uint32_t small_number_at(json_object *record, const char *key)
{
    uint64_t number = number_at(record, key);
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static struct flr_text text_or_empty(json_object *record, const char *key)
{
    const char *text = record_get_string(record, key);
    return flr_text_of(text != NULL ? text : "");
}

/* The place of a member's value among the spellings, or `otherwise`. */
static unsigned word_at(json_object *record, const char *key, const char *const *spellings,
                        unsigned count, unsigned otherwise)
{
    struct flr_text word = text_or_empty(record, key);
    for (unsigned i = 0; i < count; i++) {
        if (flr_text_equal(word, flr_text_of(spellings[i]))) {
            return i;
        }
    }
    return otherwise;
}

static enum flr_sweep_limit missing_of(json_object *record)
{
    return word_at(record, "missing", flr_sweep_limit_names, FLR_SWEEP_LIMIT_COUNT,
                   FLR_SWEEP_LIMIT_NONE);
}

struct flr_sweep_row sweep_row_of(json_object *record)
{
    return (struct flr_sweep_row){NUMBER(time_ns), SMALL(threads), SMALL(threads_left_out),
                                  SMALL(stalls_left_out), .missing = missing_of(record)};
}

static struct flr_wait wait_of(json_object *record)
{
    struct flr_wait wait = {
        .on = word_at(record, "on", flr_wait_kind_names, FLR_WAIT_KIND_COUNT, FLR_WAIT_ON_UNKNOWN),
        SMALL(owner),
        SMALL(holders),
        FLAG(is_private),
        FLAG(is_for_writing),
        NUMBER(timeout_ns),
        NUMBER(deadline_ns),
        COUNTED(call),
        COUNTED(path),
        COUNTED(protocol),
        COUNTED(local),
        COUNTED(peer)};
    uint64_t descriptor = UINT64_MAX;
    record_get_u64(record, "descriptor", &descriptor);
    wait.descriptor = descriptor <= INT32_MAX ? (int32_t)descriptor : FLR_NO_DESCRIPTOR;
    record_get_address(record, "address", &wait.address);
    return wait;
}

bool thread_row_of(json_object *record, struct flr_thread_row *row)
{
    *row = (struct flr_thread_row){SMALL(thread),
                                   .state = word_at(record, "state", flr_thread_state_names,
                                                    FLR_THREAD_STATE_COUNT, FLR_THREAD_STATE_COUNT),
                                   .missing = missing_of(record),
                                   FLAG(past),
                                   COUNTED(name),
                                   NUMBER(earliest_ns),
                                   NUMBER(since_ns),
                                   NUMBER(taken_ns),
                                   NUMBER(seen_ns),
                                   NUMBER(ended_ns),
                                   NUMBER(stack),
                                   .wait = wait_of(record)};
    return row->thread != 0 && row->state != FLR_THREAD_STATE_COUNT;
}

static size_t length_of(json_object *list_or_null)
{
    return list_or_null != NULL ? json_object_array_length(list_or_null) : 0;
}

static double real_at(json_object *record, const char *key)
{
    json_object *real = record_get(record, key, json_type_double);
    return json_object_get_double(real != NULL ? real : record_get(record, key, json_type_int));
}

bool totals_row_of(json_object *record, struct totals_row *row)
{
    if (record == NULL) {
        return false;
    }
    *row = (struct totals_row){
        .of = word_at(record, "of", flr_total_kind_names, FLR_TOTAL_KINDS, FLR_TOTAL_KINDS),
        TEXT(name),
        NUMBER(id),
        FLAG(others),
        .period = {NUMBER(since_ns), NUMBER(until_ns), NUMBER(total_ns), NUMBER(max_ns),
                   FLAG(partial)}};
    struct period_totals *period = &row->period;
    period->count = number_at(record, "count");
    period->least = real_at(record, "least");
    period->most = real_at(record, "most");
    period->last = real_at(record, "last");
    json_object *histogram = record_get(record, "histogram", json_type_array);
    period->first_bucket = (uint8_t)flr_min(number_at(record, "first_bucket"), FLR_TOTAL_BUCKETS);
    period->bucket_count =
        (uint8_t)flr_min(length_of(histogram), FLR_TOTAL_BUCKETS - period->first_bucket);
    for (size_t i = 0; i < period->bucket_count; i++) {
        value_as_u64(json_object_array_get_idx(histogram, i), &row->buckets[i]);
    }
    return row->of != FLR_TOTAL_KINDS && period->until_ns >= period->since_ns;
}

bool process_row_of(json_object *record, struct flr_process_row *row)
{
    *row = (struct flr_process_row){SMALL(pid), SMALL(threads), FLAG(is_child), COUNTED(locked)};
    return thread_row_of(record, &row->thread) && row->pid != 0;
}

struct flr_usage_row usage_row_of(json_object *record)
{
    struct flr_usage_row row = {NUMBER(time_ns)};
    for (size_t i = 0; i < FLR_RESOURCE_COUNT; i++) {
        json_object *use = record_get(record, flr_resource_names[i], json_type_object);
        row.uses[i] = (struct flr_use){number_at(use, "used"), number_at(use, "limit"),
                                       number_at(use, "peak"), number_at(use, "peak_ns")};
    }
    json_object *points = record_get(record, "resident", json_type_array);
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < flr_min(length_of(points), FLR_RESIDENT_POINTS); i++) {
        json_object *pair = json_object_array_get_idx(points, i);
        struct flr_resident_point point;
        if (json_object_is_type(pair, json_type_array) &&
            value_as_u64(json_object_array_get_idx(pair, 0), &point.time_ns) &&
            value_as_u64(json_object_array_get_idx(pair, 1), &point.bytes) &&
            point.time_ns > latest_ns) {
            latest_ns = point.time_ns;
            row.resident[row.resident_count++] = point;
        }
    }
    return row;
}

/* It ends, and is not whole, at a frame that is malformed or past the limit. */
bool stack_row_of(json_object *record, struct flr_stack_row *row)
{
    json_object *frames = record_get(record, "frames", json_type_array);
    json_object *exact = record_get(record, "exact", json_type_array);
    *row = (struct flr_stack_row){NUMBER(id), SMALL(left_out), SMALL(left_out_at), FLAG(whole)};
    while (row->count < flr_min(length_of(frames), FLR_MAX_STACK_ROW_FRAMES) &&
           parse_address(json_object_get_string(json_object_array_get_idx(frames, row->count)),
                         &row->frames[row->count])) {
        row->count++;
    }
    row->whole &= row->count == length_of(frames);
    uint64_t index = row->count;
    record_get_u64(record, "guessed_from", &index);
    row->guessed_from = (uint32_t)flr_min(index, row->count);
    for (size_t i = 0; i < length_of(exact); i++) {
        if (value_as_u64(json_object_array_get_idx(exact, i), &index) && index < row->count) {
            row->exact[index / 64] |= UINT64_C(1) << index % 64;
        }
    }
    return row->id != 0 && row->count > 0;
}

static struct flr_text pool_name_at(json_object *record, const char *key)
{
    json_object *name = record_get(record, key, json_type_string);
    return name != NULL ? value_as_text(name) : flr_text_of("(other pools)");
}

struct pool_stack pool_stack_of(json_object *record)
{
    return (struct pool_stack){.record = record,
                               .pool = pool_name_at(record, "pool"),
                               NUMBER(id),
                               NUMBER(live_bytes),
                               NUMBER(live_blocks),
                               NUMBER(standard_error_bytes),
                               NUMBER(allocated_bytes),
                               NUMBER(allocations),
                               NUMBER(last_ns),
                               NUMBER(earlier_ns),
                               NUMBER(earlier_bytes),
                               FLAG(merged)};
}

struct whole_pool whole_pool_of(json_object *record)
{
    return (struct whole_pool){
        .record = record,
        .name = pool_name_at(record, "name"),
        NUMBER(live_bytes),
        NUMBER(live_blocks),
        NUMBER(peak_bytes),
        NUMBER(peak_time_ns),
        NUMBER(allocated_bytes),
        NUMBER(allocations),
        NUMBER(standard_error_bytes),
        .old_block_count = length_of(record_get(record, "largest", json_type_array)),
        FLAG(estimate),
        FLAG(partial),
        .is_sampled = record_get(record, "standard_error_bytes", json_type_int) != NULL};
}

struct old_block old_block(const struct whole_pool *pool, size_t index)
{
    json_object *record =
        json_object_array_get_idx(record_get(pool->record, "largest", json_type_array), index);
    struct old_block block = {NUMBER(size), NUMBER(time_ns), NUMBER(thread)};
    record_get_address(record, "address", &block.address);
    return block;
}

struct metadata metadata_of(struct flr_text extra)
{
    json_object *record = parse_extra(extra);
    return (struct metadata){
        .record = record,
        PART(module),
        TEXT(modules_error),
        PART(crash),
        PART(handed_fault),
        PART(abort),
        PART(failed_call),
        PART(failed_child),
        .stderr_line = stderr_line_of(record_get(record, "stderr", json_type_object)),
        .later_stderr = record_get(record, "later_stderr", json_type_array),
        PART(unavailable),
        PART(clock_jump),
        PART(ledger),
        PART(recorder),
        PART(slice),
        PART(history_span),
        OBJECT(totals),
        PART(import),
        OBJECT(pool),
        OBJECT(pool_stack),
        OBJECT(sweep),
        OBJECT(thread_state),
        OBJECT(stack),
        OBJECT(other_process),
        OBJECT(usage),
        OBJECT(script_stack),
        OBJECT(goroutines),
        FLAG(closing),
        FLAG(async),
        .damage = value_as_text(record_get(record, "damage", json_type_string))};
}
