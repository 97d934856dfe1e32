/* flightrec.h: an always-on flight recorder. C11, usable from C++.
 *
 * Every call is harmless before flr_start and after flr_stop, and keeps errno. The calls that
 * record never lock, allocate or wait, and may be made from a signal handler. They copy their
 * text, up to 4000 bytes of it; longer text is cut at a character and flagged.
 *
 * In C++, a parameter or a %s that takes text also takes a std::string_view or a std::string. That
 * is copied through 4 KiB of the stack, and ends at any null character in it.
 *
 * With FLR_DISABLE defined, all of this compiles to nothing and needs no library. As with assert,
 * arguments are then not evaluated.
 *
 * With FLR_OPTIONAL defined, a copy of this file is all that a library needs. Its calls reach
 * flightrec if the host links or preloads it, and otherwise act as they do when not recording.
 *
 * Names that end in an underscore are not for direct use. */
#ifndef FLIGHTREC_H
#define FLIGHTREC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef FLR_OPTIONAL
#include <errno.h>
#endif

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

enum flr_sweep_mode {
    FLR_SWEEP_ON = 0, /* each dump says where every thread was, and what it waited for */
    FLR_SWEEP_OFF = 1
};

#define FLR_SIGNAL_NONE (-1)

/* Zero means the default in every member. The variable FLIGHTREC_<NAME> overrides each. */
typedef struct flr_options {
    uint32_t size;               /* sizeof(flr_options) in the caller's build */
    uint32_t format;             /* FORMAT: an enum flr_format */
    uint64_t window_ns;          /* WINDOW: how much a dump holds; 30 s */
    uint64_t buffer_bytes;       /* BUFFER: the flight buffer; 16 MiB, and at least 256 KiB */
    uint64_t track_memory_bytes; /* TRACK_MEMORY: cap on all threads' tracks; 68 MiB */
    const char *dump_dir;        /* DUMP_DIR: the working folder at start */
    const char *exit_dump;       /* EXIT_DUMP: a path to dump to at stop or exit; %p is the pid */
    const char *region_dir;      /* REGION_DIR: /dev/shm; "none" for private memory */
    int32_t signal;       /* SIGNAL: asks for a dump; SIGUSR2, unless the program handles it */
    uint32_t clock;       /* CLOCK: an enum flr_clock */
    uint64_t after_ns;    /* AFTER: recording time after a trigger or a slow zone; 100 ms */
    uint64_t cooldown_ns; /* COOLDOWN: least time between two such dumps; 60 s */
    const char *name;     /* NAME: of the recording; the program's name */
    const char *detail;   /* DETAIL: any text about it, such as a version */
    const char *enable;   /* ENABLE: which zones record, as for flr_enable */
    const char *stream;   /* STREAM: a path to write the whole run to as it goes; %p is the pid */
    int32_t stream_descriptor; /* in place of a path; it is duplicated, and stays the caller's */
    uint32_t keep_dumps;       /* KEEP: most automatic dumps of this program to keep; 20 */
    uint64_t keep_bytes; /* and most bytes of them; 1 GiB. The largest number means no limit */
    const char *tags;    /* TAGS: "key=value,...", copied into each dump */
    const char *cpus;    /* CPUS: where the recorder's own threads run, as in "0,2-3" */
    const char *slow;    /* SLOW: dump when one runs over, as in "db.*=50ms,frame:render=25ms" */
    const char *collect; /* COLLECT: what to gather from the machine, as in "system,samples" */
    uint64_t sweep;      /* SWEEP: an enum flr_sweep_mode */
} flr_options;

/* clang-format off */
#ifdef __cplusplus
#define FLR_OPTIONS_INIT ([] { flr_options flr_o_{}; flr_o_.size = sizeof flr_o_; return flr_o_; }())
#else
#define FLR_OPTIONS_INIT {.size = sizeof(flr_options)}
#endif
/* clang-format on */

/* An open zone. It is 0 when not recording or switched off, and may be ended on any thread. */
typedef uint64_t flr_zone;

/* A place in the source. Its text is copied on first use, so it may then be unloaded. */
typedef struct flr_site {
    const char *name;
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color;  /* 0xRRGGBB; 0 for none */
    uint64_t state_; /* these two are the library's, and start as 0 */
    uint64_t notes_;
} flr_site;

/* These three last for the life of the process. One made while not recording has no name. */
typedef uint64_t flr_lock;
typedef uint64_t flr_fiber;
typedef uint64_t flr_gpu_context;

/* Zero means the default in every member of the structs below. Unlike flr_options, they keep their
 * size for good, and get new members only in place of `reserved_`. */

typedef struct flr_plot_style {
    /* "number", "nanoseconds", "bytes", "count", "percent", "hertz", "watts" or any */
    const char *unit;
    uint32_t color; /* 0xRRGGBB */
    bool step;      /* a value holds until the next, with no slope between */
    bool fill;
} flr_plot_style;

enum flr_sample_kind {
    FLR_SAMPLE_MANUAL = 0,
    FLR_SAMPLE_WALL = 1,
    FLR_SAMPLE_CPU = 2,
    FLR_SAMPLE_CONTEXT_SWITCH = 3,
    FLR_SAMPLE_HARDWARE = 4
};

enum flr_hardware_event {
    FLR_HARDWARE_CPU_CYCLE = 0,
    FLR_HARDWARE_INSTRUCTION_RETIRED = 1,
    FLR_HARDWARE_CACHE_REFERENCE = 2,
    FLR_HARDWARE_CACHE_MISS = 3,
    FLR_HARDWARE_BRANCH_RETIRED = 4,
    FLR_HARDWARE_BRANCH_MISS = 5
};

typedef struct flr_stack_frame {
    uint64_t address;
    const char *name;
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t column;
} flr_stack_frame;

enum flr_gpu_type {
    FLR_GPU_UNKNOWN = 0,
    FLR_GPU_OPENGL = 1,
    FLR_GPU_VULKAN = 2,
    FLR_GPU_DIRECT3D11 = 3,
    FLR_GPU_DIRECT3D12 = 4,
    FLR_GPU_METAL = 5,
    FLR_GPU_CUSTOM = 6
};

