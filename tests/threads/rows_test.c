/* What `show stacks` and the post-mortem make of the sweep's rows. */
#include "tests/postmortem/capture.h"

#include <inttypes.h>

#define MS UINT64_C(1000000)

static void sweep(const char *members)
{
    row(1, "app.info", "'text':'x','flightrec':{'sweep':{'threads':1%s}}", members);
}

static void stack(int id, const char *members)
{
    row(1, "app.info", "'text':'x','flightrec':{'stack':{'id':%d,%s}}", id, members);
}

static void seen(int thread, uint64_t since_ms, uint64_t seen_ms, const char *members)
{
    row(1, "app.info",
        "'text':'x','flightrec':{'thread_state':{'thread':%d,'earliest_ns':%" PRIu64
        ",'since_ns':%" PRIu64 ",'taken_ns':%" PRIu64 ",'seen_ns':%" PRIu64 ",%s}}",
        thread, (since_ms - 250) * MS, since_ms * MS, seen_ms * MS, seen_ms * MS, members);
}

/* It ends at 5 s, which is 4 s after its start. Its files are nowhere to be found. */
static void begin(const char *origin)
{
    begin_dump(origin);
    row(1, "message", "'text':'up'");
    now_us = 5 * SECOND;
    row(1, "app.info",
        "'flightrec':{'module':{'path':'/no/"
        "app','start':'0x1000','end':'0x2000','bias':'0x1000'}}");
    row(1, "app.info",
        "'flightrec':{'module':{'path':'/no/libc.so.6','start':'0x2000','end':'0x3000',"
        "'bias':'0x2000'}}");
    stack(1, "'frames':['0x2010','0x1020'],'exact':[0],'whole':true");
    stack(2, "'frames':['0x2030','0x1040'],'exact':[0],'whole':true");
}

#define IDLE "'state':'blocked','stack':2,'call':'futex','on':'futex'"
#define READS \
    "'state':'blocked','stack':1,'call':'read','on':'pipe','descriptor':0,'path':'pipe:[7]'"

static void stuck_with_a_pool(const char *origin)
{
    begin(origin);
    sweep("");
    seen(2, 2000, 5000, "'name':'pool-1','address':'0x9000'," IDLE);
    seen(3, 1500, 5000, "'name':'pool-2','address':'0x9100'," IDLE);
    seen(1, 2100, 5000, "'name':'main'," READS);
    examine(0);
}

TEST(test_a_stuck_dump_with_no_finding_says_where_its_threads_are)
{
    stuck_with_a_pool("'cause':'attach','pid':1");
    assert_row("/0", "verdict='requested' findings=0");
    assert_column("thread", "thread_name", "'main' 'pool-1' 'pool-2'");
    assert_column("thread_state", "idle", "false true true");
    shell(0, "flightrec postmortem trace");
    assert_ptr_equal(strstr(last.out,
                            "No cause found. \"main\" has been in app+0x20 for 2.90 s, on "
                            "pipe:[7] (fd 0); the 2 other threads are idle.\n"),
                     last.out);
    assert_contains(last.out, "Dump requested from outside.");
    assert_contains(last.out, "\n  Idle: \"pool-1\" and 1 like it in app+0x40.\n");
    stuck_with_a_pool("'cause':'recovered','pid':1");
    shell(0, "flightrec postmortem trace");
    assert_contains(last.out, "for no recorded reason.\n\"main\" had been in app+0x20 for 2.90 s");
    assert_contains(last.out, "before the end)");
}

