/* Waits that lead from one real process into another, and what a process uses of its limits. */
#include "tests/threads/scripting.h"

#define LOCKER                                                                         \
    "cat >lock.py <<END\nimport fcntl, os, sys, time\n"                                \
    "call, ours, theirs = sys.argv[1:]\n"                                              \
    "first, second = open(ours, 'w'), open(theirs, 'w')\n"                             \
    "getattr(fcntl, call)(first, fcntl.LOCK_EX); open(ours + '.held', 'w')\n"          \
    "while not os.path.exists(theirs + '.held'): time.sleep(0.01)\n"                   \
    "getattr(fcntl, 'flock' if call == 'lockf' else 'lockf')(second, fcntl.LOCK_EX)\n" \
    "END\n"

TEST(test_a_cycle_of_flock_and_fcntl_locks_is_a_deadlock_from_one_pid)
{
    need_python();
    shell(0,
          LOCKER "./python lock.py flock a b & others=$!\n"
                 "./python lock.py lockf b a & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("^Deadlock"));
    assert_contains(last.out, "/a, which pid ");
    assert_contains(last.out, "/b, which this process holds.");
}

#define FULL_PIPE                                                                              \
    "./python -c 'import subprocess as s; p = s.Popen([\"yes\"], stdout=s.PIPE); p.wait()' & " \
    "pid=$!\n" ENDS_WITH_SCRIPT

TEST(test_a_parent_that_waits_for_a_child_whose_pipe_it_does_not_read_is_deadlocked)
{
    need_python();
    shell(0, FULL_PIPE AWAIT_HEAD("^Deadlock"));
    assert_contains(last.out, " for its child, pid ");
    assert_contains(last.out, "whose only reader is this process.");
}

TEST(test_a_full_fifo_leads_to_its_reader_and_not_to_another_writer)
{
    shell(0, "mkfifo log; sleep 600 <>log & others=$!; tail -f /dev/null >log & others=\"$others "
             "$!\"\nyes >log & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("only reader is pid.*sleep"));
    assert_contains(last.out, " to write to the full FIFO /");
}

TEST(test_a_lock_that_its_taker_left_to_a_child_leads_to_that_child)
{
    skip_without("flock");
    shell(0, "exec 8>lock; flock 8; sleep 600 & others=$!; exec 8>&-\n"
             "flock lock true & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("which pid.*sleep. holds"));
    assert_contains(last.out, "is blocked in clock_nanosleep");
}

TEST(test_a_program_that_retries_a_lock_is_told_who_has_it)
{
    skip_without("flock");
    shell(0, "touch db; flock -F db sleep 600 & others=$!\n"
             "sleep 601 <db & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("holds a lock on /.*/db"));
    assert_contains(last.out, "No cause found. ");
}

TEST(test_a_stopped_process_is_named_from_itself_and_from_its_parent)
{
    shell(0, "sleep 600 & pid=$!\n" ENDS_WITH_SCRIPT
             "kill -STOP $pid\n" AWAIT_HEAD("^Stuck: the process is stopped"));
    shell(0,
          "sh -c 'sleep 600 & echo $! >child; wait' & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
              "[ -s child ]") "others=$(cat child); kill -STOP $others\n" AWAIT_HEAD("is stopped"));
    assert_contains(last.out, "child, pid ");
}

/* The region has it once a copy that is no live process's does. */
#define AWAIT_IN_REGION(pattern)                                                                 \
    UNTIL("cp regions/*-$pid-* copy 2>/dev/null && " HEAD_OF("copy") " 2>&1 | grep -q '" pattern \
                                                                     "'")
#define KILL_AND_READ \
    "kill -KILL $pid\n" UNTIL("ls dumps/*-$pid-* >/dev/null 2>&1") HEAD_OF("dumps/*-$pid-*")

TEST(test_a_chain_into_another_process_outlasts_sigkill)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_python();
    shell(0, RUN_IN_OWN_FOLDERS
          "flightrec run -- " FULL_PIPE AWAIT_IN_REGION("reader .* this process") KILL_AND_READ);
    assert_contains(last.out, "Killed by SIGKILL");
    assert_contains(last.out, "whose reader was this process.");
}

TEST(test_descriptors_at_their_limit_outlast_sigkill)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_python();
    shell(0, RUN_IN_OWN_FOLDERS
          "cat >full.py <<END\nimport os, resource, time\n"
          "resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))\n"
          "try:\n  while os.dup(0): pass\nexcept OSError: time.sleep(600)\nEND\n"
          "flightrec run -- ./python full.py & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_IN_REGION("of 50")
              KILL_AND_READ);
    assert_contains(last.out, "Killed by SIGKILL");
    assert_contains(last.out, "with 50 of 50 file descriptors in use (RLIMIT_NOFILE).");
}

TEST(test_a_wait_for_a_lock_of_the_programs_own_making_is_not_taken_for_idleness)
{
    shell(0, "own_locks & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("It may be a deadlock: "));
    assert_contains(last.out, "No cause found. ");
    assert_contains(last.out, ", on \"accounts\";");
    shell(
        0,
        "own_locks polls & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
            "flightrec postmortem $pid >said && grep -q 'Not seen: who holds a lock' said") "cat "
                                                                                            "said");
    assert_contains(last.out,
                    " has been in wait_for_lock > join_queue > await_latch > await_events > ");
}

TEST(test_threads_that_all_wait_for_futures_are_stuck)
{
    skip_without("c++");
    shell(0, "c++ -g -pthread -o futures " FUTURES
             "\n./futures & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(
                 "^Stuck: every thread waits to be woken"));
    assert_contains(last.out, "std::future<int>::get()");
}

