/* workload.h: writes a made-up capture in which every analysis has work, and all of it finishes. */
#ifndef FLR_BENCH_ANALYZER_WORKLOAD_H
#define FLR_BENCH_ANALYZER_WORKLOAD_H

#include <stdint.h>

struct workload {
    uint64_t rows;
    uint64_t rounds; /* each has one request, frame, lock hold, block, sample and so on */
    uint64_t bytes;
    int error; /* an errno value, or 0 */
};

/* Writes JSONL until there are at least `bytes` of it. The numbers of threads, names, locks and
 * the like are in proportion to `variety`. */
struct workload write_workload(int descriptor, uint64_t bytes, uint64_t variety);

#endif
