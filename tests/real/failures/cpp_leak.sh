# remember leaks until the cgroup's OOM kill.
# names: OOM killer.*memory grew.*remember
# misleads: ^(Crash|Deadlock|Exited|Stuck|No cause)
build_cpp <<'END'
#include <map>
#include <string>
std::map<long, std::string> seen;
void remember(long id) { seen[id] = std::string(200, 'x'); }
int main() { for (long id = 0;; id++) remember(id); }
END
limit_memory 200M
fails ./app
