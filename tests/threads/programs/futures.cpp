// Two threads each wait for a result that the other would give afterwards.
#include <future>

int main()
{
    std::promise<int> first;
    std::promise<int> second;
    std::thread other([&] { second.set_value(first.get_future().get()); });
    first.set_value(second.get_future().get());
    other.join();
}
