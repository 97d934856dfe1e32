/* The Python functions that a live interpreter's threads are in. */
#include "tests/threads/scripting.h"

static void need_known_python(void)
{
    need_python();
    shell(0, "./python -c 'import sys; print((3, 11) <= sys.version_info < (3, 15) and not "
             "sys.abiflags)'");
    if (strcmp(last.out, "True\n") != 0) {
        skip();
    }
}

/* The main thread writes down what the interpreter itself says of the other's frames. */
#define VARIED_FRAMES                                                                              \
    "cat >'caf\xc3\xa9.py' <<END\nimport os, queue, sys, threading, time\n"                        \
    "class \xe5\xba\x97:\n  def take(self):\n    yield queue.Queue().get(\n\n      True)\n"        \
    "def far(depth):\n$(yes '  depth += 0' | head -n 400)\n$(yes '#' | head -n 5000)\n"            \
    "  if depth: return far(depth - 1)\n"                                                          \
    "  return sorted([0], key=lambda _: [each for each in \xe5\xba\x97().take()])\n"               \
    "thread = threading.Thread(target=far, args=[int(sys.argv[1])]); thread.start()\n"             \
    "while True:\n  time.sleep(0.05); frame = sys._current_frames()[thread.ident]\n"               \
    "  with open('new', 'w', encoding='utf-8') as file:\n"                                         \
    "    for _ in range(40):\n      if not frame: break\n"                                         \
    "      print(frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno, file=file)\n" \
    "      frame = frame.f_back\n"                                                                 \
    "  os.rename('new', 'theirs')\nEND\n"                                                          \
    "cat >read.py <<END\nimport json, sys\nfor row in map(json.loads, sys.stdin):\n"               \
    "  if 'take' in row.get('where', ''):\n"                                                       \
    "    for frame in row['script_frames']: print(*map(frame.get, ['function', 'file', "           \
    "'line']))\nEND\n"

TEST(test_frames_and_lines_are_those_that_the_interpreter_gives)
{
    need_known_python();
    for (int depth = 0; depth <= 100; depth += 100) {
        shell(0,
              VARIED_FRAMES
              "export PYTHONUTF8=1; rm -f theirs\n./python caf*.py %d & pid=$!\n" ENDS_WITH_SCRIPT
                  UNTIL("flightrec show stacks $pid --format jsonl | ./python read.py >ours && "
                        "grep -q wait ours && cmp -s ours theirs") "flightrec show stacks $pid",
              depth);
        assert_contains(last.out, "caf\xc3\xa9.py:5409");
    }
}

#define HANGS                                                                \
    "cat >app.py <<END\nimport queue, sys\n"                                 \
    "def is_free(slot): return False\n"                                      \
    "def search():\n  while not is_free(0): pass\n"                          \
    "def fetch(): queue.Queue().get()\ndef collect(): queue.Queue().get()\n" \
    "globals()[sys.argv[1]]()\nEND\n"

TEST(test_the_verdict_names_the_scripts_own_function)
{
    need_known_python();
    shell(0, HANGS "./python app.py search & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(
                 "is in search (app.py:4), and has been busy for "));
    shell(
        0,
        HANGS "./python app.py fetch & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
            "flightrec postmortem $pid >said && grep -q 'get, and has been blocked' said") "cat "
                                                                                           "said");
    assert_contains(last.out,
                    " is in fetch (app.py:5) > Queue.get, and has been blocked in futex for ");
    assert_contains(last.out, "  script <module> > fetch (app.py:5) > Queue.get\n");
}

TEST(test_a_script_that_has_ended_and_waits_for_a_thread_says_so)
{
    need_known_python();
    shell(0, "cat >app.py <<END\nimport threading, time\ndef beat(): open('beats', 'w'); "
             "time.sleep(600)\n"
             "threading.Thread(target=beat).start()\nEND\n"
             "./python app.py & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
                 "[ -e beats ] && flightrec postmortem $pid >said && grep -q 'The script has "
                 "ended' said") "cat said");
    assert_contains(last.out, "script beat (app.py:2)");
    assert_null(strstr(last.out, "who holds a lock"));
}

TEST(test_triage_tells_a_scripts_hangs_apart)
{
    need_known_python();
    shell(0, HANGS
          "for name in fetch collect fetch; do\n./python app.py $name & pid=$!\n" ENDS_WITH_SCRIPT
              UNTIL("flightrec dump $pid -o $pid.hung && " HEAD_OF(
                  "$pid.hung") " | grep -q 'woken.*Queue.get'") "kill -KILL $pid; done; flightrec "
                                                                "triage *.hung --format jsonl");
    assert_row("/1", "count=2 place='fetch'");
    assert_row("/2", "count=1 place='collect'");
}

