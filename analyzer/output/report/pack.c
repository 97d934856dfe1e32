#include "analyzer/output/report/pack.h"

#include "analyzer/output/report/bars.h"
#include "analyzer/output/report/head.h"
#include "analyzer/support/memory.h"
#include "recorder/text/store.h"

#include <stdlib.h>

/* What one page may hold. The last two bound a browser's memory, whatever compresses well. */
#define MOST_PAGE_BYTES 29500000
#define MOST_THINGS 12000000
#define MOST_TEXT_BYTES 160000000

#define EXACT_IN_A_DOUBLE (INT64_C(1) << 53)

/* Words and sites are numbered in order of first use, so steps between them are small. */
#define COLUMNS(X)                                                                  \
    X(HEAD, "head")                  /* JSON */                                     \
    X(WORD_TEXT, "wordText")         /* UTF-8, with nothing between */              \
    X(WORD_LENGTH, "wordLength")     /* in UTF-16 units; word 0 is empty */         \
    X(SITES, "sites")                /* name, function, file, line, colour */       \
    X(STACK_FRAMES, "stackFrames")   /* the caller plus 1, or 0; site */            \
    X(ROWS, "rows")                  /* kind, lane, count */                        \
    X(BAR_EDGES, "barEdges")         /* steps: begin, end */                        \
    X(BAR_SITE, "barSite")           /* steps */                                    \
    X(BAR_FLAGS, "barFlags")         /* bytes */                                    \
    X(BAR_TEXT, "barText")           /* steps, for the bars whose flags say so */   \
    X(BAR_VALUE, "barValue")         /* words, likewise */                          \
    X(BAR_LINK, "barLink")           /* steps, likewise */                          \
    X(POINT_TIME, "pointTime")       /* steps, plot after plot */                   \
    X(POINT_INTEGER, "pointInteger") /* steps, for plots of small integers alone */ \
    X(POINT_REAL, "pointReal")       /* words, for the other plots */

#define AS_ENUM(id, name) COLUMN_##id,
#define AS_NAME(id, name) name,

enum {
    COLUMNS(AS_ENUM) COLUMN_COUNT
};

struct packer {
    const struct timeline *timeline;
    uint64_t since_ns;
    struct packed columns[COLUMN_COUNT];
    uint32_t *word_numbers; /* of the timeline's words; 0 until packed */
    uint32_t word_count;
    uint64_t text_bytes;     /* of those words */
    struct name_table sites; /* the bytes of each struct site */
    struct site last_site;   /* which is often the next in a row too */
    uint32_t last_site_number;
    uint32_t *hold_numbers; /* each hold's bar plus 1, or 0 if it is left out */
    uint32_t bar_count;
};

static uint64_t utf16_length(struct flr_text text)
{
    uint32_t at = 0;
    while (at + sizeof(uint64_t) <= text.length &&
           (flr_load_word(text.bytes + at) & FLR_EACH_BYTE(0x80)) == 0) {
        at += (uint32_t)sizeof(uint64_t);
    }
    uint64_t units = at;
    for (; at < text.length; at++) {
        uint8_t byte = (uint8_t)text.bytes[at];
        units += byte >= 0xF0 ? 2 : (byte & 0xC0) != 0x80;
    }
    return units;
}

static uint32_t pack_word(struct packer *packer, uint32_t word)
{
    struct flr_text text = timeline_word(packer->timeline, word);
    if (text.length == 0) {
        return 0;
    }
    if (packer->word_numbers[word] == 0) {
        packer->word_numbers[word] = ++packer->word_count;
        uint64_t units = utf16_length(text);
        packer->text_bytes += text.length;
        packed_add_number(&packer->columns[COLUMN_WORD_LENGTH], units);
        packed_add_bytes(&packer->columns[COLUMN_WORD_TEXT], text.bytes, text.length);
    }
    return packer->word_numbers[word];
}

static uint32_t pack_site(struct packer *packer, const struct site *site)
{
    if (packer->sites.count > 0 && memcmp(site, &packer->last_site, sizeof *site) == 0) {
        return packer->last_site_number;
    }
    const uint32_t fields[] = {pack_word(packer, site->name), pack_word(packer, site->function),
                               pack_word(packer, site->file), site->line, site->color};
    uint32_t known = packer->sites.count;
    uint32_t number =
        name_table_intern(&packer->sites, (struct flr_text){(const char *)fields, sizeof fields});
    for (size_t i = 0; i < COUNT_OF(fields) && number == known; i++) {
        packed_add_number(&packer->columns[COLUMN_SITES], fields[i]);
    }
    packer->last_site = *site;
    return packer->last_site_number = number;
}

