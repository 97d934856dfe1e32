/* tree.c: zones by the path of zones around them.
 * A zone is placed when it ends, under those of its thread that began before it and are still open.
 * So a parent always encloses its children, and zones that only overlap are siblings.
 * A zone whose end may have been lost is no parent of those that began after the loss. */
#include "analyzer/analyses/zones/zone_times.h"
#include "analyzer/support/containers/catalog.h"
#include "analyzer/support/tables/ranking.h"

#include <stdlib.h>

#define MOST_LEVELS 64 /* a deeper zone is shown at the last level */
#define ROOT 0

struct node {
    struct durations totals;
    uint64_t self_ns;
    uint64_t open;
    uint64_t children_ns;
    uint32_t parent; /* it was made first, so its number is lower */
    uint32_t name;
    uint32_t first_child; /* or ROOT */
    uint32_t next_sibling;
};

struct tree {
    const struct name_table *names; /* the replay's, once the events have ended */
    uint64_t unmatched_ends;
    struct catalog nodes; /* by parent and name */
};

static const struct column columns[] = {
    {"name", "name", UNIT_BRANCH}, ZONE_TIME_COLUMNS, {"open", "still open", UNIT_COUNT}, {0}};

/* `covered_ns` keeps a zone that has not ended, and so has no total, beside its equals. */
static const struct table_layout layout = {
    .kind = "tree", .title = "Zone tree", .columns = columns, .order = "-covered_ns -count +name"};

static struct node *node_at(const struct tree *tree, uint32_t number)
{
    return catalog_at(&tree->nodes, number);
}

static void tree_init(void *state, const struct analysis_context *context)
{
    struct tree *tree = state;
    tree->nodes = CATALOG_IN(context->arena, struct node, "paths of zones");
    catalog_number(&tree->nodes, flr_text_of("the root"));
}

static uint32_t child_named(struct tree *tree, uint32_t parent, uint32_t name)
{
    uint32_t known = catalog_count(&tree->nodes);
    uint32_t child = catalog_number(&tree->nodes, PAIR_KEY(parent, name));
    if (child == known) {
        *node_at(tree, child) = (struct node){
            .parent = parent, .name = name, .next_sibling = node_at(tree, parent)->first_child};
        node_at(tree, parent)->first_child = child;
    }
    return child;
}

/* The outermost open zone with no hole between its begin and that of `zone`, or NULL. */
static const struct zone *first_parent(const struct replay *replay, const struct zone *zone)
{
    const struct zone *first = outermost_zone(&replay->zones, zone->thread);
    if (first == NULL ||
        replay_first_loss(replay, zone->thread, first->begin_ns, zone->begin_ns) == NO_HOLE) {
        return first;
    }
    first = NULL;
    const struct zone *outer = zone_around(&replay->zones, zone);
    for (int level = 1;
         outer != NULL && level < MOST_LEVELS &&
         replay_first_loss(replay, zone->thread, outer->begin_ns, zone->begin_ns) == NO_HOLE;
         level++) {
        first = outer;
        outer = zone_around(&replay->zones, outer);
    }
    return first;
}

/* Returns NULL unless the zone, or one around it, has a selected name. */
static struct node *place(struct tree *tree, const struct analysis_context *context,
                          const struct zone *zone)
{
    const struct selection *selection = &context->selection;
    const struct zone_tracker *tracker = &context->replay->zones;
    uint32_t path[MOST_LEVELS];
    size_t levels = 0;
    for (const struct zone *outer = first_parent(context->replay, zone);
         outer != NULL && outer->begin_row < zone->begin_row && levels < MOST_LEVELS - 1;
         outer = zone_inside(tracker, outer)) {
        path[levels] = outer->name;
        levels += !outer->uncertain;
    }
    path[levels++] = zone->name;

    bool selected = false;
    for (size_t level = 0; level < levels && !selected; level++) {
        selected = selects_name(selection, tracker->names.names[path[level]]);
    }
    uint32_t number = ROOT;
    for (size_t level = 0; level < levels && selected; level++) {
        number = child_named(tree, number, path[level]);
    }
    return selected ? node_at(tree, number) : NULL;
}

