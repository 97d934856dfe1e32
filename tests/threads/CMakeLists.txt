flr_add_test(threads_rows_test SOURCES rows_test.c LIBRARIES postmortem_test_capture)

add_executable(hung programs/hung.c)
target_compile_options(hung PRIVATE -g)
target_link_libraries(hung PRIVATE Threads::Threads)
flr_add_test(threads_live_test SOURCES live_test.c LIBRARIES analyzer_test_shell)
target_compile_definitions(threads_live_test PRIVATE LIBRARY="$<TARGET_FILE:flightrec>")
add_dependencies(threads_live_test hung flightrec)

add_executable(own_locks programs/own_locks.c)
target_compile_options(own_locks PRIVATE -g)
target_link_libraries(own_locks PRIVATE Threads::Threads)
flr_add_test(threads_chains_test SOURCES chains_test.c LIBRARIES analyzer_test_shell)
add_dependencies(threads_chains_test own_locks)
target_compile_definitions(threads_chains_test PRIVATE
  FUTURES="${CMAKE_CURRENT_SOURCE_DIR}/programs/futures.cpp")

flr_add_test(threads_go_test SOURCES go_test.c LIBRARIES analyzer_test_shell)
target_compile_definitions(threads_go_test PRIVATE
  PARKED="${CMAKE_CURRENT_SOURCE_DIR}/programs/parked.go")

add_executable(false_python programs/false_python.c)
set_target_properties(false_python PROPERTIES ENABLE_EXPORTS ON)
flr_add_test(threads_python_test SOURCES python_test.c LIBRARIES analyzer_test_shell)
add_dependencies(threads_python_test false_python)
if(TARGET flightrec_run)
  add_dependencies(threads_chains_test flightrec_run)
  add_dependencies(threads_python_test flightrec_run)
endif()