static void pack_bar(struct packer *packer, enum bar_kind kind, uint32_t index)
{
    struct packed *columns = packer->columns;
    struct bar bar;
    find_bar(packer->timeline, kind, index, &bar);
    packed_add_step(&columns[COLUMN_BAR_EDGES], bar.begin_ns);
    packed_add_step(&columns[COLUMN_BAR_EDGES], bar.end_ns);
    packed_add_step(&columns[COLUMN_BAR_SITE], pack_site(packer, &bar.site));
    if (bar.text != NO_NAME) {
        bar.flags |= BAR_HAS_TEXT;
        packed_add_step(&columns[COLUMN_BAR_TEXT], pack_word(packer, bar.text));
    }
    if (bar.has_value) {
        bar.flags |= BAR_HAS_VALUE;
        packed_add_word(&columns[COLUMN_BAR_VALUE], bar.value);
    }
    if (kind == BAR_WAIT && bar.link != NO_INDEX) {
        bar.link = packer->hold_numbers[bar.link] - 1;
    }
    if (bar.link != NO_INDEX) {
        bar.flags |= BAR_HAS_LINK;
        packed_add_step(&columns[COLUMN_BAR_LINK], bar.link);
    }
    packed_add_bytes(&columns[COLUMN_BAR_FLAGS], &bar.flags, 1);
    packer->bar_count++;
    if (kind == BAR_HOLD) {
        packer->hold_numbers[index] = packer->bar_count;
    }
}

static void pack_bars(struct packer *packer, enum bar_kind kind)
{
    struct arena *arena = arena_new();
    struct arrangement arrangement = arrange_bars(arena, packer->timeline, kind, packer->since_ns);
    for (size_t i = 0; i < arrangement.rows.count; i++) {
        const struct bar_row *row = &arrangement.rows.items[i];
        packed_add_number(&packer->columns[COLUMN_ROWS], kind);
        packed_add_number(&packer->columns[COLUMN_ROWS], row->lane);
        packed_add_number(&packer->columns[COLUMN_ROWS], row->count);
        for (uint32_t done = 0, bar = row->first; done < row->count;
             done++, bar = arrangement.next[bar]) {
            pack_bar(packer, kind, bar);
        }
    }
    arena_release(arena);
}

static void pack_stack_frames(struct packer *packer)
{
    const struct timeline *timeline = packer->timeline;
    for (size_t i = 0; i < timeline->frames.count; i++) {
        const struct stack_frame *frame = &timeline->frames.items[i];
        packed_add_number(&packer->columns[COLUMN_STACK_FRAMES], (uint32_t)(frame->caller + 1));
        packed_add_number(&packer->columns[COLUMN_STACK_FRAMES],
                          pack_site(packer, &timeline->sites.items[frame->site]));
    }
}

static bool has_only_small_integers(const struct plot *plot)
{
    for (size_t i = 0; i < plot->points.count; i++) {
        const struct plot_point *point = &plot->points.items[i];
        if (!point->is_integer || point->integer > EXACT_IN_A_DOUBLE ||
            point->integer < -EXACT_IN_A_DOUBLE) {
            return false;
        }
    }
    return true;
}

/* The last point before the time still gives the value at it. */
static size_t first_point_kept(const struct plot *plot, uint64_t since_ns)
{
    size_t first = 0;
    while (first + 1 < plot->points.count && plot->points.items[first + 1].time_ns < since_ns) {
        first++;
    }
    return first;
}

static void pack_plot(struct packer *packer, const struct plot *plot, json_object *record)
{
    bool integers = has_only_small_integers(plot);
    size_t first = first_point_kept(plot, packer->since_ns);
    for (size_t i = first; i < plot->points.count; i++) {
        const struct plot_point *point = &plot->points.items[i];
        packed_add_step(&packer->columns[COLUMN_POINT_TIME], point->time_ns);
        if (integers) {
            packed_add_step(&packer->columns[COLUMN_POINT_INTEGER],
                            (uint64_t)(point->integer + EXACT_IN_A_DOUBLE));
        } else {
            double real = point->is_integer ? (double)point->integer : point->real;
            uint64_t bits;
            memcpy(&bits, &real, sizeof bits);
            packed_add_word(&packer->columns[COLUMN_POINT_REAL], bits);
        }
    }
    record_put_u64(record, "process", plot->process);
    record_put_text(record, "name", timeline_word(packer->timeline, plot->name));
    record_put_text(record, "unit", timeline_word(packer->timeline, plot->unit));
    record_put_u64(record, "color", plot->color);
    record_put_bool(record, "step", plot->step);
    record_put_bool(record, "integers", integers);
    record_put_u64(record, "count", plot->points.count - first);
}

