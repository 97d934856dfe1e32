# Only three threads reach a barrier for four.
# names: no thread is left.*solve > pthread_barrier_wait
# misleads: ^(Crash|Killed|Exited|Failing)
build_c <<'END'
#include <fcntl.h>
#include <pthread.h>
pthread_barrier_t step;
void *solve(void *part) { pthread_barrier_wait(&step); return part; }
int main(void)
{
    pthread_t workers[3];
    pthread_barrier_init(&step, 0, 4);
    for (int i = 0; i < 3; i++) pthread_create(&workers[i], 0, solve, 0);
    creat("reached", 0600);
    pthread_join(workers[0], 0);
}
END
hangs ./app
