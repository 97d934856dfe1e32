/* checked.c: a correct program for the sanitizers to check, and faults for them to find. */
#include "tests/run/programs/scenes.h"

#include <dlfcn.h>
#include <sys/wait.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int total;

static void *add_one(void *unused)
{
    free(strdup("some text"));
    pthread_mutex_lock(&lock);
    total++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void correct(void)
{
    EXPECT(dlopen("libresolv.so.2", RTLD_NOW) != NULL);
    pthread_mutex_lock(&lock);
    pthread_t threads[] = {spawn(add_one, NULL), spawn(add_one, NULL)};
    while (total < 2) {
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    if (fork() == 0) {
        pthread_join(spawn(add_one, NULL), NULL);
        exit(0);
    }
    int status = -1;
    wait(&status);
    printf("total %d, child %d\n", total, status);
}

static void *volatile kept;

__attribute__((noinline)) static void *lose_a_block(void *unused)
{
    kept = malloc(4321);
    kept = NULL;
    return unused;
}

/* On a thread that ends, so that no stack or register keeps the address. */
static void leak(void)
{
    pthread_join(spawn(lose_a_block, NULL), NULL);
}

static void *add_without_the_lock(void *unused)
{
    total++;
    return unused;
}

static void race(void)
{
    pthread_t thread = spawn(add_without_the_lock, NULL);
    total++;
    pthread_join(thread, NULL);
}

static void wrong_order(void)
{
    static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t *locks[] = {&lock, &other};
    for (int first = 0; first < 2; first++) {
        pthread_mutex_lock(locks[first]);
        pthread_mutex_lock(locks[!first]);
        pthread_mutex_unlock(locks[!first]);
        pthread_mutex_unlock(locks[first]);
    }
}

PLAY_SCENES(SCENE(wrong_order), SCENE(correct), SCENE(leak), SCENE(race))
