# A worker returns early with the mutex held, and ends. main waits for that mutex.
# names: "pool", whose holder has ended.*app\.c:6
# misleads: ^(Crash|Killed|Exited|Failing)
build_c <<'END'
#include <fcntl.h>
#include <pthread.h>
pthread_mutex_t pool = PTHREAD_MUTEX_INITIALIZER;
void *take(void *wanted)
{
    pthread_mutex_lock(&pool);
    if (!wanted) return 0;
    pthread_mutex_unlock(&pool);
    return wanted;
}
int main(void)
{
    pthread_t worker;
    pthread_create(&worker, 0, take, 0);
    pthread_join(worker, 0);
    creat("reached", 0600);
    take(&worker);
}
END
hangs ./app
