/* last_words.h: which of a process's last words bear on its end. The rest is only context. */
#ifndef FLR_ANALYZER_ANALYSES_POSTMORTEM_FINDINGS_LAST_WORDS_H
#define FLR_ANALYZER_ANALYSES_POSTMORTEM_FINDINGS_LAST_WORDS_H

#include "analyzer/analyses/postmortem/findings/fatal_message.h"
#include "analyzer/support/tables/results.h"

struct explanation {
    uint64_t end_ns; /* which ages count back from */
    bool has_failed; /* it crashed, or exited with a status other than 0 */
    struct fatal_message message;
    struct fatal_message
        of_thread; /* if it has not failed: the last that one of its threads gave */
    const struct stderr_line *complaint; /* without a message, a late line that tells of trouble */
    const struct failed_call *call;      /* a late one that fits; or NULL */
    const struct failed_call
        *retried; /* if it has not failed: one that was retried, or met a shortage; or NULL */
    const struct stderr_line *grievance; /* likewise: a recent line that tells of trouble */
    const struct failed_child *child;    /* one whose end may bear on this process; or NULL */
    ARRAY_OF(struct failed_call) calls;  /* all of them, the latest first */
};

/* Whether the last words belong on the first screen. */
static inline bool last_words_matter(const struct explanation *explanation)
{
    return explanation->has_failed || explanation->call != NULL || explanation->grievance != NULL ||
           explanation->retried != NULL;
}

void explain_end(const struct capture *capture, json_object *backtrace, struct arena *arena,
                 struct explanation *explanation);

/* For a live process with nothing else amiss: makes `retried` the `call`, if that goes on failing,
 * or if it met a shortage that the program complains of. */
void blame_retried_call(struct explanation *explanation);

/* For programs: `message` in the head, and a row for each failed call and each line. */
void add_last_word_rows(const struct capture *capture, const struct explanation *explanation,
                        struct results *results);

bool tells_of_trouble(const struct stderr_line *line);

/* Such as "EMFILE" and "Too many open files". */
const char *error_name(uint64_t error);
const char *error_words(uint64_t error);

#endif