typedef struct flr_gpu_info {
    const char *name;
    int64_t gpu_time; /* the GPU's clock now, in its ticks */
    double period_ns; /* of one tick; 1 */
    uint32_t type;    /* an enum flr_gpu_type */
    bool calibrated;  /* flr_gpu_calibration will be called */
    bool serial;      /* its zones are submitted in one order, whatever the thread */
} flr_gpu_info;

/* The recorder's own health. Counts run from the start of the recording, and never go down. */
typedef struct flr_statistics {
    uint64_t events;  /* all that were recorded, the lost ones too */
    uint64_t evicted; /* lost when the flight buffer wrapped, as is normal */
    uint64_t overrun; /* lost in a thread's ring, before the drainer got to them */
    uint64_t refused; /* recorded with no ring, or in the middle of another event */
    uint64_t held_ns; /* how far back from now nothing is evicted; at most the window */
    uint64_t window_ns;
    uint64_t buffer_bytes; /* less than was asked for, if memory ran out */
    uint64_t buffer_used_bytes;
    uint64_t ring_bytes; /* of all tracks together */
    uint64_t dumps_written;
    uint64_t dumps_failed;
    uint64_t tracks;        /* in use; there may be more than there was room for rows */
    uint64_t survives_kill; /* 1 if the region is in a file, and 0 if in private memory */
    uint64_t reserved_[19];
} flr_statistics;

/* One thread's track. A thread that has ended keeps its row until the drainer has noticed. */
typedef struct flr_track_statistics {
    uint64_t thread;
    uint64_t events;
    uint64_t overrun;
    uint64_t refused;
    uint64_t ring_bytes;
    uint64_t backlog_bytes; /* not drained yet */
    uint64_t prepared;      /* 1 after flr_thread_prepare */
    uint64_t reserved_[9];
    char name[256]; /* from flr_thread_name, or empty */
} flr_track_statistics;

/* In place of a query, has the library number it. */
#define FLR_AUTO_QUERY 0

/* In place of a CPU, C-state, priority or boost. */
#define FLR_UNKNOWN INT32_MIN

/* A zone that ends with the enclosing scope. Here and in every other macro, `name` is a constant,
 * such as a literal or __func__. Text that is made at run time does not compile. */
#define FLR_ZONE(name) FLR_ZONE_AS(FLR_JOIN_(flr_zone_, __COUNTER__), name)

#define FLR_JOIN_(left, right) FLR_PASTE_(left, right)
#define FLR_PASTE_(left, right) left##right

