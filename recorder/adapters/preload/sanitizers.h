/* sanitizers.h: functions whose address is NULL unless the program has that sanitizer. */
#ifndef FLR_PRELOAD_SANITIZERS_H
#define FLR_PRELOAD_SANITIZERS_H

/* AddressSanitizer has it too. */
__attribute__((weak, visibility("default"))) void __lsan_ignore_object(const void *block);

__attribute__((weak, visibility("default"))) void __tsan_init(void);

#endif
