/* io.c: `run --io`. Each call that may block is a zone, with its descriptor or its path.
 * This file is built with -fexceptions, so that a cancellation ends the zone. */
#include "recorder/adapters/preload/interpose.h"
#include "runtime/calls/locks.h"

#include <errno.h>

/* What to keep of a call's arguments. */
enum subject {
    NOTHING,
    DESCRIPTOR,
    FIRST_TEXT,
    SECOND_TEXT
};

static inline flr_zone begin_call(flr_site *site, enum subject subject, long first)
{
    flr_lock_reveal_holds_();
    flr_zone zone = flr_zone_begin_if_on_(site);
    if (zone && subject == DESCRIPTOR && (int)first >= 0) {
        flr_zone_value(zone, (uint64_t)(int)first);
    }
    return zone;
}

/* Only afterwards is it known that the text can be read. */
static inline long end_call(flr_zone zone, enum subject subject, long first, long second,
                            long result)
{
    long text = subject == FIRST_TEXT ? first : subject == SECOND_TEXT ? second : 0;
    if (zone && text != 0 && ((int)result >= 0 || errno == ENOENT || errno == EACCES)) {
        flr_zone_text(zone, (const char *)text);
    }
    return result;
}

#define CALL_AS(symbol, zone_name, subject)                                   \
    INTERPOSE_AS(flr_any_call, symbol);                                       \
    long in_place_of_##symbol(long a, long b, long c, long d, long e, long f) \
    {                                                                         \
        static flr_site site = {.name = (zone_name)};                         \
        __attribute__((cleanup(flr_zone_leave_scope_))) const flr_zone zone = \
            RECORDER_IS_CALLING() ? 0 : begin_call(&site, subject, a);        \
        return end_call(zone, subject, a, b, NEXT(symbol)(a, b, c, d, e, f)); \
    }

#define CALL(symbol, subject) CALL_AS(symbol, #symbol, subject)

/* With the forms for large files, and those that _FORTIFY_SOURCE calls in their place. */
#define LARGE_CALL(symbol, subject) CALL(symbol, subject) CALL_AS(symbol##64, #symbol, subject)
#define CHECKED_CALL(symbol, subject) \
    CALL(symbol, subject) CALL_AS(__##symbol##_chk, #symbol, subject)

/* clang-format off */
LARGE_CALL(open, FIRST_TEXT)
CALL_AS(__open_2, "open", FIRST_TEXT)
CALL_AS(__open64_2, "open", FIRST_TEXT)
LARGE_CALL(openat, SECOND_TEXT)
CALL_AS(__openat_2, "openat", SECOND_TEXT)
CALL_AS(__openat64_2, "openat", SECOND_TEXT)
CHECKED_CALL(read, DESCRIPTOR)
CHECKED_CALL(pread, DESCRIPTOR)
CALL_AS(pread64, "pread", DESCRIPTOR)
CALL_AS(__pread64_chk, "pread", DESCRIPTOR)
CALL(readv, DESCRIPTOR)
LARGE_CALL(preadv, DESCRIPTOR)
CALL(write, DESCRIPTOR)
LARGE_CALL(pwrite, DESCRIPTOR)
CALL(writev, DESCRIPTOR)
LARGE_CALL(pwritev, DESCRIPTOR)
LARGE_CALL(sendfile, DESCRIPTOR)
CALL(fsync, DESCRIPTOR)
CALL(fdatasync, DESCRIPTOR)
CALL(flock, DESCRIPTOR)
CALL(msync, NOTHING)
CALL(fflush, NOTHING)

CALL(accept, DESCRIPTOR)
CALL(accept4, DESCRIPTOR)
CALL(connect, DESCRIPTOR)
CHECKED_CALL(recv, DESCRIPTOR)
CHECKED_CALL(recvfrom, DESCRIPTOR)
CALL(recvmsg, DESCRIPTOR)
CALL(recvmmsg, DESCRIPTOR)
CALL(send, DESCRIPTOR)
CALL(sendto, DESCRIPTOR)
CALL(sendmsg, DESCRIPTOR)
CALL(sendmmsg, DESCRIPTOR)
CALL(getaddrinfo, NOTHING)

CHECKED_CALL(poll, NOTHING)
CHECKED_CALL(ppoll, NOTHING)
CALL(select, NOTHING)
CALL(pselect, NOTHING)
CALL(epoll_wait, DESCRIPTOR)
CALL(epoll_pwait, DESCRIPTOR)

CALL(sleep, NOTHING)
CALL(usleep, NOTHING)
CALL(nanosleep, NOTHING)
CALL(clock_nanosleep, NOTHING)
CALL(thrd_sleep, NOTHING)
CALL(wait, NOTHING)
CALL(wait3, NOTHING)
CALL(wait4, NOTHING)
CALL(waitid, NOTHING)
CALL(waitpid, NOTHING)
CALL(sem_wait, NOTHING)
CALL(sem_timedwait, NOTHING)
CALL(sem_clockwait, NOTHING)
/* clang-format on */