TEST(test_a_parent_is_told_of_its_children_that_failed_but_not_of_one_that_was_stopped)
{
    SKIP_IF_SANITIZED("the shell is built without the sanitizer that the library needs");
    shell(0, RUN_IN_OWN_FOLDERS "mkfifo fifo\nflightrec run -- sh -c 'for how in \"exit 0\" \"exit "
                                "3\" \"exit 3\" \"kill \\$\\$\" \"kill -9 \\$\\$\"; "
                                "do sh -c \"$how\"; done; read line <fifo' 2>/dev/null & "
                                "pid=$!\n" ENDS_WITH_SCRIPT UNTIL(HEAD_OF(
                                    "$pid") " | grep -q 'Its child, pid [0-9]*, died of SIGKILL, "
                                            "'") "flightrec postmortem $pid --format jsonl");
    assert_column("failed_child", "count", "2 1");
    assert_column("failed_child", "exit_status", "3 absent");
}

#define HOLDS_OF(program)                                                                         \
    "flightrec run -- " program                                                                   \
    " polls & pid=$!\n" ENDS_WITH_SCRIPT UNTIL("flightrec postmortem $pid --format jsonl | grep " \
                                               "-q 'holds.:.{'") "flightrec postmortem $pid\n"

TEST(test_a_nameless_hold_that_keeps_nobody_waiting_takes_no_line)
{
    SKIP_IF_SANITIZED("a sanitizer's library must be loaded before those of run");
    skip_without("strip");
    shell(0, RUN_IN_OWN_FOLDERS HOLDS_OF("own_locks"));
    assert_contains(last.out, "  holds  \"for_life\"");
    shell(0, RUN_IN_OWN_FOLDERS
          "strip -o stripped \"$(command -v own_locks)\"\n" HOLDS_OF("./stripped"));
    assert_null(strstr(last.out, "  holds  "));
}

TEST(test_a_reader_is_named_only_to_a_process_that_has_begun_to_write)
{
    need_python();
    shell(0, "touch db; cat >hold.py <<END\nimport fcntl, sys, time\nfile = open('db', 'r+')\n"
             "fcntl.lockf(file, getattr(fcntl, sys.argv[1]), 1, int(sys.argv[2]))\n"
             "open('held' + sys.argv[2], 'w'); time.sleep(600)\nEND\n"
             "./python hold.py LOCK_SH 0 & reader=$!; ./python hold.py LOCK_SH 1 & pid=$!\n"
             "others=$reader\n" ENDS_WITH_SCRIPT UNTIL(
                 "[ -e held0 -a -e held1 ]") "flightrec postmortem $pid >reading; others=\"$others "
                                             "$pid\"\n"
                                             "./python hold.py LOCK_EX 2 & pid=$!\n" AWAIT_HEAD(
                                                 "holds a lock on /.*/db") " >&2; cat reading");
    assert_null(strstr(last.out, "holds a lock"));
}

