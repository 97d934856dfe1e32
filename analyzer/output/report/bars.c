#include "analyzer/output/report/bars.h"

#include "analyzer/support/memory.h"

size_t bar_count(const struct timeline *timeline, enum bar_kind kind)
{
    const size_t counts[BAR_KIND_COUNT] = {
        [BAR_ZONE] = timeline->spans.count,       [BAR_HOLD] = timeline->holds.count,
        [BAR_WAIT] = timeline->waits.count,       [BAR_FLOW] = timeline->flows.count,
        [BAR_MESSAGE] = timeline->messages.count, [BAR_SAMPLE] = timeline->samples.count};
    return counts[kind];
}

static void plain_bar(struct bar *bar, uint64_t begin_ns, uint64_t end_ns, uint32_t lane)
{
    *bar = (struct bar){.begin_ns = begin_ns,
                        .end_ns = end_ns,
                        .lane = lane,
                        .site = {.name = NO_NAME, .function = NO_NAME, .file = NO_NAME},
                        .text = NO_NAME,
                        .link = NO_INDEX};
}

static void zone_bar(struct bar *bar, const struct timeline *timeline, struct span span)
{
    plain_bar(bar, span.begin_ns, span.end_ns, span.lane);
    bar->site = timeline->sites.items[span.site];
    bar->flags = span.flags;
    bar->text = span.text;
    bar->has_value = span.has_value;
    bar->value = span.value;
}

/* A wait's text is the zone that its holder was in. */
static void lock_bar(struct bar *bar, const struct timeline *timeline, struct lock_span span)
{
    plain_bar(bar, span.begin_ns, span.end_ns, span.lane);
    bar->site = timeline->sites.items[span.site];
    bar->site.name = span.name;
    bar->flags = span.flags;
    bar->has_value = true;
    bar->value = span.lock;
    bar->link = span.hold;
    bar->text = span.holder_zone;
}

static void flow_bar(struct bar *bar, const struct flow_span *flow)
{
    plain_bar(bar, flow->begin_ns, flow->end_ns, flow->lane);
    bar->has_value = true;
    bar->value = flow->flow;
    bar->flags = flow->flags;
}

static void message_bar(struct bar *bar, const struct message *message)
{
    plain_bar(bar, message->time_ns, message->time_ns, message->lane);
    bar->site.color = message->color;
    bar->text = message->text;
    bar->flags = message->history ? SPAN_HISTORY : 0;
}

static void sample_bar(struct bar *bar, const struct timeline *timeline,
                       const struct stack_sample *sample)
{
    plain_bar(bar, sample->time_ns, sample->time_ns, sample->lane);
    bar->has_value = true;
    bar->value = sample->weight;
    bar->text = sample->kind;
    bar->link = sample->frame;
    if (sample->frame != NO_INDEX) {
        bar->site = timeline->sites.items[timeline->frames.items[sample->frame].site];
    }
}

__attribute__((flatten)) void find_bar(const struct timeline *timeline, enum bar_kind kind,
                                       size_t index, struct bar *bar)
{
    switch (kind) {
    case BAR_ZONE:
        zone_bar(bar, timeline, span_at(timeline, index));
        break;
    case BAR_HOLD:
        lock_bar(bar, timeline, lock_span_at(&timeline->holds, index));
        break;
    case BAR_WAIT:
        lock_bar(bar, timeline, lock_span_at(&timeline->waits, index));
        break;
    case BAR_FLOW:
        flow_bar(bar, &timeline->flows.items[index]);
        break;
    case BAR_MESSAGE:
        message_bar(bar, &timeline->messages.items[index]);
        break;
    default:
        sample_bar(bar, timeline, &timeline->samples.items[index]);
    }
}

/* When each row of a lane is free again, as the leaves of a tree whose nodes hold the earliest
 * below them. Node n has the children 2n and 2n + 1. */
struct row_tree {
    uint64_t *free_ns;
    uint32_t *rows; /* each one's number in the arrangement */
    size_t used;
    size_t width; /* 0, or a power of two */
};

static void set_free_time(struct row_tree *tree, size_t leaf, uint64_t time_ns)
{
    uint64_t *nodes = tree->free_ns;
    size_t node = tree->width + leaf;
    for (nodes[node] = time_ns; node > 1; node /= 2) {
        nodes[node / 2] = nodes[node] < nodes[node ^ 1] ? nodes[node] : nodes[node ^ 1];
    }
}

static void widen(struct arena *arena, struct row_tree *tree)
{
    struct row_tree old = *tree;
    tree->width = old.width > 0 ? 2 * old.width : 1;
    tree->free_ns = arena_allocate(arena, 2 * tree->width, sizeof *tree->free_ns);
    tree->rows = arena_allocate(arena, tree->width, sizeof *tree->rows);
    for (size_t i = 0; i < old.width; i++) {
        set_free_time(tree, i, old.free_ns[old.width + i]);
        tree->rows[i] = old.rows[i];
    }
}

/* The highest row that is free. For zones that nest this is their depth, and a chain of those that
 * only overlap takes no more rows than are open at once. */
static struct bar_row *place(struct arrangement *arrangement, struct row_tree *tree,
                             const struct bar *bar)
{
    if (tree->width == 0 || tree->free_ns[1] > bar->begin_ns) {
        widen(arrangement->arena, tree);
    }
    size_t node = 1;
    while (node < tree->width) {
        node = 2 * node + (tree->free_ns[2 * node] > bar->begin_ns);
    }
    size_t leaf = node - tree->width;
    bool runs_on = (bar->flags & (SPAN_OPEN | SPAN_UNCERTAIN)) == SPAN_OPEN;
    set_free_time(tree, leaf, runs_on ? UINT64_MAX : bar->end_ns);
    if (leaf == tree->used) {
        tree->rows[tree->used++] = (uint32_t)arrangement->rows.count;
        struct bar_row *row = ARRAY_ADD_IN(arrangement->arena, arrangement->rows);
        row->lane = bar->lane;
        return row;
    }
    return &arrangement->rows.items[tree->rows[leaf]];
}

struct arrangement arrange_bars(struct arena *arena, const struct timeline *timeline,
                                enum bar_kind kind, uint64_t since_ns)
{
    size_t total = bar_count(timeline, kind);
    struct arrangement arrangement = {.arena = arena,
                                      .next = arena_allocate(arena, total, sizeof(uint32_t))};
    struct row_tree *lanes = arena_allocate(arena, timeline->lanes.count, sizeof *lanes);
    for (uint32_t i = 0; i < total; i++) {
        struct bar bar;
        find_bar(timeline, kind, i, &bar);
        if (bar.end_ns >= since_ns) {
            struct bar_row *row = place(&arrangement, &lanes[bar.lane], &bar);
            *(row->count++ == 0 ? &row->first : &arrangement.next[row->last]) = i;
            row->last = i;
        }
    }
    return arrangement;
}