TEST(test_threads_are_selected_and_share_a_stack_but_not_what_they_wait_on)
{
    stuck_with_a_pool("'cause':'attach'");
    shell(0, "flightrec show stacks trace --thread 'pool-*'");
    assert_contains(last.out, "thread 2 \"pool-1\": blocked for 3.00 s in futex on 0x9000\n"
                              "thread 3 \"pool-2\": blocked for 3.50 s in futex on 0x9100\n"
                              "  #0  ?  libc.so.6+0x30\n  #1  ?  app+0x40\n");
    assert_null(strstr(last.out, "main"));
    shell(0, "flightrec show stacks trace --until 0.7s --format jsonl");
    assert_column("thread_state", "thread", "3");
    shell(0, "flightrec show stacks trace --name read --format jsonl");
    assert_column("stack_frame", "offset", "'0x10' '0x20'");
    shell(0, "flightrec show stacks trace --top 1");
    assert_contains(last.out, "And 2 more, with other stacks");
    shell(0, "flightrec show stacks trace --format csv | grep -c ^thread_state,");
    assert_string_equal(last.out, "3\n");
}

TEST(test_the_rows_are_no_messages_and_no_activity)
{
    stuck_with_a_pool("'cause':'attach'");
    assert_row("/0", "silent_ns=4000007000");
    shell(0, "flightrec show messages trace --format jsonl");
    assert_column(NULL, "text", "'up'");
}

TEST(test_guessed_left_out_and_exact_frames_are_told_apart)
{
    begin("'cause':'attach'");
    stack(3, "'frames':['0x2000','0x2000','0x2000','0x1050'],'exact':[0,2],'guessed_from':3,"
             "'left_out':70,'left_out_at':3,'whole':false");
    sweep("");
    seen(1, 2000, 5000, "'state':'blocked','stack':3");
    examine(0);
    assert_column("stack_frame", "module", "'/no/libc.so.6' '/no/app' '/no/libc.so.6' '/no/app'");
    shell(0, "flightrec show stacks trace");
    assert_contains(last.out, "#2  ?  libc.so.6+0x0 (interrupted by a signal)\n"
                              "  ... 70 frames left out\n  #73 ?  app+0x50 (guessed)\n"
                              "  The stack could not be followed further.\n");
}

TEST(test_a_futex_has_the_name_and_holder_of_its_lock_and_its_neighbour_has_not)
{
    begin_dump("'cause':'attach'");
    row(2, "lock.announce", "'id':36864,'name':'table'");
    row(2, "lock.obtain", "'id':36864");
    row(3, "lock.wait", "'id':36864");
    now_us = 5 * SECOND;
    sweep("");
    seen(2, 2000, 5000, "'name':'holder'," READS);
    seen(3, 2000, 5000, "'address':'0x9000'," IDLE);
    seen(4, 2000, 5000, "'address':'0x9028'," IDLE);
    seen(5, 2000, 5000, "'state':'blocked','call':'futex','on':'thread','owner':2");
    examine(0);
    assert_column("thread_state", "lock_name", "absent 'table' absent absent");
    assert_column("thread_state", "owner_name", "absent 'holder' 'holder' absent");
}

TEST(test_a_streams_rows_give_each_stall_once_and_only_live_threads)
{
    begin("'cause':'stream'");
    seen(1, 2000, 2500, "'state':'busy','stack':1");
    seen(1, 2000, 2750, "'state':'busy','stack':2");
    seen(1, 2000, 3000, "'state':'busy','stack':1");
    seen(1, 2000, 3000, "'state':'busy','stack':1,'past':true,'ended_ns':3250000000");
    seen(7, 2000, 2600, READS);
    sweep("");
    seen(1, 4000, 5000, IDLE);
    examine(0);
    assert_column("thread_state", "thread", "1");
    assert_column("stall", "duration_ns", "1000000000 600000000");
    assert_column("stall", "where", "'app+0x20' 'app+0x20'");
    read_as_text();
    assert_first_screen_has("thread 1, until 2.00 s before the end, was busy for 1.00 s to 1.50 s");
}

TEST(test_an_idle_process_tells_of_its_stall_first_and_folds_its_threads)
{
    begin("'cause':'attach','pid':1");
    sweep("");
    seen(1, 4000, 5000, "'name':'loop'," IDLE);
    seen(2, 2000, 5000, "'name':'closer'," IDLE);
    seen(1, 2000, 3000, "'name':'loop','state':'busy','stack':1,'past':true");
    examine(0);
    assert_contains(last.out, "No cause found. \\\"loop\\\" was earlier busy in app+0x20 for 1.00 "
                              "s, until 2.00 s before the end. ");
    assert_column("thread", "group", "1 1");
}

