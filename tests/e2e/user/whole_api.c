/* whole_api.c: a user's program that names all of the public header. It is built as C and as C++,
 * with the recorder and with FLR_DISABLE. */
#include <flightrec.h>

static void record(const char *text, uint64_t number)
{
    FLR_ZONE("scoped");
    FLR_ZONE(__func__);
    FLR_ZONE_AS(zone, "with a handle");
    flr_zone_text(zone, text);
    flr_zone_value(zone, number);
    flr_zone_color(zone, 0xFF0000);
    flr_zone_rename(zone, text);
    flr_zone begun = FLR_ZONE_BEGIN("explicit");
    flr_zone_end(begun);
    flr_zone_end(flr_zone_begin_named(text));
    flr_zone_end(flr_zone_begin_at(flr_site_intern(text, "function", "file", 1)));
    flr_thread_name(text);
    flr_message(text);
}

int main(int count, char **arguments)
{
    flr_options options = FLR_OPTIONS_INIT;
    options.format = FLR_FORMAT_JSONL;
    options.clock = FLR_CLOCK_AUTO;
    options.signal = FLR_SIGNAL_NONE;
    flr_start(&options);
    record(arguments[0], (uint64_t)count);
    flr_trigger(arguments[0]);
    int error = flr_dump("whole.jsonl");
    flr_stop();
    return error;
}
