/* Prints the five zones of a capture that have the most self time.
 *   cc busiest_zones.c $(pkg-config --cflags --libs flightrec-analyzer) */
#include <flightrec_analyzer.h>

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: busiest_zones CAPTURE\n", stderr);
        return 2;
    }
    flr_analyzer *analyzer = flr_analyzer_open("zones");
    if (analyzer == NULL) {
        perror("flr_analyzer_open");
        return 1;
    }
    if (flr_analyzer_set(analyzer, "sort", "self") != 0 ||
        flr_analyzer_set(analyzer, "top", "5") != 0 ||
        flr_analyzer_feed_file(analyzer, argv[1]) != 0) {
        fprintf(stderr, "%s: %s\n", argv[1], flr_analyzer_error(analyzer));
        flr_analyzer_close(analyzer);
        return 1;
    }

    printf("grade: %s\n", flr_row_text(flr_analyzer_head(analyzer), "grade", NULL));
    for (size_t i = 0; i < flr_analyzer_row_count(analyzer, "zone"); i++) {
        const flr_row *zone = flr_analyzer_row(analyzer, "zone", i);
        double self_ns = 0;
        flr_row_f64(zone, "self_ns", &self_ns);
        printf("%10.3f ms  %s\n", self_ns / 1e6, flr_row_text(zone, "name", NULL));
    }
    flr_analyzer_close(analyzer);
    return 0;
}