#define BACKED_UP                                                                                 \
    "cat >send.py <<END\nimport contextlib, os, select, socket, sys\n"                            \
    "server = socket.create_server(('127.0.0.1', 0)); wake, _ = os.pipe()\n"                      \
    "peer = socket.create_connection(server.getsockname()); peer.setblocking(False)\n"            \
    "def by_select(): select.select([wake], [peer], [])\n"                                        \
    "def wait(set, flags=0, other=wake):\n"                                                       \
    "  set.register(peer, select.POLLOUT | flags); set.register(other, select.POLLIN); "          \
    "set.poll()\n"                                                                                \
    "def by_poll(): wait(select.poll())\ndef by_epoll(): wait(select.epoll())\n"                  \
    "def by_edge(): wait(select.epoll(), select.EPOLLET)\n"                                       \
    "def as_server(): wait(select.epoll(), 0, socket.create_server(('127.0.0.1', 0)).detach())\n" \
    "while True:\n  with contextlib.suppress(BlockingIOError):\n    while True: "                 \
    "peer.send(bytes(65536))\n"                                                                   \
    "  globals()[sys.argv[1]]()\nEND\n"

TEST(test_a_poll_for_room_in_its_only_socket_is_a_write_and_a_servers_is_not)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_python();
    shell(0, RUN_IN_OWN_FOLDERS BACKED_UP
          "for way in by_select by_poll by_epoll by_edge as_server; do\n"
          "flightrec run -- ./python send.py $way & others=\"$others $!\"; done\n" ENDS_WITH_SCRIPT
          "for pid in $others; do " UNTIL(
              "flightrec postmortem $pid | head -n 1 >said && grep -q '" LASTED
              "' said") "sed 's/\\(Stuck\\).* to write on tcp 127.* to 127.*/\\1/; "
                        "s/\\..*//' said; done");
    assert_string_equal(last.out, "Stuck\nStuck\nStuck\nNo cause found\nNo cause found\n");
}

TEST(test_a_wait_to_open_a_fifo_is_stuck_only_if_that_is_to_write)
{
    SKIP_IF_SANITIZED("tee is built without the sanitizer that the library needs");
    shell(0, RUN_IN_OWN_FOLDERS
          "mkfifo unread unwritten; flightrec run -- tee unread </dev/null & "
          "pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("^Stuck: .*, to write to /.*/unread"));
    shell(0, RUN_IN_OWN_FOLDERS
          "flightrec run -- cat unwritten & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(LASTED));
    assert_contains(last.out, "No cause found. ");
}

TEST(test_address_space_is_held_to_its_limit)
{
    need_python();
    shell(0, "cat >full.py <<END\nimport mmap, resource, time\n"
             "used = int(open('/proc/self/statm').read().split()[0]) * mmap.PAGESIZE\n"
             "resource.setrlimit(resource.RLIMIT_AS, (used + 4096,) * 2); time.sleep(600)\nEND\n"
             "./python full.py & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD("a limit: .*RLIMIT_AS"));
    assert_contains(last.out, "address space");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cycle_of_flock_and_fcntl_locks_is_a_deadlock_from_one_pid),
        cmocka_unit_test(
            test_a_parent_that_waits_for_a_child_whose_pipe_it_does_not_read_is_deadlocked),
        cmocka_unit_test(test_a_full_fifo_leads_to_its_reader_and_not_to_another_writer),
        cmocka_unit_test(test_a_lock_that_its_taker_left_to_a_child_leads_to_that_child),
        cmocka_unit_test(test_a_program_that_retries_a_lock_is_told_who_has_it),
        cmocka_unit_test(test_a_stopped_process_is_named_from_itself_and_from_its_parent),
        cmocka_unit_test(test_a_chain_into_another_process_outlasts_sigkill),
        cmocka_unit_test(test_descriptors_at_their_limit_outlast_sigkill),
        cmocka_unit_test(
            test_a_wait_for_a_lock_of_the_programs_own_making_is_not_taken_for_idleness),
        cmocka_unit_test(test_threads_that_all_wait_for_futures_are_stuck),
        cmocka_unit_test(
            test_a_parent_is_told_of_its_children_that_failed_but_not_of_one_that_was_stopped),
        cmocka_unit_test(test_a_nameless_hold_that_keeps_nobody_waiting_takes_no_line),
        cmocka_unit_test(test_a_reader_is_named_only_to_a_process_that_has_begun_to_write),
        cmocka_unit_test(test_a_poll_for_room_in_its_only_socket_is_a_write_and_a_servers_is_not),
        cmocka_unit_test(test_a_wait_to_open_a_fifo_is_stuck_only_if_that_is_to_write),
        cmocka_unit_test(test_address_space_is_held_to_its_limit),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
