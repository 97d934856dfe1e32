/* measure.h: what the benchmarks share: timing, medians, and proof that events were recorded. */
#ifndef FLR_BENCH_MEASURE_H
#define FLR_BENCH_MEASURE_H

#include <stddef.h>
#include <stdint.h>

struct spread {
    double median;
    double low; /* the quartiles */
    double high;
};

/* Sorts the values. */
struct spread spread_of(double *values, size_t count);

/* Runs `loop` for `count` turns, and returns the nanoseconds per turn. */
double time_per_turn(void (*loop)(uint64_t), uint64_t count);

struct recorded {
    uint64_t events;  /* that the recorder saw, by its threads' ledgers */
    uint64_t dropped; /* overrun or refused, inside the window or before it */
};

/* Dumps the current recording and reads its ledger back. Exits if that fails. */
struct recorded read_back(void);

#endif
