/* threads.c: each group of threads, told by what is true of every one of its members. */
#include "analyzer/analyses/postmortem/story/story.h"

#include "analyzer/support/memory.h"

#include <inttypes.h>

#define MOST_ZONES_SHOWN 6
#define MOST_HOLDS_SHOWN 3
#define MOST_IDS_SHOWN 4
#define EVENTS_SHOWN 3
#define ROOM_FOR_ONE_MORE 52 /* zone, on a line of this length */
#define WIDEST_NAME 40
#define WIDEST_MESSAGE 160

/* NOLINTBEGIN(misc-no-recursion): it goes as deep as a thread's row. */
static bool keep_common(json_object *common, json_object *other);

static bool keep_common_items(json_object *common, json_object *other)
{
    bool agree = length_of(common) == length_of(other);
    for (size_t i = 0; agree && i < length_of(common); i++) {
        agree = keep_common(item_of(common, i), item_of(other, i));
    }
    return agree;
}

/* Removes the members in which `other` differs, and widens ages to ranges. Returns false if the two
 * records are not even of the same thing, and then the caller drops it whole. */
static bool keep_common(json_object *common, json_object *other)
{
    bool is_same_thing = true;
    if (member_of(common, "age_ns") != NULL) {
        uint64_t age_ns = number_of(other, "age_ns");
        uint64_t longest_ns = flr_max(number_of(common, "longest_ns"), number_of(common, "age_ns"));
        record_put_u64(common, "longest_ns", flr_max(longest_ns, age_ns));
        record_put_u64(common, "age_ns", flr_min(number_of(common, "age_ns"), age_ns));
    }
    json_object_object_foreach(common, key, value)
    {
        json_object *theirs = member_of(other, key);
        bool agree = json_object_is_type(value, json_type_array) ? keep_common_items(value, theirs)
                     : json_object_is_type(value, json_type_object)
                         ? theirs != NULL && keep_common(value, theirs)
                         : is_listed_word(flr_text_of(key), "age_ns longest_ns") ||
                               json_object_equal(value, theirs);
        if (!agree) {
            is_same_thing &= !is_listed_word(flr_text_of(key), "event thread") &&
                             (strcmp(key, "text") != 0 || member_of(common, "name") != NULL);
            json_object_object_del(common, key);
        }
    }
    return is_same_thing;
}
/* NOLINTEND(misc-no-recursion) */

/* A new record with what is true of each of some rows. */
static json_object *common_to(json_object *rows, size_t first, size_t count)
{
    json_object *common = NULL;
    if (json_object_deep_copy(item_of(rows, first), &common, NULL) != 0) {
        out_of_memory();
    }
    for (size_t i = 1; i < count; i++) {
        keep_common(common, item_of(rows, first + i));
    }
    return common;
}

static void say_range(struct story *story, struct spelling shortest, struct spelling longest)
{
    bool differ = strcmp(shortest.text, longest.text) != 0;
    say(story, "%s%s%s", differ ? shortest.text : "", differ ? " to " : "", longest.text);
}

static void say_age(struct story *story, const char *before, json_object *record, const char *after)
{
    say(story, "%s", before);
    say_range(
        story, duration_of(record, "age_ns"),
        spell_duration(flr_max(number_of(record, "age_ns"), number_of(record, "longest_ns"))));
    say(story, "%s", after);
}

static void say_doubt(struct story *story, json_object *record, const char *key)
{
    say(story, "%s", flag_of(record, key) ? " (uncertain)" : "");
}

static void tell_heading(struct story *story, json_object *rows, size_t first, size_t count,
                         json_object *thread)
{
    say_actor(story, item_of(rows, first));
    if (count > 1) {
        say(story, " and %s like it", spell_count(count - 1).text);
        for (size_t i = 1; i < count && count <= MOST_IDS_SHOWN; i++) {
            say(story, "%s%" PRIu64 "%s", i == 1 ? " (" : ", ",
                number_of(item_of(rows, first + i), "thread"), i + 1 == count ? ")" : "");
        }
    }
    if (member_is(thread, "role", "failing") && story_is_of_a_crash(story)) {
        say(story, ", crashed");
    }
    if (member_of(thread, "fiber") != NULL) {
        say(story, ", in fiber %" PRIu64, number_of(thread, "fiber"));
        say_quoted(story, " ", thread, "fiber_name");
        say_doubt(story, thread, "fiber_uncertain");
    }
    if (say_member(story, ", flow ", thread, "flow", WIDEST_NAME)) {
        say_doubt(story, thread, "flow_uncertain");
    }
    if (flag_of(thread, "ended")) {
        say(story, ", ended");
    } else if (number_of(item_of(rows, first), "silent_ns") > 0) {
        say(story, ", silent for ");
        say_range(story, duration_of(item_of(rows, first + count - 1), "silent_ns"),
                  duration_of(item_of(rows, first), "silent_ns"));
    }
    end_line(story);
}

/* Zones that may have ended need not have enclosed anything, so they are a list and not a path. */
static void tell_zones(struct story *story, json_object *all, bool uncertain)
{
    json_object *zones = list_new();
    for (size_t i = 0; i < length_of(all); i++) {
        if (flag_of(item_of(all, i), "uncertain") == uncertain) {
            list_add(zones, json_object_get(item_of(all, i)));
        }
    }
    const char *separator = uncertain ? " or " : " > ";
    size_t count = length_of(zones);
    for (size_t i = 0; i < count; i++) {
        json_object *zone = item_of(zones, i);
        if (i > 0 && count - i >= MOST_ZONES_SHOWN) {
            say(story, "%s%s", i == 1 ? separator : "", i == 1 ? "..." : "");
            continue;
        }
        if (i > 0 && (strlen(story->line) > ROOM_FOR_ONE_MORE || member_of(zone, "text") != NULL)) {
            end_line(story);
            say(story, "%8s", "");
        }
        say_member(story,
                   i > 0       ? separator
                   : uncertain ? "  maybe  "
                               : "  in     ",
                   zone, "name", WIDEST_NAME);
        say_quoted(story, " ", zone, "text");
        say_age(story, " (", zone, uncertain ? ", uncertain)" : ")");
    }
    say_place(story, item_of(zones, count - 1));
    end_line(story);
    json_object_put(zones);
}