/* Never defined or called: it has the compiler check a format. */
int flr_check_log_(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* After a plain `0 &&`, gcc 14 checks no format in C. */
#define FLR_NEVER_ ((void)0, 0)

#ifndef FLR_DISABLE

#ifdef FLR_OPTIONAL
#define FLR_SYMBOL_ __attribute__((visibility("default"), weak))
#else
#define FLR_SYMBOL_ __attribute__((visibility("default")))
#endif

#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__)
#define FLR_API FLR_SYMBOL_ __attribute__((noplt))
#else
#define FLR_API FLR_SYMBOL_
#endif

/* Starts recording. NULL takes the defaults. Returns 0, or -errno with a reason on stderr. */
FLR_API int flr_start(const flr_options *options);

/* Stops recording, and writes the exit dump if one is set. Also runs at exit. */
FLR_API void flr_stop(void);

/* Writes the window to `path`, or with NULL to the next name in the dump folder. Other threads go
 * on recording. Returns 0 once written, -ESRCH when not recording, or another -errno. */
FLR_API int flr_dump(const char *path);

/* The same to a descriptor, which stays open. FLR_FORMAT_AUTO leaves the format to the options. */
FLR_API int flr_dump_to(int descriptor, enum flr_format format);

FLR_API bool flr_is_recording(void);

/* Fills in `statistics`, and up to `capacity` rows of `tracks`, which may be NULL. It pauses
 * nobody. Returns 0, or -ESRCH with `statistics` zeroed when not recording. */
FLR_API int flr_stats(flr_statistics *statistics, flr_track_statistics *tracks, size_t capacity);

/* For a thread that cannot afford a pause: gives it the largest ring that TRACK_MEMORY and a
 * cgroup's limit have room for, prefaulted. From then on, until recording stops, none of its events
 * makes a system call. Returns 0, -ESRCH when not recording, -ENOMEM if there is no ring, or
 * -ENOTSUP in a forked child that has not called flr_start. */
FLR_API int flr_thread_prepare(void);

/* Switches zones on and off by name, as in "*,-net.*": patterns with * and ?, of which the last to
 * match decides. It holds for later recordings too, unless their options say otherwise. Returns 0,
 * or -EINVAL with a reason on stderr. This call locks, so it is not for signal handlers. */
FLR_API int flr_enable(const char *patterns);

/* Asks for a dump, which another thread writes, and returns. Async-signal-safe. */
FLR_API void flr_trigger(const char *reason);

/* As FLR_ZONE, with the handle in a new variable, for flr_zone_text and its like. */
#define FLR_ZONE_AS(variable, name)                                                   \
    __attribute__((cleanup(flr_zone_leave_scope_), unused)) const flr_zone variable = \
        FLR_ZONE_BEGIN(name)

/* Begins a zone that lasts until flr_zone_end. Zones need not end in order. */
#define FLR_ZONE_BEGIN(name) flr_zone_begin_if_on_(FLR_SITE_(name))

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

/* A message in the manner of printf, with a literal format and up to 20 arguments. They are stored,
 * with %s copied, and are formatted only when dumped. Numbered ones, as in %1$d, are not
 * supported. */
#define FLR_LOG(...)                                    \
    ((void)(FLR_NEVER_ && FLR_CHECK_LOG_(__VA_ARGS__)), \
     FLR_LOG_WORDS_(FLR_SITE_(FLR_FIRST_(__VA_ARGS__, 0)), __VA_ARGS__))
FLR_API void flr_log_(flr_site *site, const uint64_t *arguments, size_t count);

/* Tags what the calling thread or fiber does next as part of one request, until its next call; 0
 * ends that. The same id on other threads, or in other processes, is the same request. */
FLR_API void flr_flow(uint64_t id);

/* A fact about the program, which stays in every later dump. */
FLR_API void flr_app_info(const char *text);

/* Ends one frame and begins the next, in the set of this name or with NULL the default set. */
FLR_API void flr_frame_mark(const char *name);

/* A value that is not finite is not recorded. A plot's first style is the one that counts. */
FLR_API void flr_plot(const char *name, double value);
FLR_API void flr_plot_int(const char *name, int64_t value);
FLR_API void flr_plot_configure(const char *name, const flr_plot_style *style);

/* Note an allocation after making it, and a free before making it. A reallocation is both. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define FLR_ADDRESS_ONLY_(index) __attribute__((access(none, index)))
#else
#define FLR_ADDRESS_ONLY_(index)
#endif
FLR_API void flr_note_alloc(const void *pointer, size_t size) FLR_ADDRESS_ONLY_(1);
FLR_API void flr_note_free(const void *pointer) FLR_ADDRESS_ONLY_(1);
FLR_API void flr_note_sized_free(const void *pointer, size_t size) FLR_ADDRESS_ONLY_(1);
FLR_API void flr_note_pool_alloc(const char *pool, const void *pointer, size_t size)
    FLR_ADDRESS_ONLY_(2);
/* `size` is 0 if it is not known. */
FLR_API void flr_note_pool_free(const char *pool, const void *pointer, size_t size)
    FLR_ADDRESS_ONLY_(2);

/* Locks. Call `waiting` before taking one, `obtained` after, and `released` before letting go. The
 * inner acquisitions of a recursive lock are left out. See also flightrec_pthread.h. */
#define FLR_LOCK_ANNOUNCE(name) flr_lock_announce_(FLR_SITE_(name), 0, false)
#define FLR_SHARED_LOCK_ANNOUNCE(name) flr_lock_announce_(FLR_SITE_(name), 0, true)
FLR_API flr_lock flr_lock_announce_(flr_site *site, flr_lock lock, bool shared);
FLR_API void flr_lock_name(flr_lock lock, const char *name);
FLR_API void flr_lock_terminate(flr_lock lock);

/* Records that this place in the source uses the lock. */
#define FLR_LOCK_MARK(lock) flr_lock_mark_(FLR_SITE_(""), lock)
FLR_API void flr_lock_mark_(flr_site *site, flr_lock lock);

FLR_API void flr_lock_waiting(flr_lock lock);
FLR_API void flr_lock_obtained(flr_lock lock);
FLR_API void flr_lock_tried(flr_lock lock, bool obtained);
FLR_API void flr_lock_released(flr_lock lock);
FLR_API void flr_lock_shared_waiting(flr_lock lock);
FLR_API void flr_lock_shared_obtained(flr_lock lock);
FLR_API void flr_lock_shared_tried(flr_lock lock, bool obtained);
FLR_API void flr_lock_shared_released(flr_lock lock);

/* In place of `waiting`, for a wait that gives up at a deadline. Call `tried` after it. */
FLR_API void flr_lock_timed_waiting(flr_lock lock);
FLR_API void flr_lock_shared_timed_waiting(flr_lock lock);

/* Fibers. Between enter and leave, what the thread records is the fiber's. Entering another leaves
 * the first. Fibers with the same `group_hint` belong together. */
FLR_API flr_fiber flr_fiber_create(const char *name, int64_t group_hint);
FLR_API void flr_fiber_enter(flr_fiber fiber);
FLR_API void flr_fiber_leave(flr_fiber fiber);
/* Its name need no longer be kept. */
FLR_API void flr_fiber_destroy(flr_fiber fiber);

/* `stack` has the innermost frame first, and may be NULL. Up to 256 frames are kept. */
FLR_API void flr_sample(enum flr_sample_kind kind, const char *name, uint64_t weight,
                        const flr_stack_frame *stack, size_t depth);
FLR_API void flr_hardware_sample(enum flr_hardware_event event, uint64_t address);

/* GPU work. A zone's begin and end each have a query, whose time is given later with flr_gpu_time.
 * They return the query, which is new if FLR_AUTO_QUERY was given. Zones nest within a thread. */
FLR_API flr_gpu_context flr_gpu_context_create(const flr_gpu_info *info);
FLR_API void flr_gpu_context_name(flr_gpu_context context, const char *name);
#define FLR_GPU_ZONE_BEGIN(context, name, query) \
    flr_gpu_zone_begin_at(context, FLR_SITE_(name), query)
FLR_API uint32_t flr_gpu_zone_begin_at(flr_gpu_context context, flr_site *site, uint32_t query);
FLR_API uint32_t flr_gpu_zone_begin_named(flr_gpu_context context, const char *name,
                                          uint32_t query);
FLR_API uint32_t flr_gpu_zone_end(flr_gpu_context context, uint32_t query);
/* An end, and both times, for when they are known already. */
FLR_API uint32_t flr_gpu_zone_end_timed(flr_gpu_context context, uint32_t query,
                                        uint32_t begin_query, int64_t begin_time, int64_t end_time);
FLR_API void flr_gpu_time(flr_gpu_context context, uint32_t query, int64_t gpu_time);
/* `cpu_delta_ns` has passed on the CPU since the last calibration, or since the context was
 * made. */
FLR_API void flr_gpu_calibration(flr_gpu_context context, int64_t gpu_time, int64_t cpu_delta_ns);
FLR_API void flr_gpu_time_sync(flr_gpu_context context, int64_t gpu_time);
/* `begin_query` names a zone, or is 0. */
FLR_API void flr_gpu_annotation(flr_gpu_context context, uint32_t begin_query, int64_t annotation,
                                double value);
FLR_API void flr_gpu_annotation_name(flr_gpu_context context, int64_t annotation, const char *name);

/* What a collector has learnt about the system. Text may be NULL, and a thread 0, if not known. */
FLR_API void flr_context_switch(int32_t cpu, uint64_t previous_thread, uint64_t next_thread,
                                int32_t previous_priority, int32_t next_priority,
                                int32_t previous_cstate, const char *reason,
                                const char *previous_state);
FLR_API void flr_thread_wakeup(int32_t cpu, uint64_t thread, int32_t priority_boost,
                               const char *reason);
FLR_API void flr_thread_context(uint64_t thread, const char *name);
FLR_API void flr_thread_pid(uint64_t thread, uint64_t pid);
FLR_API void flr_cpu_topology(uint32_t cpu, uint32_t package, uint32_t die, uint32_t core);
/* How busy the processors are. */
FLR_API void flr_system_time(double load);
/* Energy used by a domain since it was last reported. */
FLR_API void flr_system_power(const char *domain, uint64_t microjoules);

/* 0 when not recording. A zone's site notes the generation that it is switched off in. */
extern FLR_SYMBOL_ uint64_t flr_generation_;

#endif /* FLR_DISABLE */

/* The interface ends here. The rest is its workings. */

/* clang-format off */
/* FLR_EACH_ applies a macro to each argument that follows a format. */
#define FLR_FIRST_(first, ...) "" first
#define FLR_EACH_(each, ...) FLR_PICK_(__VA_ARGS__, FLR_LOG_takes_at_most_20_arguments_, \
    FLR_EACH_20_, FLR_EACH_19_, FLR_EACH_18_, FLR_EACH_17_, FLR_EACH_16_, FLR_EACH_15_, \
    FLR_EACH_14_, FLR_EACH_13_, FLR_EACH_12_, FLR_EACH_11_, FLR_EACH_10_, FLR_EACH_9_, \
    FLR_EACH_8_, FLR_EACH_7_, FLR_EACH_6_, FLR_EACH_5_, FLR_EACH_4_, FLR_EACH_3_, \
    FLR_EACH_2_, FLR_EACH_1_, FLR_EACH_0_, \
    0)(each, __VA_ARGS__)
