#include "recorder/os/seccomp_hook.h"

#include "recorder/os/redirect.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define TEXT_OF(number) #number
#define NUMBER(macro) TEXT_OF(macro)

/* Both supported processors pass integers the same way, variadic or not. */
typedef long any_call(long, long, long, long, long, long, long);

any_call flr_pass_system_call;
any_call flr_inspect_system_call;
void *_Atomic flr_original_syscall;

static void *_Atomic original_prctl;
static void (*hook)(void);

/* Every other call goes on by a jump. Many a thread blocks there, and its stack is to have no frame
 * of ours. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl flr_pass_system_call\n"
        ".hidden flr_pass_system_call\n"
        ".type flr_pass_system_call, %function\n"
        "flr_pass_system_call:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "endbr64\n"
        "cmpl $" NUMBER(SYS_seccomp) ", %edi\n"
        "je flr_inspect_system_call\n"
        "cmpl $" NUMBER(SYS_prctl) ", %edi\n"
        "je flr_inspect_system_call\n"
        "jmp *flr_original_syscall(%rip)\n"
#else
        "hint 34\n" /* bti c */
        "cmp w0, " NUMBER(SYS_seccomp) "\n"
        "b.eq 1f\n"
        "cmp w0, " NUMBER(SYS_prctl) "\n"
        "b.eq 1f\n"
        "adrp x16, flr_original_syscall\n"
        "ldr x16, [x16, :lo12:flr_original_syscall]\n"
        "br x16\n"
        "1: b flr_inspect_system_call\n"
#endif
        ".cfi_endproc\n"
        ".size flr_pass_system_call, .-flr_pass_system_call\n"
        ".popsection\n");
/* clang-format on */

long flr_inspect_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    if ((int)number == SYS_prctl ? (int)a == PR_SET_SECCOMP
                                 : (unsigned)a <= SECCOMP_SET_MODE_FILTER) {
        hook();
    }
    return (__extension__(any_call *) flr_original_syscall)(number, a, b, c, d, e, f);
}

static int inspect_prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP) {
        hook();
    }
    return (__extension__(__typeof__(prctl) *) original_prctl)(option, a, b, c, d);
}

bool flr_hook_seccomp(void (*before_filter)(void))
{
    static const struct flr_redirection calls[] = {
        {"prctl", __extension__(void *) inspect_prctl, &original_prctl},
        {"syscall", __extension__(void *) flr_pass_system_call, &flr_original_syscall}};
    hook = before_filter;
    return flr_redirect_all(calls, sizeof calls / sizeof *calls);
}
