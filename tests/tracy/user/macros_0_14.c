/* macros_0_14.c: a program written for what Tracy 0.14 added to its C header. */
#define FLR_TRACY_0_14
#include "tracy/TracyC.h"

static void shared_lock(void)
{
    TracyCSharedLockCtx lock = NULL;
    TracyCSharedLockAnnounce(lock);
    TracyCSharedLockCustomName(lock, "routes and more", 6);
    TracyCSharedLockBeforeLock(lock);
    TracyCSharedLockAfterLock(lock);
    TracyCSharedLockMark(lock);
    TracyCSharedLockAfterUnlock(lock);
    TracyCSharedLockBeforeSharedLock(lock);
    TracyCSharedLockAfterSharedLock(lock);
    TracyCSharedLockAfterSharedUnlock(lock);
    TracyCSharedLockAfterTryLock(lock, 0);
    TracyCSharedLockAfterTrySharedLock(lock, 0);
    TracyCSharedLockAfterTryLock(lock, 1);
    TracyCSharedLockAfterUnlock(lock);
    TracyCSharedLockAfterTrySharedLock(lock, 1);
    TracyCSharedLockAfterSharedUnlock(lock);
    TracyCSharedLockTerminate(lock);
    (void)lock;
}

#ifdef TRACY_ENABLE
static void direct_calls(int count)
{
    static char blocks[2];
    ___tracy_emit_memory_alloc(&blocks[0], 1);
    ___tracy_emit_memory_alloc_callstack(&blocks[1], 1, 0);
    ___tracy_emit_memory_free(&blocks[0]);
    ___tracy_emit_memory_free_callstack(&blocks[1], 0);
    ___tracy_emit_memory_alloc_named(&blocks[0], 1, "meshes");
    ___tracy_emit_memory_alloc_callstack_named(&blocks[1], 1, 0, "meshes");
    ___tracy_emit_memory_free_named(&blocks[0], "meshes");
    ___tracy_emit_memory_free_callstack_named(&blocks[1], 0, "meshes");
    TracyCAllocN(&blocks[0], 1, "meshes");
    ___tracy_emit_memory_discard("meshes");
    TracyCAllocN(&blocks[0], 1, "meshes");
    ___tracy_emit_memory_discard_callstack("meshes", 1);

    ___tracy_emit_logString(TracyMessageSeverityError, 0xFF, 0, 6, "failed and more");
    ___tracy_emit_logStringL(TracyMessageSeverityTrace, 0, 0, "traced");
    TracyCPlotI("time", ___tracy_get_time());

    /* clang-format off */
    /* NOLINTBEGIN(readability-braces-around-statements): 0.13's semicolon would end the `if` */
    if (count > 1) TracyCMessageL("with arguments"); else TracyCMessage("plain and more", 5);
    /* NOLINTEND(readability-braces-around-statements) */
    /* clang-format on */
}
#endif

int main(int count, char **arguments)
{
    (void)arguments;
    TracyCZoneN(zone, "formatted", 1);
    TracyCZoneTextF(zone, "%d items", 3);
    TracyCZoneTextF(zone, "%5000d", 1);
    TracyCZoneNameF(zone, "%s", "renamed");
    TracyCZoneEnd(zone);
    shared_lock();
#ifdef TRACY_ENABLE
    direct_calls(count);
#endif
    return count - 1;
}
