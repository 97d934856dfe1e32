# Dumps and regions stay bounded while 10,000 workers are killed, and afterwards.
build_c <<'END'
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void)
{
    for (int i = 0; i < 10000; i++) {
        int status = 0;
        if (fork() == 0) raise(SIGKILL);
        if (wait(&status) < 0 || !WIFSIGNALED(status)) return 1;
    }
}
END
count() { compgen -G "$1" | wc -l || true; }
start ./app
most_regions=0 most_dumps=0
while [ -d "/proc/$pid" ]; do
    regions=$(count '/dev/shm/*.region') dumps=$(count 'app-*')
    most_regions=$((regions > most_regions ? regions : most_regions))
    most_dumps=$((dumps > most_dumps ? dumps : most_dumps))
    sleep 0.05
done
wait "$pid"
await has_no_watcher
regions=$(count '/dev/shm/*.region') dumps=$(count 'app-*')
echo "at most $most_regions regions and $most_dumps dumps at once; $regions and $dumps are left"
# 256 processes may wait for the watcher to admit them, and 32 for their dumps. KEEP is 20.
((most_regions > 0 && most_regions <= 400 && most_dumps <= 25))
((regions == 0 && dumps > 0 && dumps <= 20))
for dump in app-*; do
    first_screen "$dump"
    must_have screen '^Killed by SIGKILL'
done
