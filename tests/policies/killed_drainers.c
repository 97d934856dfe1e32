#include "tests/policies/killed_drainers.h"

#include "recorder/drain/drainer.h"
#include "recorder/output/dump/region_image.h"
#include "recorder/region/recording.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

bool is_in_pass;

static uint64_t seed;
static const struct flr_region *region;
static struct flr_drainer *drainers[2];
static uint64_t turn;
static void (*check_rows)(struct flr_decoder *decoder);
static jmp_buf killed;

void play_seeds(void (*play)(void), const char *settings, uint64_t seeds)
{
    const char *first = getenv("FLR_FIRST_SEED");
    for (uint64_t count = 0; count < seeds; count++) {
        shared[SEED] = (first ? strtoull(first, NULL, 10) : 1) + count;
        print_message("seed %lu\n", shared[SEED]);
        host_run(play, settings);
        command(0, "rm regions/*");
    }
}

uint64_t below(uint64_t limit)
{
    return random_below(&seed, limit);
}

void start_drainers(void (*check)(struct flr_decoder *decoder))
{
    seed = shared[SEED];
    check_rows = check;
    start_stepped();
    const struct flr_recording *recording = flr_recording_enter();
    region = &recording->backing.region;
    for (int side = 0; side < 2; side++) {
        drainers[side] =
            flr_drainer_create(region, flr_attached.runtime,
                               (struct flr_drainer_hooks){.pid = (uint32_t)getpid(),
                                                          .slow_rules = &recording->settings.slow});
    }
}

void drain_in_turn(uint64_t handover_odds)
{
    turn += below(handover_odds) == 0;
    if (setjmp(killed) != 0) {
        turn++;
    }
    is_in_pass = true;
    REQUIRE(flr_drainer_pass_in_turn(drainers[turn % 2], flr_monotonic_ns()));
    is_in_pass = false;
}

void check_region(void)
{
    is_in_pass = false;
    struct flr_region_image image;
    REQUIRE(!flr_region_image_take(&image, region->header, region->bytes, false));
    check_rows(flr_decoder_open(image.bytes, image.size, image.workspace));
    flr_region_image_release(&image);
}

void perhaps_die(uint64_t odds)
{
    if (is_in_pass && below(odds) == 0) {
        check_region();
        shared[KILLS]++;
        longjmp(killed, 1);
    }
}

json_object *parse_member(struct flr_text extra, const char *key)
{
    size_t length = strlen(key);
    if (extra.length <= length || memcmp(extra.bytes, key, length) != 0) {
        return NULL;
    }
    char *text = strndup(extra.bytes + length, extra.length - length);
    json_object *value = json_tokener_parse(text);
    REQUIRE(value);
    free(text);
    return value;
}

uint64_t member(json_object *object, const char *key)
{
    return (uint64_t)json_object_get_int64(json_object_object_get(object, key));
}
