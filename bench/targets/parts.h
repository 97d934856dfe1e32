/* parts.h: the parts of the benchmark that hold flightrec to its targets. */
#ifndef FLR_BENCH_PARTS_H
#define FLR_BENCH_PARTS_H

#include "bench/figures.h"

/* How many rounds to play, of `usual`. A quick run only shows that the benchmark works. */
int rounds_of(int usual);

void measure_mixes(void);
void measure_zones(void);
void measure_run(void);
void measure_servers(void);
void measure_threads(void);
void measure_latency(void);
void measure_sqlite(void);
void measure_start_and_dumps(void);
void measure_unwinding(void);
void measure_analysis(void);
void measure_scaling(void);
void measure_sizes(void);
void measure_options(void);

#endif
