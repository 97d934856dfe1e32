/* Its last logs are a short one, one whose bytes are no UTF-8, and one that is cut inside a
 * character. */
#include "flightrec.h"

#include <stddef.h>

int main(void)
{
    char accents[401] = "";
    for (size_t at = 0; at + 1 < sizeof accents; at += 2) {
        accents[at] = (char)0xC3;
        accents[at + 1] = (char)0xA9;
    }
    if (flr_start(NULL) != 0) {
        return 1;
    }
    for (int turn = -2; turn <= 0; turn++) {
        FLR_LOG("turn %d of %5.1f", turn, 2.5);
    }
    FLR_LOG("raw %s", "\xFF!");
    FLR_LOG("%s%s", accents, accents);
    return 0;
}
