/* printer.h: a diagnosis as text for people, with what matters most on the first screen. */
#ifndef FLR_ANALYZER_ANALYSES_POSTMORTEM_TEXT_PRINTER_H
#define FLR_ANALYZER_ANALYSES_POSTMORTEM_TEXT_PRINTER_H

#include "analyzer/analyses/postmortem/findings/diagnosis.h"

#define WIDEST_FUNCTION 60
#define WIDEST_PATH 120

struct printer {
    struct target *target;
    const struct diagnosis *diagnosis;
    struct results *results; /* which gets each section as a table of notes */
    const struct start *start;
    const char *path; /* for the commands that it suggests; or NULL */
    uint64_t top;     /* most groups of threads to show */
    uint64_t finding_count;
    struct table *section; /* being printed */
    struct buffer line;    /* likewise */
};

void print_verdict(struct printer *out); /* also adds it to the head; it goes before all tables */
void print_sections(struct printer *out);
void print_threads(struct printer *out);

/* headlines.c. Each prints a sentence without its full stop and returns the verdict, or returns
 * NULL if it does not apply. The last always applies. */
const char *deadlock_headline(struct printer *out);
const char *slow_headline(struct printer *out);
const char *whereabouts_headline(struct printer *out);
const char *cause_headline(struct printer *out);

/* Why the dump was made. Returns the verdict for that, or NULL if the dump does not say. */
const char *print_cause(struct printer *out);

/* Whether the headline is about the threads, and not about why the dump was made. */
bool leads_with_threads(const struct printer *out);

/* hang.c. The first prints sentences, without the last full stop; the sweep must have seen threads.
 */
void print_whereabouts(struct printer *out);
void print_unseen(struct printer *out); /* a line, if no cause was found */
void print_other_processes(struct printer *out);
void print_script_place(struct printer *out, const char *before, const struct episode *episode);
bool is_sweep_deadlock(const struct hang *hang);

/* usage.c */
void print_near_limit(struct printer *out, const struct near_limit *near);   /* a phrase */
void print_holding(struct printer *out, const struct memory_holder *holder); /* a phrase */
void print_holder(struct printer *out);
void print_limits(struct printer *out);
void print_growth(struct printer *out);

/* crash.c. The headline is like those above. */
const char *crash_headline(struct printer *out);
void print_crash_evidence(struct printer *out); /* whole sentences, or nothing */
void print_crash_site(struct printer *out);  /* " in f (f.c:3), on thread 7"; also fills the head */
void print_first_fault(struct printer *out); /* ", just after ...", if there was one */
void print_sender(struct printer *out);      /* ", sent by pid 7", if one is known */

/* backtrace.c */
struct backtrace {
    const struct crash *crash;
    const struct crash_finding *finding;
    size_t next; /* the frame to print */
};

/* Prints about that many more lines, and never stops before the blamed frame. True at the end. */
bool print_backtrace(struct printer *out, struct backtrace *trace, size_t lines);

/* last_words.c. The first two are headlines. The third adds to a crash's what came just before. */
const char *last_words_headline(struct printer *out);
const char *failing_call_headline(struct printer *out);
void print_late_words(struct printer *out);
void print_outlived_words(struct printer *out); /* sentences, each after ". "; or nothing */
void print_last_words(struct printer *out);

/* stacks.c: what the sweep saw. */
void print_native_state(struct printer *out, const struct thread_state *threads, size_t count);
void print_earlier_stalls(struct printer *out);
void print_chief_goroutines(struct printer *out); /* a whole sentence and a space; or nothing */
void print_goroutines(struct printer *out);

void print_past_stalls(struct printer *out); /* history.c */

/* The thread that crashed or ran over its limit, or NULL. */
const struct thread_state *failing_thread_of(const struct diagnosis *diagnosis);

void begin_section(struct printer *out, const struct table_layout *layout);
void print(struct printer *out, const char *format, ...) PRINTF_LIKE(2);
void print_line(struct printer *out, const char *format, ...) PRINTF_LIKE(2); /* and ends it */
void end_line(struct printer *out);

/* These print `before` and then the text, cut to a width. For NO_TEXT they only return false. */
bool print_text(struct printer *out, const char *before, struct flr_text text, size_t width);
bool print_quoted(struct printer *out, const char *before, struct flr_text text);

void print_signal(struct printer *out);                            /* of the start row */
void print_actor(struct printer *out, uint64_t actor);             /* thread 7 "main" */
void print_actor_briefly(struct printer *out, uint64_t actor);     /* "main", or thread 7 */
void print_lock(struct printer *out, struct lock_label lock);      /* "queue", or lock 0x5010 */
void print_lock_id(struct printer *out, uint64_t id);              /* @0x5010, or #7 */
void print_source(struct printer *out, const struct place *place); /* queue.c:12, or app+0x1234 */
void print_place(struct printer *out, const struct place *place);  /* " at queue.c:12", if known */
void print_frame(struct printer *out, const char *before, struct place frame); /* f (f.c:3) */

#endif
