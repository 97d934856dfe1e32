/* words_area.h: a process's last words: what it runs, why it aborted, the calls that failed, and
 * the end of what it wrote to stderr. Any thread or handler may write at any time, and none waits.
 * Most processes leave nothing here, so the area gets its memory from the start on, as it is
 * needed. Context: async-signal-safe; may change errno. Readers trust none of it. Pairs: words-lap
 * (claimed_bytes). */
#ifndef FLR_REGION_WORDS_AREA_H
#define FLR_REGION_WORDS_AREA_H

#include "recorder/os/script.h"
#include "recorder/region/region.h"

#define FLR_FAILED_CALLS 12
#define FLR_STDERR_BYTES 16384 /* a server's crash report may follow its reason with pages */
#define FLR_STDERR_MARKS 511

/* The regular file that stderr is. */
struct flr_stderr_file {
    uint64_t device;
    uint64_t inode;
    uint64_t first_offset; /* what lies before this was not written by the process */
};

/* Texts that are unknown are empty. */
struct flr_abort_reason {
    char message[768];   /* the C library's */
    char exception[256]; /* the mangled type of the C++ exception that was being handled */
    char what[768];
};

struct flr_failed_call {
    int32_t error;
    int32_t descriptor; /* or -1 */
    uint64_t bytes;     /* that it asked for; or 0 */
    char name[24];
    char subject[168]; /* a path or an address; or empty */
};

/* Equal failures share one of these. */
struct flr_failure {
    struct flr_failed_call call;
    uint64_t count;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t thread; /* of the last */
};

/* A value behind its checksum, so that one which is half written, or was hit, is only missing. */
#define FLR_CHECKED(type) flr_word checksum, words[sizeof(type) / FLR_WORD_BYTES]

struct flr_words_area {
    struct flr_stored_script {
        FLR_CHECKED(struct flr_script);
    } script;
    struct {
        FLR_CHECKED(struct flr_stderr_file);
    } file;
    struct flr_stored_failure {
        FLR_CHECKED(struct flr_failed_call);
        flr_word count, first_ns, last_ns, thread;
    } failures[FLR_FAILED_CALLS];
    struct {
        FLR_CHECKED(struct flr_abort_reason);
    } abort;

    /* A writer claims its bytes, copies them, and then leaves a mark at their end. The last mark
     * is that of a write which ends no line, so that single characters push no times out. */
    flr_word claimed_bytes;
    flr_word mark_count;
    struct flr_stored_mark {
        flr_word end_and_thread;
        flr_word time_ns;
    } marks[FLR_STDERR_MARKS + 1];
    flr_word text[FLR_STDERR_BYTES / FLR_WORD_BYTES];
};

/* Each `read` is false if there is none. NULL erases. The same file of stderr keeps its first
 * offset. */
void flr_post_script(const struct flr_region *region, const struct flr_script *script);
bool flr_read_script(const struct flr_region *region, struct flr_script *script);
void flr_post_stderr_file(const struct flr_region *region, const struct flr_stderr_file *or_null);
bool flr_read_stderr_file(const struct flr_region *region, struct flr_stderr_file *file);
void flr_post_abort_reason(const struct flr_region *region, const struct flr_abort_reason *or_null);
bool flr_read_abort_reason(const struct flr_region *region, struct flr_abort_reason *reason);

/* From now on, an abort's reason can be posted with no system call. */
void flr_reserve_abort_reason(const struct flr_region *region);

/* As flr_read_script, from the region's file, for a reader that does not map it. */
bool flr_read_script_at(int file, uint64_t area_offset, struct flr_script *script);

/* A new failure replaces the one that was last seen longest ago. But those that differ only in
 * their subject take few places, so that a search through many paths pushes no others out. */
void flr_post_failure(const struct flr_region *region, const struct flr_failed_call *call,
                      uint32_t thread, uint64_t time_ns);
bool flr_read_failure(const struct flr_region *region, size_t index, struct flr_failure *failure);

/* A child's failed end takes the place of a call, with no `error` and with its pid as the `thread`.
 * `status` is as waitpid gives it. The second gives 0 for a failure that is no child's. */
void flr_post_child_failure(const struct flr_region *region, uint32_t pid, int status,
                            uint64_t time_ns);
int flr_status_of_child(const struct flr_failure *failure);

/* Keeps the end of `text`. */
void flr_post_stderr(const struct flr_region *region, const char *text, size_t size,
                     uint32_t thread, uint64_t time_ns);

struct flr_stderr_copy {
    size_t size;
    bool starts_a_line;
    size_t mark_count;
    struct flr_stderr_mark {
        size_t end; /* of a write, in `text` */
        uint32_t thread;
        uint64_t time_ns;
    } marks[FLR_STDERR_MARKS + 1]; /* in no order; one has `size` as its end */
    char text[FLR_STDERR_BYTES];
    uint64_t ring[FLR_STDERR_BYTES / FLR_WORD_BYTES];
};

void flr_read_stderr(const struct flr_region *region, struct flr_stderr_copy *copy);

#endif
