#include "recorder/output/dump/worth.h"

#include "recorder/format/frame.h"
#include "recorder/os/signals.h"
#include "recorder/output/dump/names.h"

#include <fcntl.h>
#include <unistd.h>

const char *flr_worth_name(enum flr_worth worth)
{
    static const char *const names[FLR_WORTHS] = {
        "a routine stop", "a request", "a hang", "a sudden end", "a sudden end during a hang",
        "a deadlock",     "a crash"};
    return names[worth];
}

static enum flr_worth with_stall(enum flr_worth worth, enum flr_stall stall)
{
    if (worth == FLR_WORTH_SUDDEN_END && stall == FLR_STALL_HANG) {
        return FLR_WORTH_KILLED_HANG;
    }
    return (enum flr_worth)flr_max(worth, stall == FLR_STALL_DEADLOCK ? FLR_WORTH_DEADLOCK
                                          : stall == FLR_STALL_HANG   ? FLR_WORTH_HANG
                                                                      : FLR_WORTH_ROUTINE);
}

enum flr_worth flr_worth_of_region(const struct flr_region_header *header)
{
    if (flr_is_crash_signal((int)FLR_PEEK(&header->fault.signal))) {
        return FLR_WORTH_CRASH;
    }
    int end = FLR_PEEK(&header->end);
    bool is_routine =
        flr_region_may_have_exited(header) || flr_is_routine_stop(end) || end == FLR_END_EXITED;
    return with_stall(is_routine ? FLR_WORTH_ROUTINE : FLR_WORTH_SUDDEN_END,
                      (enum flr_stall)FLR_PEEK(&header->stall));
}

/* Returns the row as a string, in which its `flightrec` members are JSON in either format. */
static const char *cut_out_start_row(char *head, size_t size)
{
    if (size > FLR_FILE_HEADER_BYTES && memcmp(head, FLR_FLIGHT_MAGIC, FLR_MAGIC_BYTES) == 0) {
        struct flr_frame_walk walk = flr_frame_walk_from(head, size, FLR_FILE_HEADER_BYTES);
        for (struct flr_frame frame; flr_frame_walk_next(&walk, &frame);) {
            if (frame.type == FLR_FRAME_START) {
                for (size_t at = frame.offset; at < frame.offset + frame.size; at++) {
                    head[at] = (char)(head[at] == '\0' ? ' ' : head[at]);
                }
                head[frame.offset + frame.size] = '\0';
                return head + frame.offset;
            }
        }
        return "";
    }
    head[size] = '\0';
    head[strcspn(head, "\n")] = '\0';
    return head;
}

/* Empty if it cannot be read. */
static const char *read_start_row(int folder, const char *name, char room[FLR_DUMP_HEAD_BYTES])
{
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0) {
        return "";
    }
    ssize_t got = read(file, room, FLR_DUMP_HEAD_BYTES - 1);
    close(file);
    return got > 0 ? cut_out_start_row(room, (size_t)got) : "";
}

/* A tag may have the same key, but its value is a string. */
static bool has_number(const char *row, const char *key)
{
    for (const char *at = row; (at = strstr(at, key)) != NULL; at++) {
        if (at[strlen(key)] != '"') {
            return true;
        }
    }
    return false;
}

enum flr_worth flr_worth_of_dump(int folder, const char *name, char room[FLR_DUMP_HEAD_BYTES])
{
    if (flr_dump_name_has_cause(name, "crash")) {
        return FLR_WORTH_CRASH;
    }
    const char *row = read_start_row(folder, name, room);
    /* An end that nobody explained may well have been an exit. */
    enum flr_worth worth =
        flr_dump_name_has_cause(name, "exit") || flr_dump_name_has_cause(name, "unknown")
            ? FLR_WORTH_ROUTINE
            : FLR_WORTH_REQUESTED;
    if (flr_dump_name_has_cause(name, "killed") ||
        (has_number(row, "\"exit_status\":") && !strstr(row, "\"exit_status\":0"))) {
        worth = FLR_WORTH_SUDDEN_END;
    } else if (flr_dump_name_has_cause(name, "recovered")) {
        bool is_routine = has_number(row, "\"stop_signal\":") ||
                          has_number(row, "\"exit_status\":") ||
                          strstr(row, "\"may_have_exited\":true");
        worth = has_number(row, "\"signal\":") ? FLR_WORTH_CRASH
                : is_routine                   ? FLR_WORTH_ROUTINE
                                               : FLR_WORTH_SUDDEN_END;
    }
    bool hangs = strstr(row, "\"keep_as\":\"hang\"") || strstr(row, "\"open\":true");
    return with_stall(worth, strstr(row, "\"keep_as\":\"deadlock\"") ? FLR_STALL_DEADLOCK
                             : hangs                                 ? FLR_STALL_HANG
                                                                     : FLR_STALL_NONE);
}
