/* crash.c: a crash in words, and the evidence for them. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/input/naming/runtime_frames.h"

#include <inttypes.h>
#include <signal.h>

#define MOST_MEMBERS_NAMED 4
#define MOST_NAMELESS_CALLERS 8
#define ERROR_CODES 4095 /* as the kernel returns them */

#define FAULT_WORDS(kind, name, words) words,

static struct place frame_at(const struct printer *out, size_t index)
{
    return place_of(json_object_array_get_idx(out->diagnosis->crash.frames, index));
}

/* In a stripped module, the nearest caller that has a name says more than an offset does. */
static void print_in_context(struct printer *out, const char *before, json_object *frames,
                             size_t index)
{
    struct place frame = place_of(json_object_array_get_idx(frames, index));
    print_frame(out, before, frame);
    for (size_t i = index + 1; frame.function.bytes == NULL && i <= index + MOST_NAMELESS_CALLERS;
         i++) {
        frame = place_of(json_object_array_get_idx(frames, i));
        if (!is_runtime_place(frame.symbol)) {
            print_text(out, " under ", frame.function, WIDEST_FUNCTION);
        }
    }
}

void print_sender(struct printer *out)
{
    const struct sender *sender = &out->start->sender;
    if (sender->record != NULL && sender->pid == 0) {
        print(out, ", sent from outside its pid namespace");
    } else if (sender->record != NULL) {
        print(out, ", sent by pid %" PRIu64, sender->pid);
        print_quoted(out, " ", text_or_none(sender->name));
    }
}

static bool has_access(const struct crash *crash, const char *access)
{
    return text_is(text_or_none(crash->access), access);
}

static const char *access_of(const struct crash *crash)
{
    return has_access(crash, "read")      ? "a read"
           : has_access(crash, "write")   ? "a write"
           : has_access(crash, "execute") ? "a call"
                                          : "a use";
}

static void print_fault(struct printer *out, const struct crash *crash)
{
    static const char *const all_words[] = {FAULT_KINDS(FAULT_WORDS)};
    enum fault_kind kind = out->diagnosis->crash.kind;
    const char *words = all_words[kind];
    print_signal(out);
    if (kind == FAULT_SENT) {
        print_sender(out);
        print(out, "%s", out->start->sender.record != NULL ? "," : ", sent with kill,");
    } else if (words == NULL && crash->has_address) {
        print(out, " at address 0x%" PRIx64, crash->address);
    } else if (words != NULL) {
        print(out, ", %s%s%s", out->diagnosis->crash.is_inferred ? "likely " : "",
              words[0] == '%' ? access_of(crash) : "", words + (words[0] == '%'));
        if (kind == FAULT_PAST_END || kind == FAULT_MISSING_PAGE) {
            print_text(out, " ", flr_text_of(basename(crash->mapping.path)), WIDEST_FUNCTION);
        }
        print(out, ",");
    }
}

/* The outermost of the helpers that the blame has passed over; or NO_TEXT. */
static struct flr_text helper_of(const struct printer *out)
{
    const struct crash_finding *finding = &out->diagnosis->crash;
    struct place helper = frame_at(out, finding->blamed - 1);
    return finding->blamed == 0 || finding->blamed == json_object_array_length(finding->frames) ||
                   is_runtime_place(helper.symbol)
               ? NO_TEXT
               : helper.function;
}

void print_crash_site(struct printer *out)
{
    static const char *const keys[] = {"function", "file", "line", "module", "offset"};
    const struct crash_finding *finding = &out->diagnosis->crash;
    const struct thread_state *thread = failing_thread_of(out->diagnosis);
    size_t index =
        finding->blamed < json_object_array_length(finding->frames) ? finding->blamed : 0;
    struct place frame = frame_at(out, index);
    if (frame.symbol != NULL) {
        bool has_jumped = index == 1 && has_access(&out->target->capture->crash, "execute");
        bool is_callee = index > 0 && finding->kind != FAULT_STACK_OVERFLOW && !has_jumped;
        /* Unlike an abort, another signal does not say by itself that the program gave up. */
        bool names_helper = is_callee && out->start->sender.record == NULL &&
                            out->start->signal != SIGABRT &&
                            print_text(out, " in ", helper_of(out), WIDEST_FUNCTION);
        print_in_context(out,
                         out->start->sender.record != NULL ? " while in "
                         : names_helper                    ? ", called from "
                         : is_callee                       ? " in a call from "
                                                           : " in ",
                         finding->frames, index);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        record_put_shared(out->results->head, keys[i],
                          json_object_object_get(frame.symbol, keys[i]));
    }
    if (thread != NULL && thread->episode != NULL && thread->episode->script != NULL) {
        print(out, out->line.bytes[out->line.size - 1] == ',' ? " under" : ", under");
        print_script_place(out, " ", thread->episode);
    }
    if (thread != NULL) {
        print(out, out->line.bytes[out->line.size - 1] == ',' ? " on " : ", on ");
        print_actor(out, thread->actors[0]->id);
    }
}

