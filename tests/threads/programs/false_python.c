/* Exports what CPython does, but with structures that lead in circles and to no objects. */
#include <stdint.h>
#include <unistd.h>

#define WORDS 1024

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
__attribute__((visibility("default"))) const unsigned long Py_Version = 0x030B00F0;
__attribute__((visibility("default"))) void *_PyRuntime[WORDS];

int main(void)
{
    for (int index = 0; index < WORDS; index++) {
        _PyRuntime[index] = _PyRuntime;
    }
    for (;;) {
        pause();
    }
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