#define ASKED "'cause':'attach','pid':1"
#define WAITS "'state':'blocked','stack':2,'call':'futex','is_private':true,"
#define JOINS "'state':'blocked','stack':1,'call':'futex','on':'thread',"
#define LOCKS_FILE "'state':'blocked','call':'flock','on':'file_lock','path':'/f',"

static void other_process(int pid, uint64_t taken_ms, const char *members)
{
    row(1, "app.info",
        "'text':'x','flightrec':{'other_process':{'pid':%d,'thread':%d,'taken_ns':%" PRIu64 ",%s}}",
        pid, pid, taken_ms * MS, members);
}

static void begin_sweep(const char *origin)
{
    begin(origin);
    sweep("");
}

TEST(test_a_chain_leads_from_a_join_through_a_mutex_to_the_thread_to_look_at)
{
    begin_sweep(ASKED);
    seen(1, 2000, 5000, "'name':'main'," JOINS "'owner':3");
    seen(2, 2000, 5000, "'name':'holder'," READS);
    seen(3, 2000, 5000, "'name':'waiter'," WAITS "'on':'futex','address':'0x9000','owner':2");
    seen(4, 2000, 5000, "'name':'pool'," IDLE);
    examine(0);
    assert_row("/0", "verdict='hang' findings=1");
    assert_row("/1", "kind='stuck' shape='obstructed' thread=2 chain/0/thread=3 chain/1/thread=2");
    assert_column("thread", "thread", "3 2 1 4");
    shell(0, "flightrec postmortem trace");
    assert_contains(last.out,
                    "Stuck: \"waiter\", in app+0x40, has waited 3.00 s for lock 0x9000, which "
                    "\"holder\" holds. \"holder\" has been in app+0x20 for 3.00 s, on pipe:[7]");
    assert_contains(last.out, "\n  Idle: \"pool\" in app+0x40.\n");
}

static void join_a_waiter(const char *limit)
{
    char members[200];
    snprintf(members, sizeof members, WAITS "'on':'futex'%s", limit);
    begin_sweep(ASKED);
    seen(1, 2000, 5000, JOINS "'owner':2");
    seen(2, 2000, 5000, members);
    examine(0);
}

TEST(test_threads_that_only_each_other_can_wake_are_stuck_unless_one_has_a_time_limit)
{
    join_a_waiter("");
    assert_row("/1", "kind='stuck' shape='all_wait' thread=2");
    join_a_waiter(",'owner':1");
    assert_row("/0", "verdict='deadlock'");
    assert_row("/1", "shape='deadlock' cycle=0");
    join_a_waiter(",'owner':1,'timeout_ns':9");
    assert_row("/1", "shape='obstructed'");
    join_a_waiter(",'timeout_ns':9");
    assert_row("/0", "verdict='requested' findings=0");
}

static void lock_in_turn(uint64_t taken_ms, const char *members)
{
    begin_sweep(ASKED);
    other_process(9, taken_ms, members);
    seen(1, 2000, 5000, LOCKS_FILE "'owner':9");
    examine(0);
}

TEST(test_a_cycle_of_processes_is_no_deadlock_if_another_thread_can_end_it_or_it_is_old_news)
{
    lock_in_turn(5000, LOCKS_FILE "'owner':1,'threads':1");
    assert_row("/1", "shape='deadlock' chain/1/pid=9");
    lock_in_turn(5000, LOCKS_FILE "'owner':1,'threads':2");
    assert_row("/1", "shape='obstructed' cycle=0");
    lock_in_turn(1500, LOCKS_FILE "'owner':1,'threads':1");
    assert_row("/1", "shape='obstructed' cycle=absent");
}

TEST(test_a_helper_that_waits_for_work_from_its_parent_is_no_finding)
{
    begin_sweep(ASKED);
    other_process(9, 5000, READS ",'owner':1,'holders':1,'threads':1");
    seen(1, 2000, 5000, "'state':'blocked','call':'epoll_wait','on':'poll'");
    seen(2, 2000, 5000, "'state':'blocked','call':'wait4','on':'child','owner':9");
    examine(0);
    assert_row("/0", "verdict='requested' findings=0");
}