static void tree_add(void *state, const struct analysis_context *context,
                     const struct flr_event *event)
{
    struct tree *tree = state;
    const struct zone *zone = replay_ended_zone(context->replay);
    tree->unmatched_ends += is_unmatched_end(context, event);
    if (zone != NULL && selects_zone(&context->selection, zone, event->time_ns)) {
        struct node *node = place(tree, context, zone);
        if (node != NULL) {
            durations_add(&node->totals, zone->begin_ns, event->time_ns);
            node->self_ns = saturating_add(node->self_ns, zone->self_ns);
        }
    }
}

static uint64_t covered_ns(const struct node *node)
{
    return flr_max(node->totals.total_ns, node->children_ns);
}

static void fill_row(const struct tree *tree, uint32_t number, json_object *parent_row,
                     json_object *row)
{
    const struct node *node = node_at(tree, number);
    struct flr_text name = tree->names->names[node->name];
    uint64_t parent_depth = 0;
    bool is_root = !record_get_u64(parent_row, "depth", &parent_depth);
    record_put_text(row, "name", name);
    record_put_format(row, "path", "%s%s%s", is_root ? "" : record_get_string(parent_row, "path"),
                      is_root ? "" : ";", name.bytes);
    record_put_u64(row, "depth", is_root ? 0 : parent_depth + 1);
    record_put_u64(row, "node", number);
    record_put_u64(row, "parent", node->parent);
    record_put_u64(row, "covered_ns", covered_ns(node));
    if (node->totals.count > 0) {
        zone_totals_put(&node->totals, row);
        record_put_u64(row, "self_ns", node->self_ns);
    }
    record_put_nonzero(row, "open", node->open);
}

/* Ranks a node's children among themselves, and stacks their rows so that the first is on top. */
static void stack_children(const struct tree *tree, const struct results *results,
                           json_object *parent_row, json_object *stack)
{
    uint64_t parent = ROOT;
    record_get_u64(parent_row, "node", &parent);
    struct table *siblings = table_new(results, &layout);
    for (uint32_t child = node_at(tree, (uint32_t)parent)->first_child; child != ROOT;
         child = node_at(tree, child)->next_sibling) {
        fill_row(tree, child, parent_row, table_add_row(siblings));
    }
    table_rank(siblings);
    for (size_t i = json_object_array_length(siblings->rows); i > 0; i--) {
        list_add(stack, json_object_get(json_object_array_get_idx(siblings->rows, i - 1)));
    }
    table_release(siblings);
}

static void add_open_zones(struct tree *tree, const struct analysis_context *context)
{
    size_t cursor = 0;
    for (const struct zone *zone;
         (zone = next_open_zone(&context->replay->zones, &cursor)) != NULL;) {
        if (selects_zone(&context->selection, zone,
                         open_zone_ending(context->replay, zone).end_ns)) {
            struct node *node = place(tree, context, zone);
            if (node != NULL) {
                node->open++;
            }
        }
    }
}

static void tree_tabulate(void *state, const struct analysis_context *context,
                          struct results *results)
{
    struct tree *tree = state;
    tree->names = &context->replay->zones.names;
    add_open_zones(tree, context);
    uint32_t last_node = catalog_count(&tree->nodes) - 1;
    for (uint32_t number = last_node; number > ROOT; number--) {
        struct node *parent = node_at(tree, node_at(tree, number)->parent);
        parent->children_ns =
            saturating_add(parent->children_ns, covered_ns(node_at(tree, number)));
    }

    struct table *table = results_add_table(results, &layout);
    free(table->order);
    table->order = NULL;
    json_object *stack = list_new();
    stack_children(tree, results, NULL, stack);
    for (size_t height; (height = json_object_array_length(stack)) > 0;) {
        json_object *row = json_object_get(json_object_array_get_idx(stack, height - 1));
        json_object_array_del_idx(stack, height - 1, 1);
        stack_children(tree, results, list_add(table->rows, row), stack);
    }
    json_object_put(stack);
    table->rows_left_out = last_node - json_object_array_length(table->rows);
    note_unmatched(table, tree->unmatched_ends, "zone end", "begin");
    record_put_u64(results->head, "nodes", last_node);
    record_put_u64(results->head, "unmatched_zone_ends", tree->unmatched_ends);
}

const struct analysis tree_analysis = {
    .kinds = KIND(ZONE_END),
    .replays = REPLAY_ZONES,
    .state_bytes = sizeof(struct tree),
    .sortable = {&layout},
    .init = tree_init,
    .add = tree_add,
    .tabulate = tree_tabulate,
};
