/* stdio.c: sees what the C library's streams write. glibc calls `write` inside itself, where
 * nothing can stand in front, but it gets there through a table of functions that it exports. With
 * two entries of that replaced, every stream keeps its descriptor, its buffer and its behaviour. */
#include "recorder/adapters/preload/calls.h"
#include "recorder/os/redirect.h"

#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#define TABLE_ENTRIES 21
#define CHANGES_PER_TABLE 2

typedef ssize_t file_write(FILE *stream, const void *data, ssize_t size);
typedef int file_close(FILE *stream);

#define OF_GLIBC __attribute__((weak, visibility("default")))
extern file_write glibcs_write __asm__("_IO_file_write") OF_GLIBC;
extern file_close glibcs_close __asm__("_IO_file_close") OF_GLIBC;
extern uintptr_t narrow_table[TABLE_ENTRIES] __asm__("_IO_file_jumps") OF_GLIBC;
extern uintptr_t wide_table[TABLE_ENTRIES] __asm__("_IO_wfile_jumps") OF_GLIBC;
/* A program may point `stdout` at a stream that it has freed since. */
/* NOLINTBEGIN(cert-fio38-c,misc-non-copyable-objects) */
extern FILE first_stdout __asm__("_IO_2_1_stdout_") OF_GLIBC;
extern FILE first_stderr __asm__("_IO_2_1_stderr_") OF_GLIBC;
/* NOLINTEND(cert-fio38-c,misc-non-copyable-objects) */

/* glibc's tries until all is written, or a write fails. */
static ssize_t write_of_stream(FILE *stream, const void *data, ssize_t size)
{
    ssize_t written = glibcs_write(stream, data, size);
    bool is_whole = written == size;
    if (!is_whole) {
        flr_after_failure("write", errno, stream->_fileno);
    }
    flr_after_write(stream->_fileno, &(struct iovec){(void *)data, (size_t)size}, 1,
                    is_whole || errno == EAGAIN || errno == EINTR ? written : -1);
    return written;
}

/* Whatever gets the descriptor of stdout next is not the file that it shared with stderr. */
static int close_of_stream(FILE *stream)
{
    int descriptor = stream->_fileno;
    int result = glibcs_close(stream);
    if (descriptor == STDOUT_FILENO) {
        flr_preload_streams_changed_();
    }
    return result;
}

static void keep_unflushed(FILE *stream)
{
    if (stream && stream->_IO_write_ptr > stream->_IO_write_base && ftrylockfile(stream) == 0) {
        struct iovec part = {stream->_IO_write_base,
                             (size_t)(stream->_IO_write_ptr - stream->_IO_write_base)};
        flr_after_write(stream->_fileno, &part, 1, (long)part.iov_len);
        funlockfile(stream);
    }
}

/* The C library flushes its streams only after the exit dump. */
static void before_exit_dump(int status, void *unused)
{
    (void)status;
    (void)unused;
    keep_unflushed(&first_stderr);
    keep_unflushed(&first_stdout);
}

/* Returns how many changes it has listed. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the changes are to its entries */
static size_t list_changes(uintptr_t *table, struct flr_change *changes)
{
    size_t count = 0;
    for (size_t index = 0; table && index < TABLE_ENTRIES && count < CHANGES_PER_TABLE; index++) {
        if (table[index] != 0 && table[index] == (uintptr_t)glibcs_write) {
            changes[count++] = (struct flr_change){&table[index], (uintptr_t)write_of_stream};
        } else if (table[index] != 0 && table[index] == (uintptr_t)glibcs_close) {
            changes[count++] = (struct flr_change){&table[index], (uintptr_t)close_of_stream};
        }
    }
    return count;
}

void flr_follow_stdio(void)
{
    int saved_errno = errno;
    struct flr_change changes[2 * CHANGES_PER_TABLE];
    size_t count = list_changes(narrow_table, changes);
    count += list_changes(wide_table, changes + count);
    flr_overwrite(changes, count);
    on_exit(before_exit_dump, NULL); /* the last to be registered is the first to run */
    errno = saved_errno;
}
