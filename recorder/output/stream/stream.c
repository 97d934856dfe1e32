#include "recorder/output/stream/stream.h"

#include "recorder/format/decode/flight_writer.h"
#include "recorder/format/decode/jsonl.h"
#include "recorder/os/descriptors.h"
#include "recorder/os/memory.h"
#include "recorder/os/say.h"
#include "recorder/os/tasks.h"
#include "recorder/os/threads.h"
#include "recorder/output/dump/destination.h"
#include "recorder/output/dump/names.h"
#include "recorder/output/stream/cursor.h"
#include "recorder/snapshot/module_notes.h"
#include "recorder/snapshot/name_rows.h"
#include "recorder/stacks/module_history.h"
#include "recorder/stacks/own_sweep.h"
#include "recorder/text/print.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A stop waits this long for the reader, and again while it makes progress, up to MAX_WAITS times.
 */
#define PATIENCE_NS (3 * FLR_NS_PER_S)
#define MAX_WAITS 5
#define CANCEL_PATIENCE_MS 1000

/* Whether the stream's thread has a table apart from the host's. */
enum descriptors {
    DESCRIPTORS_UNDECIDED,
    DESCRIPTORS_OWN,
    DESCRIPTORS_SHARED
};

struct flr_stream {
    pthread_t thread;
    const struct flr_recording *recording;
    const struct flr_region *region;
    int descriptor;
    struct flr_stream_cursor *cursor;
    struct flr_flight_writer *flight; /* NULL for JSONL */
    flr_doorbell doorbell;
    flr_doorbell ready; /* the thread rings it when it has begun, and when it is done */
    _Atomic enum descriptors descriptors;
    flr_word head;
    flr_word rows;
    flr_word unloads;
    _Atomic int untold_error; /* the thread has no stderr, since it would keep the host's open */
    _Atomic bool quit;
    _Atomic bool is_whole;
    _Atomic bool is_done;
    struct flr_output output;
    struct flr_module_history history;
    uint64_t last_row_ns;
    /* As frames: the start row, and later the closing ones. */
    uint8_t own_rows[FLR_SNAPSHOT_NOTES_BYTES];
    alignas(64) uint8_t flight_writer[];
};

static size_t stream_bytes(void)
{
    return sizeof(struct flr_stream) + flr_flight_writer_bytes();
}

static void write_row(struct flr_stream *stream, const struct flr_event *event)
{
    FLR_POKE(&stream->rows, event->seq);
    stream->last_row_ns = event->time_ns;
    if (stream->flight) {
        flr_flight_writer_event(stream->flight, event);
    } else {
        flr_jsonl_event(&stream->output, event);
    }
}

/* Writes the rows of what the decoder was fed, and returns its report. They are flushed, so the
 * file can be followed, and is current if the process dies. */
static const struct flr_report *write_rows(struct flr_stream *stream)
{
    const struct flr_report *report = NULL;
    for (struct flr_item item;
         (item = flr_decoder_next(stream->cursor->decoder)).type != FLR_ITEM_END;) {
        if (item.type == FLR_ITEM_EVENT) {
            write_row(stream, item.event);
        } else if (item.type == FLR_ITEM_REPORT) {
            report = item.report;
        }
    }
    if (stream->flight) {
        flr_flight_writer_flush(stream->flight);
    }
    flr_output_flush(&stream->output);
    return report;
}

static void write_start(struct flr_stream *stream)
{
    const struct flr_identity *identity = &stream->region->identity;
    struct flr_bytes frames = FLR_BYTES_OVER(stream->own_rows);
    flr_put_facts(&frames, &(struct flr_facts){.window_start_ns = identity->origin.ns,
                                               .buffer_bytes = identity->buffer_bytes});
    flr_put_start_row(&frames, stream->region, &(struct flr_dump_cause){.name = "stream"});
    flr_decoder_feed(stream->cursor->decoder, frames.data, frames.used, false);
    write_rows(stream);
}

static struct flr_snapshot open_own_rows(struct flr_stream *stream)
{
    return (struct flr_snapshot){.image = FLR_BYTES_OVER(stream->own_rows),
                                 .time_ns = flr_monotonic_ns(),
                                 .thread = stream->region->identity.thread};
}

/* In the watcher, a process that has ended or may not be read has only what its region holds. */
static void note_modules(struct flr_stream *stream, bool all, struct flr_snapshot *rows)
{
    const struct flr_recording *recording = stream->recording;
    uint32_t pid = recording->is_foreign ? recording->readable_pid : FLR_THIS_PROCESS;
    struct flr_module_history *history = &stream->history;
    if (pid != 0 || !recording->is_foreign) {
        flr_module_history_note_news(history, stream->region, pid, all, rows);
    } else if (all) {
        flr_note_modules(rows, flr_module_area_read(stream->region->module_area, history->earlier),
                         0, history->modules.scratch);
    }
}