#define FLR_PICK_(format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, picked, ...) \
    picked
#define FLR_EACH_0_(each, format)
#define FLR_EACH_1_(each, format, a) each(a)
#define FLR_EACH_2_(each, format, a, ...) each(a) FLR_EACH_1_(each, format, __VA_ARGS__)
#define FLR_EACH_3_(each, format, a, ...) each(a) FLR_EACH_2_(each, format, __VA_ARGS__)
#define FLR_EACH_4_(each, format, a, ...) each(a) FLR_EACH_3_(each, format, __VA_ARGS__)
#define FLR_EACH_5_(each, format, a, ...) each(a) FLR_EACH_4_(each, format, __VA_ARGS__)
#define FLR_EACH_6_(each, format, a, ...) each(a) FLR_EACH_5_(each, format, __VA_ARGS__)
#define FLR_EACH_7_(each, format, a, ...) each(a) FLR_EACH_6_(each, format, __VA_ARGS__)
#define FLR_EACH_8_(each, format, a, ...) each(a) FLR_EACH_7_(each, format, __VA_ARGS__)
#define FLR_EACH_9_(each, format, a, ...) each(a) FLR_EACH_8_(each, format, __VA_ARGS__)
#define FLR_EACH_10_(each, format, a, ...) each(a) FLR_EACH_9_(each, format, __VA_ARGS__)
#define FLR_EACH_11_(each, format, a, ...) each(a) FLR_EACH_10_(each, format, __VA_ARGS__)
#define FLR_EACH_12_(each, format, a, ...) each(a) FLR_EACH_11_(each, format, __VA_ARGS__)
#define FLR_EACH_13_(each, format, a, ...) each(a) FLR_EACH_12_(each, format, __VA_ARGS__)
#define FLR_EACH_14_(each, format, a, ...) each(a) FLR_EACH_13_(each, format, __VA_ARGS__)
#define FLR_EACH_15_(each, format, a, ...) each(a) FLR_EACH_14_(each, format, __VA_ARGS__)
#define FLR_EACH_16_(each, format, a, ...) each(a) FLR_EACH_15_(each, format, __VA_ARGS__)
#define FLR_EACH_17_(each, format, a, ...) each(a) FLR_EACH_16_(each, format, __VA_ARGS__)
#define FLR_EACH_18_(each, format, a, ...) each(a) FLR_EACH_17_(each, format, __VA_ARGS__)
#define FLR_EACH_19_(each, format, a, ...) each(a) FLR_EACH_18_(each, format, __VA_ARGS__)
#define FLR_EACH_20_(each, format, a, ...) each(a) FLR_EACH_19_(each, format, __VA_ARGS__)

#ifdef __cplusplus
/* Views of text. The library takes only terminated strings, so a view is copied into a temporary,
 * which lasts until the end of the call's full expression. A `const char *` needs none. Overloads
 * would be simpler, but a call that has them no longer has one address. */
