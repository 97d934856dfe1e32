#include "recorder/session/preload.h"

#include "recorder/collectors/own_timers.h"
#include "recorder/crash/policy.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/memory.h"
#include "recorder/os/say.h"
#include "recorder/os/signal_table.h"
#include "recorder/session/adapter.h"
#include "recorder/session/address_space.h"
#include "recorder/session/exit_hook.h"
#include "recorder/session/requests.h"
#include "recorder/session/sandbox.h"
#include "recorder/session/session.h"
#include "recorder/stacks/modules.h"
#include "runtime/base/sandbox.h"

#include <errno.h>
#include <sys/mman.h>

/* Every linker puts the ELF header before the code, and variables after it. */
extern __attribute__((visibility("hidden"))) const char __ehdr_start[];
static char past_code;

const struct flr_code flr_own_code_ = {__ehdr_start, &past_code};
bool flr_preload_records_io_;

/* Descendants are muted, so that a bad option is reported once and not by each process of a script.
 */
void flr_preload_start_(bool may_have_threads)
{
    int saved_errno = errno;
    struct flr_exit_inhibit inhibit;
    flr_exit_inhibit_begin(&inhibit);
    flr_set_preloaded();
    flr_exit_hook_await_exit();
    flr_say_mute(true);
    flr_read_owner();
    flr_say_mute(flr_is_descendant());
    if (!may_have_threads) {
        flr_forbid_own_threads();
        flr_session_stop_threads();
    }
    if (flr_start_for_program_(NULL) == 0) {
        flr_exit_hook_install();
    }
    flr_say_mute(false);
    flr_exit_inhibit_end(&inhibit);
    flr_own_timer_start_();
    errno = saved_errno;
}

void flr_preload_before_exec_(bool is_recorded_next)
{
    flr_sandbox_note_exit();
    if (!flr_attached.runtime || !flr_session_is_ours()) {
        return;
    }
    int saved_errno = errno;
    struct flr_exit_inhibit inhibit;
    flr_exit_inhibit_begin(&inhibit);
    const struct flr_recording *recording = flr_recording_enter();
    if (recording) {
        if (is_recorded_next) {
            flr_crash_policy_attend_exit(recording);
        } else {
            flr_requests_end_without_thread(recording, FLR_ENDING_IN_ORDER);
            flr_exit_hook_dump(recording, 0);
        }
        flr_backing_remove_file(&recording->backing);
        flr_recording_leave();
    }
    flr_exit_inhibit_end(&inhibit);
    errno = saved_errno;
}

void flr_preload_exec_failed_(void)
{
    int saved_errno = errno;
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    if (recording) {
        if (recording->watch) {
            atomic_store(&recording->watch->is_finished, 0);
        }
        if (recording->backing.path[0] != '\0') {
            flr_note_shortfall(recording->backing.region.memory.shortfalls,
                               FLR_FACILITY_REGION_FILE, ENOEXEC);
        }
        flr_recording_leave();
    }
    errno = saved_errno;
}

void flr_preload_without_memory_(void (*call)(void *), void *argument)
{
    flr_session_without_memory(call, argument);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void flr_preload_after_address_limit_(void)
{
    int saved_errno = errno;
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    /* A forked child that has recorded nothing still has some of its parent's addresses. */
    bool fits = recording ? flr_fits_address_space(recording) : !flr_session_is_recording();
    if (recording) {
        flr_recording_leave();
    }
    if (!fits) {
        flr_session_without_memory(do_nothing, NULL);
    }
    errno = saved_errno;
}

void flr_preload_hide_handler_(int signal, struct sigaction *seen)
{
    flr_signal_hide(FLR_USE_DUMP, signal, seen);
}

void flr_preload_retake_signal_(int signal)
{
    int saved_errno = errno;
    if (flr_session_is_recording()) {
        flr_signal_retake(FLR_USE_DUMP, signal);
    }
    errno = saved_errno;
}

bool flr_preload_module_path_(uintptr_t address, char *path, size_t size)
{
    int saved_errno = errno;
    struct flr_modules *modules = flr_is_sandboxed() ? NULL : flr_map_untouched(sizeof *modules);
    bool found = false;
    if (modules) {
        flr_modules_read(modules, 0);
        const struct flr_module *module = flr_modules_find(modules, address);
        found = module && strlen(module->path) < size;
        if (found) {
            memcpy(path, module->path, strlen(module->path) + 1);
        }
        munmap(modules, sizeof *modules);
    }
    errno = saved_errno;
    return found;
}
