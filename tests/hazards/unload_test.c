/* unload_test.c: a host that knows nothing of the recorder, which comes and goes with a plugin:
 * as a shared library that the plugin needs, or linked into it. */
#include "tests/hazards/plugins.h"
#include "tests/support/dump.h"

#include <signal.h>

enum {
    RECORDED,
    UNLOADED,
    CHAINED
};

static const char *plugin_name;
static struct plugin plugin;
static struct sigaction displaced;

static void *record_and_outlive_the_plugin(void *unused)
{
    plugin.record();
    shared[RECORDED] = 1;
    wait_until_at_least(&shared[UNLOADED], 1);
    return unused;
}

static void pass_on(int signal, siginfo_t *info, void *context)
{
    shared[CHAINED]++;
    displaced.sa_sigaction(signal, info, context);
}

static void load_and_unload(void)
{
    REQUIRE(!dlsym(RTLD_DEFAULT, "flr_start"));
    plugin = load_plugin(plugin_name);
    REQUIRE(plugin.start() == 0);
    pthread_t thread = start_thread(record_and_outlive_the_plugin, 0);
    wait_until_at_least(&shared[RECORDED], 1);
    sigaction(SIGABRT, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO},
              &displaced);
    REQUIRE(dlclose(plugin.handle) == 0);
    shared[UNLOADED] = 1;
    pthread_join(thread, NULL);
}

static void unload_and_abort(void)
{
    load_and_unload();
    raise(SIGUSR2);
    wait_for_files("*-signal.jsonl", 1);
    raise(SIGABRT);
}

static void unload_and_be_stopped(void)
{
    load_and_unload();
    REQUIRE(signal(SIGTERM, SIG_DFL) == SIG_DFL);
    raise(SIGTERM);
}

static void assert_unloading_is_harmless(const char *name)
{
    plugin_name = name;
    host_run(load_and_unload, "EXIT_DUMP=exit.jsonl");
    load_dump("exit.jsonl");
    assert_int_equal(dump.recorded, 6);
    assert_int_equal(count_files("regions/*"), 0);

    shared[RECORDED] = shared[UNLOADED] = 0;
    host_run_to_signal(unload_and_abort, "", SIGABRT);
    assert_int_equal(shared[CHAINED], 1);
    load_crash_dump(SIGABRT);
    assert_int_equal(dump.recorded, 6);

    shared[RECORDED] = shared[UNLOADED] = 0;
    host_run_to_signal(unload_and_be_stopped, "", SIGTERM);
    assert_has(command(0, "flightrec postmortem regions/*"),
               SANITIZED ? "Ended abruptly" : "Stopped by SIGTERM");
}

TEST(test_after_the_shared_library_is_unloaded_threads_end_and_signals_arrive_safely)
{
    assert_unloading_is_harmless("shared");
}

TEST(test_after_a_plugin_with_the_static_library_is_unloaded_threads_end_and_signals_arrive_safely)
{
    assert_unloading_is_harmless("static");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_after_the_shared_library_is_unloaded_threads_end_and_signals_arrive_safely),
        HOST_TEST(
            test_after_a_plugin_with_the_static_library_is_unloaded_threads_end_and_signals_arrive_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
