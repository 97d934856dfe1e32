/* killed_drainers.h: two drainers that take turns on a stepped recording. A test's wrappers call
 * perhaps_die around writes to the region. That may read the region as a recovery would, and
 * abandon the pass as a kill would. */
#ifndef FLR_TESTS_KILLED_DRAINERS_H
#define FLR_TESTS_KILLED_DRAINERS_H

#include "recorder/format/decode/decoder.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

/* Of `shared`. */
enum {
    SEED,
    KILLS,
    FIRST_FREE_SHARED
};

extern bool is_in_pass;

/* Runs a host for each of so many seeds, from FLR_FIRST_SEED or 1. */
void play_seeds(void (*play)(void), const char *settings, uint64_t seeds);

/* A random number, by the host's seed. */
uint64_t below(uint64_t limit);

/* Starts the recording. `check` is given the region's rows at each check_region. */
void start_drainers(void (*check)(struct flr_decoder *decoder));

/* A pass, and another in the other drainer's hands after each kill. With odds of one in
 * `handover_odds` it is the other's from the start. */
void drain_in_turn(uint64_t handover_odds);

void check_region(void);

/* In a pass, with odds of one in so many. */
void perhaps_die(uint64_t odds);

/* The one member of a row's `extra`, which the caller puts. NULL if it does not begin with `key`.
 */
json_object *parse_member(struct flr_text extra, const char *key);
uint64_t member(json_object *object, const char *key);

#endif
