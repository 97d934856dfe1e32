// temporaries.cpp: logs a string that is wiped and freed at the end of the expression.
#include <flightrec.h>

#include <string>

struct wiped {
    std::string text = std::string(40, 'k');
    ~wiped()
    {
        text.assign(text.size(), '!');
    }
};

int main()
{
    flr_start(nullptr);
    FLR_LOG("%s %d", wiped().text.c_str(), -1);
    return flr_dump("temporaries.jsonl");
}