extern "C++" {
#define FLR_INLINE_ __attribute__((always_inline))

/* Longer than any text or path that the library takes whole, so that it is the one to cut. */
struct flr_room_ {
    FLR_INLINE_ flr_room_() {}
    char bytes[4104];
};

template <class Type> const Type &flr_some_();
template <class Type> Type &&flr_any_();
void flr_as_text_(const char *); /* these three are never defined or called */
template <class Type, class = const char *> struct flr_is_view_ { static constexpr bool value = false; };
template <class Type>
struct flr_is_view_<Type, decltype((void)flr_some_<Type>().length(), static_cast<const char *>(flr_some_<Type>().data()))> {
    static constexpr bool value = true;
};
template <bool> struct flr_if_ {};
template <> struct flr_if_<true> { typedef int type; };

template <class View, typename flr_if_<flr_is_view_<View>::value>::type = 0>
static inline const char *flr_pass_(const View &view, flr_room_ &&room = flr_room_())
{
    size_t length = static_cast<size_t>(view.length());
    length = length < sizeof room.bytes ? length : sizeof room.bytes - 1;
    if (length > 0) {
        __builtin_memcpy(room.bytes, view.data(), length);
    }
    room.bytes[length] = 0;
    return room.bytes;
}
template <class Type, typename flr_if_<!flr_is_view_<Type>::value>::type = 0>
FLR_INLINE_ static inline Type flr_pass_(Type value) { return value; }

/* Takes what a `const char *` does, and views. */
struct flr_string_ {
    FLR_INLINE_ flr_string_(const char *text = nullptr) : text_(text) {}
    template <class View, typename flr_if_<flr_is_view_<View>::value>::type = 0>
    flr_string_(const View &view, flr_room_ &&room = flr_room_())
        : text_(flr_pass_(view, static_cast<flr_room_ &&>(room))) {}
    template <class Type, typename flr_if_<!flr_is_view_<Type>::value>::type = 0,
              class = decltype(flr_as_text_(flr_any_<Type>()))>
    FLR_INLINE_ flr_string_(Type &&text) : text_(text) {}
    FLR_INLINE_ operator const char *() const { return text_; }
    const char *text_;
};

template <class Type> struct flr_parameter_ { typedef Type type; };
template <> struct flr_parameter_<const char *> { typedef flr_string_ type; };
template <class Result, class... Parameters> struct flr_call_ {
    FLR_INLINE_ Result operator()(typename flr_parameter_<Parameters>::type... arguments) const
    {
        return function(arguments...);
    }
    Result (*function)(Parameters...);
};
template <class Result, class... Parameters>
FLR_INLINE_ static inline flr_call_<Result, Parameters...> flr_with_views_(Result (*function)(Parameters...))
{
    return {function};
}
}
#define FLR_WITH_VIEWS_(function) flr_with_views_(function)
#define FLR_CHECKED_(a) , flr_pass_(a)
#define FLR_CHECK_LOG_(...) flr_check_log_(FLR_FIRST_(__VA_ARGS__, 0) FLR_EACH_(FLR_CHECKED_, __VA_ARGS__))
#else
#define FLR_WITH_VIEWS_(function) function
#define FLR_CHECK_LOG_(...) flr_check_log_(__VA_ARGS__)
#endif
/* clang-format on */

#if defined(FLR_DISABLE)

/* A call in a branch that is not taken checks and uses its arguments, and is gone. */
#ifdef __cplusplus
extern "C++" {
template <class... Arguments> static inline int flr_skip_(const Arguments &...)
{
    return 0;
}
}
#else
int flr_skip_(int nothing, ...);
#endif

#define FLR_SKIP_(...) ((void)(0 && flr_skip_(0, __VA_ARGS__)))

/* A result that may be ignored without a warning. */
#define FLR_NOTHING_(type, ...) \
    (__extension__({            \
        FLR_SKIP_(__VA_ARGS__); \
        (type)0;                \
    }))

#define FLR_DO_(call, ...) FLR_SKIP_(__VA_ARGS__)
#define FLR_GET_(type, call, absent, ...) FLR_NOTHING_(type, __VA_ARGS__)
#define FLR_ASK_(type, call, ...) FLR_NOTHING_(type, __VA_ARGS__)

#define FLR_ZONE_AS(variable, name) __attribute__((unused)) const flr_zone variable = 0
#define FLR_LOG(...) ((void)(FLR_NEVER_ && FLR_CHECK_LOG_(__VA_ARGS__)))
#define flr_stop() ((void)0)
#define flr_is_recording() FLR_NOTHING_(bool, 0)
#define flr_thread_prepare() FLR_NOTHING_(int, 0)
#define flr_stats(statistics, ...)                               \
    (__extension__({                                             \
        FLR_SKIP_(__VA_ARGS__);                                  \
        __builtin_memset(statistics, 0, sizeof(flr_statistics)); \
        0;                                                       \
    }))
#define FLR_ZONE_BEGIN(...) FLR_NOTHING_(flr_zone, __VA_ARGS__)
#define FLR_LOCK_ANNOUNCE(...) FLR_NOTHING_(flr_lock, __VA_ARGS__)
#define FLR_SHARED_LOCK_ANNOUNCE(...) FLR_NOTHING_(flr_lock, __VA_ARGS__)
#define FLR_GPU_ZONE_BEGIN(...) FLR_NOTHING_(uint32_t, __VA_ARGS__)
#define FLR_LOCK_MARK(...) FLR_SKIP_(__VA_ARGS__)

#elif defined(FLR_OPTIONAL)

/* The address of a symbol of the library's, or null. Each is looked for by itself, since the host's
 * flightrec may be older than this file. */
#if defined(__x86_64__) && defined(__LP64__) && !defined(__PIC__)
/* Here the compiler would have the linker settle the address, and preloading would be too late. */
#define FLR_LOAD_(symbol)                                                                        \
    __typeof__(&(symbol)) flr_address_;                                                          \
    __asm__(".weak " #symbol "\n\t{movq " #symbol "@GOTPCREL(%%rip), %0|mov %0, [rip + " #symbol \
            "@GOTPCREL]}"                                                                        \
            : "=r"(flr_address_))
/* clang-format off */
#ifdef __cplusplus
#define FLR_FIND_(symbol) ([] { FLR_LOAD_(symbol); return flr_address_; }())
#else
#define FLR_FIND_(symbol) (__extension__({ FLR_LOAD_(symbol); flr_address_; }))
#endif
/* clang-format on */
#else
#define FLR_FIND_(symbol) (&(symbol))
#endif

/* Arguments are evaluated once either way, so that their effects do not depend on the host. */
#ifdef __cplusplus
extern "C++" {
template <class... Arguments>
static inline uint64_t flr_instead_(uint64_t result, const Arguments &...)
{
    return result;
}
}
#else
static inline uint64_t flr_instead_(uint64_t result, ...)
{
    return result;
}
#endif

#define FLR_HAS_(symbol) (FLR_FIND_(symbol) != NULL)
#define FLR_EITHER_(call, other) (FLR_HAS_(call) ? FLR_FIND_(call) : (other))
#define FLR_GET_(type, call, absent, ...)                           \
    (FLR_HAS_(call) ? FLR_WITH_VIEWS_(FLR_FIND_(call))(__VA_ARGS__) \
                    : (type)flr_instead_((uint64_t)(absent), __VA_ARGS__))
#define FLR_DO_(call, ...) FLR_GET_(void, call, 0, __VA_ARGS__)
#define FLR_ASK_(type, call, ...) FLR_WITH_VIEWS_(FLR_EITHER_(call, call##_absent_))(__VA_ARGS__)

static inline void flr_stop_absent_(void)
{
}

