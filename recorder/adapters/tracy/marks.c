/* marks.c: Tracy's thread names, messages, frames and plots. */
#include "recorder/adapters/tracy/locations.h"

#include <errno.h>
#include <sys/prctl.h>

enum {
    INFO = 2 /* TracyMessageSeverityInfo */
};

/* Programs count on Tracy to name the thread for top and the debugger as well. */
void ___tracy_set_thread_name(const char *name)
{
    start_if_early();
    if (name) {
        int saved_errno = errno;
        prctl(PR_SET_NAME, name);
        errno = saved_errno;
    }
    flr_thread_name(name);
}

/* Info is the severity of every plain message, and is left out. */
static void message(const char *text, int8_t severity, uint32_t color, int32_t depth,
                    uintptr_t caller)
{
    start_if_early();
    flr_colored_message_(text, color, severity == INFO ? FLR_UNKNOWN : (uint8_t)severity);
    add_stack(depth, caller);
}

void ___tracy_emit_logString(int8_t severity, int32_t color, int32_t depth, size_t size,
                             const char *text)
{
    TERMINATED(copy, text, size);
    message(copy, severity, (uint32_t)color, depth, CALLER);
}

void ___tracy_emit_logStringL(int8_t severity, int32_t color, int32_t depth, const char *text)
{
    message(text, severity, (uint32_t)color, depth, CALLER);
}

void ___tracy_emit_message(const char *text, size_t size, int32_t depth)
{
    TERMINATED(copy, text, size);
    message(copy, INFO, 0, depth, CALLER);
}

void ___tracy_emit_messageC(const char *text, size_t size, uint32_t color, int32_t depth)
{
    TERMINATED(copy, text, size);
    message(copy, INFO, color, depth, CALLER);
}

void ___tracy_emit_messageL(const char *text, int32_t depth)
{
    message(text, INFO, 0, depth, CALLER);
}

void ___tracy_emit_messageLC(const char *text, uint32_t color, int32_t depth)
{
    message(text, INFO, color, depth, CALLER);
}

void ___tracy_emit_message_appinfo(const char *text, size_t size)
{
    start_if_early();
    TERMINATED(copy, text, size);
    flr_app_info(copy);
}

void ___tracy_emit_frame_mark(const char *name)
{
    start_if_early();
    flr_frame_mark(name);
}

/* A frame runs from one mark to the next, so a mark at the end would make the pause a frame too.
 * The start is the mark, and a zone runs from it to the end. The place's note is that zone. */
static struct place *frame_set(const char *name)
{
    return flr_tracy_named_place(name ? name : "default", "FrameMarkStart");
}

void ___tracy_emit_frame_mark_start(const char *name)
{
    start_if_early();
    struct place *set = frame_set(name);
    if (set) {
        flr_zone_end(atomic_exchange(&set->note, 0));
    }
    flr_frame_mark(name);
    if (set) {
        flr_zone_end(atomic_exchange(&set->note, flr_zone_begin_if_on_(&set->site)));
    }
}

void ___tracy_emit_frame_mark_end(const char *name)
{
    struct place *set = frame_set(name);
    if (set) {
        flr_zone_end(atomic_exchange(&set->note, 0));
    }
}

void ___tracy_emit_frame_image(const void *image, uint16_t width, uint16_t height,
                               uint8_t frames_ago, int32_t flip)
{
    (void)image;
    (void)frames_ago;
    (void)flip;
    start_if_early();
    FLR_LOG("frame image %dx%d", width, height);
}

void ___tracy_emit_plot(const char *name, double value)
{
    start_if_early();
    flr_plot(name, value);
}

void ___tracy_emit_plot_float(const char *name, float value)
{
    ___tracy_emit_plot(name, value);
}

void ___tracy_emit_plot_int(const char *name, int64_t value)
{
    start_if_early();
    flr_plot_int(name, value);
}

void ___tracy_emit_plot_config(const char *name, int32_t format, int32_t step, int32_t fill,
                               uint32_t color)
{
    static const char *const units[] = {"number", "bytes", "percent", "watts"};
    start_if_early();
    const char *unit = (size_t)format < sizeof units / sizeof units[0] ? units[format] : NULL;
    flr_plot_configure(name,
                       &(flr_plot_style){.unit = unit, .color = color, .step = step, .fill = fill});
}