const char *crash_headline(struct printer *out)
{
    if (!is_crash(out->target->capture)) {
        return NULL;
    }
    const struct crash *crash = &out->target->capture->crash;
    print(out, "%s", crash->outcome_is_unknown ? "" : "Crash: ");
    print_fault(out, crash);
    print_crash_site(out);
    if (out->line.bytes[out->line.size - 1] == ',') {
        out->line.bytes[--out->line.size] = '\0';
    }
    print(out, "%s", out->diagnosis->deadlocks.count > 0 ? ", during a deadlock" : "");
    print_late_words(out);
    print(out, "%s", crash->outcome_is_unknown ? ": a crash, unless the program survived it" : "");
    return "crash";
}

void print_first_fault(struct printer *out)
{
    const struct crash_finding *handed = &out->diagnosis->handed;
    struct flr_text named = text_or_none(out->diagnosis->explanation.message.function);
    if (is_likely_first_fault(out->diagnosis) &&
        !same_known_text(named, text_at(json_object_array_get_idx(handed->frames, handed->blamed),
                                        "function"))) {
        print(out, ", just after a null dereference");
        print_in_context(out, handed->blamed > 0 ? " in a call from " : " in ", handed->frames,
                         handed->blamed);
    }
}

static void print_function(struct printer *out, const char *before, struct place frame)
{
    if (!print_text(out, before, frame.function, WIDEST_FUNCTION)) {
        print_frame(out, before, frame);
    }
}

/* The functions of the recursion, callers first. Each counts once, however many calls it has. */
static void print_members(struct printer *out, const struct crash_finding *finding)
{
    struct place named[MOST_MEMBERS_NAMED + 1];
    size_t count = 0;
    for (size_t i = finding->members.count; i-- > 0 && count < COUNT_OF(named);) {
        named[count] = frame_at(out, finding->members.items[i]);
        bool is_new = true;
        for (size_t other = 0; other < count; other++) {
            is_new &= !same_known_text(named[other].function, named[count].function);
        }
        count += is_new;
    }
    for (size_t i = 0; i < flr_min(count, MOST_MEMBERS_NAMED); i++) {
        print_function(out,
                       i == 0           ? "The recursion of "
                       : i + 1 == count ? " and "
                                        : ", ",
                       named[i]);
    }
    print(out, "%s", count > MOST_MEMBERS_NAMED ? " and others" : "");
}

static void print_overflow(struct printer *out, const struct crash *crash)
{
    const struct crash_finding *finding = &out->diagnosis->crash;
    size_t count = json_object_array_length(finding->frames);
    bool is_whole = crash->backtrace_is_whole || crash->backtrace_has_end;
    if (finding->huge_frame < count) {
        print_function(out, "One frame of ", frame_at(out, finding->huge_frame));
        print(out, " needs %s of stack, as a large local array or alloca does.",
              spell_bytes(crash->largest_frame_bytes).text);
        return;
    }
    if (finding->members.count == 0) {
        print(out, "The stack ran out after %s%s, and no recursion was seen.",
              is_whole ? "" : "at least ", spell_bytes(crash->stack_bytes).text);
        return;
    }
    uint64_t depth = 0;
    record_get_u64(frame_at(out, finding->recursion_end - 1).symbol, "frame", &depth);
    print_members(out, finding);
    print(out, " is %s%s frames deep", is_whole ? "" : "at least ", spell_count(depth + 1).text);
    if (crash->stack_bytes > 0) {
        print(out, ", in %s of stack", spell_bytes(crash->stack_bytes).text);
    }
    if (finding->origin < count) {
        print_in_context(out, ". It began in ", finding->frames, finding->origin);
    }
    print(out, ".");
}

static void print_file_page(struct printer *out, const struct crash *crash)
{
    const struct mapping *mapping = &crash->mapping;
    print(out, "Address 0x%" PRIx64 " is byte %s", crash->address,
          spell_count(mapping->offset + (crash->address - mapping->start)).text);
    print_text(out, " of ", flr_text_of(mapping->path), WIDEST_PATH);
    if (mapping->has_file_bytes) {
        print(out, ", which has %s bytes", spell_count(mapping->file_bytes).text);
    }
    print(out, ". %s",
          out->diagnosis->crash.kind == FAULT_PAST_END
              ? "The file was truncated, or mapped beyond its size."
          : mapping->has_file_bytes
              ? "Its file system is full, its device failed, or it was shorter a moment ago."
              : "That is past its end, or its file system is full or has failed.");
}

