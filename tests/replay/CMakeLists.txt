foreach(subject answers property)
  flr_add_test(replay_${subject}_test SOURCES ${subject}_test.c LIBRARIES postmortem_test_capture)
endforeach()