static void say_claim(struct story *story, const char *label, json_object *claim)
{
    say(story, "  %-7s", label);
    if (member_of(claim, "lock") != NULL) {
        say_lock(story, claim);
    } else if (!say_quoted(story, "", claim, "lock_name")) {
        say(story, "a lock");
    }
    say_age(story, " (", claim, "");
    say(story, "%s%s)", flag_of(claim, "shared") ? ", shared" : "",
        flag_of(claim, "uncertain") ? ", uncertain" : "");
    say_place(story, claim);
}

static void tell_locks(struct story *story, json_object *thread)
{
    json_object *holds = member_of(thread, "holds");
    json_object *wait = member_of(thread, "wait");
    for (size_t i = 0; i < length_of(holds) && i < MOST_HOLDS_SHOWN; i++) {
        say_claim(story, "holds", item_of(holds, i));
        if (i + 1 == MOST_HOLDS_SHOWN && length_of(holds) > MOST_HOLDS_SHOWN) {
            say(story, ", and %zu more", length_of(holds) - MOST_HOLDS_SHOWN);
        }
        end_line(story);
    }
    if (wait != NULL) {
        say_claim(story, "awaits", wait);
        if (member_of(wait, "holder") != NULL) {
            say(story, ", held by ");
            say_actor(story, member_of(wait, "holder"));
        }
        end_line(story);
    }
}

static void tell_sampled(struct story *story, json_object *sampled)
{
    if (member_of(sampled, "function") != NULL || member_of(sampled, "address") != NULL) {
        say(story, "  ran   ");
        say_member(story, " in ", sampled, "function", WIDEST_FUNCTION);
        say_place(story, sampled);
        say_age(story, " (sampled ", sampled, " ago)");
        end_line(story);
    }
}

/* Whether the lines above have told the lock of an event in full. */
static bool is_claimed(json_object *thread, json_object *event)
{
    json_object *holds = member_of(thread, "holds");
    bool is_told = number_of(member_of(thread, "wait"), "lock") == number_of(event, "lock");
    for (size_t i = 0; i < length_of(holds) && i < MOST_HOLDS_SHOWN; i++) {
        is_told |= number_of(item_of(holds, i), "lock") == number_of(event, "lock");
    }
    return is_told;
}

static void tell_recent(struct story *story, json_object *thread)
{
    json_object *messages = member_of(thread, "messages");
    json_object *events = member_of(thread, "events");
    size_t first = member_is(thread, "role", "failing") ? 0 : length_of(messages) - 1;
    for (size_t i = first; i < length_of(messages); i++) {
        say_member(story, "  said   \"", item_of(messages, i), "text", WIDEST_MESSAGE);
        say_age(story, "\" (", item_of(messages, i), " ago)");
        end_line(story);
    }
    first = flr_excess(length_of(events), EVENTS_SHOWN);
    for (size_t i = first; i < length_of(events); i++) {
        json_object *event = item_of(events, i);
        say_member(story, i == first ? "  last   " : ", ", event, "event", WIDEST_NAME);
        if (flag_of(event, "lock_name_is_shared") && member_of(event, "lock") != NULL &&
            is_claimed(thread, event)) {
            say(story, " ");
            say_lock_id(story, event);
        } else if (!say_member(story, " ", event, "name", WIDEST_NAME)) {
            say_member(story, " ", event, "lock_name", WIDEST_NAME);
        }
    }
    end_line(story);
}

static bool left_nothing(json_object *thread)
{
    return member_is(thread, "role", "ended") && length_of(member_of(thread, "holds")) == 0 &&
           length_of(member_of(thread, "zones")) == 0;
}

void tell_threads(struct story *story)
{
    static const struct table_layout layout = {.title = "Threads"};
    json_object *rows = story->rows[SUBJECT_THREADS];
    uint64_t groups = 0;
    uint64_t unshown = 0;
    uint64_t ended = 0;
    begin_section(story, &layout);
    for (size_t first = 0, count = 0; first < length_of(rows); first += count) {
        json_object *thread = item_of(rows, first);
        count = 1;
        while (number_of(item_of(rows, first + count), "group") == number_of(thread, "group")) {
            count++;
        }
        if (left_nothing(thread)) {
            ended += count;
        } else if (groups++ >= story->top) {
            unshown += count;
        } else {
            json_object *common = common_to(rows, first, count);
            tell_heading(story, rows, first, count, common);
            tell_zones(story, member_of(common, "zones"), true);
            tell_zones(story, member_of(common, "zones"), false);
            tell_locks(story, common);
            tell_sampled(story, member_of(common, "sampled"));
            tell_recent(story, common);
            json_object_put(common);
        }
    }
    if (unshown > 0) {
        say(story, "And %s more, which --top %" PRIu64 " shows.", spell_count(unshown).text,
            groups);
        end_line(story);
    }
    if (ended > 0) {
        say(story, "%s thread%s ended with nothing open.", spell_count(ended).text, plural(ended));
        end_line(story);
    }
}