/* The stalls, and the modules that they and the next batch refer to. Returns how long it is until
 * the stalls are due again. */
static uint64_t write_news(struct flr_stream *stream, struct flr_sweep_follower *follower,
                           bool quitting)
{
    struct flr_snapshot news = open_own_rows(stream);
    uint64_t wait_ns = quitting ? 0 : flr_follow_sweep(follower, stream->region, &news);
    news.time_ns = stream->last_row_ns; /* so that they are not later than that batch */
    note_modules(stream, false, &news);
    if (news.image.used != 0) {
        flr_decoder_feed(stream->cursor->decoder, news.image.data, news.image.used, false);
        write_rows(stream);
    }
    return wait_ns;
}

/* The closing rows, the stop row and the report. */
static void write_ending(struct flr_stream *stream)
{
    struct flr_snapshot closing = open_own_rows(stream);
    bool is_own = !stream->recording->is_foreign;
    flr_note_thread_names(&closing, stream->region, is_own ? flr_own_tasks() : NULL, 0);
    if (is_own) {
        flr_note_own_threads(&closing, stream->region);
    }
    note_modules(stream, true, &closing);
    flr_snapshot_note(&closing, (struct flr_text)FLR_TEXT("flightrec: the end of the stream"),
                      (struct flr_text)FLR_TEXT("\"closing\":true"));
    flr_snapshot_close(&closing, true);
    flr_decoder_feed(stream->cursor->decoder, closing.image.data, closing.image.used, false);
    const struct flr_report *report = write_rows(stream);
    if (stream->flight) {
        flr_flight_writer_report(stream->flight, report);
        flr_flight_writer_close(stream->flight);
    } else {
        flr_jsonl_report(&stream->output, report);
    }
    flr_output_flush(&stream->output);
}

static void say_why_not(const struct flr_settings *settings, const char *reason)
{
    if (settings->stream[0] != '\0') {
        flr_say("cannot write the stream to %s: %s", settings->stream, reason);
    } else {
        flr_say("cannot write the stream to descriptor %d: %s", settings->stream_descriptor,
                reason);
    }
}

static void tell_of_failure(const struct flr_settings *settings, int error)
{
    say_why_not(settings, flr_error_text(error));
}

static void tell_untold_error(struct flr_stream *stream)
{
    int error = atomic_exchange(&stream->untold_error, 0);
    if (error != 0) {
        tell_of_failure(&stream->recording->settings, error);
    }
}

/* SIGPIPE and SIGXFSZ are blocked on this thread, so a write only fails. */
static void *run(void *argument)
{
    struct flr_stream *stream = argument;
    int descriptor = stream->descriptor;
    atomic_store(&stream->descriptors,
                 flr_unshare_descriptors(descriptor) ? DESCRIPTORS_OWN : DESCRIPTORS_SHARED);
    flr_doorbell_ring(&stream->ready);
    write_start(stream);
    struct flr_sweep_follower follower = {0};
    while (stream->output.error == 0) {
        /* After the order to quit, the head is final. */
        bool quitting = atomic_load(&stream->quit);
        uint64_t head = atomic_load(&stream->head);
        uint64_t wait_ns = write_news(stream, &follower, quitting);
        if (flr_stream_cursor_advance(stream->cursor, head)) {
            write_rows(stream);
        } else if (!quitting) {
            flr_doorbell_wait(&stream->doorbell, wait_ns);
        } else {
            /* Otherwise the buffer is damaged, and the stream must not look whole. */
            if (stream->cursor->position == head && stream->is_whole) {
                write_ending(stream);
            }
            break;
        }
    }
    flr_sweep_follower_end(&follower);
    atomic_store(&stream->untold_error, stream->output.error);
    close(descriptor);
    atomic_store(&stream->is_done, true);
    flr_doorbell_ring(&stream->ready);
    return NULL;
}