static inline int flr_stats_absent_(flr_statistics *statistics, flr_track_statistics *tracks,
                                    size_t capacity)
{
    if (!statistics) {
        return -EINVAL;
    }
    __builtin_memset(statistics, 0, sizeof *statistics);
    return (int)flr_instead_((uint64_t)-ESRCH, tracks, capacity);
}

static inline flr_site *flr_site_intern_absent_(const char *name, const char *function,
                                                const char *file, uint32_t line)
{
    static flr_site site = {"(no flightrec)", NULL, NULL, 0, 0, 0, 0};
    (void)flr_instead_(0, name, function, file, line);
    return &site;
}

static inline uint32_t flr_gpu_zone_end_absent_(flr_gpu_context context, uint32_t query)
{
    (void)context;
    return query == FLR_AUTO_QUERY ? UINT32_MAX : query;
}

static inline uint32_t flr_gpu_zone_begin_at_absent_(flr_gpu_context context, flr_site *site,
                                                     uint32_t query)
{
    (void)site;
    return flr_gpu_zone_end_absent_(context, query);
}

static inline uint32_t flr_gpu_zone_begin_named_absent_(flr_gpu_context context, const char *name,
                                                        uint32_t query)
{
    (void)name;
    return flr_gpu_zone_end_absent_(context, query);
}

static inline uint32_t flr_gpu_zone_end_timed_absent_(flr_gpu_context context, uint32_t query,
                                                      uint32_t begin_query, int64_t begin_time,
                                                      int64_t end_time)
{
    (void)flr_instead_(0, begin_query, begin_time, end_time);
    return flr_gpu_zone_end_absent_(context, query);
}

#define flr_stop FLR_EITHER_(flr_stop, flr_stop_absent_)
#define flr_is_recording() ((bool)(FLR_HAS_(flr_is_recording) && FLR_FIND_(flr_is_recording)()))
#define flr_thread_prepare() \
    (FLR_HAS_(flr_thread_prepare) ? FLR_FIND_(flr_thread_prepare)() : -ESRCH)
#define flr_stats(...) FLR_ASK_(int, flr_stats, __VA_ARGS__)

#else

#define FLR_FIND_(symbol) (&(symbol))
#define FLR_HAS_(symbol) true

/* Every call that takes text. */
#ifdef __cplusplus
#define flr_dump(...) flr_with_views_(flr_dump)(__VA_ARGS__)
#define flr_enable(...) flr_with_views_(flr_enable)(__VA_ARGS__)
#define flr_trigger(...) flr_with_views_(flr_trigger)(__VA_ARGS__)
#define flr_zone_begin_named(...) flr_with_views_(flr_zone_begin_named)(__VA_ARGS__)
#define flr_zone_text(...) flr_with_views_(flr_zone_text)(__VA_ARGS__)
#define flr_zone_rename(...) flr_with_views_(flr_zone_rename)(__VA_ARGS__)
#define flr_site_intern(...) flr_with_views_(flr_site_intern)(__VA_ARGS__)
#define flr_message(...) flr_with_views_(flr_message)(__VA_ARGS__)
#define flr_thread_name(...) flr_with_views_(flr_thread_name)(__VA_ARGS__)
#define flr_app_info(...) flr_with_views_(flr_app_info)(__VA_ARGS__)
#define flr_frame_mark(...) flr_with_views_(flr_frame_mark)(__VA_ARGS__)
#define flr_plot(...) flr_with_views_(flr_plot)(__VA_ARGS__)
#define flr_plot_int(...) flr_with_views_(flr_plot_int)(__VA_ARGS__)
#define flr_plot_configure(...) flr_with_views_(flr_plot_configure)(__VA_ARGS__)
#define flr_note_pool_alloc(...) flr_with_views_(flr_note_pool_alloc)(__VA_ARGS__)
#define flr_note_pool_free(...) flr_with_views_(flr_note_pool_free)(__VA_ARGS__)
#define flr_lock_name(...) flr_with_views_(flr_lock_name)(__VA_ARGS__)
#define flr_fiber_create(...) flr_with_views_(flr_fiber_create)(__VA_ARGS__)
#define flr_sample(...) flr_with_views_(flr_sample)(__VA_ARGS__)
#define flr_gpu_context_name(...) flr_with_views_(flr_gpu_context_name)(__VA_ARGS__)
#define flr_gpu_zone_begin_named(...) flr_with_views_(flr_gpu_zone_begin_named)(__VA_ARGS__)
#define flr_gpu_annotation_name(...) flr_with_views_(flr_gpu_annotation_name)(__VA_ARGS__)
#define flr_context_switch(...) flr_with_views_(flr_context_switch)(__VA_ARGS__)
#define flr_thread_wakeup(...) flr_with_views_(flr_thread_wakeup)(__VA_ARGS__)
#define flr_thread_context(...) flr_with_views_(flr_thread_context)(__VA_ARGS__)
#define flr_system_power(...) flr_with_views_(flr_system_power)(__VA_ARGS__)
#endif

#endif

/* Every other call, for both kinds of build that may lack the library. FLR_DO_ is for one with no
 * result. Under FLR_OPTIONAL, FLR_GET_ names the result that stands in, and FLR_ASK_ has it from
 * the call's `_absent_` twin. */
