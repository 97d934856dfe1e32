flr_add_test(faults_test SOURCES faults_test.c injector.c calls.c LIBRARIES stepped)
target_link_options(faults_test PRIVATE LINKER:--wrap=flr_counter_is_trusted)
