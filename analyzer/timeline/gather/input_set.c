/* input_set.c: opens the inputs one at a time, so that there may be thousands.
 * Their places on one clock and the end that --last counts from are known only once all have been
 * read, so those take a survey first. A lone capture without --last is read just once. */
#include "analyzer/timeline/gather/input_set.h"

#include "analyzer/input/notices.h"
#include "analyzer/support/containers/hash.h"
#include "analyzer/support/failure.h"
#include "analyzer/timeline/gather/gather.h"
#include "analyzer/timeline/narrowing.h"

#include <stdlib.h>
#include <sys/stat.h>

#define NAMED_KINDS (KIND(ZONE_BEGIN) | LOCK_KINDS)

struct listed_input {
    const char *path;
    struct input input;
    uint64_t first_ns;
    uint64_t last_moment_ns;
};

struct survey {
    struct capture capture;
    bool names_process; /* and so needs no fingerprint */
    uint64_t fingerprint;
};

struct input_set {
    const struct arguments *arguments;
    struct period period;
    size_t count;
    struct listed_input *inputs;
    size_t latest;            /* the only input that may be open */
    struct placement *places; /* they own their origins */
    size_t *order;            /* of the inputs, by process and then the latest first */
    size_t *group_starts;     /* in `order`, and then its end */
    size_t group_count;       /* 0 until the inputs are placed */
    enum alignment alignment;
    uint64_t origin_ns;
    struct symbols *symbols;
    struct extent extent; /* of the inputs that were loaded */
    bool times_told;
    bool has_thread;   /* the one of --thread */
    size_t notes_told; /* of the symbols' */
};

static void take_options(void *state)
{
    struct input_set *set = state;
    for (size_t i = 0; i < set->arguments->option_count; i++) {
        const struct given_option *option = &set->arguments->options[i];
        if (is_listed_word(flr_text_of(option->name), "since until last")) {
            period_set(&set->period, option->name, option->value);
        }
    }
}

struct input_set *input_set_open(const struct arguments *arguments)
{
    struct input_set *set = allocate_zeroed(1, sizeof *set);
    set->arguments = arguments;
    set->period = WHOLE_PERIOD;
    set->count = arguments->input_count;
    set->inputs = allocate_zeroed(set->count, sizeof *set->inputs);
    set->places = allocate_zeroed(set->count, sizeof *set->places);
    set->symbols = symbols_new(option_value(arguments, "debug-dir"));
    size_t dashes = 0;
    for (size_t at = 0; at < set->count; at++) {
        const char *path = arguments->inputs[at];
        set->inputs[at] = (struct listed_input){.path = path, .input = input_of_argument(path)};
        set->inputs[at].input.may_reread = true;
        dashes += strcmp(path, "-") == 0;
    }
    struct failure failure;
    if (attempt(take_options, set, &failure) != 0) {
        die("--%s", failure.reason);
    } else if (dashes > 1) {
        die("standard input can be given only once");
    }
    return set;
}

void input_set_close(struct input_set *set)
{
    for (size_t at = 0; at < set->count; at++) {
        json_object_put(set->places[at].start.record);
        input_close(&set->inputs[at].input);
    }
    symbols_release(set->symbols);
    free(set->inputs);
    free(set->places);
    free(set->order);
    free(set->group_starts);
    free(set);
}

struct input *input_set_input(struct input_set *set, size_t number)
{
    input_suspend(&set->inputs[set->latest].input);
    set->latest = number;
    return &set->inputs[number].input;
}

static void read_input(struct input_set *set, size_t number, struct pass pass)
{
    struct input *input = input_set_input(set, number);
    struct stat status;
    if (input->path != NULL && stat(input->path, &status) == 0 && S_ISDIR(status.st_mode)) {
        die("%s: it is a folder; give the captures in it, as in %s/*", input->path, input->path);
    }
    read_or_die(input, set->inputs[number].path, pass, true);
}

