/* flightrec.h: an always-on flight recorder. C11, usable from C++.
 *
 * Every call is harmless before flr_start and after flr_stop, and keeps errno. The calls that
 * record never lock, allocate or wait, and may be made from a signal handler. They copy their
 * text, up to 4000 bytes of it; longer text is cut at a character and flagged.
 *
 * With FLR_DISABLE defined, all of this compiles to nothing and needs no library. As with assert,
 * arguments are then not evaluated. Names that end in an underscore are not for direct use. */
#ifndef FLIGHTREC_H
#define FLIGHTREC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum flr_format {
    FLR_FORMAT_AUTO = 0, /* JSONL, unless it would pass 128 MB */
    FLR_FORMAT_JSONL = 1,
    FLR_FORMAT_FLIGHT = 2
};

enum flr_clock {
    FLR_CLOCK_AUTO = 0, /* the processor's counter, if the kernel itself keeps time with it */
    FLR_CLOCK_MONOTONIC = 1
};

#define FLR_SIGNAL_NONE (-1)

/* Zero means the default in every member. The variable FLIGHTREC_<NAME> overrides each. */
typedef struct flr_options {
    uint32_t size;               /* sizeof(flr_options) in the caller's build */
    uint32_t format;             /* FORMAT: an enum flr_format */
    uint64_t window_ns;          /* WINDOW: how much a dump holds; 30 s */
    uint64_t buffer_bytes;       /* BUFFER: the flight buffer; 16 MiB, and at least 256 KiB */
    uint64_t track_memory_bytes; /* TRACK_MEMORY: cap on all threads' tracks; 48 MiB */
    const char *dump_dir;        /* DUMP_DIR: the working folder at start */
    const char *exit_dump;       /* EXIT_DUMP: a path to dump to at stop or exit; %p is the pid */
    const char *region_dir;      /* REGION_DIR: /dev/shm; "none" for private memory */
    int32_t signal;       /* SIGNAL: asks for a dump; SIGUSR2, unless the program handles it */
    uint32_t clock;       /* CLOCK: an enum flr_clock */
    uint64_t after_ns;    /* AFTER: recording time between a trigger and its dump; 100 ms */
    uint64_t cooldown_ns; /* COOLDOWN: least time between two triggered dumps; 60 s */
} flr_options;

/* clang-format off */
#ifdef __cplusplus
#define FLR_OPTIONS_INIT ([] { flr_options flr_o_{}; flr_o_.size = sizeof flr_o_; return flr_o_; }())
#else
#define FLR_OPTIONS_INIT {.size = sizeof(flr_options)}
#endif
/* clang-format on */

/* An open zone. It is 0 when nothing is being recorded, and may be ended on any thread. */
typedef uint64_t flr_zone;

/* A place in the source. Its text is copied on first use, so it may then be unloaded. */
typedef struct flr_site {
    const char *name;
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color;  /* 0xRRGGBB; 0 for none */
    uint64_t state_; /* the library's; starts as 0 */
} flr_site;

/* A zone that ends with the enclosing scope. `name` is a constant: a literal or __func__. */
#define FLR_ZONE(name) FLR_ZONE_AS(FLR_JOIN_(flr_zone_, __COUNTER__), name)

#define FLR_JOIN_(left, right) FLR_PASTE_(left, right)
#define FLR_PASTE_(left, right) left##right

#ifndef FLR_DISABLE

#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__)
#define FLR_API __attribute__((visibility("default"), noplt))
#else
#define FLR_API __attribute__((visibility("default")))
#endif

/* Starts recording. NULL takes the defaults. Returns 0, or -errno with a reason on stderr. */
FLR_API int flr_start(const flr_options *options);

/* Stops recording, and writes the exit dump if one is set. Also runs at exit. */
FLR_API void flr_stop(void);

/* Writes the window to `path`, or with NULL to the next name in the dump folder. Other threads go
 * on recording. Returns 0 once written, -ESRCH when not recording, or another -errno. */
FLR_API int flr_dump(const char *path);

/* Asks for a dump, which another thread writes, and returns. Async-signal-safe. */
FLR_API void flr_trigger(const char *reason);

/* As FLR_ZONE, with the handle in a new variable, for flr_zone_text and its like. */
#define FLR_ZONE_AS(variable, name)                                                   \
    __attribute__((cleanup(flr_zone_leave_scope_), unused)) const flr_zone variable = \
        FLR_ZONE_BEGIN(name)

