/* machine.c: the calls that record what a collector has learnt about scheduling and the machine. */
#include "runtime/tracks/record.h"

static void draft_if_known(struct flr_draft *draft, enum flr_field field, int32_t value)
{
    if (value != FLR_UNKNOWN && (value >= 0 || flr_fields[field].type == FLR_TYPE_I64)) {
        flr_draft_number(draft, field, (uint64_t)(int64_t)value);
    }
}

void flr_context_switch(int32_t cpu, uint64_t previous_thread, uint64_t next_thread,
                        int32_t previous_priority, int32_t next_priority, int32_t previous_cstate,
                        const char *reason, const char *previous_state)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_CONTEXT_SWITCH, );
    draft_if_known(&draft, FLR_FIELD_CPU, cpu);
    flr_draft_nonzero(&draft, FLR_FIELD_PREV_THREAD, previous_thread);
    flr_draft_nonzero(&draft, FLR_FIELD_NEXT_THREAD, next_thread);
    draft_if_known(&draft, FLR_FIELD_PREVIOUS_CSTATE, previous_cstate);
    draft_if_known(&draft, FLR_FIELD_PREV_PRIORITY, previous_priority);
    draft_if_known(&draft, FLR_FIELD_NEXT_PRIORITY, next_priority);
    flr_draft_optional_string(&draft, FLR_FIELD_CONTEXT_REASON, reason, FLR_SHORT_TEXT_BYTES);
    flr_draft_optional_string(&draft, FLR_FIELD_CONTEXT_STATE, previous_state,
                              FLR_SHORT_TEXT_BYTES);
    flr_draft_record(&draft, runtime);
}

void flr_thread_wakeup(int32_t cpu, uint64_t thread, int32_t priority_boost, const char *reason)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_THREAD_WAKEUP, );
    draft_if_known(&draft, FLR_FIELD_VALUE_I64, priority_boost);
    draft_if_known(&draft, FLR_FIELD_CPU, cpu);
    flr_draft_nonzero(&draft, FLR_FIELD_TARGET_THREAD, thread);
    flr_draft_optional_string(&draft, FLR_FIELD_CONTEXT_REASON, reason, FLR_SHORT_TEXT_BYTES);
    flr_draft_record(&draft, runtime);
}

void flr_thread_context(uint64_t thread, const char *name)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_THREAD_CONTEXT, );
    flr_draft_optional_string(&draft, FLR_FIELD_NAME, name, FLR_MAX_THREAD_NAME_BYTES);
    flr_draft_number(&draft, FLR_FIELD_TARGET_THREAD, thread);
    flr_draft_record(&draft, runtime);
}

void flr_thread_pid(uint64_t thread, uint64_t pid)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_THREAD_PID, );
    flr_draft_number(&draft, FLR_FIELD_TARGET_THREAD, thread);
    flr_draft_nonzero(&draft, FLR_FIELD_PID, pid);
    flr_draft_record(&draft, runtime);
}

void flr_cpu_topology(uint32_t cpu, uint32_t package, uint32_t die, uint32_t core)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_CPU_TOPOLOGY, );
    flr_draft_number(&draft, FLR_FIELD_CPU, cpu);
    flr_draft_number(&draft, FLR_FIELD_CPU_PACKAGE, package);
    flr_draft_number(&draft, FLR_FIELD_CPU_DIE, die);
    flr_draft_number(&draft, FLR_FIELD_CPU_CORE, core);
    flr_draft_record(&draft, runtime);
}

void flr_system_time(double load)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_SYS_TIME, );
    if (__builtin_isfinite(load)) {
        flr_draft_real(&draft, FLR_FIELD_VALUE_F64, load);
        flr_draft_record(&draft, runtime);
    }
}

void flr_system_power(const char *domain, uint64_t microjoules)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_SYS_POWER, );
    flr_draft_optional_string(&draft, FLR_FIELD_NAME, domain, FLR_SHORT_TEXT_BYTES);
    flr_draft_number(&draft, FLR_FIELD_POWER_DELTA_UJ, microjoules);
    flr_draft_record(&draft, runtime);
}