/* Of all that a row says, so that only a copy of a capture is taken for the same process. */
static uint64_t fingerprint_with(uint64_t fingerprint, const struct flr_event *event)
{
    uint64_t words[6 + FLR_FIELD_COUNT] = {
        fingerprint,    event->kind,    event->thread,
        event->time_ns, event->present, hash_bytes(event->extra.bytes, event->extra.length)};
    size_t count = 6;
    for (uint64_t rest = event->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        const union flr_value *value = &event->values[field];
        enum flr_field_type type = flr_fields[field].type;
        words[count++] = type == FLR_TYPE_TEXT   ? hash_bytes(value->text.bytes, value->text.length)
                         : type == FLR_TYPE_BOOL ? 0
                                                 : value->u64;
    }
    return hash_bytes(words, count * sizeof *words);
}

static bool add_to_survey(void *state, const struct flr_item *item)
{
    struct survey *survey = state;
    capture_add(&survey->capture, item);
    if (item->type != FLR_ITEM_EVENT) {
        return true;
    }
    const struct flr_event *event = item->event;
    if (event->kind == FLR_KIND_START) {
        survey->names_process = names_its_process(&survey->capture.start);
    }
    if (!survey->names_process) {
        survey->fingerprint = fingerprint_with(survey->fingerprint, event);
    }
    return true;
}

static void survey_input(struct input_set *set, size_t at)
{
    struct survey survey = {0};
    struct capture *capture = &survey.capture;
    capture_init(capture);
    /* Only a recorder's own snapshot has logs to format, and that needs no fingerprint. */
    read_input(set, at,
               (struct pass){.sink = add_to_survey,
                             .state = &survey,
                             .is_survey = true,
                             .omissions = FLR_OMIT_LOG_TEXT});
    set->inputs[at].first_ns = capture->first_ns;
    set->inputs[at].last_moment_ns = capture_last_moment_ns(capture);
    struct start start = capture_placing_start(capture);
    set->places[at] = (struct placement){.start = start_copy(&start),
                                         .begin_ns = capture->begin_ns,
                                         .fingerprint = survey.fingerprint,
                                         .from_ns = capture->losses.window_start_ns,
                                         .until_ns = capture->latest_ns};
    capture_release(capture);
}

/* The clock is that of the host that booted first, on which no time is negative. */
static void find_origin(struct input_set *set)
{
    wide_int least_ns = 0;
    for (size_t at = 0; at < set->count; at++) {
        least_ns = set->places[at].shift_ns < least_ns ? set->places[at].shift_ns : least_ns;
    }
    uint64_t origin_ns = UINT64_MAX;
    uint64_t end_ns = 0;
    for (size_t at = 0; at < set->count; at++) {
        struct placement *place = &set->places[at];
        const struct listed_input *input = &set->inputs[at];
        place->shift_ns -= place->start.has_wall_offset ? least_ns : 0;
        if (input->first_ns != 0) {
            origin_ns = flr_min(origin_ns, shifted(input->first_ns, place->shift_ns));
            end_ns = flr_max(end_ns, shifted(input->last_moment_ns, place->shift_ns));
        }
    }
    set->origin_ns = origin_ns != UINT64_MAX ? origin_ns : 0;
    period_count_back(&set->period, set->origin_ns, end_ns);
}

static void place_inputs(struct input_set *set, bool needs_origin)
{
    if (set->group_count > 0) {
        return;
    }
    if (needs_origin || set->count > 1 || set->period.last_ns > 0) {
        for (size_t at = 0; at < set->count; at++) {
            survey_input(set, at);
        }
    }
    enum alignment alignment = place_captures(set->places, set->count);
    find_origin(set);
    set->order = placement_order(set->places, set->count);
    set->group_starts = allocate_zeroed(set->count + 1, sizeof *set->group_starts);
    for (size_t at = 0; at < set->count; at++) {
        set->group_count = set->places[set->order[at]].process + (size_t)1;
        set->group_starts[set->group_count] = at + 1;
    }
    set->alignment = set->group_count > 1 ? alignment : ALIGNED_BY_MONOTONIC;
    if (set->alignment == ALIGNED_BY_NOTHING) {
        complain("the captures cannot all be aligned. %s", alignment_notes[alignment]);
    }
}