/* Begins a zone that lasts until flr_zone_end. Zones need not end in order. */
#define FLR_ZONE_BEGIN(name) (FLR_WITH_SITE_(flr_zone_begin_if_recording_, name))

#define FLR_WITH_SITE_(call, name)                                              \
    __extension__({                                                             \
        static flr_site flr_site_ = {name, __func__, __FILE__, __LINE__, 0, 0}; \
        call(&flr_site_);                                                       \
    })

FLR_API flr_zone flr_zone_begin_at(flr_site *site);

/* Begins a zone whose name is made at run time. The name travels in the event. */
FLR_API flr_zone flr_zone_begin_named(const char *name);

FLR_API void flr_zone_end(flr_zone zone);
FLR_API void flr_zone_text(flr_zone zone, const char *text);
FLR_API void flr_zone_value(flr_zone zone, uint64_t value);
FLR_API void flr_zone_color(flr_zone zone, uint32_t rgb);
FLR_API void flr_zone_rename(flr_zone zone, const char *name);

/* The site with this content, for flr_zone_begin_at: a run-time name that recurs then costs what a
 * constant one does. `function` and `file` may be NULL. The site lasts as long as the process.
 * Past 65,536 sites, the result is one shared site named "(too many sites)".
 * This call may allocate and lock, so it is not for signal handlers. */
FLR_API flr_site *flr_site_intern(const char *name, const char *function, const char *file,
                                  uint32_t line);

FLR_API void flr_message(const char *text);

/* Names the calling thread, with up to 200 bytes. */
FLR_API void flr_thread_name(const char *name);

/* Only the tests for "is it on" are inline: the layout of a track is no part of the ABI. */
extern __attribute__((visibility("default"))) uint32_t flr_generation_;

static inline flr_zone flr_zone_begin_if_recording_(flr_site *site)
{
    return __atomic_load_n(&flr_generation_, __ATOMIC_RELAXED) ? flr_zone_begin_at(site) : 0;
}

static inline void flr_zone_end_if_open_(flr_zone zone)
{
    if (zone) {
        flr_zone_end(zone);
    }
}

static inline void flr_zone_leave_scope_(const flr_zone *zone)
{
    flr_zone_end_if_open_(*zone);
}

#define flr_zone_end(zone) flr_zone_end_if_open_(zone)

#else /* FLR_DISABLE */

/* Uses an argument, so that nothing is reported as unused, without evaluating it. */
#define FLR_SKIP_(argument) (0 ? (void)(argument) : (void)0)

/* A result that may be ignored without a warning. */
#define FLR_NOTHING_(type, skipped) \
    (__extension__({                \
        skipped;                    \
        (type)0;                    \
    }))

#define flr_start(options) FLR_NOTHING_(int, FLR_SKIP_(options))
#define flr_stop() ((void)0)
#define flr_dump(path) FLR_NOTHING_(int, FLR_SKIP_(path))
#define flr_trigger(reason) FLR_SKIP_(reason)
#define FLR_ZONE_AS(variable, name) __attribute__((unused)) const flr_zone variable = 0
#define FLR_ZONE_BEGIN(name) FLR_NOTHING_(flr_zone, FLR_SKIP_(name))
#define flr_zone_begin_at(site) FLR_NOTHING_(flr_zone, FLR_SKIP_(site))
#define flr_zone_begin_named(name) FLR_NOTHING_(flr_zone, FLR_SKIP_(name))
#define flr_zone_end(zone) FLR_SKIP_(zone)
#define flr_zone_text(zone, text) (FLR_SKIP_(zone), FLR_SKIP_(text))
#define flr_zone_value(zone, value) (FLR_SKIP_(zone), FLR_SKIP_(value))
#define flr_zone_color(zone, rgb) (FLR_SKIP_(zone), FLR_SKIP_(rgb))
#define flr_zone_rename(zone, name) (FLR_SKIP_(zone), FLR_SKIP_(name))
#define flr_site_intern(name, function, file, line) \
    FLR_NOTHING_(flr_site *,                        \
                 (FLR_SKIP_(name), FLR_SKIP_(function), FLR_SKIP_(file), FLR_SKIP_(line)))
#define flr_message(text) FLR_SKIP_(text)
#define flr_thread_name(name) FLR_SKIP_(name)

#endif /* FLR_DISABLE */

#ifdef __cplusplus
}
#endif

#endif