/* The levels are in MiB, half a second apart, and end with 0. */
static void use(const char *origin, const char *members, const int *levels)
{
    struct buffer points = {0};
    for (uint64_t i = 0; levels[i] != 0; i++) {
        buffer_print(&points, "%s[%" PRIu64 ",%" PRIu64 "]", i > 0 ? "," : "",
                     (1000 + 500 * i) * MS, (uint64_t)levels[i] << 20);
    }
    begin_sweep(origin);
    row(1, "app.info", "'text':'x','flightrec':{'usage':{'time_ns':5000000000,'resident':[%s]%s}}",
        points.bytes, members);
    free(points.bytes);
    seen(1, 2000, 5000, IDLE);
    examine(0);
}

#define SIGKILLED "'cause':'killed','stop_signal':9"

TEST(test_fast_growth_is_a_finding_only_before_a_kill_and_only_while_it_goes_on)
{
    static const int rising[] = {10, 10, 10, 110, 210, 310, 410, 0};
    use(SIGKILLED, "", rising);
    assert_row("/0", "text='Killed by SIGKILL: resident memory grew by 400 MiB in 2.00 s.'");
    use(ASKED, "", rising);
    assert_row("/0", "findings=0 rising_memory/growth_bytes=419430400");
    use(SIGKILLED, "", (const int[]){10, 210, 410, 410, 410, 410, 411, 0});
    assert_row("/0", "findings=0");
    use(SIGKILLED, "", (const int[]){400, 400, 100, 200, 300, 400, 0});
    assert_row("/0", "findings=0");
}

TEST(test_a_resource_is_named_at_its_limit_or_just_after)
{
    static const int level[] = {10, 0};
    use(ASKED, ",'descriptors':{'used':900,'limit':1024},'threads':{'used':9}", level);
    assert_row("/0", "findings=0 usage/0/used=900");
    use(ASKED, ",'cgroup_tasks':{'used':64,'limit':64}", level);
    assert_contains(last.out, "At a limit: 64 of 64 threads and processes in use");
    use("'cause':'exit','exit_status':1",
        ",'descriptors':{'used':3,'limit':1024,'peak':1020,'peak_ns':4000000000}", level);
    assert_contains(last.out,
                    ", with 1,020 of 1,024 file descriptors in use (RLIMIT_NOFILE) 1.00 s before");
}

#define FIND_IN_SLICE "flightrec export trace %s --to jsonl -o - | grep -c '%s'"

TEST(test_a_slice_that_stops_short_tells_nothing_of_later_times)
{
    begin("'cause':'attach','cause_time_ns':5000000000");
    row(1, "message", "'text':'late'");
    sweep("");
    seen(1, 4000, 5000, IDLE);
    seen(1, 1500, 3000, "'past':true," READS);
    examine(0);
    shell(0, "flightrec export trace --until 1s --to jsonl -o - | flightrec show stacks - --format "
             "jsonl");
    assert_column("thread_state", "call", "'read'");
    assert_column("thread_state", "duration_ns", "500000000");
    shell(0, FIND_IN_SLICE, "--until 1s", "\"past\":true");
    shell(1, FIND_IN_SLICE, "--until 1s", "\"since_ns\":4000000000");
    shell(0, FIND_IN_SLICE, "--since 2.5s", "\"since_ns\":4000000000");
    shell(1, FIND_IN_SLICE, "--since 2.5s", "\"past\":true");
}