TEST(test_the_dump_signal_gives_them_too)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_known_python();
    shell(
        0, HANGS RUN_IN_OWN_FOLDERS
        "flightrec run -- ./python app.py fetch & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(
            "Queue.get") " >/dev/null; kill -USR2 $pid\n" UNTIL("ls dumps/*-$pid-* >/dev/null 2>&1")
            HEAD_OF("dumps/*-$pid-*"));
    assert_contains(last.out, " is in fetch (app.py:5) > Queue.get");
}

TEST(test_the_main_thread_has_its_frames_among_any_number_of_others)
{
    need_known_python();
    shell(0, "cat >app.py <<END\nimport threading, time\n"
             "for _ in range(300): threading.Thread(target=time.sleep, args=[600]).start()\n"
             "def chief(): time.sleep(600)\nchief()\nEND\n./python app.py & "
             "pid=$!\n" ENDS_WITH_SCRIPT UNTIL("flightrec dump $pid -o dump.jsonl && grep -q chief "
                                               "dump.jsonl") "grep -c script_stack dump.jsonl");
    assert_in_range(strtoul(last.out, NULL, 10), 1, 256);
}

/* The script holds a code object as one is between its release and the reuse of its memory. */
TEST(test_a_name_that_is_freed_as_it_is_read_gives_no_text_of_the_programs)
{
    need_known_python();
    shell(
        0,
        "cat >app.py <<END\nimport ctypes, sys, time\n"
        "def rest():\n  frame = sys._getframe(1); code = frame.f_code\n"
        "  ctypes.c_long.from_address(id(code)).value = 0\n  open('freed', 'w'); time.sleep(600)\n"
        "exec(compile('rest()', 'pass' + 'word', 'exec'))\nEND\n./python app.py & "
        "pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
            "test -e freed") "flightrec dump $pid -o dump.jsonl; cat dump.jsonl");
    assert_contains(last.out, "thread_state");
    assert_null(strstr(last.out, "password"));
}

TEST(test_structures_that_are_no_interpreters_give_no_frames)
{
    shell(0, "false_python & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(
                 "pause") "; flightrec dump $pid -o dump.jsonl; cat dump.jsonl");
    assert_contains(last.out, "thread_state");
    assert_null(strstr(last.out, "script_stack"));
}

TEST(test_a_call_that_blocks_asyncios_loop_is_stuck_and_one_that_awaits_is_not)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_known_python();
    shell(0, RUN_IN_OWN_FOLDERS
          "cat >app.py <<END\nimport asyncio, sys, time\nasync def blocks(): time.sleep(600)\n"
          "async def awaits(): await asyncio.sleep(600)\nasync def prompts(): input()\n"
          "asyncio.run(globals()[sys.argv[1]]())\nEND\n"
          "flightrec run -- ./python app.py blocks & pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(
              "^Stuck: a call blocks asyncio.s event loop"));
    assert_contains(last.out, " is in blocks (app.py:2)");
    for (int prompts = 0; prompts <= 1; prompts++) {
        shell(0,
              RUN_IN_OWN_FOLDERS
              "rm -f typed; mkfifo typed; flightrec run -- ./python app.py %s 0<>typed & "
              "pid=$!\n" ENDS_WITH_SCRIPT AWAIT_HEAD(LASTED),
              prompts ? "prompts" : "awaits");
        assert_contains(last.out, "No cause found. ");
    }
}

TEST(test_a_crash_has_the_scripts_function)
{
    SKIP_IF_SANITIZED("Python is built without the sanitizer that the library needs");
    need_known_python();
    shell(0, RUN_IN_OWN_FOLDERS
          "cat >app.py <<END\nimport ctypes\ndef peek(): ctypes.string_at(0)\npeek()\nEND\n"
          "ulimit -c 0; flightrec run -- ./python app.py || flightrec postmortem dumps/*crash*");
    assert_contains(last.out, ", under peek (app.py:2) > string_at, on thread ");
    assert_contains(last.out, "  script <module> > peek (app.py:2) > string_at\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_and_lines_are_those_that_the_interpreter_gives),
        cmocka_unit_test(test_the_verdict_names_the_scripts_own_function),
        cmocka_unit_test(test_a_script_that_has_ended_and_waits_for_a_thread_says_so),
        cmocka_unit_test(test_triage_tells_a_scripts_hangs_apart),
        cmocka_unit_test(test_the_dump_signal_gives_them_too),
        cmocka_unit_test(test_the_main_thread_has_its_frames_among_any_number_of_others),
        cmocka_unit_test(test_a_name_that_is_freed_as_it_is_read_gives_no_text_of_the_programs),
        cmocka_unit_test(test_structures_that_are_no_interpreters_give_no_frames),
        cmocka_unit_test(test_a_call_that_blocks_asyncios_loop_is_stuck_and_one_that_awaits_is_not),
        cmocka_unit_test(test_a_crash_has_the_scripts_function),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
