/* adapted.c: the adapters' calls that are made of other calls' parts. */
#include "runtime/calls/adapted.h"

#include "runtime/calls/locks.h"
#include "runtime/sites/site_use.h"
#include "runtime/sites/switch.h"

bool flr_may_call_kernel_(void)
{
    return flr_writer_may_call_kernel(&flr_this_writer, FLR_PEEK(&flr_attached.runtime));
}

flr_zone flr_zone_begin_unlisted_(const flr_site *site)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_ZONE_BEGIN, 0);
    if (!flr_switch_is_on(site->name)) {
        return 0;
    }
    FLR_COUNT(&runtime->memory.sites->overflows, 1);
    flr_draft_site_text(&draft, site);
    return flr_draft_record(&draft, runtime);
}

void flr_lock_waiting_from_(flr_lock lock, bool shared, uintptr_t caller)
{
    if (lock != 0 && (shared || !flr_lock_is_own(lock))) {
        flr_lock_blocking_(lock, shared, (struct flr_caller){.address = caller});
    }
}

void flr_lock_obtained_from_(flr_lock lock, bool shared, uintptr_t caller)
{
    flr_lock_conclude_try_(lock, shared, true, (struct flr_caller){.address = caller});
}

void flr_lock_tried_from_(flr_lock lock, bool shared, bool obtained, uintptr_t caller)
{
    flr_lock_conclude_try_(lock, shared, obtained,
                           (struct flr_caller){.address = caller, .only_tries = true});
}
