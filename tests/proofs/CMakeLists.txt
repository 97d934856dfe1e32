flr_add_test(includes_test SOURCES includes_test.c LIBRARIES test_support flightrec)
flr_add_test(orderings_test SOURCES orderings_test.c LIBRARIES test_support flightrec)
flr_add_test(skips_test SOURCES skips_test.c LIBRARIES test_support flightrec)
target_compile_definitions(skips_test PRIVATE CTEST="${CMAKE_CTEST_COMMAND}")

# A sanitizer adds calls of its own to every function, and dies when its own system calls fail.
if(NOT FLR_SANITIZE)
  add_subdirectory(signal_safety)
  add_subdirectory(faults)
endif()
