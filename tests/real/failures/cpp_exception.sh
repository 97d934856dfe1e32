# stoi throws in parse_port, on a worker thread.
# names: std::invalid_argument "stoi" in a call from parse_port
# misleads: ^(Deadlock|Killed|Stuck|No cause)
build_cpp <<'END'
#include <string>
#include <thread>
int parse_port(std::string text) { return std::stoi(text); }
int main() { std::thread(parse_port, "http").join(); }
END
fails ./app