#if defined(FLR_DISABLE) || defined(FLR_OPTIONAL)
#define flr_start(...) FLR_GET_(int, flr_start, -ENOSYS, __VA_ARGS__)
#define flr_dump(...) FLR_GET_(int, flr_dump, -ESRCH, __VA_ARGS__)
#define flr_dump_to(...) FLR_GET_(int, flr_dump_to, -ESRCH, __VA_ARGS__)
#define flr_enable(...) FLR_GET_(int, flr_enable, 0, __VA_ARGS__)
#define flr_trigger(...) FLR_DO_(flr_trigger, __VA_ARGS__)
#define flr_zone_begin_at(...) FLR_GET_(flr_zone, flr_zone_begin_at, 0, __VA_ARGS__)
#define flr_zone_begin_named(...) FLR_GET_(flr_zone, flr_zone_begin_named, 0, __VA_ARGS__)
#define flr_zone_end(...) FLR_DO_(flr_zone_end, __VA_ARGS__)
#define flr_zone_text(...) FLR_DO_(flr_zone_text, __VA_ARGS__)
#define flr_zone_value(...) FLR_DO_(flr_zone_value, __VA_ARGS__)
#define flr_zone_color(...) FLR_DO_(flr_zone_color, __VA_ARGS__)
#define flr_zone_rename(...) FLR_DO_(flr_zone_rename, __VA_ARGS__)
#define flr_site_intern(...) FLR_ASK_(flr_site *, flr_site_intern, __VA_ARGS__)
#define flr_message(...) FLR_DO_(flr_message, __VA_ARGS__)
#define flr_log_(...) FLR_DO_(flr_log_, __VA_ARGS__)
#define flr_thread_name(...) FLR_DO_(flr_thread_name, __VA_ARGS__)
#define flr_flow(...) FLR_DO_(flr_flow, __VA_ARGS__)
#define flr_app_info(...) FLR_DO_(flr_app_info, __VA_ARGS__)
#define flr_frame_mark(...) FLR_DO_(flr_frame_mark, __VA_ARGS__)
#define flr_plot(...) FLR_DO_(flr_plot, __VA_ARGS__)
#define flr_plot_int(...) FLR_DO_(flr_plot_int, __VA_ARGS__)
#define flr_plot_configure(...) FLR_DO_(flr_plot_configure, __VA_ARGS__)
#define flr_note_alloc(...) FLR_DO_(flr_note_alloc, __VA_ARGS__)
#define flr_note_free(...) FLR_DO_(flr_note_free, __VA_ARGS__)
#define flr_note_sized_free(...) FLR_DO_(flr_note_sized_free, __VA_ARGS__)
#define flr_note_pool_alloc(...) FLR_DO_(flr_note_pool_alloc, __VA_ARGS__)
#define flr_note_pool_free(...) FLR_DO_(flr_note_pool_free, __VA_ARGS__)
#define flr_lock_announce_(...) FLR_GET_(flr_lock, flr_lock_announce_, UINT64_MAX, __VA_ARGS__)
#define flr_lock_mark_(...) FLR_DO_(flr_lock_mark_, __VA_ARGS__)
#define flr_lock_name(...) FLR_DO_(flr_lock_name, __VA_ARGS__)
#define flr_lock_terminate(...) FLR_DO_(flr_lock_terminate, __VA_ARGS__)
#define flr_lock_waiting(...) FLR_DO_(flr_lock_waiting, __VA_ARGS__)
#define flr_lock_obtained(...) FLR_DO_(flr_lock_obtained, __VA_ARGS__)
#define flr_lock_tried(...) FLR_DO_(flr_lock_tried, __VA_ARGS__)
#define flr_lock_released(...) FLR_DO_(flr_lock_released, __VA_ARGS__)
#define flr_lock_shared_waiting(...) FLR_DO_(flr_lock_shared_waiting, __VA_ARGS__)
#define flr_lock_shared_obtained(...) FLR_DO_(flr_lock_shared_obtained, __VA_ARGS__)
#define flr_lock_shared_tried(...) FLR_DO_(flr_lock_shared_tried, __VA_ARGS__)
#define flr_lock_shared_released(...) FLR_DO_(flr_lock_shared_released, __VA_ARGS__)
#define flr_lock_timed_waiting(...) FLR_DO_(flr_lock_timed_waiting, __VA_ARGS__)
#define flr_lock_shared_timed_waiting(...) FLR_DO_(flr_lock_shared_timed_waiting, __VA_ARGS__)
#define flr_fiber_create(...) FLR_GET_(flr_fiber, flr_fiber_create, UINT64_MAX, __VA_ARGS__)
#define flr_fiber_enter(...) FLR_DO_(flr_fiber_enter, __VA_ARGS__)
#define flr_fiber_leave(...) FLR_DO_(flr_fiber_leave, __VA_ARGS__)
#define flr_fiber_destroy(...) FLR_DO_(flr_fiber_destroy, __VA_ARGS__)
#define flr_sample(...) FLR_DO_(flr_sample, __VA_ARGS__)
#define flr_hardware_sample(...) FLR_DO_(flr_hardware_sample, __VA_ARGS__)
#define flr_gpu_context_create(...) \
    FLR_GET_(flr_gpu_context, flr_gpu_context_create, UINT64_MAX, __VA_ARGS__)
#define flr_gpu_context_name(...) FLR_DO_(flr_gpu_context_name, __VA_ARGS__)
#define flr_gpu_zone_begin_at(...) FLR_ASK_(uint32_t, flr_gpu_zone_begin_at, __VA_ARGS__)
#define flr_gpu_zone_begin_named(...) FLR_ASK_(uint32_t, flr_gpu_zone_begin_named, __VA_ARGS__)
#define flr_gpu_zone_end(...) FLR_ASK_(uint32_t, flr_gpu_zone_end, __VA_ARGS__)
#define flr_gpu_zone_end_timed(...) FLR_ASK_(uint32_t, flr_gpu_zone_end_timed, __VA_ARGS__)
#define flr_gpu_time(...) FLR_DO_(flr_gpu_time, __VA_ARGS__)
#define flr_gpu_calibration(...) FLR_DO_(flr_gpu_calibration, __VA_ARGS__)
#define flr_gpu_time_sync(...) FLR_DO_(flr_gpu_time_sync, __VA_ARGS__)
#define flr_gpu_annotation(...) FLR_DO_(flr_gpu_annotation, __VA_ARGS__)
#define flr_gpu_annotation_name(...) FLR_DO_(flr_gpu_annotation_name, __VA_ARGS__)
#define flr_context_switch(...) FLR_DO_(flr_context_switch, __VA_ARGS__)
#define flr_thread_wakeup(...) FLR_DO_(flr_thread_wakeup, __VA_ARGS__)
#define flr_thread_context(...) FLR_DO_(flr_thread_context, __VA_ARGS__)
#define flr_thread_pid(...) FLR_DO_(flr_thread_pid, __VA_ARGS__)
#define flr_cpu_topology(...) FLR_DO_(flr_cpu_topology, __VA_ARGS__)
#define flr_system_time(...) FLR_DO_(flr_system_time, __VA_ARGS__)
#define flr_system_power(...) FLR_DO_(flr_system_power, __VA_ARGS__)
#endif

