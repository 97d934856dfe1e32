/* run.c: what `flightrec run` costs programs that know nothing of it, by the wall clock. */
#include "bench/shell.h"
#include "bench/targets/parts.h"

enum {
    ROUNDS = 15
};

/* `evidence` is a pattern that some row of the program's dumps must have. */
static void compare(struct figure figure, const char *options, const char *command,
                    const char *evidence, int processes)
{
    double plain_ms[ROUNDS];
    double ratios[ROUNDS];
    int rounds = rounds_of(ROUNDS);
    for (int round = 0; round < rounds; round++) {
        double ms[2];
        for (int turn = round; turn < round + 2; turn++) {
            ms[turn % 2] =
                (turn % 2 ? must("exec flightrec run %s -- %s > /dev/null", options, command)
                          : must("exec %s > /dev/null", command))
                    .wall_ms;
        }
        plain_ms[round] = ms[0];
        ratios[round] = ms[1] / ms[0];
    }
    must("mkdir dumps && flightrec run -o dumps/%%p.jsonl %s -- %s > /dev/null && "
         "test $(grep -l '%s' dumps/* | wc -l) -ge %d && "
         "for dump in dumps/*; do flightrec check $dump > /dev/null || exit; done; rm -r dumps",
         options, command, evidence, processes);
    add_figure(figure, ratios, (size_t)rounds);
    add_figure_of(figure.key, figure.label,
                  (struct figure){"plain_ms", "plain", "ms", NO_TARGET, 0}, plain_ms, rounds);
}

void measure_run(void)
{
    if (is_installed("sqlite3", "sqlite3", "apt-get install sqlite3")) {
        compare((struct figure){"run_sqlite", "run of sqlite3, 300,000 indexed inserts", "x plain",
                                AT_MOST, 1.05},
                "",
                "sqlite3 :memory: 'create table t(a primary key, b); with recursive n(i) as "
                "(select 1 union all select i + 1 from n where i < 300000) insert into t "
                "select hex(i), upper(i) from n'",
                "\"kind\":\"lock.obtain\"", 1);
    }
    compare(
        (struct figure){"run_script", "run of a script of 200 /bin/true", "x plain", AT_MOST, 1.7},
        "", "sh -c 'for i in $(seq 200); do /bin/true; done'", "\"name\":\"true\"", 200);
    if (is_installed("/usr/bin/python3", "Python", "apt-get install python3")) {
        compare((struct figure){"run_heap", "run --heap of Python, on malloc alone", "x plain",
                                AT_MOST, 1.1},
                "--heap",
                "env PYTHONMALLOC=malloc /usr/bin/python3 -c 'import json\n"
                "rows = [{\"id\": i, \"tags\": [str(i), str(-i)]} for i in range(1000)]\n"
                "for turn in range(600): json.loads(json.dumps(rows))'",
                "\"alloc\".*sampled heap", 1);
    }
}
