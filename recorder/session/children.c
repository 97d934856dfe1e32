#include "recorder/session/children.h"

#include "recorder/options/preload_mode.h"
#include "recorder/os/own_stack.h"
#include "recorder/os/per_process.h"
#include "recorder/os/say.h"
#include "recorder/output/recovery/child_regions.h"
#include "recorder/output/recovery/recovery.h"
#include "recorder/stacks/unwind.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define DAEMON_CODE_BYTES 128 /* its call of fork is the first thing that it does */
#define HANDOVER_NS (100 * FLR_NS_PER_MS)
#define PATIENCE_NS (200 * FLR_NS_PER_MS)
#define POLL_NS (5 * FLR_NS_PER_MS)

enum {
    MAILBOXES = 64,
    LEFTOVERS_PER_TRIM = 16,
    FRAMES_TO_DAEMON = 8
};

enum mailbox_state {
    EMPTY,
    FILLING,
    FULL
};

/* Shared with every descendant, and so untrusted. */
struct family {
    flr_doorbell doorbell;
    _Atomic uint32_t
        leftovers;          /* regions since the last trim that no monitor has removed, or will */
    _Atomic pid_t ancestor; /* while its monitor answers in time; or 0 */
    struct mailbox {
        _Atomic enum mailbox_state state;
        flr_doorbell emptied;
        struct flr_child child;
    } mailboxes[MAILBOXES];
};

static struct family *family;
static FLR_PER_PROCESS const struct flr_recording *own_recording; /* if it made `family` */
static FLR_PER_PROCESS bool has_forked;
static const char *daemons_parent_path; /* during a fork that `daemon` makes; or NULL */
static bool is_daemon;

void flr_children_prepare(const struct flr_recording *recording)
{
    if (own_recording || recording->backing.path[0] == '\0') {
        return;
    }
    void *page =
        mmap(NULL, sizeof *family, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        family = page;
        family->ancestor = recording->threadless || flr_is_preloaded() ? 0 : getpid();
        own_recording = recording;
    }
}

static bool is_called_by_daemon(void)
{
    struct flr_registers registers;
    struct flr_walk walk;
    bool found = false;
    flr_registers_here(&registers);
    flr_walk_begin(&walk, &(struct flr_unwind_source){0}, &registers);
    while (!found && walk.depth < FRAMES_TO_DAEMON && flr_walk_next(&walk)) {
        found = walk.frame.registers.values[FLR_PC] - (uintptr_t)daemon < DAEMON_CODE_BYTES;
    }
    flr_walk_end(&walk);
    return found;
}

/* The parent of `daemon` calls _exit if the fork works. If it fails, the mark that no dump is
 * needed lapses with the next passes. Any other first fork may be a program's own way to do the
 * same. */
void flr_children_before_fork(void)
{
    daemons_parent_path = NULL;
    const struct flr_recording *recording =
        flr_is_preloaded() ? NULL : flr_recording_enter_if_begun();
    if (!recording) {
        return;
    }
    const struct flr_region *region = &recording->backing.region;
    if (region->identity.in_file && is_called_by_daemon()) {
        daemons_parent_path = recording->backing.path;
        FLR_POKE(&region->header->dumped_ns,
                 recording->threadless ? 0 : flr_region_pair(region).ns);
    } else if (!has_forked && FLR_PEEK(&region->header->may_exit_until_ns) == 0 &&
               !recording->threadless) {
        FLR_POKE(&region->header->may_exit_until_ns, flr_monotonic_ns() + HANDOVER_NS);
    }
    has_forked = true;
    flr_recording_leave();
}

void flr_children_in_child(void)
{
    is_daemon = daemons_parent_path != NULL;
    if (is_daemon) {
        unlink(daemons_parent_path);
    }
    if (is_daemon && family) {
        atomic_compare_exchange_strong(&family->ancestor, &(pid_t){getppid()}, 0);
    }
}

static bool is_answering(void)
{
    pid_t ancestor = family->ancestor;
    return ancestor != 0 && !(kill(ancestor, 0) != 0 && errno == ESRCH);
}

/* The kernel keeps an exit status only for those who have a pidfd by then. So the child waits. */
static bool post(const struct flr_child *child)
{
    for (struct mailbox *box = family->mailboxes; box < family->mailboxes + MAILBOXES; box++) {
        if (!atomic_compare_exchange_strong(&box->state, &(enum mailbox_state){EMPTY}, FILLING)) {
            continue;
        }
        box->child = *child;
        box->state = FULL;
        flr_doorbell_ring(&family->doorbell);
        for (uint64_t waited_ns = 0; box->state == FULL && is_answering(); waited_ns += POLL_NS) {
            if (waited_ns >= PATIENCE_NS) {
                family->ancestor = 0;
            }
            flr_doorbell_wait(&box->emptied, POLL_NS);
        }
        return box->state != FULL || is_answering();
    }
    return false;
}

/* This opens every region of the program, live ones too, so it must be rare. */
static void trim(void *recording)
{
    bool was_muted = flr_say_mute(true);
    flr_recovery_trim(recording);
    flr_say_mute(was_muted);
}

void flr_children_announce(const struct flr_recording *recording)
{
    if (!family || own_recording || recording->backing.path[0] == '\0' || recording->watch) {
        return;
    }
    if (!flr_is_preloaded() && !is_daemon) {
        FLR_POKE(&recording->backing.region.header->may_exit_until_ns, FLR_FOREVER);
    } else if (!flr_is_preloaded()) {
        FLR_POKE(&recording->backing.region.header->end, FLR_END_UNWATCHED);
    }
    struct flr_child child;
    if (!is_answering() || !flr_child_describe(&child, recording->backing.path) || !post(&child)) {
        family->leftovers++;
    }
    if (family->leftovers >= LEFTOVERS_PER_TRIM &&
        atomic_exchange(&family->leftovers, 0) >= LEFTOVERS_PER_TRIM) {
        flr_run_on_new_stack(trim, (void *)recording);
    }
}

flr_doorbell *flr_children_doorbell(void)
{
    return own_recording ? &family->doorbell : NULL;
}

uint64_t flr_children_tend(void)
{
    if (!own_recording || flr_is_preloaded()) {
        return FLR_FOREVER;
    }
    family->ancestor = (pid_t)own_recording->backing.region.identity.pid;
    for (struct mailbox *box = family->mailboxes; box < family->mailboxes + MAILBOXES; box++) {
        if (box->state == FULL) {
            flr_child_regions_add(box->child);
            box->state = EMPTY;
            flr_doorbell_ring(&box->emptied);
        }
    }
    uint64_t wait_ns = flr_child_regions_review(own_recording, false);
    family->leftovers += flr_child_regions_take_leftovers();
    return wait_ns;
}

void flr_children_finish(void)
{
    if (own_recording) {
        family->ancestor = 0;
        flr_child_regions_review(own_recording, true);
    }
}