static void load_group(struct input_set *set, struct builder *builder, size_t group)
{
    struct naming naming = {.symbols = set->symbols,
                            .kinds =
                                NAMED_KINDS | (builder->parts & WITH_SAMPLES ? SAMPLE_KINDS : 0)};
    size_t first = set->group_starts[group];
    size_t end = set->group_starts[group + 1];
    builder_begin_process(builder);
    for (size_t at = first; at < end; at++) {
        size_t input = set->order[at];
        struct loader loader = {.builder = builder,
                                .timeline = builder->timeline,
                                .input = input,
                                .path = set->inputs[input].path,
                                .symbols = set->symbols,
                                .place = set->places[input],
                                .shares_process = end - first > 1};
        loader_begin(&loader);
        read_input(set, input, (struct pass){engine_take, &loader.engine, .naming = naming});
        extent_add(&set->extent, &loader.engine.context.capture, loader.place.shift_ns);
        loader_finish(&loader);
        engine_release(&loader.engine);
    }
}

bool input_set_tell_of_times(const struct input_set *set, const struct extent *extent)
{
    json_object *notes = record_new();
    extent_put_notes(extent, &set->period, extent->first_ns, notes);
    complain_of_option(record_get_string(notes, "since_note"));
    complain_of_option(record_get_string(notes, "until_note"));
    bool told = json_object_object_length(notes) > 0;
    json_object_put(notes);
    return told;
}

static void tell_of_symbols(struct input_set *set)
{
    json_object *notes = symbols_notes(set->symbols);
    for (; set->notes_told < json_object_array_length(notes); set->notes_told++) {
        complain("%s", json_object_get_string(json_object_array_get_idx(notes, set->notes_told)));
    }
    json_object_put(notes);
}

static void narrow(struct input_set *set, struct timeline *timeline, bool is_last)
{
    const char *name = option_value(set->arguments, "name");
    const char *thread = option_value(set->arguments, "thread");
    if (name != NULL || thread != NULL) {
        set->has_thread |= timeline_narrow(timeline, name, thread);
    }
    if (thread != NULL && is_last && !set->has_thread) {
        set->has_thread = true; /* to say it once */
        complain("no thread or fiber is named '%s', of those that have something to export",
                 thread);
    }
}

static struct timeline load_groups(struct input_set *set, size_t first, size_t end, unsigned parts)
{
    struct timeline timeline = {.origin_ns = set->origin_ns,
                                .aligned_by = alignment_names[set->alignment]};
    struct builder builder;
    builder_init(&builder, &timeline, parts, set->period);
    for (size_t group = first; group < end; group++) {
        load_group(set, &builder, group);
    }
    if (end == set->group_count && !set->times_told) {
        set->times_told = true;
        input_set_tell_of_times(set, &set->extent);
    }
    builder_arrange(&builder);
    narrow(set, &timeline, end == set->group_count);
    tell_of_symbols(set);
    return timeline;
}

void input_set_slice(struct input_set *set, size_t input, uint64_t *since_ns, uint64_t *until_ns)
{
    const struct period *period = &set->period;
    place_inputs(set, period->since.after_start || period->until.after_start);
    wide_int back_ns = -set->places[input].shift_ns;
    uint64_t end_ns = moment_time(period->until, set->origin_ns);
    *since_ns = shifted(moment_time(period->since, set->origin_ns), back_ns);
    *until_ns = end_ns != UINT64_MAX ? shifted(end_ns, back_ns) : UINT64_MAX;
}

struct timeline input_set_load(struct input_set *set, unsigned parts)
{
    return load_groups(set, 0, input_set_group_count(set), parts);
}

size_t input_set_group_count(struct input_set *set)
{
    place_inputs(set, false);
    return set->group_count;
}

struct timeline input_set_load_group(struct input_set *set, size_t group, unsigned parts)
{
    return load_groups(set, group, group + 1, parts);
}