int flr_stream_open(const struct flr_settings *settings)
{
    struct flr_destination destination = {.descriptor = -1};
    int error = 0;
    if (settings->stream[0] != '\0') {
        memcpy(destination.path, settings->stream, sizeof destination.path);
        error = -flr_destination_open_in_place(&destination);
    } else if (settings->stream_descriptor != 0) {
        destination.descriptor =
            fcntl(settings->stream_descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        error = destination.descriptor < 0 ? errno : 0;
    }
    if (error != 0) {
        tell_of_failure(settings, error);
    }
    return error == 0 ? destination.descriptor : -1;
}

void flr_stream_do_without(const struct flr_settings *settings)
{
    bool was_muted = flr_say_mute(false); /* a descendant's stream is lost too */
    say_why_not(settings, "this process has no watcher of its own user and namespaces. "
                          "Start it with `flightrec run` itself, and without --no-threads");
    flr_say_mute(was_muted);
}

static int start_thread(struct flr_stream *stream, const struct flr_settings *settings)
{
    flr_output_init(&stream->output, stream->descriptor);
    bool packed = flr_format_by_ending(settings->stream, (enum flr_format)settings->format) ==
                  FLR_FORMAT_FLIGHT;
    stream->flight = packed ? flr_flight_writer_open(stream->flight_writer, &stream->output) : NULL;
    int error = flr_start_own_thread(&stream->thread, FLR_ROLE_STREAM, run, stream);
    while (error == 0 && atomic_load(&stream->descriptors) == DESCRIPTORS_UNDECIDED) {
        flr_doorbell_wait(&stream->ready, FLR_FOREVER);
    }
    return error;
}

static void release_memory(struct flr_stream *stream)
{
    if (stream->cursor) {
        flr_stream_cursor_destroy(stream->cursor);
    }
    munmap(stream, stream_bytes());
}

struct flr_stream *flr_stream_start(const struct flr_recording *recording, int descriptor)
{
    if (descriptor < 0) {
        return NULL;
    }
    struct flr_stream *stream = flr_map_untouched(stream_bytes());
    if (stream) {
        flr_leave_out_of_forks(stream, stream_bytes());
        stream->recording = recording;
        stream->region = &recording->backing.region;
        stream->descriptor = descriptor;
        stream->cursor = flr_stream_cursor_create(stream->region);
    }
    int error = stream && stream->cursor ? start_thread(stream, &recording->settings) : ENOMEM;
    if (error != 0 || atomic_load(&stream->descriptors) == DESCRIPTORS_OWN) {
        close(descriptor);
    }
    if (error != 0) {
        tell_of_failure(&recording->settings, error);
    }
    if (error != 0 && stream) {
        release_memory(stream);
    }
    return error == 0 ? stream : NULL;
}

void flr_stream_offer(struct flr_stream *stream, uint64_t head)
{
    if (!stream) {
        return;
    }
    tell_untold_error(stream);
    if (atomic_exchange(&stream->head, head) != head) {
        flr_stream_cursor_note_pass(stream->cursor, head);
        flr_doorbell_ring(&stream->doorbell);
    }
    /* An unload that is seen before the next load leaves no doubt about whose events follow. */
    uint64_t unloads = stream->recording->is_foreign ? 0 : flr_own_loader_counts().unloads;
    if (atomic_exchange(&stream->unloads, unloads) != unloads) {
        flr_doorbell_ring(&stream->doorbell);
    }
}

static bool join_within(struct flr_stream *stream, uint64_t timeout_ns)
{
    uint64_t deadline_ns = flr_monotonic_ns() + timeout_ns;
    while (!atomic_load(&stream->is_done) && timeout_ns != 0) {
        flr_doorbell_wait(&stream->ready, timeout_ns);
        timeout_ns = flr_excess(deadline_ns, flr_monotonic_ns());
    }
    return atomic_load(&stream->is_done) && pthread_join(stream->thread, NULL) == 0;
}

/* A thread that is cancelled rings no bell. */
static bool cancel_and_join(struct flr_stream *stream)
{
    pthread_cancel(stream->thread);
    for (int waited_ms = 0; waited_ms < CANCEL_PATIENCE_MS; waited_ms++) {
        if (pthread_tryjoin_np(stream->thread, NULL) == 0) {
            return true;
        }
        flr_sleep(FLR_NS_PER_MS);
    }
    return false;
}

bool flr_stream_stop(struct flr_stream **place, bool is_whole)
{
    struct flr_stream *stream = *place;
    if (!stream) {
        return true;
    }
    atomic_store(&stream->is_whole, is_whole);
    atomic_store(&stream->quit, true);
    flr_doorbell_ring(&stream->doorbell);
    bool ended = false;
    uint64_t rows = UINT64_MAX;
    for (int waits = 0; waits < MAX_WAITS && !ended && rows != FLR_PEEK(&stream->rows); waits++) {
        rows = FLR_PEEK(&stream->rows);
        ended = join_within(stream, PATIENCE_NS);
    }
    if (!ended) {
        tell_of_failure(&stream->recording->settings, ETIME);
        ended = cancel_and_join(stream);
        if (ended && stream->descriptors == DESCRIPTORS_SHARED) {
            close(stream->descriptor);
        }
    }
    if (ended) {
        tell_untold_error(stream);
        release_memory(stream);
        *place = NULL;
    }
    return ended;
}
