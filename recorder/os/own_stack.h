/* own_stack.h: moves the crash handler's work off the host's alternate stack, which may be as small
 * as 8 KiB. Context: one thread at a time, with every signal blocked. */
#ifndef FLR_OS_OWN_STACK_H
#define FLR_OS_OWN_STACK_H

#include <stdbool.h>
#include <stddef.h>

void flr_run_on_own_stack(void (*work)(void *), void *argument);

/* The same on the caller's memory, which is aligned to 16 bytes. */
void flr_run_on_stack(void (*work)(void *), void *argument, char *memory, size_t size);

/* The same on a stack that is mapped for the call, so for any thread. False without memory. */
bool flr_run_on_new_stack(void (*work)(void *), void *argument);

/* Only changes the stack, so FLR_SET_ID_SIGNAL must be blocked too. `top` is aligned to 16 bytes.
 */
void flr_call_on_stack(void *argument, void (*work)(void *), void *top);

#endif