#ifndef FLR_DISABLE

/* A site reads its name once, so a name that can change would give every event the first text, or
 * be read after it was freed. Where the error is the compiler's own, it quotes the line, so the
 * line names the call to use. */
/* clang-format off */
#define FLR_SITE_(name)                                                                            \
    (__extension__({                                                                               \
        FLR_REQUIRE_CONSTANT_(name);                                                               \
        static flr_site flr_site_ = {name, /* if not a constant, see flr_zone_begin_named */       \
                                     FLR_FUNCTION_, __FILE__, __LINE__, 0, 0, 0};                  \
        &flr_site_;                                                                                \
    }))

#ifdef __NVCC__ /* which does not take __func__ for a constant in a template */
#define FLR_FUNCTION_ __builtin_FUNCTION()
#else
#define FLR_FUNCTION_ __func__
#endif

#define FLR_NOT_CONSTANT_                                                                          \
    "this name must be a constant; for text that is made at run time, call flr_zone_begin_named, " \
    "flr_gpu_zone_begin_named, flr_lock_name or flr_site_intern"

#if defined(__NVCC__) && defined(__cplusplus)
/* nvcc itself demands a constant address. That leaves arrays that can be written. */
#define FLR_REQUIRE_CONSTANT_(name)                                                                \
    static_assert(!__is_same_as(__typeof__(true ? (name) : nullptr), char *), FLR_NOT_CONSTANT_)
#elif defined(__cplusplus)
/* C++ would initialise the site with anything, on first use. So the name must be either text that
 * the compiler can read, or a const array or pointer; and that must have static storage, which is
 * what makes its address a constant expression. gcc and clang each fold what the other does not. */
extern "C++" {
constexpr const char *flr_text_(const char *text) { return text ? text : ""; }
template <class Type> struct flr_is_const_ { static constexpr bool value = false; };
template <class Type> struct flr_is_const_<const Type> { static constexpr bool value = true; };
template <bool IsOpaque> struct flr_name_ {
    /* By value, so that a lambda need not capture a constexpr variable. */
    static constexpr const void *address(const char *text) { return text; }
};
template <> struct flr_name_<true> {
    template <class Type> static constexpr const void *address(const Type &object) { return &object; }
};
}
#define FLR_IS_READABLE_(name) (__builtin_constant_p(name) || __builtin_constant_p(*flr_text_(name)))
#define FLR_IS_OPAQUE_(name) (flr_is_const_<__typeof__(name)>::value && !FLR_IS_READABLE_(name))
#define FLR_REQUIRE_CONSTANT_(name)                                                                \
    static_assert(FLR_IS_READABLE_(name) || FLR_IS_OPAQUE_(name) ||                                \
                  __builtin_constant_p(__builtin_strlen(flr_text_(name))), FLR_NOT_CONSTANT_);     \
    __attribute__((unused)) constexpr const void *flr_constant_or_use_flr_zone_begin_named_ =      \
        __builtin_constant_p(name) ? nullptr : flr_name_<FLR_IS_OPAQUE_(name)>::                   \
            address(name) /* if not a constant, see flr_zone_begin_named */
#else
/* C itself demands a constant address. That leaves arrays that can be written, which have the type
 * of a literal, but no length that the compiler knows. */
#define FLR_REQUIRE_CONSTANT_(name)                                                                \
    _Static_assert(__builtin_choose_expr(__builtin_constant_p(__builtin_strlen(                    \
                       _Generic((name), char *: (name), default: ""))), 1, 0), FLR_NOT_CONSTANT_)
#endif
/* clang-format on */

/* Only the tests for "is it on" are inline: the layout of a track is no part of the ABI. */
static inline flr_zone flr_zone_begin_if_on_(flr_site *site)
{
    bool on = FLR_HAS_(flr_generation_) &&
              __atomic_load_n(FLR_FIND_(flr_generation_), __ATOMIC_RELAXED) !=
                  __atomic_load_n(&site->notes_, __ATOMIC_RELAXED);
    return on ? flr_zone_begin_at(site) : 0;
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

#undef flr_zone_end
#define flr_zone_end(zone) flr_zone_end_if_open_(zone)

/* FLR_LOG. Each argument becomes a word where it is written, since walking a va_list would cost
 * more than all the rest of the event. An integer or a pointer is its value, and a real the bits of
 * a double. It is all one expression, so that a temporary string lives until it has been copied. */
__attribute__((always_inline)) static inline uint64_t flr_bits_(double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* clang-format off */
#ifdef __cplusplus
extern "C++" {
template <class Type> static inline uint64_t flr_word_(Type value) { return (uint64_t)value; }
static inline uint64_t flr_word_(float value) { return flr_bits_((double)value); }
static inline uint64_t flr_word_(double value) { return flr_bits_(value); }
static inline uint64_t flr_word_(long double value) { return flr_bits_((double)value); }
template <size_t Count> static inline void flr_log_words_(flr_site *site, const uint64_t (&words)[Count])
{
    flr_log_(site, words, Count - 1);
}
}
#define FLR_WORD_(a) flr_word_(flr_pass_(a)),
#define FLR_LOG_WORDS_(site, ...) flr_log_words_(site, {FLR_EACH_(FLR_WORD_, __VA_ARGS__) uint64_t()})
#else
#define FLR_IF_REAL_(a, then, otherwise) \
    _Generic((a), float: (then), double: (then), long double: (then), default: (otherwise))
#define FLR_WORD_(a) FLR_IF_REAL_(a, flr_bits_((double)FLR_IF_REAL_(a, a, 0)), (uint64_t)(a)),
#define FLR_LOG_WORDS_(site, ...) \
    flr_log_(site, (const uint64_t[]){FLR_EACH_(FLR_WORD_, __VA_ARGS__) 0}, FLR_PICK_(__VA_ARGS__, \
             21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0))
#endif
/* clang-format on */

#endif /* FLR_DISABLE */

#ifdef __cplusplus
}
#endif

#endif
