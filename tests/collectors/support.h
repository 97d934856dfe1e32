/* support.h: what the tests of the collectors share. */
#ifndef FLR_TESTS_COLLECTORS_SUPPORT_H
#define FLR_TESTS_COLLECTORS_SUPPORT_H

#include "recorder/collectors/collectors.h"
#include "runtime/base/shortfall.h"
#include "tests/collectors/burn.h"
#include "tests/support/dump.h"

#define AT_EXIT " EXIT_DUMP=exit.jsonl"
#define CANNOT_TEST 77 /* a host's exit status */

/* Runs a host that dumps at exit, and loads that. Skips the test if the host cannot do its part. */
void run_and_load(void (*program)(void), const char *settings);

/* These are for a host. */

/* Replaces a file of the mock machine in one step. */
void put_file(const char *path, const char *text);

/* Has the collectors read the mock machine, in `machine/`. */
void use_mock_machine(void);

/* Returns once the collectors have made this many rounds, and all is in the flight buffer. */
void wait_for_rounds(int count);

void restart_collectors(void);

/* Has seccomp fail a system call with EPERM, on all threads. */
void forbid_call(int number);

/* The errno value for which the recording does without a facility, or 0. */
int shortfall_of(enum flr_facility facility);

/* The sweep's timer does not count. False too where the kernel does not list timers. */
bool lacks_a_timer(uint32_t thread);

/* Where timers stand in for perf events, a thread gets one only once the collectors have caught it
 * running. This burns until then. */
void burn_until_sampled(void);

/* Burns on a thread from before the start, on the main one, and on one started later. */
void burn_on_three_threads(void);

/* These are for the dump last loaded. */

bool is_collected(const struct row *row);

/* Why the dump lists a facility as unavailable, or NULL if it does not. */
const char *unavailable(const char *what);

/* Fails if there is none. NULL matches any name. */
const struct row *last_row(const char *kind, const char *name);

/* The sum of the weights of a thread's stack samples. */
uint64_t weight_of(uint64_t thread);

/* What burn_on_three_threads must leave: each thread's samples, in its own time, with its caller.
 */
void check_three_burns(void);

#endif