static uint64_t count_things_since(const struct timeline *timeline, uint64_t since_ns)
{
    uint64_t count = 0;
    for (enum bar_kind kind = 0; kind < BAR_KIND_COUNT; kind++) {
        size_t total = bar_count(timeline, kind);
        count += total;
        for (size_t i = 0; i < total && since_ns > 0; i++) {
            struct bar bar;
            find_bar(timeline, kind, i, &bar);
            count -= bar.end_ns < since_ns;
        }
    }
    for (size_t i = 0; i < timeline->plots.count; i++) {
        const struct plot *plot = &timeline->plots.items[i];
        count += plot->points.count - first_point_kept(plot, since_ns);
    }
    return count;
}

/* A time since which there are no more than `most` things, and not many fewer; or the end. */
static uint64_t time_that_keeps(const struct timeline *timeline, uint64_t most)
{
    uint64_t early_ns = timeline->begin_ns;
    uint64_t late_ns = timeline->end_ns;
    while (early_ns + 1 < late_ns) {
        uint64_t middle_ns = early_ns + (late_ns - early_ns) / 2;
        uint64_t count = count_things_since(timeline, middle_ns);
        if (count > most) {
            early_ns = middle_ns;
        } else if (count >= most - most / 32) {
            return middle_ns;
        } else {
            late_ns = middle_ns;
        }
    }
    return late_ns;
}

/* Returns how many times too large the result is. */
static double pack_since(const struct timeline *timeline, json_object *head, uint64_t since_ns,
                         struct buffer *page)
{
    static const char *const names[COLUMN_COUNT] = {COLUMNS(AS_NAME)};
    struct packer packer = {
        .timeline = timeline,
        .since_ns = since_ns,
        .word_numbers = allocate_zeroed(timeline->words.count + 1, sizeof *packer.word_numbers),
        .sites = {.noun = "sites"},
        .hold_numbers = allocate_zeroed(timeline->holds.count + 1, sizeof *packer.hold_numbers)};
    packer.columns[COLUMN_BAR_EDGES].last = head_base_ns(timeline);
    packer.columns[COLUMN_POINT_TIME].last = head_base_ns(timeline);
    packer.columns[COLUMN_POINT_INTEGER].last = EXACT_IN_A_DOUBLE;

    for (enum bar_kind kind = 0; kind < BAR_KIND_COUNT; kind++) {
        pack_bars(&packer, kind);
    }
    pack_stack_frames(&packer);
    json_object *plots = record_put(head, "plots", list_new());
    for (size_t i = 0; i < timeline->plots.count; i++) {
        pack_plot(&packer, &timeline->plots.items[i], list_add(plots, record_new()));
    }
    const char *json = value_to_json(head);
    packed_add_bytes(&packer.columns[COLUMN_HEAD], json, strlen(json));

    double text_excess = (double)packer.text_bytes / MOST_TEXT_BYTES;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        packed_embed(&packer.columns[i], names[i], page);
    }
    name_table_release(&packer.sites);
    free(packer.word_numbers);
    free(packer.hold_numbers);
    double excess = (double)page->size / MOST_PAGE_BYTES;
    return excess > text_excess ? excess : text_excess;
}

struct buffer pack_timeline(const struct timeline *timeline, json_object *postmortems,
                            uint64_t *left_out)
{
    uint64_t base_ns = head_base_ns(timeline);
    json_object *head = head_describe(timeline, base_ns);
    record_put(head, "postmortems", json_object_get(postmortems));
    struct buffer page = {0};
    uint64_t total = count_things_since(timeline, 0);
    uint64_t since_ns = total > MOST_THINGS ? time_that_keeps(timeline, MOST_THINGS) : 0;
    for (;;) {
        uint64_t kept = since_ns > 0 ? count_things_since(timeline, since_ns) : total;
        *left_out = total - kept;
        if (*left_out > 0) {
            json_object *record = record_put(head, "leftOut", record_new());
            record_put_u64(record, "count", *left_out);
            head_put_time(record, "until", since_ns, base_ns);
        }
        double excess = pack_since(timeline, head, since_ns, &page);
        if (excess <= 1 || since_ns >= timeline->end_ns) {
            break;
        }
        page.size = 0;
        since_ns = time_that_keeps(timeline, (uint64_t)((double)kept / excess * 0.97));
    }
    json_object_put(head);
    return page;
}