TEST(test_what_is_missing_is_said_with_its_remedy_and_bad_rows_do_no_harm)
{
    begin("'cause':'attach'");
    stack(4, "'frames':[null,7],'exact':[-1,999],'left_out_at':99");
    stack(5, "'frames':['0x1010','junk'],'whole':true,'guessed_from':99999999999");
    sweep(",'missing':'yama','threads_left_out':3");
    seen(1, 2000, 5000, "'name':'\\u001b[2J','state':'blocked','missing':'yama','stack':4");
    seen(2, 6000, 300, "'state':'blocked','stack':5,'on':'new','descriptor':-4");
    seen(3, 2000, 5000, "'state':7");
    examine(0);
    assert_column("thread_state", "stack_is_whole", "absent false");
    for (int i = 0; i < 2; i++) {
        shell(0, "flightrec %s trace", i == 0 ? "postmortem" : "show stacks");
        assert_contains(last.out, "No stack for 1 thread: kernel.yama.ptrace_scope forbids");
        assert_contains(last.out, "There was no room for 3 more threads.");
        assert_null(strchr(last.out, '\033'));
    }
}

TEST(test_a_scripts_own_function_is_in_its_files_or_else_in_a_package)
{
    static const char *const cases[][2] = {
        {"/srv/app.py",
         " is in <module> (app.py:8) > serve, and has been blocked in read for 2.90 s"},
        {"/usr/bin/shop",
         " is in serve (web.py:5) > recv, and has been blocked in read for 2.90 s"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin("'cause':'attach','pid':1");
        sweep("");
        seen(1, 2100, 5000, READS);
        row(1, "app.info",
            "'flightrec':{'script_stack':{'thread':1,'whole':true,'frames':["
            "{'function':'recv','file':'/usr/lib/python3.12/socket.py','line':2},"
            "{'function':'serve','file':'/usr/lib/python3/dist-packages/web.py','line':5},"
            "{'function':'<module>','file':'%s','line':8}]}}",
            cases[i][0]);
        examine(0);
        assert_contains(last.out, cases[i][1]);
    }
}

TEST(test_a_script_stack_that_lacks_its_parts_is_left_out)
{
    static const char *const frames[] = {
        "7", "[]", "[null]", "[3]", "[{'function':'f'}]", "[{'file':'f'}]"};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        begin("'cause':'attach','pid':1");
        sweep("");
        seen(1, 2100, 5000, READS);
        row(1, "app.info", "'flightrec':{'script_stack':{'thread':1,'frames':%s}}", frames[i]);
        examine(0);
        assert_contains(last.out, " has been in app+0x20 for 2.90 s");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stuck_dump_with_no_finding_says_where_its_threads_are),
        cmocka_unit_test(test_threads_are_selected_and_share_a_stack_but_not_what_they_wait_on),
        cmocka_unit_test(test_the_rows_are_no_messages_and_no_activity),
        cmocka_unit_test(test_guessed_left_out_and_exact_frames_are_told_apart),
        cmocka_unit_test(
            test_a_futex_has_the_name_and_holder_of_its_lock_and_its_neighbour_has_not),
        cmocka_unit_test(test_a_streams_rows_give_each_stall_once_and_only_live_threads),
        cmocka_unit_test(test_an_idle_process_tells_of_its_stall_first_and_folds_its_threads),
        cmocka_unit_test(test_a_chain_leads_from_a_join_through_a_mutex_to_the_thread_to_look_at),
        cmocka_unit_test(
            test_threads_that_only_each_other_can_wake_are_stuck_unless_one_has_a_time_limit),
        cmocka_unit_test(
            test_a_cycle_of_processes_is_no_deadlock_if_another_thread_can_end_it_or_it_is_old_news),
        cmocka_unit_test(test_a_helper_that_waits_for_work_from_its_parent_is_no_finding),
        cmocka_unit_test(
            test_fast_growth_is_a_finding_only_before_a_kill_and_only_while_it_goes_on),
        cmocka_unit_test(test_a_resource_is_named_at_its_limit_or_just_after),
        cmocka_unit_test(test_a_slice_that_stops_short_tells_nothing_of_later_times),
        cmocka_unit_test(test_what_is_missing_is_said_with_its_remedy_and_bad_rows_do_no_harm),
        cmocka_unit_test(test_a_scripts_own_function_is_in_its_files_or_else_in_a_package),
        cmocka_unit_test(test_a_script_stack_that_lacks_its_parts_is_left_out),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
