/* libfuzzer.c: hands a target to libFuzzer. With --seeds=FOLDER it first writes its seeds there. */
#include "tests/fuzz/support/target.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *seed_folder;

static void write_seed(struct flr_text seed)
{
    static unsigned serial;
    char *path = format_string("%s/seed-%u", seed_folder, serial++);
    FILE *file = fopen(path, "wbe");
    CHECK_ABOUT(file != NULL && fwrite(seed.bytes, 1, seed.length, file) == seed.length &&
                    fclose(file) == 0,
                flr_text_of(path));
    free(path);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    static const struct flr_text option = FLR_TEXT("--seeds=");
    for (int index = 1; index < *count; index++) {
        if (text_starts_with(flr_text_of((*arguments)[index]), option)) {
            seed_folder = (*arguments)[index] + option.length;
            make_seeds(write_seed);
        }
    }
    /* A target may fork at its first input. That must come before libFuzzer starts a thread, which
     * could hold a lock of the sanitizer's allocator just then. */
    check_input((struct flr_text)FLR_TEXT(""));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    check_input((struct flr_text){(const char *)bytes, (uint32_t)size});
    return 0;
}
