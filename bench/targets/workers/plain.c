/* plain.c: a program that knows nothing of flightrec, with work for every option of `run`.
 * Usage: plain_worker REQUESTS
 * A request takes some microseconds. It has three calls of functions, an NVTX range, a mutex, a
 * block of memory and a write, and one in 256 prints a line to stderr. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) ((void)0)
#define nvtxRangePop() ((void)0)
#endif

enum {
    ANSWER_WORDS = 512,
    STIRS = 8
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t key;

static uint64_t take_key(void)
{
    pthread_mutex_lock(&mutex);
    uint64_t taken = ++key;
    pthread_mutex_unlock(&mutex);
    return taken;
}

static void compose(uint64_t *answer, uint64_t seed)
{
    for (size_t at = 0; at < (size_t)STIRS * ANSWER_WORDS; at++) {
        answer[at % ANSWER_WORDS] = seed = (seed ^ seed >> 29) * UINT64_C(6364136223846793005);
    }
}

static void serve(int client)
{
    nvtxRangePushA("request");
    uint64_t *answer = malloc(ANSWER_WORDS * sizeof *answer);
    uint64_t taken = take_key();
    if (answer == NULL) {
        exit(1);
    }
    compose(answer, taken);
    if (write(client, answer, ANSWER_WORDS * sizeof *answer) < 0) {
        exit(1);
    }
    if (taken % 256 == 0) {
        fputs("still serving\n", stderr);
    }
    free(answer);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    int client = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        serve(client);
    }
    return argc == 2 ? 0 : 2;
}