static void print_mapping(struct printer *out, const struct crash *crash)
{
    const struct mapping *mapping = &crash->mapping;
    print(out, "Address 0x%" PRIx64, crash->address);
    if (mapping->permissions == NULL) {
        print(out, "%s",
              crash->code != SEGV_MAPERR ? " is mapped, but does not allow that."
              : crash->address >= UINT64_MAX - ERROR_CODES
                  ? " is just below null, as MAP_FAILED or a negative offset would be."
                  : " is not mapped: a pointer is stale or corrupt, or an index is out of bounds.");
        return;
    }
    json_object *variable = value_keep(
        out->target->arena, symbols_variable(out->target->symbols, crash->address, AT_THE_END));
    if (!print_text(out, " is in the variable ", text_at(variable, "variable"), WIDEST_FUNCTION)) {
        print(out, " is byte %s of a mapping of %s",
              spell_count(crash->address - mapping->start).text,
              spell_bytes(mapping->end - mapping->start).text);
    }
    if (mapping->path != NULL && mapping->path[0] != '\0') {
        print_text(out, ", in ", flr_text_of(mapping->path), WIDEST_PATH);
    }
    print_text(out, ", with the permissions ", flr_text_of(mapping->permissions), WIDEST_FUNCTION);
    print(out, ".");
}

static void print_helper(struct printer *out, const struct crash *crash)
{
    struct flr_text helper = helper_of(out);
    if (helper.bytes == NULL) {
        return;
    }
    bool is_abort = crash->signal == SIGABRT;
    print(out, "%s", out->line.size > 0 ? " " : "");
    print_text(out, is_abort ? "The program ended itself through " : "The fault is within ", helper,
               WIDEST_FUNCTION);
    print(out, is_abort ? "." : ", so it may be on purpose.");
}

void print_crash_evidence(struct printer *out)
{
    const struct crash *crash = &out->target->capture->crash;
    enum fault_kind kind = out->diagnosis->crash.kind;
    if (kind == FAULT_STACK_OVERFLOW) {
        print_overflow(out, crash);
    } else if (kind == FAULT_PAST_END || kind == FAULT_MISSING_PAGE) {
        print_file_page(out, crash);
    } else if (kind == FAULT_NULL_POINTER) {
        print(out, "It was %s of address 0x%" PRIx64, access_of(crash), crash->address);
        print(out,
              crash->address != 0 ? ", as of a field at offset %" PRIu64 " from a null pointer."
                                  : ", through a null pointer.",
              crash->address);
    } else if (kind == FAULT_BAD_RETURN) {
        print(out, "The return address is 0x%" PRIx64 ", so something has overwritten the stack.",
              crash->pointer);
    } else if (kind == FAULT_NON_CANONICAL || (kind == FAULT_NO_CODE && !crash->has_address)) {
        print(out,
              "0x%" PRIx64 " can be no address. The pointer was overwritten, never set, or read "
              "from freed memory.",
              crash->has_address ? crash->address : crash->pointer);
    } else if (kind == FAULT_NO_CODE || kind == FAULT_READ_ONLY || kind == FAULT_PROTECTED ||
               kind == FAULT_UNMAPPED) {
        print_mapping(out, crash);
    } else if (kind == FAULT_GENERAL_PROTECTION) {
        print(out, "The kernel gave no address, as for a misaligned vector, a corrupt pointer, a "
                   "privileged instruction, or a signal handler with no room on the stack.");
    } else if (kind == FAULT_DIVISION && crash->code == FPE_INTDIV) {
        print(out, "The divisor was 0; or it was -1, and the dividend the least integer.");
    } else if (kind == FAULT_ILLEGAL) {
        print(out, "The code was built for another processor, or is corrupt.");
    } else if (kind == FAULT_TRAP) {
        print(out, "It is there on purpose: for a failed check, a breakpoint, or a path that the "
                   "compiler knew to be undefined.");
    } else if (kind == FAULT_FORBIDDEN_CALL) {
        print(out, "The call's number is %" PRIu64 ".", crash->system_call);
    } else if (kind == FAULT_SENT && out->start->sender.record != NULL) {
        print(out,
              "No instruction faulted: the backtrace is only what the signal, from uid %" PRIu64
              ", interrupted.",
              out->start->sender.uid);
    }
    const struct fatal_message *message = &out->diagnosis->explanation.message;
    if (kind == FAULT_UNKNOWN && message->kind == FATAL_LIBC &&
        matches_any(message->what, "*corrupt* *invalid*size* *unaligned*")) {
        print(out,
              "That call may only have found the damage, which any code can have done earlier, "
              "by an overflow or through a freed pointer.");
    }
    if (kind != FAULT_SENT && kind != FAULT_STACK_OVERFLOW) {
        print_helper(out, crash);
    }
}
