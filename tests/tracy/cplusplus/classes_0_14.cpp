/* classes_0_14.cpp: a program written for what Tracy 0.14 added to its C++ header. It includes the
 * headers without their folder, as Tracy's examples do. With an argument it opens many sections. */
#define FLR_TRACY_0_14
#include "Tracy.hpp"
#include "TracyC.h"
#include "common/TracyVersion.hpp"

#include <thread>

static_assert(tracy::Version::Minor == 14, "the headers say which interface they have");

namespace
{

void sections()
{
    TracySectionSetup(2, "%s screens", "menu");
    const uint32_t level = TracySectionEnter("level %d", 1);
    const uint32_t inventory = TracySectionEnterCategory(2, "inventory");
    std::thread([&] { TracySectionLeave(level); }).join();
    const uint32_t open = TracySectionEnterCategory(65535, "left open");
    TracySectionLeave(level);
    TracySectionLeave(0);
    TracySectionLeave(inventory);
    static_cast<void>(level + inventory + open);
}

/* One section outlasts many that pass, and then more are opened than there is room for. */
void many_sections()
{
    const uint32_t lasting = TracySectionEnter("lasting");
    for (int turn = 0; turn < 4100; turn++) {
        const uint32_t passing = TracySectionEnter("passing");
        TracySectionLeave(passing);
        static_cast<void>(passing);
    }
    for (int turn = 0; turn < 4096; turn++) {
        static_cast<void>(TracySectionEnter("piled"));
    }
    TracySectionLeave(lasting);
    static_cast<void>(lasting);
}

#ifdef TRACY_ENABLE
static_assert(static_cast<int>(tracy::GpuContextType::WebGPU) == 10 &&
                  tracy::GpuContextCalibration == 1 &&
                  static_cast<int>(tracy::MessageSourceType::Tracy) == 1,
              "these have Tracy's values");

/* Tracy's manual has this callback allocate with tracy_malloc_fast. */
char *read_source(void * /* data */, const char * /* file */, size_t &size)
{
    size = 1;
    return static_cast<char *>(tracy::tracy_malloc_fast(size));
}

void helpers()
{
    size_t size = 0;
    const tracy::SourceContentsCallback callback = read_source;
    tracy::tracy_free_fast(callback(nullptr, "", size));
    /* 0.13's semicolon would not fit in an expression. */
    tracy::ProfilerAvailable() ? TracySetProgramName("game") : abort();
}
#endif

} // namespace

int main(int count, char ** /* arguments */)
{
    if (count > 1) {
        many_sections();
        return 0;
    }
    sections();
    TracyLogString(tracy::MessageSeverity::Warning, tracy::Color::Blue, 0, "literal");
    TracyLogString(tracy::MessageSeverity::Info, 0, 1, 5, "sized and more");
    TracyParameterSetup(0, "ignored", TracyParamTypeTrigger, 0);
    static_cast<void>(tracy::GetThreadHandle());
#ifdef TRACY_ENABLE
    helpers();
    tracy::SetThreadName("game loop");
    TracyMessageL(tracy::GetThreadName(tracy::GetThreadHandle()));
    TracyPlot("thread", tracy::GetThreadHandle());
    TracyAppInfo(tracy::GetUserLogin(), strlen(tracy::GetUserLogin()));
#endif
    return 0;
}
