// Fails in the way that its argument names.
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <mutex>
#include <string>

namespace logging
{
class LogMessageFatal
{
  public:
    explicit LogMessageFatal(const char *text) : text(text)
    {
    }
    ~LogMessageFatal()
    {
        std::cerr << "Check failed: " << text << std::endl;
        std::clog << "by clog\n";
        std::abort();
    }

  private:
    const char *text;
};
} // namespace logging

static void load_shard()
{
    logging::LogMessageFatal("shard");
}

static void save_index()
{
    logging::LogMessageFatal("index");
}

static void copy_name(const char *name)
{
    char room[8];
    for (size_t index = 0; index < std::strlen(name); index++) {
        static_cast<volatile char *>(room)[index] = name[index];
    }
}

// Frames of a runtime and of helpers take turns, so that the way to the caller is long.
template <int depth> void fatal_error()
{
    static std::once_flag once;
    std::call_once(once, fatal_error<depth - 1>);
}

template <> void fatal_error<0>()
{
    std::abort();
}

static void close_ledger()
{
    fatal_error<4>();
}

int main(int, char **arguments)
{
    static std::mutex chatter;
    chatter.lock();
    chatter.unlock();
    std::string way = arguments[1];
    if (way == "shard") {
        load_shard();
    } else if (way == "index") {
        save_index();
    } else if (way == "ledger") {
        close_ledger();
    }
    copy_name("twenty characters...");
}
