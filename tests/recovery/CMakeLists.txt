add_library(recovery_support STATIC support.c)
target_link_libraries(recovery_support PUBLIC test_support flightrec_static)

foreach(subject attach keep limits namespaces recover restart stop worth)
  flr_add_test(${subject}_test SOURCES ${subject}_test.c LIBRARIES recovery_support)
endforeach()
set_tests_properties(restart_test PROPERTIES LABELS concurrent)
add_dependencies(concurrent_tests restart_test)

# With no arguments, a dozen kills. scripts/soak runs it at length.
flr_add_test(soak_test SOURCES soak/soak_test.c soak/audit.c soak/victim.c
             LIBRARIES recovery_support)
