/* whole_life.c: a correct program that goes through all of the recorder's life, for memcheck. */
#include "tests/run/programs/scenes.h"

#include <flightrec_pthread.h>
#include <signal.h>
#include <sys/wait.h>

static void *record(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    FLR_ZONE("work");
    flr_mutex_lock(&lock);
    FLR_LOG("%s and %d", "text", 7);
    flr_mutex_unlock(&lock);
    flr_zone_end(flr_zone_begin_at(flr_site_intern("interned", NULL, NULL, 0)));
    flr_zone_end(flr_zone_begin_named("named"));
    flr_plot("level", 0.5);
    return unused;
}

/* _exit leaves the recorder's threads running. */
static void fork_and_record(bool starts_anew, void (*leave)(int status))
{
    if (fork() == 0) {
        EXPECT(!starts_anew || flr_start(NULL) == 0);
        record(NULL);
        EXPECT(flr_dump("child.jsonl") == 0);
        leave(0);
    }
    int status = -1;
    EXPECT(wait(&status) > 0 && status == 0);
}

static void correct(void)
{
    flr_options options = FLR_OPTIONS_INIT;
    options.stream = "stream.jsonl";
    options.exit_dump = "exit-%p.flight";
    EXPECT(flr_start(&options) == 0);
    pthread_join(spawn(record, NULL), NULL);
    EXPECT(flr_dump("dump.jsonl") == 0 && flr_dump("dump.flight") == 0);
    struct sigaction action;
    EXPECT(sigaction(SIGUSR2, NULL, &action) == 0 && action.sa_handler != SIG_DFL);
    EXPECT(!(action.sa_flags & SA_ONSTACK) && raise(SIGUSR2) == 0);
    flr_statistics statistics;
    EXPECT(flr_stats(&statistics, NULL, 0) == 0 && statistics.events != 0);
    fork_and_record(false, exit);
    fork_and_record(true, exit);
    fork_and_record(true, _exit);
    flr_stop();
    EXPECT(flr_start(NULL) == 0);
    record(NULL);
}

static void *volatile kept;

static void *lose_a_block(void *unused)
{
    kept = malloc(4321);
    flr_note_alloc(kept, 4321);
    kept = NULL;
    return unused;
}

static void leak(void)
{
    EXPECT(flr_start(NULL) == 0);
    pthread_join(spawn(lose_a_block, NULL), NULL);
}

PLAY_SCENES(SCENE(correct), SCENE(leak))
